//! Collectives of a block, for your own kernels.
//!
//! Every thread of the block must make the call, and if one has returned the call gives the result of
//! the others or faults. The block may have any size. The operator must be associative; it need not
//! be commutative. Each call brings its own shared memory and barriers, and can be made in a loop.
//! Do not rely on those barriers to order your own accesses.
//!
//! ```
//! use warpsafe::prelude::*;
//!
//! #[kernel]
//! fn normalize(t: Thread, values: &mut [f32]) {
//!     let value = values[t.index()];
//!     values[t.index()] = value / block::sum(t, value);
//! }
//!
//! let device = warpsafe::default_device()?;
//! let mut values = device.upload(&[1.0, 3.0, 4.0])?;
//! normalize(&mut values).launch(&device, Grid::new(1, 3))?;
//! assert_eq!(values.to_vec()?, [0.125, 0.375, 0.5]);
//! # Ok::<(), warpsafe::Error>(())
//! ```

use warpsafe::prelude::*;

use crate::{
    in_turn,
    tuning::{FEW_WARPS, LOOPED_BYTES},
    warp,
};

/// The values of all threads, combined in order. Every thread gets the result.
#[doc = collective!("block::reduce(t, own, Max)", "[4, 4, 4]")]
#[device_fn(builtin)]
pub fn reduce<T: Element>(t: Thread, value: T, op: impl Fn(T, T) -> T) -> T {
    let t = t.any_warp_size();
    if warp::count(t) == 1 {
        return warp::reduce(t, value, &op);
    } else if in_turn::suits::<T>(t) {
        return in_turn::reduce_block(t, value, &op);
    }
    let first = t.warp_index() * t.warp_size();
    let of_warp = warp::reduce_first(t, value, |lane| first + lane < t.block_size(), &op);
    if warp::count(t) <= FEW_WARPS && size_of::<T>() <= LOOPED_BYTES {
        let total = in_turn::tree(t, &of_each_warp(t, of_warp), 0, warp::count(t), &op);
        // Orders those reads before a later call's writes.
        t.sync_whole_block();
        return total;
    }
    let mut total = t.shared::<T, 1>();
    // The barrier in here also lets every thread read `total` before a later call writes it.
    let of_block = reduce_warps(t, of_warp, |warp| warp < warp::count(t), &op);
    if t.index() == 0 {
        total[0] = of_block;
    }
    // Orders that write before the reads, and this call's use of shared memory before the next.
    t.sync_whole_block();
    total[0]
}

/// The sum over all threads. Every thread gets it.
#[doc = collective!("block::sum(t, own)", "[8, 8, 8]")]
#[device_fn(builtin)]
pub fn sum<T: Number>(t: Thread, value: T) -> T {
    reduce(t, value, Sum)
}

/// The values of the threads up to and including this one, combined in order.
#[doc = collective!("block::inclusive_scan(t, own, Sum)", "[3, 4, 8]")]
#[device_fn(builtin)]
pub fn inclusive_scan<T: Element>(t: Thread, value: T, op: impl Fn(T, T) -> T) -> T {
    let t = t.any_warp_size();
    match warp::count(t) {
        1 => warp::inclusive_scan(t, value, &op),
        _ if in_turn::suits::<T>(t) => {
            in_turn::scan(t, value, (0, t.block_size(), 0), &op, || t.sync_whole_block())
        }
        _ => scan_through(t, value, op, || t.sync_whole_block()),
    }
}

/// `init` and the values of the threads before this one, combined in order.
#[doc = collective!("block::exclusive_scan(t, own, 10, Sum)", "[10, 13, 14]")]
#[device_fn(builtin)]
pub fn exclusive_scan<T: Element>(t: Thread, value: T, init: T, op: impl Fn(T, T) -> T) -> T {
    let t = t.any_warp_size();
    match warp::count(t) {
        1 => warp::exclusive_scan(t, value, init, &op),
        _ if in_turn::suits::<T>(t) => {
            let before =
                in_turn::scan(t, value, (0, t.block_size(), 1), &op, || t.sync_whole_block());
            if t.index() == 0 { init } else { op(init, before) }
        }
        _ => scan_before(t, value, init, op, || t.sync_whole_block()),
    }
}

