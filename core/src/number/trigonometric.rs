//! `sin`, `cos` and `tan`.

use super::{
    coefficients::{COS, HALF_PI, HALF_PI_PARTS, SIN, TWO_OVER_PI},
    elementary::{by_width, number, polynomial, power_of_two, rarely, shifter},
    methods::IntegerMethods,
    pair,
};
use crate::{Float, Number, device_fn};

const LOW_HALF: u64 = 0xffff_ffff;

/// `x` as a count of quarter turns, right in its last two bits, and a rest of about π/4 at most, as a
/// head and its excess over the truth. Where the rest is tiny, that may be far more than a rounding
/// error. It is NaN unless `x` is finite.
#[device_fn]
fn reduce<T: Float>(x: T) -> (T::Bits, (T, T)) {
    let mut reduced = cody_waite(x);
    if x.abs() >= by_width::<T>(32768.0, 1073741824.0) {
        rarely();
        let (quarters, rest) = payne_hanek(x.abs().cast::<f64>());
        let quarters = if x < T::ZERO { quarters.wrapping_neg() } else { quarters };
        let sign = if x.is_finite() { T::ONE.copysign(x) } else { T::NAN };
        let (head, tail) = pair::narrow::<T>(rest);
        reduced = (quarters.cast::<T::Bits>(), (head * sign, -tail * sign));
    }
    reduced
}

/// Subtracts a multiple of π/2 in three parts. The first difference is exact, and a multiple of so
/// large a unit that the second's error is too. A zero keeps its sign, and gets the excess +0.
#[device_fn]
fn cody_waite<T: Float>(x: T) -> (T::Bits, (T, T)) {
    let part = |i: usize| by_width::<T>(HALF_PI_PARTS.0[i], HALF_PI_PARTS.1[i]);
    let shifted = x.mul_add(number::<T>(1.0 / HALF_PI.0), shifter::<T>());
    let quarters = shifted - shifter::<T>();
    let first = quarters.mul_add(-part(0), x);
    let head = first - quarters * part(1);
    let excess = quarters.mul_add(part(2), quarters.mul_add(part(1), head - first));
    (shifted.to_bits(), (head, excess))
}

/// Multiplies the significand by 192 bits of 2/π, in integers. Earlier bits would add whole turns,
/// and later ones are too small to matter: no `f64` is within 2^-62 of a multiple of π/2.
#[device_fn]
fn payne_hanek(x: f64) -> (u32, (f64, f64)) {
    let bits = x.to_bits();
    let (lower, upper) = (bits & LOW_HALF, ((bits >> 32) & 0xf_ffff) | 0x10_0000);
    // The bit of 2/π that the significand's last bit turns into two quarter turns.
    let first = (bits >> 52) as usize - 1013;
    let (mut high, mut middle, mut carry) = (0u64, 0u64, 0u64);
    for i in (0..6usize).rev() {
        let at = (first >> 5) + i;
        let words = ((TWO_OVER_PI[at] as u64) << 32) | TWO_OVER_PI[at + 1] as u64;
        let digit = (words << (first & 31)) >> 32;
        let column = digit * lower + (carry & LOW_HALF);
        carry = digit * upper + (carry >> 32) + (column >> 32);
        middle = (middle >> 32) | (high << 32);
        high = (high >> 32) | (column << 32);
    }
    // Two bits count quarter turns. Read as signed, the others are the way from the nearest one.
    let quarters = (high.wrapping_add(1 << 61) >> 62) as u32;
    let digit = |value: i64, exponent: i32| value as f64 * power_of_two::<f64>(exponent);
    let top = (high << 2) as i64;
    let coarse = pair::sum(digit(top >> 32, -32), digit(top & LOW_HALF as i64, -64));
    let fine =
        pair::sum(digit((middle >> 32) as i64, -94), digit((middle & LOW_HALF) as i64, -126));
    let (head, tail) = pair::multiply(pair::add(coarse, fine), HALF_PI);
    (quarters, pair::ordered_sum(head, tail))
}

#[device_fn]
fn sin_near_zero<T: Float>((head, tail): (T, T)) -> (T, T) {
    let square = head * head;
    let slope = square.mul_add(number::<T>(-0.5), T::ONE);
    (head, (head * square).mul_add(polynomial(square, SIN), tail * slope))
}

#[device_fn]
fn cos_near_zero<T: Float>((head, tail): (T, T)) -> (T, T) {
    let square = head * head;
    let parabola = pair::add((T::ONE, -head * tail), pair::product(head, head * number::<T>(-0.5)));
    (parabola.0, (square * square).mul_add(polynomial(square, COS), parabola.1))
}

/// The sine of so many quarter turns and a rest. Lanes would seldom agree on a branch.
#[device_fn]
fn sin_after<T: Float>(quarters: T::Bits, (head, excess): (T, T)) -> T {
    let square = head.mul_add(head, head * number::<T>(-2.0) * excess);
    let sine = head - (-head * square).mul_add(polynomial(square, SIN), excess);
    let cosine = polynomial(square, COS).mul_add(square, number::<T>(-0.5)).mul_add(square, T::ONE);
    let value = if has_odd::<T>(quarters) { cosine } else { sine };
    T::from_bits(value.to_bits() ^ ((quarters << (T::BITS - 2)) & (-T::ZERO).to_bits()))
}

#[device_fn]
fn has_odd<T: Float>(quarters: T::Bits) -> bool {
    quarters & 1u32.cast::<T::Bits>() != 0u32.cast::<T::Bits>()
}

#[device_fn]
pub(crate) fn sin<T: Float>(x: T) -> T {
    let (quarters, rest) = reduce(x);
    sin_after(quarters, rest)
}

#[device_fn]
pub(crate) fn cos<T: Float>(x: T) -> T {
    let (quarters, rest) = reduce(x);
    sin_after(quarters.wrapping_add(1u32.cast::<T::Bits>()), rest)
}

#[device_fn]
pub(crate) fn sin_cos<T: Float>(x: T) -> (T, T) {
    let (quarters, rest) = reduce(x);
    (sin_after(quarters, rest), sin_after(quarters.wrapping_add(1u32.cast::<T::Bits>()), rest))
}

#[device_fn]
pub(crate) fn tan<T: Float>(x: T) -> T {
    let (quarters, (head, excess)) = reduce(x.abs());
    let rest = pair::ordered_sum(head, -excess);
    let (sine, cosine) = (sin_near_zero(rest), cos_near_zero(rest));
    let is_odd = has_odd::<T>(quarters);
    let (above, below) = if is_odd { (cosine, sine) } else { (sine, cosine) };
    let value = pair::round(pair::divide(above, pair::ordered_sum(below.0, below.1)));
    if x.is_sign_negative() != is_odd { -value } else { value }
}
