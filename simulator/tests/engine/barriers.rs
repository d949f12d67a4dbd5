//! Numbered barriers, and threads that exit before a barrier.

use warpsafe_core::{
    FindingKind::*,
    Severity::*,
    ir::{BinaryOp::*, Comparison::*, *},
};
use warpsafe_simulator::Simulator;

use crate::build::*;

fn barrier(number: Operand, threads: Option<u32>, aligned: bool, waits: bool) -> Op {
    Foreign::Barrier { number, threads: threads.map(n), aligned, waits, count: None }.into()
}

fn sync(number: u32, threads: u32) -> Op {
    barrier(n(number), Some(threads), true, true)
}

fn arrive(number: u32, threads: u32) -> Op {
    barrier(n(number), Some(threads), true, false)
}

/// Each thread writes its element, does `between`, and reads that of `thread ^ flip`.
fn exchange(threads: u32, flip: u32, between: impl FnOnce(&mut Build)) -> Build {
    let mut k = Build::cuda(threads);
    let (tile, out) = (k.shared(threads.into()), k.global());
    k.store(tile, k.thread, k.thread);
    between(&mut k);
    let other = k.op(Xor, k.thread, n(flip));
    let value = k.load(tile, other);
    k.store(out, k.thread, value);
    k
}

/// The one finding of a block of `threads`, whose first `split` do one thing and the rest another.
fn misuse(threads: u32, split: u32, first: &[Op], rest: &[Op]) -> String {
    let mut k = Build::cuda(threads);
    for (side, ops) in [(Lt, first), (Ge, rest)] {
        k.when(k.thread, side, split, |k| ops.iter().for_each(|op| _ = k.emit(op.clone())));
    }
    let findings = k.check(1, &[]);
    let [finding] = &findings[..] else { panic!("{findings:?}") };
    assert_eq!((finding.severity, finding.kind), (Error, BarrierDivergence));
    finding.message.clone()
}

#[test]
fn a_partial_barrier_orders_just_its_warps() {
    let halves = |k: &mut Build| {
        let half = k.op(Shr, k.thread, n(6));
        k.emit(barrier(half, Some(64), true, true));
    };
    let out = exchange(128, 33, halves).spotless(1, &[&[0; 128]]);
    assert_eq!(out[0], Vec::from_iter((0..128).map(|thread| thread ^ 33)));
    assert_eq!(exchange(128, 64, halves).verdict(1, &[&[0; 128]])[0], (Error, SharedRace));
}

#[test]
fn order_passes_from_barrier_to_barrier() {
    let mut k = Build::cuda(96);
    let (data, warp) = (k.global(), k.op(Shr, k.thread, n(5)));
    k.when(k.thread, Eq, 3, |k| _ = k.store(data, n(0), n(7)));
    k.when(warp, Le, 1, |k| _ = k.emit(sync(1, 64)));
    k.when(warp, Ge, 1, |k| _ = k.emit(sync(2, 64)));
    k.when(k.thread, Eq, 70, |k| _ = k.store(data, n(0), n(8)));
    assert_eq!(k.spotless(1, &[&[0]]), [[8]]);
}

/// Warp 0 fills a tile three times, and warp 1 sums it.
fn pipeline(hand_back: bool) -> Build {
    let mut k = Build::cuda(64);
    let (tile, out, lane) = (k.shared(32), k.global(), k.op(And, k.thread, n(31)));
    k.when(k.thread, Lt, 32, |k| {
        for round in 0..3 {
            k.store(tile, lane, n(round + 1));
            k.emit(arrive(1 + round, 64));
            if hand_back {
                k.emit(sync(0, 64));
            }
        }
    });
    k.when(k.thread, Ge, 32, |k| {
        let sum = k.variable(n(0));
        for round in 0..3 {
            k.emit(sync(1 + round, 64));
            let value = k.load(tile, lane);
            k.assign(sum, Add, value);
            if hand_back {
                k.emit(arrive(0, 64));
            }
        }
        k.store(out, lane, sum);
    });
    k
}

#[test]
fn a_producer_has_to_wait_for_its_consumer() {
    assert_eq!(pipeline(true).spotless(1, &[&[0; 32]]), [[6; 32]]);
    assert_eq!(pipeline(false).verdict(1, &[&[0; 32]]), [(Error, SharedRace)]);
}

