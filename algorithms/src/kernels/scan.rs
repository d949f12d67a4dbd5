//! Device-wide scans in one pass.

use warpsafe::{Result, prelude::*};

use super::{
    input::{Input, Operator, Put},
    prefix,
    reduce_alone::reduce_streams,
};
use crate::{
    size_of,
    tile::{Phase, Tile, Tiling},
    tuning::{self, Tuning},
    warp,
};

/// What a scan's elements are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Source {
    /// To read one again costs little.
    Stored,
    Computed,
}

/// The tiling for so many `T`s, by the `usual` tuning unless they are wide floats.
pub(super) fn tiling<T: Element, B: Backend>(
    device: &Device<B>,
    usual: Tuning,
    len: usize,
) -> Tiling {
    let is_wide = size_of::<T>() >= size_of::<f64>() && T::LAYOUT.has_floats;
    let tuning = if is_wide { tuning::WIDE_FLOAT_SCAN } else { usual };
    tuning.tiling_for(device.capabilities(), size_of::<T>(), len)
}

/// Calls `put` once with each index below the length, and the scan there. With `init` the scan is
/// exclusive, and starts from it. A thread reads an element before it puts it.
pub(crate) fn scan<T: Element, B: Backend>(
    Input { device, len, item, .. }: Input<'_, T, B>,
    source: Source,
    init: Option<T>,
    op: Operator<'_, T>,
    put: Put<'_, T>,
) -> Result<()> {
    let usual =
        if device.capabilities().awaits_prefetches { tuning::AWAITING_SCAN } else { tuning::SCAN };
    let mut tiling = tiling::<T, B>(device, usual, len);
    // A thread that is alone has too long a tile to keep in its nearest cache.
    let rereads = tiling.threads == 1 && source == Source::Stored;
    if rereads {
        tiling = tiling.joined::<T>(device.capabilities(), len);
    }
    let mut status = prefix::status(device, tiling, len, size_of::<T>())?;
    for tiling in tiling.phases(device.capabilities(), len) {
        let (rereads, shape) = (Const(rereads), Const(tiling));
        let launch = match init {
            Some(init) => scan_tiles(item, len, [init], op, put, &mut status, rereads, shape),
            None => scan_tiles(item, len, [], op, put, &mut status, rereads, shape),
        };
        tiling.launch(launch, device, len)?;
    }
    Ok(())
}

#[kernel(precompiled(EXCLUSIVE = [0, 1]))]
fn scan_tiles<T: Element, const EXCLUSIVE: usize>(
    t: Thread,
    item: impl Fn(usize) -> T,
    len: usize,
    init: [T; EXCLUSIVE],
    op: impl Fn(T, T) -> T,
    put: impl Fn(usize, T),
    status: &[Atomic<u64>],
    Const(rereads): Const<bool>,
    Const(tiling): Const<Tiling>,
) {
    let tile = tiling.tile(prefix::take_tile(t, tiling, status), len);
    scan_tile(t, tiling, (tile, len, rereads), item, &init, op, |_| false, put, status);
}

/// Scans this block's tile of `len` elements. `init` has a value if the scan is exclusive. While the block
/// waits for the earlier tiles it holds its own, scanned, unless it `rereads` the tile afterwards. See
/// [`prefix::prefixes`] for `restarts`.
#[device_fn]
#[allow(clippy::too_many_arguments, reason = "four of them are the caller's closures")]
pub(super) fn scan_tile<T: Element>(
    t: Thread,
    tiling: Tiling,
    (tile, len, rereads): (Tile, usize, bool),
    item: impl Fn(usize) -> T,
    init: &[T],
    op: impl Fn(T, T) -> T,
    restarts: impl Fn(T) -> bool,
    put: impl Fn(usize, T),
    status: &[Atomic<u64>],
) {
    let exclusive = !init.is_empty();
    tiling.prefetch(t, tile, len, &item);
    tiling.specialized(tile, |tiling, tile| {
        // Each trace has its own, so that a whole tile's stays in registers.
        let mut held = t.local(if rereads { 0 } else { tiling.items() });
        let total = match rereads && !t.has_floats::<T>() {
            // A tile that is not whole is the last, and nothing needs its total.
            _ if rereads && tile.len < tiling.size() => item(tile.start),
            // Only a total whose grouping cannot show can be made from streams.
            true => {
                let run = (tuning::CORE_LINE / size_of::<T>().max(1)).max(1);
                reduce_streams(t, tile, (tuning::STREAMS.min(tiling.rows), run), false, &item, &op)
            }
            false => {
                scan_warp_part(t, tiling, tile, &[], exclusive, &item, &op, |round, _, values| {
                    if !rereads {
                        held[round * values.len()..][..values.len()].copy_from_slice(values);
                    }
                })
            }
        };
        let prefetch = || tiling.prefetch_while_idle(t, tile, len, &item);
        let levels =
            prefix::prefixes(t, tiling, tile, total, init, status, &op, &restarts, prefetch);
        if tiling.phase == Phase::Posting {
            return;
        }
        decided(t, levels[0].0, |has_nearest| {
            let finish = |round: usize, tile: Tile, values: &mut [T]| {
                let is_blank = exclusive && round == 0 && t.lane() == 0;
                apply_levels(
                    t,
                    tiling,
                    tile,
                    round,
                    (values, is_blank),
                    (&levels, has_nearest),
                    &op,
                );
                tiling.store(t, tile, round, values, &put);
            };
            if rereads && !t.has_floats::<T>() {
                let before = [levels[0].1];
                let store = |round: usize, tile: Tile, values: &mut [T]| {
                    tiling.store(t, tile, round, values, &put)
                };
                let before = &before[..has_nearest as usize];
                scan_warp_part(t, tiling, tile, before, exclusive, &item, &op, store);
            } else if rereads {
                scan_warp_part(t, tiling, tile, &[], exclusive, &item, &op, finish);
            } else {
                tiling.each_round_seen(t, tile, |round, tile| {
                    let mut values = t.local(tiling.rows * tiling.run);
                    tiling
                        .each_of_round(t, round, |i, _| values[i] = held[round * values.len() + i]);
                    finish(round, tile, &mut values[..]);
                });
            }
        });
    });
}

