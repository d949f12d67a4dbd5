//! Sequences that algorithms read and write.

mod lazy;
mod memory;
mod writable;

use std::ops::RangeBounds;

pub use lazy::{Map, Slice};
use warpsafe::{Result, prelude::*};
pub use writable::ViewMut;

use crate::{collect::collect_into, filter, reduce, scan};

/// Keeps [`View`] sealed, because the algorithms trust a view's length.
pub struct Private(());

/// A sequence on a device: a `&DeviceVec`, a slice of one, or a lazy view of those.
///
/// A lazy view allocates and computes nothing by itself; its work is fused into the algorithm that
/// reads it. If it is out of bounds, that algorithm gives the error.
///
/// An operator is [`Sum`], [`Product`], [`Min`], [`Max`], a closure that does arithmetic, or any
/// closure inside [`op!`]. It must be associative; it need not be commutative. The grouping of a
/// float reduction or scan depends on the backend, and that of a scan may vary between runs.
///
/// This trait is sealed.
pub trait View: Sized {
    /// The elements.
    type Item: Element;
    /// The backend of the device.
    type Backend: Backend;

    /// The device that it lives on.
    fn device(&self) -> &Device<Self::Backend>;

    /// The number of elements, or the error of a range out of bounds.
    fn checked_len(&self) -> Result<usize>;

    /// Traces the read of one element.
    ///
    /// # Safety
    ///
    /// On the device, `index` is below the length.
    #[doc(hidden)]
    unsafe fn item(&self, index: Val<usize>, _: Private) -> Val<Self::Item>;

    /// A lazy view of a part.
    ///
    /// ```
    /// # use warpsafe::prelude::*;
    /// # let device = warpsafe::default_device()?;
    /// let values = device.upload(&[1, 2, 3, 4])?;
    /// assert_eq!(values.map(|x| x * x).slice(1..3).to_vec()?, [4, 9]);
    /// # Ok::<(), warpsafe::Error>(())
    /// ```
    fn slice(self, range: impl RangeBounds<usize>) -> Slice<Self> {
        Slice::new(self, range)
    }

    /// A lazy view of `f` of each element. `f` is called for real elements only, but may be called
    /// for one more than once.
    ///
    /// ```
    /// # use warpsafe::prelude::*;
    /// # let device = warpsafe::default_device()?;
    /// let values = device.upload(&[-1.5f32, 2.0])?;
    /// assert_eq!(values.map(|x| x * 2.0).to_vec()?, [-3.0, 4.0]);
    /// assert_eq!(values.map(op!(|x| x > 0.0)).to_vec()?, [false, true]);
    /// # Ok::<(), warpsafe::Error>(())
    /// ```
    fn map<U: Element, F: Fn(Val<Self::Item>) -> Val<U>>(self, f: F) -> Map<Self, F> {
        Map::new(self, f)
    }

    /// The elements in a new vector on the device.
    ///
    /// ```
    /// # use warpsafe::prelude::*;
    /// # let device = warpsafe::default_device()?;
    /// let halves = device.upload(&[2, 4])?.map(|x| x / 2).to_device_vec()?;
    /// assert_eq!(halves.get(1)?, 2);
    /// # Ok::<(), warpsafe::Error>(())
    /// ```
    fn to_device_vec(self) -> Result<DeviceVec<Self::Item, Self::Backend>> {
        let mut out = View::device(&self).scratch(View::checked_len(&self)?)?;
        collect_into(&self, out.slice_mut(..))?;
        Ok(out)
    }

    /// The elements on the host.
    fn to_vec(self) -> Result<Vec<Self::Item>> {
        self.to_device_vec()?.to_vec()
    }

