//! Sharing a context and a stream with other CUDA code.

use std::{ffi::c_void, sync::Arc};

use warpsafe_core::{Error, Result};

use super::{
    Cuda,
    backend::unavailable,
    driver::{Context, Handle, Owner, Stream},
};

/// `CU_STREAM_PER_THREAD`, which is another queue on each thread.
const PER_THREAD: usize = 2;

impl Cuda {
    /// Works in any `CUcontext`, on a `CUstream` of it. A null stream is the default one.
    ///
    /// # Errors
    ///
    /// As for [`new`](Self::new), and [`Error::InvalidOption`] for a null context, a stream of
    /// another context and `CU_STREAM_PER_THREAD`.
    ///
    /// # Safety
    ///
    /// Both outlive this backend, which is until its device and all its vectors are dropped.
    pub unsafe fn from_raw(context: *mut c_void, stream: *mut c_void) -> Result<Self> {
        let refuse = |name, value: &str, expected| {
            Err(Error::InvalidOption { name, value: value.into(), expected })
        };
        if context.is_null() {
            return refuse("the context", "null", "a `CUcontext`");
        } else if stream.addr() == PER_THREAD {
            return refuse("the stream", "CU_STREAM_PER_THREAD", "one queue for all threads");
        }
        // SAFETY: the caller keeps both alive.
        unsafe {
            let context = Context::borrowed(Handle(context as usize)).map_err(unavailable)?;
            Self::on(context, stream, Box::new(()))
        }
    }

    /// # Safety
    ///
    /// As for [`Stream::shared`].
    pub(super) unsafe fn on(context: Arc<Context>, raw: *mut c_void, owner: Owner) -> Result<Self> {
        // SAFETY: the caller's promise.
        match unsafe { Stream::shared(&context, Handle(raw as usize), owner) }
            .map_err(unavailable)?
        {
            Some(stream) => Self::open(context, Some(stream)),
            None => Err(Error::InvalidOption {
                name: "the stream",
                value: format!("{raw:p}"),
                expected: "a stream of the given context",
            }),
        }
    }

    /// How many GPUs the driver shows. With no driver there is none.
    pub fn count() -> u32 {
        Context::device_count().unwrap_or(0)
    }

    /// Runs `work` with this context current, for a library that takes the thread's.
    #[doc(hidden)]
    pub fn while_current<R>(&self, work: impl FnOnce() -> Result<R>) -> Result<R> {
        let _entered = self.0.context.enter()?;
        work()
    }

    /// Its `CUcontext`, which lasts at least as long as this.
    pub fn raw_context(&self) -> *mut c_void {
        self.0.context.raw.0 as *mut c_void
    }

    /// Its main `CUstream`, which lasts at least as long as this. What you queue there runs in order with
    /// that stream's work, and [`Device::synchronize`](warpsafe_core::Device::synchronize) waits for it.
    pub fn raw_stream(&self) -> *mut c_void {
        self.0.stream.share().0 as *mut c_void
    }
}
