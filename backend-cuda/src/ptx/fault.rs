//! How a kernel tells the host of a failed check.
//!
//! The thread sets its launch's bit in a word of device memory, which is also the word that
//! [`Op::Poll`] reads. The one thread that found the bit clear fills in the launch's record.
//! Records may live in host memory, so that a launch with no fault costs no copy.

use warpsafe_core::{
    Fault, Finding, Report,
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

/// The first fault of a launch. The default, all zeros, says that there was none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct FaultRecord {
    /// The failed check's place among the kernel's instructions, from 1.
    pub instruction: u64,
    /// What the check reports.
    pub values: [u64; CheckKind::MOST_VALUES],
}

impl FaultRecord {
    /// What went wrong, if the record names a check of `kernel`.
    pub fn report(&self, kernel: &Kernel) -> Option<Report> {
        let index = usize::try_from(self.instruction.checked_sub(1)?).ok()?;
        let Inst { op: Op::Check { kind, .. }, site } = kernel.insts().nth(index)? else {
            return None;
        };
        let finding = Finding::of_fault(kernel, *site, Fault::of_check(kind, self.values));
        Some(Report::new(&kernel.name, vec![finding]))
    }
}
