//! Buffers, and values that nothing wrote.

use warpsafe_core::{
    Backend, Error,
    FindingKind::*,
    backend::Region,
    ir::{BinaryOp::*, Comparison::*, *},
};
use warpsafe_simulator::Simulator;

use crate::build::*;

#[test]
fn an_absurd_allocation_is_an_error() {
    for bytes in [1 << 40, 1 << 60] {
        assert!(matches!(Simulator::default().allocate(bytes), Err(Error::OutOfMemory { .. })));
    }
    let unlimited = Simulator::default().buffer_limit(u64::MAX);
    assert!(matches!(unlimited.allocate(1 << 60), Err(Error::OutOfMemory { .. })));
}

#[test]
fn copies_carry_what_was_written_and_recycling_forgets_it() {
    let mut k = Build::new(2);
    let data = k.global();
    let value = k.load(data, k.thread);
    k.when(value, Lt, 0x0700_0000, |_| {});
    let simulator = Simulator::default();
    let (first, second) = (allocate(&simulator, 3), upload(&simulator, &[0; 2]));
    let kinds = || k.launch(&simulator, 1, &[second]).kinds();
    let from = Region { offset: 1, bytes: 8, ..first };
    // SAFETY: the regions lie in live buffers that only this thread uses.
    unsafe {
        simulator.fill(Region { bytes: 7, ..from }, 5).unwrap();
        simulator.copy(from, second).unwrap();
        assert_eq!(kinds(), [UninitRead]);
        simulator.upload(Region { offset: 8, bytes: 1, ..first }, &[9]).unwrap();
        simulator.copy(from, second).unwrap();
        assert_eq!(
            (kinds(), download(&simulator, second)),
            (vec![], vec![0x0505_0505, 0x0905_0505])
        );
        simulator.recycle(second.buffer);
        assert_eq!(kinds(), [UninitRead]);
    }
}

#[test]
fn undefined_bits_matter_only_if_they_survive() {
    for (keep, expected) in [(0xff, None), (0x1ff, Some(UninitRead))] {
        let mut k = Build::new(32);
        let (out, tile, spill) =
            (k.global(), k.shared(32), k.array("spill", Storage::Local { bytes: 4 }));
        let garbage = k.load(tile, k.thread);
        let high = k.op(Shl, garbage, n(8));
        let mixed = k.op(Or, high, k.thread);
        k.store(spill, n(0), mixed);
        let (value, mode) = (k.load(spill, n(0)), ShuffleMode::Xor);
        let moved =
            k.value(Type::U32, |dst| Op::Shuffle { dst, mode, mask: n(FULL), value, lane: n(1) });
        let kept = k.op(And, moved, n(keep));
        k.store(out, k.thread, kept);
        assert_eq!(k.run(1, &[&[0; 32]]).kinds(), Vec::from_iter(expected));
    }
}

#[test]
fn a_shuffle_from_an_absent_lane_may_be_discarded() {
    for (users, expected) in [(19, None), (20, Some(UninitRead))] {
        let mut k = Build::new(20);
        let (out, value, mode) = (k.global(), k.thread, ShuffleMode::Down);
        let yes =
            k.value(Type::U32, |dst| Op::Shuffle { dst, mode, mask: n(FULL), value, lane: n(1) });
        let condition = k.is(k.thread, Lt, n(users));
        let chosen = k.value(Type::U32, |dst| Op::Select { dst, condition, yes, no: n(0) });
        k.store(out, k.thread, chosen);
        assert_eq!(k.run(1, &[&[0; 20]]).kinds(), Vec::from_iter(expected));
    }
}

#[test]
fn a_block_does_not_inherit_shared_memory() {
    let mut k = Build::new(1);
    let (out, tile) = (k.global(), k.shared(1));
    k.when(k.block, Lt, 19, |k| _ = k.store(tile, n(0), n(1)));
    let value = k.load(tile, n(0));
    k.store(out, k.block, value);
    assert_eq!(k.run(20, &[&[0; 20]]).kinds(), [UninitRead]);
}

#[test]
fn defined_bits_can_settle_an_equality() {
    for (other, expected) in [(1, None), (2, Some(UninitRead))] {
        let mut k = Build::new(1);
        let tile = k.shared(1);
        let garbage = k.load(tile, n(0));
        let even = k.op(Shl, garbage, n(1));
        k.when(even, Eq, other, |_| {});
        assert_eq!(k.run(1, &[]).kinds(), Vec::from_iter(expected));
    }
}
