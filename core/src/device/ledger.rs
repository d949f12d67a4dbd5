//! Remembers which buffers depend on which queued launches, until their faults are known.
//!
//! Each queued launch has a slot, and each buffer a set of the slots that it depends on. A launch
//! hands its inputs' sets on to its outputs, so one look at the faulted slots marks every buffer
//! that was made from bad data, however many launches lay between.

use std::sync::Arc;

use parking_lot::Mutex;

use super::allocation::Health;
use crate::{Backend, Report, Result, backend::Slot};

#[derive(Default)]
pub(super) struct Ledger {
    taken: u8,
    /// The buffers whose `pending` set may not be empty.
    waiting: Vec<Arc<Mutex<Health>>>,
    /// The first fault that `synchronize` has not reported.
    pub(super) unreported: Option<Report>,
}

impl Ledger {
    /// Waits for the queued launches and marks the buffers that their faults spoiled.
    pub(super) fn settle(&mut self, backend: &dyn Backend) -> Result<()> {
        let mut faults = backend.take_faults()?;
        faults.sort_by_key(|fault| fault.slot.0);
        if let Some(first) = faults.first_mut() {
            self.note(&mut first.report);
        }
        for health in self.waiting.drain(..) {
            let mut health = health.lock();
            let cause = faults.iter().find(|fault| health.pending & fault.slot.bit() != 0);
            health.inherit(&Health { pending: 0, mark: cause.map(|fault| fault.report.clone()) });
            health.pending = 0;
        }
        self.taken = 0;
        Ok(())
    }

    /// Keeps a fault for `synchronize`, unless it has an earlier one to report.
    pub(super) fn note(&mut self, fault: &mut Report) {
        if self.unreported.is_none() {
            *fault = fault.clone().late();
            self.unreported = Some(fault.clone());
        }
    }

    pub(super) fn take_slot(&mut self, backend: &dyn Backend) -> Result<Slot> {
        if usize::from(self.taken) == Slot::COUNT {
            self.settle(backend)?;
        }
        self.taken += 1;
        Ok(Slot(self.taken - 1))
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
