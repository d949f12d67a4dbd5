//! Runs a program in the simulator.

use warpsafe_core::{
    FindingKind::{GlobalRace, SharedRace},
    ir::{Comparison::Eq, *},
};
use warpsafe_simulator::Simulator;

use super::program::{Atomic, CELLS, Program, Step};
use crate::build::*;

/// What a program's threads become.
#[derive(Clone, Copy, Debug)]
pub(super) enum Threads {
    Blocks,
    Warps,
    Lanes,
}

fn emit(k: &mut Build, steps: &[Step], [plain, atomics]: [ArrayId; 2], mut last_read: Operand) {
    let scope = Scope::Device;
    for (position, &step) in steps.iter().enumerate() {
        match step {
            Step::Read(cell) => k.read(plain, n(cell as u32)),
            Step::Write(cell) => {
                let own = k.index();
                k.store(plain, n(cell as u32), own);
            }
            Step::Fence(order) => _ = k.emit(Op::Fence { order, scope }),
            Step::Expect(value) => {
                let rest = &steps[position + 1..];
                return k
                    .when(last_read, Eq, value, |k| emit(k, rest, [plain, atomics], last_read));
            }
            Step::Atomic(cell, Atomic::Store(new), order) => {
                let at = at(atomics, n(cell as u32));
                k.emit(Op::AtomicStore { at, value: n(new), order, scope });
            }
            Step::Atomic(cell, atomic, order) => {
                let at = at(atomics, n(cell as u32));
                let update = |dst, op, value| Op::AtomicUpdate { dst, op, at, value, order, scope };
                last_read = k.value(Type::U32, |dst| match atomic {
                    Atomic::Swap(new) => update(dst, AtomicOp::Swap, n(new)),
                    Atomic::Increment => update(dst, AtomicOp::Add, n(1)),
                    Atomic::Exchange { expected, new } => {
                        let (expected, new) = (n(expected), n(new));
                        Op::CompareExchange { dst, at, expected, new, order, scope }
                    }
                    _ => Op::AtomicLoad { dst, at, order, scope },
                });
            }
        }
    }
}

/// Whether so many schedules, or else the default ones, show a race.
pub(super) fn races(
    program: &Program,
    threads: Threads,
    shared: bool,
    schedules: Option<u32>,
) -> bool {
    let count = program.len() as u32;
    let (blocks, size, spacing) = match threads {
        Threads::Blocks => (count, 1, 1),
        Threads::Warps => (1, count * 32, 32),
        Threads::Lanes => (1, count, 1),
    };
    let mut k = Build::new(size);
    let (mut arrays, index) = ([k.global(), k.global()], k.index());
    if shared && blocks == 1 {
        arrays = [(); 2].map(|()| k.shared(CELLS as u64));
        k.when(k.thread, Comparison::Lt, CELLS as u32, |k| _ = k.store(arrays[1], k.thread, n(0)));
        k.emit(Op::BlockBarrier);
    }
    for (thread, steps) in (0..).zip(program) {
        k.when(index, Eq, thread * spacing, |k| emit(k, steps, arrays, n(0)));
    }
    let simulator = schedules.into_iter().fold(Simulator::default(), Simulator::schedules);
    let ran = k.run_on(&simulator.try_fixes(false), blocks, &[&[0; CELLS][..]; 2]);
    assert!(
        ran.kinds().iter().all(|kind| matches!(kind, GlobalRace | SharedRace)),
        "{}",
        ran.report
    );
    !ran.kinds().is_empty()
}
