//! A kernel that the driver has compiled.

use std::sync::Arc;

use warpsafe_core::{
    Result,
    backend::{Dispatch, Outcome, Program},
    ir::{Kernel, Op, Space, analysis},
};

use super::{
    backend::Gpu,
    driver::{DriverResult, Function, Launch, Module, Start, can_overlap},
};
use crate::ptx::Parameters;

pub(crate) struct CudaProgram {
    function: Function,
    pub(super) kernel: Arc<[Arc<Kernel>]>,
    has_checks: bool,
    /// Whether its blocks may count on running at the same time, and the GPU can see to that.
    cooperates: bool,
    /// How it starts otherwise.
    start: Start,
    pub(super) parameters: Parameters,
    extra_shared_bytes: u32,
    gpu: Arc<Gpu>,
}

/// Whether it has a loop that may wait, and learns something from an atomic that other blocks can
/// write. A library's kernels wait only for blocks that have started.
fn awaits_blocks(kernel: &Kernel) -> bool {
    let is_read = analysis::is_read(&kernel.blocks, kernel.registers.len());
    let listens = |op: &Op| match *op {
        Op::AtomicLoad { dst, at, .. }
        | Op::AtomicUpdate { dst, at, .. }
        | Op::CompareExchange { dst, at, .. } => {
            is_read[dst.0 as usize] && kernel.array(at.array).storage.space() == Space::Global
        }
        _ => false,
    };
    let ops = || kernel.insts().map(|inst| &inst.op);
    !kernel.of_library && ops().any(|op| *op == Op::Poll) && ops().any(listens)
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
            cooperates: gpu.launches_cooperatively && awaits_blocks(&kernel),
            start: if ptx.may_overlap && can_overlap() { Start::Overlapping } else { Start::Plain },
            kernel: [kernel].into(),
            parameters: ptx.parameters,
            extra_shared_bytes: ptx.extra_shared_bytes,
            gpu: Arc::clone(gpu),
        })
    }

    /// The blocks that fit on the GPU, each with a dynamic array of this size.
    fn room(&self, dynamic_array: u32) -> DriverResult<u64> {
        let shared_bytes = self.extra_shared_bytes.saturating_add(dynamic_array);
        let each = self.function.occupancy(self.kernel[0].threads(), shared_bytes)?;
        Ok(u64::from(each) * u64::from(self.gpu.capabilities.processors))
    }

    /// Hands `queue` the launch as the driver takes it.
    pub(super) fn with_launch(
        &self,
        dispatch: &Dispatch<'_>,
        parameter: &[u8],
        queue: impl FnOnce(&Launch<'_>) -> DriverResult,
    ) -> DriverResult {
        let Dispatch { grid, dynamic_shared_bytes, .. } = *dispatch;
        let blocks: u64 = grid.into_iter().map(u64::from).product();
        let is_cooperative =
            self.cooperates && blocks > 1 && blocks <= self.room(dynamic_shared_bytes)?;
        queue(&Launch {
            function: &self.function,
            grid,
            block: self.kernel[0].block_size,
            shared_bytes: self.extra_shared_bytes.saturating_add(dynamic_shared_bytes),
            parameters: &[parameter.as_ptr()],
            start: if is_cooperative { Start::Cooperative } else { self.start },
        })
    }
}

impl Program for CudaProgram {
    fn can_fault(&self) -> bool {
        self.has_checks
    }

    fn resident_blocks(&self, dynamic_shared_bytes: u32) -> Result<u64> {
        let room = self.room(dynamic_shared_bytes)?;
        let is_sure = self.cooperates || !awaits_blocks(&self.kernel[0]);
        Ok(if is_sure { room } else { room.min(1) })
    }

    unsafe fn launch(&self, dispatch: &Dispatch<'_>) -> Result<Outcome> {
        let Self { kernel, gpu, .. } = self;
        let launch = |_| {
            let parameter = self.parameters.pack(dispatch, gpu.faults.addresses());
            gpu.on(dispatch.stream, |stream| {
                // SAFETY: the parameter was laid out for this kernel, and the caller vouches for the
                // arguments. Dropping the program or freeing a buffer waits for the stream.
                let launched =
                    self.with_launch(dispatch, &parameter, |it| unsafe { stream.launch(it) });
                // A launch sets aside local memory for as many threads as the GPU can hold, also for
                // spilled registers, which we cannot count.
                launched.map_err(|failure| {
                    let each = u128::from(kernel[0].local_bytes().max(1));
                    gpu.failed(failure, each * u128::from(gpu.resident_threads))
                })
            })
        };
        if self.has_checks { gpu.faults.track(dispatch.slot, kernel, launch) } else { launch(0) }?;
        Ok(Outcome::Queued)
    }
}

impl Drop for CudaProgram {
    fn drop(&mut self) {
        // Queued launches still need the module. If this fails, they will never run.
        _ = self.gpu.synchronize();
    }
}
