//! Knows when a stream is idle, which spares a call to the driver that takes microseconds.

use super::atomic::{
    AtomicBool, AtomicU64,
    Ordering::{AcqRel, Acquire, Release},
};

#[derive(Default)]
pub(super) struct Progress {
    /// How many pieces of work were queued, and how many of them are known to have run.
    queued: AtomicU64,
    done: AtomicU64,
    /// Whether other code may queue work, which is not counted.
    is_shared: AtomicBool,
}

impl Progress {
    /// Makes a call that adds work. It is counted afterwards, so no wait can miss counted work.
    pub(super) fn queue<R>(&self, call: impl FnOnce() -> R) -> R {
        let result = call();
        self.queued.fetch_add(1, AcqRel);
        result
    }

    /// Calls `wait`, unless all the work whose calls have returned is known to have run.
    pub(super) fn wait<E>(&self, wait: impl FnOnce() -> Result<(), E>) -> Result<(), E> {
        let queued = self.queued.load(Acquire);
        if self.done.load(Acquire) < queued || self.is_shared.load(Acquire) {
            wait()?;
            self.done.fetch_max(queued, AcqRel);
        }
        Ok(())
    }

    /// From now on, every wait is made.
    pub(super) fn share(&self) {
        self.is_shared.store(true, Release);
    }
}
