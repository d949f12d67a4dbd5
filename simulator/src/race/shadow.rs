//! Shadow memory: a history for each cell that has been touched.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{
    Probe, Record,
    cell::{Cell, Spills},
    paged::Paged,
};

enum Cells {
    Dense(Vec<Cell>),
    Paged(Paged),
}

pub(crate) struct Shadow {
    cells: Cells,
    /// A cell of any other generation is empty.
    generation: u32,
    spills: Spills,
    /// The asynchronous copies that are under way on each cell. No barrier ends them.
    pending: FxHashMap<usize, SmallVec<[Record; 1]>>,
    /// Whether two have ever been under way in one cell.
    pub(crate) has_overlaps: bool,
}

impl Shadow {
    pub(crate) const CELL_BYTES: usize = size_of::<Cell>();

    fn new(cells: Cells) -> Self {
        let (spills, pending) = Default::default();
        Self { cells, generation: 1, spills, pending, has_overlaps: false }
    }

    pub(crate) fn dense(cells: usize) -> Self {
        Self::new(Cells::Dense(vec![Cell::default(); cells]))
    }

    /// A shadow that grows with what is touched, and packs nothing while it is below `floor` bytes.
    pub(crate) fn sparse(floor: usize) -> Self {
        Self::new(Cells::Paged(Paged::new(floor)))
    }

    /// What its tables take at once when they next grow.
    pub(crate) fn table_bytes(&self) -> usize {
        let pages = if let Cells::Paged(pages) = &self.cells { pages.len() } else { 0 };
        128 * pages + 64 * self.spills.len()
    }

    /// Forgets every access, without visiting the cells.
    pub(crate) fn clear(&mut self) {
        let wraps = self.generation == u32::MAX;
        match &mut self.cells {
            Cells::Dense(cells) if wraps => cells.fill(Cell::default()),
            Cells::Dense(_) => {}
            Cells::Paged(pages) => pages.clear(wraps),
        }
        self.generation = if wraps { 1 } else { self.generation + 1 };
        self.spills.clear();
    }

    /// Checks an access against the copies that are under way on a cell.
    pub(crate) fn visit_pending(&self, cell: usize, probe: &mut Probe<'_>) {
        self.pending.get(&cell).into_iter().flatten().for_each(|copy| probe.check_pending(copy));
    }

    /// Notes that an access goes on until it is [finished](Self::finish).
    pub(crate) fn start(&mut self, cell: usize, probe: &Probe<'_>) {
        let copies = self.pending.entry(cell).or_default();
        self.has_overlaps |= !copies.is_empty();
        copies.push(probe.record);
    }

    pub(crate) fn finish(&mut self, cell: usize, probe: &Probe<'_>) {
        let access = probe.record;
        if let Entry::Occupied(mut copies) = self.pending.entry(cell) {
            let is_own = |it: &Record| {
                (it.block, it.tag, it.lanes) == (access.block, access.tag, access.lanes)
            };
            let own = copies.get().iter().position(is_own);
            own.map(|own| copies.get_mut().remove(own));
            if copies.get().is_empty() {
                copies.remove();
            }
        }
    }

    /// Forgets the copies that a block has left unfinished at its end.
    pub(crate) fn abandon(&mut self, block: u32) {
        self.pending.retain(|_, copies| {
            copies.retain(|copy| copy.block != block);
            !copies.is_empty()
        });
    }

    /// Checks an access against the history of a cell of `1 << granule` bytes, and adds it.
    #[inline(always)]
    pub(crate) fn visit(&mut self, cell: usize, granule: u32, probe: &mut Probe<'_>) {
        let cell = match &mut self.cells {
            Cells::Dense(cells) => &mut cells[cell],
            Cells::Paged(pages) => pages.cell(cell, granule, self.generation, &mut self.spills),
        };
        if cell.generation != self.generation {
            *cell = Cell::new(self.generation, &[probe.record], &mut self.spills);
        } else if cell.spill != 0 {
            probe.visit_groups(self.spills.groups(cell.spill));
        } else if !probe.visit_pair(&mut cell.pair) {
            cell.spill = self.spills.add(&[cell.pair[0], cell.pair[1], probe.record]);
        }
    }
}
