//! Merging by a thread that is alone in its block, and so needs no pieces.
//!
//! Each step waits for the one before it, so the thread merges from both ends at once. It chooses places
//! by arithmetic, which leaves a core no branch to guess.

use warpsafe::prelude::*;

use super::path::Pair;
use crate::tile::{Tiling, copy_alone};

/// Calls `put` with places of the pair and the elements that belong there, and says whether that was
/// each element once. If `less` is no order, the two ends may cross. `item` is asked only for the pair.
#[device_fn]
pub(super) fn merge_alone<T: Element>(
    t: Thread,
    Pair { start, middle, end }: Pair<usize>,
    item: impl Fn(usize) -> T,
    less: impl Fn(T, T) -> bool,
    mut put: impl FnMut(usize, T),
) -> bool {
    let (mut a, mut a_end, mut b, mut b_end) = (start, middle, middle, end);
    let (mut front, mut back) = (start, end);
    // A counted loop, unlike a `while`, needs no poll for faults.
    for _ in start..end {
        if (a >= a_end) | (b >= b_end) {
            break;
        }
        // In so many steps, neither end can leave a run.
        #[unroll(1)]
        for _ in 0..(a_end - a).min(b_end - b) {
            let takes_b = less(item(b), item(a));
            put(front, item(if takes_b { b } else { a }));
            (a, b, front) = (a + 1 - takes_b as usize, b + takes_b as usize, front + 1);

            let takes_a = less(item(b_end - 1), item(a_end - 1));
            back -= 1;
            put(back, item(if takes_a { a_end } else { b_end } - 1));
            (a_end, b_end) = (a_end - takes_a as usize, b_end - 1 + takes_a as usize);
        }
    }
    if (a > a_end) | (b > b_end) {
        return false;
    }
    let rest = if a < a_end { a } else { b };
    copy_alone(t, back - front, |i| item(rest + i), |i, item| put(front + i, item));
    true
}

/// Merges some places of a tile, which are sorted in runs of its rows, into one run. It says whether
/// that lost nothing.
///
/// # Safety
///
/// The places lie in the tile, and in `staged`.
#[device_fn]
pub(super) unsafe fn merge_runs_alone<T: Element>(
    t: Thread,
    tiling: Tiling,
    staged: &mut [T],
    (start, end): (usize, usize),
    less: impl Fn(T, T) -> bool,
) -> bool {
    let (pieces, mut is_whole) = ((end - start).div_ceil(tiling.rows), true);
    let mut merged = t.local::<T>(tiling.size());
    #[unroll(1)]
    for level in 0..pieces.next_power_of_two().ilog2() {
        // A run with no partner stays as it is.
        #[unroll(1)]
        for number in 0..(pieces + (1 << level) - 1) >> (level + 1) {
            let run = tiling.rows << level;
            let start = start + number * 2 * run;
            let pair = Pair { start, middle: start + run, end: end.min(start + 2 * run) };
            // SAFETY: all four closures are given only places of the pair.
            unsafe {
                let item = |place: usize| *staged.get_unchecked(place);
                is_whole &= merge_alone(t, pair, item, &less, |place, item| {
                    *merged.get_unchecked_mut(place) = item
                });
                let item = |i: usize| *merged.get_unchecked(start + i);
                copy_alone(t, pair.end - start, item, |i, item| {
                    *staged.get_unchecked_mut(start + i) = item
                });
            }
        }
    }
    is_whole
}
