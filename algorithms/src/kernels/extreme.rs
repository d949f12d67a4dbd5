//! The place of a minimum or a maximum. Carrying places through a reduction would slow it down, so
//! each tile gives just its extreme, and one block then looks through the tile that won.

use warpsafe::{DeviceSliceMut, Result, prelude::*};

use super::{
    input::{Input, Operator, Relation},
    reduce,
};
use crate::{
    block, size_of,
    tuning::{LOCATING_BATCH, LOCATING_PIECE, LOCATING_THREADS},
    warp,
};

/// Writes one number: the index of the first element that no other is better than. `extreme` gives the
/// better of two, and `is_better` says whether its first argument is. Of no elements it is 0.
pub(crate) fn locate_extreme<T: Element, B: Backend>(
    input @ Input { device, len, item, .. }: Input<'_, T, B>,
    extreme: Operator<'_, T>,
    is_better: Relation<'_, T>,
    mut index: DeviceSliceMut<'_, usize, B>,
) -> Result<()> {
    if len == 0 {
        return index.fill(0);
    }
    let tiling = reduce::tiling(&input, reduce::Operands::Commute);
    let most = device.capabilities().limits.block_threads as usize;
    let threads = if tiling.threads == 1 { 1 } else { LOCATING_THREADS.min(most) };
    let (totals, span) = match len > tiling.size().max(threads * LOCATING_BATCH) {
        true => (reduce::totals_of_tiles(&input, extreme, tiling)?, tiling.size()),
        false => (device.scratch(0)?, len),
    };

    let launch = locate(item, len, &totals, span, extreme, is_better, &mut index);
    // SAFETY: its barriers are where the whole block goes.
    unsafe { launch.of_library() }.launch(device, Grid::new(1, threads))
}

/// Each of the `totals`, if there are any, is the extreme of `span` elements.
#[kernel(precompiled)]
fn locate<T: Element>(
    t: Thread,
    item: impl Fn(usize) -> T,
    len: usize,
    totals: &[T],
    span: usize,
    extreme: impl Fn(T, T) -> T,
    is_better: impl Fn(T, T) -> bool,
    index: &mut [usize],
) {
    let (mut winner, mut start) = (t.shared::<usize, 1>(), 0);
    if !totals.is_empty() {
        // SAFETY: it is asked only for indices below the length.
        let tile = first_best(t, totals.len(), |i| unsafe { *totals.get_unchecked(i) }, &is_better);
        if t.index() == 0 {
            winner[0] = tile;
        }
        // Orders that write before the reads.
        t.sync_block();
        // After a fault it may be anything.
        start = winner[0].min(totals.len() - 1) * span;
    }
    let (mut span, piece) = (span.min(len - start), LOCATING_PIECE / size_of::<T>());
    if t.block_size() == 1 && span > piece {
        // A core takes a piece as vectors. The last overlaps the one before it.
        let first = |number: usize| start + (number * piece).min(span - piece);
        let of_piece = |number: usize| {
            let (first, mut values) = (first(number), t.local(piece));
            #[unroll]
            for k in 0..piece {
                values[k] = item(first + k);
            }
            reduce::fold_halves(&mut values[..], |_| true, &extreme);
            values[0]
        };
        (start, span) = (first(first_best(t, span.div_ceil(piece), of_piece, &is_better)), piece);
    }
    let place = first_best(t, span, |i| item(start + i), &is_better);
    if t.index() == 0 {
        index[0] = start + place;
    }
}

/// Where the first best of `len` elements is, in thread 0. The whole block must call it.
#[device_fn]
fn first_best<T: Element>(
    t: Thread,
    len: usize,
    item: impl Fn(usize) -> T,
    is_better: impl Fn(T, T) -> bool,
) -> usize {
    // The last element stands in for those beyond it.
    let at = |place: usize| (place.min(len - 1), item(place.min(len - 1)));
    let together = if t.block_size() == 1 { 1 } else { LOCATING_BATCH };
    let (mut best, mut batch) = (at(t.index()), t.local(together));
    for first in (t.index()..len).step_by(together * t.block_size()) {
        #[unroll]
        for k in 0..together {
            batch[k] = at(first + k * t.block_size());
        }
        #[unroll]
        for k in 0..together {
            if is_better(batch[k].1, best.1) {
                best = batch[k];
            }
        }
    }
    let choose = |a: (usize, T), b: (usize, T)| {
        if is_better(b.1, a.1) | (!is_better(a.1, b.1) & (b.0 < a.0)) { b } else { a }
    };
    let of_warp = warp::reduce_first(t, best, |lane| lane < warp::lanes(t), choose);
    block::reduce_warps(t, of_warp, |warp| warp < warp::count(t), choose).0
}
