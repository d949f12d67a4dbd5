//! Remembers which buffers depend on which queued launches, until their faults are known.
//!
//! Each queued launch that can fault has a slot, and each buffer a set of the slots that it depends
//! on. A launch hands its inputs' sets on to its outputs, so one look at the faulted slots marks
//! every buffer that was made from bad data, however many launches lay between.
//!
//! The slots are a ring of three parts. Before a part is begun, the host waits for the launches of the
//! part before last, while the device still has those of the last to run, and takes their slots out of
//! all sets. The part that it begins was taken out one turn earlier, so every launch that still knew
//! one of its slots has run too.

use std::sync::Arc;

use parking_lot::Mutex;

use super::{Runtime, allocation::Health, order::Point, unreported::Launcher};
use crate::{
    Result,
    backend::{Event, Slot},
};

const PART: usize = Slot::COUNT / 3;
const RING: usize = 3 * PART;
/// The slot of every launch that cannot fault.
pub(super) const SPARE: Slot = Slot(RING as u8);

#[derive(Default)]
pub(super) struct Ledger {
    /// How many slots were taken since the device was last idle.
    taken: usize,
    /// The thread that took each slot, and the point after its launch.
    launches: Vec<(Arc<Launcher>, Point)>,
    /// Where each stream was when the current part was begun.
    ends: Vec<Arc<dyn Event>>,
    /// The buffers whose `pending` set may not be empty.
    waiting: Vec<Arc<Mutex<Health>>>,
}

impl Ledger {
    /// Waits for the queued launches and marks the buffers that their faults spoiled.
    pub(super) fn settle(&mut self, runtime: &Runtime) -> Result<()> {
        let mut faults = runtime.backend.take_faults()?;
        faults.sort_by_key(|fault| (usize::from(fault.slot.0) + RING - self.taken % RING) % RING);
        for fault in &mut faults {
            let launch = self.launches.get(usize::from(fault.slot.0));
            let launcher = launch.map_or_else(Launcher::current, |launch| launch.0.clone());
            fault.report = runtime.unreported.note(fault.report.clone(), launcher);
        }
        for health in self.waiting.drain(..) {
            let mut health = health.lock();
            let cause = faults.iter().find(|fault| health.pending & fault.slot.bit() != 0);
            health.mark = health.mark.take().or(cause.map(|fault| fault.report.clone()));
            health.pending = 0;
        }
        self.taken = 0;
        self.launches.clear();
        self.ends.clear();
        Ok(())
    }

    pub(super) fn take_slot(&mut self, runtime: &Runtime) -> Result<Slot> {
        if self.taken > 0 && self.taken.is_multiple_of(PART) {
            self.begin_part(runtime)?;
        }
        let (slot, launch) = (self.taken % RING, (Launcher::current(), Point::default()));
        match self.launches.get_mut(slot) {
            Some(old) => *old = launch,
            None => self.launches.push(launch),
        }
        self.taken += 1;
        Ok(Slot(slot as u8))
    }

    fn begin_part(&mut self, runtime: &Runtime) -> Result<()> {
        let Some(streams) = runtime.backend.streams() else {
            return if self.taken == RING { self.settle(runtime) } else { Ok(()) };
        };
        let ends = runtime.order.ends(streams)?;
        self.ends.iter().try_for_each(|end| end.wait())?;
        self.ends = ends;
        let before_last = ((1 << PART) - 1) << ((self.taken + PART) % RING);
        if streams.has_faulted(before_last) {
            return self.settle(runtime);
        }
        self.waiting.retain(|health| {
            let mut health = health.lock();
            health.pending &= !before_last;
            health.pending != 0
        });
        Ok(())
    }

    /// Notes where a slot's launch went.
    pub(super) fn place(&mut self, slot: Slot, point: Point) {
        if let Some(launch) = self.launches.get_mut(usize::from(slot.0)) {
            launch.1 = point;
        }
    }

    /// The points after the launches of some slots, latest first, so that one event serves for many.
    pub(super) fn points(&self, slots: u64) -> impl Iterator<Item = Point> {
        let all = (self.taken.saturating_sub(RING)..self.taken).rev().map(|taken| taken % RING);
        all.filter(move |slot| slots >> slot & 1 != 0).map(|slot| self.launches[slot].1)
    }

    /// Notes that `buffer` was written from something with this health.
    pub(super) fn hand_on(&mut self, source: &Health, buffer: &Arc<Mutex<Health>>) {
        let mut health = buffer.lock();
        if health.pending == 0 && source.pending != 0 {
            // Copies take no slot, so a program that only copies would make this list grow.
            if self.waiting.len() == self.waiting.capacity() {
                self.waiting.retain(|health| Arc::strong_count(health) > 1);
                self.waiting.sort_by_key(Arc::as_ptr);
                self.waiting.dedup_by_key(|health| Arc::as_ptr(health));
            }
            self.waiting.push(buffer.clone());
        }
        health.inherit(source);
    }
}
