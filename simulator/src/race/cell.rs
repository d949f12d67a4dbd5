//! Where the records of one cell are kept: in the cell while two are enough, and then in lists.

use super::{Record, history::Group};

#[derive(Clone, Copy, Default)]
pub(super) struct Cell {
    pub(super) generation: u32,
    /// If not 0, the number of the history in [`Spills`].
    pub(super) spill: u32,
    pub(super) pair: [Record; 2],
}

impl Cell {
    #[inline(always)]
    pub(super) fn new(generation: u32, records: &[Record], spills: &mut Spills) -> Self {
        match *records {
            [one] => Self { generation, spill: 0, pair: [one, Record::default()] },
            [one, other] => Self { generation, spill: 0, pair: [one, other] },
            _ => Self { generation, spill: spills.add(records), ..Self::default() },
        }
    }
}

/// The histories that have outgrown their cells, numbered from 1.
#[derive(Default)]
pub(super) struct Spills {
    lists: Vec<Vec<Group>>,
    /// How many of `lists` have been handed out. The others are kept for their capacity.
    used: usize,
    /// Those that have been handed back.
    free: Vec<u32>,
}

impl Spills {
    pub(super) fn clear(&mut self) {
        self.used = 0;
        self.free.clear();
    }

    pub(super) fn len(&self) -> usize {
        self.used - self.free.len()
    }

    #[inline]
    pub(super) fn groups(&mut self, spill: u32) -> &mut Vec<Group> {
        &mut self.lists[spill as usize - 1]
    }

    pub(super) fn add(&mut self, records: &[Record]) -> u32 {
        let spill = self.free.pop().unwrap_or_else(|| {
            self.used += 1;
            self.lists.resize_with(self.lists.len().max(self.used), Vec::new);
            self.used as u32
        });
        Group::gather(records, self.groups(spill));
        spill
    }

    pub(super) fn remove(&mut self, spill: u32) {
        *self.groups(spill) = Vec::new();
        self.free.push(spill);
    }
}
