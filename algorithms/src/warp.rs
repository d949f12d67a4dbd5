//! Collectives of a warp, for your own kernels.
//!
//! They cover the lanes that exist, have not returned and are in the `Thread`'s mask, all of which
//! must make the call. The operator must be associative; it need not be commutative.
//!
//! ```
//! use warpsafe::prelude::*;
//!
//! #[kernel]
//! fn running_max(t: Thread, values: &mut [u32]) {
//!     values[t.index()] = warp::inclusive_scan(t, values[t.index()], Max);
//! }
//!
//! let device = warpsafe::default_device()?;
//! let mut values = device.upload(&[3, 1, 4, 1, 5])?;
//! running_max(&mut values).launch(&device, Grid::new(1, 5))?;
//! assert_eq!(values.to_vec()?, [3, 3, 4, 4, 5]);
//! # Ok::<(), warpsafe::Error>(())
//! ```

use warpsafe::prelude::*;

use crate::{in_turn, tuning::FOLD_BYTES};

/// The most lanes that a warp can have, and the bits of a mask.
pub(crate) const SIZE: usize = warpsafe::ir::WARP_SIZE as usize;

/// The values of all lanes, combined in order. Every lane gets the result.
#[doc = collective!("warp::reduce(t, own, Max)", "[4, 4, 4]")]
#[device_fn(builtin)]
pub fn reduce<T: Element>(t: Thread, value: T, op: impl Fn(T, T) -> T) -> T {
    let members = t.ballot(true);
    if !is_whole(t, members) {
        t.shuffle(scan_members(t, value, members, &op), last_of(members))
    } else if in_turn::suits::<T>(t) {
        in_turn::reduce_warp(t, value, &op)
    } else {
        t.shuffle(reduce_first(t, value, |lane| lane < lanes(t), &op), 0)
    }
}

/// The sum over all lanes. Every lane gets it.
#[doc = collective!("warp::sum(t, own)", "[8, 8, 8]")]
#[device_fn(builtin)]
pub fn sum<T: Number>(t: Thread, value: T) -> T {
    reduce(t, value, Sum)
}

/// The values of the lanes up to and including this one, combined in order.
#[doc = collective!("warp::inclusive_scan(t, own, Sum)", "[3, 4, 8]")]
#[device_fn(builtin)]
pub fn inclusive_scan<T: Element>(t: Thread, value: T, op: impl Fn(T, T) -> T) -> T {
    scan(t, value, t.ballot(true), &op)
}

/// `init` and the values of the lanes before this one, combined in order.
#[doc = collective!("warp::exclusive_scan(t, own, 10, Sum)", "[10, 13, 14]")]
#[device_fn(builtin)]
pub fn exclusive_scan<T: Element>(t: Thread, value: T, init: T, op: impl Fn(T, T) -> T) -> T {
    let members = t.ballot(true);
    let below = members & ((1 << t.lane()) - 1);
    let before = t.shuffle(scan(t, value, members, &op), last_of(below));
    if below == 0 { init } else { op(init, before) }
}

/// Whether a mask has as many lanes as the block's first warp.
#[device_fn]
fn is_whole(t: Thread, members: u32) -> bool {
    members == u32::MAX >> (SIZE - lanes(t))
}

/// The highest lane of a mask, or any if it is empty.
#[device_fn]
fn last_of(mask: u32) -> usize {
    SIZE - 1 - mask.leading_zeros() as usize % SIZE
}

#[device_fn]
fn scan<T: Element>(t: Thread, value: T, members: u32, op: impl Fn(T, T) -> T) -> T {
    if !is_whole(t, members) {
        scan_members(t, value, members, &op)
    } else if in_turn::suits::<T>(t) {
        in_turn::scan_warp(t, value, &op)
    } else {
        scan_first(t, value, true, &op)
    }
}

/// [`scan_runs`] of one value in each lane of a mask that may have gaps.
#[device_fn]
fn scan_members<T: Element>(t: Thread, mut value: T, members: u32, op: impl Fn(T, T) -> T) -> T {
    #[unroll(1)]
    for doubling in 0..doublings(t) {
        let span = 1 << doubling;
        let lower = members & (((1 << span) - 1) << (t.lane() & !(2 * span - 1)));
        let before = t.shuffle(value, last_of(lower));
        if t.lane() & span != 0 && lower != 0 {
            value = op(before, value);
        }
    }
    value
}

