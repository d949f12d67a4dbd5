//! Orders the uses of memory between streams.
//!
//! Each stream counts the work that it is given, and each allocation remembers at which *points* of
//! which streams its bytes were last read and written. Work that conflicts with a use on another
//! stream first follows an event after that point. Rust's borrows keep two threads from queueing
//! conflicting work at the same time, so no lock is held while work is queued.
//!
//! Nothing is counted until a second stream or pinned memory exists. A new stream follows the main
//! one, which puts it after all that went uncounted.

use std::{collections::VecDeque, ops::Range, sync::atomic::Ordering::Relaxed};

use super::sync::{AtomicBool, Mutex};

/// The events that a stream keeps, so that work can follow an earlier point than its end.
const KEPT_EVENTS: usize = 32;
/// Beyond this many uses of an allocation, old ones are joined.
const MOST_USES: usize = 32;
/// A narrow atomic rewrites the whole word around it.
const WORD: usize = 4;

/// A backend's streams. The main one is number 0.
pub(super) trait Driver {
    type Event: Clone;
    type Error;

    fn open(&self) -> Result<(), Self::Error>;
    fn event(&self, stream: usize) -> Result<Self::Event, Self::Error>;
    fn follow(&self, stream: usize, event: &Self::Event) -> Result<(), Self::Error>;
}

/// The place after so many pieces of a stream's work. The default is after all uncounted work.
#[derive(Clone, Copy, Default)]
pub(super) struct Point {
    stream: usize,
    count: u64,
}

struct Use {
    bytes: Range<usize>,
    writes: bool,
    point: Point,
}

/// The uses of one allocation that later work may have to follow, oldest first.
#[derive(Default)]
pub(super) struct Uses(Mutex<Vec<Use>>);

/// What a piece of work does to an allocation.
pub(super) struct Access<'a> {
    uses: &'a Uses,
    bytes: Range<usize>,
    writes: bool,
}

impl Uses {
    pub(super) fn part(&self, bytes: Range<usize>, writes: bool) -> Access<'_> {
        let bytes = bytes.start / WORD * WORD..bytes.end.next_multiple_of(WORD);
        Access { uses: self, bytes, writes }
    }

    pub(super) fn whole(&self, writes: bool) -> Access<'_> {
        Access { uses: self, bytes: 0..usize::MAX, writes }
    }
}

impl Access<'_> {
    /// The points that must come first.
    pub(super) fn conflicts(&self) -> Vec<Point> {
        let overlaps =
            |it: &Use| it.bytes.start < self.bytes.end && self.bytes.start < it.bytes.end;
        let uses = self.uses.0.lock();
        uses.iter()
            .filter(|it| (self.writes || it.writes) && overlaps(it))
            .map(|it| it.point)
            .collect()
    }

    fn note(self, point: Point) {
        let (Self { bytes, writes, .. }, mut uses) = (&self, self.uses.0.lock());
        // Two threads that read may come here in another order than they counted.
        let is_earlier = |it: Point| it.stream == point.stream && it.count <= point.count;
        uses.retain(|old| {
            let is_covered = bytes.start <= old.bytes.start && old.bytes.end <= bytes.end;
            !(is_covered && (*writes || (!old.writes && is_earlier(old.point))))
        });
        uses.push(Use { bytes: bytes.clone(), writes: *writes, point });
        if uses.len() > MOST_USES {
            let is_alike = |it: &Use| (it.point.stream, it.writes) == (point.stream, *writes);
            let mut alike = (0..uses.len()).filter(|&at| is_alike(&uses[at]));
            if let (Some(first), Some(second)) = (alike.next(), alike.next()) {
                let (later, old) = (uses.remove(second), &mut uses[first]);
                old.bytes =
                    old.bytes.start.min(later.bytes.start)..old.bytes.end.max(later.bytes.end);
                old.point.count = old.point.count.max(later.point.count);
            }
        }
    }
}

struct Lane<E> {
    count: u64,
    /// For each stream, the count that this one is known to come after.
    followed: Vec<u64>,
    /// Each with the count that it comes after, oldest first.
    events: VecDeque<(u64, E)>,
    is_in_use: bool,
}

impl<E: Clone> Lane<E> {
    fn new() -> Self {
        Self { count: 0, followed: Vec::new(), events: VecDeque::new(), is_in_use: true }
    }

