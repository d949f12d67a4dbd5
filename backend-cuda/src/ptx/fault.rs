//! How a kernel tells the host of a failed check.
//!
//! The thread sets its launch's bit in a word of device memory, which is also the word that
//! [`Op::Poll`] reads. The one thread that found the bit clear fills in the launch's record.
//! Records may live in host memory, so that a launch with no fault costs no copy.

use warpsafe_core::{
    Fault, Finding, Report,
    backend::Slot,
    ir::{CheckKind, Inst, Kernel, Op},
};

/// Where kernels report faults, as device addresses in global memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FaultAddresses {
    /// A `u64` with the bit of each slot that has faulted.
    pub faulted: u64,
    /// One [`FaultRecord`] for each slot.
    pub records: u64,
}

impl FaultAddresses {
    pub(crate) fn record(self, slot: Slot) -> u64 {
        self.records.wrapping_add(u64::from(slot.0) * size_of::<FaultRecord>() as u64)
    }
}

/// What changes from one launch of a graph to the next. Its kernels read it only after a fault.
///
/// The first word is the place of the kernel that faulted. The others lie where the parameter of an
/// ordinary launch has them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ReplayHeader(pub [u64; 4]);

impl ReplayHeader {
    /// That of a launch in this slot, before any kernel has faulted.
    pub fn new(slot: Slot, upstream: u64, faults: FaultAddresses) -> Self {
        Self([u64::MAX, faults.record(slot), slot.bit(), upstream])
    }
}

/// The first fault of a launch. The default, all zeros, says that there was none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct FaultRecord {
    /// The failed check's place among the kernel's instructions, from 1. The upper half is the
    /// kernel's [place](Self::place).
    pub instruction: u64,
    /// What the check reports.
    pub values: [u64; CheckKind::MOST_VALUES],
}

impl FaultRecord {
    /// The kernel's place among those of its graph, or 0.
    pub fn place(&self) -> usize {
        (self.instruction >> 32) as usize
    }

    /// What went wrong, if the record names a check of `kernel`.
    pub fn report(&self, kernel: &Kernel) -> Option<Report> {
        let index = (self.instruction as u32).checked_sub(1)? as usize;
        let Inst { op: Op::Check { kind, .. }, site } = kernel.insts().nth(index)? else {
            return None;
        };
        let finding = Finding::of_fault(kernel, *site, Fault::of_check(kind, self.values));
        Some(Report::new(&kernel.name, vec![finding]))
    }
}
