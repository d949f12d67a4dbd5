//! Reduces each run of equal keys, in one pass.
//!
//! Each warp packs the totals of the runs that end in its part of the tile into shared memory,
//! learns by look-back how many ended before and what its first run had by then, and writes them
//! side by side. With a total goes the first key of the next run, which is at hand there.

use warpsafe::{Result, prelude::*};

use super::{
    input::{Get, Input, Operator, Put, Relation},
    prefix,
};
use crate::{
    size_of,
    tile::{Phase, Tile, Tiling},
    tuning, warp,
};

/// Hands the number of each run to both closures, with its first key and with its total, and gives
/// a mailbox with the number of runs, unless there are no keys. There are as many values as keys, and no run's number reaches that length.
pub(crate) fn reduce_runs<K: Element, T: Element, B: Backend>(
    Input { device, len, item: key, .. }: Input<'_, K, B>,
    same: Relation<'_, K>,
    value: Get<'_, T>,
    op: Operator<'_, T>,
    (put_key, put_total): (Put<'_, K>, Put<'_, T>),
) -> Result<Option<DeviceVec<usize, B>>> {
    if len == 0 {
        return Ok(None);
    }
    let tiling = tuning::RUNS.tiling_for(device.capabilities(), size_of::<(K, T)>(), len);
    // A narrow mark makes fewer words to post.
    let is_narrow = len <= i32::MAX as usize;
    let bytes = if is_narrow { size_of::<(u32, T)>() } else { size_of::<(u64, T)>() };
    let (mut count, mut status) = (device.mailbox(1)?, prefix::status(device, tiling, len, bytes)?);
    for tiling in tiling.phases(device.capabilities(), len) {
        let shape = Const(tiling);
        let launch = match is_narrow {
            true => reduce_runs_in_tiles::<_, _, u32>(
                key,
                same,
                value,
                len,
                op,
                put_key,
                put_total,
                &mut count,
                &mut status,
                shape,
            ),
            false => reduce_runs_in_tiles::<_, _, u64>(
                key,
                same,
                value,
                len,
                op,
                put_key,
                put_total,
                &mut count,
                &mut status,
                shape,
            ),
        };
        tiling.launch(launch, device, len)?;
    }
    Ok(Some(count))
}

/// Combines what two neighbouring stretches come to. That is a mark, and the total since the last
/// run's end. The mark is twice the number of ends, plus one if there is such a total.
#[device_fn]
fn join<M: Integer, T: Element>(a: (M, T), b: (M, T), op: impl Fn(T, T) -> T) -> (M, T) {
    let continues = (a.0 & M::ONE == M::ONE) & (b.0 == M::ONE);
    ((a.0 & !M::ONE) + b.0, if continues { op(a.1, b.1) } else { b.1 })
}

#[kernel(precompiled(M = [u32, u64]))]
fn reduce_runs_in_tiles<K: Element, T: Element, M: Integer>(
    t: Thread,
    key: impl Fn(usize) -> K,
    same: impl Fn(K, K) -> bool,
    value: impl Fn(usize) -> T,
    len: usize,
    op: impl Fn(T, T) -> T,
    put_key: impl Fn(usize, K),
    put_total: impl Fn(usize, T),
    count: &mut [usize],
    status: &[Atomic<u64>],
    Const(tiling): Const<Tiling>,
) {
    // With a narrow number, ptxas loads the values only once the keys have arrived.
    let tile = tiling.tile(prefix::take_wide_tile(t, tiling, status), len);
    tiling.prefetch(t, tile, len, |i| (key(i), value(i)));
    let mut staged = t.shared_slice::<(K, T)>(tiling.size());
    let (first, room) = (tiling.warp_start(t, t.warp_index()), warp::lanes(t) * tiling.items());
    // SAFETY: no more runs end than the warp's part has places.
    let stage =
        |run: u32, ended| unsafe { *staged.get_unchecked_mut(first + run as usize) = ended };
    let so_far = reduce_warp_part(t, tiling, (tile, len), &key, same, value, &op, stage);

    // Its barriers order the staging before the reads.
    let before = prefix::before_warp(
        t,
        tiling,
        tile,
        (so_far.0.cast::<M>(), so_far.1),
        &[],
        status,
        |a, b| join(a, b, &op),
    );
    if tiling.phase == Phase::Posting || !tile.has(first) {
        return;
    }
    let mark = if tile.start + first == 0 { 0 } else { before.0.cast::<usize>() };
    // After a fault elsewhere the counts may be anything. These bounds keep the numbers' promise.
    let own = (tile.len - first).min(room);
    let (earlier, ends) = ((mark / 2).min(tile.start + first), (so_far.0 as usize / 2).min(own));
    let is_last = tile.start + first + own == len;
    if t.lane() == 0 && is_last {
        count[0] = earlier + ends;
        put_key(0, key(0));
    }
    for i in (t.lane()..ends).step_by(warp::lanes(t)) {
        let (next, total) = staged[first + i];
        put_total(earlier + i, if i == 0 && mark % 2 == 1 { op(before.1, total) } else { total });
        if !is_last || i + 1 < ends {
            put_key(earlier + i + 1, next);
        }
    }
}

