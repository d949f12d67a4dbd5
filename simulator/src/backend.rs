//! The simulator as a backend: its buffers and its programs.

use std::{mem::MaybeUninit, sync::Arc};

use parking_lot::Mutex;
use warpsafe_core::{
    Backend, Error, Finding, FindingKind, Help, Remedy, Report, Result,
    backend::{Buffer, Capabilities, LateFault, Program, Region},
    ir::{Kernel, Language, WARP_SIZE, passes},
};

use crate::{
    Simulator,
    code::Code,
    kept::Kept,
    memory::{Buffers, out_of_memory},
    program::Simulation,
    speed::Speed,
};

/// What a simulator shares with its programs.
#[derive(Default)]
pub(crate) struct State {
    pub(crate) buffers: Buffers,
    pub(crate) warnings: Kept,
    pub(crate) allowed: Kept,
    pub(crate) output: Mutex<String>,
    pub(crate) speed: Mutex<Speed>,
}

impl Simulator {
    pub(crate) fn simulation(&self, mut kernel: Arc<Kernel>) -> Result<Simulation> {
        if self.options.warp_size < WARP_SIZE && kernel.language == Language::Rust {
            passes::pack_narrow_warps(Arc::make_mut(&mut kernel), self.options.warp_size);
        }
        Ok(Simulation {
            code: Code::new(kernel)?,
            options: self.options,
            policy: self.policy.clone(),
            listener: self.listener.clone(),
            coverage: self.coverage.clone(),
            state: self.state.clone(),
        })
    }
}

// SAFETY: the interpreter is safe code that checks every access against its array, and the
// scheduler gives each block that has started a turn until it ends, unless it says that they starve.
unsafe impl Backend for Simulator {
    fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    fn allocate(&self, bytes: usize) -> Result<Buffer> {
        // A host that overcommits grants any size, and kills the process when it is used.
        if bytes as u64 > self.options.buffer_limit {
            return Err(out_of_memory(bytes));
        }
        self.state.buffers.allocate(bytes)
    }

    unsafe fn free(&self, buffer: Buffer, _bytes: usize) {
        self.state.buffers.free(buffer);
    }

    unsafe fn recycle(&self, buffer: Buffer) {
        if let Ok(memory) = self.state.buffers.get(Region { buffer, offset: 0, bytes: 1 }) {
            memory.forget();
        }
    }

    unsafe fn upload(&self, to: Region, from: &[u8]) -> Result<()> {
        self.state.buffers.get(to)?.write(to.offset, from)
    }

    unsafe fn download(&self, from: Region, to: &mut [MaybeUninit<u8>]) -> Result<()> {
        self.state.buffers.get(from)?.read(from.offset, to)
    }

    fn check_written(&self, region: Region, element_size: usize) -> Result<()> {
        let memory = self.state.buffers.get(region)?;
        let mut unwritten =
            memory.unwritten(region.offset..region.offset + region.bytes, element_size);
        let Some(first) = unwritten.next() else { return Ok(()) };
        let len = region.bytes / element_size.max(1);
        let message = format!("nothing wrote element {first} of the {len} that are downloaded");
        let mut finding = Finding::new(FindingKind::UninitRead, message, Vec::new());
        finding.count += unwritten.count() as u64;
        let help = "download only the slice that was written, or start from `zeros`";
        finding.help.push(Help::new(Remedy::Other, help, None));
        Err(Error::Kernel(Report::new("", vec![finding]).completed()))
    }

    unsafe fn copy(&self, from: Region, to: Region) -> Result<()> {
        let (source, target) = (self.state.buffers.get(from)?, self.state.buffers.get(to)?);
        target.copy(to.offset, &source, from.offset..from.offset + from.bytes)
    }

    unsafe fn fill(&self, to: Region, byte: u8) -> Result<()> {
        self.state.buffers.get(to)?.fill(to.offset..to.offset + to.bytes, byte)
    }

    fn compile(&self, kernel: Arc<Kernel>) -> Result<Box<dyn Program>> {
        Ok(Box::new(self.simulation(kernel)?))
    }

    fn take_faults(&self) -> Result<Vec<LateFault>> {
        Ok(Vec::new())
    }
}
