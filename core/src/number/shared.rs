//! Methods that integers and floats share, in the kernel language.

use super::Number;
use crate::device_fn;

#[device_fn]
pub(super) fn is_sign_negative<T: Number>(x: T) -> bool {
    x.to_bits().cast::<u64>() >> (T::BITS - 1) != 0
}

#[device_fn]
pub(super) fn clamp<T: Number>(x: T, low: T, high: T) -> T {
    assert!(low <= high, "`clamp` needs a lower bound that is at most the upper one");
    if x < low {
        low
    } else if x > high {
        high
    } else {
        x
    }
}

#[device_fn]
pub(super) fn signum<T: Number>(x: T) -> T {
    let has_sign = if T::IS_FLOAT { x.abs() >= T::ZERO } else { x != T::ZERO };
    if !has_sign {
        x
    } else if T::IS_SIGNED && is_sign_negative(x) {
        T::ZERO - T::ONE
    } else {
        T::ONE
    }
}

#[device_fn]
pub(super) fn div_euclid<T: Number>(x: T, divisor: T) -> T {
    let exact = x / divisor;
    let quotient = if T::IS_FLOAT { exact.cast::<f64>().trunc().cast::<T>() } else { exact };
    if T::IS_SIGNED && x % divisor < T::ZERO {
        if divisor > T::ZERO { quotient - T::ONE } else { quotient + T::ONE }
    } else {
        quotient
    }
}

#[device_fn]
pub(super) fn rem_euclid<T: Number>(x: T, divisor: T) -> T {
    let remainder = x % divisor;
    if T::IS_SIGNED && remainder < T::ZERO {
        if divisor < T::ZERO { remainder - divisor } else { remainder + divisor }
    } else {
        remainder
    }
}
