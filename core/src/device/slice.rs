//! Parts of a vector, and the transfers to and from them.

use std::{fmt, marker::PhantomData, ops::RangeBounds, ptr, slice, sync::Arc};

use super::untyped::{AnySlice, Bounds, bounds_of, range_of};
use crate::{
    AnyBackend, Backend, Device, DeviceVec, Element, Error, Grid, Result, Thread,
    element::{bytes_of, decoded},
    kernel,
    runtime::Span,
};

/// A part of a [`DeviceVec`]: a kernel's `&[T]`, and a view for the algorithms.
///
/// Slicing never fails by itself. A range that was out of bounds is the error of whatever uses
/// the slice.
pub struct DeviceSlice<'a, T, B = AnyBackend> {
    vector: &'a DeviceVec<T, B>,
    bounds: Bounds,
}

impl<T, B> Clone for DeviceSlice<'_, T, B> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, B> Copy for DeviceSlice<'_, T, B> {}

impl<'a, T: Element, B: Backend> DeviceSlice<'a, T, B> {
    pub(crate) fn whole(vector: &'a DeviceVec<T, B>) -> Self {
        Self { vector, bounds: Ok((0, vector.len())) }
    }

    #[inline]
    pub(crate) fn untyped(self) -> AnySlice<'a> {
        let Self { vector, bounds } = self;
        AnySlice {
            allocation: &vector.allocation,
            bounds,
            vector_len: vector.len(),
            item: T::LAYOUT,
        }
    }

    pub(crate) fn to_span(self) -> Result<Span> {
        self.untyped().to_span()
    }

    /// The device that it lives on.
    pub fn device(self) -> &'a Device<B> {
        self.vector.device()
    }

    /// The number of elements, or the error of a range out of bounds.
    pub fn checked_len(self) -> Result<usize> {
        range_of(self.bounds).map(|range| range.end - range.start)
    }

    /// A part of this part.
    #[must_use]
    pub fn slice(self, range: impl RangeBounds<usize>) -> Self {
        Self { bounds: bounds_of(range, self.bounds), ..self }
    }

    fn element(self, index: usize) -> Result<Self> {
        match self.checked_len()? {
            len if index < len => Ok(self.slice(index..=index)),
            len => Err(Error::IndexOutOfBounds { index, len }),
        }
    }

    /// Waits until it is known whether a fault has marked the vector, and gives that fault.
    pub fn check(self) -> Result<()> {
        let span = self.to_span()?;
        span.allocation.runtime.check(&span)
    }

    /// Whether it is known, with no wait, that no fault has marked the vector or will.
    #[doc(hidden)]
    pub fn is_known_sound(self) -> bool {
        self.to_span().is_ok_and(|span| span.allocation.is_sure())
    }

    /// Downloads one element.
    pub fn get(self, index: usize) -> Result<T> {
        Ok(self.element(index)?.to_vec()?[0])
    }

    /// Downloads the elements, once the work so far is done.
    pub fn to_vec(self) -> Result<Vec<T>> {
        let mut values = Vec::<T>::new();
        if const { T::LAYOUT.has_enums } {
            let mut bytes = Vec::<u8>::new();
            let room = &mut |len| {
                values
                    .try_reserve_exact(len)
                    .and(bytes.try_reserve_exact(len * T::DEVICE_SIZE))
                    .ok()?;
                Some(bytes.as_mut_ptr())
            };
            // SAFETY: the `Vec` has room for the device's bytes, which the download writes.
            let len = unsafe {
                self.untyped().download(room).inspect(|len| bytes.set_len(len * T::DEVICE_SIZE))?
            };
            values.extend(decoded::<T>(&bytes, len));
        } else {
            let room =
                &mut |len| values.try_reserve_exact(len).ok().map(|()| values.as_mut_ptr().cast());
            // SAFETY: the same, and with no enums, once `bool`s are normalised any bytes are valid elements.
            unsafe {
                let len = self.untyped().download(room)?;
                values.set_len(len);
            }
        }
        Ok(values)
    }

    /// Downloads the elements into as many on the host. After a fault those are untouched.
    pub fn copy_to_host(self, values: &mut [T]) -> Result<()> {
        let span = self.untyped().span_of("values", values.len())?;
        if T::LAYOUT.has_enums || T::LAYOUT.has_bools() {
            // A download that failed half way could leave a `bool` that is neither true nor false.
            values.copy_from_slice(&self.to_vec()?);
            return Ok(());
        }
        let (start, bytes) = (values.as_mut_ptr().cast(), span.region.bytes);
        // SAFETY: the values are as long as the span, which this slice borrows. A download writes
        // only initialised bytes, and any of those are valid elements.
        unsafe { span.allocation.runtime.download(&span, slice::from_raw_parts_mut(start, bytes)) }
    }

    /// Where the first element lies, for other code to read: on CUDA a device pointer, and on the CPU
    /// an ordinary one. It waits for the work so far.
    ///
    /// The pointer is good until the vector is dropped or resized, and your own work on it must end
    /// by then, unless it is queued on the device's stream. Kernels take any nonzero `bool` as true,
    /// so one that nothing has written may be neither 0 nor 1.
    ///
    /// # Errors
    ///
    /// [`Error::NoPointers`] in the simulator, and the fault that marks the vector, if any.
    pub fn as_ptr(self) -> Result<*const T> {
        let span = self.to_span()?;
        let Span { allocation, region, .. } = &span;
        allocation.runtime.address_space()?;
        allocation.runtime.refuse_in_recording("a pointer")?;
        allocation.runtime.wait()?;
        allocation.runtime.check(&span)?;
        Ok(match region.buffer.0 as usize + region.offset {
            0 => ptr::dangling(),
            address => ptr::with_exposed_provenance(address),
        })
    }
}

