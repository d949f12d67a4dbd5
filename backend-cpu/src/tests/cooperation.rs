//! Threads that wait for each other.

use warpsafe_core::FindingKind;

use super::*;
use {BinaryOp::*, Comparison::*};

const ALL: Operand = Operand::constant(U32, !0);

fn kind_and_lines(report: Report) -> (FindingKind, Vec<u32>) {
    let finding = &report.findings()[0];
    (finding.kind, finding.sites.iter().map(|site| site.line).collect())
}

#[test]
fn registers_and_local_arrays_survive_barriers_in_a_loop() {
    for storage in [Storage::Shared { bytes: 2048 }, Storage::DynamicShared] {
        let mut k = builder([256, 1, 1]);
        let (tile, own) = (k.words(storage), k.words(Storage::Local { bytes: 8 }));
        let t = k.thread();
        k.store_number(word(tile, t), t);
        k.store_number(word(own, int(0)), t);
        let (step, turns) = (k.copy(int(128)), k.copy(int(0)));
        k.repeat(|k| {
            k.emit(Op::BlockBarrier);
            let active = k.compare(Lt, t, step);
            k.when(active, |k| {
                let partner = k.binary(Add, t, step);
                let [sum, other] = [t, partner].map(|at| k.load_number(U32, word(tile, at)));
                k.update(sum, Add, other);
                k.store_number(word(tile, t), sum);
                k.update(turns, Add, int(1));
            });
            k.emit(Op::BlockBarrier);
            k.update(step, Shr, int(1));
            k.compare(Ne, step, int(0))
        });
        for part in
            [k.load_number(U32, word(tile, int(0))), k.load_number(U32, word(own, int(0))), turns]
        {
            k.atomic(AtomicOp::Add, word(DATA, t), part);
        }
        let expected =
            (0..=255u8).map(|t| 9 * (32640 + u64::from(t) + u64::from(t.leading_zeros())));
        assert_eq!(k.run(9, 256).unwrap(), expected.collect::<Vec<_>>());
    }
}

#[test]
fn shuffles_read_the_right_lane() {
    type Source = fn(u64) -> u64;
    let modes: [(_, Source); 4] = [
        (ShuffleMode::Index, |t| t / 32 * 32 + 3),
        (ShuffleMode::Up, |t| if t % 32 < 3 { t } else { t - 3 }),
        (ShuffleMode::Down, |t| if t % 32 > 28 { t } else { t + 3 }),
        (ShuffleMode::Xor, |t| t ^ 3),
    ];
    for (mode, source) in modes {
        let mut k = builder([64, 1, 1]);
        let t = k.thread();
        let value = k.copy(t);
        k.emit(Op::Shuffle { dst: value.reg().unwrap(), mode, mask: ALL, value, lane: int(35) });
        k.store_number(word(DATA, t), value);
        assert_eq!(k.run(1, 64).unwrap(), (0..64).map(source).collect::<Vec<_>>());
    }
}

#[test]
fn votes_meet_across_branches_without_exited_or_missing_lanes() {
    for threads in [1, 40] {
        let mut k = builder([threads, 1, 1]);
        let t = k.thread();
        let (side, yes) = (k.binary(And, t, int(3)), k.compare(Lt, t, int(34)));
        for arm in [0, 1] {
            let taken = k.compare(Eq, side, int(arm));
            k.when(taken, |k| {
                let vote = |mode| move |dst| Op::Vote { dst, mode, mask: ALL, value: yes };
                let results = [
                    k.compute(U32, vote(VoteMode::Ballot)),
                    k.compute(Bool, vote(VoteMode::All)),
                    k.compute(Bool, vote(VoteMode::Any)),
                    k.compute(U32, |dst| Op::Match { dst, mask: ALL, value: side }),
                ];
                for (offset, result) in (0..).step_by(8).zip(results) {
                    k.store_number(Address { array: DATA, index: t, stride: 32, offset }, result);
                }
            });
        }
        let expected = (0..threads).flat_map(|t| match t {
            _ if threads == 1 => [1; 4],
            _ if t % 4 > 1 => [0; 4],
            ..32 => [0x3333_3333, 1, 1, 0x1111_1111 << (t % 4)],
            _ => [0x03, 0, 1, 0x11 << (t % 4)],
        });
        assert_eq!(k.run(1, threads as usize * 4).unwrap(), expected.collect::<Vec<u64>>());
    }
}

#[test]
fn a_long_run_of_conditional_cuts_keeps_its_values_and_a_linear_size() {
    let mut k = builder([32, 1, 1]);
    let t = k.thread();
    let sum = k.copy(int(0));
    for step in 0..100 {
        let taken = k.compare(Le, t, int(step % 32));
        k.when(taken, |k| {
            let (mode, mask) = (VoteMode::Ballot, int(u32::MAX >> (31 - step % 32)));
            let lanes = k.compute(U32, |dst| Op::Vote { dst, mode, mask, value: taken });
            k.update(sum, Add, lanes);
        });
    }
    k.store_number(word(DATA, t), sum);
    let expected = (0..32).map(|t| {
        let steps = (0..100).map(|step| step % 32).filter(|&last| t <= last);
        u64::from(steps.fold(0, |sum: u32, last| sum.wrapping_add(u32::MAX >> (31 - last))))
    });
    assert_eq!(k.run(1, 32).unwrap(), expected.collect::<Vec<_>>());

    let graph = crate::plan::Plan::new(&k.kernel).graph;
    let copies: usize = (0..graph.cuts.len()).map(|cut| graph.piece(cut).len()).sum();
    assert!(copies < 8 * graph.nodes.len(), "{copies} copies of {} nodes", graph.nodes.len());
}

