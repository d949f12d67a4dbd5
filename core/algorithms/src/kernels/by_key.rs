//! Reduces each run of equal keys, in one pass.
//!
//! Each warp packs the totals of the runs that end in its part of the tile into shared memory,
//! learns by look-back how many ended before and what its first run had by then, and writes them
//! side by side. With a total goes the first key of the next run, which is at hand there.

use warpsafe::{Comparable, Result, prelude::*};

use super::{look_back, scan::before_warp};
use crate::{
    tile::Tiling,
    tuning,
    view::{View, reader},
    warp,
};

/// Hands the number of each run to both closures, with its first key and with its total, and gives
/// the number of runs. There are as many values as keys, and no run's number reaches that length.
pub(crate) fn reduce_runs<K: View<Item: Comparable>, W: View<Backend = K::Backend>>(
    keys: &K,
    values: &W,
    op: impl Fn(Val<W::Item>, Val<W::Item>) -> Val<W::Item>,
    put_key: impl Fn(Val<usize>, Val<K::Item>) -> Val<()>,
    put_total: impl Fn(Val<usize>, Val<W::Item>) -> Val<()>,
) -> Result<usize> {
    let (device, len) = (keys.device(), keys.checked_len()?);
    if len == 0 {
        return Ok(0);
    }
    let tiling = tuning::RUNS.tiling_for(device, size_of::<(K::Item, W::Item)>(), len);
    let (tiles, shape) = (tiling.tiles(len), Const(tiling));
    // SAFETY: the kernel reads only elements below `len`.
    let (key, value, mut count) = unsafe { (reader(keys), reader(values), device.mailbox(1)?) };
    // A narrow mark makes fewer words to post.
    let mut board;
    let launch = if len <= i32::MAX as usize {
        board = look_back::board::<(u32, W::Item), _>(device, tiles)?;
        reduce_runs_in_tiles::<_, _, u32>(
            key, value, len, op, put_key, put_total, &mut count, &mut board, shape,
        )
    } else {
        board = look_back::board::<(u64, W::Item), _>(device, tiles)?;
        reduce_runs_in_tiles::<_, _, u64>(
            key, value, len, op, put_key, put_total, &mut count, &mut board, shape,
        )
    };
    tiling.launch(launch, device, len)?;
    count.get(0)
}

/// Combines what two neighbouring stretches come to. That is a mark, and the total since the last
/// run's end. The mark is twice the number of ends, plus one if there is such a total.
#[device_fn]
fn join<M: Integer, T: Element>(a: (M, T), b: (M, T), op: impl Fn(T, T) -> T) -> (M, T) {
    let continues = (a.0 & M::ONE == M::ONE) & (b.0 == M::ONE);
    ((a.0 & !M::ONE) + b.0, if continues { op(a.1, b.1) } else { b.1 })
}

#[kernel]
fn reduce_runs_in_tiles<K: Comparable, T: Element, M: Integer>(
    t: Thread,
    key: impl Fn(usize) -> K,
    value: impl Fn(usize) -> T,
    len: usize,
    op: impl Fn(T, T) -> T,
    put_key: impl Fn(usize, K),
    put_total: impl Fn(usize, T),
    count: &mut [usize],
    board: &[Atomic<u64>],
    Const(tiling): Const<Tiling>,
) {
    let tile = tiling.tile(look_back::take_tile(t, board), len);
    tiling.prefetch(t, tile, len, |i| (key(i), value(i)));
    let mut staged = t.shared_slice::<(K, T)>(tiling.size());
    let (first, room) = (tiling.warp_start(t, t.warp_index()), warp::lanes(t) * tiling.items());
    let mut so_far = (0u32, t.local::<T>(1)[0]);
    tiling.specialized(tile, |tiling, tile| {
        tiling.each_round(t, tile, |round| {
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
                let next =
                    |k: usize| if k + 1 < tiling.run { keys[at + k + 1] } else { keys_after[row] };
                // Carries a stretch on through this lane's elements, and may stage the runs that end.
                let mut walk = |stretch: (u32, T), emits: bool| {
                    let (mut ends, mut open, mut total) =
                        (stretch.0 / 2, stretch.0 % 2 == 1, stretch.1);
                    #[unroll]
                    for k in 0..tiling.run {
                        if tile.has(start + k) {
                            total = if open { op(total, values[at + k]) } else { values[at + k] };
                            let more = if k + 1 < tiling.run {
                                tile.has(start + k + 1)
                            } else {
                                after(row) < len
                            };
                            open = more && keys[at + k] == next(k);
                            if emits & !open {
                                let next = if more { next(k) } else { keys[at + k] };
                                // SAFETY: no more runs have ended than the warp's part has places.
                                unsafe {
                                    *staged.get_unchecked_mut(first + ends as usize) = (next, total)
                                };
                            }
                            ends += !open as u32;
                        }
                    }
                    (2 * ends + open as u32, total)
                };
                let mut before = so_far;
                if warp::lanes(t) > 1 {
                    let own = walk((0, so_far.1), false);
                    let below =
                        t.shuffle_up(warp::scan_first(t, own, true, |a, b| join(a, b, &op)), 1);
                    if t.lane() > 0 {
                        before = join(so_far, below, &op);
                    }
                }
                // After a fault elsewhere in the warp, a shuffle may give anything.
                before.0 = before.0.min((start - first) as u32 * 2 + 1);
                so_far = t.shuffle(walk(before, true), warp::lanes(t) - 1);
            }
        });
    });

    // Its barriers order the staging before the reads.
    let before =
        before_warp(t, tiling, tile, (so_far.0.cast::<M>(), so_far.1), &[], board, |a, b| {
            join(a, b, &op)
        });
    if !tile.has(first) {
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
