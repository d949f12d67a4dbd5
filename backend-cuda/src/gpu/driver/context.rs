//! A device and a context on it.

use std::{
    ffi::{CStr, c_int},
    marker::PhantomData,
    ptr,
    sync::Arc,
};

use cust::sys::{CUcontext, CUdevice, CUdevice_attribute};

use super::{DriverResult, call::call};

/// A share in a device's primary context, the one that `cust`, CUDA's runtime and its libraries use
/// too, or else a context that its owner keeps alive.
pub(crate) struct Context {
    device: CUdevice,
    raw: CUcontext,
    is_retained: bool,
}

/// Gives the thread its own context back when it is dropped.
#[must_use]
pub(super) struct Entered {
    pushed: bool,
    this_thread: PhantomData<*const ()>,
}

impl Entered {
    /// Setting a context replaces the caller's, so that is done only on a thread that has none.
    ///
    /// # Safety
    ///
    /// The context is live.
    unsafe fn new(context: CUcontext) -> DriverResult<Self> {
        let mut current = ptr::null_mut();
        // SAFETY: the pointer is to a local, and the caller vouches for the context.
        unsafe {
            call!(cuCtxGetCurrent(&mut current))?;
            let pushed = !current.is_null() && current != context;
            if pushed {
                call!(cuCtxPushCurrent_v2(context))?;
            } else if current.is_null() {
                call!(cuCtxSetCurrent(context))?;
            }
            Ok(Self { pushed, this_thread: PhantomData })
        }
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        if self.pushed {
            // SAFETY: the pointer is to a temporary.
            let _ = unsafe { call!(cuCtxPopCurrent_v2(&mut ptr::null_mut())) };
        }
    }
}

// SAFETY: see the parent module.
unsafe impl Send for Context {}
// SAFETY: see the parent module.
unsafe impl Sync for Context {}

impl Context {
    /// Starts the driver, and counts its devices.
    pub(crate) fn device_count() -> DriverResult<u32> {
        let mut count = 0;
        // SAFETY: the pointer is to a local.
        unsafe {
            call!(cuInit(0))?;
            call!(cuDeviceGetCount(&mut count))?;
        }
        Ok(count as u32)
    }

    /// Opens a device below [`device_count`](Self::device_count).
    pub(crate) fn new(ordinal: u32) -> DriverResult<Arc<Self>> {
        let mut device = 0;
        // SAFETY: the pointer is to a local.
        unsafe { call!(cuDeviceGet(&mut device, ordinal as c_int))? };
        Self::retain(device)
    }

    /// Another share in the context that `cust` has a share in.
    pub(crate) fn of_cust(context: &cust::context::Context) -> DriverResult<Arc<Self>> {
        // SAFETY: the context is borrowed for longer than the temporary lasts.
        Self::retain(unsafe { Self::borrowed(context.as_raw()) }?.device)
    }

    /// # Safety
    ///
    /// The context outlives the result.
    pub(crate) unsafe fn borrowed(raw: CUcontext) -> DriverResult<Arc<Self>> {
        let mut device = 0;
        // SAFETY: the caller vouches for the context, and the pointer is to a local.
        unsafe {
            let _entered = Entered::new(raw)?;
            call!(cuCtxGetDevice(&mut device))?;
        }
        Ok(Arc::new(Self { device, raw, is_retained: false }))
    }

    fn retain(device: CUdevice) -> DriverResult<Arc<Self>> {
        let mut raw = ptr::null_mut();
        // SAFETY: the pointer is to a local.
        unsafe { call!(cuDevicePrimaryCtxRetain(&mut raw, device))? };
        Ok(Arc::new(Self { device, raw, is_retained: true }))
    }

    pub(crate) fn raw(&self) -> CUcontext {
        self.raw
    }

    /// Makes the context current on this thread, for as long as the result lasts.
    pub(super) fn enter(&self) -> DriverResult<Entered> {
        // SAFETY: the context is retained, or its owner keeps it.
        unsafe { Entered::new(self.raw) }
    }

    pub(crate) fn name(&self) -> DriverResult<String> {
        let mut name = [0_u8; 256];
        // SAFETY: the buffer is as long as the call is told.
        unsafe { call!(cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as _, self.device))? };
        Ok(CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned())
    }

    pub(crate) fn attribute(&self, which: CUdevice_attribute) -> DriverResult<u32> {
        let mut value = 0;
        // SAFETY: the pointer is to a local.
        unsafe { call!(cuDeviceGetAttribute(&mut value, which, self.device))? };
        Ok(value as u32)
    }

    pub(crate) fn total_memory(&self) -> DriverResult<usize> {
        let mut bytes = 0;
        // SAFETY: the pointer is to a local.
        unsafe { call!(cuDeviceTotalMem_v2(&mut bytes, self.device))? };
        Ok(bytes)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        if self.is_retained {
            // SAFETY: this gives back the share that `retain` took, and nothing that used it is left.
            let _ = unsafe { call!(cuDevicePrimaryCtxRelease_v2(self.device)) };
        }
    }
}
