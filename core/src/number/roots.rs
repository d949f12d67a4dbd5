//! `hypot` and `cbrt`.

use super::elementary::{number, power_of_two};
use crate::{Float, device_fn};

#[device_fn]
pub(super) fn hypot<T: Float>(x: T, y: T) -> T {
    let (x, y) = (x.abs(), y.abs());
    if x == T::INFINITY || y == T::INFINITY {
        return T::INFINITY;
    }
    let (large, small) = if x < y { (y, x) } else { (x, y) };
    // A power of two keeps the larger square among the normal numbers.
    let (high, down, low, up) =
        if T::BITS == 32 { (50, -70, -30, 90) } else { (500, -600, -400, 700) };
    let unless_high = if large < power_of_two::<T>(low) { up } else { 0 };
    let twos = if large > power_of_two::<T>(high) { down } else { unless_high };
    let (large, small) = (large * power_of_two::<T>(twos), small * power_of_two::<T>(twos));
    large.mul_add(large, small * small).sqrt() * power_of_two::<T>(-twos)
}

#[device_fn]
pub(super) fn cbrt<T: Float>(x: T) -> T {
    if x == T::ZERO || !x.is_finite() {
        return x;
    }
    let third = number::<T>(1.0 / 3.0);
    let guess = (x.abs().log2() * third).exp2().copysign(x);
    // One step of Newton's method doubles the digits, of which the guess has more than half.
    (x / (guess * guess) - guess).mul_add(third, guess)
}
