//! A compiled kernel and its launches.

use std::{
    hash::{DefaultHasher, Hasher},
    ptr,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU8, Ordering::Relaxed},
    },
};

use cranelift_codegen::isa::OwnedTargetIsa;
use smallvec::SmallVec;
use warpsafe_core::{
    Report, Result,
    backend::{Dispatch, Outcome, Program, Region},
    ir::{
        Kernel, Storage,
        passes::{self, Vectors},
    },
};

use super::{
    block::{Halt, Worker},
    grid::{Pace, spread_watched},
    scratch::Scratch,
    stall::{MOST_ADDED, Watcher},
};
use crate::{
    abi::Launch,
    codegen::Code,
    plan::{Cut, Graph, Plan, Wait},
};

pub(crate) struct CpuProgram {
    pub(crate) kernel: Arc<Kernel>,
    pub(crate) cuts: Vec<Cut>,
    pub(crate) code: Code,
    scratch_bytes: usize,
    awaits_blocks: bool,
    pace: Pace,
}

impl CpuProgram {
    pub(crate) fn compile(mut kernel: Arc<Kernel>, isa: OwnedTargetIsa) -> Result<Self> {
        kernel.refuse_foreign()?;
        if !Plan::has_groups(&kernel) {
            // In a group, the neighbours of an access are those of the other lanes.
            passes::vectorize(Arc::make_mut(&mut kernel), Vectors::Unaligned);
        }
        let plan = Plan::new(&kernel);
        let code = Code::new(&plan, isa)?;
        let (Graph { cuts, awaits_blocks, .. }, scratch_bytes) =
            (plan.graph, plan.layout.bytes as usize);
        Ok(Self { kernel, cuts, code, scratch_bytes, awaits_blocks, pace: Pace::default() })
    }

    /// What a thread in this state waits for; nothing if it has exited.
    pub(super) fn wait(&self, state: u32) -> Option<Wait> {
        self.cuts.get(state as usize).map(|cut| cut.wait)
    }

    /// A hash of the buffers that the kernel may write.
    ///
    /// # Safety
    ///
    /// They are live, and start at these addresses.
    unsafe fn hash_memory(&self, dispatch: &Dispatch<'_>, addresses: &[u64]) -> u64 {
        let mut hasher = DefaultHasher::new();
        for array in &self.kernel.arrays {
            let Storage::Global { argument, read_only: false, .. } = array.storage else {
                continue;
            };
            let start = addresses[argument as usize] as usize;
            for address in start..start + dispatch.buffers[argument as usize].bytes {
                // SAFETY: the byte is live, and only generated code writes it meanwhile.
                let byte = unsafe { AtomicU8::from_ptr(ptr::with_exposed_provenance_mut(address)) };
                hasher.write_u8(byte.load(Relaxed));
            }
        }
        hasher.finish()
    }
}

impl Program for CpuProgram {
    /// Every other thread of the pool may be busy for as long as the launch lasts. Blocks that wait for
    /// others then get threads of their own.
    fn resident_blocks(&self, _dynamic_shared_bytes: u32) -> Result<u64> {
        Ok(if self.awaits_blocks { rayon::current_num_threads() as u64 } else { 1 })
    }

    fn most_resident_blocks(&self, _dynamic_shared_bytes: u32) -> Result<u64> {
        Ok(if self.awaits_blocks { MOST_ADDED } else { 1 })
    }

    unsafe fn launch(&self, dispatch: &Dispatch<'_>) -> Result<Outcome> {
        let address = |region: &Region| region.buffer.0.wrapping_add(region.offset as u64);
        let addresses: SmallVec<[u64; 32]> = dispatch.buffers.iter().map(address).collect();
        let launch = Launch::new(dispatch, &addresses);
        let scratch_bytes = self.scratch_bytes + dispatch.dynamic_shared_bytes as usize;
        let blocks = dispatch.grid.iter().map(|&size| u64::from(size)).product();
        let scratch = || Scratch::take(scratch_bytes);
        let ending = OnceLock::new();
        let end = |outcome: Result<Outcome>| {
            ending.get_or_init(|| outcome);
            launch.stopped.store(true, Relaxed);
        };
        let goes_on = |result: Result<(), Halt>| {
            let is_ok = result.is_ok();
            if let Err(Halt::Fault(finding)) = result {
                end(Ok(Outcome::Faulted(Report::new(&self.kernel.name, vec![*finding]))));
            }
            is_ok
        };
        if self.awaits_blocks {
            let run = |block: u64, watcher: Watcher<'_, '_>| {
                scratch().map_err(|error| end(Err(error))).is_ok_and(|mut scratch| {
                    // SAFETY: as below.
                    let mut worker = unsafe { Worker::new(self, &launch, &mut scratch) };
                    worker.move_to(block);
                    goes_on(worker.run_block(Some(watcher)))
                })
            };
            // SAFETY: the caller vouches for the buffers.
            spread_watched(blocks, &run, &|| unsafe { self.hash_memory(dispatch, &addresses) });
        } else {
            self.pace.spread(blocks, scratch, |scratch, blocks| {
                // SAFETY: the caller vouches for the arguments, and the scratch has this kernel's size.
                goes_on(unsafe { Worker::new(self, &launch, scratch) }.run_blocks(blocks))
            })?;
        }
        ending.into_inner().unwrap_or(Ok(Outcome::Finished))
    }
}
