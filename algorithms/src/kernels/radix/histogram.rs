//! Counts the digits of every pass in one read of the keys.

use warpsafe::{backend::Capabilities, prelude::*};

use super::digits::{self, Coding, RADIX};
use crate::{
    tile::Tiling,
    tuning::{self, STREAMS},
    warp,
};

/// The tiling for `len` keys of so many bytes. Its room is that of the counters.
pub(super) fn tiling(device: &Capabilities, bytes: usize, len: usize) -> Tiling {
    let (tuning, counters) = match bytes {
        _ if len < tuning::WORTH_A_WAIT => (tuning::HISTOGRAM, tuning::COUNTERS),
        ..=4 => (tuning::LONG_HISTOGRAM, tuning::DIGIT_COUNTERS),
        _ => (tuning::WIDE_KEY_HISTOGRAM, 2 * tuning::DIGIT_COUNTERS),
    };
    let tiling = tuning.tiling_for(device, bytes, len);
    Tiling { room: tiling.room.min(counters * size_of::<u32>()), ..tiling }
}

/// Adds to `totals[pass * RADIX + digit]`, from the `first` pass on.
#[kernel(precompiled(U = [u32, u64]))]
pub(super) fn count_digits<K: Element, U: Integer>(
    t: Thread,
    keys: &[K],
    totals: &[Atomic<u64>],
    Const((coding, first, tiling)): Const<(Coding, u32, Tiling)>,
) {
    let bins = digits::passes::<K>() * RADIX;
    let copies =
        (tiling.table(usize::MAX, size_of::<u32>(), 0) / bins).min(warp::lanes(t).max(STREAMS));
    let mut counters = t.shared_slice::<u32>(bins * copies);
    for i in (t.index()..counters.len()).step_by(t.block_size()) {
        counters[i] = 0;
    }
    // Orders the zeros before the counting.
    t.sync_block();

    tiling.specialized(tiling.tile(t.block_index(), keys.len()), |tiling, tile| {
        let counters = t.as_atomic(&mut counters);
        tiling.each_round_seen(t, tile, |round, tile| {
            // SAFETY: `load` asks only for elements of the tile.
            let key = |i: usize| unsafe { *keys.get_unchecked(i) };
            tiling.prefetch_round(t, tile, round, key);
            let loaded = tiling.load(t, tile, round, key);
            tiling.present_of_round(t, tile, round, |i, _| {
                let code = coding.of_key::<K, U>(t, loaded[i]);
                #[unroll]
                for pass in first as usize..digits::passes::<K>() {
                    let bin = pass * RADIX + digits::digit(code, pass as u32);
                    let own = if t.block_size() == 1 { i } else { t.lane() };
                    let counter = &counters[bin * copies + own % copies];
                    counter.scope(Scope::Block).fetch_add(1, Ordering::Relaxed);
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
            // Each lane starts at its own copy, and so in its own bank.
            count += counters[bin * copies + (copy + t.lane()) % copies];
        }
        if count > 0 {
            totals[bin].fetch_add(count as u64, Ordering::Relaxed);
        }
    }
}
