//! `ln` and `log2`, from `ln(m) = 2 atanh((m - 1) / (m + 1))`.

use std::f64::consts::SQRT_2;

use super::{
    coefficients::{LN, LN_2, LOG2_E, TWO_THIRDS},
    elementary::{bias, fraction_bits, number, polynomial, power_of_two},
    pair,
};
use crate::{Float, Number, device_fn};

#[device_fn]
fn is_ordinary<T: Float>(x: T) -> bool {
    x > T::ZERO && x < T::INFINITY
}

/// The logarithm of what is not [ordinary](is_ordinary).
#[device_fn]
fn special<T: Float>(x: T) -> T {
    if x == T::ZERO {
        T::NEG_INFINITY
    } else if x < T::ZERO {
        T::NAN
    } else {
        x
    }
}

/// `(e, (m - 1) / (m + 1))`, where `x = 2^e * m` and `m` is within a factor of √2 of one.
#[device_fn]
fn reduce<T: Float>(x: T) -> (T, (T, T)) {
    let boost = if x < power_of_two::<T>(1 - bias::<T>()) { 54 } else { 0 };
    let bits = (x * power_of_two::<T>(boost)).to_bits();
    let biased = bits >> fraction_bits::<T>();
    let twos = biased.cast::<i32>() - bias::<T>() - boost;
    let m = T::from_bits((bits ^ (biased << fraction_bits::<T>())) | T::ONE.to_bits());
    let (twos, m) =
        if m > number::<T>(SQRT_2) { (twos + 1, m * number::<T>(0.5)) } else { (twos, m) };
    (twos.cast::<T>(), pair::divide((m - T::ONE, T::ZERO), pair::ordered_sum(T::ONE, m)))
}

/// `2 atanh(s)`, a few bits more precisely than a float holds.
#[device_fn]
fn series<T: Float>(s: (T, T)) -> (T, T) {
    let square = s.0 * s.0;
    let factor = square.mul_add(polynomial(square, LN), number::<T>(TWO_THIRDS.0));
    (s.0 + s.0, (s.0 * square).mul_add(factor, s.1 + s.1))
}

#[device_fn]
pub(crate) fn ln<T: Float>(x: T) -> T {
    if !is_ordinary(x) {
        return special(x);
    }
    let (twos, s) = reduce(x);
    pair::round(pair::add(pair::scale(pair::narrow::<T>(LN_2), twos), series(s)))
}

#[device_fn]
pub(crate) fn log2<T: Float>(x: T) -> T {
    if !is_ordinary(x) {
        return special(x);
    }
    let (twos, s) = reduce(x);
    pair::round(pair::add((twos, T::ZERO), pair::multiply(series(s), pair::narrow::<T>(LOG2_E))))
}

/// `ln(x)` with the ten or so further bits that a power near overflow needs.
#[device_fn]
pub(super) fn precise_ln<T: Float>(x: T) -> (T, T) {
    if !is_ordinary(x) {
        return (special(x), T::ZERO);
    }
    let (twos, s) = reduce(x);
    let square = pair::multiply(s, s);
    let higher = pair::scale(square, polynomial(square.0, LN));
    let factor = pair::add(pair::narrow::<T>(TWO_THIRDS), higher);
    let near_one = pair::add(pair::double(s), pair::multiply(pair::multiply(square, s), factor));
    let (head, tail) = pair::add(pair::scale(pair::narrow::<T>(LN_2), twos), near_one);
    pair::ordered_sum(head, tail)
}
