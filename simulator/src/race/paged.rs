//! The cells of global memory, in pages. Those that were opened last stay open, within a budget
//! that grows with the memory touched. The others are packed, which loses nothing.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::{
    cell::{Cell, Spills},
    packed,
};

/// In cells.
const PAGE: usize = 32;

/// What a cell of 1, 2 or 4 bytes adds to the budget when it is first touched. A narrow cell adds
/// little, because its owner and its packed history take most of 16 times its size.
const ALLOWANCE: [usize; 3] = [1, 8, 32];

/// The usual size of a short history that has left its cell.
const SPILL_BYTES: usize = 256;

type Frame = Box<[Cell; PAGE]>;

enum Page {
    /// How many pages were opened before it.
    Open(usize),
    Packed(Box<[u8]>),
}

#[derive(Default)]
pub(super) struct Paged {
    pages: FxHashMap<usize, Page>,
    /// The open pages, oldest first.
    open: VecDeque<(usize, Frame)>,
    /// How many have left the front of `open`.
    closed: usize,
    /// The last page used, and its place in `open`.
    recent: Option<(usize, usize)>,
    /// Frames whose cells are all empty.
    spare: Vec<Frame>,
    /// The spills that packed pages refer to, being too long to pack.
    long_spills: usize,
    /// The bytes that open pages may take: `floor` at first.
    budget: usize,
    floor: usize,
    scratch: Vec<u8>,
}

impl Paged {
    pub(super) fn new(floor: usize) -> Self {
        Self { budget: floor, floor, ..Self::default() }
    }

    pub(super) fn len(&self) -> usize {
        self.pages.len()
    }

    /// Forgets all pages, as a new generation begins. If its number is `reused`, so that old cells
    /// would look new, the frames go too.
    pub(super) fn clear(&mut self, reused: bool) {
        self.pages.clear();
        self.spare.extend(self.open.drain(..).map(|(_, frame)| frame));
        self.spare.retain(|_| !reused);
        (self.closed, self.recent, self.long_spills, self.budget) = (0, None, 0, self.floor);
    }

    #[inline(always)]
    pub(super) fn cell(
        &mut self,
        cell: usize,
        granule: u32,
        generation: u32,
        spills: &mut Spills,
    ) -> &mut Cell {
        let place = match self.recent {
            Some((page, place)) if page == cell / PAGE => place,
            _ => self.turn_to(cell / PAGE, generation, spills),
        };
        let cell = &mut self.open[place].1[cell % PAGE];
        if cell.generation != generation {
            self.budget += ALLOWANCE[granule as usize];
        }
        cell
    }

    /// Gives the page's place in `open`.
    fn turn_to(&mut self, page: usize, generation: u32, spills: &mut Spills) -> usize {
        let mut emptied = None;
        while self.open.len() * size_of::<[Cell; PAGE]>()
            + (spills.len() - self.long_spills) * SPILL_BYTES
            > self.budget
            && let Some((oldest, mut frame)) = self.open.pop_front()
        {
            self.scratch.clear();
            self.long_spills += packed::pack(&mut *frame, generation, spills, &mut self.scratch);
            self.pages.insert(oldest, Page::Packed(self.scratch[..].into()));
            self.closed += 1;
            emptied = Some(frame);
        }
        let place = match self.pages.get(&page) {
            Some(Page::Open(number)) => number - self.closed,
            _ => {
                let frame = emptied.or_else(|| self.spare.pop());
                let mut frame = frame.unwrap_or_else(|| Box::new([Cell::default(); PAGE]));
                let open = Page::Open(self.closed + self.open.len());
                if let Some(Page::Packed(bytes)) = self.pages.insert(page, open) {
                    self.long_spills -= packed::unpack(&bytes, generation, spills, &mut *frame);
                }
                self.open.push_back((page, frame));
                self.open.len() - 1
            }
        };
        self.recent = Some((page, place));
        place
    }
}