/// A part of a [`DeviceVec`] to write: a kernel's `&mut [T]` or `&[Atomic<T>]`.
pub struct DeviceSliceMut<'a, T, B = AnyBackend> {
    /// Made only from a `&mut` of the vector. This borrow keeps these elements from everyone else.
    slice: DeviceSlice<'a, T, B>,
    exclusive: PhantomData<&'a mut T>,
}

impl<'a, T: Element, B: Backend> DeviceSliceMut<'a, T, B> {
    pub(crate) fn new(slice: DeviceSlice<'a, T, B>) -> Self {
        Self { slice, exclusive: PhantomData }
    }

    /// The device that it lives on.
    pub fn device(&self) -> &'a Device<B> {
        self.slice.device()
    }

    /// A part of this part, to read.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> DeviceSlice<'_, T, B> {
        self.slice.slice(range)
    }

    /// A part of this part, to write.
    pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> DeviceSliceMut<'_, T, B> {
        DeviceSliceMut::new(self.slice.slice(range))
    }

    /// Like [`slice_mut`](Self::slice_mut), for as long as this borrow lasts.
    #[must_use]
    pub fn into_slice(self, range: impl RangeBounds<usize>) -> Self {
        Self::new(self.slice.slice(range))
    }

    /// The parts before `middle` and from it on, to use at once. If `middle` is out of bounds, that
    /// is the error of whatever uses either.
    pub fn split_at_mut(
        &mut self,
        middle: usize,
    ) -> (DeviceSliceMut<'_, T, B>, DeviceSliceMut<'_, T, B>) {
        DeviceSliceMut::new(self.slice).into_halves(middle)
    }

    pub(super) fn into_halves(self, middle: usize) -> (Self, Self) {
        (Self::new(self.slice.slice(..middle)), Self::new(self.slice.slice(middle..)))
    }

    /// Writes one element.
    pub fn set(&mut self, index: usize, value: T) -> Result<()> {
        DeviceSliceMut::new(self.slice.element(index)?).copy_from_host(&[value])
    }

    /// [`DeviceVec::clear_fault`], for the whole vector that this is a part of.
    pub fn clear_fault(&mut self) {
        if let Ok(allocation) = &self.slice.vector.allocation {
            allocation.runtime.clear_fault(allocation);
        }
    }

    /// [`DeviceSlice::as_ptr`], to write.
    pub fn as_mut_ptr(&mut self) -> Result<*mut T> {
        self.slice.as_ptr().map(<*const T>::cast_mut)
    }

    /// Overwrites the slice with as many values from the host.
    pub fn copy_from_host(&mut self, values: &[T]) -> Result<()> {
        let span = self.slice.untyped().span_of("values", values.len())?;
        // SAFETY: the lengths match, and this slice borrows the vector exclusively.
        unsafe { span.allocation.runtime.upload(&span, &bytes_of(values)) }
    }

    /// Overwrites the slice with an equally long vector or slice on the same device.
    pub fn copy_from<'s>(&mut self, source: impl Into<DeviceSlice<'s, T, B>>) -> Result<()> {
        let from = source.into().to_span()?;
        let to = self.slice.untyped().span_of("source", from.len)?;
        let runtime = &to.allocation.runtime;
        runtime.check_home("source", &from)?;
        // SAFETY: one device and one length; an exclusive and a shared borrow do not overlap.
        unsafe { runtime.copy(&from, &to) }
    }

    /// Overwrites the slice with an equally long one on any device.
    ///
    /// It first waits until it is known whether a fault spoiled another device's slice. Between two
    /// GPUs the copy is then queued, and otherwise it goes through the host.
    pub fn copy_from_device<C: Backend>(&mut self, source: DeviceSlice<'_, T, C>) -> Result<()> {
        let from = source.to_span()?;
        let to = self.slice.untyped().span_of("source", from.len)?;
        let runtime = &to.allocation.runtime;
        // SAFETY: as in `copy_from`.
        unsafe {
            match Arc::ptr_eq(runtime, &from.allocation.runtime) {
                true => runtime.copy(&from, &to),
                false => runtime.copy_across(&from, &to),
            }
        }
    }

    pub(crate) fn fill_bytes(&mut self, byte: u8) -> Result<()> {
        // SAFETY: this slice borrows the vector exclusively.
        unsafe { self.slice.untyped().fill_bytes(byte) }
    }

    /// Sets every element.
    pub fn fill(&mut self, value: T) -> Result<()> {
        let bytes = bytes_of(slice::from_ref(&value));
        let first = bytes.first().copied().unwrap_or(0);
        if bytes.iter().all(|&byte| byte == first) {
            return self.fill_bytes(first);
        }
        let (device, len) = (self.slice.device(), self.slice.checked_len()?);
        self.overwrite(|all| fill(all, value).launch(device, Grid::covering(len, 256)))
    }

    /// Lets `write` set every element. If they are the whole vector, its earlier faults no longer matter.
    #[doc(hidden)]
    pub fn overwrite(
        &mut self,
        mut write: impl FnMut(DeviceSliceMut<'_, T, B>) -> Result<()>,
    ) -> Result<()> {
        self.slice.untyped().overwrite(&mut || write(DeviceSliceMut::new(self.slice)))
    }
}

impl<'a, T, B> From<DeviceSliceMut<'a, T, B>> for DeviceSlice<'a, T, B> {
    fn from(slice: DeviceSliceMut<'a, T, B>) -> Self {
        slice.slice
    }
}

macro_rules! readable {
    ($($memory:ty),*) => {$(
        impl<'a, T: Element, B: Backend> From<$memory> for DeviceSlice<'a, T, B> {
            fn from(memory: $memory) -> Self {
                (*memory).slice(..)
            }
        }
    )*};
}

readable!(
    &'a DeviceVec<T, B>,
    &'a mut DeviceVec<T, B>,
    &'a DeviceSliceMut<'_, T, B>,
    &DeviceSlice<'a, T, B>
);

impl<T, B> fmt::Debug for DeviceSlice<'_, T, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Ok((start, end)) | Err([start, end, _])) = self.bounds;
        write!(f, "{start}..{end} of {:?}", self.vector)
    }
}

impl<T, B> fmt::Debug for DeviceSliceMut<'_, T, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.slice.fmt(f)
    }
}

#[kernel(precompiled)]
fn fill<T: Element>(t: Thread, values: &mut [T], value: T) {
    if t.global_index() < values.len() {
        values[t.global_index()] = value;
    }
}
