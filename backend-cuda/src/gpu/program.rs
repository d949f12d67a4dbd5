//! A kernel that the driver has compiled.

use std::sync::Arc;

use crate::ptx::Parameters;
use warpsafe_core::{
    Error, Result,
    backend::{Dispatch, Outcome, Program, Slot},
    ir::{Kernel, Op},
};

use super::{
    backend::Gpu,
    driver::{Function, Module},
};

pub(crate) struct CudaProgram {
    function: Function,
    kernel: Arc<Kernel>,
    has_checks: bool,
    parameters: Parameters,
    extra_shared_bytes: u32,
    gpu: Arc<Gpu>,
}

impl CudaProgram {
    pub(crate) fn compile(gpu: &Arc<Gpu>, kernel: Arc<Kernel>) -> Result<Self> {
        let ptx = crate::ptx::emit(&kernel, gpu.target)?;
        let module = Module::new(&gpu.context, &kernel.name, &ptx.text)?;
        let function = module.function(&ptx.entry)?;
        function.allow_shared_bytes(gpu.capabilities.limits.shared_bytes)?;
        let has_checks = kernel.insts().any(|inst| matches!(inst.op, Op::Check { .. }));
        Ok(Self {
            function,
            has_checks,
            kernel,
            parameters: ptx.parameters,
            extra_shared_bytes: ptx.extra_shared_bytes,
            gpu: Arc::clone(gpu),
        })
    }

    /// The dynamic shared memory to ask of the driver.
    fn shared_bytes(&self, dynamic_array: u32) -> u32 {
        self.extra_shared_bytes.saturating_add(dynamic_array)
    }
}

impl Program for CudaProgram {
    fn resident_blocks(&self, dynamic_shared_bytes: u32) -> Result<u64> {
        let shared_bytes = self.shared_bytes(dynamic_shared_bytes);
        let each = self.function.occupancy(self.kernel.threads(), shared_bytes)?;
        Ok(u64::from(each) * u64::from(self.gpu.capabilities.processors))
    }

    unsafe fn launch(&self, dispatch: &Dispatch<'_>) -> Result<Outcome> {
        let Self { function, kernel, gpu, .. } = self;
        if usize::from(dispatch.slot.0) >= Slot::COUNT {
            let value = dispatch.slot.0.to_string();
            return Err(Error::InvalidOption { name: "slot", value, expected: "below 64" });
        }
        let parameter = self.parameters.pack(dispatch, gpu.faults.addresses());
        let shared_bytes = self.shared_bytes(dispatch.dynamic_shared_bytes);
        let (grid, block) = (dispatch.grid, kernel.block_size);
        // SAFETY: the parameter was laid out for this kernel, and the caller vouches for the
        // arguments. Dropping the program or freeing a buffer waits for the stream.
        let launch = || unsafe {
            gpu.stream.launch(function, grid, block, shared_bytes, &[parameter.as_ptr()])
        };
        let launched = if self.has_checks {
            gpu.faults.track(dispatch.slot, kernel, launch)
        } else {
            launch()
        };
        match launched {
            Ok(()) => Ok(Outcome::Queued),
            // A launch sets aside local memory for as many threads as the GPU can hold, also for
            // spilled registers, which we cannot count.
            Err(failure) if failure.is_out_of_memory() => {
                let threads = u128::from(gpu.resident_threads);
                Err(gpu.out_of_memory(u128::from(kernel.local_bytes().max(1)) * threads))
            }
            Err(failure) => Err(failure.into()),
        }
    }
}

impl Drop for CudaProgram {
    fn drop(&mut self) {
        // Queued launches still need the module. If this fails, they will never run.
        let _ = self.gpu.stream.synchronize();
    }
}
