//! Notices when blocks touch each other's global memory.
//!
//! Most buffers are divided among the blocks. For those, a block needs only the history of its own
//! accesses, which stays in cache and ends with the block, and one word a cell to prove it right.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use crate::pages::Pages;

/// In cells.
const PAGE: usize = 64;

const UNTOUCHED: u32 = 0;
const READ: u32 = 1;
const WRITTEN: u32 = 2;
const MANY_READERS: u32 = 3;

pub(crate) struct Owners {
    /// For each cell, the block that has used it, above two bits that say how.
    cells: Pages<[AtomicU32; PAGE]>,
    len: usize,
    /// For each buffer, whether its blocks are known to meet, so that it needs its whole history.
    contended: Vec<AtomicBool>,
    abandoned: AtomicBool,
}

impl Owners {
    /// The most blocks that a cell can tell apart.
    pub(crate) const BLOCKS: u32 = 1 << 30;

    pub(crate) fn new(len: usize, contended: impl Iterator<Item = bool>) -> Self {
        Self {
            cells: Pages::new(len.div_ceil(PAGE)),
            len,
            contended: contended.map(AtomicBool::new).collect(),
            abandoned: AtomicBool::new(false),
        }
    }

    /// Owners for another attempt at the same run, which know what this one found out.
    pub(crate) fn renew(self) -> Self {
        Self::new(self.len, self.contended.into_iter().map(AtomicBool::into_inner))
    }

    #[inline]
    pub(crate) fn is_contended(&self, buffer: usize) -> bool {
        self.contended[buffer].load(Relaxed)
    }

    /// Abandons the run if another block has used the cell and either writes. Whichever of the
    /// two comes second notices, so the verdict does not depend on timing.
    #[inline]
    pub(crate) fn claim(&self, buffer: usize, cell: usize, block: u32, writes: bool) {
        let wanted = block << 2 | if writes { WRITTEN } else { READ };
        let page = self.cells.get(cell / PAGE, || [const { AtomicU32::new(UNTOUCHED) }; PAGE]);
        _ = page[cell % PAGE].fetch_update(Relaxed, Relaxed, |old| {
            match (old & 3, old >> 2 == block, writes) {
                (UNTOUCHED, ..) | (READ, true, true) => Some(wanted),
                (READ, false, false) => Some(MANY_READERS),
                (READ | WRITTEN, true, _) | (MANY_READERS, _, false) => None,
                _ => {
                    self.contended[buffer].store(true, Relaxed);
                    self.abandon();
                    None
                }
            }
        });
    }

    pub(crate) fn abandon(&self) {
        self.abandoned.store(true, Relaxed);
    }

    pub(crate) fn abandoned(&self) -> bool {
        self.abandoned.load(Relaxed)
    }
}
