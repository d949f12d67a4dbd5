//! Shadow memory: a history for each cell that has been touched.

use super::{
    Probe,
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
}

impl Shadow {
    fn new(cells: Cells) -> Self {
        Self { cells, generation: 1, spills: Spills::default() }
    }

    pub(crate) fn dense(cells: usize) -> Self {
        Self::new(Cells::Dense(vec![Cell::default(); cells]))
    }

    /// A shadow that grows with what is touched, and packs nothing while it is below `floor` bytes.
    pub(crate) fn sparse(floor: usize) -> Self {
        Self::new(Cells::Paged(Paged::new(floor)))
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
