//! Memory that the GPU can reach. With unified addressing, which every 64-bit host has, an address
//! is the same for kernels and for the host.

use std::{ffi::c_int, ptr, sync::Arc};

use super::{Context, DriverResult, Failure, api::*};

/// `CU_POINTER_ATTRIBUTE_DEVICE_POINTER`.
const DEVICE_POINTER: c_int = 3;
/// `CU_MEMHOSTALLOC_DEVICEMAP`.
const MAPPED: u32 = 2;

#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Device,
    /// Page-locked host memory, which copies need not stage and kernels can address.
    Pinned,
}

impl Context {
    /// Whether this context's kernels find a byte at this address.
    pub(crate) fn reaches(&self, address: u64) -> DriverResult<bool> {
        // SAFETY: this attribute is a device address, and the driver only looks `address` up.
        match self.make(|seen| unsafe { cuPointerGetAttribute(seen, DEVICE_POINTER, address) }) {
            Err(Failure { status: Failure::INVALID_VALUE, .. }) => Ok(false),
            seen => Ok(seen? == address),
        }
    }

    /// Allocates memory with unspecified contents, aligned to 256 bytes at least.
    pub(crate) fn allocate(&self, kind: Kind, bytes: usize) -> DriverResult<u64> {
        // SAFETY: they have no precondition.
        self.make(|address| unsafe {
            match kind {
                Kind::Device => cuMemAlloc_v2(address, bytes),
                Kind::Pinned => cuMemHostAlloc(address, bytes, MAPPED),
            }
        })
    }

    /// # Safety
    ///
    /// The address came from [`allocate`](Self::allocate), and no work uses it now or later.
    pub(crate) unsafe fn free(&self, kind: Kind, address: u64) {
        // SAFETY: the caller's promise.
        _ = self.within(|| unsafe {
            match kind {
                Kind::Device => cuMemFree_v2(address),
                Kind::Pinned => cuMemFreeHost(address),
            }
        });
    }
}

/// Memory that is freed when dropped.
pub(crate) struct Memory {
    context: Arc<Context>,
    kind: Kind,
    pub(crate) address: u64,
}

impl Memory {
    pub(crate) fn new(context: &Arc<Context>, kind: Kind, bytes: usize) -> DriverResult<Self> {
        Ok(Self { address: context.allocate(kind, bytes)?, kind, context: Arc::clone(context) })
    }

    /// For the host to use, if it is pinned.
    pub(crate) fn start(&self) -> *mut u8 {
        ptr::with_exposed_provenance_mut(self.address as usize)
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: whoever queued work on the address promised to keep it alive for that work.
        unsafe { self.context.free(self.kind, self.address) };
    }
}
