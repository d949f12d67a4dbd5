//! The accesses of one cell that a later access could race with.
//!
//! A record is dropped only when whatever races with it also races with one that stays.

use std::cmp::Reverse;

use smallvec::{SmallVec, smallvec};
use warpsafe_core::AccessKind;

use super::{Order, clock::Time};
use crate::{
    code::Point,
    lanes::{self, WARP},
};

/// The same access by some lanes of one warp. With no lanes, it is a free place.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Record {
    pub(super) block: u32,
    pub(super) time: Time,
    pub(super) lanes: u32,
    /// The point and the warp, in one word so that a cell stays small.
    pub(super) tag: u32,
    /// What a store wrote.
    pub(super) value: u32,
}

impl Record {
    pub(super) fn point(&self) -> usize {
        self.tag as usize / WARP
    }

    pub(super) fn warp(&self) -> usize {
        self.tag as usize % WARP
    }
}

/// An earlier access that the present one races with.
#[derive(Clone, Copy)]
pub(crate) struct Race {
    pub(crate) point: usize,
    pub(crate) block: u32,
    pub(crate) thread: usize,
    /// Where in the present access the two overlap.
    pub(crate) offset: usize,
    /// Whether both are stores of one value.
    pub(crate) same_value: bool,
}

/// An access of one thread, which gathers its races as it visits its cells.
pub(crate) struct Probe<'a> {
    points: &'a [Point],
    order: &'a Order,
    thread: usize,
    /// Whether no other block can see the memory.
    private: bool,
    pub(super) record: Record,
    /// Where in the access the next cell lies.
    pub(crate) offset: usize,
    /// At most one for each point.
    races: &'a mut Vec<Race>,
}

/// The records of one point, once a cell has too many to hold them itself.
pub(super) struct Group {
    /// Never empty.
    pub(super) records: SmallVec<[Record; 2]>,
    /// The length at which to drop what newer records stand for.
    tidy_at: usize,
}

