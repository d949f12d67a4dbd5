//! The twins of the free functions of `std` that a kernel can call.

use super::places;
use crate::{
    Element, Integer,
    val::{Val, lit},
};

/// [`std::array::from_fn`].
pub fn from_fn<T: Element, const N: usize, F: FnMut(Val<usize>) -> Val<T>>(
    mut item: F,
) -> Val<[T; N]> {
    places::array(std::array::from_fn(|index| item(lit(index))))
}

/// [`std::mem::replace`].
pub fn replace<T>(place: Val<T>, value: Val<T>) -> Val<T> {
    let place = places::deref(place);
    let old = places::read(place);
    places::assign(value, place);
    old
}

/// [`std::mem::swap`].
pub fn swap<T>(a: Val<T>, b: Val<T>) -> Val<()> {
    let b = places::deref(b);
    places::assign(replace(a, places::read(b)), b)
}

/// [`std::cmp::min`].
pub fn min<T: Integer>(a: Val<T>, b: Val<T>) -> Val<T> {
    a.min(b)
}

/// [`std::cmp::max`].
pub fn max<T: Integer>(a: Val<T>, b: Val<T>) -> Val<T> {
    a.max(b)
}