/// Calls `work` with a condition. A thread that is alone decides it outside its loops, which can then
/// use vectors.
#[device_fn]
fn decided(t: Thread, condition: bool, work: impl Fn(bool)) {
    match condition {
        _ if t.block_size() > 1 => work(condition),
        true => work(true),
        false => work(false),
    }
}

/// Puts each level's prefix before a round's values in turn. The first value may be blank.
#[device_fn]
fn apply_levels<T: Element>(
    t: Thread,
    tiling: Tiling,
    tile: Tile,
    round: usize,
    (values, mut is_blank): (&mut [T], bool),
    (levels, has_nearest): (&Local<(bool, T)>, bool),
    op: impl Fn(T, T) -> T,
) {
    #[unroll]
    for level in 0..levels.len() {
        let (has, prefix) = levels[level];
        if if level == 0 { has_nearest } else { has } {
            tiling.each_of_round(t, round, |i, place| {
                if i == 0 && is_blank {
                    values[i] = prefix;
                } else if tile.has(place) {
                    values[i] = op(prefix, values[i]);
                }
            });
            is_blank = false;
        }
    }
}

/// Scans this warp's part of the tile after the value `before` it, hands each round to `scanned`, and
/// gives the total if it is whole. With no such value, an exclusive scan leaves the first element blank.
#[device_fn]
#[allow(clippy::too_many_arguments, reason = "three of them are the caller's closures")]
fn scan_warp_part<T: Element>(
    t: Thread,
    tiling: Tiling,
    tile: Tile,
    before: &[T],
    exclusive: bool,
    item: impl Fn(usize) -> T,
    op: impl Fn(T, T) -> T,
    mut scanned: impl FnMut(usize, Tile, &mut [T]),
) -> T {
    // All so far, combined.
    let mut carry = if let [before] = before { *before } else { t.local::<T>(1)[0] };
    tiling.each_round_seen(t, tile, |round, tile| {
        let mut values = tiling.load(t, tile, round, &item);
        #[unroll]
        for row in 0..tiling.rows {
            let start = tiling.run_start(t, round, row, t.lane());
            let run = &mut values[row * tiling.run..][..tiling.run];
            let through = scan_row(
                t,
                run,
                |k| tile.has(start + k),
                (!before.is_empty() || round > 0 || row > 0, carry),
                exclusive,
                &op,
            );
            carry = t.shuffle(through, warp::lanes(t) - 1);
        }
        scanned(round, tile, &mut values[..]);
    });
    carry
}

/// Scans the `present` elements of the lanes' runs, after the carry if there is one, and gives the
/// result at the end of this lane's run.
#[device_fn]
fn scan_row<T: Element>(
    t: Thread,
    run: &mut [T],
    present: impl Fn(usize) -> bool,
    (has_carry, carry): (bool, T),
    exclusive: bool,
    op: impl Fn(T, T) -> T,
) -> T {
    // A core has running sums of 32 bits as vectors. Otherwise it takes the fewest steps from the carry on.
    let is_serial = t.block_size() == 1 && !t.has_floats::<T>() && size_of::<T>() != 4;
    if is_serial && has_carry && present(0) {
        run[0] = op(carry, run[0]);
    }
    #[unroll]
    for k in 1..run.len() {
        if present(k) {
            run[k] = op(run[k - 1], run[k]);
        }
    }
    let last = run.len() - 1;
    let through = if is_serial {
        run[last]
    } else if t.has_floats::<T>() {
        // Every element has to take each step, or its neighbours would round otherwise.
        warp::scan_runs(t, run, &present, &op);
        if has_carry {
            warp::prepend(carry, run, &present, &op);
        }
        run[last]
    } else {
        let through = warp::scan_first(t, run[last], present(last), &op);
        if has_carry && present(last) { op(carry, through) } else { through }
    };
    if exclusive || !t.has_floats::<T>() {
        let below = t.shuffle_up(through, 1);
        let before = if t.lane() == 0 { carry } else { below };
        if !is_serial && !t.has_floats::<T>() && (has_carry || t.lane() > 0) {
            warp::prepend(before, run, &present, &op);
        }
        if exclusive {
            #[unroll]
            for k in (1..run.len()).rev() {
                run[k] = run[k - 1];
            }
            run[0] = before;
        }
    }
    through
}