    /// The earliest event after a point of this stream.
    fn event<D>(&mut self, driver: &D, point: Point) -> Result<(u64, E), D::Error>
    where
        D: Driver<Event = E> + ?Sized,
    {
        if let Some(known) = self.events.iter().find(|event| event.0 >= point.count) {
            return Ok(known.clone());
        }
        let event = (self.count, driver.event(point.stream)?);
        if self.events.len() == KEPT_EVENTS {
            self.events.pop_front();
        }
        self.events.push_back(event.clone());
        Ok(event)
    }
}

pub(super) struct Order<D: Driver + ?Sized> {
    is_counting: AtomicBool,
    lanes: Mutex<Vec<Lane<D::Event>>>,
}

impl<D: Driver + ?Sized> Order<D> {
    pub(super) fn new() -> Self {
        Self { is_counting: AtomicBool::new(false), lanes: Mutex::new(vec![Lane::new()]) }
    }

    /// Whoever has a stream or pinned memory got it after this was set. For other threads, the
    /// driver's own order between their work and a new stream's first event is enough.
    pub(super) fn is_counting(&self) -> bool {
        self.is_counting.load(Relaxed)
    }

    pub(super) fn start_counting(&self) {
        let mut lanes = self.lanes.lock();
        if !self.is_counting.swap(true, Relaxed) {
            // They may come before work that went uncounted.
            lanes[0].events.clear();
        }
    }

    /// A stream that nobody else uses.
    pub(super) fn open(&self, driver: &D) -> Result<usize, D::Error> {
        self.start_counting();
        let mut lanes = self.lanes.lock();
        let stream = lanes.iter().position(|lane| !lane.is_in_use).unwrap_or(lanes.len());
        if stream == lanes.len() {
            driver.open()?;
            lanes.push(Lane { is_in_use: false, ..Lane::new() });
        }
        driver.follow(stream, &lanes[0].event(driver, Point::default())?.1)?;
        lanes[stream].is_in_use = true;
        Ok(stream)
    }

    pub(super) fn close(&self, stream: usize) {
        self.lanes.lock()[stream].is_in_use = stream == 0;
    }

    /// Puts a stream's later work after a point.
    pub(super) fn follow(&self, driver: &D, stream: usize, point: Point) -> Result<(), D::Error> {
        if point.stream == stream {
            return Ok(());
        }
        let mut lanes = self.lanes.lock();
        let streams = lanes.len();
        lanes[stream].followed.resize(streams, 0);
        if lanes[stream].followed[point.stream] < point.count {
            let (count, event) = lanes[point.stream].event(driver, point)?;
            driver.follow(stream, &event)?;
            lanes[stream].followed[point.stream] = count;
        }
        Ok(())
    }

    /// Comes before work is queued.
    pub(super) fn before<'a>(
        &self,
        driver: &D,
        stream: usize,
        accesses: impl Iterator<Item = Access<'a>>,
    ) -> Result<(), D::Error> {
        if !self.is_counting() {
            return Ok(());
        }
        accesses.flat_map(|it| it.conflicts()).try_for_each(|it| self.follow(driver, stream, it))
    }

    /// Comes after it, and gives the point after the work.
    pub(super) fn after<'a>(
        &self,
        stream: usize,
        accesses: impl Iterator<Item = Access<'a>>,
    ) -> Point {
        if !self.is_counting() {
            return Point::default();
        }
        let mut lanes = self.lanes.lock();
        lanes[stream].count += 1;
        let point = Point { stream, count: lanes[stream].count };
        drop(lanes);
        accesses.for_each(|access| access.note(point));
        point
    }

    /// An event after a point, for the host to wait for.
    pub(super) fn event(&self, driver: &D, point: Point) -> Result<D::Event, D::Error> {
        Ok(self.lanes.lock()[point.stream].event(driver, point)?.1)
    }

    /// An event after all the work of each stream.
    pub(super) fn ends(&self, driver: &D) -> Result<Vec<D::Event>, D::Error> {
        let mut lanes = self.lanes.lock();
        // Some of the main stream's work may be uncounted.
        lanes[0].count += 1;
        let end = |(stream, lane): (usize, &mut Lane<_>)| {
            Ok(lane.event(driver, Point { stream, count: lane.count })?.1)
        };
        lanes.iter_mut().enumerate().map(end).collect()
    }
}
