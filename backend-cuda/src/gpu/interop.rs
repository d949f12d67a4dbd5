//! Sharing a context, a stream and memory with other CUDA code.

use std::{ffi::c_void, sync::Arc};

use cust::memory::{DeviceBuffer, DeviceCopy};
use warpsafe_core::{
    Backend, DeviceSlice, DeviceSliceMut, Element, Error, Loans, Result, backend::AddressSpace,
};

use super::{
    Cuda,
    backend::unavailable,
    driver::{Context, Stream, StreamOwner},
};

/// `CU_STREAM_PER_THREAD`, which is another queue on each thread.
const PER_THREAD: usize = 2;

impl Cuda {
    /// Works in a context of `cust`'s, on a new stream. The context stays alive for as long as this.
    ///
    /// # Errors
    ///
    /// As for [`new`](Self::new).
    pub fn with_context(context: &cust::context::Context) -> Result<Self> {
        Self::open(Context::of_cust(context).map_err(unavailable)?, None)
    }

    /// Works on a stream of `cust`'s, in order with whatever else is queued there. The context and
    /// the stream stay alive for as long as this.
    ///
    /// # Errors
    ///
    /// As for [`new`](Self::new), and [`Error::InvalidOption`] for a stream of another context.
    pub fn with_stream(
        context: &cust::context::Context,
        stream: Arc<cust::stream::Stream>,
    ) -> Result<Self> {
        let (context, raw) = (Context::of_cust(context).map_err(unavailable)?, stream.as_inner());
        // SAFETY: the owner holds the stream, which `cust` created.
        unsafe { Self::on(context, raw.cast(), StreamOwner::Cust { _kept_alive: stream }) }
    }

    /// Works in any `CUcontext`, on a `CUstream` of it. A null stream is the default one.
    ///
    /// # Errors
    ///
    /// As for [`with_stream`](Self::with_stream). A null context and `CU_STREAM_PER_THREAD` are
    /// [`Error::InvalidOption`] too.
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
            let context = Context::borrowed(context.cast()).map_err(unavailable)?;
            Self::on(context, stream, StreamOwner::Caller)
        }
    }

    /// # Safety
    ///
    /// As for [`Stream::shared`].
    unsafe fn on(context: Arc<Context>, raw: *mut c_void, owner: StreamOwner) -> Result<Self> {
        // SAFETY: the caller's promise.
        match unsafe { Stream::shared(&context, raw.cast(), owner) }.map_err(unavailable)? {
            Some(stream) => Self::open(context, Some(stream)),
            None => Err(Error::InvalidOption {
                name: "the stream",
                value: format!("{raw:p}"),
                expected: "a stream of the given context",
            }),
        }
    }

    /// Its `CUcontext`, which lasts at least as long as this.
    pub fn raw_context(&self) -> *mut c_void {
        self.0.context.raw().cast()
    }

    /// Its `CUstream`, which lasts at least as long as this. What you queue there runs in order with
    /// this backend's work, and [`Device::synchronize`](warpsafe_core::Device::synchronize) waits for it.
    pub fn raw_stream(&self) -> *mut c_void {
        self.0.stream.share().cast()
    }
}

/// Lends the buffers of `cust` to a CUDA device, with no copy. This trait is sealed.
///
/// The device's work comes after what `cust`'s streams and synchronous calls have queued so far.
pub trait CustLoans<'env, B>: sealed::Sealed<B> {
    /// A buffer to read.
    ///
    /// # Errors
    ///
    /// [`Error::DeviceMismatch`] if the device is no GPU, and [`Error::InvalidPointer`] if its
    /// context cannot address the buffer.
    fn borrow_buffer<T: Element + DeviceCopy>(
        &self,
        buffer: &'env DeviceBuffer<T>,
    ) -> Result<DeviceSlice<'_, T, B>>;

    /// Like [`borrow_buffer`](Self::borrow_buffer), to write too.
    fn borrow_buffer_mut<T: Element + DeviceCopy>(
        &self,
        buffer: &'env mut DeviceBuffer<T>,
    ) -> Result<DeviceSliceMut<'_, T, B>>;
}

mod sealed {
    pub trait Sealed<B> {}

    impl<B> Sealed<B> for warpsafe_core::Loans<'_, B> {}
}

fn parts<T: DeviceCopy>(buffer: &DeviceBuffer<T>) -> (*mut T, usize) {
    (buffer.as_device_ptr().as_mut_ptr(), buffer.len())
}

impl<'env, B: Backend> CustLoans<'env, B> for Loans<'env, B> {
    fn borrow_buffer<T: Element + DeviceCopy>(
        &self,
        buffer: &'env DeviceBuffer<T>,
    ) -> Result<DeviceSlice<'_, T, B>> {
        // SAFETY: the buffer owns its memory for `'env`, and the caller gets a slice to read.
        unsafe { self.borrow_in(AddressSpace::Cuda, parts(buffer), false) }.map(DeviceSlice::from)
    }

    fn borrow_buffer_mut<T: Element + DeviceCopy>(
        &self,
        buffer: &'env mut DeviceBuffer<T>,
    ) -> Result<DeviceSliceMut<'_, T, B>> {
        // SAFETY: the buffer owns its memory, and is ours alone for `'env`.
        unsafe { self.borrow_in(AddressSpace::Cuda, parts(buffer), true) }
    }
}
