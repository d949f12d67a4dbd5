//! How a block sorts runs of any length and spread: digit by digit, between the keys and their copy.

use warpsafe::prelude::*;

use super::Span;
use crate::{
    kernels::radix::{
        digits::{self, BITS, RADIX},
        rank,
    },
    tile::Tiling,
    tuning::LOCAL_PASS_ROWS,
    warp,
};

/// Leaves the pairs sorted in the first two slices. All four are equally long, and each warp has a counter for each
/// digit value. The first of a key's `codes` is in the span, and the second has so many `later` digits. The whole
/// block must call it.
#[device_fn]
pub(super) fn sort<K: Element, V: Element, U: Integer>(
    t: Thread,
    tiling: Tiling,
    (span, later, mut is_in_other): (Span<U>, u32, bool),
    counters: &mut Shared<u32>,
    codes: impl Fn(K) -> (U, u64),
    (keys, values): (&mut [K], &mut [V]),
    (other_keys, other_values): (&mut [K], &mut [V]),
) {
    let (len, mut method) = (keys.len(), t.shared::<u32, 1>());
    let rows = len.div_ceil(LOCAL_PASS_ROWS * t.block_size()) * LOCAL_PASS_ROWS;
    let place = |row: usize| (t.warp_index() * rows + row) * warp::lanes(t) + t.lane();
    let passes = later + (U::BITS - span.width.leading_zeros()).div_ceil(BITS);
    // A last pass, over a digit that all share, brings them home.
    let is_odd = (passes % 2 == 1) != is_in_other;
    #[unroll(1)]
    for pass in 0..passes + is_odd as u32 {
        let digit = |key: K| match codes(key) {
            (_, code) if pass < later => digits::digit(code, pass),
            (code, _) if pass < passes => digits::digit(code - span.least, pass - later),
            _ => 0,
        };
        rank::clear(t, (counters, &mut method));
        // Orders the zeros before the counting.
        t.sync_block();
        #[unroll(1)]
        for first in (0..rows).step_by(LOCAL_PASS_ROWS) {
            let held = load(
                t,
                len,
                |k| place(first + k),
                |at| if is_in_other { other_keys[at] } else { keys[at] },
            );
            #[unroll]
            for k in 0..LOCAL_PASS_ROWS {
                if place(first + k) < len {
                    rank::take_rank(t, counters, 0, digit(held[k]));
                }
            }
        }
        // Orders the counting before the sums over warps.
        t.sync_block();
        rank::offsets(t, tiling, (counters, &mut method), |_, _| ());
        #[unroll(1)]
        for first in (0..rows).step_by(LOCAL_PASS_ROWS) {
            let pair = |at: usize| match is_in_other {
                true => (other_keys[at], other_values[at]),
                false => (keys[at], values[at]),
            };
            let held = load(t, len, |k| place(first + k), pair);
            #[unroll]
            for k in 0..LOCAL_PASS_ROWS {
                // What is past the end comes last, and so takes no place from an element.
                let has = place(first + k) < len;
                let digit = if has { digit(held[k].0) } else { RADIX - 1 };
                let to = rank::in_row(t, counters, digit) as usize;
                if has && is_in_other {
                    (keys[to], values[to]) = held[k];
                } else if has {
                    (other_keys[to], other_values[to]) = held[k];
                }
            }
        }
        // Orders this pass before the next.
        t.sync_block();
        is_in_other = !is_in_other;
    }
}

/// The elements at a thread's places in some rows. Past the end, the last stands in.
#[device_fn]
fn load<T: Element>(
    t: Thread,
    len: usize,
    place: impl Fn(usize) -> usize,
    item: impl Fn(usize) -> T,
) -> Local<T> {
    let mut held = t.local(LOCAL_PASS_ROWS);
    #[unroll]
    for k in 0..LOCAL_PASS_ROWS {
        held[k] = item(place(k).min(len - 1));
    }
    held
}
