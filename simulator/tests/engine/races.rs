//! Races that barriers do or do not prevent.

use warpsafe_core::{
    AccessKind,
    FindingKind::*,
    Severity,
    ir::{BinaryOp::*, Comparison::*, *},
};
use warpsafe_simulator::Simulator;

use crate::build::*;

#[test]
fn a_missing_barrier_names_both_accesses() {
    let mut k = Build::new(64);
    let (data, tile) = (k.global(), k.shared(64));
    let barrier = k.emit(Op::BlockBarrier);
    let (value, mirror) = (k.load(data, k.thread), k.op(Sub, n(63), k.thread));
    let write = k.store(tile, k.thread, value);
    let value = k.load(tile, mirror);
    k.store(data, k.thread, value);
    let ran = k.run(1, &[&[7; 64]]);
    assert_eq!(ran.kinds(), [SharedRace]);
    assert_eq!(ran.lines(), [write, write + 1]);
    assert!(ran.report.is_complete());
    let race = &ran.report.findings()[0];
    let actors: Vec<_> =
        race.actors.iter().map(|a| (a.thread.thread[0], a.access.unwrap())).collect();
    assert_eq!(actors, [(31, AccessKind::Read), (32, AccessKind::Write)]);
    assert_eq!(race.location.as_ref().unwrap().to_string(), "`tile[32]`");
    assert_eq!((race.count, race.last_barrier.as_ref().unwrap().line), (64, barrier));
}

#[test]
fn a_race_in_one_block_of_a_thousand_is_reported_alike_each_time() {
    let mut k = Build::new(32);
    let data = k.global();
    let index = k.index();
    k.store(data, index, index);
    k.when(k.block, Eq, 700, |k| k.read(data, n(5)));
    let [first, second] = [(); 2].map(|()| k.run(1000, &[&[0; 32_000]]));
    assert_eq!(first.kinds(), [GlobalRace]);
    assert_eq!(first.report.findings(), second.report.findings());
    assert_eq!(first.buffers[0], Vec::from_iter(0..32_000));
}

#[test]
fn a_conflict_does_not_apply_a_block_twice() {
    let mut k = Build::new(1);
    let data = k.global();
    let value = k.load(data, n(0));
    let value = k.op(Add, value, n(1));
    k.store(data, n(0), value);
    let ran = k.run(50, &[&[0]]);
    assert_eq!((ran.kinds(), ran.buffers[0][0]), (vec![GlobalRace], 50));
}

#[test]
fn two_arguments_in_one_buffer_race() {
    let mut k = Build::new(8);
    let (from, to) = (k.global(), k.global());
    let value = k.load(from, k.thread);
    k.store(to, k.thread, value);
    for (offset, expected) in [(0, vec![]), (16, vec![GlobalRace]), (32, vec![])] {
        let simulator = Simulator::default();
        let low = warpsafe_core::backend::Region { bytes: 32, ..upload(&simulator, &[1; 16]) };
        let high = warpsafe_core::backend::Region { offset, ..low };
        assert_eq!(k.launch(&simulator, 1, &[low, high]).kinds(), expected);
    }
}

#[test]
fn accesses_race_by_the_byte() {
    for wide_read in [false, true] {
        let mut k = Build::new(64);
        let tile = k.shared(16);
        let values = [Operand::constant(Type::U8, 1)].into();
        k.emit(Op::Store { at: Address { stride: 1, ..at(tile, k.thread) }, values });
        k.when(k.thread, Lt, wide_read.into(), |k| k.read(tile, n(0)));
        assert_eq!(k.run(1, &[]).kinds(), Vec::from_iter(wide_read.then_some(SharedRace)));
    }
}

#[test]
fn writing_the_same_value_is_a_warning() {
    let mut k = Build::new(64);
    let flag = k.global();
    k.store(flag, n(0), n(1));
    let simulator = Simulator::default();
    k.run_on(&simulator, 100, &[&[0]]).clean();
    let warnings = simulator.take_warnings();
    let [warning] = warnings[0].findings() else { panic!("{warnings:?}") };
    assert_eq!((warning.kind, warning.severity), (GlobalRace, Severity::Warning));

    k.when(k.block, Eq, 99, |k| _ = k.store(flag, n(0), n(2)));
    assert_eq!(k.run(100, &[&[0]]).report.findings()[0].severity, Severity::Error);
}

/// Lane 0 writes, the lanes of each mask meet in turn, and lane 2 reads.
fn across_warp_barriers(masks: &[u32]) -> Ran {
    let mut k = Build::new(32);
    let tile = k.shared(1);
    k.when(k.thread, Eq, 0, |k| _ = k.store(tile, n(0), n(1)));
    for &mask in masks {
        let shifted = k.op(Shr, n(mask), k.thread);
        let member = k.op(And, shifted, n(1));
        k.when(member, Eq, 1, |k| _ = k.emit(Op::WarpBarrier { mask: n(mask) }));
    }
    let (mode, value) = (VoteMode::Any, Operand::constant(Type::Bool, 1));
    k.value(Type::Bool, |dst| Op::Vote { dst, mode, mask: n(FULL), value });
    k.when(k.thread, Eq, 2, |k| k.read(tile, n(0)));
    k.run(1, &[])
}

#[test]
fn warp_barriers_order_their_masks_and_votes_order_nothing() {
    for ordered in [&[FULL][..], &[0b101], &[0b011, 0b110]] {
        across_warp_barriers(ordered).clean();
    }
    for unordered in [&[][..], &[0b011], &[0b110, 0b011]] {
        assert_eq!(across_warp_barriers(unordered).kinds(), [SharedRace]);
    }
}

#[test]
fn the_descending_schedule_takes_other_paths() {
    let mut k = Build::new(2);
    let data = k.global();
    k.when(k.thread, Eq, 0, |k| {
        let ticket = k.atomic(AtomicOp::Add, at(data, n(0)), n(1));
        let late = k.op(Sub, ticket, k.block);
        k.when(late, Ne, 0, |k| _ = k.store(data, n(1), k.block));
    });
    let ran = k.run(2, &[&[0; 2]]);
    assert_eq!((ran.kinds(), ran.report.findings()[0].schedule), (vec![GlobalRace], 1));
    k.kernel.of_library = true;
    k.run(2, &[&[0; 2]]).clean();
    assert_eq!(k.run_on(&Simulator::default().schedules(2), 2, &[&[0; 2]]).kinds(), [GlobalRace]);
}