/// [`inclusive_scan`] in a block that is known to be whole, unless its last `barrier` checks that.
#[device_fn]
pub(crate) fn scan_through<T: Element>(
    t: Thread,
    value: T,
    op: impl Fn(T, T) -> T,
    barrier: impl Fn(),
) -> T {
    let in_warp = warp::scan_first(t, value, true, &op);
    let before = warps_before(t, in_warp, &op, barrier);
    if t.warp_index() == 0 { in_warp } else { op(before, in_warp) }
}

/// The same for [`exclusive_scan`]. Each result is `init` before the last thread's inclusive one.
#[device_fn]
pub(crate) fn scan_before<T: Element>(
    t: Thread,
    value: T,
    init: T,
    op: impl Fn(T, T) -> T,
    barrier: impl Fn(),
) -> T {
    let in_warp = warp::scan_first(t, value, true, &op);
    let (warps, lanes) = (warps_before(t, in_warp, &op, barrier), t.shuffle_up(in_warp, 1));
    let mut before = if t.lane() == 0 { warps } else { lanes };
    if (t.lane() > 0) & (t.warp_index() > 0) {
        before = op(warps, before);
    }
    if t.index() == 0 { init } else { op(init, before) }
}

/// Combines lane 0's value of the first warps, those that are `present`, into thread 0. A barrier
/// must come before the next call.
#[device_fn]
pub(crate) fn reduce_warps<T: Element>(
    t: Thread,
    value: T,
    present: impl Fn(usize) -> bool,
    op: impl Fn(T, T) -> T,
) -> T {
    let mut of_warps = of_each_warp(t, value);
    if warp::count(t) > t.warp_size() {
        // One warp has too few lanes, so one thread goes through the same tree.
        if t.index() > 0 {
            return value;
        }
        #[unroll]
        for doubling in 0..warp::count(t).next_power_of_two().ilog2() {
            let span = 1 << doubling;
            #[unroll(1)]
            for warp in (span..warp::count(t)).step_by(2 * span) {
                if present(warp) {
                    of_warps[warp - span] = op(of_warps[warp - span], of_warps[warp]);
                }
            }
        }
        return of_warps[0];
    }
    if t.warp_index() > 0 {
        return value;
    }
    warp::reduce_first(t, of_warps[t.lane() % warp::count(t)], present, op)
}

/// Lane 0's value of each warp. A barrier must come before the next call.
#[device_fn]
fn of_each_warp<T: Element>(t: Thread, value: T) -> Shared<T> {
    let mut of_warps = t.shared_slice::<T>(warp::count(t));
    if t.lane() == 0 {
        of_warps[t.warp_index()] = value;
    }
    // Orders each warp's write before the reads.
    t.sync_block();
    of_warps
}

/// The earlier warps' values combined, given each warp's own scan. The first warp gets any value.
#[device_fn]
fn warps_before<T: Element>(
    t: Thread,
    in_warp: T,
    op: impl Fn(T, T) -> T,
    barrier: impl Fn(),
) -> T {
    let whole_warps = warp::count(t) - 1;
    if whole_warps == 0 {
        return in_warp;
    }
    let mut totals = t.shared_slice::<T>(whole_warps);
    let mut scanned = t.shared_slice::<T>(whole_warps);
    if t.lane() == t.warp_size() - 1 && t.warp_index() < whole_warps {
        totals[t.warp_index()] = in_warp;
    }
    // Orders these writes before the first warp's reads, and an earlier call's reads of `scanned`
    // before its writes.
    t.sync_block();
    if whole_warps > t.warp_size() {
        if t.index() == 0 {
            scanned[0] = totals[0];
            #[unroll(1)]
            for warp in 1..whole_warps {
                scanned[warp] = op(scanned[warp - 1], totals[warp]);
            }
        }
    } else if t.warp_index() == 0 {
        let present = t.lane() < whole_warps;
        let total = match totals[t.lane() % whole_warps] {
            own if t.has_floats::<T>() => warp::scan_from_left(t, own, whole_warps, &op),
            own => warp::scan_first(t, own, present, op),
        };
        if present {
            scanned[t.lane()] = total;
        }
    }
    // Orders those writes before the reads below, and the reads of `totals` before a later call.
    barrier();
    scanned[t.warp_index().max(1) - 1]
}
