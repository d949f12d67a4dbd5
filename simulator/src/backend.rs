//! The simulator as a backend: its buffers and its programs.

use std::{
    mem::MaybeUninit,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use parking_lot::{Mutex, RwLock};
use rustc_hash::FxHashMap;
use warpsafe_core::{
    Backend, Error, Result,
    backend::{Buffer, Capabilities, LateFault, Program, Region},
    ir::Kernel,
};

use crate::{
    Simulator,
    code::Code,
    kept::Kept,
    memory::{Memory, out_of_memory},
    program::Simulation,
};

/// What a simulator shares with its programs.
#[derive(Default)]
pub(crate) struct State {
    buffers: RwLock<FxHashMap<Buffer, Arc<Memory>>>,
    allocations: AtomicU64,
    pub(crate) warnings: Kept,
    pub(crate) allowed: Kept,
    pub(crate) output: Mutex<String>,
}

impl State {
    /// The memory that holds a region.
    pub(crate) fn memory(&self, region: Region) -> Result<Arc<Memory>> {
        if region.bytes == 0 {
            return Memory::new(0).map(Arc::new);
        }
        let end = region.offset.saturating_add(region.bytes);
        let memory = self.buffers.read().get(&region.buffer).cloned();
        memory.filter(|memory| end <= memory.len()).ok_or_else(|| Error::Driver {
            call: "finding a buffer of the simulator",
            message: format!("{region:?} is not inside a live buffer"),
        })
    }
}

// SAFETY: the interpreter is safe code that checks every access against its array, and the
// scheduler gives each block that has started a turn until it ends.
unsafe impl Backend for Simulator {
    fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    fn allocate(&self, bytes: usize) -> Result<Buffer> {
        // A host that overcommits grants any size, and kills the process when it is used.
        if bytes as u64 > self.options.buffer_limit {
            return Err(out_of_memory(bytes));
        }
        let memory = Arc::new(Memory::new(bytes)?);
        let buffer = Buffer(self.state.allocations.fetch_add(1, Relaxed) + 1);
        self.state.buffers.write().insert(buffer, memory);
        Ok(buffer)
    }

    unsafe fn free(&self, buffer: Buffer, _bytes: usize) {
        self.state.buffers.write().remove(&buffer);
    }

    unsafe fn recycle(&self, buffer: Buffer) {
        if let Ok(memory) = self.state.memory(Region { buffer, offset: 0, bytes: 1 }) {
            memory.forget();
        }
    }

    unsafe fn upload(&self, to: Region, from: &[u8]) -> Result<()> {
        self.state.memory(to).map(|memory| memory.write(to.offset, from))
    }

    unsafe fn download(&self, from: Region, to: &mut [MaybeUninit<u8>]) -> Result<()> {
        self.state.memory(from).map(|memory| memory.read(from.offset, to))
    }

    unsafe fn copy(&self, from: Region, to: Region) -> Result<()> {
        let (source, target) = (self.state.memory(from)?, self.state.memory(to)?);
        target.copy(to.offset, &source, from.offset..from.offset + from.bytes);
        Ok(())
    }

    unsafe fn fill(&self, to: Region, byte: u8) -> Result<()> {
        self.state.memory(to).map(|memory| memory.fill(to.offset..to.offset + to.bytes, byte))
    }

    fn compile(&self, kernel: Arc<Kernel>) -> Result<Box<dyn Program>> {
        Ok(Box::new(Simulation {
            code: Code::new(kernel)?,
            options: self.options,
            policy: self.policy.clone(),
            listener: self.listener.clone(),
            coverage: self.coverage.clone(),
            state: self.state.clone(),
        }))
    }

    fn take_faults(&self) -> Result<Vec<LateFault>> {
        Ok(Vec::new())
    }
}
