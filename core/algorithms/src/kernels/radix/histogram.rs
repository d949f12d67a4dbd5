//! Counts the digits of every pass in one read of the keys.

use warpsafe::prelude::*;

use super::digits::{self, RADIX};
use crate::{tile::Tiling, tuning::STREAMS, warp};

/// The shared memory for counters. Lanes spread over copies of them, to meet less often in a bank.
const COUNTER_BYTES: usize = 32 * 1024;

/// Adds to `totals[pass * RADIX + digit]`.
#[kernel]
pub(super) fn count_digits<K: Number>(
    t: Thread,
    keys: &[K],
    totals: &[Atomic<u64>],
    Const(descending): Const<bool>,
    Const(tiling): Const<Tiling>,
) {
    let bins = digits::passes::<K>() * RADIX;
    let copies = (COUNTER_BYTES / (bins * size_of::<u32>())).min(warp::lanes(t).max(STREAMS));
    let mut counters = t.shared_slice::<u32>(bins * copies);
    for i in (t.index()..counters.len()).step_by(t.block_size()) {
        counters[i] = 0;
    }
    // Orders the zeros before the counting.
    t.sync_block();

    tiling.specialized(tiling.tile(t.block_index(), keys.len()), |tiling, tile| {
        let counters = t.as_atomic(&mut counters);
        tiling.each_round(t, tile, |round| {
            // SAFETY: `load` asks only for elements of the tile.
            let key = |i: usize| unsafe { *keys.get_unchecked(i) };
            tiling.prefetch_round(t, tile, round, key);
            let loaded = tiling.load(t, tile, round, key);
            tiling.each_of_round(t, round, |i, place| {
                if tile.has(place) {
                    let code = digits::encode(loaded[i], descending);
                    #[unroll]
                    for pass in 0..digits::passes::<K>() {
                        let bin = pass * RADIX + digits::digit(code, pass as u32);
                        let own = if t.block_size() == 1 { i } else { t.lane() };
                        let counter = &counters[bin * copies + own % copies];
                        counter.scope(Scope::Block).fetch_add(1, Ordering::Relaxed);
                    }
                }
            });
        });
    });
    // Orders the counting before the sums.
    t.sync_block();

    for bin in (t.index()..bins).step_by(t.block_size()) {
        let mut count = 0;
        #[unroll]
        for copy in 0..copies {
            count += counters[bin * copies + copy];
        }
        if count > 0 {
            totals[bin].fetch_add(count as u64, Ordering::Relaxed);
        }
    }
}
