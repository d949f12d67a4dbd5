//! A barrier of the whole grid, made of atomics for every backend.

use std::sync::atomic::Ordering;

use super::sequence::Slice;
use crate::{Atomic, Thread, Val, device_fn, runtime::grid_barrier::WORDS, trace::Node, val::step};

impl Thread {
    /// Waits for every thread of the grid, and orders their accesses: `this_grid().sync()`.
    ///
    /// All threads of a block must reach this very call, and every block must make as many calls, or
    /// the launch faults. A grid whose blocks cannot all run at once is refused with
    /// [`Error::LimitExceeded`](crate::Error::LimitExceeded);
    /// [`resident_blocks`](crate::Launch::resident_blocks) always can.
    pub fn sync_grid(self) {
        meet(self, &[]);
    }
}

#[doc(hidden)]
impl Val<Thread> {
    pub fn sync_grid(self) -> Val<()> {
        let words: Val<Slice<Atomic<u32>>> =
            step!([tracer] Node::Run(tracer.grid_words()).reference());
        meet::twin(self, words)
    }
}

/// The first word has twice the number of finished rounds, and its lowest bit is set once a block has
/// returned. Arrivals have a word of their own, so a block that wakes late acquires nothing of the next
/// round, which would hide races from the simulator.
#[device_fn(builtin)]
fn meet(t: Thread, words: &[Atomic<u32>]) {
    let (state, arrived) = (&words[0], &words[WORDS - 1]);
    // Orders the block's accesses before its first thread's release.
    t.sync_whole_block();
    if t.index() == 0 {
        let round = state.load(Ordering::Relaxed) / 2;
        if arrived.fetch_add(1, Ordering::AcqRel) as usize == t.grid_size() - 1 {
            arrived.store(0, Ordering::Relaxed);
            state.fetch_add(2, Ordering::Release);
        } else {
            loop {
                let now = state.load(Ordering::Acquire);
                if now / 2 != round {
                    break;
                }
                assert!(now & 1 == 0, "a block has returned while others wait at `sync_grid`");
                t.sleep(20);
            }
        }
    }
    // Orders that thread's acquire before the block's next accesses.
    t.sync_block();
}
