//! The memory that a tensor can lie in.

use warpsafe::{DeviceSlice, DeviceSliceMut, prelude::*};

use crate::seal::Private;

/// What a [`Tensor`](super::Tensor) reads: a [`DeviceVec`], a slice of one, or a reference to either.
///
/// This trait is sealed, because a tensor trusts its storage to keep its length.
pub trait Storage {
    /// The elements.
    type Item: Element;
    /// The backend of the device.
    type Backend: Backend;

    /// All of it.
    #[doc(hidden)]
    fn whole(&self, _: Private) -> DeviceSlice<'_, Self::Item, Self::Backend>;
}

/// What a [`Tensor`](super::Tensor) can write: a [`DeviceVec`], or a mutable reference or slice.
///
/// This trait is sealed.
pub trait StorageMut: Storage {
    /// All of it.
    #[doc(hidden)]
    fn whole_mut(&mut self, _: Private) -> DeviceSliceMut<'_, Self::Item, Self::Backend>;
}

macro_rules! storage {
    ($($memory:ty => $owner:ident($($star:tt)*) $($writable:ident)?),*) => {$(
        impl<T: Element, B: Backend> Storage for $memory {
            type Item = T;
            type Backend = B;

            fn whole(&self, _: Private) -> DeviceSlice<'_, T, B> {
                $owner::slice($($star)* self, ..)
            }
        }

        $(impl<T: Element, B: Backend> StorageMut for $memory {
            fn whole_mut(&mut self, _: Private) -> DeviceSliceMut<'_, T, B> {
                self.$writable(..)
            }
        })?
    )*};
}

storage!(
    DeviceVec<T, B> => DeviceVec() slice_mut,
    &DeviceVec<T, B> => DeviceVec(),
    &mut DeviceVec<T, B> => DeviceVec() slice_mut,
    DeviceSlice<'_, T, B> => DeviceSlice(*),
    &DeviceSlice<'_, T, B> => DeviceSlice(* *),
    DeviceSliceMut<'_, T, B> => DeviceSliceMut() slice_mut,
    &DeviceSliceMut<'_, T, B> => DeviceSliceMut(),
    &mut DeviceSliceMut<'_, T, B> => DeviceSliceMut() slice_mut
);
