//! What the algorithms need to build views out of closures: writes to device memory, and index
//! checks. None of it is part of the API.

use std::sync::atomic::Ordering;

use super::{
    atomic::{Atomic, Stored},
    body::{input, outlined},
    host::{Lift, capture_span},
    places,
    sequence::Slice,
};
use crate::{
    Backend, DeviceSliceMut, Element, Number,
    ir::Type,
    val::{IntoVal, Val, builtin, lit, step},
};

impl Val<usize> {
    /// This index. The kernel faults unless it is below `len`.
    #[doc(hidden)]
    #[track_caller]
    pub fn checked_index(self, len: impl IntoVal<usize>) -> Self {
        let len = len.into_val();
        builtin(|| {
            step!(noted [tracer, index = self, len;] {
                let (index, len) = (index.scalar(tracer, Type::U64), len.scalar(tracer, Type::U64));
                tracer.check_index(index, len);
                index
            })
        })
    }
}

impl<T: Element, B: Backend> DeviceSliceMut<'_, T, B> {
    fn capture<S: Stored>(&self) -> Val<Slice<S>> {
        capture_span(&self.slice(..).untyped(), "output", S::STORED, true).retyped()
    }

    /// Inside a closure that is passed to a kernel: writes one element, unchecked.
    ///
    /// # Safety
    ///
    /// On the device, `index` is below the length. No other host thread uses the slice until the
    /// launch has returned.
    #[doc(hidden)]
    pub unsafe fn traced_store(&self, index: Val<usize>, value: Val<T>) -> Val<()> {
        let all = self.capture::<T>();
        outlined(&[input(all), input(index), input(value)], || {
            // SAFETY: the caller promises that the index is inside.
            places::assign(value, places::deref(unsafe { all.get_unchecked_mut(index) }))
        })
    }

    /// Inside a closure that is passed to a kernel: adds to the first element atomically, with no
    /// ordering, and gives its old value.
    ///
    /// # Safety
    ///
    /// No other host thread reads the slice until the launch has returned.
    #[doc(hidden)]
    pub unsafe fn traced_fetch_add(&self, value: Val<T>) -> Val<T>
    where
        T: Number,
    {
        let all = self.capture::<Atomic<T>>();
        outlined(&[input(all), input(value)], || {
            super::sequence::index(all, lit(0)).fetch_add(value, Ordering::Relaxed.lift())
        })
    }
}
