//! Bugs that stop threads, and the findings that must not follow from them.

use warpsafe_core::{
    FindingKind::*,
    ir::{BinaryOp::*, Comparison::*, *},
};
use warpsafe_simulator::Simulator;

use crate::build::*;

#[test]
fn threads_that_miss_a_barrier_diverge() {
    let mut k = Build::new(64);
    k.when(k.thread, Lt, 40, |k| _ = k.emit(Op::BlockBarrier));
    assert_eq!(k.run(3, &[]).kinds(), [BarrierDivergence]);

    let second = k.emit(Op::BlockBarrier);
    let ran = k.run(3, &[]);
    assert_eq!((ran.kinds(), ran.lines()[1]), (vec![BarrierDivergence], second));
    assert_eq!((ran.report.findings()[0].count, ran.report.is_complete()), (3, false));
}

#[test]
fn masks_must_hold_the_caller_and_be_honoured() {
    let mut k = Build::new(32);
    k.emit(Op::WarpBarrier { mask: n(0xffff) });
    assert_eq!(k.run(1, &[]).kinds(), [WarpMask]);

    let mut k = Build::new(32);
    k.when(k.thread, Lt, 16, |k| _ = k.emit(Op::WarpBarrier { mask: n(FULL) }));
    k.run(1, &[]).clean();
    k.emit(Op::BlockBarrier);
    assert_eq!(k.run(1, &[]).kinds(), [WarpMask]);
}

#[test]
fn a_failed_check_hides_its_effects_but_not_a_race() {
    let mut k = Build::new(64);
    let (data, tile) = (k.global(), k.shared(64));
    let (ok, src) = (k.is(k.thread, Lt, n(63)), k.thread);
    let index = k.value(Type::U64, |dst| Op::Cast { dst, src });
    k.emit(Op::Check {
        ok,
        kind: CheckKind::Index,
        values: [index, Operand::constant(Type::U64, 63)],
    });
    k.store(tile, index, n(1));
    k.store(data, n(1), k.thread);
    k.emit(Op::BlockBarrier);
    let owed = k.load(tile, n(63));
    k.when(k.thread, Eq, 0, |k| _ = k.store(data, n(2), owed));
    k.wait_for(at(data, n(0)), n(1), MemoryOrder::Relaxed, Scope::Device);
    let ran = k.run(1, &[&[0; 3]]);
    assert_eq!((ran.kinds(), ran.report.is_complete()), (vec![GlobalRace, OutOfBounds], false));
    assert_eq!(ran.report.findings()[1].message, "index 63 is outside 0..63");
    assert_eq!(ran.report.findings()[1].labels, ["thread 63 of block 0 writes outside `tile`"]);
}

#[test]
fn wild_addresses_are_findings_in_every_space() {
    let global = Storage::Global { argument: 0, align: 16, read_only: false };
    let table = Storage::Constant([0; 16].into());
    for storage in [global, Storage::Shared { bytes: 16 }, Storage::Local { bytes: 16 }, table] {
        let outside = [16, 13, -4, i64::MAX, i64::MIN].map(|offset| (offset, Some(OutOfBounds)));
        for (offset, expected) in outside.into_iter().chain([(12, None), (2, Some(Misaligned))]) {
            let mut k = Build::new(2);
            k.global();
            let at = Address { offset, ..at(k.array("small", storage.clone()), n(0)) };
            k.shared(16);
            k.value(Type::U32, |dst| Op::Load { dsts: [dst][..].into(), at });
            assert_eq!(
                k.run(2, &[&[0; 4]]).kinds(),
                Vec::from_iter(expected),
                "{storage:?} {offset}"
            );
        }
    }
}

#[test]
fn a_spin_that_nobody_ends_is_a_deadlock() {
    let mut k = Build::new(64);
    let flag = k.shared(1);
    k.when(k.thread, Eq, 0, |k| _ = k.store(flag, n(0), n(0)));
    k.emit(Op::BlockBarrier);
    k.wait_for(at(flag, n(0)), n(1), MemoryOrder::Relaxed, Scope::Block);
    let ran = k.run(100, &[]);
    assert_eq!(ran.kinds(), [Deadlock]);
    assert!(ran.report.findings()[0].labels[0].contains("loops for ever"), "{}", ran.report);
}

#[test]
fn a_long_loop_meets_the_step_limit_and_is_no_deadlock() {
    let mut k = Build::new(1);
    let count = k.variable(n(0));
    k.repeat(|k| {
        k.assign(count, Add, n(1));
        k.is(count, Lt, n(2_000_000))
    });
    k.run(2, &[]).clean();
    let ended = k.try_launch(&Simulator::default().step_limit(100_000), 2, &[]);
    assert!(
        matches!(ended, Err(warpsafe_core::Error::StepLimit { limit: 100_000, .. })),
        "{ended:?}"
    );
}

#[test]
fn busy_blocks_do_not_use_up_each_others_steps() {
    let mut k = Build::new(1);
    let (total, count) = (k.global(), k.variable(n(0)));
    k.repeat(|k| {
        k.assign(count, Add, n(1));
        k.is(count, Lt, n(100_000))
    });
    k.atomic(AtomicOp::Add, at(total, n(0)), n(1));
    assert_eq!(k.run_on(&Simulator::default().step_limit(400_000), 5, &[&[0]]).clean(), [[5]]);
}

#[test]
fn a_spin_on_a_plain_flag_is_a_race_and_ends() {
    let mut k = Build::new(1);
    let flag = k.global();
    k.when(k.block, Eq, 9, |k| _ = k.store(flag, n(0), n(1)));
    k.repeat(|k| {
        let seen = k.load(flag, n(0));
        k.is(seen, Eq, n(0))
    });
    let ran = k.run(10, &[&[0]]);
    assert_eq!((ran.kinds(), ran.report.is_complete()), (vec![GlobalRace], true));
}
