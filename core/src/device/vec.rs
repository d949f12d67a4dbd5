//! A vector in a device's memory.

use std::{fmt, marker::PhantomData, ops::RangeBounds, sync::Arc};

use crate::{
    AnyBackend, Backend, Device, DeviceSlice, DeviceSliceMut, Element, Error, Result,
    runtime::{Allocation, Owned, Purpose},
};

/// A `Vec<T>` in a device's memory. Dropping it returns the memory to the device's pool.
///
/// If a kernel that may have written it faults, the vector is marked: reading it gives that fault
/// until `fill`, `copy_from` or `copy_from_host` overwrites all of it, or
/// [`clear_fault`](Self::clear_fault) is called.
pub struct DeviceVec<T, B = AnyBackend> {
    /// An error only in a clone that could not be made.
    pub(crate) allocation: Result<Owned>,
    device: Device<B>,
    len: usize,
    element: PhantomData<T>,
}

impl<T: Element, B: Backend> DeviceVec<T, B> {
    pub(crate) fn allocate(device: &Device<B>, len: usize, purpose: Purpose) -> Result<Self> {
        let bytes = len as u128 * T::DEVICE_SIZE as u128;
        Ok(Self::over(device, Allocation::new(device.runtime(), bytes, purpose)?, len))
    }

    pub(crate) fn over(device: &Device<B>, allocation: Arc<Allocation>, len: usize) -> Self {
        let (allocation, device) = (Ok(Owned::new(allocation)), device.clone());
        Self { allocation, device, len, element: PhantomData }
    }

    /// The device that it lives on.
    pub fn device(&self) -> &Device<B> {
        &self.device
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there is no element.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// A part of the vector. A range out of bounds is an error of whatever uses the slice.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> DeviceSlice<'_, T, B> {
        DeviceSlice::whole(self).slice(range)
    }

    /// Like [`slice`](Self::slice), to write.
    pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> DeviceSliceMut<'_, T, B> {
        DeviceSliceMut::new(self.slice(range))
    }

    /// [`DeviceSliceMut::split_at_mut`].
    pub fn split_at_mut(
        &mut self,
        middle: usize,
    ) -> (DeviceSliceMut<'_, T, B>, DeviceSliceMut<'_, T, B>) {
        self.slice_mut(..).into_halves(middle)
    }

    /// Downloads the elements, once the work so far is done.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.slice(..).to_vec()
    }

    /// Downloads the elements into as many on the host. After a fault those are untouched.
    pub fn copy_to_host(&self, values: &mut [T]) -> Result<()> {
        self.slice(..).copy_to_host(values)
    }

    /// Downloads one element.
    pub fn get(&self, index: usize) -> Result<T> {
        self.slice(..).get(index)
    }

    /// Writes one element.
    pub fn set(&mut self, index: usize, value: T) -> Result<()> {
        self.slice_mut(..).set(index, value)
    }

    /// Overwrites the vector with as many values from the host.
    pub fn copy_from_host(&mut self, values: &[T]) -> Result<()> {
        self.slice_mut(..).copy_from_host(values)
    }

    /// Overwrites the vector with an equally long vector or slice on the same device.
    pub fn copy_from<'s>(&mut self, source: impl Into<DeviceSlice<'s, T, B>>) -> Result<()> {
        self.slice_mut(..).copy_from(source)
    }

    /// Sets every element.
    pub fn fill(&mut self, value: T) -> Result<()> {
        self.slice_mut(..).fill(value)
    }

    /// Keeps at most the first `len` elements. The memory stays with the vector.
    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    /// Truncates, or appends copies of `value`. On an error the vector is as it was.
    pub fn resize(&mut self, len: usize, value: T) -> Result<()> {
        let old = self.len;
        if len <= old {
            self.truncate(len);
            return Ok(());
        }
        let capacity = self.allocation.as_ref().map_err(Error::clone)?.region.bytes;
        if len.checked_mul(T::DEVICE_SIZE).is_some_and(|bytes| bytes <= capacity) {
            self.len = len;
            return self.slice_mut(old..).fill(value).inspect_err(|_| self.len = old);
        }
        let mut grown = self.device.scratch(len)?;
        grown.slice_mut(old..).fill(value)?;
        if old > 0 {
            grown.slice_mut(..old).copy_from(self.slice(..))?;
        }
        *self = grown;
        Ok(())
    }

    /// A copy on the same device.
    pub fn try_clone(&self) -> Result<Self> {
        let mut copy = self.device.scratch(self.len)?;
        copy.slice_mut(..).copy_from(self.slice(..))?;
        Ok(copy)
    }

    /// A copy on another device, which may have another backend; see
    /// [`DeviceSliceMut::copy_from_device`].
    pub fn to_device<C: Backend>(&self, device: &Device<C>) -> Result<DeviceVec<T, C>> {
        let mut copy = device.scratch(self.len)?;
        copy.slice_mut(..).copy_from_device(self.slice(..))?;
        Ok(copy)
    }

    /// Where the first element lies; see [`DeviceSlice::as_ptr`].
    pub fn as_ptr(&self) -> Result<*const T> {
        self.slice(..).as_ptr()
    }

    /// Like [`as_ptr`](Self::as_ptr), to write.
    pub fn as_mut_ptr(&mut self) -> Result<*mut T> {
        self.slice_mut(..).as_mut_ptr()
    }

    /// Makes the vector readable after a fault, with whatever the kernel left in it.
    pub fn clear_fault(&mut self) {
        self.slice_mut(..).clear_fault();
    }
}

/// Never panics: if there is no memory for the copy, every use of the clone gives that error.
/// [`DeviceVec::try_clone`] gives it at once.
impl<T: Element, B: Backend> Clone for DeviceVec<T, B> {
    fn clone(&self) -> Self {
        self.try_clone().unwrap_or_else(|error| Self {
            allocation: Err(error),
            device: self.device.clone(),
            ..*self
        })
    }
}

impl<T, B> fmt::Debug for DeviceVec<T, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}; {}] on {:?}", std::any::type_name::<T>(), self.len, self.device)
    }
}
