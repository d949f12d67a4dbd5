//! Tells the user's callback how far a run has come.

use std::sync::Arc;

use parking_lot::Mutex;

/// Takes the finished and the total blocks.
pub(crate) type Listener = Arc<dyn Fn(u64, u64) + Send + Sync>;

/// Counts the finished blocks of one attempt at a run.
pub(crate) struct Meter<'a> {
    listener: Option<&'a Listener>,
    /// Held during a call, so that the counts arrive in order.
    finished: Mutex<u64>,
    total: u64,
}

impl<'a> Meter<'a> {
    pub(crate) fn start(listener: Option<&'a Listener>, blocks: u32) -> Self {
        if let Some(listener) = listener {
            listener(0, blocks.into());
        }
        Self { listener, finished: Mutex::new(0), total: blocks.into() }
    }

    pub(crate) fn finish_block(&self) {
        if let Some(listener) = self.listener {
            let mut finished = self.finished.lock();
            *finished += 1;
            listener(*finished, self.total);
        }
    }
}
