//! Merging by a thread that is alone in its block, and so needs no pieces.
//!
//! Each step waits for the one before it, so the thread merges from both ends at once. It chooses with
//! no branch, which a core would have to guess.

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
    let mut front = start;
    // A counted loop, unlike a `while`, needs no poll for faults.
    for _ in start..end {
        if (a >= a_end) | (b >= b_end) {
            break;
        }
        // In so many steps, neither end can leave a run.
        #[unroll(1)]
        for _ in 0..(a_end - a).min(b_end - b) {
            let (of_a, of_b) = (item(a), item(b));
            let takes_b = less(of_b, of_a);
            put(front, either(t, takes_b, [(b, of_b), (a, of_a)], &item));
            [a, b] = stepped::<T>(t, [a, b], 1, takes_b);
            front += 1;

            let (of_a, of_b) = (item(a_end - 1), item(b_end - 1));
            let takes_a = less(of_b, of_a);
            let last = either(t, takes_a, [(a_end - 1, of_a), (b_end - 1, of_b)], &item);
            put(start + end - front, last);
            [b_end, a_end] = stepped::<T>(t, [b_end, a_end], usize::MAX, takes_a);
        }
    }
    if (a > a_end) | (b > b_end) {
        return false;
    }
    let rest = if a < a_end { a } else { b };
    copy_alone(t, (a_end - a) + (b_end - b), |i| item(rest + i), |i, item| put(front + i, item));
    true
}

/// Whether a core compares two `T`s in one instruction, and chooses between them in another.
#[device_fn]
fn is_plain<T: Element>(t: Thread) -> bool {
    !t.has_floats::<T>() && size_of::<T>() <= size_of::<u64>()
}

/// One of two elements, each given with its place.
#[device_fn]
fn either<T: Element>(
    t: Thread,
    condition: bool,
    [yes, no]: [(usize, T); 2],
    item: impl Fn(usize) -> T,
) -> T {
    let (place, element) = if condition { yes } else { no };
    if is_plain::<T>(t) { element } else { item(place) }
}

/// Two places, of which the first takes a wrapping step unless the `second` does. Each choice repeats the
/// comparison of `T`s, and a sum does not.
#[device_fn]
fn stepped<T: Element>(t: Thread, [a, b]: [usize; 2], step: usize, second: bool) -> [usize; 2] {
    let of_second = second as usize * step;
    match second {
        _ if !is_plain::<T>(t) => {
            [a.wrapping_add(step).wrapping_sub(of_second), b.wrapping_add(of_second)]
        }
        true => [a, b.wrapping_add(step)],
        false => [a.wrapping_add(step), b],
    }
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
