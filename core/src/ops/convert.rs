//! Indexing, iterating, defaults and conversions.

use std::num::TryFromIntError;

use crate::{
    Element, Integer, Scalar, Val,
    lang::{
        host::Lift,
        places::{borrow, deref, unit},
        sequence::{Picks, Sequence},
    },
    number::operators::cast,
    val::lit,
};

/// `Index`, in a kernel.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot index `{Self}` with `{I}`",
    note = "index a slice or an array with a `usize`, or put `#[device_fn]` on the `impl Index`",
    note = "a struct that holds references or slices needs `#[derive(Borrowing)]`"
)]
pub trait DeviceIndex<I>: Sized {
    /// Its `Output`.
    type Traced;

    #[doc(hidden)]
    fn device_fn_index(this: Val<Self>, index: Val<I>) -> Val<Self::Traced>;

    #[doc(hidden)]
    fn place(this: Val<Self>, index: Val<I>) -> Val<Self::Traced> {
        deref(Self::device_fn_index(this, index))
    }
}

/// `IndexMut`, in a kernel.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot write to `{Self}` at a `{I}`",
    note = "put `#[device_fn]` on the `impl IndexMut`"
)]
pub trait DeviceIndexMut<I>: DeviceIndex<I> {
    #[doc(hidden)]
    fn device_fn_index_mut(this: Val<Self>, index: Val<I>) -> Val<Self::Traced>;

    #[doc(hidden)]
    fn place_mut(this: Val<Self>, index: Val<I>) -> Val<Self::Traced> {
        deref(Self::device_fn_index_mut(this, index))
    }
}

#[diagnostic::do_not_recommend]
impl<S: Sequence, I: Picks<S::Item>> DeviceIndex<I> for S {
    type Traced = I::Part;

    fn device_fn_index(this: Val<S>, index: Val<I>) -> Val<I::Part> {
        borrow(I::part(this, index))
    }

    #[inline(always)]
    fn place(this: Val<S>, index: Val<I>) -> Val<I::Part> {
        I::part(this, index)
    }
}

#[diagnostic::do_not_recommend]
impl<S: Sequence, I: Picks<S::Item>> DeviceIndexMut<I> for S {
    fn device_fn_index_mut(this: Val<S>, index: Val<I>) -> Val<I::Part> {
        Self::device_fn_index(this, index)
    }

    #[inline(always)]
    fn place_mut(this: Val<S>, index: Val<I>) -> Val<I::Part> {
        I::part(this, index)
    }
}

/// `Iterator`, in a kernel.
pub trait DeviceIterator: Sized {
    /// Its `Item`.
    type Traced;

    #[doc(hidden)]
    const IS_RANGE: bool = false;

    #[doc(hidden)]
    fn device_fn_next(this: Val<Self>) -> Val<Option<Self::Traced>>;
}

/// `Default`, in a kernel: the host makes the value when the kernel is traced.
#[diagnostic::on_unimplemented(
    message = "a kernel has no default for `{Self}`",
    note = "it needs `Default` and `Element`"
)]
pub trait DeviceDefault: Sized {
    #[doc(hidden)]
    fn device_fn_default() -> Val<Self>;
}

#[diagnostic::do_not_recommend]
impl<T: Element + Default> DeviceDefault for T {
    fn device_fn_default() -> Val<T> {
        T::default().lift()
    }
}

/// `From`, in a kernel.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot convert `{T}` to `{Self}`",
    note = "put `#[device_fn]` on the `impl From`"
)]
pub trait DeviceFrom<T>: Sized {
    #[doc(hidden)]
    fn device_fn_from(value: Val<T>) -> Val<Self>;
}

#[diagnostic::do_not_recommend]
impl<T: Scalar, U: Scalar> DeviceFrom<T> for U {
    fn device_fn_from(value: Val<T>) -> Val<U> {
        cast(value)
    }
}

/// `Into`, in a kernel.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot convert `{Self}` to `{U}`",
    note = "put `#[device_fn]` on the `impl From`"
)]
pub trait DeviceInto<U>: Sized {
    #[doc(hidden)]
    fn device_fn_into(value: Val<Self>) -> Val<U>;
}

#[diagnostic::do_not_recommend]
impl<T, U: DeviceFrom<T>> DeviceInto<U> for T {
    fn device_fn_into(value: Val<T>) -> Val<U> {
        U::device_fn_from(value)
    }
}

#[doc(hidden)]
impl<T> Val<T> {
    pub fn into<U>(self) -> Val<U>
    where
        T: DeviceInto<U>,
    {
        T::device_fn_into(crate::lang::places::self_by_value(self))
    }
}

#[doc(hidden)]
impl<T: Integer> Val<T> {
    pub fn try_from<U: Integer>(value: Val<U>) -> Val<Result<T, TryFromIntError>> {
        let narrow: Self = cast(value);
        let keeps_sign = narrow.lt(lit(T::ZERO)).eq(value.lt(lit(U::ZERO)));
        (keeps_sign & cast::<T, U>(narrow).eq(value)).then_some(narrow).ok_or(unit().retyped())
    }

    pub fn try_into<U: Integer>(self) -> Val<Result<U, TryFromIntError>> {
        Val::<U>::try_from(self)
    }
}
