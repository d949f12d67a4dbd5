//! Merging and sorting by a thread that is alone in its block, and so needs no pieces.
//!
//! Each step of a merge waits for the one before it, so the thread merges from both ends at once. It
//! chooses with no branch, which a core would have to guess. Now and then it looks whether a whole *stretch* comes from one
//! run, as where keys are few or nearly in order. Whatever `less` says, nothing is lost.

use warpsafe::prelude::*;

use crate::{
    tile::{Tiling, copy_alone},
    tuning::{FIRST_PATIENCE, LARGEST_RANKED, PATIENCE_GROWTH, RANKED_PIECE, STRETCH},
};

/// Calls `put` with the places from `to` on and the elements of two runs, each given by its start and its
/// end. If `less` is no order, the ends may cross, and then it puts the runs again, one after the other.
/// It says whether they have. `item` is asked only for the runs.
#[device_fn]
pub(super) fn merge_alone<T: Element>(
    t: Thread,
    (runs, to): ([(usize, usize); 2], usize),
    item: impl Fn(usize) -> T,
    less: impl Fn(T, T) -> bool,
    mut put: impl FnMut(usize, T),
) -> bool {
    let [(mut a, mut a_end), (mut b, mut b_end)] = runs;
    let (mut front, len, mut patience) = (to, (a_end - a) + (b_end - b), FIRST_PATIENCE);
    // A counted loop, unlike a `while`, needs no poll for faults.
    for _ in 0..len {
        if (a >= a_end) | (b >= b_end) {
            break;
        }
        if (a_end - a).max(b_end - b) > FIRST_PATIENCE {
            let of_a = has_stretch((a, a_end), |last| !less(item(b), item(last)));
            if of_a | has_stretch((b, b_end), |last| less(item(last), item(a))) {
                let from = if of_a { a } else { b };
                copy_alone(t, STRETCH, |i| item(from + i), |i, item| put(front + i, item));
                (a, b) = if of_a { (a + STRETCH, b) } else { (a, b + STRETCH) };
                (front, patience) = (front + STRETCH, STRETCH);
                continue;
            }
        }
        // In so many steps, neither end can leave a run.
        let steps = patient_steps((a_end - a).min(b_end - b), &mut patience);
        let back = front + (a_end - a) + (b_end - b) - 1;
        #[unroll(1)]
        for step in 0..steps {
            let (of_a, of_b) = (item(a), item(b));
            let takes_b = less(of_b, of_a);
            put(front + step, either(t, takes_b, [(b, of_b), (a, of_a)], &item));
            [a, b] = stepped::<T>(t, [a, b], 1, takes_b);

            let (of_a, of_b) = (item(a_end - 1), item(b_end - 1));
            let takes_a = less(of_b, of_a);
            put(back - step, either(t, takes_a, [(a_end - 1, of_a), (b_end - 1, of_b)], &item));
            [b_end, a_end] = stepped::<T>(t, [b_end, a_end], usize::MAX, takes_a);
        }
        front += steps;
    }
    let mut rest = if a < a_end { (a, a_end) } else { (b, b_end) };
    let have_crossed = (a > a_end) | (b > b_end);
    if have_crossed {
        t.rarely();
        (rest, front) = (runs[0], to);
    }
    #[unroll(1)]
    for _ in 0..(rest.0 < rest.1) as u32 + have_crossed as u32 {
        copy_alone(t, rest.1 - rest.0, |i| item(rest.0 + i), |i, item| put(front + i, item));
        (front, rest) = (front + (rest.1 - rest.0), runs[1]);
    }
    have_crossed
}

/// Whether a run, which is not empty, has a stretch whose last place passes a test.
#[device_fn]
pub(super) fn has_stretch((start, end): (usize, usize), passes: impl Fn(usize) -> bool) -> bool {
    (end - start >= STRETCH) & passes(end.min(start + STRETCH) - 1)
}

/// How many of some steps to take before the next look for a stretch.
#[device_fn]
pub(super) fn patient_steps(most: usize, patience: &mut usize) -> usize {
    let steps = most.min(*patience);
    *patience = (*patience).max(steps * PATIENCE_GROWTH);
    steps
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

/// Sorts some places of a tile, stably.
#[device_fn]
pub(super) fn sort_alone<T: Element>(
    t: Thread,
    tiling: Tiling,
    staged: &mut [T],
    (start, end): (usize, usize),
    less: impl Fn(T, T) -> bool,
) {
    let (size, piece) =
        (tiling.size(), if size_of::<T>() <= LARGEST_RANKED { RANKED_PIECE } else { 2 });
    let own = &mut staged[..size][start.min(end).min(size)..end.min(size)];
    // Each level merges from one half of this into the other.
    let (len, mut halves, mut from) = (own.len(), t.local::<T>(2 * size), 0);
    let halves = &mut halves[..];
    // SAFETY: each closure is given only places below the length, in one half or the other.
    unsafe {
        for first in (0..len).step_by(piece) {
            let item = |k: usize| *own.get_unchecked(first + k);
            let put = |rank: usize, item: T| *halves.get_unchecked_mut(first + rank) = item;
            sort_by_ranks(t, (piece, len - first), item, &less, put);
        }
        #[unroll(1)]
        for level in 0..len.div_ceil(piece).next_power_of_two().ilog2() {
            let (run, (low, high)) = (piece << level, halves.split_at_mut(size));
            let (runs, merged) = if from == 0 { (&*low, high) } else { (&*high, low) };
            #[unroll(1)]
            for first in (0..len).step_by(2 * run) {
                let (middle, end) = (len.min(first + run), len.min(first + 2 * run));
                let item = |place: usize| *runs.get_unchecked(place);
                let put = |place: usize, item: T| *merged.get_unchecked_mut(place) = item;
                merge_alone(t, ([(first, middle), (middle, end)], first), item, &less, put);
            }
            from = size - from;
        }
        let item = |i: usize| *halves.get_unchecked(from + i);
        copy_alone(t, len, item, |i, item| *own.get_unchecked_mut(i) = item);
    }
}

/// Calls `put` with the first `len` elements of a `piece` and their ranks. It compares each with all others,
/// so no step waits for another, and none has to choose between elements.
#[device_fn]
fn sort_by_ranks<T: Element>(
    t: Thread,
    (piece, len): (usize, usize),
    item: impl Fn(usize) -> T,
    less: impl Fn(T, T) -> bool,
    mut put: impl FnMut(usize, T),
) {
    // Four bits for each.
    const IN_ORDER: u32 = 0x7654_3210;
    let (one, mut ranks, mut items) = (|k: usize| 1u32 << (4 * k), IN_ORDER, t.local(piece));
    #[unroll]
    for later in 0..piece {
        if later > 0 && later >= len {
            break;
        }
        items[later] = item(later);
        #[unroll]
        for k in 0..later {
            let passes = less(items[later], items[k]);
            ranks =
                if passes { ranks.wrapping_add(one(k).wrapping_sub(one(later))) } else { ranks };
        }
    }
    let (rank, mut taken) = (|ranks: u32, k: usize| ranks >> (4 * k) & 7, 0u32);
    #[unroll]
    for k in 0..piece {
        taken |= 1 << rank(ranks, k);
    }
    // Only under an order do all differ.
    let ranks = if taken + 1 == 1 << piece { ranks } else { IN_ORDER };
    #[unroll]
    for k in 0..piece {
        if k > 0 && k >= len {
            break;
        }
        put(rank(ranks, k) as usize, item(k));
    }
}
