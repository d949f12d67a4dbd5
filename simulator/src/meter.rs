//! Tells the user's callback how far a run has come.

use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};

/// Takes the finished and the total blocks.
pub(crate) type Listener = Arc<dyn Fn(u64, u64) + Send + Sync>;

/// Counts the finished blocks of one attempt at a run.
pub(crate) struct Meter<'a> {
    listener: Option<&'a Listener>,
    counts: Mutex<Counts>,
    total: u64,
}

/// While the two differ, one thread is making the calls for all.
#[derive(Default)]
struct Counts {
    finished: u64,
    told: u64,
}

impl<'a> Meter<'a> {
    pub(crate) fn start(listener: Option<&'a Listener>, blocks: u32) -> Self {
        if let Some(listener) = listener {
            listener(0, blocks.into());
        }
        Self { listener, counts: Mutex::default(), total: blocks.into() }
    }

    /// No lock is held during a call: a listener that uses rayon may run more blocks meanwhile.
    pub(crate) fn finish_block(&self) {
        let Some(listener) = self.listener else { return };
        let mut counts = self.counts.lock();
        let is_first = counts.told == counts.finished;
        counts.finished += 1;
        while is_first && counts.told < counts.finished {
            let next = counts.told + 1;
            MutexGuard::unlocked(&mut counts, || listener(next, self.total));
            counts.told = next;
        }
    }
}
