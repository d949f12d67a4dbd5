//! A simulator for the library's own kernels, which must not even cause a warning.

use std::{mem::MaybeUninit, sync::Arc};

use warpsafe::{
    AnyBackend, Backend, Device, Error, Result, Simulator,
    backend::{Buffer, Capabilities, LateFault, Program, Region},
    ir::Kernel,
};

/// A simulator whose next download or synchronize fails after a warning.
pub(crate) struct Watched {
    simulator: Arc<Simulator>,
    /// What kernels are traced for.
    pub(crate) capabilities: Capabilities,
    /// Sees each kernel before it is compiled, and may change it.
    pub(crate) edit: Box<dyn Fn(&mut Kernel) + Send + Sync>,
    pub(crate) compile: Compile,
}

type Compile = fn(&Arc<Simulator>, Arc<Kernel>) -> Result<Box<dyn Program>>;

impl Watched {
    pub(crate) fn new(simulator: Simulator) -> Self {
        Self {
            capabilities: simulator.capabilities().clone(),
            simulator: Arc::new(simulator),
            edit: Box::new(|_| {}),
            compile: |simulator, kernel| simulator.compile(kernel),
        }
    }

    pub(crate) fn device(self) -> Device {
        Device::new(AnyBackend::new(self))
    }

    fn refuse_warnings(&self) -> Result<()> {
        self.simulator.take_warnings().pop().map_or(Ok(()), |report| Err(Error::Kernel(report)))
    }
}

// SAFETY: every call goes to the simulator, which runs any IR and checks each access.
unsafe impl Backend for Watched {
    fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    fn allocate(&self, bytes: usize) -> Result<Buffer> {
        self.simulator.allocate(bytes)
    }

    unsafe fn free(&self, buffer: Buffer, bytes: usize) {
        // SAFETY: the caller owes what the inner method asks.
        unsafe { self.simulator.free(buffer, bytes) }
    }

    unsafe fn recycle(&self, buffer: Buffer) {
        // SAFETY: the caller owes what the inner method asks.
        unsafe { self.simulator.recycle(buffer) }
    }

    unsafe fn upload(&self, to: Region, from: &[u8]) -> Result<()> {
        // SAFETY: the caller owes what the inner method asks.
        unsafe { self.simulator.upload(to, from) }
    }

    unsafe fn download(&self, from: Region, to: &mut [MaybeUninit<u8>]) -> Result<()> {
        self.refuse_warnings()?;
        // SAFETY: the caller owes what the inner method asks.
        unsafe { self.simulator.download(from, to) }
    }

    fn check_written(&self, region: Region, element_size: usize) -> Result<()> {
        self.simulator.check_written(region, element_size)
    }

    unsafe fn copy(&self, from: Region, to: Region) -> Result<()> {
        // SAFETY: the caller owes what the inner method asks.
        unsafe { self.simulator.copy(from, to) }
    }

    unsafe fn fill(&self, to: Region, byte: u8) -> Result<()> {
        // SAFETY: the caller owes what the inner method asks.
        unsafe { self.simulator.fill(to, byte) }
    }

    fn compile(&self, mut kernel: Arc<Kernel>) -> Result<Box<dyn Program>> {
        (self.edit)(Arc::make_mut(&mut kernel));
        (self.compile)(&self.simulator, kernel)
    }

    fn take_faults(&self) -> Result<Vec<LateFault>> {
        self.refuse_warnings()?;
        self.simulator.take_faults()
    }
}
