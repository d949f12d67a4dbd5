//! Vectors and their slices as views.

use warpsafe::{DeviceSlice, DeviceSliceMut, Result, prelude::*};

use super::{Sink, View};
use crate::seal::Private;

macro_rules! memory_views {
    ($($memory:ty => $owner:ident($this:ident) $receiver:expr),*) => {$(
        impl<T: Element, B: Backend> View for $memory {
            type Item = T;
            type Backend = B;

            fn is_stored(_: Private) -> bool {
                true
            }

            fn is_sure(&self, _: Private) -> bool {
                let $this = self;
                $owner::slice($receiver, ..).is_known_sound()
            }

            fn device(&self) -> &Device<B> {
                let $this = self;
                $owner::device($receiver)
            }

            fn checked_len(&self) -> Result<usize> {
                let $this = self;
                $owner::slice($receiver, ..).checked_len()
            }

            unsafe fn item(&self, index: Val<usize>, _: Private) -> Val<T> {
                let $this = self;
                // SAFETY: the caller promises that the index is inside.
                unsafe { read($owner::slice($receiver, ..), index) }
            }
        }
    )*};
}

memory_views!(
    &DeviceVec<T, B> => DeviceVec(this) this,
    DeviceSlice<'_, T, B> => DeviceSlice(this) *this,
    &DeviceSliceMut<'_, T, B> => DeviceSliceMut(this) this
);

/// # Safety
///
/// On the device, `index` is below the length.
unsafe fn read<T: Element, B: Backend>(input: DeviceSlice<'_, T, B>, index: Val<usize>) -> Val<T> {
    // SAFETY: the caller promises it.
    let read = op!(|index: usize| unsafe { *input.get_unchecked(index) });
    read(index)
}

impl<T: Element, B: Backend> Sink for DeviceSliceMut<'_, T, B> {
    type Item = T;
    type Backend = B;

    fn home(&self) -> &Device<B> {
        DeviceSliceMut::device(self)
    }

    fn room(&self) -> Result<usize> {
        DeviceSliceMut::slice(self, ..).checked_len()
    }

    fn contiguous(&mut self) -> Option<DeviceSliceMut<'_, T, B>> {
        Some(self.slice_mut(..))
    }

    unsafe fn load(&self, index: Val<usize>) -> Val<T> {
        // SAFETY: the caller promises that the index is inside.
        unsafe { read(DeviceSliceMut::slice(self, ..), index) }
    }

    unsafe fn store(&self, index: Val<usize>, value: Val<T>) -> Val<()> {
        // SAFETY: the caller promises both that the index is inside and that the borrow is its own.
        unsafe { self.traced_store(index, value) }
    }
}
