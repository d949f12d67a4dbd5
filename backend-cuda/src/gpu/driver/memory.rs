//! Memory that the GPU can reach.

use std::{ptr, sync::Arc};

use cust::sys::{CU_MEMHOSTALLOC_DEVICEMAP, CUpointer_attribute};

use super::{Context, DriverResult, call::call};

impl Context {
    /// Whether this context's kernels find a byte at this address.
    pub(crate) fn reaches(&self, address: u64) -> DriverResult<bool> {
        let _entered = self.enter()?;
        let (mut seen, which) = (0_u64, CUpointer_attribute::CU_POINTER_ATTRIBUTE_DEVICE_POINTER);
        // SAFETY: this attribute is a device address, and the driver only looks `address` up.
        match unsafe { call!(cuPointerGetAttribute((&raw mut seen).cast(), which, address)) } {
            Err(failure) if failure.is_invalid_value() => Ok(false),
            result => result.map(|()| seen == address),
        }
    }

    /// Allocates device memory, aligned to 256 bytes at least.
    pub(crate) fn allocate(&self, bytes: usize) -> DriverResult<u64> {
        let _entered = self.enter()?;
        let mut address = 0;
        // SAFETY: the pointer is to a local.
        unsafe { call!(cuMemAlloc_v2(&mut address, bytes))? };
        Ok(address)
    }

    /// # Safety
    ///
    /// The address came from [`allocate`](Self::allocate), and no work uses it now or later.
    pub(crate) unsafe fn free(&self, address: u64) {
        // SAFETY: the caller's promise.
        let _ = self.enter().and_then(|_entered| unsafe { call!(cuMemFree_v2(address)) });
    }
}

/// Device memory that is freed when dropped.
pub(crate) struct DeviceMemory {
    context: Arc<Context>,
    pub(crate) address: u64,
}

impl DeviceMemory {
    pub(crate) fn new(context: &Arc<Context>, bytes: usize) -> DriverResult<Self> {
        Ok(Self { address: context.allocate(bytes)?, context: Arc::clone(context) })
    }
}

impl Drop for DeviceMemory {
    fn drop(&mut self) {
        // SAFETY: whoever queued work on the address promised to keep it alive for that work.
        unsafe { self.context.free(self.address) };
    }
}

/// Page-locked host memory, which copies need not stage. With unified addressing, which every
/// 64-bit host has, kernels find it at the same address.
pub(crate) struct PinnedMemory {
    context: Arc<Context>,
    pub(crate) address: u64,
}

impl PinnedMemory {
    /// Allocates `bytes` with unspecified contents, aligned for any number.
    pub(crate) fn new(context: &Arc<Context>, bytes: usize) -> DriverResult<Self> {
        let _entered = context.enter()?;
        let mut start = ptr::null_mut();
        // SAFETY: the pointer is to a local.
        unsafe { call!(cuMemHostAlloc(&mut start, bytes, CU_MEMHOSTALLOC_DEVICEMAP))? };
        Ok(Self { context: Arc::clone(context), address: start.expose_provenance() as u64 })
    }

    pub(crate) fn start(&self) -> *mut u8 {
        ptr::with_exposed_provenance_mut(self.address as usize)
    }
}

impl Drop for PinnedMemory {
    fn drop(&mut self) {
        let _entered = self.context.enter();
        // SAFETY: whoever queued work on the memory promised to keep it alive for that work.
        let _ = unsafe { call!(cuMemFreeHost(self.start().cast())) };
    }
}
