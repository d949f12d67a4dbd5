//! A device and its primary context.

use std::{
    ffi::{CStr, c_int},
    ptr,
    sync::Arc,
};

use cust::sys::{CUcontext, CUdevice, CUdevice_attribute};

use super::{DriverResult, call::call};

/// A share in a device's primary context, the one that CUDA's runtime and libraries use too.
pub(crate) struct Context {
    device: CUdevice,
    raw: CUcontext,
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
        let (mut device, mut raw) = (0, ptr::null_mut());
        // SAFETY: the pointers are to locals.
        unsafe {
            call!(cuDeviceGet(&mut device, ordinal as c_int))?;
            call!(cuDevicePrimaryCtxRetain(&mut raw, device))?;
        }
        Ok(Arc::new(Self { device, raw }))
    }

    /// Makes the context current on this thread. Other code may have changed that since last time.
    pub(super) fn enter(&self) -> DriverResult {
        // SAFETY: the context is retained.
        unsafe { call!(cuCtxSetCurrent(self.raw)) }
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
        // SAFETY: this gives back the share that `new` took, and nothing that used it is left.
        let _ = unsafe { call!(cuDevicePrimaryCtxRelease_v2(self.device)) };
    }
}
