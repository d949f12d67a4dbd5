//! Binary search, by one thread.

use warpsafe::prelude::*;

use super::input::Test;
use crate::tuning::{FEW_STEPS, MANY_STEPS};

/// Traces the [`partition_point`] of `0..len`, with the narrowest indices. A short search has no loop, so
/// that a thread can make several at once.
pub(crate) fn search(len: usize, before: Test<'_, usize>) -> Val<usize> {
    let Ok(len) = u32::try_from(len) else {
        return op!(|| partition_point(0, len, |i| (before)(i)))();
    };
    let before = |i: Val<u32>| before(i.cast());
    match len.checked_ilog2() {
        Some(..FEW_STEPS) => op!(|| in_steps(FEW_STEPS, len, |i| (before)(i)))(),
        Some(..MANY_STEPS) => op!(|| in_steps(MANY_STEPS, len, |i| (before)(i)))(),
        _ => op!(|| partition_point(0, len, |i| (before)(i)))(),
    }
    .cast()
}

/// For a length in `1..1 << steps`. The steps that it does not need come first, and stay at 0.
#[device_fn]
fn in_steps(steps: u32, len: u32, before: impl Fn(u32) -> bool) -> u32 {
    let (spare, mut start) = (len.leading_zeros() - (u32::BITS - steps), 0);
    #[unroll]
    for turn in 0..steps {
        let rest = if turn < spare { 0 } else { len >> (turn - spare) };
        start += if before(start + rest / 2) { rest - rest / 2 } else { 0 };
    }
    start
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
