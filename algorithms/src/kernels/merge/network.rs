//! Sorting networks, for the first `len` of a few elements in registers.

use warpsafe::prelude::*;

/// By odd-even transposition.
#[device_fn]
pub(super) fn sort_stably<T: Element>(values: &mut [T], len: u32, less: impl Fn(T, T) -> bool) {
    // A turn is an even and an odd step. The turns are not unrolled, to keep the code short.
    #[unroll(1)]
    for _ in 0..values.len().div_ceil(2) {
        #[unroll]
        for second in 1..3 {
            #[unroll]
            for k in (second..values.len()).step_by(2) {
                let (a, b) = (values[k - 1], values[k]);
                let swaps = (k as u32) < len && less(b, a);
                (values[k - 1], values[k]) = if swaps { (b, a) } else { (a, b) };
            }
        }
    }
}

/// By Batcher's odd-even merges. They take half the steps and are not stable, which does not show
/// among integers. `order` gives the lesser and the greater of two. The other elements become the
/// `greatest`.
#[device_fn]
pub(super) fn sort_unstably<T: Element>(
    values: &mut [T],
    len: u32,
    greatest: T,
    order: impl Fn(T, T) -> (T, T),
) {
    #[unroll]
    for k in 0..values.len() {
        values[k] = if (k as u32) < len { values[k] } else { greatest };
    }
    #[unroll]
    for level in 0..values.len().next_power_of_two().ilog2() {
        #[unroll]
        for step in (0..level + 1).rev() {
            let (pair, gap): (usize, usize) = (2 << level, 1 << step);
            #[unroll]
            for low in 0..values.len() - gap {
                // The first step compares the two runs, and the later ones neighbouring stretches.
                if (low & gap == 0) == (step == level) && low / pair == (low + gap) / pair {
                    (values[low], values[low + gap]) = order(values[low], values[low + gap]);
                }
            }
        }
    }
}
