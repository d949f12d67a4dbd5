//! The accesses of one cell that a later access could race with.
//!
//! A record is dropped only when whatever races with it also races with one that stays.

use std::cmp::Reverse;

use smallvec::{SmallVec, smallvec};
use warpsafe_core::{
    AccessKind,
    ir::{Proxy, Restriction, Scope},
};

use super::{
    Order,
    clock::{Agent, Time},
};
use crate::{
    code::{Point, Unit},
    lanes::{self, WARP},
};

/// How many of a cell's latest points stay even if a later access stands for them, so that a race
/// with that one names their lines too.
const RECENT: usize = 16;

/// The same access by some lanes of one warp. With no lanes, it is a free place.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Record {
    pub(crate) block: u32,
    pub(super) time: Time,
    pub(super) lanes: u32,
    /// The point and the warp, in one word so that a cell stays small.
    pub(super) tag: u32,
    /// What a store wrote.
    pub(super) value: u32,
}

impl Record {
    /// The first of its threads.
    pub(crate) fn thread(&self) -> usize {
        self.warp() * WARP + lanes::first(self.lanes)
    }

    pub(crate) fn point(&self) -> usize {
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
    pub(crate) reach: Reach,
    pub(crate) lack: Option<Lack>,
}

/// All that is missing between two accesses that are ordered in a way.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Lack {
    Fence(Proxy),
    /// The order has a [`Restriction`].
    Scope,
}

/// What holds both threads of a race.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reach {
    #[default]
    Warp,
    Block,
    Grid,
}

