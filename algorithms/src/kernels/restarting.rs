//! Scans that start again: wherever an element says so, or at given offsets.
//!
//! Each is a plain scan of *marked* values, whose operator drops what comes before a mark.

use warpsafe::{Result, prelude::*};

use super::{
    input::{Get, Input, Operator, Put},
    offsets::{checked_length, firsts_of_tiles, segments_of},
    prefix,
    scan::{self, scan_tile},
};
use crate::{
    size_of,
    tile::{Phase, Tile, Tiling, in_batches},
    tuning::{self, SCANNED_TOGETHER},
};

/// A value, after whether the scan starts again with it.
type Marked<T> = (bool, T);

/// Gives the value at an index, given whether the scan starts again there.
pub(crate) type Values<'a, T> = &'a dyn Fn(Val<usize>, Val<bool>) -> Val<T>;

/// The tiling, and the status of its tiles.
fn prepare<T: Element, B: Backend>(
    device: &Device<B>,
    len: usize,
) -> Result<(Tiling, DeviceVec<u64, B>)> {
    let tuning = match size_of::<T>() {
        1 => tuning::NARROW_MARKED_SCAN,
        8 => tuning::WIDE_MARKED_SCAN,
        9.. => tuning::LARGE_MARKED_SCAN,
        _ => tuning::MARKED_SCAN,
    };
    let tiling =
        scan::tiling::<Marked<T>, B>(device, tuning, len).joined::<T>(device.capabilities(), len);
    Ok((tiling, prefix::status(device, tiling, len, size_of::<Marked<T>>())?))
}

/// Calls `put` once with each index below the length, and the inclusive scan since the last of the `starts`.
pub(crate) fn scan_runs<T: Element, B: Backend>(
    Input { device, len, item: starts, .. }: Input<'_, bool, B>,
    value: Values<'_, T>,
    op: Operator<'_, T>,
    put: Put<'_, T>,
) -> Result<()> {
    let (tiling, mut status) = prepare::<T, B>(device, len)?;
    for tiling in tiling.phases(device.capabilities(), len) {
        let launch = scan_run_tiles(starts, value, len, op, put, &mut status, Const(tiling));
        tiling.launch(launch, device, len)?;
    }
    Ok(())
}

