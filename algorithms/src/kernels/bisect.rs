//! Binary search, by one thread.

use warpsafe::prelude::*;

use super::input::Test;

/// Traces the [`partition_point`] of `0..len`, with the narrowest indices.
pub(crate) fn search(len: usize, before: Test<'_, usize>) -> Val<usize> {
    match u32::try_from(len) {
        Ok(len) => op!(|| partition_point(0, len, |i| (before)(i as usize)) as usize)(),
        Err(_) => op!(|| partition_point(0, len, |i| (before)(i)))(),
    }
}

/// The first index in `start..end` that is not `before` the point, or `end`.
///
/// The steps depend on the length alone, so lanes stay together and a core has no branch to guess.
#[device_fn]
pub(crate) fn partition_point<I: Integer>(mut start: I, end: I, before: impl Fn(I) -> bool) -> I {
    let mut len = end.saturating_sub(start);
    // A counted loop, unlike a `while`, needs no poll for faults.
    #[unroll(1)]
    for _ in 0..I::BITS {
        if len == I::ZERO {
            break;
        }
        let half = len >> 1;
        start += if before(start + half) { len - half } else { I::ZERO };
        len = half;
    }
    start
}
