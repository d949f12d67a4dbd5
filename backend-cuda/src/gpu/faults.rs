//! Collecting the faults of queued launches.

use std::sync::Arc;

use crate::ptx::{FaultAddresses, FaultRecord};
use parking_lot::Mutex;
use warpsafe_core::{
    backend::{LateFault, Slot},
    ir::Kernel,
};

use super::driver::{Context, DeviceMemory, DriverResult, PinnedMemory, Stream};

/// The launches that may fault, and the memory in which they say so.
///
/// It serves one stream, and must outlive that stream's work.
pub(crate) struct Faults {
    /// The word of faulted slots. Kernels poll it, so it is on the device.
    faulted: DeviceMemory,
    /// A record for each slot. They are on the host, so that looking at them costs no copy.
    records: PinnedMemory,
    /// Each launch since the last collection, with the kernel that explains its record. The lock
    /// keeps launches out of the stream while records are read.
    pending: Mutex<Vec<(Slot, Arc<Kernel>)>>,
}

impl Faults {
    pub(crate) fn new(context: &Arc<Context>, stream: &Stream) -> DriverResult<Self> {
        let faulted = DeviceMemory::new(context, size_of::<u64>())?;
        let records = PinnedMemory::new(context, Slot::COUNT * size_of::<FaultRecord>())?;
        let faults = Self { faulted, records, pending: Mutex::default() };
        // SAFETY: no kernel knows the addresses yet.
        unsafe { faults.clear(stream)? };
        stream.synchronize()?;
        Ok(faults)
    }

    pub(crate) fn addresses(&self) -> FaultAddresses {
        FaultAddresses { faulted: self.faulted.address, records: self.records.address }
    }

    /// Runs `launch`, which queues a kernel that has checks.
    pub(crate) fn track(
        &self,
        slot: Slot,
        kernel: &Arc<Kernel>,
        launch: impl FnOnce() -> DriverResult,
    ) -> DriverResult {
        let mut pending = self.pending.lock();
        launch()?;
        pending.push((slot, Arc::clone(kernel)));
        Ok(())
    }

    /// Waits for the stream, and gives the faults in the order of their launches.
    pub(crate) fn collect(&self, stream: &Stream) -> DriverResult<Vec<LateFault>> {
        let mut pending = self.pending.lock();
        stream.synchronize()?;
        let late = |(slot, kernel): (Slot, Arc<Kernel>)| {
            // SAFETY: `launch` refuses a slot with no record, and no kernel that writes one runs.
            let record = unsafe { self.first_record().add(slot.0.into()).read_volatile() };
            Some(LateFault::new(slot, record.report(&kernel)?))
        };
        let faults: Vec<_> = pending.drain(..).filter_map(late).collect();
        if !faults.is_empty() {
            // SAFETY: the stream was idle, and the lock has kept out every kernel with a check.
            unsafe { self.clear(stream)? };
        }
        Ok(faults)
    }

    fn first_record(&self) -> *mut FaultRecord {
        self.records.start().cast()
    }

    /// Forgets every fault, in time for the stream's next launch.
    ///
    /// # Safety
    ///
    /// No kernel with a check is queued or running.
    unsafe fn clear(&self, stream: &Stream) -> DriverResult {
        // SAFETY: both are this long, nothing else writes them, and they outlive the stream's work.
        unsafe {
            self.first_record().write_bytes(0, Slot::COUNT);
            stream.fill(self.faulted.address, 0, size_of::<u64>())
        }
    }
}
