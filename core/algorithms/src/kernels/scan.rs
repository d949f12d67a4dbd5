//! Device-wide scans in one pass, by decoupled look-back (Merrill and Garland, 2016).

use warpsafe::{Result, prelude::*};

use super::{look_back, reduce::reduce_warp_part};
use crate::{
    seal::Private,
    tile::{Tile, Tiling},
    tuning,
    view::{View, reader},
    warp,
};

/// Calls `put` once with each index below the view's length, and the scan there. With `init` the
/// scan is exclusive, and starts from it. A thread reads an element before it puts it.
pub(crate) fn scan<V: View>(
    view: &V,
    init: Option<V::Item>,
    op: impl Fn(Val<V::Item>, Val<V::Item>) -> Val<V::Item>,
    put: impl Fn(Val<usize>, Val<V::Item>) -> Val<()>,
) -> Result<()> {
    let (device, len) = (view.device(), view.checked_len()?);
    let tiling = tuning::SCAN.tiling_for(device, size_of::<V::Item>(), len);
    let mut board = look_back::board::<V::Item, _>(device, tiling.tiles(len))?;
    // SAFETY: the kernel reads only elements below `len`.
    let item = unsafe { reader(view) };
    // A thread that is alone has too long a tile to keep in its nearest cache.
    let (rereads, shape) = (Const(tiling.threads == 1 && V::is_stored(Private)), Const(tiling));
    let launch = match init {
        Some(init) => scan_tiles(item, len, [init], op, put, &mut board, rereads, shape),
        None => scan_tiles(item, len, [], op, put, &mut board, rereads, shape),
    };
    tiling.launch(launch, device, len)
}

/// `init` has a value if the scan is exclusive. While a block waits for the earlier tiles it holds
/// its own, scanned, unless it `rereads` the tile afterwards.
#[kernel]
fn scan_tiles<T: Element, const EXCLUSIVE: usize>(
    t: Thread,
    item: impl Fn(usize) -> T,
    len: usize,
    init: [T; EXCLUSIVE],
    op: impl Fn(T, T) -> T,
    put: impl Fn(usize, T),
    board: &[Atomic<u64>],
    Const(rereads): Const<bool>,
    Const(tiling): Const<Tiling>,
) {
    let exclusive = EXCLUSIVE > 0;
    let number = look_back::take_tile(t, board);
    let tile = tiling.tile(number, len);
    tiling.prefetch(t, tile, len, &item);
    tiling.specialized(tile, |tiling, tile| {
        // Only a total can be made from streams.
        let (for_total, tiling) = (tiling.in_long_runs(), Tiling { streams: 1, ..tiling });
        // Each trace has its own, so that a whole tile's stays in registers.
        let mut held = t.local(if rereads { 0 } else { tiling.items() });
        let total = match rereads {
            true => reduce_warp_part(t, for_total, tile, &item, &op),
            false => scan_warp_part(t, tiling, tile, exclusive, &item, &op, |round, _, values| {
                tiling.each_of_round(t, round, |i, _| held[round * values.len() + i] = values[i]);
            }),
        };
        let prefix = before_warp(t, tiling, tile, total, &init, board, &op);
        let finish = |has_prefix: bool| {
            let put_round = |round: usize, tile: Tile, values: &mut [T]| {
                if has_prefix {
                    tiling.each_of_round(t, round, |i, place| {
                        if exclusive && i == 0 && round == 0 && t.lane() == 0 {
                            values[i] = prefix;
                        } else if tile.has(place) {
                            values[i] = op(prefix, values[i]);
                        }
                    });
                }
                tiling.store(t, tile, round, values, &put);
            };
            if rereads {
                scan_warp_part(t, tiling, tile, exclusive, &item, &op, put_round);
            } else {
                tiling.each_round_seen(t, tile, |round, tile| {
                    let mut values = t.local(tiling.rows * tiling.run);
                    tiling
                        .each_of_round(t, round, |i, _| values[i] = held[round * values.len() + i]);
                    put_round(round, tile, &mut values[..]);
                });
            }
        };
        // A thread that is alone decides outside its loop, which can then use vectors.
        match exclusive || number > 0 || t.warp_index() > 0 {
            has_prefix if t.block_size() > 1 => finish(has_prefix),
            true => finish(true),
            false => finish(false),
        }
    });
}

