//! Reduces or scans a few thousand short segments, each by a warp of its own.
//!
//! No block then searches for its segments or waits for another, which is most of the time of a short input. The host
//! waits for the verdict on the offsets anyway, and with it learns whether a segment was too long.

use warpsafe::{
    Launch, Result,
    backend::{Capabilities, TileShape},
    prelude::*,
};

use super::{
    input::{Get, Input, Operator, Put},
    offsets::longest_of_few,
    restarting::Values,
};
use crate::{
    tuning::{LONGEST_FOR_WARP, LOOPED_BYTES, MOST_FOR_WARPS, SEGMENT_ROWS, SEGMENT_WARPS},
    warp,
};

/// Whether `count` segments of `len` elements of so many bytes are few, and likely to be short.
pub(crate) fn suit(device: &Capabilities, (len, count): (usize, usize), bytes: usize) -> bool {
    device.tile_shape == TileShape::Wide
        && bytes <= LOOPED_BYTES
        && count <= MOST_FOR_WARPS
        && (1..=count * LONGEST_FOR_WARP / 4).contains(&len)
}

/// Calls `put` at most once with the number and the total of each of `count` segments, which is `init` for an empty
/// one. It gives one number, which is the [longest](longest_of_few). Only up to [`LONGEST_FOR_WARP`] has `put` had all.
pub(crate) fn reduce_each<T: Element, B: Backend>(
    &Input { device, len, item, .. }: &Input<'_, T, B>,
    (offset, count): (Get<'_, usize>, usize),
    (init, begin): (T, &dyn Fn(Val<T>) -> Val<T>),
    op: Operator<'_, T>,
    put: Put<'_, T>,
) -> Result<DeviceVec<usize, B>> {
    let mut longest = device.mailbox(1)?;
    let kernel = reduce_by_warps(item, (len, count), offset, init, begin, op, put, &mut longest);
    // One more block checks the offsets meanwhile.
    launch(kernel, device, count + SEGMENT_WARPS).map(|()| longest)
}

/// The same for an inclusive scan, whose `put` gets each index at most once.
pub(crate) fn scan_each<T: Element, B: Backend>(
    device: &Device<B>,
    (value, len): (Values<'_, T>, usize),
    (offset, count): (Get<'_, usize>, usize),
    op: Operator<'_, T>,
    put: Put<'_, T>,
) -> Result<DeviceVec<usize, B>> {
    let mut longest = device.mailbox(1)?;
    launch(scan_by_warps(value, (len, count), offset, op, put, &mut longest), device, count)
        .map(|()| longest)
}

fn launch<B: Backend>(kernel: Launch<'_>, device: &Device<B>, warps: usize) -> Result<()> {
    let lanes = device.capabilities().warp_size as usize;
    let grid = Grid::new(warps.div_ceil(SEGMENT_WARPS), SEGMENT_WARPS * lanes);
    // SAFETY: its barrier is where its whole block goes.
    unsafe { kernel.of_library() }.launch(device, grid)
}

/// Where a segment starts, and how many elements a warp takes of it. Whatever the offsets are, all lie in the input.
#[device_fn]
fn extent(segment: usize, len: usize, offset: impl Fn(usize) -> usize) -> (usize, u32) {
    let (start, end) = (offset(segment), offset(segment + 1));
    (start, end.min(len).saturating_sub(start).min(LONGEST_FOR_WARP) as u32)
}

#[kernel(precompiled)]
fn reduce_by_warps<T: Element>(
    t: Thread,
    item: impl Fn(usize) -> T,
    (len, count): (usize, usize),
    offset: impl Fn(usize) -> usize,
    init: T,
    begin: impl Fn(T) -> T,
    op: impl Fn(T, T) -> T,
    put: impl Fn(usize, T),
    told: &mut [usize],
) {
    let t = t.any_warp_size();
    if t.block_index() == 0 {
        longest_of_few(t, (len, count), &offset, told);
        return;
    }
    let segment = (t.block_index() - 1) * SEGMENT_WARPS + t.warp_index();
    if segment >= count {
        return;
    }
    let ((start, own), mut total) = (extent(segment, len, &offset), init);
    if own > 0 {
        // Each lane combines a run of neighbours.
        let run = own.div_ceil(warp::lanes(t) as u32);
        let (first, mut batch) = (t.lane() as u32 * run, t.local(SEGMENT_ROWS));
        let end = own.min(first + run);
        #[unroll(1)]
        for from in (first..end).step_by(SEGMENT_ROWS) {
            #[unroll]
            for k in 0..SEGMENT_ROWS {
                batch[k] = item(start + (from + k as u32).min(end - 1) as usize);
            }
            total = if from == first { batch[0] } else { op(total, batch[0]) };
            #[unroll]
            for k in 1..SEGMENT_ROWS {
                if from + (k as u32) < end {
                    total = op(total, batch[k]);
                }
            }
        }
        total = warp::reduce_first(t, total, |lane| lane as u32 * run < own, &op);
    }
    if t.lane() == 0 {
        put(segment, if own > 0 { begin(total) } else { init });
    }
}

/// Every block checks all offsets, since segments that overlap would have warps race.
#[kernel(precompiled)]
fn scan_by_warps<T: Element>(
    t: Thread,
    value: impl Fn(usize, bool) -> T,
    (len, count): (usize, usize),
    offset: impl Fn(usize) -> usize,
    op: impl Fn(T, T) -> T,
    put: impl Fn(usize, T),
    told: &mut [usize],
) {
    let t = t.any_warp_size();
    let segment = t.block_index() * SEGMENT_WARPS + t.warp_index();
    let (start, own) = extent(segment.min(count - 1), len, &offset);
    if longest_of_few(t, (len, count), &offset, told) > LONGEST_FOR_WARP || segment >= count {
        return;
    }
    let (lanes, mut before) = (warp::lanes(t), t.local::<T>(1)[0]);
    #[unroll(1)]
    for first in (0..own).step_by(SEGMENT_ROWS * lanes) {
        let (place, mut rows) =
            (|row: usize| first + (row * lanes + t.lane()) as u32, t.local(SEGMENT_ROWS));
        #[unroll]
        for row in 0..SEGMENT_ROWS {
            let place = place(row).min(own - 1);
            rows[row] = value(start + place as usize, place == 0);
        }
        #[unroll]
        for row in 0..SEGMENT_ROWS {
            if row > 0 && first + (row * lanes) as u32 >= own {
                break;
            }
            let mut total = warp::scan_first(t, rows[row], place(row) < own, &op);
            if place(row) < own {
                if row > 0 || first > 0 {
                    total = op(before, total);
                }
                put(start + place(row) as usize, total);
            }
            before = t.shuffle(total, lanes - 1);
        }
    }
}
