//! The blocks of a launch that no thread has claimed yet. `tests/loom.rs` checks this file.

use std::ops::Range;

use super::atomic::{AtomicU64, Ordering::Relaxed};

/// It hands out numbers and guards no other memory, so it needs no ordering.
pub(super) struct Queue {
    /// A grid has fewer than 2^63 blocks, and the batches that are claimed at once are together no
    /// longer than it. So claims past its end cannot make this wrap.
    next: AtomicU64,
    blocks: u64,
}

impl Queue {
    pub(super) fn new(blocks: u64) -> Self {
        Self { next: AtomicU64::new(0), blocks }
    }

    /// Up to `batch` blocks that no other call gets, unless none is left.
    pub(super) fn claim(&self, batch: u64) -> Option<Range<u64>> {
        let first = self.next.fetch_add(batch, Relaxed);
        (first < self.blocks).then(|| first..self.blocks.min(first + batch))
    }

    /// Drops the blocks that are left.
    pub(super) fn stop(&self) {
        self.next.fetch_max(self.blocks, Relaxed);
    }

    /// At most the number of blocks that have been claimed or dropped.
    pub(super) fn claimed(&self) -> u64 {
        self.blocks.min(self.next.load(Relaxed))
    }

    /// At least the number of blocks that are left.
    pub(super) fn left(&self) -> u64 {
        self.blocks - self.claimed()
    }
}