#[test]
fn arriving_acquires_nothing() {
    let k = exchange(64, 32, |k| {
        k.when(k.thread, Lt, 32, |k| _ = k.emit(sync(1, 64)));
        k.when(k.thread, Ge, 32, |k| _ = k.emit(arrive(1, 64)));
    });
    let race = &k.check(1, &[&[0; 64]])[0];
    let reader = race.actors.iter().find(|it| it.access == Some(warpsafe_core::AccessKind::Read));
    assert_eq!((race.kind, reader.unwrap().thread.thread[0] / 32), (SharedRace, 1));
}

#[test]
fn barriers_that_are_not_aligned_match_by_number() {
    let loose = || barrier(n(0), None, false, true);
    for (other, split) in [(loose(), 7), (loose(), 32), (Op::BlockBarrier, 32)] {
        let k = exchange(64, 63, |k| {
            k.when(k.thread, Lt, split, |k| _ = k.emit(loose()));
            k.when(k.thread, Ge, split, |k| _ = k.emit(other));
        });
        assert_eq!(k.spotless(1, &[&[0; 64]])[0], Vec::from_iter((0..64).rev()));
    }
}

#[test]
fn a_barrier_counts_votes() {
    let mut k = Build::cuda(80);
    let (out, holds) = (k.global(), k.is(k.thread, Ge, n(13)));
    let count = k.value(Type::U32, |dst| {
        let count = Some((dst, holds));
        Foreign::Barrier { number: n(0), threads: None, aligned: true, waits: true, count }.into()
    });
    k.store(out, k.thread, count);
    assert_eq!(k.spotless(1, &[&[0; 80]]), [[67; 80]]);
}

#[test]
fn misused_barriers_are_findings() {
    let whole = |number| barrier(n(number), None, true, true);
    let cases: [(u32, &[Op], &[Op], &str); 10] = [
        (32, &[whole(0)], &[Op::BlockBarrier], "do not all reach the same barrier"),
        (5, &[sync(1, 64)], &[sync(2, 64)], "do not all reach the same barrier"),
        (32, &[whole(1)], &[whole(2)], "barrier 1 waits for 64 threads, but only 32 can come"),
        (32, &[sync(1, 64)], &[], "barrier 1 waits for 64 threads, but only 32 can come"),
        (32, &[sync(1, 64)], &[sync(1, 32)], "disagree on how many"),
        (32, &[arrive(1, 64), sync(1, 64)], &[], "twice before it completes"),
        (64, &[whole(16)], &[], "barrier 16 is outside 0..16"),
        (64, &[sync(1, 48)], &[], "is for 48 threads"),
        (64, &[sync(1, 96)], &[], "is for 96 threads"),
        (64, &[arrive(1, 0)], &[], "is for 0 threads"),
    ];
    for (split, first, rest, expected) in cases {
        let message = misuse(64, split, first, rest);
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn an_early_exit_is_a_warning_and_counts_as_an_arrival() {
    for op in [Op::BlockBarrier, barrier(n(3), None, false, true)] {
        for first in [20, 32] {
            let mut k = exchange(64, 32, |k| {
                k.exit_from(first);
                k.emit(op.clone());
            });
            assert_eq!(k.verdict(1, &[&[0; 64]]), [(Warning, BarrierDivergence)]);
            let simulator = Simulator::default();
            assert_eq!(k.run_on(&simulator, 1, &[&[0; 64]]).clean()[0][..3], [32, 33, 34]);
            assert!(simulator.take_warnings()[0].to_string().contains("counts as an arrival"));

            // After a fault, this would pass in silence.
            let unset = k.shared(1);
            let value = k.load(unset, n(0));
            k.store(ArrayId(1), k.thread, value);
            assert_eq!(
                k.verdict(1, &[&[0; 64]]),
                [(Error, UninitRead), (Warning, BarrierDivergence)]
            );

            k.kernel.language = Language::Rust;
            assert_eq!(k.verdict(1, &[&[0; 64]]), [(Error, BarrierDivergence)]);
        }
    }
}
