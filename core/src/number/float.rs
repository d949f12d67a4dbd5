//! Methods of floats, in the kernel language.

use std::{cmp::Ordering, f64::consts::PI};

use super::{Float, Number, shared::is_sign_negative};
use crate::device_fn;

#[device_fn]
#[allow(clippy::eq_op, reason = "only a NaN differs from itself")]
pub(super) fn is_nan<T: Float>(x: T) -> bool {
    x != x
}

#[device_fn]
pub(super) fn is_finite<T: Float>(x: T) -> bool {
    x.abs() < T::INFINITY
}

#[device_fn]
pub(super) fn is_infinite<T: Float>(x: T) -> bool {
    x.abs() == T::INFINITY
}

#[device_fn]
pub(super) fn is_sign_positive<T: Float>(x: T) -> bool {
    !is_sign_negative(x)
}

#[device_fn]
pub(super) fn copysign<T: Float>(x: T, sign: T) -> T {
    let sign_bit = (-T::ZERO).to_bits();
    T::from_bits(x.to_bits() & !sign_bit | sign.to_bits() & sign_bit)
}

#[device_fn]
pub(super) fn fract<T: Float>(x: T) -> T {
    x - x.trunc()
}

#[device_fn]
pub(super) fn recip<T: Float>(x: T) -> T {
    T::ONE / x
}

/// Ties go away from zero.
#[device_fn]
pub(super) fn round<T: Float>(x: T) -> T {
    let whole = x.trunc();
    if fract(x).abs() >= 0.5f32.cast::<T>() { whole + copysign(T::ONE, x) } else { whole }
}

#[device_fn]
pub(super) fn powi<T: Float>(base: T, exponent: i32) -> T {
    let (mut power, mut square) = (<T::Wide>::ONE, base.cast::<T::Wide>());
    let count = exponent.unsigned_abs();
    #[unroll]
    for bit in 0..32 - count.leading_zeros() {
        if (count >> bit) & 1 == 1 {
            power *= square;
        }
        square *= square;
    }
    (if exponent < 0 { recip(power) } else { power }).cast::<T>()
}

#[device_fn]
pub(super) fn sin_cos<T: Float>(x: T) -> (T, T) {
    let (sine, cosine) = super::trigonometric::sin_cos(x.cast::<T::Wide>());
    (sine.cast::<T>(), cosine.cast::<T>())
}

#[device_fn]
pub(super) fn to_degrees<T: Float>(x: T) -> T {
    x * (180.0 / PI).cast::<T>()
}

#[device_fn]
pub(super) fn to_radians<T: Float>(x: T) -> T {
    x * (PI.cast::<T>() / 180u8.cast::<T>())
}

#[device_fn]
pub(super) fn total_cmp<T: Float>(a: T, b: T) -> Ordering {
    // As signed integers, the negative floats are in reverse.
    if T::BITS == 64 {
        let key = |bits: i64| bits ^ ((bits >> 63) & i64::MAX);
        return key(a.to_bits().cast()).cmp(&key(b.to_bits().cast()));
    }
    let key = |bits: i32| bits ^ ((bits >> 31) & i32::MAX);
    let [a, b] = [a, b].map(|x| key(x.to_bits().cast::<i32>() << (32 - T::BITS)));
    a.cmp(&b)
}

/// `x % divisor`, by long division. Each subtraction is of numbers within a factor of two, so
/// the result is exact.
#[device_fn]
#[allow(dead_code, reason = "the host has `%`")]
pub(crate) fn remainder<T: Float>(x: T, divisor: T) -> T {
    let unit = divisor.abs();
    if !is_finite(x) || is_nan(unit) || unit == T::ZERO {
        return T::NAN;
    }
    let (mut left, mut multiple) = (x.abs(), unit);
    while multiple + multiple <= left {
        multiple += multiple;
    }
    while left >= unit {
        if left >= multiple {
            left -= multiple;
        }
        multiple *= 0.5f32.cast::<T>();
    }
    copysign(left, x)
}
