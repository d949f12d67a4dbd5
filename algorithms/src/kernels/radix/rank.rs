//! How an element of a pass learns its place in the sorted tile.
//!
//! Each warp, or each stream of a thread that is alone, has a counter for each digit value: first a
//! count, then the next free place. An element takes its rank with one atomic addition. That is stable
//! if the lanes of a row that share a digit are served in order, which GPUs do but do not promise, so
//! the tile is checked as it is [written](super::write).

use warpsafe::prelude::*;

use super::digits::{self, RADIX};
use crate::{
    tile::{Tile, Tiling},
    tuning::{BALLOT_ROWS, CROWDED_SHARE, RANK_LAG},
    warp,
};

/// A tile's *method* is this, or one more than the digit value to rank by ballots, or [`BY_BITS`].
const BY_ATOMICS: u32 = 0;
const BY_BITS: u32 = RADIX as u32 + 1;

/// The counters and the method. A barrier must come before their use.
#[device_fn]
pub(super) fn counters(t: Thread, tiling: Tiling) -> (Shared<u32>, Shared<u32>) {
    let mut counters = t.shared_slice::<u32>(warp::count(t) * tiling.streams * RADIX);
    let mut method = t.shared::<u32, 1>();
    clear(t, (&mut counters, &mut method));
    (counters, method)
}

#[device_fn]
pub(super) fn clear(t: Thread, (counters, method): (&mut Shared<u32>, &mut Shared<u32>)) {
    for i in (t.index()..counters.len()).step_by(t.block_size()) {
        counters[i] = 0;
    }
    if t.index() == 0 {
        method[0] = BY_ATOMICS;
    }
}

#[device_fn]
pub(super) fn take_rank(t: Thread, counters: &mut [u32], stream: usize, digit: usize) -> u32 {
    let counter = &t.as_atomic(counters)[(t.warp_index() + stream) * RADIX + digit];
    counter.scope(Scope::Block).fetch_add(1, Ordering::Relaxed)
}

#[device_fn]
fn ask_for(t: Thread, method: &mut [u32], wanted: u32) {
    t.as_atomic(method)[0].scope(Scope::Block).fetch_max(wanted, Ordering::Relaxed);
}

/// Counts the tile's digit values, and gives this thread's keys if they are one round. A longer tile is
/// read again, from the cache. The whole block must call it.
#[device_fn]
pub(super) fn count<K: Element>(
    t: Thread,
    tiling: Tiling,
    tile: Tile,
    (counters, method): (&mut Shared<u32>, &mut Shared<u32>),
    key: impl Fn(usize) -> K,
    digit: impl Fn(K) -> usize,
    is_alias: impl Fn(K) -> bool,
) -> Local<K> {
    let mut held = t.local(tiling.rows);
    tiling.specialized(tile, |tiling, tile| {
        tiling.each_round_seen(t, tile, |round, seen| {
            let (keys, mut has_alias) = (tiling.load(t, seen, round, &key), false);
            tiling.present_of_round(t, seen, round, |row, _| {
                take_rank(t, counters, row % tiling.streams, digit(keys[row]));
                if t.block_size() > 1 {
                    has_alias |= is_alias(keys[row]);
                }
            });
            if has_alias {
                ask_for(t, method, BY_BITS);
            }
            if tiling.rounds == 1 {
                held.copy_from_slice(&keys);
            }
        });
    });
    // Orders the counting before the sums over warps.
    t.sync_block();
    held
}

/// Turns the counts into first places. For this thread's digit values it gives the tile's counts, which
/// it also hands to `post` at once, and where they start in the tile. The whole block must call it.
#[device_fn]
pub(super) fn offsets(
    t: Thread,
    tiling: Tiling,
    (counters, method): (&mut Shared<u32>, &mut Shared<u32>),
    post: impl Fn(usize, u32),
) -> (Local<u32>, Local<u32>) {
    let (parts, mut counts) = (warp::count(t) * tiling.streams, t.local(digits::per_thread(t)));
    digits::each(t, |i, digit| {
        counts[i] = 0;
        #[unroll]
        for part in 0..parts {
            counts[i] += counters[part * RADIX + digit];
        }
        if counts[i] as usize > tiling.size() / CROWDED_SHARE {
            ask_for(t, method, digit as u32 + 1);
        }
        post(digit, counts[i]);
    });
    let starts = digits::starts(t, &counts);
    digits::each(t, |i, digit| {
        let mut next = starts[i];
        #[unroll]
        for part in 0..parts {
            next += std::mem::replace(&mut counters[part * RADIX + digit], next);
        }
    });
    // Orders the warps' first places before the ranking.
    t.sync_block();
    (counts, starts)
}

/// Calls `put` with each element's rank, its key and its place. There may be `aliases`.
#[device_fn]
#[allow(clippy::too_many_arguments, reason = "three of them are the caller's closures")]
pub(super) fn rank<K: Element>(
    t: Thread,
    tiling: Tiling,
    tile: Tile,
    (counters, method, aliases): (&mut Shared<u32>, u32, bool),
    held: &[K],
    key: impl Fn(usize) -> K,
    digit: impl Fn(K) -> usize,
    mut put: impl FnMut(usize, K, usize),
) {
    let common = (method as usize).wrapping_sub(1);
    if t.block_size() > 1 && aliases && method == BY_BITS {
        by_bits(t, tiling, tile, counters, &key, &digit, &mut put);
    } else if t.block_size() > 1 && common < RADIX && tile.len == tiling.size() {
        by_ballot(t, tiling, tile, counters, common, &key, &digit, &mut put);
    } else {
        tiling.specialized(tile, |tiling, tile| {
            tiling.each_round_seen(t, tile, |round, tile| {
                by_atomics(t, tiling, (tile, round), counters, held, &key, &digit, &mut put)
            });
        });
    }
}

