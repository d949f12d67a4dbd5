//! Binary search, by one thread.

use warpsafe::prelude::*;

use super::input::Test;
use crate::tuning::UNROLLED_SEARCHES;

/// Traces the [`partition_point`] of `0..len`, with the narrowest indices. A short search has no loop, so
/// that a thread can make several at once.
pub(crate) fn search(len: usize, before: Test<'_, usize>) -> Val<usize> {
    let unrolled = UNROLLED_SEARCHES.into_iter().find(|steps| (1..1 << steps).contains(&len));
    let (steps, len) = match (unrolled, u32::try_from(len)) {
        (Some(steps), Ok(len)) => (steps, len),
        (_, Ok(len)) => {
            return op!(|| partition_point(0, len, |i| (before)(i as usize)) as usize)();
        }
        _ => return op!(|| partition_point(0, len, |i| (before)(i)))(),
    };
    // The steps that it does not need come first, and stay at 0.
    let (spare, mut start) = (steps - (len.ilog2() + 1), op!(|| 0u32)());
    for turn in 0..steps {
        let rest = turn.checked_sub(spare).map_or(0, |turn| len >> turn);
        let (half, step) = (rest / 2, rest.div_ceil(2));
        start = op!(|start: u32| start + if (before)((start + half) as usize) { step } else { 0 })(
            start,
        );
    }
    start.cast()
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
