//! The offsets of segments: when they are valid, and which segments fall to a tile.

use warpsafe::{Result, prelude::*};

use super::input::Get;
use crate::{
    tile::{Tile, Tiling},
    tuning::OFFSETS_TOGETHER,
    warp,
};

/// The length of a segment between two offsets, or `usize::MAX` if they are wrong. Offsets are valid if none
/// of the `count` segments of `len` elements has wrong ones.
#[device_fn]
pub(crate) fn checked_length(
    segment: usize,
    (start, end): (usize, usize),
    (len, count): (usize, usize),
) -> usize {
    // With no branch, a thread's loads all start at once.
    let has_wrong_end = ((segment == 0) & (start != 0)) | ((segment + 1 == count) & (end != len));
    end.wrapping_sub(start) | usize::from(has_wrong_end | (end < start)).wrapping_neg()
}

/// The greatest [`checked_length`] of a few segments, which the first block has also `told`. The whole block must
/// call it, once.
#[device_fn]
pub(super) fn longest_of_few(
    t: Thread,
    (len, count): (usize, usize),
    offset: impl Fn(usize) -> usize,
    told: &mut [usize],
) -> usize {
    let (t, mut longest) = (t.any_warp_size(), 0);
    #[unroll(1)]
    for first in (t.index()..count).step_by(OFFSETS_TOGETHER * t.block_size()) {
        #[unroll]
        for k in 0..OFFSETS_TOGETHER {
            let segment = (first + k * t.block_size()).min(count - 1);
            let ends = (offset(segment), offset(segment + 1));
            longest = longest.max(checked_length(segment, ends, (len, count)));
        }
    }
    let mut of_warps = t.shared_slice::<usize>(warp::count(t));
    let longest = warp::reduce_first(t, longest, |lane| lane < warp::lanes(t), Max);
    if t.lane() == 0 {
        of_warps[t.warp_index()] = longest;
    }
    // Orders the warps' lengths before their reads.
    t.sync_block();
    let longest = (0..warp::count(t)).fold(0, |most, warp| of_warps[warp].max(most));
    if t.global_index() == 0 {
        told[0] = longest;
    }
    longest
}

/// The first segment of each tile, and the end of the last's. There are none if each block should search.
pub(super) fn firsts_of_tiles<B: Backend>(
    device: &Device<B>,
    tiling: Tiling,
    (len, count): (usize, usize),
    offset: Get<'_, usize>,
) -> Result<DeviceVec<usize, B>> {
    let searches = tiling.searches_alone(device, len);
    let mut firsts = device.scratch(if searches { 0 } else { tiling.tiles(len) + 1 })?;
    if !searches {
        let grid = Grid::new(firsts.len(), tiling.lanes(device));
        find_firsts(len, offset, count, &mut firsts, Const(tiling.size())).launch(device, grid)?;
    }
    Ok(firsts)
}

/// The first segment that ends in the tile from `place` on, or later. Whatever the offsets are, a later
/// tile never gets an earlier segment, so each segment falls to exactly one tile. The whole warp must call it.
#[device_fn]
fn first_from(
    t: Thread,
    place: usize,
    (len, count): (usize, usize),
    offset: impl Fn(usize) -> usize,
) -> usize {
    let t = t.any_warp_size();
    let (mut start, mut end) = match place {
        0 => (0, 0),
        _ if place >= len => (count, count),
        _ => (0, count),
    };
    // A counted loop, unlike a `while`, needs no poll for faults.
    #[unroll(1)]
    for _ in 0..usize::BITS {
        if start >= end {
            break;
        }
        let (from, span) = (start, end - start);
        let probe = |lane: usize| from + span * (lane + 1) / (warp::lanes(t) + 1);
        let passed = t.ballot(offset(probe(t.lane()) + 1) <= place).count_ones() as usize;
        if passed > 0 {
            start = probe(passed - 1) + 1;
        }
        end = probe(passed);
    }
    start
}

/// A warp for each tile finds its first segment.
#[kernel]
fn find_firsts(
    t: Thread,
    len: usize,
    offset: impl Fn(usize) -> usize,
    count: usize,
    firsts: &mut [usize],
    Const(size): Const<usize>,
) {
    let first = first_from(t, t.block_index() * size, (len, count), offset);
    if t.index() == 0 {
        firsts[t.block_index()] = first;
    }
}

/// The segments that end in a tile. If the block `searches`, it needs no `firsts`. The whole block must
/// call it.
#[device_fn]
pub(super) fn segments_of(
    t: Thread,
    (tile, searches): (Tile, bool),
    lens: (usize, usize),
    offset: impl Fn(usize) -> usize,
    firsts: &[usize],
) -> (usize, usize) {
    if !searches {
        return (firsts[tile.number], firsts[tile.number + 1]);
    }
    let [first, end] = tile.ends(t, |place| first_from(t, place, lens, &offset));
    // After a fault in the search, they may be anything.
    (first.min(lens.1), end.min(lens.1))
}