#[device_fn]
#[allow(clippy::too_many_arguments, reason = "three of them are the caller's closures")]
fn by_atomics<K: Element>(
    t: Thread,
    tiling: Tiling,
    (tile, round): (Tile, usize),
    counters: &mut [u32],
    held: &[K],
    key: impl Fn(usize) -> K,
    digit_of: impl Fn(K) -> usize,
    mut put: impl FnMut(usize, K, usize),
) {
    // A core has few registers, and by itself works ahead. So it finishes each key before the next.
    let lag = if t.block_size() == 1 { 0 } else { RANK_LAG };
    let (mut keys, mut ranks) = (t.local(tiling.rows), t.local(tiling.rows));
    match tiling.rounds {
        1 => keys.copy_from_slice(held),
        _ if lag > 0 => keys.copy_from_slice(&tiling.load(t, tile, round, &key)),
        _ => {}
    }
    let place = |row| tiling.run_start(t, round, row, t.lane());
    #[unroll]
    for row in 0..tiling.rows + lag {
        if row < tiling.rows {
            if lag == 0 && tile.has(place(row)) {
                keys[row] = key(tile.start + place(row));
            }
            if tile.has(place(row)) {
                ranks[row] =
                    take_rank(t, counters, row % tiling.streams, digit_of(keys[row])) as usize;
            }
            // Orders this row's ranks before the next row's.
            t.sync_warp();
        }
        if row >= lag && tile.has(place(row - lag)) {
            put(ranks[row - lag], keys[row - lag], place(row - lag));
        }
    }
}

/// For whole warps, by a ballot for each bit. It is always stable, as it must be where equal keys differ in their bits and no
/// check of the sorted tile could tell their order.
#[device_fn]
fn by_bits<K: Element>(
    t: Thread,
    tiling: Tiling,
    tile: Tile,
    counters: &mut [u32],
    key: impl Fn(usize) -> K,
    digit_of: impl Fn(K) -> usize,
    mut put: impl FnMut(usize, K, usize),
) {
    #[unroll(1)]
    for row in 0..tiling.items() {
        let place = tiling.run_start(t, 0, row, t.lane());
        let (has, key) = (tile.has(place), key(tile.start + place.min(tile.len - 1)));
        // What is past the end comes last, and so takes no place from an element.
        let rank = in_row(t, counters, if has { digit_of(key) } else { RADIX - 1 });
        if has {
            put(rank as usize, key, place);
        }
    }
}

/// Takes ranks for a row from its warp's counters, in the order of the lanes. The whole warp must call it.
#[device_fn]
pub(super) fn in_row(t: Thread, counters: &mut [u32], digit: usize) -> u32 {
    let (mut peers, mut first) = (t.ballot(true), 0);
    // `match_any` takes a turn for each value in the row, and so twice as long.
    #[unroll]
    for bit in 0..digits::BITS {
        let is_set = digit & (1 << bit) != 0;
        peers &= t.ballot(is_set) ^ if is_set { 0 } else { u32::MAX };
    }
    let before = warp::count_below(t, peers);
    if before == 0 {
        let counter = &mut counters[t.warp_index() * RADIX + digit];
        (first, *counter) = (*counter, *counter + peers.count_ones());
    }
    // Orders this row's counters before the next row's.
    t.sync_warp();
    t.shuffle(first, peers.trailing_zeros() as usize) + before
}

/// For whole warps and a whole tile, many of whose keys have the `common` digit value. A loop cannot
/// index registers, so it reads the keys again.
#[device_fn]
#[allow(clippy::too_many_arguments, reason = "three of them are the caller's closures")]
fn by_ballot<K: Element>(
    t: Thread,
    tiling: Tiling,
    tile: Tile,
    counters: &mut [u32],
    common: usize,
    key: impl Fn(usize) -> K,
    digit_of: impl Fn(K) -> usize,
    mut put: impl FnMut(usize, K, usize),
) {
    let (rows, mut next_common) = (tiling.items(), counters[t.warp_index() * RADIX + common]);
    let place = |row: usize| tiling.run_start(t, 0, row, t.lane());
    #[unroll(1)]
    for first in (0..rows).step_by(BALLOT_ROWS) {
        // The first test is of constants, and spares most rows the second.
        let exists = |k: usize| k <= (rows - 1) % BALLOT_ROWS || first + k < rows;
        let (mut keys, mut ranks) = (t.local(BALLOT_ROWS), t.local(BALLOT_ROWS));
        #[unroll]
        for k in 0..BALLOT_ROWS {
            keys[k] = key(tile.start + place((first + k).min(rows - 1)));
        }
        #[unroll]
        for k in 0..BALLOT_ROWS {
            if exists(k) {
                let digit = digit_of(keys[k]);
                let lanes = t.ballot(digit == common);
                ranks[k] = next_common + warp::count_below(t, lanes);
                next_common += lanes.count_ones();
                if digit != common {
                    ranks[k] = take_rank(t, counters, 0, digit);
                }
                // Orders this row's ranks before the next row's.
                t.sync_warp();
            }
        }
        #[unroll]
        for k in 0..BALLOT_ROWS {
            if exists(k) {
                put(ranks[k] as usize, keys[k], place(first + k));
            }
        }
    }
}
