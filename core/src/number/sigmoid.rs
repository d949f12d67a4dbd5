//! `tanh` and `erf`: a polynomial near zero, and further out one less a small exponential.

use super::{
    coefficients::{ERF, LN_ERFC, TANH},
    elementary::{by_width, number, polynomial},
    exponential::normal_exp,
};
use crate::{Float, Number, device_fn};

/// On a CPU, `min` is slower, as it minds NaN and the sign of zero.
#[device_fn]
fn at_most<T: Float>(x: T, limit: T) -> T {
    if x < limit { x } else { limit }
}

#[device_fn]
pub(crate) fn tanh<T: Float>(x: T) -> T {
    let (size, square) = (x.abs(), x * x);
    let value = if size >= number::<T>(0.75) {
        let size = at_most(size, number::<T>(20.0));
        (normal_exp(size + size) + T::ONE).recip().mul_add(number::<T>(-2.0), T::ONE)
    } else {
        (size * square).mul_add(polynomial(square, TANH), size)
    };
    value.copysign(x)
}

/// The error function, in kernels, in `op!` and on the host.
///
/// Generic code and bare closures can write `x.erf()`. On an `f32` or an `f64` that names a method
/// of `std` which is not stable.
///
/// ```
/// assert!((warpsafe_core::erf(1.0f32) - 0.842_700_8).abs() < 1e-7);
/// ```
#[device_fn(builtin)]
pub fn erf<T: Float>(x: T) -> T {
    wide_erf(x.cast::<T::Wide>()).cast::<T>()
}

#[device_fn]
fn wide_erf<T: Float>(x: T) -> T {
    if x.abs() >= T::ONE {
        let beyond = at_most(x.abs(), by_width::<T>(4.0, 6.0)) - T::ONE;
        (T::ONE - normal_exp(polynomial(beyond, LN_ERFC))).copysign(x)
    } else {
        x.mul_add(polynomial(x * x, ERF), x)
    }
}
