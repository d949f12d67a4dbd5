//! The backend: its options and its buffers.

use std::{
    fmt,
    mem::MaybeUninit,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use parking_lot::{Mutex, RwLock};
use rustc_hash::FxHashMap;
use warpsafe_core::{
    Backend, Error, Report, Result,
    backend::{Buffer, Capabilities, LateFault, Program, Region, TileShape},
    ir::Kernel,
};

use crate::{
    memory::{Memory, NAME, out_of_memory},
    program::Simulation,
};

/// A backend that runs kernels on the host and reports their races and other bugs.
///
/// A launch that has an error fails with [`Error::Kernel`]. The same launch gives the same report
/// on every run.
///
/// ```
/// use warpsafe_simulator::Simulator;
///
/// let thorough = Simulator::default().schedules(20).seed(7);
/// assert!(thorough.take_warnings().is_empty());
/// ```
pub struct Simulator {
    capabilities: Capabilities,
    options: Options,
    state: Arc<State>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Options {
    pub(crate) resident_blocks: u32,
    pub(crate) seed: u64,
    pub(crate) schedules: Option<u32>,
    pub(crate) step_limit: u64,
    buffer_limit: u64,
}

/// What a simulator shares with its programs.
#[derive(Default)]
pub(crate) struct State {
    buffers: RwLock<FxHashMap<Buffer, Arc<Memory>>>,
    allocations: AtomicU64,
    warnings: Mutex<Vec<Report>>,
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

    /// Keeps a report, unless one of the same lines is kept already.
    pub(crate) fn warn(&self, report: Report) {
        let lines = |report: &Report| -> Vec<_> {
            report.findings().iter().map(|finding| finding.sites.clone()).collect()
        };
        let new = lines(&report);
        let mut warnings = self.warnings.lock();
        if !warnings.iter().any(|old| old.kernel() == report.kernel() && lines(old) == new) {
            warnings.push(report);
        }
    }
}

impl Default for Simulator {
    fn default() -> Self {
        let mut capabilities = Capabilities::new(NAME, TileShape::Wide);
        capabilities.native_atomic = |_, _| true;
        let options = Options {
            resident_blocks: 64,
            seed: 0,
            schedules: None,
            step_limit: 1_000_000_000,
            buffer_limit: 16 << 30,
        };
        Self { capabilities, options, state: Arc::default() }
    }
}

impl Simulator {
    /// The shape of block that device-wide algorithms use. The default is a GPU's,
    /// [`TileShape::Wide`].
    #[must_use]
    pub fn tile_shape(mut self, shape: TileShape) -> Self {
        self.capabilities.tile_shape = shape;
        self
    }

    /// How many blocks can run at once: 64 by default, and at least 1. A kernel that needs more
    /// to make progress deadlocks.
    #[must_use]
    pub fn resident_blocks(mut self, blocks: u32) -> Self {
        self.options.resident_blocks = blocks.max(1);
        self
    }

    /// The seed of the random [`schedules`](Self::schedules), 0 by default.
    #[must_use]
    pub fn seed(mut self, seed: u64) -> Self {
        self.options.seed = seed;
        self
    }

    /// Runs each kernel that uses the result of an atomic under this many schedules, at least 1:
    /// ascending, descending, then random ones. Memory keeps the result of the first.
    ///
    /// The default is two for your kernels and one for the library's.
    #[must_use]
    pub fn schedules(mut self, schedules: u32) -> Self {
        self.options.schedules = Some(schedules.max(1));
        self
    }

    /// Reports an endless loop after this many steps in which no block finishes; 10⁹ by default.
    /// A step is one instruction of a warp, or one access of a thread.
    #[must_use]
    pub fn step_limit(mut self, steps: u64) -> Self {
        self.options.step_limit = steps;
        self
    }

    /// The size of the largest buffer, 16 GiB by default. The host needs twice a buffer's size.
    #[must_use]
    pub fn buffer_limit(mut self, bytes: u64) -> Self {
        self.options.buffer_limit = bytes;
        self
    }

    /// The reports, since the last call, of launches that had warnings but no error. Repeats of
    /// a report are left out.
    pub fn take_warnings(&self) -> Vec<Report> {
        std::mem::take(&mut self.state.warnings.lock())
    }
}

impl fmt::Debug for Simulator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Simulator")
            .field("tile_shape", &self.capabilities.tile_shape)
            .field("options", &self.options)
            .finish_non_exhaustive()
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
        Ok(Box::new(Simulation::new(kernel, self.options, self.state.clone())?))
    }

    fn synchronize(&self) -> Result<Vec<LateFault>> {
        Ok(Vec::new())
    }
}
