//! What is made of `exp` and `ln`: their forms near zero, other bases, and the hyperbolic functions.

use std::f64::consts::{LN_2, LOG10_E};

use super::{
    elementary::{by_width, number},
    logarithm::precise_ln,
    pair,
};
use crate::{Float, device_fn};

/// What an `f64` leaves of `log10(e)`.
const LOG10_E_TAIL: f64 = 1.098_319_650_216_765e-17;

/// `1/first! + x/(first + step)! + ...`, with the terms that matter for `|x| < 1`.
#[device_fn]
fn taylor<T: Float>(x: T, first: u32, step: usize) -> T {
    let (last, mut sum) = (if T::BITS == 32 { 11 } else { 19 }, T::ZERO);
    #[unroll]
    for term in (first..last + 1).step_by(step).rev() {
        sum = sum.mul_add(x, number::<T>(1.0 / factorial(term)));
    }
    sum
}

#[device_fn]
fn factorial(n: u32) -> f64 {
    if n == 0 { 1.0 } else { n as f64 * factorial(n - 1) }
}

#[device_fn]
pub(super) fn exp_m1<T: Float>(x: T) -> T {
    if x.abs() < T::ONE {
        (x * x).mul_add(taylor(x, 2, 1), x).copysign(x)
    } else {
        x.exp() - T::ONE
    }
}

#[device_fn]
pub(super) fn ln_1p<T: Float>(x: T) -> T {
    let sum = T::ONE + x;
    if sum == T::ONE {
        return x;
    }
    let lost = (x - (sum - T::ONE)) / sum;
    sum.ln() + if lost.is_finite() { lost } else { T::ZERO }
}

/// It is exact for the powers of ten.
#[device_fn]
pub(super) fn log10<T: Float>(x: T) -> T {
    let ln = precise_ln(x);
    let scaled = pair::round(pair::multiply(ln, pair::narrow::<T>((LOG10_E, LOG10_E_TAIL))));
    if ln.0.is_finite() { scaled } else { ln.0 }
}

#[device_fn]
pub(super) fn log<T: Float>(x: T, base: T) -> T {
    x.ln() / base.ln()
}

/// `(e^size + sign * e^-size) / 2`, which may be finite where `e^size` is not.
#[device_fn]
fn mean_of_exps<T: Float>(size: T, sign: T) -> T {
    let (half, is_huge) = (number::<T>(0.5), size > by_width::<T>(88.0, 709.0));
    let power = (if is_huge { size * half } else { size }).exp();
    if is_huge { power * half * power } else { power.mul_add(half, sign * half / power) }
}

#[device_fn]
pub(super) fn sinh<T: Float>(x: T) -> T {
    match x.abs() < T::ONE {
        true => (x * x * x).mul_add(taylor(x * x, 3, 2), x),
        false => mean_of_exps(x.abs(), -T::ONE).copysign(x),
    }
}

#[device_fn]
pub(super) fn cosh<T: Float>(x: T) -> T {
    mean_of_exps(x.abs(), T::ONE)
}

/// `ln(1 + rise)`, unless `size` is so large that this is `ln(2 * size)` and the rise might overflow.
#[device_fn]
fn area<T: Float>(size: T, rise: T) -> T {
    let is_huge = size > by_width::<T>(8192.0, 268_435_456.0);
    ln_1p(if is_huge { size - T::ONE } else { rise })
        + number::<T>(if is_huge { LN_2 } else { 0.0 })
}

#[device_fn]
pub(super) fn asinh<T: Float>(x: T) -> T {
    let size = x.abs();
    area(size, size.mul_add(size / (T::ONE + size.mul_add(size, T::ONE).sqrt()), size)).copysign(x)
}

#[device_fn]
pub(super) fn acosh<T: Float>(x: T) -> T {
    let above = x - T::ONE;
    if x < T::ONE { T::NAN } else { area(x, above + above.mul_add(above, above + above).sqrt()) }
}

#[device_fn]
pub(super) fn atanh<T: Float>(x: T) -> T {
    let (size, double) = (x.abs(), x.abs() + x.abs());
    let rise = if size > T::ONE { T::NAN } else { double.mul_add(size / (T::ONE - size), double) };
    (ln_1p(rise) * number::<T>(0.5)).copysign(x)
}
