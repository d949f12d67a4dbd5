//! Reduces segments that are given by offsets, with the work divided by element.
//!
//! Each block scans a tile in shared memory, starting again at each offset, and writes the segments
//! that end there. The first of those may have begun in an earlier tile, and is finished afterwards.
//! The offsets are checked on the way, which spares a pass over them and a wait for the device.

use warpsafe::{Result, prelude::*};

use super::{
    input::{Get, Input, Operator, Put},
    offsets::{firsts_of_tiles, segments_of},
    reduce::ends_last,
    reduce_alone::fold_range,
};
use crate::{
    block, size_of,
    tile::{Tile, Tiling},
    tuning, warp,
};

/// What the elements of a thread come to: a mark, and the total since the last offset.
type Rest<T> = (u32, T);

/// No segment begins among the elements.
const CONTINUES: u32 = 0;
const RESTARTS: u32 = 1;
/// There are no elements, here or further on.
const ABSENT: u32 = 2;

/// Calls `put` at most once with the number and the total of each of `count` segments. `offset` checks
/// its index. The input is not empty, and there is a segment. It gives one number, which is 0 if the
/// offsets rise from 0 to the input's length, and only then has `put` had them all. `init` is the total of
/// an empty segment, and that of any other is what `begin` makes of its elements'.
pub(crate) fn reduce_segments<T: Element, B: Backend>(
    &Input { device, len, item, .. }: &Input<'_, T, B>,
    (offset, count): (Get<'_, usize>, usize),
    (init, begin): (T, &dyn Fn(Val<T>) -> Val<T>),
    op: Operator<'_, T>,
    put: Put<'_, T>,
) -> Result<DeviceVec<u32, B>> {
    let tiling = tuning::SEGMENTS.tiling_for(device.capabilities(), size_of::<T>(), len);
    let tiling = tiling.joined::<T>(device.capabilities(), len);
    let (tiles, lens) = (tiling.tiles(len), (len, count));
    let firsts = firsts_of_tiles(device, tiling, lens, offset)?;
    let (mut rims, mut verdict) = (device.scratch(tiles)?, device.mailbox(1)?);
    let (mut state, shape) = (device.counters(2)?, Const((firsts.is_empty(), tiling)));
    // After a fault, a rim may name any segment.
    let put = |segment: Val<usize>, total| put(segment.checked_index(count), total);
    let launch = reduce_tiles(
        item,
        lens,
        offset,
        &firsts,
        init,
        begin,
        op,
        put,
        &mut rims,
        &mut state,
        &mut verdict,
        shape,
    );
    tiling.launch(launch, device, len)?;
    if !firsts.is_empty() {
        finish_tiles(op, |segment, total| put(segment, begin(total)), &rims, &state, &mut verdict)
            .launch(device, Grid::new(tiles, tiling.lanes(device)))?;
    }
    Ok(verdict)
}

/// A tile's parts of the segments that cross its ends.
#[derive(Clone, Copy, Element)]
struct Rim<T> {
    /// A segment that ends in it and the tile in which that began, or else its own number.
    segment: usize,
    began: usize,
    /// Its part of that segment.
    opening: T,
    /// The total since the last offset, or of the whole tile if it has none.
    closing: T,
}

/// The `state` starts as zeros: whether an offset is wrong, and the blocks that have ended. If the blocks
/// `search`, the last of them finishes the segments that cross tiles, and writes the `verdict`. An empty
/// segment gets `init`, and any other what `begin` makes of its total.
#[kernel(precompiled)]
fn reduce_tiles<T: Element>(
    t: Thread,
    item: impl Fn(usize) -> T,
    (len, count): (usize, usize),
    offset: impl Fn(usize) -> usize,
    firsts: &[usize],
    init: T,
    begin: impl Fn(T) -> T,
    op: impl Fn(T, T) -> T,
    put: impl Fn(usize, T),
    rims: &mut [Rim<T>],
    state: &mut [u32],
    verdict: &mut [u32],
    Const((searches, tiling)): Const<(bool, Tiling)>,
) {
    let empty = |segment: usize| put(segment, init);
    let put = |segment: usize, total: T| put(segment, begin(total));
    let (tile, words) = (tiling.tile(t.block_index(), len), t.as_atomic(state));
    let wrong = || words[0].store(1, Ordering::Relaxed);
    let own = segments_of(t, (tile, searches), (len, count), &offset, firsts);
    if t.index() == 0 {
        let start = offset(own.0);
        let began = if own.0 < own.1 { start.min(tile.start) / tiling.size() } else { tile.number };
        (rims[tile.number].segment, rims[tile.number].began) = (own.0, began);
        if tile.number == 0 && (start != 0 || offset(count) != len) {
            wrong();
        }
    }
    let rim = &mut rims[tile.number];
    match t.block_size() {
        1 => reduce_in_turn(t, (tile, own), item, offset, empty, &op, put, rim, wrong),
        _ => reduce_together(t, tiling, (tile, own), item, offset, empty, &op, put, rim, wrong),
    }
    if !searches {
        return;
    }
    // Orders every thread's writes before the first tells of them.
    t.sync_block();
    if t.grid_size() == 1 || ends_last(t, &words[1]) {
        let is_wrong = state[0];
        if t.index() == 0 {
            verdict[0] = is_wrong;
        }
        for tile in
            (t.index() + 1..if is_wrong == 0 { rims.len() } else { 0 }).step_by(t.block_size())
        {
            finish(t, (tile, 1), &op, put, rims);
        }
    }
}

/// Reduces the segments that end in a tile, by whole warps, whose threads have one round each.
#[device_fn]
#[allow(clippy::too_many_arguments, reason = "six of them are the caller's closures")]
fn reduce_together<T: Element>(
    t: Thread,
    tiling: Tiling,
    (tile, (first, end)): (Tile, (usize, usize)),
    item: impl Fn(usize) -> T,
    offset: impl Fn(usize) -> usize,
    empty: impl Fn(usize),
    op: impl Fn(T, T) -> T,
    put: impl Fn(usize, T),
    rim: &mut Rim<T>,
    wrong: impl Fn(),
) {
    // A bit for each element at which a segment begins, in a word for each thread.
    let mut begins = t.shared_slice::<u32>(t.block_size());
    let mut staged = t.shared_slice::<T>(begins.len() * (tiling.rows + 1));
    let mut carries = t.shared_slice::<T>(t.block_size());

    begins[t.index()] = 0;
    stage(t, tiling, tile, item, &mut staged);
    // Orders the zeros before the bits.
    t.sync_block();
    mark_offsets(t, tiling, tile, (first, end), &offset, &mut begins);
    // Orders the bits before their reads.
    t.sync_block();

    let own = match tile.len == tiling.size() {
        true => scan_own(t, tiling, Tile { len: tiling.size(), ..tile }, &begins, &mut staged, &op),
        false => scan_own(t, tiling, tile, &begins, &mut staged, &op),
    };
    let through = block::scan_through(
        t,
        own,
        |a, b| match b.0 {
            ABSENT => a,
            CONTINUES => (a.0, op(a.1, b.1)),
            _ => b,
        },
        || t.sync_block(),
    );
    carries[t.index()] = through.1;
    if t.index() == t.block_size() - 1 {
        rim.closing = through.1;
    }
    // Orders the scans and the carries before their reads.
    t.sync_block();

    for segment in (first + t.index()..end).step_by(t.block_size()) {
        let (start, stop) = (offset(segment), offset(segment + 1));
        if start == stop {
            empty(segment);
            continue;
        }
        let last = stop.wrapping_sub(1).wrapping_sub(tile.start);
        // Of rising offsets, only a tile's first segment can begin before it.
        if (start > stop) | !tile.has(last) | ((start < tile.start) & (segment > first)) {
            wrong();
            continue;
        }
        let (owner, mut total) = (last / tiling.items(), staged[padded(tiling, last)]);
        if owner > 0 && start < tile.start + owner * tiling.items() {
            total = op(carries[owner - 1], total);
        }
        if start < tile.start {
            rim.opening = total;
        } else {
            put(segment, total);
        }
    }
}

/// The same by a thread that is alone, which needs no scan.
#[device_fn]
#[allow(clippy::too_many_arguments, reason = "six of them are the caller's closures")]
fn reduce_in_turn<T: Element>(
    t: Thread,
    (tile, (first, end)): (Tile, (usize, usize)),
    item: impl Fn(usize) -> T,
    offset: impl Fn(usize) -> usize,
    empty: impl Fn(usize),
    op: impl Fn(T, T) -> T,
    put: impl Fn(usize, T),
    rim: &mut Rim<T>,
    wrong: impl Fn(),
) {
    let tile_end = tile.start + tile.len;
    // The turn after the last segment is for the start of the next.
    let mut stop = offset(first);
    for segment in first..=end {
        let start = stop;
        stop = if segment < end { offset(segment + 1) } else { tile_end };
        let is_inside = segment < end && tile.start <= start && start < stop && stop <= tile_end;
        if !is_inside {
            t.rarely();
            let has_part = (start < stop) & (tile.start < stop) & (stop <= tile_end);
            if !(has_part & ((start >= tile.start) | (segment == first))) {
                if segment < end {
                    if start == stop { empty(segment) } else { wrong() }
                }
                continue;
            }
        }
        let start = start.max(tile.start);
        let total = fold_range(t, item(start), (start + 1, stop), &item, &op);
        match is_inside {
            true => put(segment, total),
            false if segment == end => rim.closing = total,
            false => rim.opening = total,
        }
    }
}

/// Copies the tile to its [`padded`] places.
#[device_fn]
fn stage<T: Element>(
    t: Thread,
    tiling: Tiling,
    tile: Tile,
    item: impl Fn(usize) -> T,
    staged: &mut [T],
) {
    tiling.specialized(tile, |rolled, tile| {
        rolled.each_round(t, tile, |round| {
            let values = rolled.load(t, tile, round, &item);
            rolled.each_of_round(t, round, |i, place| staged[padded(tiling, place)] = values[i]);
        });
    });
}

/// Sets the bit of each element of the tile at which one of these segments begins.
#[device_fn]
fn mark_offsets(
    t: Thread,
    tiling: Tiling,
    tile: Tile,
    (first, end): (usize, usize),
    offset: impl Fn(usize) -> usize,
    begins: &mut [u32],
) {
    for segment in (first + t.index()..=end).step_by(t.block_size()) {
        let place = offset(segment).wrapping_sub(tile.start);
        if tile.has(place) {
            let (word, bit) =
                (place as u32 / tiling.rows as u32, place as u32 % tiling.rows as u32);
            t.as_atomic(begins)[word as usize]
                .scope(Scope::Block)
                .fetch_or(1 << bit, Ordering::Relaxed);
        }
    }
}

/// A warp for each tile finishes its rim's segment. The `verdict` is whether an offset is wrong, for the host.
#[kernel(precompiled)]
fn finish_tiles<T: Element>(
    t: Thread,
    op: impl Fn(T, T) -> T,
    put: impl Fn(usize, T),
    rims: &[Rim<T>],
    state: &[u32],
    verdict: &mut [u32],
) {
    if t.global_index() == 0 {
        verdict[0] = state[0];
    }
    if state[0] == 0 {
        finish(t, (t.block_index(), t.block_size()), &op, put, rims);
    }
}

/// Finishes the segment that began before a tile and ends in it, by one lane or a whole warp.
#[device_fn]
fn finish<T: Element>(
    t: Thread,
    (tile, lanes): (usize, usize),
    op: impl Fn(T, T) -> T,
    put: impl Fn(usize, T),
    rims: &[Rim<T>],
) {
    let (t, began) = (t.any_warp_size(), rims[tile].began);
    if began >= tile {
        return;
    }
    // Each lane combines a run of the tiles between.
    let (lane, run) = (t.lane() % lanes, (tile - began).div_ceil(lanes));
    let start = |lane: usize| began + lane * run;
    let mut before = rims[start(lane).min(tile - 1)].closing;
    for between in start(lane) + 1..start(lane + 1).min(tile) {
        before = op(before, rims[between].closing);
    }
    if lanes > 1 {
        before = warp::reduce_first(t, before, |lane| start(lane) < tile, &op);
    }
    if lane == 0 {
        put(rims[tile].segment, op(before, rims[tile].opening));
    }
}

/// A gap after each thread's elements lets threads walk theirs with no bank conflict.
#[device_fn]
fn padded(tiling: Tiling, place: usize) -> usize {
    (place as u32 + place as u32 / tiling.rows as u32) as usize
}

/// Scans this thread's consecutive elements in place.
#[device_fn]
fn scan_own<T: Element>(
    t: Thread,
    tiling: Tiling,
    tile: Tile,
    begins: &[u32],
    staged: &mut [T],
    op: impl Fn(T, T) -> T,
) -> Rest<T> {
    let (bits, first) = (begins[t.index()], t.index() * tiling.rows);
    let (run, mut values) = (&mut staged[first + t.index()..][..tiling.rows], t.local(tiling.rows));
    // All reads come first, so that none waits for the sum before it.
    values.copy_from_slice(run);
    let mut total = values[0];
    #[unroll]
    for k in 1..tiling.rows {
        if (bits & (1 << k) == 0) & tile.has(first + k) {
            values[k] = op(total, values[k]);
        }
        if tile.has(first + k) {
            total = values[k];
        }
    }
    run.copy_from_slice(&values);
    let mark = if bits == 0 { CONTINUES } else { RESTARTS };
    (if tile.has(first) { mark } else { ABSENT }, total)
}