    /// `init` and the elements, combined in order. `init` is used once, and need not be an identity.
    ///
    /// ```
    /// # use warpsafe::prelude::*;
    /// # let device = warpsafe::default_device()?;
    /// let values = device.upload(&[3, 9, 4])?;
    /// assert_eq!(values.reduce(0, Max)?, 9);
    /// assert_eq!(values.reduce(1, |a, b| a ^ b)?, 15);
    /// # Ok::<(), warpsafe::Error>(())
    /// ```
    fn reduce(
        self,
        init: Self::Item,
        op: impl Fn(Val<Self::Item>, Val<Self::Item>) -> Val<Self::Item>,
    ) -> Result<Self::Item> {
        reduce::reduce(&self, init, op)
    }

    /// The sum. Integers wrap. Floats are added as a tree of partial sums, which loses far less
    /// than a loop does.
    ///
    /// ```
    /// # use warpsafe::prelude::*;
    /// # let device = warpsafe::default_device()?;
    /// let bytes = device.upload(&[200u8, 100])?;
    /// assert_eq!(bytes.sum()?, 44);
    /// assert_eq!(bytes.map(|x| x.cast::<u32>()).sum()?, 300);
    /// # Ok::<(), warpsafe::Error>(())
    /// ```
    fn sum(self) -> Result<Self::Item>
    where
        Self::Item: Number,
    {
        // As in `std`, a float sum starts from −0, which keeps the sign of a sum of negative zeros.
        self.reduce((-0.0f32).cast(), Sum)
    }

    /// A new vector whose element `i` combines the elements up to and including `i`.
    ///
    /// ```
    /// # use warpsafe::prelude::*;
    /// # let device = warpsafe::default_device()?;
    /// assert_eq!(device.upload(&[3, 1, 4])?.inclusive_scan(Sum)?.to_vec()?, [3, 4, 8]);
    /// # Ok::<(), warpsafe::Error>(())
    /// ```
    fn inclusive_scan(
        self,
        op: impl Fn(Val<Self::Item>, Val<Self::Item>) -> Val<Self::Item>,
    ) -> Result<DeviceVec<Self::Item, Self::Backend>> {
        scan::scan(&self, None, op)
    }

    /// A new vector whose element `i` combines `init` and the elements before `i`.
    ///
    /// ```
    /// # use warpsafe::prelude::*;
    /// # let device = warpsafe::default_device()?;
    /// assert_eq!(device.upload(&[3, 1, 4])?.exclusive_scan(10, Sum)?.to_vec()?, [10, 13, 14]);
    /// # Ok::<(), warpsafe::Error>(())
    /// ```
    fn exclusive_scan(
        self,
        init: Self::Item,
        op: impl Fn(Val<Self::Item>, Val<Self::Item>) -> Val<Self::Item>,
    ) -> Result<DeviceVec<Self::Item, Self::Backend>> {
        scan::scan(&self, Some(init), op)
    }

    /// A new vector of the elements that `keep` accepts, in their order.
    ///
    /// ```
    /// # use warpsafe::prelude::*;
    /// # let device = warpsafe::default_device()?;
    /// assert_eq!(device.upload(&[3, 1, 4])?.filter(op!(|x| x > 2))?.to_vec()?, [3, 4]);
    /// # Ok::<(), warpsafe::Error>(())
    /// ```
    fn filter(
        self,
        keep: impl Fn(Val<Self::Item>) -> Val<bool>,
    ) -> Result<DeviceVec<Self::Item, Self::Backend>> {
        filter::filter(&self, keep)
    }
}

/// A view as a kernel's closure.
///
/// # Safety
///
/// The kernel calls it only with indices below the view's length.
pub(crate) unsafe fn reader<V: View>(view: &V) -> impl Fn(Val<usize>) -> Val<V::Item> + Copy {
    // SAFETY: the caller promises it.
    move |index| unsafe { view.item(index, Private(())) }
}

impl<V: View> View for &V {
    type Item = V::Item;
    type Backend = V::Backend;

    fn device(&self) -> &Device<V::Backend> {
        V::device(self)
    }

    fn checked_len(&self) -> Result<usize> {
        V::checked_len(self)
    }

    unsafe fn item(&self, index: Val<usize>, private: Private) -> Val<V::Item> {
        // SAFETY: the length is the same.
        unsafe { V::item(self, index, private) }
    }
}
