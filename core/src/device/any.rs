//! A backend that is chosen at run time.

use std::{any::Any, fmt, mem::MaybeUninit, sync::Arc};

use crate::{
    Backend, Result,
    backend::{AddressSpace, Buffer, Capabilities, LateFault, Program, Region},
    ir::Kernel,
};

/// Any backend, chosen at run time. It is the default for [`Device`](crate::Device) and
/// [`DeviceVec`](crate::DeviceVec).
pub struct AnyBackend(Box<dyn Backend>);

impl AnyBackend {
    /// Forgets a backend's type.
    pub fn new(backend: impl Backend) -> Self {
        Self(Box::new(backend))
    }

    /// The backend, if it is a `B`.
    pub fn downcast_ref<B: Backend>(&self) -> Option<&B> {
        (&*self.0 as &dyn Any).downcast_ref()
    }
}

impl fmt::Debug for AnyBackend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("AnyBackend").field(&self.capabilities().name).finish()
    }
}

// SAFETY: every call goes to a backend that keeps the trait's promises.
unsafe impl Backend for AnyBackend {
    fn capabilities(&self) -> &Capabilities {
        self.0.capabilities()
    }

    fn allocate(&self, bytes: usize) -> Result<Buffer> {
        self.0.allocate(bytes)
    }

    fn allocate_mailbox(&self) -> Result<Buffer> {
        self.0.allocate_mailbox()
    }

    unsafe fn free(&self, buffer: Buffer, bytes: usize) {
        // SAFETY: the caller owes what the inner method asks.
        unsafe { self.0.free(buffer, bytes) }
    }

    unsafe fn recycle(&self, buffer: Buffer) {
        // SAFETY: the caller owes what the inner method asks.
        unsafe { self.0.recycle(buffer) }
    }

    fn address_space(&self) -> Option<AddressSpace> {
        self.0.address_space()
    }

    fn admit(&self, region: Region) -> Result<()> {
        self.0.admit(region)
    }

    unsafe fn upload(&self, to: Region, from: &[u8]) -> Result<()> {
        // SAFETY: the caller owes what the inner method asks.
        unsafe { self.0.upload(to, from) }
    }

    unsafe fn download(&self, from: Region, to: &mut [MaybeUninit<u8>]) -> Result<()> {
        // SAFETY: the caller owes what the inner method asks.
        unsafe { self.0.download(from, to) }
    }

    fn check_written(&self, region: Region, element_size: usize) -> Result<()> {
        self.0.check_written(region, element_size)
    }

    unsafe fn copy(&self, from: Region, to: Region) -> Result<()> {
        // SAFETY: the caller owes what the inner method asks.
        unsafe { self.0.copy(from, to) }
    }

    unsafe fn fill(&self, to: Region, byte: u8) -> Result<()> {
        // SAFETY: the caller owes what the inner method asks.
        unsafe { self.0.fill(to, byte) }
    }

    fn compile(&self, kernel: Arc<Kernel>) -> Result<Box<dyn Program>> {
        self.0.compile(kernel)
    }

    fn take_faults(&self) -> Result<Vec<LateFault>> {
        self.0.take_faults()
    }
}
