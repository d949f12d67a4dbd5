//! What the elementary functions share. Each is written once for `f32` and `f64`.
//!
//! Each reduces its argument to a short interval, evaluates a polynomial there, and carries the
//! rounding errors that matter in a second float. Every step is an IEEE 754 operation, so every
//! backend gives the same bits. Only the sine, cosine and tangent of a huge `f32` use `f64`, which
//! is slow on most GPUs.

use crate::{Float, Number, Val, device_fn, val::step};

/// Says that threads seldom come here, so that a CPU's vector code can leave this path out.
pub(super) fn rarely() {}

#[allow(non_camel_case_types, reason = "a function's twin is found by its name")]
pub(super) struct rarely {}

impl rarely {
    pub(super) fn twin() -> Val<()> {
        step!([tracer] tracer.note_rarity())
    }
}

#[device_fn]
pub(super) fn number<T: Float>(value: f64) -> T {
    value.cast::<T>()
}

/// The first value in `f32`, and the second in `f64`.
#[device_fn]
pub(super) fn by_width<T: Float>(single: f64, double: f64) -> T {
    number::<T>(if T::BITS == 32 { single } else { double })
}

#[device_fn]
pub(super) fn polynomial<T: Float, const N: usize, const M: usize>(
    x: T,
    fits: ([f64; N], [f64; M]),
) -> T {
    if T::BITS == 32 { horner(x, fits.0) } else { horner(x, fits.1) }
}

#[device_fn]
pub(super) fn horner<T: Float, const N: usize>(x: T, coefficients: [f64; N]) -> T {
    let mut sum = number::<T>(coefficients[0]);
    #[unroll]
    for i in 1..N {
        sum = sum.mul_add(x, number::<T>(coefficients[i]));
    }
    sum
}

/// The number of stored bits in the significand.
#[device_fn]
pub(super) fn fraction_bits<T: Float>() -> u32 {
    if T::BITS == 32 { 23 } else { 52 }
}

/// The bias of the exponent.
#[device_fn]
pub(super) fn bias<T: Float>() -> i32 {
    if T::BITS == 32 { 127 } else { 1023 }
}

/// `2^exponent`, which must be a normal number.
#[device_fn]
pub(super) fn power_of_two<T: Float>(exponent: i32) -> T {
    T::from_bits((exponent + bias::<T>()).cast::<T::Bits>() << fraction_bits::<T>())
}

/// A small number plus this is rounded to a whole one, which the low bits of the sum hold in two's
/// complement. That is quicker than to round and convert.
#[device_fn]
pub(super) fn shifter<T: Float>() -> T {
    number::<T>(1.5) / T::EPSILON
}
