//! Memory that a device works on but does not own.

use std::{fmt, marker::PhantomData, slice, sync::Arc};

use parking_lot::Mutex;

use crate::{
    AnyBackend, Backend, Device, DeviceSlice, DeviceSliceMut, DeviceVec, Element, Error, Grid,
    Result, Thread,
    backend::AddressSpace,
    element::{check_shareable, normalize},
    kernel,
    runtime::Allocation,
};

impl<B: Backend> Device<B> {
    /// Runs `work`, which may lend the device memory of yours through the [`Loans`].
    ///
    /// The CPU works on a slice of the host's in place. Other backends upload it, and download it
    /// in the end if it was lent to be written, so the same code runs on all of them.
    ///
    /// ```
    /// # fn shift(device: &warpsafe_core::Device) -> warpsafe_core::Result<()> {
    /// let (from, mut to) = ([1, 2, 3], [0; 4]);
    /// device.with_loans(|loans| {
    ///     loans.borrow_mut(&mut to)?.slice_mut(1..).copy_from(loans.borrow(&from)?)
    /// })?;
    /// assert_eq!(to, [0, 1, 2, 3]);
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # Errors
    ///
    /// That of `work`, or else a fault that marks memory which was lent to be written. The values
    /// of that memory are then unspecified.
    pub fn with_loans<'env, R>(
        &self,
        work: impl FnOnce(&Loans<'env, B>) -> Result<R>,
    ) -> Result<R> {
        self.runtime().refuse_in_recording("a loan, whose end waits")?;
        let mut loans = Loans { device: self.clone(), open: Mutex::default(), env: PhantomData };
        let result = work(&loans);
        let ended = loans.end();
        result.and_then(|result| ended.map(|()| result))
    }

    /// A vector over `len` elements that someone else allocated, with no copy: on CUDA at a device
    /// pointer, and on the CPU at an ordinary one.
    ///
    /// Dropping it waits for the device and frees nothing. To grow, it moves to the device's pool.
    /// On CUDA its first use comes after the work that is now in the default stream.
    ///
    /// # Errors
    ///
    /// [`Error::NoPointers`] in the simulator. [`Error::InvalidPointer`] for a pointer that is null or
    /// misaligned, or that the CUDA driver does not know. [`Error::InvalidOption`] if `T` has an enum.
    ///
    /// # Safety
    ///
    /// Until the vector is dropped, and each launch that names it has returned:
    ///
    /// - The memory is allocated, and this device can read it, and write it if the vector is
    ///   written. On the CPU every byte is initialised, padding too.
    /// - Nothing else writes it while the device uses it, or reads it while the device writes it.
    ///
    /// Afterwards a `bool` that came from [`scratch`](Self::scratch) may be neither 0 nor 1.
    pub unsafe fn adopt<T: Element>(&self, start: *mut T, len: usize) -> Result<DeviceVec<T, B>> {
        check_shareable::<T>()?;
        let (address, bytes) = (start.expose_provenance(), len as u128 * size_of::<T>() as u128);
        let memory = Allocation::outside(self.runtime(), address as u64, bytes, align_of::<T>())?;
        Ok(DeviceVec::over(self, memory, len))
    }
}

/// Lends memory to a device until [`Device::with_loans`] returns.
pub struct Loans<'env, B = AnyBackend> {
    device: Device<B>,
    /// It only grows, so what it holds stays put for as long as `self` is borrowed.
    open: Mutex<Vec<Arc<dyn Open>>>,
    /// Invariant, or a shorter borrow could pass for `'env`.
    env: PhantomData<&'env mut &'env ()>,
}

/// What is left to do when a loan ends.
enum Ending<T> {
    /// It was only read.
    Nothing,
    /// The device wrote the host's elements in place.
    OnHost(*mut T),
    /// The device wrote its own kind of memory in place.
    OnDevice,
    /// The device wrote a copy of the host's elements.
    Download(*mut T),
}

// SAFETY: the pointers stand for a `&mut [T]`, which only `Open::end` uses, once.
unsafe impl<T: Element> Send for Ending<T> {}
// SAFETY: as above.
unsafe impl<T: Element> Sync for Ending<T> {}

struct Loan<T, B> {
    vector: DeviceVec<T, B>,
    ending: Ending<T>,
}

trait Open: Send + Sync {
    /// Gives the memory back, once nothing borrows the vector.
    fn end(&self) -> Result<()>;
}

impl<'env, B: Backend> Loans<'env, B> {
    /// The device that borrows.
    pub fn device(&self) -> &Device<B> {
        &self.device
    }

