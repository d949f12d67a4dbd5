//! Operators that are associative but not commutative.

use warpsafe::prelude::*;

use super::inputs::random;

/// The integers from the first number up to the second.
pub(super) type Interval = (u32, u32);

/// The interval that holds only `i`.
pub(super) fn unit(i: usize) -> Interval {
    (i as u32, i as u32 + 1)
}

/// Faults unless it is given neighbouring runs of real elements, in order.
#[device_fn]
pub(super) fn join(left: Interval, right: Interval) -> Interval {
    assert!(left.0 < left.1 && left.1 == right.0 && right.0 < right.1, "not neighbours");
    (left.0, right.1)
}

/// A 2 × 2 matrix modulo 2^32.
#[derive(Clone, Copy, Debug, PartialEq, Element)]
pub(super) struct Matrix {
    top: [u32; 2],
    bottom: [u32; 2],
}

/// A random matrix. Its determinant is odd, so no product of these forgets a factor.
pub(super) fn matrix(i: usize) -> Matrix {
    let [a, b, c, d] = [0, 1, 2, 3].map(|entry| random(4 * i + entry) as u32);
    Matrix { top: [a | 1, b & !1], bottom: [c, d | 1] }
}

#[device_fn]
pub(super) fn multiply(left: Matrix, right: Matrix) -> Matrix {
    Matrix { top: row_times(left.top, right), bottom: row_times(left.bottom, right) }
}

#[device_fn]
fn row_times(row: [u32; 2], m: Matrix) -> [u32; 2] {
    [
        row[0].wrapping_mul(m.top[0]).wrapping_add(row[1].wrapping_mul(m.bottom[0])),
        row[0].wrapping_mul(m.top[1]).wrapping_add(row[1].wrapping_mul(m.bottom[1])),
    ]
}
