//! What a host that reads a flag of a launch's may touch without waiting for that launch to end.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::{
    Record, Releases,
    clock::{Time, Who, key},
};
use crate::{bytes::PAGE, lanes::WARP};

/// The most accesses, and entries of the flags' clocks, that are kept of one launch.
pub const MOST_FLAGGED: usize = 1 << 24;

/// What one thread does to some bytes of a page at one point.
#[derive(PartialEq, Eq, Hash)]
struct Visit {
    point: u32,
    block: u32,
    thread: u16,
    bytes: Range<u16>,
}

/// The accesses of a launch to memory that the host can address, and its flags there: the places
/// whose last value carries a release. The caller has an id for each such buffer.
#[derive(Default)]
pub struct Flags {
    /// By id and page, each with its last time.
    visits: FxHashMap<(u64, usize), FxHashMap<Visit, Time>>,
    /// By id and first byte.
    clocks: FxHashMap<(u64, usize), Vec<(u64, Time)>>,
    /// The clock of the host.
    acquired: FxHashMap<u64, Time>,
    kept: usize,
}

impl Flags {
    pub(crate) fn note(&mut self, id: u64, bytes: Range<usize>, record: Record) {
        for page in bytes.start / PAGE..bytes.end.div_ceil(PAGE) {
            if !self.is_whole() {
                return;
            }
            let within = |byte: usize| byte.saturating_sub(page * PAGE).min(PAGE) as u16;
            let visit = Visit {
                point: record.point() as u32,
                block: record.block,
                thread: record.thread() as u16,
                bytes: within(bytes.start)..within(bytes.end),
            };
            let old = self.visits.entry((id, page)).or_default().insert(visit, record.time);
            self.kept += usize::from(old.is_none());
        }
    }

    /// Takes the flags from a run that has ended. `ids` has an entry for each buffer, or none.
    pub(crate) fn collect(&mut self, releases: &Releases, ids: &[Option<u64>]) {
        for (place, clock) in releases.for_any_block() {
            let Some(id) = place.buffer.and_then(|it| *ids.get(it)?) else { continue };
            let (is_whole, entries) = (self.is_whole(), self.clocks.entry((id, place.byte)));
            let entries = entries.or_default();
            if is_whole {
                clock.each_time(&mut |key, time| entries.push((key, time)));
                self.kept += entries.len();
            }
        }
    }

    /// Whether it is within [`MOST_FLAGGED`]. If not, only [`Self::places`] is right.
    pub fn is_whole(&self) -> bool {
        self.kept <= MOST_FLAGGED
    }

    /// The id and the first byte of each flag that is yet to be acquired.
    pub fn places(&self) -> impl Iterator<Item = (u64, usize)> {
        self.clocks.keys().copied()
    }

    /// The host reads a flag.
    pub fn acquire(&mut self, place: (u64, usize)) {
        for (key, time) in self.clocks.remove(&place).unwrap_or_default() {
            self.acquired.entry(key).and_modify(|own| *own = time.max(*own)).or_insert(time);
        }
    }

    /// The accesses to a page that are not before any flag that the host has read, each as its point
    /// and its bytes.
    pub fn unordered(&self, id: u64, page: usize) -> impl Iterator<Item = (usize, Range<usize>)> {
        let is_open = |(visit, time): &(&Visit, &Time)| {
            let thread = usize::from(visit.thread);
            [Who::Block, Who::Warp(thread / WARP), Who::Thread(thread)]
                .into_iter()
                .all(|who| self.acquired.get(&key(visit.block, who)) <= Some(time))
        };
        let byte = move |within: u16| page * PAGE + usize::from(within);
        let visits = self.visits.get(&(id, page)).into_iter().flatten().filter(is_open);
        visits.map(move |(it, _)| (it.point as usize, byte(it.bytes.start)..byte(it.bytes.end)))
    }
}
