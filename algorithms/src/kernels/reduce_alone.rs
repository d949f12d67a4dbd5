//! How a thread that is alone in its block combines a range of elements.

use warpsafe::prelude::*;

use super::reduce::{fold_halves, reduce_run};
use crate::{
    size_of,
    tile::Tile,
    tuning::{COMBINED_TOGETHER, TUPLES_TOGETHER},
};

/// The total of a tile. It reads a `run` in each of some `streams` in turn, since a core reads memory faster in
/// several places at once.
#[device_fn]
pub(super) fn reduce_streams<T: Element>(
    t: Thread,
    tile: Tile,
    (streams, run): (usize, usize),
    commutes: bool,
    item: impl Fn(usize) -> T,
    op: impl Fn(T, T) -> T,
) -> T {
    // A tuple for each stream would take more registers than a core has.
    let (streams, run) =
        if is_tuple::<T>() && !commutes { (1, streams * run) } else { (streams, run) };
    let rounds = tile.len / (streams * run);
    let mut totals = t.local::<T>(if commutes { 1 } else { streams });
    for round in 0..rounds {
        let mut values = t.local(streams * run);
        #[unroll]
        for stream in 0..streams {
            let first = tile.start + stream * rounds * run + round * run;
            #[unroll]
            for k in 0..run {
                values[stream * run + k] = item(first + k);
            }
        }
        #[unroll]
        for part in 0..totals.len() {
            let own = &mut values[part * run..][..if commutes { streams * run } else { run }];
            // A core finds the vectors in any tree of integers, and needs fewer registers for one stream at a time.
            match commutes && t.has_floats::<T>() {
                true => fold_halves(own, |_| true, &op),
                false => reduce_run(own, |_| true, &op),
            }
            totals[part] = if round == 0 { own[0] } else { op(totals[part], own[0]) };
        }
    }
    let total = if rounds > 0 {
        reduce_run(&mut totals[..], |_| true, &op);
        totals[0]
    } else {
        item(tile.start)
    };
    let rest = tile.start + (rounds * streams * run).max(1);
    fold_range(t, total, (rest, tile.start + tile.len), item, op)
}

/// Combines a total and the elements of a range after it.
#[device_fn]
pub(super) fn fold_range<T: Element>(
    t: Thread,
    mut total: T,
    (start, end): (usize, usize),
    item: impl Fn(usize) -> T,
    op: impl Fn(T, T) -> T,
) -> T {
    let each = if is_tuple::<T>() { TUPLES_TOGETHER } else { COMBINED_TOGETHER };
    let (rest, mut batch) = (end - (end - start) % each, t.local(each));
    for first in (start..rest).step_by(each) {
        #[unroll]
        for k in 0..each {
            batch[k] = item(first + k);
        }
        reduce_run(&mut batch[..], |_| true, &op);
        total = op(total, batch[0]);
    }
    (rest..end).fold(total, |total, i| op(total, item(i)))
}

/// Whether a `T` has several numbers.
#[device_fn]
fn is_tuple<T: Element>() -> bool {
    size_of::<T>() > align_of::<T>()
}
