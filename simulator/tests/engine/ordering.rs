//! Order that comes from fences and atomics.

use warpsafe_core::{
    FindingKind::*,
    ir::{BinaryOp::*, Comparison::*, MemoryOrder::*, *},
};
use warpsafe_simulator::Simulator;

use crate::build::*;

fn thorough() -> Simulator {
    Simulator::default().schedules(6)
}

/// Thread 0 passes a value to the grid's last thread, with a fence, an order or nothing on each side.
fn message(blocks: u32, fences: [Option<Scope>; 2], orders: [MemoryOrder; 2], scope: Scope) -> Ran {
    let mut k = Build::new(64);
    let (data, flag, index) = (k.global(), k.global(), k.index());
    k.when(index, Eq, 0, |k| {
        k.store(data, n(0), n(42));
        fences[0].into_iter().for_each(|scope| k.fence(scope));
        k.emit(Op::AtomicStore { at: at(flag, n(0)), value: n(1), order: orders[0], scope });
    });
    k.when(index, Eq, blocks * 64 - 1, |k| {
        k.wait_for(at(flag, n(0)), n(1), orders[1], scope);
        fences[1].into_iter().for_each(|scope| k.fence(scope));
        k.read(data, n(0));
    });
    k.run_on(&thorough(), blocks, &[&[0], &[0]])
}

#[test]
fn a_message_needs_both_halves_at_a_scope_that_covers_both_threads() {
    let fences = [None, Some(Scope::Block), Some(Scope::Device)];
    for blocks in [1, 2] {
        let covers = |scope: Scope| blocks == 1 || scope == Scope::Device;
        for fences in fences.into_iter().flat_map(|first| fences.map(|second| [first, second])) {
            for orders in
                [[Relaxed, Relaxed], [Release, Relaxed], [Relaxed, Acquire], [Release, Acquire]]
            {
                for scope in [Scope::Block, Scope::Device] {
                    let half =
                        |side: usize| orders[side] != Relaxed || fences[side].is_some_and(covers);
                    let ran = message(blocks, fences, orders, scope);
                    let case = format!("{blocks} {fences:?} {orders:?} {scope:?}: {}", ran.report);
                    assert_eq!(
                        ran.kinds().is_empty(),
                        covers(scope) && half(0) && half(1),
                        "{case}"
                    );
                    assert!(ran.kinds().iter().all(|&kind| kind == GlobalRace), "{case}");
                }
            }
        }
    }
}

#[test]
fn one_unordered_reader_among_a_thousand_is_found() {
    for careless in [0, 517, 998, u32::MAX] {
        let mut k = Build::new(100);
        let (data, done, index) = (k.global(), k.global(), k.index());
        k.read(data, n(0));
        k.when(index, Ne, careless, |k| k.fence(Scope::Device));
        k.atomic(AtomicOp::Add, at(done, n(0)), n(1));
        k.when(index, Eq, 999, |k| {
            k.wait_for(at(done, n(0)), n(1000), Acquire, Scope::Device);
            k.store(data, n(0), n(1));
        });
        let ran = k.run(10, &[&[0], &[0]]);
        let readers = ran.report.findings().iter().map(|race| race.actors[0].thread);
        let readers: Vec<_> = readers.map(|id| id.block[0] * 100 + id.thread[0]).collect();
        assert_eq!(readers, Vec::from_iter((careless != u32::MAX).then_some(careless)));
    }
}

#[test]
fn order_carries_through_barriers_and_a_chain_of_blocks() {
    let mut k = Build::new(64);
    let (data, turn) = (k.global(), k.global());
    k.when(k.thread, Eq, 0, |k| k.wait_for(at(turn, n(0)), k.block, Acquire, Scope::Device));
    k.emit(Op::BlockBarrier);
    let value = k.load(data, k.thread);
    let value = k.op(Add, value, k.block);
    k.store(data, k.thread, value);
    k.emit(Op::BlockBarrier);
    k.when(k.thread, Eq, 40, |k| {
        k.fence(Scope::Device);
        k.atomic(AtomicOp::Add, at(turn, n(0)), n(1));
    });
    assert_eq!(k.run_on(&thorough(), 50, &[&[0; 64], &[0]]).clean()[0], [1225; 64]);

    // In descending order, the first block cannot start while those that wait for it are resident.
    let ran = k.run_on(&Simulator::default().resident_blocks(8), 50, &[&[0; 64], &[0]]);
    assert_eq!(ran.kinds(), [Deadlock]);
    assert!(!ran.report.is_complete());
}

#[test]
fn a_store_ends_a_release_sequence_and_an_update_continues_it() {
    for update in [true, false] {
        let mut k = Build::new(1);
        let (data, flag, scope) = (k.global(), k.global(), Scope::Device);
        let flag = at(flag, n(0));
        k.when(k.block, Eq, 0, |k| {
            k.store(data, n(0), n(1));
            k.emit(Op::AtomicStore { at: flag, value: n(1), order: Release, scope });
        });
        k.when(k.block, Eq, 1, |k| {
            k.wait_for(flag, n(1), Relaxed, scope);
            match update {
                true => _ = k.atomic(AtomicOp::Swap, flag, n(2)),
                false => {
                    _ = k.emit(Op::AtomicStore { at: flag, value: n(2), order: Relaxed, scope })
                }
            }
        });
        k.when(k.block, Eq, 2, |k| {
            k.wait_for(flag, n(2), Acquire, scope);
            k.read(data, n(0));
        });
        assert_eq!(
            k.run(3, &[&[0], &[0]]).kinds(),
            Vec::from_iter((!update).then_some(GlobalRace))
        );
    }
}

#[test]
fn lanes_of_one_warp_take_turns_at_a_lock() {
    let mut k = Build::new(48);
    let (count, lock, scope) = (k.global(), k.global(), Scope::Device);
    let at = at(lock, n(0));
    k.repeat(|k| {
        let (expected, new, order) = (n(0), n(1), Acquire);
        let old =
            k.value(Type::U32, |dst| Op::CompareExchange { dst, at, expected, new, order, scope });
        k.is(old, Ne, n(0))
    });
    let value = k.load(count, n(0));
    let value = k.op(Add, value, n(1));
    k.store(count, n(0), value);
    k.emit(Op::AtomicStore { at, value: n(0), order: Release, scope });
    assert_eq!(k.run_on(&thorough(), 4, &[&[0], &[0]]).clean()[0], [192]);
}