impl<'a> Probe<'a> {
    #[inline(always)]
    pub(crate) fn new(
        (points, point): (&'a [Point], u32),
        (order, thread): (&'a Order, usize),
        private: bool,
        races: &'a mut Vec<Race>,
    ) -> Self {
        let tag = point * WARP as u32 + (thread / WARP) as u32;
        let lanes = 1 << (thread % WARP);
        let record = Record { block: order.block, time: order.now, lanes, tag, value: 0 };
        Self { points, order, thread, private, record, offset: 0, races }
    }

    /// Sets what a store writes to the next cell.
    pub(crate) fn writing(&mut self, value: u32) {
        self.record.value = value;
    }

    /// Notes a race with `old`, and says whether there is one.
    #[inline(always)]
    fn check(&mut self, old: &Record) -> bool {
        let (earlier, own) = (&self.points[old.point()], &self.points[self.record.point()]);
        if !own.conflicts(earlier, old.block == self.record.block) {
            return false;
        }
        let unordered = self.order.unordered(old, self.thread);
        if unordered != 0 {
            self.note(Race {
                point: old.point(),
                offset: self.offset,
                block: old.block,
                thread: old.warp() * WARP + lanes::first(unordered),
                same_value: own.stores() && earlier.stores() && old.value == self.record.value,
            });
        }
        unordered != 0
    }

    #[cold]
    fn note(&mut self, race: Race) {
        match self.races.iter_mut().find(|known| known.point == race.point) {
            Some(known) if known.same_value && !race.same_value => *known = race,
            Some(_) => {}
            None => self.races.push(race),
        }
    }

    /// Lets `old` stand for this access too, if it can.
    #[inline(always)]
    fn merge(&self, old: &mut Record) -> bool {
        let new = self.record;
        if old.point() != new.point() || old.block != new.block {
            return false;
        }
        if (old.tag, old.time, old.value) == (new.tag, new.time, new.value) {
            old.lanes |= new.lanes;
        } else if self.order.unordered(old, self.thread) == 0 {
            *old = new;
        } else {
            return false;
        }
        true
    }

    /// Whether all that races with this access also races with one of two others. Where only
    /// barriers order, no thread is ordered with two blocks, or with two warps between barriers.
    #[inline(always)]
    fn is_covered(&self, [a, b]: &[Record; 2]) -> bool {
        let new = &self.record;
        let two_warps = a.warp() != b.warp() && a.time.min(b.time) >= self.order.barrier;
        !self.order.has_clocks()
            && (a.point(), b.point()) == (new.point(), new.point())
            && (a.block != b.block || a.block == new.block && two_warps)
    }

    /// Whether this access has read what all the updates among `points` wrote, which a store in
    /// between would have prevented. All that is ordered after it is then ordered after them.
    #[inline(always)]
    fn observes(&self, mut points: impl Iterator<Item = usize>) -> bool {
        self.points[self.record.point()].observes
            && points.all(|point| self.points[point].kind != AccessKind::AtomicWrite)
    }

    /// Whether this access stands for those of `point`, if it [observes](Self::observes).
    fn succeeds(&self, point: usize) -> bool {
        let (earlier, own) = (&self.points[point], &self.points[self.record.point()]);
        earlier.kind == AccessKind::AtomicUpdate && earlier.size == own.size
    }

    /// Visits a cell that holds its own records. Gives false if it has no room for this one.
    #[inline(always)]
    pub(super) fn visit_pair(&mut self, pair: &mut [Record; 2]) -> bool {
        let used = 1 + usize::from(pair[1].lanes != 0);
        self.check(&pair[0]);
        if used == 2 {
            self.check(&pair[1]);
        }
        if self.observes(pair[..used].iter().map(Record::point)) {
            let mut kept = pair[..used].iter().copied().filter(|old| !self.succeeds(old.point()));
            *pair = match [kept.next(), kept.next()] {
                [None, _] => [self.record, Record::default()],
                [Some(old), None] => [old, self.record],
                _ => return false,
            };
            return true;
        }
        if used == 1 {
            if !self.merge(&mut pair[0]) {
                pair[1] = self.record;
            }
            return true;
        }
        self.merge(&mut pair[1]) || self.merge(&mut pair[0]) || self.is_covered(pair)
    }

    pub(super) fn visit_groups(&mut self, groups: &mut Vec<Group>) {
        let own = &self.points[self.record.point()];
        for group in groups.iter_mut() {
            if own.conflicts(&self.points[group.point()], self.private)
                && !group.records.iter().rev().any(|old| self.check(old))
                && own.scope.is_none()
                && own.writes()
            {
                // They all happen before this plain write, which conflicts with everything. The
                // newest stays, so that a later race still names this point.
                group.records.drain(..group.records.len() - 1);
            }
        }
        if self.observes(groups.iter().map(Group::point)) {
            groups.retain(|group| !self.succeeds(group.point()));
        }
        let Some(group) = groups.iter_mut().find(|group| group.point() == self.record.point())
        else {
            return groups.push(Group::new(self.record));
        };
        if group.records.last_mut().is_some_and(|last| self.merge(last))
            || group.records.last_chunk().is_some_and(|pair| self.is_covered(pair))
        {
            return;
        }
        if group.records.len() >= group.tidy_at {
            group.tidy(self.order);
        }
        group.records.push(self.record);
    }
}

impl Group {
    const UNTIDY: usize = 16;

    fn new(record: Record) -> Self {
        Self { records: smallvec![record], tidy_at: Self::UNTIDY }
    }

    /// Replaces `groups` with those of `records`.
    pub(super) fn gather(records: &[Record], groups: &mut Vec<Self>) {
        groups.clear();
        groups.reserve_exact(records.chunk_by(|a, b| a.point() == b.point()).count());
        for record in records {
            match groups.iter_mut().find(|group| group.point() == record.point()) {
                Some(group) => group.records.push(*record),
                None => groups.push(Self::new(*record)),
            }
        }
    }

    fn point(&self) -> usize {
        self.records[0].point()
    }

    /// Keeps each thread's last access, less those that a barrier puts before the next one.
    fn tidy(&mut self, order: &Order) {
        self.records.sort_by_key(|record| (record.block, record.tag, Reverse(record.time)));
        let (mut warp, mut later) = (None, 0);
        self.records.retain(|record| {
            if warp.replace((record.block, record.tag)) != Some((record.block, record.tag)) {
                later = 0;
            }
            record.lanes &= !later;
            later |= record.lanes;
            record.lanes != 0 && (record.block != order.block || record.time >= order.barrier)
        });
        self.tidy_at = Self::UNTIDY.max(2 * self.records.len());
    }
}
