//! Shadow memory: a history for each cell that has been touched.

use rustc_hash::FxHashMap;

use super::{Probe, Record, history::Group};

/// The cells that a sparse shadow makes room for at a time.
const PAGE: usize = 32;

#[derive(Clone, Copy, Default)]
struct Cell {
    /// The cell is empty unless this is the shadow's generation.
    generation: u32,
    /// If not 0, the history is at this place less one in [`Shadow::spilled`].
    spill: u32,
    pair: [Record; 2],
}

// A cell stands for four bytes, and shadow memory is meant to stay below 16 times the real one.
const _: () = assert!(size_of::<Cell>() <= 48);

pub(crate) struct Shadow {
    cells: Vec<Cell>,
    /// In a sparse shadow, where in `cells` each page starts.
    pages: Option<FxHashMap<usize, usize>>,
    /// The last page used, and its start.
    recent: Option<(usize, usize)>,
    generation: u32,
    spilled: Vec<Vec<Group>>,
    /// How many of `spilled` are in use. The others are kept for their capacity.
    spills: usize,
}

impl Shadow {
    pub(crate) fn dense(cells: usize) -> Self {
        let cells = vec![Cell::default(); cells];
        Self { cells, pages: None, recent: None, generation: 1, spilled: Vec::new(), spills: 0 }
    }

    pub(crate) fn sparse() -> Self {
        Self { pages: Some(FxHashMap::default()), ..Self::dense(0) }
    }

    /// Forgets every access, without visiting the cells.
    pub(crate) fn clear(&mut self) {
        if self.generation == u32::MAX {
            self.cells.fill(Cell::default());
            self.generation = 0;
        }
        self.generation += 1;
        (self.recent, self.spills) = (None, 0);
        self.pages.iter_mut().for_each(FxHashMap::clear);
    }

    #[inline(always)]
    fn position(&mut self, cell: usize) -> usize {
        let Some(pages) = &mut self.pages else { return cell };
        let start = match self.recent {
            Some((page, start)) if page == cell / PAGE => start,
            _ => {
                let unused = pages.len() * PAGE;
                let start = *pages.entry(cell / PAGE).or_insert(unused);
                if start == self.cells.len() {
                    self.cells.resize(start + PAGE, Cell::default());
                }
                self.recent = Some((cell / PAGE, start));
                start
            }
        };
        start + cell % PAGE
    }

    /// Checks an access against a cell's history, and adds it.
    #[inline(always)]
    pub(crate) fn visit(&mut self, cell: usize, probe: &mut Probe<'_>) {
        let position = self.position(cell);
        let cell = &mut self.cells[position];
        if cell.generation != self.generation {
            let pair = [probe.record, Record::default()];
            *cell = Cell { generation: self.generation, spill: 0, pair };
        } else if cell.spill != 0 {
            probe.visit_groups(&mut self.spilled[cell.spill as usize - 1]);
        } else if !probe.visit_pair(&mut cell.pair) {
            if self.spills == self.spilled.len() {
                self.spilled.push(Vec::new());
            }
            self.spilled[self.spills].clear();
            probe.spill(&cell.pair, &mut self.spilled[self.spills]);
            self.spills += 1;
            cell.spill = self.spills as u32;
        }
    }
}
