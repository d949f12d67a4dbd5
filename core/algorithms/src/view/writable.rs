//! The algorithms that work in place.

use warpsafe::{DeviceSliceMut, Result, prelude::*};

use crate::{SortKey, sort};

/// Device memory that an algorithm may change: a [`DeviceVec`] or a mutable slice of one.
///
/// A sort needs as much memory again, from the device's pool. If that or an argument is refused,
/// nothing has changed. This trait is sealed.
pub trait ViewMut: sealed::Sealed {
    /// The elements.
    type Item: Element;
    /// The backend of the device.
    type Backend: Backend;

    /// All of it.
    #[doc(hidden)]
    fn memory(&mut self) -> DeviceSliceMut<'_, Self::Item, Self::Backend>;

    /// Sorts from small to large. Floats are in the order of `total_cmp`: −NaN, −∞, −0, +0, ∞, NaN.
    ///
    /// ```
    /// # use warpsafe::prelude::*;
    /// # let device = warpsafe::default_device()?;
    /// let mut keys = device.upload(&[9, 3, -1, 4])?;
    /// keys.slice_mut(1..).sort()?;
    /// assert_eq!(keys.to_vec()?, [9, -1, 3, 4]);
    /// # Ok::<(), warpsafe::Error>(())
    /// ```
    fn sort(&mut self) -> Result<()>
    where
        Self::Item: SortKey,
    {
        sort::sort(self.memory(), false)
    }

    /// Sorts from large to small.
    ///
    /// ```
    /// # use warpsafe::prelude::*;
    /// # let device = warpsafe::default_device()?;
    /// let mut keys = device.upload(&[0.5, -1.0, 4.0])?;
    /// keys.sort_descending()?;
    /// assert_eq!(keys.to_vec()?, [4.0, 0.5, -1.0]);
    /// # Ok::<(), warpsafe::Error>(())
    /// ```
    fn sort_descending(&mut self) -> Result<()>
    where
        Self::Item: SortKey,
    {
        sort::sort(self.memory(), true)
    }

    /// Sorts these keys from small to large, and moves each value with its key. The values of
    /// equal keys keep their order.
    ///
    /// ```
    /// # use warpsafe::prelude::*;
    /// # let device = warpsafe::default_device()?;
    /// let mut keys = device.upload(&[2, 1, 2])?;
    /// let mut values = device.upload(b"abc")?;
    /// keys.sort_by_key(&mut values)?;
    /// assert_eq!(values.to_vec()?, b"bac");
    /// # Ok::<(), warpsafe::Error>(())
    /// ```
    fn sort_by_key(&mut self, mut values: impl ViewMut<Backend = Self::Backend>) -> Result<()>
    where
        Self::Item: SortKey,
    {
        sort::sort_by_key(self.memory(), values.memory(), false)
    }

    /// Like [`sort_by_key`](Self::sort_by_key), from large to small. It is stable too.
    ///
    /// ```
    /// # use warpsafe::prelude::*;
    /// # let device = warpsafe::default_device()?;
    /// let mut keys = device.upload(&[2, 1, 2])?;
    /// let mut values = device.upload(b"abc")?;
    /// keys.sort_by_key_descending(&mut values)?;
    /// assert_eq!(values.to_vec()?, b"acb");
    /// # Ok::<(), warpsafe::Error>(())
    /// ```
    fn sort_by_key_descending(
        &mut self,
        mut values: impl ViewMut<Backend = Self::Backend>,
    ) -> Result<()>
    where
        Self::Item: SortKey,
    {
        sort::sort_by_key(self.memory(), values.memory(), true)
    }
}

mod sealed {
    /// Cannot be named outside.
    pub trait Sealed {}
}

macro_rules! writable {
    ($($memory:ty),*) => {$(
        impl<T: Element, B: Backend> sealed::Sealed for $memory {}

        impl<T: Element, B: Backend> ViewMut for $memory {
            type Item = T;
            type Backend = B;

            fn memory(&mut self) -> DeviceSliceMut<'_, T, B> {
                self.slice_mut(..)
            }
        }
    )*};
}

writable!(DeviceVec<T, B>, DeviceSliceMut<'_, T, B>);

impl<V: ViewMut> sealed::Sealed for &mut V {}

impl<V: ViewMut> ViewMut for &mut V {
    type Item = V::Item;
    type Backend = V::Backend;

    fn memory(&mut self) -> DeviceSliceMut<'_, V::Item, V::Backend> {
        V::memory(self)
    }
}
