//! The twins of `std`'s enums, methods and free functions, most of them in the kernel language.

#![allow(missing_docs, reason = "the twins of `std`'s items")]

mod bytes;
mod option;
mod ordering;
mod result;
mod slice;

pub mod array {
    use crate::{Element, Val, lang::places::array, val::lit};

    pub fn from_fn<T: Element, const N: usize, F: FnMut(Val<usize>) -> Val<T>>(
        mut item: F,
    ) -> Val<[T; N]> {
        array(std::array::from_fn(|index| item(lit(index))))
    }
}

pub mod cmp {
    use crate::{Val, ir::Comparison, lang::flow::choose, ops::DeviceOrd};

    pub fn min<T: DeviceOrd>(a: Val<T>, b: Val<T>) -> Val<T> {
        choose(T::ranks(Comparison::Lt, b, a), || b, || a)
    }

    pub fn max<T: DeviceOrd>(a: Val<T>, b: Val<T>) -> Val<T> {
        choose(T::ranks(Comparison::Lt, b, a), || a, || b)
    }
}

pub mod iter {
    use crate::device_fn;

    #[device_fn(std)]
    pub fn empty<T>() -> impl Iterator<Item = T> {
        None.into_iter()
    }

    #[device_fn(std)]
    pub fn once<T>(value: T) -> impl Iterator<Item = T> {
        Some(value).into_iter()
    }

    #[device_fn(std)]
    pub fn repeat<T>(value: T) -> impl Iterator<Item = T> {
        (0usize..).map(move |_| value)
    }

    #[device_fn(std)]
    pub fn repeat_n<T>(value: T, count: usize) -> impl Iterator<Item = T> {
        (0..count).map(move |_| value)
    }

    #[device_fn(std)]
    pub fn repeat_with<T>(mut next: impl FnMut() -> T) -> impl Iterator<Item = T> {
        __rt::unfold((), move |_| Some(next()))
    }

    #[device_fn(std)]
    pub fn from_fn<T>(mut next: impl FnMut() -> Option<T>) -> impl Iterator<Item = T> {
        __rt::unfold((), move |_| next())
    }

    #[device_fn(std)]
    pub fn successors<T>(
        first: Option<T>,
        mut next: impl FnMut(&T) -> Option<T>,
    ) -> impl Iterator<Item = T> {
        __rt::unfold(first, move |state: &mut Option<T>| {
            let item = state.take()?;
            *state = next(&item);
            Some(item)
        })
    }

    #[device_fn(std)]
    pub fn zip<A, B>(
        a: impl IntoIterator<Item = A>,
        b: impl IntoIterator<Item = B>,
    ) -> impl Iterator<Item = (A, B)> {
        a.into_iter().zip(b)
    }
}

pub mod mem {
    use crate::{
        Val,
        lang::places::{assign, deref, read},
        ops::DeviceDefault,
    };

    pub fn replace<T>(place: Val<T>, value: Val<T>) -> Val<T> {
        let place = deref(place);
        let old = read(place);
        assign(value, place);
        old
    }

    pub fn swap<T>(a: Val<T>, b: Val<T>) -> Val<()> {
        let b = deref(b);
        assign(replace(a, read(b)), b)
    }

    pub fn take<T: DeviceDefault>(place: Val<T>) -> Val<T> {
        replace(place, T::device_fn_default())
    }
}
