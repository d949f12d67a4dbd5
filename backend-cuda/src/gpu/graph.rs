//! A recording as a CUDA graph.
//!
//! A graph's parameters are fixed, and each of its launches has another slot. So its kernels find
//! the slot in a [`ReplayHeader`] in the device's memory, which is written before each launch.

use std::{any::Any, sync::Arc};

use parking_lot::Mutex;
use warpsafe_core::{
    Result,
    backend::{Graph, Slot, StreamId, Work},
};

use super::{
    backend::{Gpu, address},
    driver::{Chain, Kind, Memory, Runnable},
    faults::Kernels,
    program::CudaProgram,
};
use crate::ptx::ReplayHeader;

pub(crate) struct CudaGraph {
    runnable: Runnable,
    kernels: Kernels,
    header: Memory,
    /// What the header holds, and how many faults had been collected when it was written.
    written: Mutex<Option<(ReplayHeader, u64)>>,
    gpu: Arc<Gpu>,
}

impl CudaGraph {
    /// There is none if a program is not one of this backend's own.
    pub(crate) fn new(gpu: &Arc<Gpu>, work: &[Work<'_>]) -> Result<Option<Self>> {
        let failed = |failure| gpu.failed(failure, size_of_val(work) as u128);
        let header =
            Memory::new(&gpu.context, Kind::Device, size_of::<ReplayHeader>()).map_err(failed)?;
        let (mut chain, mut kernels) = (Chain::new(&gpu.context).map_err(failed)?, Vec::new());
        for piece in work {
            let added = match *piece {
                Work::Fill(to, byte) => chain.fill(address(to), byte, to.bytes),
                Work::Copy(from, to) => chain.copy(address(to), address(from), to.bytes),
                Work::Launch(program, dispatch) => {
                    let Some(program) = (program as &dyn Any).downcast_ref::<CudaProgram>() else {
                        return Ok(None);
                    };
                    let (faults, place) = (gpu.faults.addresses(), kernels.len() as u32);
                    let parameter = program.parameters.pack_for_replay(
                        &dispatch,
                        faults,
                        header.address,
                        place,
                    );
                    kernels.extend(program.kernel.iter().cloned());
                    // SAFETY: the parameter was laid out for this kernel.
                    program.with_launch(&dispatch, &parameter, |it| unsafe { chain.launch(it) })
                }
            };
            added.map_err(failed)?;
        }
        let (runnable, kernels, gpu) =
            (chain.finish().map_err(failed)?, kernels.into(), Arc::clone(gpu));
        Ok(Some(Self { runnable, kernels, header, written: Mutex::default(), gpu }))
    }
}

impl Graph for CudaGraph {
    unsafe fn launch(&self, stream: StreamId, slot: Slot, upstream: u64) -> Result<()> {
        let Self { runnable, kernels, gpu, .. } = self;
        gpu.faults.track(slot, kernels, |collected| {
            gpu.on(stream, |stream| {
                let header = ReplayHeader::new(slot, upstream, gpu.faults.addresses());
                let mut written = self.written.lock();
                // Only a fault changes it, and a slot is not used again before its fault is collected.
                if written.take() != Some((header, collected)) {
                    // SAFETY: the memory is as long, and the caller keeps it alive.
                    unsafe { stream.write(self.header.address, &header.0) }?;
                }
                *written = Some((header, collected));
                // SAFETY: the caller's promise.
                unsafe { stream.launch_graph(runnable) }.map_err(|it| gpu.failed(it, 1))
            })
        })
    }
}
