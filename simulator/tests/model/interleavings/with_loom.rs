//! Runs a program under loom.

use std::{
    cell::Cell,
    panic::{catch_unwind, resume_unwind},
    rc::Rc,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use loom::{
    cell::UnsafeCell,
    sync::atomic::{AtomicU32, fence},
};
use warpsafe_core::ir::MemoryOrder;

use super::program::{Atomic, CELLS, Program, Step};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Verdict {
    Clean,
    /// `stale`: on the way to the race, an atomic read gave a value that had been overwritten.
    Racy {
        stale: bool,
    },
}

#[derive(Default)]
struct Memory {
    plain: [UnsafeCell<()>; CELLS],
    atomics: [AtomicU32; CELLS],
    /// See [`judge`].
    twins: [AtomicU32; CELLS],
    /// The last value written to each atomic, which loom does not see.
    latest: [Cell<u32>; CELLS],
}

fn ordering(order: MemoryOrder) -> Ordering {
    match (order.acquires(), order.releases()) {
        (false, false) => Ordering::Relaxed,
        (true, false) => Ordering::Acquire,
        (false, true) => Ordering::Release,
        (true, true) => Ordering::AcqRel,
    }
}

fn run(steps: &[Step], memory: &Memory, stale: &AtomicBool, thorough: bool) {
    let mut last_read = 0;
    for &step in steps {
        if thorough && let Step::Atomic(cell, ..) = step {
            memory.twins[cell].store(0, Ordering::Relaxed);
        }
        match step {
            Step::Read(cell) => memory.plain[cell].with(|_| ()),
            Step::Write(cell) => memory.plain[cell].with_mut(|_| ()),
            Step::Fence(order) => fence(ordering(order)),
            Step::Expect(value) if value != last_read => return,
            Step::Expect(_) => {}
            Step::Atomic(cell, Atomic::Store(new), order) => {
                memory.atomics[cell].store(new, ordering(order));
                memory.latest[cell].set(new);
            }
            Step::Atomic(cell, atomic, order) => {
                let (place, latest) = (&memory.atomics[cell], &memory.latest[cell]);
                let failure = if order.acquires() { Ordering::Acquire } else { Ordering::Relaxed };
                let order = ordering(order);
                let (old, new) = match atomic {
                    Atomic::Swap(new) => (place.swap(new, order), Some(new)),
                    Atomic::Increment => {
                        let old = place.fetch_add(1, order);
                        (old, Some(old + 1))
                    }
                    Atomic::Exchange { expected, new } => {
                        match place.compare_exchange(expected, new, order, failure) {
                            Ok(old) => (old, Some(new)),
                            Err(old) => (old, None),
                        }
                    }
                    _ => (place.load(order), None),
                };
                stale.fetch_or(old != latest.get(), Ordering::Relaxed);
                latest.set(new.unwrap_or(latest.get()));
                last_read = old;
            }
        }
    }
}

/// loom reorders a write only with the last access of its atomic, so a thread's own load can hide
/// another's. A `thorough` run stores to a twin before each access. That orders nothing, and makes
/// loom try every order, at many times the cost.
pub(super) fn judge(program: &Program, thorough: bool) -> Verdict {
    let stale = Arc::new(AtomicBool::new(false));
    let (program, witness) = (program.clone(), stale.clone());
    let outcome = catch_unwind(move || {
        loom::model::Builder::new().check(move || {
            witness.store(false, Ordering::Relaxed);
            let memory = Rc::new(Memory::default());
            for steps in program.clone() {
                let (memory, witness) = (memory.clone(), witness.clone());
                loom::thread::spawn(move || run(&steps, &memory, &witness, thorough));
            }
        });
    });
    let Err(panic) = outcome else { return Verdict::Clean };
    if !panic.downcast_ref::<String>().is_some_and(|text| text.contains("Causality violation")) {
        resume_unwind(panic);
    }
    Verdict::Racy { stale: stale.load(Ordering::Relaxed) }
}