    /// A slice of the host's, to read. On the CPU it is not copied, unless `T` has padding or enums.
    pub fn borrow<T: Element>(&self, values: &'env [T]) -> Result<DeviceSlice<'_, T, B>> {
        let vector = match self.is_in_place::<T>() {
            // SAFETY: the slice outlives the loan, has no padding, and is lent only to be read.
            true => unsafe { self.device.adopt(values.as_ptr().cast_mut(), values.len()) },
            false => self.device.upload(values),
        };
        Ok(self.open(vector?, Ending::Nothing))
    }

    /// Like [`borrow`](Self::borrow), to write too.
    pub fn borrow_mut<T: Element>(
        &self,
        values: &'env mut [T],
    ) -> Result<DeviceSliceMut<'_, T, B>> {
        let (vector, ending) = if self.is_in_place::<T>() {
            let (len, start) = (values.len(), values.as_mut_ptr());
            // SAFETY: the slice is ours for longer than the loan, and its end mends any `bool`.
            (unsafe { self.device.adopt(start, len) }?, Ending::OnHost(start))
        } else {
            (self.device.upload(values)?, Ending::Download(values.as_mut_ptr()))
        };
        Ok(DeviceSliceMut::new(self.open(vector, ending)))
    }

    /// Memory of a GPU, for a safe wrapper in its backend. It is no part of the API.
    ///
    /// # Safety
    ///
    /// All that [`Device::adopt`] asks holds for `'env`. Nothing writes the slice unless `writes`.
    #[doc(hidden)]
    pub unsafe fn borrow_in<T: Element>(
        &self,
        space: AddressSpace,
        (start, len): (*mut T, usize),
        writes: bool,
    ) -> Result<DeviceSliceMut<'_, T, B>> {
        if self.device.backend().address_space() != Some(space) {
            let (expected, found) = (self.device.runtime().name(), "a GPU".into());
            return Err(Error::DeviceMismatch { argument: "buffer", expected, found });
        }
        // SAFETY: the caller's promise.
        let vector = unsafe { self.device.adopt(start, len) }?;
        let ending = if writes { Ending::OnDevice } else { Ending::Nothing };
        Ok(DeviceSliceMut::new(self.open(vector, ending)))
    }

    /// The host's padding is not initialised, and a device copies whole elements.
    fn is_in_place<T: Element>(&self) -> bool {
        self.device.backend().address_space() == Some(AddressSpace::Host)
            && !T::LAYOUT.is_padded()
            && !T::LAYOUT.has_enums
    }

    fn open<T: Element>(
        &self,
        vector: DeviceVec<T, B>,
        ending: Ending<T>,
    ) -> DeviceSlice<'_, T, B> {
        let loan = Arc::new(Loan { vector, ending });
        let kept = Arc::as_ptr(&loan);
        self.open.lock().push(loan);
        // SAFETY: only `end` empties the list, and that takes `&mut self`.
        unsafe { &*kept }.vector.slice(..)
    }
}

impl<B> Loans<'_, B> {
    /// Ends every loan, and gives the first error.
    fn end(&mut self) -> Result<()> {
        let ended: Vec<_> = self.open.get_mut().drain(..).map(|loan| loan.end()).collect();
        ended.into_iter().collect()
    }
}

/// After a panic too, the device is done with the memory before its owner has it again.
impl<B> Drop for Loans<'_, B> {
    fn drop(&mut self) {
        _ = self.end();
    }
}

impl<B> fmt::Debug for Loans<'_, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} loans to {:?}", self.open.lock().len(), self.device)
    }
}

impl<T: Element, B: Backend> Open for Loan<T, B> {
    fn end(&self) -> Result<()> {
        let (all, len) = (self.vector.slice(..), self.vector.len());
        let span = all.to_span()?;
        let mut written = match self.ending {
            Ending::Nothing => Ok(()),
            _ => span.allocation.runtime.check(&span),
        };
        if matches!(self.ending, Ending::OnDevice) && T::LAYOUT.has_bools() {
            let mut all = DeviceSliceMut::new(all);
            all.clear_fault();
            let grid = Grid::covering(len, 256);
            written = written.and(rewrite(all).launch(self.vector.device(), grid));
        }
        let returned = span.allocation.hand_back();
        match self.ending {
            // SAFETY: the loan has these bytes to itself, and none of them is padding.
            Ending::OnHost(start) => unsafe {
                normalize(T::LAYOUT, slice::from_raw_parts_mut(start.cast(), span.region.bytes));
            },
            Ending::Download(start) if written.is_ok() => {
                // SAFETY: the loan has these elements to itself.
                written = all.copy_to_host(unsafe { slice::from_raw_parts_mut(start, len) });
            }
            _ => {}
        }
        written.and(returned)
    }
}

/// Makes each `bool` 0 or 1, since a load does.
#[kernel]
fn rewrite<T: Element>(t: Thread, values: &mut [T]) {
    if t.global_index() < values.len() {
        values.swap(t.global_index(), t.global_index());
    }
}
