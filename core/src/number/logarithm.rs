//! `ln` and `log2` from a polynomial in `m - 1`, and for powers `ln(m) = 2 atanh((m - 1) / (m + 1))`.

use std::f64::consts::FRAC_1_SQRT_2;

use super::{
    coefficients::{LN, LN_1P, LN_2, LOG2_E, TWO_THIRDS},
    elementary::{bias, fraction_bits, number, polynomial, power_of_two, shifter},
    pair,
};
use crate::{Float, Number, device_fn};

/// A logarithm, given that `of` `e` and `m`, where `x = 2^e * m` and `m` is within a factor of √2 of one.
#[device_fn]
fn logarithm<T: Float>(x: T, of: impl Fn(T, T) -> (T, T)) -> (T, T) {
    let (mut normal, mut offset) = (x, shifter::<T>() + bias::<T>().cast::<T>());
    if !((x >= power_of_two::<T>(1 - bias::<T>())) & (x < T::INFINITY)) {
        if !((x > T::ZERO) & (x < T::INFINITY)) {
            let unless_zero = if x < T::ZERO { T::NAN } else { x };
            return (if x == T::ZERO { T::NEG_INFINITY } else { unless_zero }, T::ZERO);
        }
        normal *= power_of_two::<T>(54);
        offset += number::<T>(54.0);
    }
    // The exponent's bits of this sum step up at √2, and not at 2.
    let least = number::<T>(FRAC_1_SQRT_2).to_bits();
    let bits = normal.to_bits() + (T::ONE.to_bits() - least);
    let twos = T::from_bits(shifter::<T>().to_bits() + (bits >> fraction_bits::<T>())) - offset;
    of(twos, T::from_bits((bits & !T::NEG_INFINITY.to_bits()) + least))
}

#[device_fn]
pub(crate) fn ln<T: Float>(x: T) -> T {
    let ln_2 = pair::narrow::<T>(LN_2);
    pair::round(logarithm(x, |twos: T, m: T| {
        let rest = m - T::ONE;
        let head = twos.mul_add(ln_2.0, rest);
        let lost = twos.mul_add(ln_2.1, twos.mul_add(ln_2.0, -head) + rest);
        let curve = polynomial(rest, LN_1P).mul_add(rest, number::<T>(-0.5));
        (head, (rest * rest).mul_add(curve, lost))
    }))
}

#[device_fn]
pub(crate) fn log2<T: Float>(x: T) -> T {
    let log2_e = pair::narrow::<T>(LOG2_E);
    pair::round(logarithm(x, |twos: T, m: T| {
        let rest = m - T::ONE;
        let parabola = pair::add((rest, T::ZERO), pair::product(rest, rest * number::<T>(-0.5)));
        let tail = (rest * rest * rest).mul_add(polynomial(rest, LN_1P), parabola.1);
        pair::add((twos, T::ZERO), pair::multiply((parabola.0, tail), log2_e))
    }))
}

/// `ln(x)` with the ten or so further bits that a power near overflow needs.
#[device_fn]
pub(super) fn precise_ln<T: Float>(x: T) -> (T, T) {
    logarithm(x, |twos: T, m: T| {
        let s = pair::divide((m - T::ONE, T::ZERO), pair::ordered_sum(T::ONE, m));
        let square = pair::multiply(s, s);
        let higher = pair::scale(square, polynomial(square.0, LN));
        let factor = pair::add(pair::narrow::<T>(TWO_THIRDS), higher);
        let odd_powers = pair::multiply(pair::multiply(square, s), factor);
        let near_one = pair::add(pair::double(s), odd_powers);
        let (head, tail) = pair::add(pair::scale(pair::narrow::<T>(LN_2), twos), near_one);
        pair::ordered_sum(head, tail)
    })
}
