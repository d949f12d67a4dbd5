//! Notices when blocks touch each other's global memory.
//!
//! Most buffers are divided among the blocks. For those, a block needs only the history of its own
//! accesses, which stays in cache and ends with the block, and one word a cell to prove it right.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::owner::Owner;
use crate::pages::Pages;

/// In cells.
const PAGE: usize = 64;

pub(crate) struct Owners {
    cells: Pages<[Owner; PAGE]>,
    len: usize,
    /// For each buffer, whether its blocks are known to meet, so that it needs its whole history.
    contended: Vec<AtomicBool>,
    abandoned: AtomicBool,
}

impl Owners {
    /// The most blocks that a cell can tell apart.
    pub(crate) const BLOCKS: u32 = Owner::BLOCKS;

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

    /// Abandons the run if another block has used the cell and either writes.
    #[inline]
    pub(crate) fn claim(&self, buffer: usize, cell: usize, block: u32, writes: bool) {
        let page = self.cells.get(cell / PAGE, || std::array::from_fn(|_| Owner::default()));
        if !page[cell % PAGE].claim(block, writes) {
            self.contended[buffer].store(true, Relaxed);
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
