//! Methods of integers, in the kernel language.

use super::{Integer, Number, methods::IntegerMethods as _};
use crate::device_fn;

#[device_fn]
pub(super) fn is_negative<T: Integer>(x: T) -> bool {
    x < T::ZERO
}

#[device_fn]
pub(super) fn is_positive<T: Integer>(x: T) -> bool {
    x > T::ZERO
}

#[device_fn]
pub(super) fn count_zeros<T: Integer>(x: T) -> u32 {
    (!x).count_ones()
}

#[device_fn]
pub(super) fn leading_ones<T: Integer>(x: T) -> u32 {
    (!x).leading_zeros()
}

#[device_fn]
pub(super) fn trailing_ones<T: Integer>(x: T) -> u32 {
    (!x).trailing_zeros()
}

#[device_fn]
pub(super) fn swap_bytes<T: Integer>(x: T) -> T {
    let mut swapped = T::ZERO;
    #[unroll]
    for bit in (0..T::BITS).step_by(8) {
        swapped |= ((x >> bit) & 0xffu32.cast::<T>()) << (T::BITS - 8 - bit);
    }
    swapped
}

#[device_fn]
pub(super) fn rotate_left<T: Integer>(x: T, count: u32) -> T {
    let bits = x.to_bits();
    T::from_bits(bits.wrapping_shl(count) | bits.wrapping_shr(count.wrapping_neg()))
}

#[device_fn]
pub(super) fn rotate_right<T: Integer>(x: T, count: u32) -> T {
    rotate_left(x, count.wrapping_neg())
}

#[device_fn]
pub(super) fn overflowing_add<T: Integer>(a: T, b: T) -> (T, bool) {
    let sum = a.wrapping_add(b);
    (sum, (sum < a) != (b < T::ZERO))
}

#[device_fn]
pub(super) fn overflowing_sub<T: Integer>(a: T, b: T) -> (T, bool) {
    let difference = a.wrapping_sub(b);
    (difference, (difference > a) != (b < T::ZERO))
}

#[device_fn]
pub(super) fn overflowing_mul<T: Integer>(a: T, b: T) -> (T, bool) {
    let product = a.wrapping_mul(b);
    if T::IS_SIGNED && a == !T::ZERO {
        return (product, b == T::MIN);
    }
    (product, a != T::ZERO && product / a != b)
}

#[device_fn]
fn saturate<T: Integer>((result, overflowed): (T, bool), downwards: bool) -> T {
    let limit = if downwards { T::MIN } else { T::MAX };
    if overflowed { limit } else { result }
}

#[device_fn]
pub(super) fn saturating_add<T: Integer>(a: T, b: T) -> T {
    saturate(overflowing_add(a, b), b < T::ZERO)
}

#[device_fn]
pub(super) fn saturating_sub<T: Integer>(a: T, b: T) -> T {
    saturate(overflowing_sub(a, b), b >= T::ZERO)
}

#[device_fn]
pub(super) fn saturating_mul<T: Integer>(a: T, b: T) -> T {
    saturate(overflowing_mul(a, b), (a < T::ZERO) != (b < T::ZERO))
}

/// Unrolled, so that a constant exponent leaves just its multiplications.
#[device_fn]
pub(super) fn pow<T: Integer>(base: T, exponent: u32) -> T {
    let mut power = T::ONE;
    #[unroll]
    for bit in (0..32 - exponent.leading_zeros()).rev() {
        let squared = power.wrapping_mul(power);
        power = if (exponent >> bit) & 1 == 1 { squared.wrapping_mul(base) } else { squared };
    }
    power
}

#[device_fn]
pub(super) fn abs<T: Integer>(x: T) -> T {
    x.abs()
}

#[device_fn]
pub(super) fn unsigned_abs<T: Integer>(x: T) -> T::Bits {
    x.abs().to_bits()
}

#[device_fn]
pub(super) fn abs_diff<T: Integer>(a: T, b: T) -> T::Bits {
    a.max(b).wrapping_sub(a.min(b)).to_bits()
}

#[device_fn]
pub(super) fn div_ceil<T: Integer>(x: T, divisor: T) -> T {
    let (quotient, remainder) = (x / divisor, x % divisor);
    let rounds_up = (remainder != T::ZERO) & ((remainder < T::ZERO) == (divisor < T::ZERO));
    quotient + (rounds_up as u32).cast::<T>()
}

#[device_fn]
pub(super) fn next_multiple_of<T: Integer>(x: T, factor: T) -> T {
    div_ceil(x, factor).wrapping_mul(factor)
}

#[device_fn]
pub(super) fn is_multiple_of<T: Integer>(x: T, factor: T) -> bool {
    if factor == T::ZERO { x == T::ZERO } else { x % factor == T::ZERO }
}

#[device_fn]
pub(super) fn is_power_of_two<T: Integer>(x: T) -> bool {
    x.count_ones() == 1
}

/// Wraps to zero, as Rust's does in a release build.
#[device_fn]
pub(super) fn next_power_of_two<T: Integer>(x: T) -> T {
    if x <= T::ONE { T::ONE } else { (T::ONE << ilog2(x - T::ONE)) << 1 }
}

/// Rounds towards zero.
#[device_fn]
pub(super) fn midpoint<T: Integer>(a: T, b: T) -> T {
    let floor = ((a ^ b) >> 1).wrapping_add(a & b);
    if floor < T::ZERO { floor + ((a ^ b) & T::ONE) } else { floor }
}

#[device_fn]
pub(super) fn ilog2<T: Integer>(x: T) -> u32 {
    assert!(x > T::ZERO, "`ilog2` needs a number above zero");
    T::BITS - 1 - x.leading_zeros()
}

#[device_fn]
pub(super) fn isqrt<T: Integer>(x: T) -> T {
    assert!(x >= T::ZERO, "`isqrt` needs a number that is not negative");
    // Rounding to `f64` can make the estimate one too large, but never too small.
    let wide = x.cast::<u64>();
    let estimate = ((wide as f64).sqrt() as u64).min(0xffff_ffff);
    (estimate - (estimate * estimate > wide) as u64).cast::<T>()
}
