//! Notices when blocks that run in parallel touch each other's global memory.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use warpsafe_core::Result;

use crate::memory::{out_of_memory, zeroed};

const UNTOUCHED: u64 = 0;
const READ: u64 = 1;
const WRITTEN: u64 = 2;
const MANY_READERS: u64 = 3;

/// For each cell, the block that has used it above two bits that say how.
pub(crate) struct Owners {
    cells: Box<[AtomicU64]>,
    abandoned: AtomicBool,
}

impl Owners {
    pub(crate) fn new(cells: usize) -> Result<Self> {
        let cells = zeroed(cells).ok_or_else(|| out_of_memory(cells.saturating_mul(8)))?;
        Ok(Self { cells, abandoned: AtomicBool::new(false) })
    }

    /// Abandons the run if another block has used the cell and either writes. Whichever of the
    /// two comes second notices, so the verdict does not depend on timing.
    #[inline]
    pub(crate) fn claim(&self, cell: usize, block: u32, writes: bool) {
        let wanted = u64::from(block) << 2 | if writes { WRITTEN } else { READ };
        let mut conflict = false;
        _ = self.cells[cell].fetch_update(Relaxed, Relaxed, |old| {
            match (old & 3, old >> 2 == block.into(), writes) {
                (UNTOUCHED, ..) | (READ, true, true) => Some(wanted),
                (READ, false, false) => Some(MANY_READERS),
                (READ | WRITTEN, true, _) | (MANY_READERS, _, false) => None,
                _ => {
                    conflict = true;
                    None
                }
            }
        });
        if conflict {
            self.abandon();
        }
    }

    pub(crate) fn abandon(&self) {
        self.abandoned.store(true, Relaxed);
    }

    pub(crate) fn abandoned(&self) -> bool {
        self.abandoned.load(Relaxed)
    }
}