/// Hands each run that ends in this warp's part of the tile to `stage`: its number there, the next key
/// and its total so far. It gives what the part comes to. The input has `len` elements.
#[device_fn]
#[allow(clippy::too_many_arguments, reason = "five of them are the caller's closures")]
fn reduce_warp_part<K: Element, T: Element>(
    t: Thread,
    tiling: Tiling,
    (tile, len): (Tile, usize),
    key: impl Fn(usize) -> K,
    same: impl Fn(K, K) -> bool,
    value: impl Fn(usize) -> T,
    op: impl Fn(T, T) -> T,
    mut stage: impl FnMut(u32, (K, T)),
) -> (u32, T) {
    let (first, mut so_far) = (tiling.warp_start(t, t.warp_index()), (0u32, t.local::<T>(1)[0]));
    tiling.specialized(tile, |tiling, tile| {
        tiling.each_round_seen(t, tile, |round, tile| {
            let (keys, values) =
                (tiling.load(t, tile, round, &key), tiling.load(t, tile, round, &value));
            let after =
                |row: usize| tile.start + tiling.run_start(t, round, row, t.lane()) + tiling.run;
            let mut keys_after = t.local(tiling.rows);
            #[unroll]
            for row in 0..tiling.rows {
                keys_after[row] = key(after(row).min(len - 1));
            }
            #[unroll]
            for row in 0..tiling.rows {
                let (start, at) = (tiling.run_start(t, round, row, t.lane()), row * tiling.run);
                let key_at = |k: usize| if k < tiling.run { keys[at + k] } else { keys_after[row] };
                let has =
                    |k: usize| if k < tiling.run { tile.has(start + k) } else { after(row) < len };
                let (run, mut before) = (&values[at..][..tiling.run], so_far);
                if warp::lanes(t) > 1 {
                    let own = walk(t, (0, so_far.1), run, has, key_at, &same, &op, |_, _| ());
                    let below =
                        t.shuffle_up(warp::scan_first(t, own, true, |a, b| join(a, b, &op)), 1);
                    if t.lane() > 0 {
                        before = join(so_far, below, &op);
                    }
                }
                // After a fault elsewhere in the warp, a shuffle may give anything.
                before.0 = before.0.min((start - first) as u32 * 2 + 1);
                let through = walk(t, before, run, has, key_at, &same, &op, &mut stage);
                so_far = t.shuffle(through, warp::lanes(t) - 1);
            }
        });
    });
    so_far
}

/// Carries a stretch on through a lane's values, and hands on each run that ends. `has` and `key` reach
/// one element further.
#[device_fn]
#[allow(clippy::too_many_arguments, reason = "five of them are the caller's closures")]
fn walk<K: Element, T: Element>(
    t: Thread,
    (mark, mut total): (u32, T),
    values: &[T],
    has: impl Fn(usize) -> bool,
    key: impl Fn(usize) -> K,
    same: impl Fn(K, K) -> bool,
    op: impl Fn(T, T) -> T,
    mut ended: impl FnMut(u32, (K, T)),
) -> (u32, T) {
    let (mut ends, mut open) = (mark / 2, mark % 2 == 1);
    #[unroll]
    for k in 0..values.len() {
        if has(k) {
            total = if open { op(total, values[k]) } else { values[k] };
            let more = has(k + 1);
            open = more && same(key(k), key(k + 1));
            // A thread that is alone hands on an open run too, and again later, which spares a branch.
            if t.block_size() == 1 || !open {
                ended(ends, (if more { key(k + 1) } else { key(k) }, total));
            }
            ends += !open as u32;
        }
    }
    (2 * ends + open as u32, total)
}
