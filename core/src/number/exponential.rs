//! `exp`, `exp2` and `powf`.

use super::{
    coefficients::{EXP, LN_2, LOG2_E},
    elementary::{by_width, fraction_bits, number, polynomial, shifter},
    logarithm::precise_ln,
    methods::IntegerMethods,
    pair,
};
use crate::{Float, device_fn};

/// `exp(head + tail)`, for `|head| <= 0.35`.
#[device_fn]
fn precise_near_zero<T: Float>((head, tail): (T, T)) -> T {
    let (linear, lost) = pair::ordered_sum(T::ONE, head);
    let curve = head * head * polynomial(head, EXP);
    linear + (curve + tail.mul_add(linear + curve, lost))
}

/// `x` as a count of `ln(2)`, plus the [`shifter`], and a rest. Its head is exact.
#[device_fn]
fn reduce<T: Float>(x: T, tail: T) -> (T, (T, T)) {
    let shifted = x.mul_add(number::<T>(LOG2_E.0), shifter::<T>());
    let (twos, ln_2) = (shifted - shifter::<T>(), pair::narrow::<T>(LN_2));
    (shifted, (twos.mul_add(-ln_2.0, x), twos.mul_add(-ln_2.1, tail)))
}

/// `exp(x)` as a factor near one, and an exponent plus the [`shifter`].
#[device_fn]
fn factors<T: Float>(x: T) -> (T, T) {
    let (shifted, (head, _)) = reduce(x, T::ZERO);
    let rest = (shifted - shifter::<T>()).mul_add(-pair::narrow::<T>(LN_2).1, head);
    (polynomial(rest, EXP).mul_add(rest, T::ONE).mul_add(rest, T::ONE), shifted)
}

/// Adds the low bits of `twos` to the exponent of `x`.
#[device_fn]
fn raise<T: Float>(x: T, twos: T::Bits) -> T {
    T::from_bits(x.to_bits().wrapping_add(twos << fraction_bits::<T>()))
}

/// The product of such [`factors`], whatever the exponent.
#[device_fn]
fn scale<T: Float>((factor, shifted): (T, T)) -> T {
    let twos = shifted - shifter::<T>();
    if twos.abs() < by_width::<T>(126.0, 1022.0) {
        return raise(factor, shifted.to_bits());
    }
    // Both parts are normal, so only their product can round, overflow or underflow.
    let half = twos.mul_add(number::<T>(0.5), shifter::<T>()).to_bits();
    let product = raise(factor, half) * raise(T::ONE, shifted.to_bits().wrapping_sub(half));
    let saturated = if twos < T::ZERO { T::ZERO } else { twos * T::INFINITY };
    if twos.abs() < by_width::<T>(160.0, 1100.0) { product } else { saturated }
}

#[device_fn]
pub(super) fn exp_of_pair<T: Float>((head, tail): (T, T)) -> T {
    let (shifted, rest) = reduce(head, tail);
    scale((precise_near_zero(rest), shifted))
}

/// [`exp`] where its result is sure to be a normal number.
#[device_fn]
pub(super) fn normal_exp<T: Float>(x: T) -> T {
    let (factor, shifted) = factors(x);
    raise(factor, shifted.to_bits())
}

#[device_fn]
pub(crate) fn exp<T: Float>(x: T) -> T {
    scale(factors(x))
}

#[device_fn]
pub(crate) fn exp2<T: Float>(x: T) -> T {
    let shifted = x + shifter::<T>();
    let rest = pair::scale(pair::narrow::<T>(LN_2), x - (shifted - shifter::<T>()));
    scale((precise_near_zero(rest), shifted))
}

#[device_fn]
pub(crate) fn powf<T: Float>(base: T, exponent: T) -> T {
    if exponent == T::ZERO || base == T::ONE || (base == -T::ONE && exponent.is_infinite()) {
        return T::ONE;
    }
    let is_whole = exponent.trunc() == exponent;
    if base < T::ZERO && base.is_finite() && !is_whole {
        return T::NAN;
    }
    let magnitude = exp_of_pair(pair::scale(precise_ln(base.abs()), exponent));
    let half = exponent * number::<T>(0.5);
    let is_odd = is_whole && half.trunc() != half;
    if is_odd { magnitude.copysign(base) } else { magnitude }
}
