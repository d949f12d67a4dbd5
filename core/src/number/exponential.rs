//! `exp`, `exp2` and `powf`.

use super::{
    coefficients::{EXP, LN_2, LOG2_E},
    elementary::{by_width, number, polynomial, power_of_two},
    logarithm::precise_ln,
    pair,
};
use crate::{Float, device_fn};

/// `2^twos * exp(head + tail)`, for `|head| <= 0.35`.
#[device_fn]
fn scaled_exp<T: Float>(twos: T, (head, tail): (T, T)) -> T {
    let (linear, lost) = pair::ordered_sum(T::ONE, head);
    let curve = head * head * polynomial(head, EXP);
    let unscaled = linear + (curve + tail.mul_add(linear + curve, lost));
    // Each factor is normal, and only the second can round, overflow or underflow.
    let twos = twos.cast::<i32>();
    unscaled * power_of_two::<T>(twos >> 1) * power_of_two::<T>(twos - (twos >> 1))
}

/// The exponential of NaN, or of a number so far from zero that it overflows or underflows.
#[device_fn]
fn saturated<T: Float>(x: T) -> T {
    if x < T::ZERO { T::ZERO } else { x * T::INFINITY }
}

#[device_fn]
pub(super) fn exp_of_pair<T: Float>((head, tail): (T, T)) -> T {
    if head.abs() < by_width::<T>(110.0, 760.0) {
        let ln_2 = pair::narrow::<T>(LN_2);
        let twos = (head * number::<T>(LOG2_E.0)).round_ties_even();
        // The first difference is exact.
        scaled_exp(twos, (twos.mul_add(-ln_2.0, head), twos.mul_add(-ln_2.1, tail)))
    } else {
        saturated(head)
    }
}

#[device_fn]
pub(crate) fn exp<T: Float>(x: T) -> T {
    exp_of_pair((x, T::ZERO))
}

#[device_fn]
pub(crate) fn exp2<T: Float>(x: T) -> T {
    if x.abs() < by_width::<T>(160.0, 1100.0) {
        let twos = x.round_ties_even();
        scaled_exp(twos, pair::scale(pair::narrow::<T>(LN_2), x - twos))
    } else {
        saturated(x)
    }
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
