//! A backend that wraps another and counts its launches, on warpsafe's public API alone.

use std::{
    mem::MaybeUninit,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use warpsafe::{
    Backend, Result,
    backend::{AddressSpace, Buffer, Capabilities, Dispatch, LateFault, Outcome, Program, Region},
    ir::Kernel,
};

/// Does what `B` does, and counts the launches.
#[derive(Debug)]
pub struct Counting<B> {
    inner: B,
    launches: Arc<AtomicU64>,
}

impl<B> Counting<B> {
    /// Starts at 0.
    pub fn new(inner: B) -> Self {
        Self { inner, launches: Arc::default() }
    }

    /// How many kernels were launched so far.
    pub fn launches(&self) -> u64 {
        self.launches.load(Ordering::Relaxed)
    }
}

// SAFETY: every call goes to a backend, unchanged.
unsafe impl<B: Backend> Backend for Counting<B> {
    fn capabilities(&self) -> &Capabilities {
        self.inner.capabilities()
    }

    fn allocate(&self, bytes: usize) -> Result<Buffer> {
        self.inner.allocate(bytes)
    }

    fn allocate_mailbox(&self) -> Result<Buffer> {
        self.inner.allocate_mailbox()
    }

    unsafe fn free(&self, buffer: Buffer, bytes: usize) {
        // SAFETY: the caller owes what the inner method asks.
        unsafe { self.inner.free(buffer, bytes) }
    }

    unsafe fn recycle(&self, buffer: Buffer) {
        // SAFETY: the caller owes what the inner method asks.
        unsafe { self.inner.recycle(buffer) }
    }

    fn address_space(&self) -> Option<AddressSpace> {
        self.inner.address_space()
    }

    fn admit(&self, region: Region) -> Result<()> {
        self.inner.admit(region)
    }

    unsafe fn upload(&self, to: Region, from: &[u8]) -> Result<()> {
        // SAFETY: the caller owes what the inner method asks.
        unsafe { self.inner.upload(to, from) }
    }

    unsafe fn download(&self, from: Region, to: &mut [MaybeUninit<u8>]) -> Result<()> {
        // SAFETY: the caller owes what the inner method asks.
        unsafe { self.inner.download(from, to) }
    }

    unsafe fn copy(&self, from: Region, to: Region) -> Result<()> {
        // SAFETY: the caller owes what the inner method asks.
        unsafe { self.inner.copy(from, to) }
    }

    unsafe fn fill(&self, to: Region, byte: u8) -> Result<()> {
        // SAFETY: the caller owes what the inner method asks.
        unsafe { self.inner.fill(to, byte) }
    }

    fn compile(&self, kernel: Arc<Kernel>) -> Result<Box<dyn Program>> {
        let (inner, launches) = (self.inner.compile(kernel)?, self.launches.clone());
        Ok(Box::new(Counted { inner, launches }))
    }

    fn take_faults(&self) -> Result<Vec<LateFault>> {
        self.inner.take_faults()
    }
}

struct Counted {
    inner: Box<dyn Program>,
    launches: Arc<AtomicU64>,
}

impl Program for Counted {
    fn resident_blocks(&self, dynamic_shared_bytes: u32) -> Result<u64> {
        self.inner.resident_blocks(dynamic_shared_bytes)
    }

    unsafe fn launch(&self, dispatch: &Dispatch<'_>) -> Result<Outcome> {
        self.launches.fetch_add(1, Ordering::Relaxed);
        // SAFETY: the caller owes what the inner method asks.
        unsafe { self.inner.launch(dispatch) }
    }
}

#[test]
fn a_view_is_fused_into_one_launch() -> Result<()> {
    use warpsafe::prelude::*;

    let device = Device::new(Counting::new(warpsafe::Cpu::new()?));
    let values = device.upload(&[1, 2, 3])?;
    assert_eq!(device.backend().launches(), 0);
    assert_eq!(values.rev().map(|x| x * 2).to_vec()?, [6, 4, 2]);
    assert_eq!(device.backend().launches(), 1);
    Ok(())
}
