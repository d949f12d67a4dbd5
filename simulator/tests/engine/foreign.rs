//! The instructions of imported PTX, other than its barriers.

use warpsafe_core::{
    FindingKind::*,
    Severity::*,
    ir::{BinaryOp::*, Comparison::*, *},
};
use warpsafe_simulator::Simulator;

use crate::build::*;

fn update(dst: Option<Reg>, with: Combine, at: Address, value: Operand) -> Op {
    Foreign::Update { dst, with, at, value, order: MemoryOrder::Relaxed, scope: Scope::Device }
        .into()
}

fn volatile(k: &mut Build, at: Address) -> Operand {
    k.value(Type::U32, |dst| Foreign::VolatileLoad { dst, at }.into())
}

fn print(k: &mut Build, values: &[Operand], format: fn(&[u64]) -> String) {
    k.emit(Foreign::Print { format: HostFunction::new("f", format), values: values.into() }.into());
}

fn unset(k: &mut Build) -> Operand {
    let array = k.shared(1);
    k.load(array, n(0))
}

#[test]
fn a_host_function_is_cut_to_its_type_and_spreads_undefined_bits() {
    for defined in [true, false] {
        let mut k = Build::cuda(3);
        let (out, second) = (k.global(), if defined { n(5) } else { unset(&mut k) });
        let function = HostFunction::new("f", |x| 1 << 40 | (x[0] * x[1] + x.len() as u64));
        let operands = [k.thread, second][..].into();
        let value = k.value(Type::U32, |dst| Foreign::Compute { dst, function, operands }.into());
        let half = k.op(Shr, value, n(9));
        let value = k.op(Add, value, half);
        k.store(out, k.thread, value);
        match defined {
            true => assert_eq!(k.spotless(1, &[&[0; 3]]), [[2, 7, 12]]),
            false => assert_eq!(k.verdict(1, &[&[0; 3]]), [(Error, UninitRead)]),
        }
    }
}

#[test]
fn updates_are_atomic() {
    let mut k = Build::cuda(50);
    let data = k.global();
    let wrap = HostFunction::new("inc", |x| if x[0] >= x[1] { 0 } else { x[0] + 1 });
    k.emit(update(None, Combine::Function(wrap), at(data, n(0)), n(6)));
    k.emit(update(None, Combine::Op(AtomicOp::Add), at(data, n(1)), n(2)));
    assert_eq!(k.spotless(2, &[&[0; 2]]), [[100 % 7, 200]]);
    k.read(data, n(1));
    assert_eq!(k.verdict(2, &[&[0; 2]]), [(Error, GlobalRace)]);
}

#[test]
fn a_reduction_continues_a_release_but_acquires_nothing() {
    for reads in [true, false] {
        let mut k = Build::cuda(1);
        let (data, flag, add) = (k.global(), k.global(), Combine::Op(AtomicOp::Add));
        k.when(k.block, Eq, 0, |k| {
            k.store(data, n(0), n(1));
            k.fence(Scope::Device);
        });
        k.emit(update(None, add, at(flag, n(0)), n(1)));
        k.when(k.block, Eq, 2, |k| {
            if reads {
                k.wait_for(at(flag, n(0)), n(3), MemoryOrder::Relaxed, Scope::Device);
            }
            k.fence(Scope::Device);
            k.read(data, n(0));
        });
        let verdict = k.check(3, &[&[0], &[0]]);
        let found = Vec::from_iter(verdict.iter().map(|it| (it.kind, it.schedule)));
        assert_eq!(found, Vec::from_iter((!reads).then_some((GlobalRace, 0))));
    }
}

#[test]
fn a_polled_volatile_word_is_a_relaxed_atomic() {
    for fenced in [true, false] {
        let mut k = Build::cuda(1);
        let (data, flag) = (k.global(), k.global());
        k.when(k.block, Eq, 1, |k| {
            k.store(data, n(0), n(1));
            k.fence(Scope::Device);
            k.emit(Foreign::VolatileStore { at: at(flag, n(0)), value: n(1) }.into());
        });
        k.when(k.block, Eq, 0, |k| {
            k.repeat(|k| {
                let seen = volatile(k, at(flag, n(0)));
                k.is(seen, Eq, n(0))
            });
            if fenced {
                k.fence(Scope::Device);
            }
            k.read(data, n(0));
        });
        assert_eq!(
            k.verdict(2, &[&[0], &[0]]),
            Vec::from_iter((!fenced).then_some((Error, GlobalRace)))
        );
    }
}

#[test]
fn lockstep_code_is_a_warning() {
    let cases = [(true, true, None), (false, true, Some(Warning)), (false, false, Some(Error))];
    for (synced, both, severity) in cases {
        let mut k = Build::cuda(32);
        let (tile, other) = (k.shared(32), k.op(Xor, k.thread, n(1)));
        k.emit(Foreign::VolatileStore { at: at(tile, k.thread), value: n(1) }.into());
        if synced {
            k.emit(Op::WarpBarrier { mask: n(FULL) });
        }
        let seen = if both { volatile(&mut k, at(tile, other)) } else { k.load(tile, other) };
        k.keep(seen);
        assert_eq!(k.verdict(1, &[]), Vec::from_iter(severity.map(|it| (it, SharedRace))));
    }
}

