//! Collecting the faults of queued launches.

use std::sync::Arc;

use parking_lot::Mutex;
use warpsafe_core::{
    Error, Result,
    backend::{LateFault, Slot},
    ir::Kernel,
};

use super::{
    backend::Gpu,
    driver::{Context, DriverResult, Kind, Memory, Stream},
};
use crate::ptx::{FaultAddresses, FaultRecord};

/// The one kernel of a launch, or those of a graph in order.
pub(crate) type Kernels = Arc<[Arc<Kernel>]>;

/// The launches that may fault, and the memory in which they say so. It must outlive their work.
pub(crate) struct Faults {
    /// The word of faulted slots. Kernels poll it, so it is on the device.
    faulted: Memory,
    /// A record for each slot. They are on the host, so that looking at them costs no copy.
    records: Memory,
    /// The lock keeps launches out of the streams while records are collected.
    state: Mutex<State>,
}

struct State {
    /// The slots that were used since the last collection.
    used: u64,
    /// What explains each slot's record.
    kernels: [Option<Kernels>; Slot::COUNT],
    collected: u64,
}

/// The slots in a set.
fn members(slots: u64) -> impl Iterator<Item = Slot> {
    let rests = std::iter::successors(Some(slots), |rest| Some(rest & rest.wrapping_sub(1)));
    rests.take_while(|&rest| rest != 0).map(|rest| Slot(rest.trailing_zeros() as u8))
}

impl Faults {
    pub(crate) fn new(context: &Arc<Context>, stream: &Stream) -> DriverResult<Self> {
        let faulted = Memory::new(context, Kind::Device, size_of::<u64>())?;
        let records = Memory::new(context, Kind::Pinned, Slot::COUNT * size_of::<FaultRecord>())?;
        let state = Mutex::new(State { used: 0, kernels: [const { None }; _], collected: 0 });
        let faults = Self { faulted, records, state };
        // SAFETY: no kernel knows the addresses yet.
        unsafe { faults.clear(stream) }.map(|()| faults)
    }

    pub(crate) fn addresses(&self) -> FaultAddresses {
        FaultAddresses { faulted: self.faulted.address, records: self.records.address }
    }

    /// Runs `launch`, which queues kernels that have checks, with the number of faults so far.
    pub(crate) fn track(
        &self,
        slot: Slot,
        kernels: &Kernels,
        launch: impl FnOnce(u64) -> Result<()>,
    ) -> Result<()> {
        let state = &mut *self.state.lock();
        let Some(known) = state.kernels.get_mut(usize::from(slot.0)) else {
            let value = slot.0.to_string();
            return Err(Error::InvalidOption { name: "slot", value, expected: "below 64" });
        };
        launch(state.collected)?;
        *known = Some(Arc::clone(kernels));
        state.used |= slot.bit();
        Ok(())
    }

    /// Whether one of these slots has a record.
    pub(crate) fn any_of(&self, slots: u64) -> bool {
        // SAFETY: a bit of a word is a slot, and a kernel writes this field with one store.
        members(slots).any(
            |slot| unsafe { (&raw const (*self.record(slot)).instruction).read_volatile() } != 0,
        )
    }

    /// Waits for every stream, and gives the faults.
    pub(crate) fn collect(&self, gpu: &Gpu) -> DriverResult<Vec<LateFault>> {
        let state = &mut *self.state.lock();
        gpu.synchronize()?;
        let late = |slot: Slot| {
            // SAFETY: a bit of a word is a slot, and no kernel that writes a record runs.
            let record = unsafe { self.record(slot).read_volatile() };
            let kernels = state.kernels[usize::from(slot.0)].take()?;
            Some(LateFault::new(slot, record.report(kernels.get(record.place())?)?))
        };
        let faults: Vec<_> = members(std::mem::take(&mut state.used)).filter_map(late).collect();
        if !faults.is_empty() {
            state.collected += faults.len() as u64;
            // SAFETY: the streams were idle, and the lock has kept out every kernel with a check.
            unsafe { self.clear(&gpu.stream)? };
        }
        Ok(faults)
    }

    fn record(&self, slot: Slot) -> *mut FaultRecord {
        self.records.start().cast::<FaultRecord>().wrapping_add(slot.0.into())
    }

    /// Forgets every fault.
    ///
    /// # Safety
    ///
    /// No kernel with a check is queued or running.
    unsafe fn clear(&self, stream: &Stream) -> DriverResult {
        // SAFETY: both are this long, nothing else writes them, and they outlive the stream's work.
        unsafe {
            self.record(Slot(0)).write_bytes(0, Slot::COUNT);
            stream.fill(self.faulted.address, 0, size_of::<u64>())?;
        }
        stream.synchronize()
    }
}
