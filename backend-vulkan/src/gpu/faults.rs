//! Collecting the faults of queued launches.

use std::{mem::offset_of, sync::Arc};

use parking_lot::Mutex;
use warpsafe_core::{
    Error, Result,
    backend::{LateFault, Slot},
    ir::Kernel,
};

use super::{
    backend::Gpu,
    context::Context,
    memory::{DEVICE, Memory},
};
use crate::spirv::{FaultRecord, Status};

/// The launches that may fault, and the memory in which they say so.
pub(super) struct Faults {
    pub(super) status: Memory,
    /// They are on the host, so that looking at them costs no copy.
    records: Memory,
    /// What explains each slot's record. The lock keeps launches out while records are collected.
    kernels: Mutex<[Option<Arc<Kernel>>; Slot::COUNT]>,
}

impl Faults {
    /// The status is unset until it is [cleared](Self::clear).
    pub(super) fn new(context: &Arc<Context>) -> Result<Self> {
        Ok(Self {
            status: Memory::new(context, DEVICE, size_of::<Status>())?,
            records: Memory::holding(context, &[0; Slot::COUNT * size_of::<FaultRecord>()])?,
            kernels: Mutex::new([const { None }; _]),
        })
    }

    pub(super) fn clear(&self, gpu: &Gpu) -> Result<()> {
        let mut status = [0; size_of::<Status>()];
        status[offset_of!(Status, records)..][..8]
            .copy_from_slice(&self.records.address.to_le_bytes());
        gpu.upload((&self.status, 0), &status)
    }

    /// Runs `launch`, which queues a kernel that has checks.
    pub(super) fn track(
        &self,
        slot: Slot,
        kernel: &Arc<Kernel>,
        launch: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let mut kernels = self.kernels.lock();
        let Some(known) = kernels.get_mut(usize::from(slot.0)) else {
            let value = slot.0.to_string();
            return Err(Error::InvalidOption { name: "slot", value, expected: "below 64" });
        };
        launch().map(|()| *known = Some(kernel.clone()))
    }

    fn record(&self, slot: usize) -> *mut FaultRecord {
        self.records.start().cast::<FaultRecord>().wrapping_add(slot)
    }

    /// Whether one of these slots has a record.
    pub(super) fn any_of(&self, slots: u64) -> bool {
        // SAFETY: a bit of a word is a slot, and a kernel writes this field with one store.
        let has_record =
            |slot| unsafe { (&raw const (*self.record(slot)).instruction).read_volatile() } != 0;
        (0..Slot::COUNT).filter(|slot| slots >> slot & 1 != 0).any(has_record)
    }

    /// Waits for all work, and gives the faults.
    pub(super) fn collect(&self, gpu: &Gpu) -> Result<Vec<LateFault>> {
        let mut kernels = self.kernels.lock();
        gpu.queue.finish()?;
        let late = |(slot, kernel): (usize, &mut Option<Arc<Kernel>>)| {
            let kernel = kernel.take().filter(|_| self.any_of(1 << slot))?;
            // SAFETY: it is a slot, and no kernel that writes a record runs.
            let record = unsafe { self.record(slot).replace(std::mem::zeroed()) };
            Some(LateFault::new(Slot(slot as u8), record.report(&kernel)?))
        };
        let faults = Vec::from_iter(kernels.iter_mut().enumerate().filter_map(late));
        if !faults.is_empty() {
            self.clear(gpu)?;
        }
        Ok(faults)
    }
}