#[test]
fn the_active_lanes_reduce() {
    for right_mask in [true, false] {
        let mut k = Build::cuda(6);
        let out = k.global();
        k.when(k.thread, Ge, 2, |k| {
            let active = k.value(Type::U32, |dst| Foreign::ActiveMask { dst }.into());
            let (mask, value) = (if right_mask { active } else { n(0b11_1000) }, n(1));
            let sum =
                k.value(Type::U32, |dst| Foreign::WarpReduce { dst, op: Add, mask, value }.into());
            let count = k.unary(UnaryOp::CountOnes, active);
            let same = k.op(Div, sum, count);
            k.store(out, k.thread, same);
        });
        match right_mask {
            true => assert_eq!(k.spotless(1, &[&[0; 6]])[0][1..3], [0, 1]),
            false => assert_eq!(k.verdict(1, &[&[0; 6]]), [(Error, WarpMask)]),
        }
    }
}

#[test]
fn a_copy_is_there_only_after_the_wait_for_its_group() {
    let cases = [
        (Some(1), 0, true, None),
        (Some(0), 1, true, None),
        (Some(1), 1, true, Some(SharedRace)),
        (None, 0, true, Some(SharedRace)),
        (Some(0), 0, false, Some(SharedRace)),
    ];
    for (pending, stage, barrier_after_wait, kind) in cases {
        let mut k = Build::cuda(64);
        let (tiles, out) = ([k.shared(64), k.shared(64)], k.global());
        for tile in tiles {
            k.store(tile, k.thread, n(99));
            k.emit(
                Foreign::AsyncStore { at: at(tile, k.thread), values: [k.thread][..].into() }
                    .into(),
            );
            k.emit(Foreign::AsyncCommit.into());
        }
        k.emit(Op::BlockBarrier);
        if let Some(pending) = pending {
            k.emit(Foreign::AsyncWait { pending }.into());
        }
        if barrier_after_wait {
            k.emit(Op::BlockBarrier);
        }
        let other = k.op(Xor, k.thread, n(63));
        let value = k.load(tiles[stage], other);
        k.store(out, k.thread, value);
        match kind {
            None => assert_eq!(k.spotless(1, &[&[0; 64]])[0], Vec::from_iter((0..64).rev())),
            Some(kind) => assert_eq!(k.verdict(1, &[&[0; 64]])[0], (Error, kind)),
        }
    }
}

#[test]
fn text_is_printed_once_and_in_the_order_of_blocks() {
    for atomic in [true, false] {
        let mut k = Build::cuda(2);
        let (data, values) = (k.global(), [k.block, k.thread]);
        print(&mut k, &values, |x| format!("{}.{}\u{1b} ", x[0], x[1]));
        if atomic {
            let ticket = k.atomic(AtomicOp::Add, at(data, n(1)), n(1));
            k.when(ticket, Eq, 0, |_| {});
        }
        // The race has the launch run again, and fixes tried.
        k.store(data, n(0), k.thread);
        let simulator = Simulator::default();
        assert_eq!(k.run_on(&simulator, 3, &[&[0; 2]]).kinds(), [GlobalRace]);
        assert_eq!(simulator.take_output(), "0.0 0.1 1.0 1.1 2.0 2.1 ".replace(' ', "\u{fffd} "));
        assert_eq!(simulator.take_output(), "");
    }
}

#[test]
fn text_comes_from_the_schedule_that_is_kept() {
    for (kept, expected) in [(0, "012"), (1, "210")] {
        let mut k = Build::cuda(1);
        let data = k.global();
        let ticket = k.atomic(AtomicOp::Add, at(data, n(0)), n(1));
        k.when(ticket, Eq, 0, |_| {});
        print(&mut k, &[ticket], |x| x[0].to_string());
        let simulator = Simulator::default().keep_schedule(kept);
        k.run_on(&simulator, 3, &[&[0]]).clean();
        assert_eq!(simulator.take_output(), expected);
    }
}

#[test]
fn output_is_cut_off() {
    let (mut k, simulator) = (Build::cuda(32), Simulator::default());
    print(&mut k, &[], |_| "x".repeat(1 << 20));
    k.run_on(&simulator, 1, &[]).clean();
    let output = simulator.take_output();
    assert_eq!(&output[(1 << 24) - 1..], "x\n[the output was cut off at 16 MiB]\n");
}

#[test]
fn printing_uses_a_value() {
    let mut k = Build::cuda(1);
    let value = unset(&mut k);
    print(&mut k, &[value], |_| String::new());
    assert_eq!(k.check(1, &[])[0].message, "an uninitialised value from `tile` is printed");
}

#[test]
fn an_unset_read_warns_of_the_threads_that_come_to_it() {
    for (threads, counts) in [(2, vec![]), (5, vec![3])] {
        let mut k = Build::cuda(threads);
        k.when(k.thread, Ge, 2, |k| {
            _ = k.emit(Foreign::UnsetRead { message: "unset".into() }.into())
        });
        let findings = k.check(1, &[]);
        assert!(
            findings
                .iter()
                .all(|it| (it.severity, it.kind, &*it.message) == (Warning, UninitRead, "unset"))
        );
        assert_eq!(Vec::from_iter(findings.iter().map(|it| it.count)), counts);
    }
}

#[test]
fn backends_that_compile_refuse_foreign_instructions() {
    let mut k = Build::cuda(1);
    assert!(k.kernel.refuse_foreign().is_ok());
    k.emit(Foreign::AsyncWait { pending: 2 }.into());
    assert!(k.kernel.refuse_foreign().unwrap_err().message.contains("only the simulator runs"));
    assert!(k.kernel.to_string().contains("async.wait 2"));
}
