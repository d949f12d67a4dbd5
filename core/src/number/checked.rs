//! The `checked_` methods of integers, in the kernel language.

use super::Integer;
use crate::device_fn;

#[device_fn]
fn unless_overflowed<T: Integer>((result, overflowed): (T, bool)) -> Option<T> {
    (!overflowed).then_some(result)
}

#[device_fn]
fn divides<T: Integer>(x: T, divisor: T) -> bool {
    divisor != T::ZERO && !(T::IS_SIGNED && x == T::MIN && divisor == !T::ZERO)
}

#[device_fn]
pub(super) fn add<T: Integer>(a: T, b: T) -> Option<T> {
    unless_overflowed(a.overflowing_add(b))
}

#[device_fn]
pub(super) fn sub<T: Integer>(a: T, b: T) -> Option<T> {
    unless_overflowed(a.overflowing_sub(b))
}

#[device_fn]
pub(super) fn mul<T: Integer>(a: T, b: T) -> Option<T> {
    unless_overflowed(a.overflowing_mul(b))
}

#[device_fn]
pub(super) fn div<T: Integer>(x: T, divisor: T) -> Option<T> {
    divides(x, divisor).then(|| x / divisor)
}

#[device_fn]
pub(super) fn rem<T: Integer>(x: T, divisor: T) -> Option<T> {
    divides(x, divisor).then(|| x % divisor)
}

#[device_fn]
pub(super) fn div_euclid<T: Integer>(x: T, divisor: T) -> Option<T> {
    divides(x, divisor).then(|| x.div_euclid(divisor))
}

#[device_fn]
pub(super) fn rem_euclid<T: Integer>(x: T, divisor: T) -> Option<T> {
    divides(x, divisor).then(|| x.rem_euclid(divisor))
}

#[device_fn]
pub(super) fn neg<T: Integer>(x: T) -> Option<T> {
    sub(T::ZERO, x)
}

#[device_fn]
pub(super) fn abs<T: Integer>(x: T) -> Option<T> {
    if x < T::ZERO { neg(x) } else { Some(x) }
}

#[device_fn]
pub(super) fn shl<T: Integer>(x: T, count: u32) -> Option<T> {
    (count < T::BITS).then_some(x.wrapping_shl(count))
}

#[device_fn]
pub(super) fn shr<T: Integer>(x: T, count: u32) -> Option<T> {
    (count < T::BITS).then_some(x.wrapping_shr(count))
}

#[device_fn]
pub(super) fn pow<T: Integer>(base: T, exponent: u32) -> Option<T> {
    let mut power = T::ONE;
    for bit in (0..32 - exponent.leading_zeros()).rev() {
        power = mul(power, power)?;
        if (exponent >> bit) & 1 == 1 {
            power = mul(power, base)?;
        }
    }
    Some(power)
}

#[device_fn]
pub(super) fn next_power_of_two<T: Integer>(x: T) -> Option<T> {
    Some(x.next_power_of_two()).filter(|&power| power > T::ZERO)
}

#[device_fn]
pub(super) fn next_multiple_of<T: Integer>(x: T, factor: T) -> Option<T> {
    let rest = rem(x, factor)?;
    if rest == T::ZERO { Some(x) } else { add(x, factor - rest) }
}

#[device_fn]
pub(super) fn isqrt<T: Integer>(x: T) -> Option<T> {
    (x >= T::ZERO).then(|| x.isqrt())
}

#[device_fn]
pub(super) fn ilog2<T: Integer>(x: T) -> Option<u32> {
    (x > T::ZERO).then(|| x.ilog2())
}