/// The lanes of the block's first warp.
#[device_fn]
pub(crate) fn lanes(t: Thread) -> usize {
    t.block_size().min(t.warp_size())
}

/// The block's warps.
#[device_fn]
pub(crate) fn count(t: Thread) -> usize {
    t.block_size().div_ceil(t.warp_size())
}

/// How often a span of lanes doubles before it covers the warp.
#[device_fn]
fn doublings(t: Thread) -> u32 {
    lanes(t).next_power_of_two().ilog2()
}

/// Combines the values of the first lanes, those that are `present`, into lane 0.
#[device_fn]
pub(crate) fn reduce_first<T: Element>(
    t: Thread,
    mut value: T,
    present: impl Fn(usize) -> bool,
    op: impl Fn(T, T) -> T,
) -> T {
    #[unroll]
    for doubling in 0..doublings(t) {
        let span = 1 << doubling;
        let after = t.shuffle_down(value, span);
        // The masked lane has a bound that the tracer knows, so `present` can fold to a constant.
        if (t.lane() < t.warp_size() - span) & present((t.lane() + span) % t.warp_size()) {
            value = op(value, after);
        }
    }
    value
}

/// An inclusive scan of the first lanes, those that are `present`.
#[device_fn]
pub(crate) fn scan_first<T: Element>(
    t: Thread,
    mut value: T,
    present: bool,
    op: impl Fn(T, T) -> T,
) -> T {
    if t.has_floats::<T>() {
        let mut run = [value];
        scan_runs(t, &mut run, |_| present, &op);
        return run[0];
    }
    #[unroll]
    for doubling in 0..doublings(t) {
        let span = 1 << doubling;
        let before = t.shuffle_up(value, span);
        if (t.lane() >= span) & present {
            value = op(before, value);
        }
    }
    value
}

/// Puts the earlier lanes' runs before each `present` element of a run that is already scanned.
///
/// This is Sklansky's network: at each step the upper half of a span takes the last result of the
/// lower half. So a sum of floats that are not negative never falls, and stands still at a zero.
#[device_fn]
pub(crate) fn scan_runs<T: Element>(
    t: Thread,
    run: &mut [T],
    present: impl Fn(usize) -> bool,
    op: impl Fn(T, T) -> T,
) {
    #[unroll]
    for doubling in 0..doublings(t) {
        let span = 1 << doubling;
        let before = t.shuffle(run[run.len() - 1], (t.lane() & !(2 * span - 1)) | (span - 1));
        prepend(before, run, |k| (t.lane() & span != 0) & present(k), &op);
    }
}

/// Puts a value before each element that `takes` it.
#[device_fn]
pub(crate) fn prepend<T: Element>(
    before: T,
    run: &mut [T],
    takes: impl Fn(usize) -> bool,
    op: impl Fn(T, T) -> T,
) {
    #[unroll]
    for k in 0..run.len() {
        if takes(k) {
            run[k] = op(before, run[k]);
        }
    }
}

/// An inclusive scan of the first `count` lanes, in which each result is the one before it combined
/// with one more value. All lanes pass the same count.
#[device_fn]
pub(crate) fn scan_from_left<T: Element>(
    t: Thread,
    value: T,
    count: usize,
    op: impl Fn(T, T) -> T,
) -> T {
    let (mut total, last) = (t.shuffle(value, 0), t.lane().min(count.max(1) - 1));
    let batch = (FOLD_BYTES / size_of::<T>().max(4)).max(1).min(lanes(t) - 1);
    #[unroll(1)]
    for first in (1..count.min(lanes(t))).step_by(batch.max(1)) {
        #[unroll]
        for k in 0..batch {
            let next = t.shuffle(value, first + k);
            if first + k <= last {
                total = op(total, next);
            }
        }
    }
    total
}

/// How many of the lanes in a mask come before this one.
#[device_fn]
pub(crate) fn count_below(t: Thread, lanes: u32) -> u32 {
    (lanes & ((1 << t.lane()) - 1)).count_ones()
}
