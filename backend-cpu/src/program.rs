//! A compiled kernel and its launches.

use std::sync::{Arc, OnceLock, atomic::Ordering::Relaxed};

use cranelift_codegen::isa::OwnedTargetIsa;
use smallvec::SmallVec;
use warpsafe_core::{
    Report, Result,
    backend::{Dispatch, Outcome, Program, Region},
    ir::Kernel,
};

use crate::{
    abi::Launch,
    codegen::Code,
    plan::{Cut, Plan},
    run::{Halt, Pace, Scratch, Worker},
};

pub(crate) struct CpuProgram {
    pub(crate) kernel: Arc<Kernel>,
    pub(crate) cuts: Vec<Cut>,
    pub(crate) code: Code,
    scratch_bytes: usize,
    pace: Pace,
}

impl CpuProgram {
    pub(crate) fn compile(kernel: Arc<Kernel>, isa: OwnedTargetIsa) -> Result<Self> {
        kernel.refuse_foreign()?;
        let plan = Plan::new(&kernel);
        let code = Code::new(&plan, isa)?;
        let (cuts, scratch_bytes) = (plan.graph.cuts, plan.layout.bytes as usize);
        Ok(Self { kernel, cuts, code, scratch_bytes, pace: Pace::default() })
    }
}

impl Program for CpuProgram {
    /// Every other thread of the pool may be busy for as long as the launch lasts.
    fn resident_blocks(&self, _dynamic_shared_bytes: u32) -> Result<u64> {
        Ok(1)
    }

    unsafe fn launch(&self, dispatch: &Dispatch<'_>) -> Result<Outcome> {
        let address = |region: &Region| region.buffer.0.wrapping_add(region.offset as u64);
        let addresses: SmallVec<[u64; 32]> = dispatch.buffers.iter().map(address).collect();
        let launch = Launch::new(dispatch, &addresses);
        let scratch_bytes = self.scratch_bytes + dispatch.dynamic_shared_bytes as usize;
        let first_fault = OnceLock::new();
        let blocks = dispatch.grid.iter().map(|&size| u64::from(size)).product();
        let scratch = || Scratch::take(scratch_bytes);
        self.pace.spread(blocks, scratch, |scratch, blocks| {
            // SAFETY: the caller vouches for the arguments, and the scratch has this kernel's size.
            let result = unsafe { Worker::new(self, &launch, scratch) }.run_blocks(blocks);
            if let Err(Halt::Fault(finding)) = &result {
                first_fault.get_or_init(|| finding.clone());
                launch.stopped.store(true, Relaxed);
            }
            result.is_ok()
        })?;
        Ok(match first_fault.into_inner() {
            Some(finding) => Outcome::Faulted(Report::new(&self.kernel.name, vec![*finding])),
            None => Outcome::Finished,
        })
    }
}
