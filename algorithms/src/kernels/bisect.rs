//! Binary search, by one thread.

use warpsafe::prelude::*;

/// The first index in `start..end` that is not `before` the point, or `end`.
#[device_fn]
pub(crate) fn partition_point(
    mut start: usize,
    mut end: usize,
    before: impl Fn(usize) -> bool,
) -> usize {
    while start < end {
        let middle = start + (end - start) / 2;
        if before(middle) {
            start = middle + 1;
        } else {
            end = middle;
        }
    }
    start
}
