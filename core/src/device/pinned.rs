//! Host memory that a device copies to and from while the host goes on.

use std::{fmt, marker::PhantomData, ops::RangeBounds, ptr, slice, sync::Arc};

use crate::{
    Backend, Device, Element, Error, Result, SliceArg, SliceMutArg,
    element::{bytes_of, check_shareable, normalize},
    resolve_range,
    runtime::{Allocation, Owned, Span, on_host},
};

/// Elements in the host's memory, pinned so that one device copies them with no help from the host.
///
/// A copy only queues work. [`read`](Self::read) and [`write`](Self::write) wait for the copies that
/// use their range, and so does dropping the vector. Faults mark it like a
/// [`DeviceVec`](crate::DeviceVec). Elements with a `bool` or with padding need the host's help, so
/// their copies block. Those with an enum cannot be pinned.
pub struct PinnedVec<T> {
    allocation: Owned,
    len: usize,
    element: PhantomData<T>,
}

impl<B: Backend> Device<B> {
    /// A pinned vector of `len` elements whose bytes are all zero. It is slow to make, so keep it.
    ///
    /// ```
    /// # fn round_trip(device: &warpsafe_core::Device) -> warpsafe_core::Result<()> {
    /// let (mut host, mut values) = (device.pinned::<u32>(4)?, device.zeros(2)?);
    /// host.write(..2)?.copy_from_slice(&[1, 2]);
    /// host.upload_to(..2, &mut values)?;
    /// host.download_from(2.., &values)?;
    /// assert_eq!(host.read(..)?, [1, 2, 1, 2]);
    /// # Ok(())
    /// # }
    /// ```
    pub fn pinned<T: Element>(&self, len: usize) -> Result<PinnedVec<T>> {
        check_shareable::<T>()?;
        let bytes = len as u128 * size_of::<T>() as u128;
        let allocation = Owned::new(Allocation::pinned(self.runtime(), bytes, align_of::<T>())?);
        Ok(PinnedVec { allocation, len, element: PhantomData })
    }
}

impl<T: Element> PinnedVec<T> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there is no element.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub(super) fn span(&self, range: impl RangeBounds<usize>) -> Result<Span> {
        Ok(Span::new(
            T::LAYOUT,
            Arc::clone(&self.allocation),
            resolve_range(range, self.len)?,
            self.len,
        ))
    }

    /// The span of a range, if the `argument` is as long and of the same device.
    fn beside(
        &self,
        range: impl RangeBounds<usize>,
        argument: &'static str,
        other: &Span,
    ) -> Result<Span> {
        self.allocation.runtime.check_home(argument, other)?;
        match self.span(range)? {
            span if span.len == other.len => Ok(span),
            span => Err(Error::LengthMismatch { argument, expected: span.len, found: other.len }),
        }
    }

    fn start(span: &Span) -> *mut T {
        if span.region.bytes == 0 { ptr::dangling_mut() } else { on_host(span.region).cast() }
    }

    /// Some elements, once the copies to them have run.
    ///
    /// # Errors
    ///
    /// [`Error::RangeOutOfBounds`], and the fault that marks the vector, if any.
    pub fn read(&self, range: impl RangeBounds<usize>) -> Result<&[T]> {
        let span = self.span(range)?;
        self.allocation.runtime.check_pinned(&span, false)?;
        // SAFETY: the elements are valid, and a copy to them would need `&mut self`.
        Ok(unsafe { slice::from_raw_parts(Self::start(&span), span.len) })
    }

    /// Like [`read`](Self::read), to write, once the copies from them have run too.
    pub fn write(&mut self, range: impl RangeBounds<usize>) -> Result<&mut [T]> {
        let span = self.span(range)?;
        self.allocation.runtime.check_pinned(&span, true)?;
        // SAFETY: the elements are valid, and any copy would need `self`.
        Ok(unsafe { slice::from_raw_parts_mut(Self::start(&span), span.len) })
    }

    /// Queues a copy of a range to an equally long vector or slice on the device.
    pub fn upload_to(&self, range: impl RangeBounds<usize>, to: impl SliceMutArg<T>) -> Result<()> {
        let (runtime, to) = (&self.allocation.runtime, to.untyped().to_span()?);
        let bounds = resolve_range(range, self.len)?;
        let from = self.beside(bounds.clone(), "to", &to)?;
        // SAFETY: they are as long, and each is borrowed as it is used.
        unsafe {
            match T::LAYOUT.is_padded() {
                true => runtime.upload(&to, &bytes_of(self.read(bounds)?)),
                false => runtime.copy(&from, &to),
            }
        }
    }

    /// Queues a copy to a range from an equally long vector or slice on the device.
    pub fn download_from(
        &mut self,
        range: impl RangeBounds<usize>,
        from: impl SliceArg<T>,
    ) -> Result<()> {
        let (runtime, from) = (&self.allocation.runtime, from.untyped().0.to_span()?);
        let to = self.beside(range, "from", &from)?;
        if !T::LAYOUT.has_bools() {
            // SAFETY: they are as long, each is borrowed as it is used, and any bytes are elements.
            return unsafe { runtime.copy(&from, &to) };
        }
        // The host must never see a `bool` that is neither true nor false.
        let mut bytes = runtime.bytes_of(&from)?;
        normalize(T::LAYOUT, &mut bytes);
        runtime.overwrite(&to, || {
            runtime.wait_for_pinned(&to, true)?;
            // SAFETY: they are as long, and no copy uses the range.
            unsafe { Self::start(&to).cast::<u8>().copy_from(bytes.as_ptr(), bytes.len()) };
            Ok(())
        })
    }

    /// Makes the vector readable after a fault, with whatever was copied to it.
    pub fn clear_fault(&mut self) {
        self.allocation.runtime.clear_fault(&self.allocation);
    }
}

impl<T> fmt::Debug for PinnedVec<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, device) = (std::any::type_name::<T>(), self.allocation.runtime.name());
        write!(f, "[{name}; {}] pinned for {device}", self.len)
    }
}