/// Scans this warp's part of the tile on its own, hands each round to `scanned`, and gives the
/// part's total if it is whole. An exclusive scan leaves the part's first element unspecified.
#[device_fn]
fn scan_warp_part<T: Element>(
    t: Thread,
    tiling: Tiling,
    tile: Tile,
    exclusive: bool,
    item: impl Fn(usize) -> T,
    op: impl Fn(T, T) -> T,
    mut scanned: impl FnMut(usize, Tile, &mut [T]),
) -> T {
    // The rows so far, combined. The first row ignores it.
    let mut carry = t.local::<T>(1)[0];
    tiling.each_round_seen(t, tile, |round, tile| {
        let mut values = tiling.load(t, tile, round, &item);
        #[unroll]
        for row in 0..tiling.rows {
            let (start, has_carry) =
                (tiling.run_start(t, round, row, t.lane()), round > 0 || row > 0);
            let run = &mut values[row * tiling.run..][..tiling.run];
            #[unroll]
            for k in 1..run.len() {
                if tile.has(start + k) {
                    run[k] = op(run[k - 1], run[k]);
                }
            }

            let whole = tile.has(start + (run.len() - 1));
            let mut through = warp::scan_first(t, run[run.len() - 1], whole, &op);
            if has_carry && whole {
                through = op(carry, through);
            }
            let below = t.shuffle_up(through, 1);
            let before = if t.lane() == 0 { carry } else { below };
            carry = t.shuffle(through, warp::lanes(t) - 1);

            if has_carry || t.lane() > 0 {
                #[unroll]
                for k in 0..run.len() {
                    if tile.has(start + k) {
                        run[k] = op(before, run[k]);
                    }
                }
            }
            if exclusive {
                #[unroll]
                for k in (1..run.len()).rev() {
                    run[k] = run[k - 1];
                }
                run[0] = before;
            }
        }
        scanned(round, tile, &mut values[..]);
    });
    carry
}

/// Everything that comes before this warp's part of the tile, given each whole part's total. Where
/// nothing does, the value is unspecified. The whole block must call it.
#[device_fn]
pub(super) fn before_warp<T: Element>(
    t: Thread,
    tiling: Tiling,
    tile: Tile,
    total: T,
    init: &[T],
    board: &[Atomic<u64>],
    op: impl Fn(T, T) -> T,
) -> T {
    let mut of_warps = t.shared_slice::<T>(warp::count(t));
    if t.lane() == 0 {
        of_warps[t.warp_index()] = total;
    }
    // Orders each warp's total before the first warp's reads.
    t.sync_block();
    if t.warp_index() == 0 {
        let whole = |warp| tile.has(tiling.warp_start(t, warp + 1) - 1);
        totals_to_prefixes(t, &mut of_warps, whole, tile.number, init, &board[1..], op);
    }
    // Orders the first warp's prefixes before each warp's read.
    t.sync_block();
    of_warps[t.warp_index()]
}

/// In one warp: replaces the total of each warp that is `whole` by everything that comes before
/// it, in this tile and the earlier ones. Where nothing does, the value is unspecified.
#[device_fn]
fn totals_to_prefixes<T: Element>(
    t: Thread,
    of_warps: &mut [T],
    whole: impl Fn(usize) -> bool,
    tile: usize,
    init: &[T],
    board: &[Atomic<u64>],
    op: impl Fn(T, T) -> T,
) {
    let (warps, lane) = (of_warps.len(), t.lane());
    let own = of_warps[lane % warps];
    let through = warp::scan_first(t, own, lane < warps && whole(lane), &op);
    let (below, total) = (t.shuffle_up(through, 1), t.shuffle(through, warps - 1));
    // A tile that is not whole is the last, and nothing waits for it.
    let (has_earlier, earlier) =
        look_back::exchange(t, board, tile, whole(warps - 1), total, init, &op);
    // Orders the other lanes' reads of the totals before they are replaced.
    t.sync_warp();
    if lane == 0 {
        of_warps[0] = earlier;
    } else if lane < warps && whole(lane - 1) {
        of_warps[lane] = if has_earlier { op(earlier, below) } else { below };
    }
}
