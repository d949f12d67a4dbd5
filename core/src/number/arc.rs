//! `asin`, `acos`, `atan` and `atan2`.

use super::{
    coefficients::{ASIN, ATAN, HALF_PI},
    elementary::{number, polynomial},
    pair,
};
use crate::{Float, device_fn};

/// `π/2 - angle`.
#[device_fn]
fn complement<T: Float>(angle: (T, T)) -> (T, T) {
    pair::subtract(pair::narrow::<T>(HALF_PI), angle)
}

/// `π - angle`.
#[device_fn]
fn supplement<T: Float>(angle: (T, T)) -> (T, T) {
    pair::subtract(pair::double(pair::narrow::<T>(HALF_PI)), angle)
}

/// `asin(x)` for `|x| <= 1/2`.
#[device_fn]
fn asin_near_zero<T: Float>(x: T, square: T) -> (T, T) {
    (x, x * square * polynomial(square, ASIN))
}

/// `acos(x) = 2 asin(√((1 - x) / 2))` for `x >= 1/2`, which is NaN beyond one.
#[device_fn]
fn acos_near_one<T: Float>(x: T) -> (T, T) {
    let square = (T::ONE - x) * number::<T>(0.5);
    let root = square.sqrt();
    let lost = if x == T::ONE { T::ZERO } else { (-root).mul_add(root, square) / (root + root) };
    let (head, tail) = asin_near_zero(root, square);
    pair::double((head, tail + lost))
}

#[device_fn]
pub(crate) fn asin<T: Float>(x: T) -> T {
    let is_small = x.abs() <= number::<T>(0.5);
    let angle =
        if is_small { asin_near_zero(x, x * x) } else { complement(acos_near_one(x.abs())) };
    pair::round(angle).copysign(x)
}

#[device_fn]
pub(crate) fn acos<T: Float>(x: T) -> T {
    if x.abs() <= number::<T>(0.5) {
        return pair::round(complement(asin_near_zero(x, x * x)));
    }
    let angle = acos_near_one(x.abs());
    pair::round(if x < T::ZERO { supplement(angle) } else { angle })
}

#[device_fn]
pub(crate) fn atan<T: Float>(x: T) -> T {
    atan2(x, T::ONE)
}

#[device_fn]
pub(crate) fn atan2<T: Float>(y: T, x: T) -> T {
    let is_steep = y.abs() > x.abs();
    let (short, long) = if is_steep { (x.abs(), y.abs()) } else { (y.abs(), x.abs()) };
    // Two zeros lie on the axis, and two infinities on the diagonal.
    let slope = if short != long {
        short / long
    } else if long == T::ZERO {
        T::ZERO
    } else {
        T::ONE
    };
    let square = slope * slope;
    // The polynomial misses the diagonal's angle by a rounding error, and C99 names that value.
    let octant = if slope == T::ONE {
        pair::narrow::<T>((HALF_PI.0 / 2.0, HALF_PI.1 / 2.0))
    } else {
        (slope, slope * square * polynomial(square, ATAN))
    };
    let quadrant = if is_steep { complement(octant) } else { octant };
    pair::round(if x.is_sign_negative() { supplement(quadrant) } else { quadrant }).copysign(y)
}
