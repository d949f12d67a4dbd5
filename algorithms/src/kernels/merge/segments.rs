//! Sorts segments that are short enough for a block each, several at a time.
//!
//! The pieces of all segments are numbered. Where it wastes no more, each segment gets as many as
//! the longest needs. Otherwise those of a segment start at its own number plus the whole pieces
//! before its offset, which leaves room for all of them and needs no scan, but a search.

use warpsafe::{Result, prelude::*};

use super::{
    alone::sort_alone,
    block::{Piece, sort_segments},
    network::{sort_stably, sort_unstably},
    path::{read_in, staging, write_out},
};
use crate::{
    kernels::{
        bisect::partition_point,
        input::{Get, Input, Put, Relation},
    },
    size_of,
    tile::{Tile, Tiling},
    tuning, warp,
};

#[derive(Clone, Copy, Element)]
struct Sizes {
    count: usize,
    longest: usize,
    /// The pieces that the longest takes.
    pieces: usize,
    /// How many of that length a block has room for.
    segments: usize,
}

/// The order to sort in.
pub(crate) struct Order<'a, T> {
    pub(crate) less: Relation<'a, T>,
    /// If nothing tells equal elements apart: the last of all elements, and two in their order.
    pub(crate) plain: Option<(&'a dyn Fn() -> Val<T>, &'a dyn Fn(Val<T>, Val<T>) -> Val<(T, T)>)>,
}

/// Sorts each of `count` segments, if none is too long, and says whether it did. `put` gets only indices
/// below the length. The offsets are valid, and none is further than `longest` from the next.
pub(crate) fn sort_short_segments<T: Element, B: Backend>(
    Input { device, len, item, .. }: Input<'_, T, B>,
    (offset, count): (Get<'_, usize>, usize),
    longest: usize,
    Order { less, plain }: Order<'_, T>,
    put: Put<'_, T>,
) -> Result<bool> {
    let bytes = size_of::<T>();
    let tilings = [tuning::SHORT_SEGMENTS, tuning::LONG_SEGMENTS]
        .map(|it| it.tiling(device.capabilities(), bytes));
    let mut tiling = tilings[usize::from(longest > tilings[0].size() / 4)];
    if longest > tiling.size() / 4 * 3 {
        return Ok(false);
    }
    // No piece need be longer than a segment.
    tiling.rows = tiling.rows.min(longest | 1);
    // A block takes the segments whose pieces start in its window, so they end in its tile.
    let (rows, window) = (tiling.rows, (tiling.size() - longest) / tiling.rows + 1);
    let blocks = (len / rows + count).div_ceil(window);
    let pieces = longest.div_ceil(rows).max(1);
    let segments = tiling.size() / rows / pieces;
    let (sizes, even_blocks) =
        (Sizes { count, longest, pieces, segments }, count.div_ceil(segments));
    let is_even = even_blocks <= blocks;
    let mut firsts = device.scratch(if is_even { 0 } else { blocks + 1 })?;
    if !is_even {
        find_firsts(offset, count, window, &mut firsts, Const(rows))
            .launch(device, Grid::covering(blocks + 1, 4 * warp::SIZE))?;
    }
    let (any, unchanged) = (op!(|| (item)(0usize)), op!(|a: T, b: T| (a, b)));
    let ((last, order), options) =
        (plain.unwrap_or((&any, &unchanged)), Const((is_even, plain.is_none(), tiling)));
    let sort = sort_in_windows(item, len, offset, &firsts, sizes, less, last, order, put, options);
    tiling.launch(sort, device, blocks.min(even_blocks) * tiling.size()).map(|()| true)
}

/// Finds the first segment of each window, and its offset.
#[kernel]
fn find_firsts(
    t: Thread,
    offset: impl Fn(usize) -> usize,
    count: usize,
    window: usize,
    firsts: &mut [(usize, usize)],
    Const(rows): Const<usize>,
) {
    let block = t.global_index();
    if block < firsts.len() {
        let first = partition_point(0, count, |i| offset(i) / rows + i < block * window);
        firsts[block] = (first, offset(first));
    }
}

#[kernel(precompiled)]
fn sort_in_windows<T: Element>(
    t: Thread,
    item: impl Fn(usize) -> T,
    len: usize,
    offset: impl Fn(usize) -> usize,
    firsts: &[(usize, usize)],
    sizes: Sizes,
    less: impl Fn(T, T) -> bool,
    last: impl Fn() -> T,
    order: impl Fn(T, T) -> (T, T),
    put: impl Fn(usize, T),
    Const((is_even, is_stable, tiling)): Const<(bool, bool, Tiling)>,
) {
    let pieces = t.block_size() * tiling.rounds;
    let first_of = |block: usize| match (block * sizes.segments).min(sizes.count) {
        first if is_even => (first, offset(first)),
        _ => firsts[block],
    };
    let ((first, start), (next, end)) = (first_of(t.block_index()), first_of(t.block_index() + 1));
    let tile =
        Tile { number: 0, start, len: end.min(len).saturating_sub(start).min(tiling.size()) };
    if tile.len == 0 {
        return;
    }
    let count = (next - first).min(pieces);
    let (mut offsets, mut staged) = (t.shared_slice::<u32>(pieces + 1), staging::<T>(t, tiling));
    read_in(t, tiling, tile, &mut staged, item);
    for i in (t.index()..count + 1).step_by(t.block_size()) {
        offsets[i] = (offset(first + i) - start) as u32;
    }
    // Orders the offsets and the tile before their reads.
    t.sync_block();

    let sort = |values: &mut [T], len: u32| match is_stable {
        true => sort_stably(values, len, &less),
        false => sort_unstably(values, len, last(), &order),
    };
    if t.block_size() == 1 {
        for i in 0..count {
            let places = (offsets[i] as usize, tile.len.min(offsets[i + 1] as usize));
            sort_alone(t, tiling, &mut staged, places, &less);
        }
    } else {
        let piece = match is_even {
            true => even_piece(&offsets, count, sizes.pieces as u32, t.index() as u32),
            false => searched_piece(&offsets, count as u32, start, tiling, t.index() as u32),
        };
        sort_segments(t, tiling, tile, &mut staged, piece, sizes.longest, sort, &less, || ());
    }
    write_out(t, tiling, tile, &staged, put);
}

/// The piece of this number, where each of `count` segments has so many `pieces`.
#[device_fn]
fn even_piece(offsets: &[u32], count: usize, pieces: u32, number: u32) -> Piece {
    let segment = ((number / pieces.max(1)) as usize).min(count);
    let (start, end) = (offsets[segment], offsets[(segment + 1).min(count)]);
    Piece { start, end, number: number % pieces.max(1) }
}

/// The same where they start by their offsets, in a tile that starts at `origin`.
#[device_fn]
fn searched_piece(
    offsets: &[u32],
    count: u32,
    origin: usize,
    tiling: Tiling,
    number: u32,
) -> Piece {
    let first_piece =
        |i: u32| (offsets[i as usize] + (origin % tiling.rows) as u32) / tiling.rows as u32 + i;
    let mut segment = 0;
    #[unroll]
    for bit in (0..(offsets.len() - 1).next_power_of_two().ilog2()).rev() {
        let probe = (segment + (1 << bit)).min(count.saturating_sub(1));
        segment = if first_piece(probe) <= number { probe } else { segment };
    }
    let (start, end) = (offsets[segment as usize], offsets[segment as usize + 1]);
    Piece { start, end, number: number - first_piece(segment) }
}
