//! Sharing a context, a stream and memory with `cust`.

use std::sync::Arc;

use cust::memory::{DeviceBuffer, DeviceCopy};
use warpsafe_core::{
    Backend, DeviceSlice, DeviceSliceMut, Element, Loans, Result, backend::AddressSpace,
};

use super::{Cuda, backend::unavailable, driver::Context};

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
    /// As for [`new`](Self::new), and [`InvalidOption`](warpsafe_core::Error::InvalidOption) for a stream of another context.
    pub fn with_stream(
        context: &cust::context::Context,
        stream: Arc<cust::stream::Stream>,
    ) -> Result<Self> {
        let (context, raw) = (Context::of_cust(context).map_err(unavailable)?, stream.as_inner());
        // SAFETY: the owner holds the stream, which `cust` created.
        unsafe { Self::on(context, raw.cast(), Box::new(stream)) }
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
    /// [`DeviceMismatch`](warpsafe_core::Error::DeviceMismatch) if the device is no GPU, and [`InvalidPointer`](warpsafe_core::Error::InvalidPointer) if its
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
