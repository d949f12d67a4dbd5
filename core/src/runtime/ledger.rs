//! Remembers which buffers depend on which queued launches, until their faults are known.
//!
//! Each queued launch has a slot, and each buffer a set of the slots that it depends on. A launch
//! hands its inputs' sets on to its outputs, so one look at the faulted slots marks every buffer
//! that was made from bad data, however many launches lay between.

use std::sync::Arc;

use parking_lot::Mutex;

use super::{
    allocation::Health,
    unreported::{Launcher, Unreported},
};
use crate::{Backend, Result, backend::Slot};

#[derive(Default)]
pub(super) struct Ledger {
    /// The thread that took each slot.
    launchers: Vec<Arc<Launcher>>,
    /// The buffers whose `pending` set may not be empty.
    waiting: Vec<Arc<Mutex<Health>>>,
}

impl Ledger {
    /// Waits for the queued launches and marks the buffers that their faults spoiled.
    pub(super) fn settle(&mut self, backend: &dyn Backend, unreported: &Unreported) -> Result<()> {
        let mut faults = backend.take_faults()?;
        faults.sort_by_key(|fault| fault.slot.0);
        for fault in &mut faults {
            let launcher = self.launchers.get(usize::from(fault.slot.0)).cloned();
            fault.report =
                unreported.note(fault.report.clone(), launcher.unwrap_or_else(Launcher::current));
        }
        for health in self.waiting.drain(..) {
            let mut health = health.lock();
            let cause = faults.iter().find(|fault| health.pending & fault.slot.bit() != 0);
            health.inherit(&Health { pending: 0, mark: cause.map(|fault| fault.report.clone()) });
            health.pending = 0;
        }
        self.launchers.clear();
        Ok(())
    }

    pub(super) fn take_slot(
        &mut self,
        backend: &dyn Backend,
        unreported: &Unreported,
    ) -> Result<Slot> {
        if self.launchers.len() == Slot::COUNT {
            self.settle(backend, unreported)?;
        }
        self.launchers.push(Launcher::current());
        Ok(Slot(self.launchers.len() as u8 - 1))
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
