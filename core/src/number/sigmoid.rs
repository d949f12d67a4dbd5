//! `tanh` and `erf`: a polynomial near zero, and further out one less a small exponential.

use super::{
    coefficients::{ERF, ERFC, TANH},
    elementary::{by_width, number, polynomial},
    exponential::{exp, exp_of_pair},
    pair,
};
use crate::{Float, device_fn};

#[device_fn]
pub(crate) fn tanh<T: Float>(x: T) -> T {
    let (size, square) = (x.abs(), x * x);
    let value = if size < number::<T>(0.75) {
        (size * square).mul_add(polynomial(square, TANH), size)
    } else {
        T::ONE - number::<T>(2.0) / (exp(size + size) + T::ONE)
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
#[device_fn]
pub fn erf<T: Float>(x: T) -> T {
    let size = x.abs();
    if size < T::ONE {
        x.mul_add(polynomial(x * x, ERF), x)
    } else if size >= by_width::<T>(4.0, 6.0) {
        T::ONE.copysign(x)
    } else {
        let factor = polynomial((size - T::ONE) / (size + number::<T>(2.0)), ERFC);
        exp_of_pair(pair::product(x, -x)).mul_add(-factor, T::ONE).copysign(x)
    }
}
