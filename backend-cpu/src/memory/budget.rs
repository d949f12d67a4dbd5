//! Counts the bytes in use against a limit. `tests/loom.rs` checks this file.

use super::atomic::{AtomicUsize, Ordering::Relaxed};

/// The count guards no other memory, so it needs no ordering.
pub(super) struct Budget {
    used: AtomicUsize,
    limit: usize,
}

impl Budget {
    pub(super) fn new(limit: usize) -> Self {
        Self { used: AtomicUsize::new(0), limit }
    }

    /// Whether there was room. A refusal changes nothing, so it cannot cause another.
    pub(super) fn take(&self, bytes: usize) -> bool {
        let with = |used: usize| used.checked_add(bytes).filter(|&sum| sum <= self.limit);
        self.used.fetch_update(Relaxed, Relaxed, with).is_ok()
    }

    pub(super) fn give_back(&self, bytes: usize) {
        self.used.fetch_sub(bytes, Relaxed);
    }
}