#[test]
fn threads_spin_until_later_threads_have_had_their_turn() {
    let mut k = builder([70, 1, 1]);
    let serving = word(k.words(Storage::Shared { bytes: 8 }), int(0));
    let t = k.thread();
    k.store_number(serving, int(0));
    k.emit(Op::BlockBarrier);
    let ticket = k.binary(Sub, int(69), t);
    k.spin_until(serving, ticket);
    let place = k.atomic(AtomicOp::Add, serving, int(1));
    k.store_number(word(DATA, t), place);
    assert_eq!(k.run(1, 70).unwrap(), (0..70).rev().collect::<Vec<_>>());
}

#[test]
fn a_warp_that_votes_while_it_waits_lets_the_next_warp_run() {
    let mut k = builder([64, 1, 1]);
    let (t, at) = (k.thread(), word(DATA, int(0)));
    k.emit(Op::WarpBarrier { mask: ALL });
    k.atomic(AtomicOp::Add, at, int(1));
    k.repeat(|k| {
        let arrived = k.atomic(AtomicOp::Add, at, int(0));
        let value = k.compare(Lt, arrived, int(64));
        k.compute(Bool, |dst| Op::Vote { dst, mode: VoteMode::Any, mask: ALL, value })
    });
    k.atomic(AtomicOp::Max, word(DATA, int(1)), t);
    assert_eq!(k.run(1, 2).unwrap(), [64, 63]);
}

#[test]
fn a_lock_is_exclusive_within_and_between_blocks() {
    for threads in [1, 48] {
        let mut k = builder([threads, 1, 1]);
        let [tickets, serving, count] = [0, 1, 2].map(|index| word(DATA, int(index)));
        let ticket = k.atomic(AtomicOp::Add, tickets, int(1));
        k.spin_until(serving, ticket);
        let seen = k.load_number(U32, count);
        k.update(seen, Add, int(1));
        k.store_number(count, seen);
        k.emit(Op::Fence { order: MemoryOrder::SeqCst, scope: SCOPE });
        k.atomic(AtomicOp::Add, serving, int(1));
        assert_eq!(k.run(200, 3).unwrap(), [200 * u64::from(threads); 3]);
    }
}

#[test]
fn blocks_that_wait_for_nothing_that_will_come_are_a_deadlock() {
    for (threads, blocks) in [(1, 1), (40, 3), (1, 100)] {
        let mut k = builder([threads, 1, 1]);
        k.spin_until(word(DATA, int(0)), int(1));
        assert_eq!(k.run(blocks, 1).unwrap_err().findings()[0].kind, FindingKind::Deadlock);
    }
}

/// Each turn leaves the thread as it was, and changes only memory.
#[test]
fn a_long_loop_that_counts_in_memory_is_no_deadlock() {
    let (mut k, turns) = (builder([1; 3]), 10_000_000);
    k.repeat(|k| {
        k.emit(Op::Poll);
        let before = k.atomic(AtomicOp::Add, word(DATA, int(0)), int(1));
        k.compare(Comparison::Lt, before, int(turns))
    });
    assert_eq!(k.run(20, 1).unwrap(), [u64::from(turns) + 20]);
}

/// Threads below 5 run `low` on line 1, and the others `high` on line 2.
fn split(threads: u32, low: Op, high: Op) -> (FindingKind, Vec<u32>) {
    let mut k = builder([threads, 1, 1]);
    let t = k.thread();
    for (line, side, op) in [(1, Lt, low), (2, Ge, high)] {
        k.site = SiteId(line);
        let taken = k.compare(side, t, int(5));
        k.when(taken, |k| k.emit(op));
    }
    kind_and_lines(k.run(3, 1).unwrap_err())
}

#[test]
fn a_divergent_barrier_is_a_fault() {
    let divergence = FindingKind::BarrierDivergence;
    assert_eq!(split(64, Op::BlockBarrier, Op::BlockBarrier), (divergence, vec![1, 2]));
    assert_eq!(split(64, Op::BlockBarrier, Op::Poll), (divergence, vec![1]));
    assert_eq!(split(64, Op::Poll, Op::BlockBarrier), (divergence, vec![2]));
}

#[test]
fn a_mask_that_cannot_be_met_is_a_fault() {
    let (sync, kind) = (|mask| Op::WarpBarrier { mask: int(mask) }, FindingKind::WarpMask);
    assert_eq!(split(1, sync(2), Op::Poll), (kind, vec![1]));
    assert_eq!(split(32, sync(0xf), Op::Poll), (kind, vec![1]));
    assert_eq!(split(32, sync(!0), sync(!1)), (kind, vec![1, 2]));
    assert_eq!(split(32, sync(!0), Op::BlockBarrier), (kind, vec![1, 2]));
}
