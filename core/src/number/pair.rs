//! Twice a float's precision: a pair stands for the sum of a head and a smaller tail.

use super::elementary::number;
use crate::{Float, Number, device_fn};

/// A pair of `f64` as a pair of `T`.
#[device_fn]
pub(super) fn narrow<T: Float>((head, tail): (f64, f64)) -> (T, T) {
    let rounded = head.cast::<T>();
    (rounded, number::<T>(head - rounded.cast::<f64>() + tail))
}

#[device_fn]
pub(super) fn round<T: Float>(a: (T, T)) -> T {
    a.0 + a.1
}

/// `large + small`, exactly, if `large` is zero or its exponent is not the smaller one.
#[device_fn]
pub(super) fn ordered_sum<T: Float>(large: T, small: T) -> (T, T) {
    let head = large + small;
    (head, small - (head - large))
}

/// `a + b`, exactly.
#[device_fn]
pub(super) fn sum<T: Float>(a: T, b: T) -> (T, T) {
    let head = a + b;
    let from_b = head - a;
    (head, (a - (head - from_b)) + (b - from_b))
}

/// `a * b`, exactly.
#[device_fn]
pub(super) fn product<T: Float>(a: T, b: T) -> (T, T) {
    let head = a * b;
    (head, a.mul_add(b, -head))
}

/// `large + small`, whose heads are as [`ordered_sum`] needs them.
#[device_fn]
pub(super) fn add<T: Float>(large: (T, T), small: (T, T)) -> (T, T) {
    let (head, tail) = ordered_sum(large.0, small.0);
    (head, tail + (large.1 + small.1))
}

/// `large - small`, whose heads are as [`ordered_sum`] needs them.
#[device_fn]
pub(super) fn subtract<T: Float>(large: (T, T), small: (T, T)) -> (T, T) {
    add(large, (-small.0, -small.1))
}

#[device_fn]
pub(super) fn double<T: Float>(a: (T, T)) -> (T, T) {
    (a.0 + a.0, a.1 + a.1)
}

#[device_fn]
pub(super) fn scale<T: Float>(a: (T, T), factor: T) -> (T, T) {
    let (head, tail) = product(a.0, factor);
    (head, a.1.mul_add(factor, tail))
}

#[device_fn]
pub(super) fn multiply<T: Float>(a: (T, T), b: (T, T)) -> (T, T) {
    let (head, tail) = scale(a, b.0);
    (head, a.0.mul_add(b.1, tail))
}

/// `a / b`, where the tail of `b` is no more than a rounding error.
#[device_fn]
pub(super) fn divide<T: Float>(a: (T, T), b: (T, T)) -> (T, T) {
    let inverse = T::ONE / b.0;
    let head = a.0 * inverse;
    let remainder = (-head).mul_add(b.0, a.0) + (-head).mul_add(b.1, a.1);
    (head, remainder * inverse)
}
