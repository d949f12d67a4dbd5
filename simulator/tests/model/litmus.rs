//! One small program on each side of each rule of the PTX memory model.

use Act::*;
use warpsafe_core::{
    FindingKind::GlobalRace,
    ir::{Comparison::Eq, MemoryOrder::*, *},
};
use warpsafe_simulator::Simulator;

use crate::build::*;

// Threads by their place in a grid of three blocks of 64. Each `*_LANE` shares its namesake's warp,
// and each `*_WARP` only its block.
const A: u32 = 0;
const A_LANE: u32 = 1;
const A_WARP: u32 = 32;
const B: u32 = 64;
const B_LANE: u32 = 65;
const B_WARP: u32 = 96;
const C: u32 = 128;
const ALL: u32 = u32::MAX;

const FENCE: Act = Fence(AcqRel, Scope::Device);

/// There is one plain word and two flags. Atomics have device scope.
#[derive(Clone, Copy, Debug)]
enum Act {
    Read,
    Write,
    Fence(MemoryOrder, Scope),
    Set(u32, u32, MemoryOrder),
    /// Spins until a flag holds a value.
    Await(u32, u32, MemoryOrder),
    /// Reads flag 0 once, and ignores what it finds.
    Glance(MemoryOrder),
    /// Adds 1 to flag 0. If that held the value, the thread also does these.
    Ticket(u32, &'static [Act]),
    /// Adds 1 to flag 0, and ignores what it finds.
    Count(Scope),
    /// Writes flag 0 with a plain store.
    Reset,
    Barrier,
    WarpBarrier(u32),
    Shuffle,
    Match,
    Exit,
}

fn emit(k: &mut Build, act: Act, arrays @ [data, flags]: [ArrayId; 2]) {
    let (scope, flag, mask, value) = (Scope::Device, at(flags, n(0)), n(FULL), n(1));
    match act {
        Read => k.read(data, n(0)),
        Write => {
            let own = k.index();
            k.store(data, n(0), own);
        }
        Fence(order, scope) => _ = k.emit(Op::Fence { order, scope }),
        Set(flag, value, order) => {
            k.emit(Op::AtomicStore { at: at(flags, n(flag)), value: n(value), order, scope });
        }
        Await(flag, value, order) => k.wait_for(at(flags, n(flag)), n(value), order, scope),
        Glance(order) => {
            _ = k.value(Type::U32, |dst| Op::AtomicLoad { dst, at: flag, order, scope })
        }
        Ticket(lucky, then) => {
            let ticket = k.atomic(AtomicOp::Add, flag, value);
            k.when(ticket, Eq, lucky, |k| then.iter().for_each(|&act| emit(k, act, arrays)));
        }
        Count(scope) => {
            let (op, order) = (AtomicOp::Add, Relaxed);
            k.value(Type::U32, |dst| Op::AtomicUpdate { dst, op, at: flag, value, order, scope });
        }
        Reset => _ = k.store(flags, n(0), n(0)),
        Barrier => _ = k.emit(Op::BlockBarrier),
        WarpBarrier(mask) => _ = k.emit(Op::WarpBarrier { mask: n(mask) }),
        Shuffle => {
            let (mode, lane) = (ShuffleMode::Index, n(0));
            k.value(Type::U32, |dst| Op::Shuffle { dst, mode, mask, value, lane });
        }
        Match => _ = k.value(Type::U32, |dst| Op::Match { dst, mask, value }),
        // The thread's later steps are left out.
        Exit => {}
    }
}

/// A race has to show under the default schedules, and a clean program stays so under more.
#[track_caller]
fn check(racy: bool, parts: &[&[(u32, Act)]]) {
    let (mut k, steps) = (Build::new(64), parts.concat());
    let (arrays, index) = ([k.global(), k.global()], k.index());
    let mut exited = ALL;
    for &(who, act) in &steps {
        match (who, act) {
            (_, Exit) => exited = who,
            (ALL, _) => k.when(index, Comparison::Ne, exited, |k| emit(k, act, arrays)),
            _ => k.when(index, Eq, who, |k| emit(k, act, arrays)),
        }
    }
    let simulator = if racy { Simulator::default() } else { Simulator::default().schedules(12) };
    let ran = k.run_on(&simulator, 3, &[&[0], &[0; 2]]);
    assert_eq!(!ran.kinds().is_empty(), racy, "{steps:?}: {}", ran.report);
    assert!(ran.kinds().iter().all(|&kind| kind == GlobalRace), "{steps:?}: {}", ran.report);
}

#[track_caller]
fn ordered(parts: &[&[(u32, Act)]]) {
    check(false, parts);
}

#[track_caller]
fn racy(parts: &[&[(u32, Act)]]) {
    check(true, parts);
}

const SEND: &[(u32, Act)] = &[(A, Write), (A, Set(0, 1, Release))];
const RECEIVE: &[(u32, Act)] = &[(B, Await(0, 1, Acquire)), (B, Read)];

#[test]
fn the_fence_and_the_write_of_a_release_belong_to_one_thread() {
    let (write, barrier, set) = ((A_WARP, Write), (ALL, Barrier), (A, Set(0, 1, Relaxed)));
    ordered(&[&[write, barrier, (A, FENCE), set], RECEIVE]);
    racy(&[&[write, (A_WARP, FENCE), barrier, set], RECEIVE]);
    racy(&[&[write, (ALL, FENCE), barrier, set], RECEIVE]);
    racy(&[&[write, (A, FENCE), set], RECEIVE]);
}

#[test]
fn the_read_and_the_fence_of_an_acquire_belong_to_one_thread() {
    let (wait, barrier, read) = ((B, Await(0, 1, Relaxed)), (ALL, Barrier), (B_WARP, Read));
    ordered(&[SEND, &[wait, (B, FENCE), barrier, read]]);
    racy(&[SEND, &[wait, barrier, (B_WARP, FENCE), read]]);
    racy(&[SEND, &[wait, barrier, read]]);
}

#[test]
fn sequentially_consistent_fences_work_on_the_far_side_of_a_barrier() {
    let [near, far] = [Scope::Block, Scope::Device].map(|scope| Fence(SeqCst, scope));
    let (barrier, set, wait) = ((ALL, Barrier), (A, Set(0, 1, Relaxed)), (B, Await(0, 1, Relaxed)));
    for who in [A_WARP, ALL] {
        let send = |fence| [(A_WARP, Write), (who, fence), barrier, set];
        ordered(&[&send(far), &[wait, (B, far), (B, Read)]]);
        ordered(&[&send(far), &[wait, barrier, (B_WARP, far), (B_WARP, Read)]]);
        racy(&[&send(far), &[wait, (B, FENCE), (B, Read)]]);
        racy(&[&send(far), &[wait, (B_WARP, far), (B_WARP, Read)]]);
        racy(&[&send(near), &[wait, (B, far), (B, Read)]]);
        racy(&[&[(who, far), (A_WARP, Write), barrier, set, wait, (B, far), (B, Read)]]);
    }
    racy(&[&[(A_LANE, Write), (ALL, far), set, wait, (B, far), (B, Read)]]);
}

#[test]
fn a_fence_works_in_its_own_direction_and_on_its_own_side() {
    let (set, wait) = ((A, Set(0, 1, Relaxed)), (B, Await(0, 1, Relaxed)));
    let [release, acquire] = [Release, Acquire].map(|order| Fence(order, Scope::Device));
    ordered(&[&[(A, Write), (A, release), set, wait, (B, acquire), (B, Read)]]);
    racy(&[&[(A, Write), (A, acquire), set], RECEIVE]);
    racy(&[SEND, &[wait, (B, release), (B, Read)]]);
    racy(&[&[(A, FENCE), (A, Write), set], RECEIVE]);
    racy(&[&[(A, Write), set, (A, FENCE)], RECEIVE]);
    racy(&[SEND, &[(B, FENCE), wait, (B, Read)]]);
    racy(&[SEND, &[wait, (B, Read), (B, FENCE)]]);
}

#[test]
fn two_fences_alone_order_nothing() {
    for fence in [FENCE, Fence(SeqCst, Scope::Device)] {
        racy(&[&[(A, Write), (A, fence), (C, Count(Scope::Device)), (B, fence), (B, Read)]]);
    }
}

#[test]
fn an_ordered_atomic_extends_to_relaxed_ones_of_the_same_place_only() {
    ordered(&[&[(A, Write), (A, Set(0, 2, Release)), (A, Set(0, 1, Relaxed))], RECEIVE]);
    racy(&[&[(A, Write), (A, Set(1, 2, Release)), (A, Set(0, 1, Relaxed))], RECEIVE]);
    let wait = (B, Await(0, 1, Relaxed));
    ordered(&[SEND, &[wait, (B, Glance(Acquire)), (B, Read)]]);
    racy(&[SEND, &[wait, (B, Await(1, 0, Acquire)), (B, Read)]]);
}

#[test]
fn order_is_transitive_across_scopes() {
    let near = Fence(AcqRel, Scope::Block);
    let first = [(A_WARP, Write), (A_WARP, near), (A_WARP, Set(1, 1, Relaxed))];
    let second = [(A, Await(1, 1, Relaxed)), (A, near)];
    ordered(&[&first, &second, &[(A, Set(0, 1, Release))], RECEIVE]);
    racy(&[&first, &second, &[(A, Set(0, 1, Relaxed))], RECEIVE]);

    let last = [(B, Await(1, 1, Acquire)), (B, Read)];
    ordered(&[SEND, &[(C, Await(0, 1, Acquire)), (C, Set(1, 1, Release))], &last]);
    racy(&[SEND, &[(C, Await(0, 1, Relaxed)), (C, Set(1, 1, Release))], &last]);
}

#[test]
fn a_partial_warp_barrier_carries_order_into_a_release_and_out_of_an_acquire() {
    let meet = |one, other| [(one, WarpBarrier(3)), (other, WarpBarrier(3))];
    let (write, set) = ([(A_LANE, Write)], [(A, Set(0, 1, Release))]);
    ordered(&[&write, &meet(A, A_LANE), &set, RECEIVE]);
    racy(&[&[(A + 2, Write)], &meet(A, A_LANE), &set, RECEIVE]);
    let wait = [(B, Await(0, 1, Acquire))];
    ordered(&[SEND, &wait, &meet(B, B_LANE), &[(B_LANE, Read)]]);
    racy(&[SEND, &wait, &meet(B, B_LANE), &[(B + 2, Read)]]);
}

#[test]
fn only_barriers_order_the_lanes_of_a_warp() {
    let across = |act| [(A, Write), (ALL, act), (A_LANE, Read)];
    ordered(&[&across(WarpBarrier(FULL))]);
    [Shuffle, Match, FENCE].into_iter().for_each(|act| racy(&[&across(act)]));
    racy(&[&[(A, Write), (ALL, WarpBarrier(FULL)), (A_WARP, Read)]]);
    racy(&[&[(A, Write), (ALL, Barrier), (B, Read)]]);
}

#[test]
fn a_lane_that_has_exited_takes_no_part_in_a_warp_barrier() {
    let (barrier, read) = ((ALL, WarpBarrier(FULL)), (A_LANE, Read));
    racy(&[&[(A, Write), (A, Exit), barrier, read]]);
    ordered(&[&[(A, Write), barrier, (A, Exit), barrier, read]]);
    ordered(&[&[(A + 2, Write), (A, Exit), barrier, read]]);
}

#[test]
fn atomics_pair_up_only_within_both_scopes() {
    let [near, far] = [Scope::Block, Scope::Device].map(Count);
    ordered(&[&[(A, near), (A_WARP, far)]]);
    ordered(&[&[(A, far), (B, far)]]);
    racy(&[&[(A, near), (B, far)]]);
    racy(&[&[(A, Ticket(9, &[])), (B, Ticket(9, &[])), (B_WARP, near)]]);
    racy(&[&[(A, far), (B, Reset)]]);
}

#[test]
fn atomics_pair_up_only_if_they_cover_the_same_bytes() {
    for (ty, racy) in [(Type::U32, false), (Type::U16, true), (Type::U64, true)] {
        let mut k = Build::new(2);
        let place = at(k.global(), n(0));
        for (thread, value) in [(0, n(1)), (1, Operand::constant(ty, 1))] {
            k.when(k.thread, Eq, thread, |k| _ = k.atomic(AtomicOp::Add, place, value));
        }
        assert_eq!(k.run(1, &[&[0; 2]]).kinds(), Vec::from_iter(racy.then_some(GlobalRace)));
    }
}

#[test]
fn the_last_block_needs_a_fence_after_its_ticket() {
    let last = |then| [A, B, C].map(|who| (who, Ticket(2, then)));
    ordered(&[&[(A, Write), (A, FENCE)], &last(&[FENCE, Read, Reset])]);
    racy(&[&[(A, Write), (A, FENCE)], &last(&[Read])]);
}

#[test]
fn an_update_orders_the_updates_that_it_observes() {
    for threads in [[A, B, C], [A, A_LANE, A_WARP]] {
        ordered(&[&threads.map(|who| (who, Ticket(2, &[Reset])))]);
        racy(&[&threads.map(|who| (who, Ticket(1, &[Reset])))]);
    }
    for other in [B, A_WARP, A_LANE] {
        racy(&[&[(A, Ticket(9, &[])), (other, Ticket(9, &[])), (other, Reset)]]);
    }
    // The store hides the first update from the second.
    let hidden = [(A, Ticket(9, &[])), (B, Await(0, 1, Relaxed)), (B, Set(0, 5, Relaxed))];
    racy(&[&hidden, &[(B, Ticket(5, &[Reset]))]]);
}

#[test]
fn a_load_does_not_order_the_write_that_it_observes() {
    racy(&[&[(A, Set(0, 1, Relaxed)), (B, Await(0, 1, Relaxed)), (B, Reset)]]);
    ordered(&[&[(A, Set(0, 1, Release)), (B, Await(0, 1, Acquire)), (B, Reset)]]);
}

#[test]
fn an_acquire_that_does_not_wait_races_wherever_the_threads_are() {
    for other in [B, A_WARP, A_LANE] {
        racy(&[SEND, &[(other, Glance(Acquire)), (other, Read)]]);
    }
}
