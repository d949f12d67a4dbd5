//! Collectives as plain loops, for a device whose threads take turns on one core. There a shuffle
//! costs each thread more than a whole loop costs one of them.

use warpsafe::prelude::*;

use crate::{tuning::LOOPED_BYTES, warp};

/// The steps of a scan's loop that are unrolled.
const BATCH: usize = 8;

/// Whether a `T` should go through these.
#[device_fn]
pub(crate) fn suits<T: Element>(t: Thread) -> bool {
    t.takes_turns() && size_of::<T>() <= LOOPED_BYTES
}

/// Combines up to a warp's worth of values in the tree of [`warp::reduce_first`].
#[device_fn]
pub(crate) fn tree<T: Element>(
    t: Thread,
    all: &[T],
    first: usize,
    len: usize,
    op: impl Fn(T, T) -> T,
) -> T {
    let mut values = t.local::<T>(len);
    #[unroll]
    for k in 0..len {
        values[k] = all[first + k];
        // Each span is combined as soon as it is whole, so that few values are alive.
        #[unroll]
        for doubling in 0..len.next_power_of_two().ilog2() {
            let (span, start) = (1 << doubling, k >> (doubling + 1) << (doubling + 1));
            if start + span <= k && (k == start + 2 * span - 1 || k == len - 1) {
                values[start] = op(values[start], values[start + span]);
            }
        }
    }
    values[0]
}

/// [`warp::reduce`] in a whole warp, after a vote, which ends an earlier call's reads. Each lane
/// computes the same, which lanes that go in step do only once.
#[device_fn]
pub(crate) fn reduce_warp<T: Element>(t: Thread, value: T, op: impl Fn(T, T) -> T) -> T {
    let mut values = t.slots::<T>(warp::count(t) * warp::SIZE);
    values[t.index()] = value;
    // Orders each lane's write before the reads.
    t.sync_warp();
    tree(t, &values, t.warp_index() * warp::SIZE, warp::lanes(t), op)
}

/// [`block::reduce`](crate::block::reduce).
#[device_fn]
pub(crate) fn reduce_block<T: Element>(t: Thread, value: T, op: impl Fn(T, T) -> T) -> T {
    let (mut values, mut total) = (t.slots::<T>(t.block_size()), t.slots::<T>(1));
    values[t.index()] = value;
    // Orders these writes before the first thread's reads, and an earlier call's reads of `total`
    // before its write.
    t.sync_block();
    if t.index() == 0 {
        let (whole, rest) = (t.block_size() / warp::SIZE, t.block_size() % warp::SIZE);
        let mut of_warps = t.slots::<T>(warp::count(t));
        #[unroll(1)]
        for at in 0..whole {
            of_warps[at] = tree(t, &values, at * warp::SIZE, warp::SIZE, &op);
        }
        if rest > 0 {
            of_warps[whole] = tree(t, &values, whole * warp::SIZE, rest, &op);
        }
        total[0] = tree(t, &of_warps, 0, warp::count(t), &op);
    }
    // Orders that write before the reads, and the reads of `values` before a later call.
    t.sync_whole_block();
    total[0]
}

/// [`warp::inclusive_scan`] in a whole warp.
#[device_fn]
pub(crate) fn scan_warp<T: Element>(t: Thread, value: T, op: impl Fn(T, T) -> T) -> T {
    scan(t, value, (t.warp_index() * warp::SIZE, warp::lanes(t), 0), op, || t.sync_warp())
}

/// The inclusive scan of the values of the `len` threads from `first`, which meet at `barrier`, as
/// the thread `back` places before this one has it.
#[device_fn]
pub(crate) fn scan<T: Element>(
    t: Thread,
    value: T,
    (first, len, back): (usize, usize, usize),
    op: impl Fn(T, T) -> T,
    barrier: impl Fn(),
) -> T {
    let mut values = t.slots::<T>(warp::count(t) * warp::SIZE);
    let mut results = t.slots::<T>(values.len() + back);
    values[t.index()] = value;
    // Orders these writes before the first thread's reads, and an earlier call's reads of `results`
    // before its writes.
    barrier();
    if t.index() == first {
        let (mut total, odd) = (values[first], (len - 1) % BATCH);
        results[first + back] = total;
        let mut take = |start: usize, count: usize| {
            #[unroll]
            for k in 0..count {
                total = op(total, values[first + start + k]);
                results[first + start + k + back] = total;
            }
        };
        take(1, odd);
        #[unroll(1)]
        for start in (1 + odd..len).step_by(BATCH) {
            take(start, BATCH);
        }
    }
    // Orders those writes before the reads, and the reads of `values` before a later call.
    barrier();
    results[t.index()]
}