/// The same since the last offset of `count` segments. `offset` checks its index, and the length is not 0.
/// It gives one number, which is 0 if the offsets rise from 0 to the length.
pub(crate) fn scan_segments<T: Element, B: Backend>(
    device: &Device<B>,
    (value, len): (Values<'_, T>, usize),
    (offset, count): (Get<'_, usize>, usize),
    op: Operator<'_, T>,
    put: Put<'_, T>,
) -> Result<DeviceVec<u32, B>> {
    let (tiling, mut status) = prepare::<T, B>(device, len)?;
    let firsts = firsts_of_tiles(device, tiling, (len, count), offset)?;
    let (mut tally, mut verdict) = (device.counters(1)?, device.mailbox(1)?);
    for tiling in tiling.phases(device.capabilities(), len) {
        let launch = scan_segment_tiles(
            value,
            (len, count),
            offset,
            &firsts,
            op,
            put,
            &mut status,
            &mut tally,
            &mut verdict,
            Const((firsts.is_empty(), tiling)),
        );
        tiling.launch(launch, device, len)?;
    }
    Ok(verdict)
}

#[kernel(precompiled)]
fn scan_run_tiles<T: Element>(
    t: Thread,
    starts: impl Fn(usize) -> bool,
    value: impl Fn(usize, bool) -> T,
    len: usize,
    op: impl Fn(T, T) -> T,
    put: impl Fn(usize, T),
    status: &[Atomic<u64>],
    Const(tiling): Const<Tiling>,
) {
    let tile = tiling.tile(prefix::take_tile(t, tiling, status), len);
    let put = |i: usize, total: T| {
        if tiling.phase != Phase::Posting {
            put(i, total);
        }
    };
    if t.block_size() > 1 {
        return scan_marked(t, tiling, (tile, len), starts, value, op, put, status);
    }
    let end = tile.len as u32;
    let head = (0..end).find(|&place| starts(tile.start + place as usize)).unwrap_or(end);
    let mut total = t.local::<T>(1)[0];
    if head < end {
        total = scan_in_turn(t, tile, ((head, end), true, 1), starts, &value, &op, put);
    }
    scan_head(t, tiling, tile, (head, total), value, op, put, status);
}

/// The `tally` starts as 0, and counts the blocks in its low half and those that found a wrong offset in
/// its high half.
#[kernel(precompiled)]
fn scan_segment_tiles<T: Element>(
    t: Thread,
    value: impl Fn(usize, bool) -> T,
    (len, count): (usize, usize),
    offset: impl Fn(usize) -> usize,
    firsts: &[usize],
    op: impl Fn(T, T) -> T,
    put: impl Fn(usize, T),
    status: &[Atomic<u64>],
    tally: &[Atomic<u64>],
    verdict: &mut [u32],
    Const((searches, tiling)): Const<(bool, Tiling)>,
) {
    let tile = tiling.tile(prefix::take_tile(t, tiling, status), len);
    let put = |i: usize, total: T| {
        if tiling.phase != Phase::Posting {
            put(i, total);
        }
    };
    let (first, end) = segments_of(t, (tile, searches), (len, count), &offset, firsts);
    // A bit for each element at which a segment begins, and then a word that is 1 if an offset is wrong.
    let words = if t.block_size() > 1 { tiling.size().div_ceil(32) } else { 0 };
    let mut begins = t.shared_slice::<u32>(words + 1);
    for word in (t.index()..words + 1).step_by(t.block_size()) {
        begins[word] = 0;
    }
    // Orders the zeros before the bits.
    t.sync_block();
    let mut set = |word: usize, bit: usize| {
        t.as_atomic(&mut begins)[word].scope(Scope::Block).fetch_or(1 << bit, Ordering::Relaxed);
    };
    // A thread that is alone scans each segment at once. It keeps the first's place and the last's total.
    let (mut head, mut total) = (tile.len as u32, t.local::<T>(1)[0]);
    for segment in (first + t.index()..=end).step_by(t.block_size()) {
        let (start, stop) = (offset(segment), offset(count.min(segment + 1)));
        if checked_length(segment, (start, stop), (len, count)) > len {
            set(words, 0);
            // Segments that overlap would have the tile scanned again and again.
            if t.block_size() == 1 {
                break;
            }
        }
        let place = start.wrapping_sub(tile.start);
        if tile.has(place) && t.block_size() > 1 {
            set(place / 32, place % 32);
        } else if tile.has(place) && start < stop {
            let places = (place as u32, (stop - tile.start).min(tile.len) as u32);
            total = scan_in_turn(
                t,
                tile,
                (places, true, SCANNED_TOGETHER),
                |_| false,
                &value,
                &op,
                put,
            );
            head = head.min(places.0);
        }
    }
    // Orders the bits before their reads.
    t.sync_block();

    let (tells, mut counted) = (tiling.phase != Phase::Posting && t.index() == 0, 0);
    let own = 1 + (u64::from(begins[words]) << 32);
    if tells && t.grid_size() > 1 {
        // It is used only after the scan, so that the loads need not wait for it.
        counted = tally[0].fetch_add(own, Ordering::Relaxed);
    }
    let starts = |i: usize| {
        let place = (i - tile.start) as u32;
        // SAFETY: it is asked only for the tile's elements, or by a prefetch, which does not read this.
        unsafe { *begins.get_unchecked((place / 32) as usize) >> (place % 32) & 1 == 1 }
    };
    match t.block_size() {
        1 => scan_head(t, tiling, tile, (head, total), value, op, put, status),
        _ => scan_marked(t, tiling, (tile, len), starts, value, op, put, status),
    }
    if tells && (counted + own) as u32 as usize == t.grid_size() {
        verdict[0] = ((counted + own) >> 32) as u32;
    }
}

#[device_fn]
fn join<T: Element>(a: Marked<T>, b: Marked<T>, op: impl Fn(T, T) -> T) -> Marked<T> {
    (a.0 | b.0, if b.0 { b.1 } else { op(a.1, b.1) })
}

/// For whole warps: scans this block's tile of so many elements.
#[device_fn]
#[allow(clippy::too_many_arguments, reason = "four of them are the caller's closures")]
fn scan_marked<T: Element>(
    t: Thread,
    tiling: Tiling,
    (tile, len): (Tile, usize),
    starts: impl Fn(usize) -> bool,
    value: impl Fn(usize, bool) -> T,
    op: impl Fn(T, T) -> T,
    put: impl Fn(usize, T),
    status: &[Atomic<u64>],
) {
    let item = |i: usize| -> Marked<T> {
        let starts = starts(i);
        (starts, value(i, starts))
    };
    let put = |i: usize, (_, value): Marked<T>| put(i, value);
    scan_tile(
        t,
        tiling,
        (tile, len, false),
        item,
        &[],
        |a, b| join(a, b, &op),
        |total| total.0,
        put,
        status,
    );
}

/// A thread that is alone finishes what follows its first mark, and only the `head` before it has to wait
/// for earlier tiles. This scans the head, given the last result `after` it if it is not the whole tile.
#[device_fn]
#[allow(clippy::too_many_arguments, reason = "three of them are the caller's closures")]
fn scan_head<T: Element>(
    t: Thread,
    tiling: Tiling,
    tile: Tile,
    (head, after): (u32, T),
    value: impl Fn(usize, bool) -> T,
    op: impl Fn(T, T) -> T,
    put: impl Fn(usize, T),
    status: &[Atomic<u64>],
) {
    let (places, has_mark) = (((0, head), false, SCANNED_TOGETHER), tile.has(head as usize));
    let total = if has_mark {
        after
    } else {
        scan_in_turn(t, tile, places, |_| false, &value, &op, |_, _| ())
    };
    let joined = |a: Marked<T>, b: Marked<T>| join(a, b, &op);
    let before = prefix::before_warp(t, tiling, tile, (has_mark, total), &[], status, joined).1;
    if tiling.phase != Phase::Posting && head > 0 {
        scan_in_turn(t, tile, places, |_| false, &value, &op, |i, total| put(i, op(before, total)));
    }
}

/// Scans some places of a tile, of which there is at least one, and gives the last result. It is told
/// whether the first `is_marked`, and asks whether the scan `starts` again at the others, of which it
/// loads so many `together`.
#[device_fn]
fn scan_in_turn<T: Element>(
    t: Thread,
    tile: Tile,
    ((from, to), is_marked, together): ((u32, u32), bool, usize),
    starts: impl Fn(usize) -> bool,
    value: impl Fn(usize, bool) -> T,
    op: impl Fn(T, T) -> T,
    put: impl Fn(usize, T),
) -> T {
    let first = tile.start + from as usize;
    let mut total = value(first, is_marked);
    put(first, total);
    let item = |i: usize| {
        let starts = starts(first + 1 + i);
        (starts, value(first + 1 + i, starts))
    };
    in_batches(t, ((to - from - 1) as usize, together), item, |i, item| {
        total = join((false, total), item, &op).1;
        put(first + 1 + i, total);
    });
    total
}