/// An access of one thread, which gathers its races as it visits its cells.
pub(crate) struct Probe<'a> {
    points: &'a [Point],
    own: &'a Point,
    order: &'a Order,
    thread: usize,
    is_shared: bool,
    /// In a cluster's shared memory, the rank of the block that has the cell.
    pub(crate) owner: usize,
    /// Whether the word is one on which volatile accesses are atomic.
    polled: bool,
    pub(super) record: Record,
    /// Where in the access the next cell lies.
    offset: usize,
    /// At most one for each point: the worst, and of those the widest.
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
        (is_shared, polled): (bool, bool),
        races: &'a mut Vec<Race>,
    ) -> Self {
        let record = order.record(point, thread);
        Self {
            points,
            own: &points[point as usize],
            order,
            thread,
            is_shared,
            owner: 0,
            polled,
            record,
            offset: 0,
            races,
        }
    }

    /// Turns to a lane of the warp, a cell at an offset in its access, and what it writes there.
    #[inline(always)]
    pub(crate) fn aim(&mut self, lane: usize, offset: usize, value: u32) {
        (self.thread, self.offset) = (self.thread / WARP * WARP + lane, offset);
        (self.record.lanes, self.record.value) = (1 << lane, value);
    }

    pub(crate) fn has_races(&self) -> bool {
        !self.races.is_empty()
    }

    /// Notes a race with `old`, and says whether there is one.
    #[inline(always)]
    fn check(&mut self, old: &Record) -> bool {
        let (earlier, own) = (&self.points[old.point()], self.own);
        own.conflicts(earlier, || self.order.scope_for(old.block), self.polled)
            && match self.order.unordered(old, self.thread) {
                _ if own.read_only | earlier.read_only => self.note(old, old.lanes),
                0 => own.proxy.is_some_and(|proxy| self.check_proxy(old, proxy)),
                unordered => self.check_unordered(old, unordered),
            }
    }

    /// A proxy sees what threads have written only through a fence.
    #[inline(never)]
    fn check_proxy(&mut self, old: &Record, proxy: Proxy) -> bool {
        let earlier = &self.points[old.point()];
        let is_hidden =
            earlier.writes() && earlier.proxy.is_none() && earlier.unit != Unit::Barrier;
        is_hidden && {
            let (lanes, proxy) = self.order.unfenced(old, self.thread, proxy);
            lanes != 0 && self.note_lack(old, lanes, Some(Lack::Fence(proxy)))
        }
    }

    /// Lets weaker kinds of order count, where they will do.
    #[cold]
    fn check_unordered(&mut self, old: &Record, mut lanes: u32) -> bool {
        let (earlier, own) = (&self.points[old.point()], self.own);
        // NVIDIA's guide has the holder of the last ticket read and replace volatile results with no fence.
        if own.is_gathered && earlier.scope.is_some() {
            lanes = self.order.invisible(old, self.thread);
        }
        if lanes == 0
            || earlier.is_unheard && own.unit == Unit::Barrier
            || own.counts_warps && self.order.orders_warps(old, self.thread)
        {
            return false;
        }
        let beyond = |least| self.order.beyond(least, old, lanes, self.thread);
        if self.order.peers.is_empty() || beyond(Restriction::Barriers) != 0 {
            return self.note(old, lanes);
        }
        // CUTLASS lets a copy replace a tile after an arrival of the block's scope.
        let is_data = earlier.writes()
            && earlier.unit == Unit::Thread
            && old.block < Agent::FIRST
            && old.block != self.order.block
            && !(self.is_shared && own.unit != Unit::Thread && own.writes());
        let rest = match self.is_shared {
            _ if !is_data => 0,
            true if self.order.peers[self.owner] == old.block => beyond(Restriction::OwnShared),
            true => beyond(Restriction::Shared),
            false => lanes,
        };
        match rest {
            0 => own.proxy.is_some_and(|proxy| self.check_proxy(old, proxy)),
            _ => self.note_lack(old, rest, Some(Lack::Scope)),
        }
    }

    /// Checks against a copy that is under way, which nothing orders.
    pub(super) fn check_pending(&mut self, copy: &Record) {
        if self.points[copy.point()].writes() || self.own.writes() {
            self.note(copy, copy.lanes);
        }
    }

    /// Notes a race with some lanes of `old`, and gives true.
    #[cold]
    fn note(&mut self, old: &Record, lanes: u32) -> bool {
        self.note_lack(old, lanes, None)
    }

    fn note_lack(&mut self, old: &Record, lanes: u32, lack: Option<Lack>) -> bool {
        let (earlier, own) = (&self.points[old.point()], self.own);
        let race = Race {
            point: old.point(),
            offset: self.offset,
            lack,
            block: old.block,
            thread: old.warp() * WARP + lanes::first(lanes),
            same_value: own.stores() && earlier.stores() && old.value == self.record.value,
            reach: match (old.block == self.record.block, old.warp() == self.record.warp()) {
                (false, _) => Reach::Grid,
                (true, false) => Reach::Block,
                (true, true) => Reach::Warp,
            },
        };
        let rank = |race: &Race| (race.lack.is_none(), !race.same_value, race.reach);
        match self.races.iter_mut().rfind(|known| known.point == race.point) {
            Some(known) if rank(known) < rank(&race) => *known = race,
            Some(_) => {}
            None => self.races.push(race),
        }
        true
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
        self.own.observes && points.all(|point| self.points[point].kind != AccessKind::AtomicWrite)
    }

    /// Whether this access stands for those of `point`, if it [observes](Self::observes).
    fn succeeds(&self, point: usize) -> bool {
        let (earlier, own) = (&self.points[point], self.own);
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
        let own = self.own;
        let conflicts_with_all =
            own.writes() && (own.scope.is_none() || own.volatile && !self.polled);
        let is_private = self.is_shared && self.order.peers.is_empty();
        let widest = || if is_private { Scope::Block } else { Scope::Device };
        for Group { records, .. } in groups.iter_mut() {
            if !own.conflicts(&self.points[records[0].point()], widest, self.polled) {
                continue;
            }
            if let Some(racy) = records.iter().rposition(|old| self.check(old)) {
                // The threads of an older one may be further apart.
                let older = &records[..racy];
                older
                    .iter()
                    .take(1)
                    .chain(older.iter().rev().take(RECENT))
                    .for_each(|old| _ = self.check(old));
            } else if conflicts_with_all {
                // The newest stays, so that a later race still names this point.
                records.drain(..records.len() - 1);
            }
        }
        if let Some(older @ 1..) = groups.len().checked_sub(RECENT) {
            let class = |it: &Point| (it.kind, it.scope, it.size, it.volatile, it.read_only);
            let emptied = groups.extract_if(..older, |group| {
                let earlier = &self.points[group.point()];
                (conflicts_with_all && !earlier.read_only || class(own) == class(earlier))
                    && group.drop_ordered(self.order, self.thread)
            });
            emptied.for_each(drop);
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

    /// Drops the latest accesses that happen before what a thread does now, and says whether that
    /// leaves none.
    fn drop_ordered(&mut self, order: &Order, thread: usize) -> bool {
        for position in (0..self.records.len()).rev().take(WARP) {
            self.records[position].lanes = order.unordered(&self.records[position], thread);
            if self.records[position].lanes == 0 {
                self.records.remove(position);
            }
        }
        self.records.is_empty()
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
