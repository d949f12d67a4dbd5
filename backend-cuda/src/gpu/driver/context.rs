//! A device and a context on it.

use std::{
    ffi::{CStr, c_int},
    marker::PhantomData,
    sync::Arc,
};

use super::{DriverResult, api::*};

/// The numbers of `CUdevice_attribute`.
#[derive(Clone, Copy)]
pub(crate) enum Attribute {
    BlockThreads = 1,
    BlockX,
    BlockY,
    BlockZ,
    GridX,
    GridY,
    GridZ,
    Multiprocessors = 16,
    MultiprocessorThreads = 39,
    Major = 75,
    Minor,
    CooperativeLaunch = 95,
    BlockSharedBytes = 97,
}

/// A share in a device's primary context, the one that `cust`, CUDA's runtime and its libraries use
/// too, or else a context that its owner keeps alive.
pub(crate) struct Context {
    device: c_int,
    pub(crate) raw: Handle,
    is_retained: bool,
}

/// Gives the thread its own context back when it is dropped.
#[must_use]
pub(crate) struct Entered {
    pushed: bool,
    this_thread: PhantomData<*const ()>,
}

impl Entered {
    /// Setting a context replaces the caller's, so that is done only on a thread that has none.
    ///
    /// # Safety
    ///
    /// The context is live.
    unsafe fn new(context: Handle) -> DriverResult<Self> {
        let mut current = Handle(0);
        // SAFETY: the caller vouches for the context.
        unsafe {
            cuCtxGetCurrent(&mut current)?;
            let pushed = current != Handle(0) && current != context;
            if pushed {
                cuCtxPushCurrent_v2(context)?;
            } else if current == Handle(0) {
                cuCtxSetCurrent(context)?;
            }
            Ok(Self { pushed, this_thread: PhantomData })
        }
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        if self.pushed {
            // SAFETY: it has no precondition.
            _ = unsafe { cuCtxPopCurrent_v2(&mut Handle(0)) };
        }
    }
}

/// What `call` writes to its argument.
fn answer<T: Default>(call: impl FnOnce(&mut T) -> DriverResult) -> DriverResult<T> {
    let mut value = T::default();
    call(&mut value).map(|()| value)
}

impl Context {
    /// Starts the driver, and counts its devices.
    pub(crate) fn device_count() -> DriverResult<u32> {
        // SAFETY: they have no precondition.
        Ok(answer(|count| unsafe { cuInit(0).and_then(|()| cuDeviceGetCount(count)) })? as u32)
    }

    /// Opens a device below [`device_count`](Self::device_count).
    pub(crate) fn new(ordinal: u32) -> DriverResult<Arc<Self>> {
        // SAFETY: it has no precondition.
        Self::retain(answer(|device| unsafe { cuDeviceGet(device, ordinal as c_int) })?)
    }

    /// Another share in the context that `cust` has a share in.
    #[cfg(feature = "cust")]
    pub(crate) fn of_cust(context: &cust::context::Context) -> DriverResult<Arc<Self>> {
        // SAFETY: the context is borrowed for longer than the temporary lasts.
        Self::retain(unsafe { Self::borrowed(Handle(context.as_raw() as usize)) }?.device)
    }

    /// # Safety
    ///
    /// The context outlives the result.
    pub(crate) unsafe fn borrowed(raw: Handle) -> DriverResult<Arc<Self>> {
        // SAFETY: the caller vouches for the context.
        let device =
            answer(|it| unsafe { Entered::new(raw).and_then(|_entered| cuCtxGetDevice(it)) })?;
        Ok(Arc::new(Self { device, raw, is_retained: false }))
    }

    fn retain(device: c_int) -> DriverResult<Arc<Self>> {
        // SAFETY: it has no precondition.
        let raw = answer(|raw| unsafe { cuDevicePrimaryCtxRetain(raw, device) })?;
        Ok(Arc::new(Self { device, raw, is_retained: true }))
    }

    /// Makes the context current on this thread, for as long as the result lasts.
    pub(crate) fn enter(&self) -> DriverResult<Entered> {
        // SAFETY: the context is retained, or its owner keeps it.
        unsafe { Entered::new(self.raw) }
    }

    /// Makes a call in this context.
    pub(super) fn within(&self, call: impl FnOnce() -> DriverResult) -> DriverResult {
        self.enter().and_then(|_entered| call())
    }

    /// What a call in this context writes to its argument.
    pub(super) fn make<T: Default>(
        &self,
        call: impl FnOnce(&mut T) -> DriverResult,
    ) -> DriverResult<T> {
        self.enter().and_then(|_entered| answer(call))
    }

    pub(crate) fn name(&self) -> DriverResult<String> {
        let mut name = [0_u8; 256];
        // SAFETY: the buffer is as long as the call is told.
        unsafe { cuDeviceGetName(name.as_mut_ptr(), name.len() as _, self.device)? };
        Ok(CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned())
    }

    pub(crate) fn attribute(&self, which: Attribute) -> DriverResult<u32> {
        // SAFETY: it has no precondition.
        Ok(answer(|it| unsafe { cuDeviceGetAttribute(it, which as c_int, self.device) })? as u32)
    }

    pub(crate) fn total_memory(&self) -> DriverResult<usize> {
        // SAFETY: it has no precondition.
        answer(|bytes| unsafe { cuDeviceTotalMem_v2(bytes, self.device) })
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        if self.is_retained {
            // SAFETY: this gives back the share that `retain` took, and nothing that used it is left.
            _ = unsafe { cuDevicePrimaryCtxRelease_v2(self.device) };
        }
    }
}
