//! Sorts segments that are short enough for a block each, several at a time.
//!
//! The pieces of all segments are numbered. Where it wastes no more, each segment gets as many as
//! the longest needs. Otherwise those of a segment start at its own number plus the whole pieces
//! before its offset, which leaves room for all of them and needs no scan, but a search.

use warpsafe::{DeviceSliceMut, Result, prelude::*};

use super::{
    block::{Piece, sort_segments},
    network::sort_integers,
    path::{read_in, staging, write_out},
};
use crate::{
    kernels::{
        bisect::partition_point,
        radix::digits::{decode, encode},
    },
    prelude::*,
    tile::{Tile, Tiling},
    tuning,
    view::{checked_reader, output, reader},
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

/// Sorts each segment into `out`, if none is too long, and says whether it did. The offsets are
/// valid, and none is further than `longest` from the next.
pub(crate) fn sort_short_segments<V: View<Item: Number>>(
    view: &V,
    offsets: &impl View<Item = usize, Backend = V::Backend>,
    longest: usize,
    out: DeviceSliceMut<'_, V::Item, V::Backend>,
) -> Result<bool> {
    let (device, len, count) = (view.device(), view.checked_len()?, offsets.checked_len()? - 1);
    let (offset, bytes) = (checked_reader(offsets)?, size_of::<V::Item>());
    let tilings =
        [tuning::SHORT_SEGMENTS, tuning::LONG_SEGMENTS].map(|it| it.tiling(device, bytes));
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
    // SAFETY: the kernel reads and puts only elements below `len`.
    let (item, put) = unsafe { (reader(view), output(&out, "out", len)?) };
    let (even, shape) = (Const(is_even), Const(tiling));
    let sort = sort_in_windows(item, len, offset, &firsts, sizes, put, even, shape);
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

#[kernel]
fn sort_in_windows<T: Number>(
    t: Thread,
    item: impl Fn(usize) -> T,
    len: usize,
    offset: impl Fn(usize) -> usize,
    firsts: &[(usize, usize)],
    sizes: Sizes,
    put: impl Fn(usize, T),
    Const(is_even): Const<bool>,
    Const(tiling): Const<Tiling>,
) {
    let (pieces, rows) = (t.block_size() * tiling.rounds, tiling.rows as u32);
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
    let (mut offsets, mut staged) =
        (t.shared_slice::<u32>(pieces + 1), staging::<T::Bits>(t, tiling));
    read_in(t, tiling, tile, &mut staged, |i| encode(item(i), false));
    for i in (t.index()..count + 1).step_by(t.block_size()) {
        offsets[i] = (offset(first + i) - start) as u32;
    }
    // Orders the offsets and the tile before their reads.
    t.sync_block();

    let first_piece = |i: u32| (offsets[i as usize] + (start % tiling.rows) as u32) / rows + i;
    let piece = |number: usize| {
        if is_even {
            let each = (sizes.pieces as u32).max(1);
            let segment = ((number as u32 / each) as usize).min(count);
            let (start, end) = (offsets[segment], offsets[(segment + 1).min(count)]);
            return Piece { start, end, number: number as u32 % each };
        }
        let mut segment = 0;
        #[unroll]
        for bit in (0..pieces.next_power_of_two().ilog2()).rev() {
            let probe = (segment + (1 << bit)).min((count as u32).saturating_sub(1));
            segment = if first_piece(probe) <= number as u32 { probe } else { segment };
        }
        let (start, end) = (offsets[segment as usize], offsets[segment as usize + 1]);
        Piece { start, end, number: number as u32 - first_piece(segment) }
    };
    let sort = |values: &mut [T::Bits], len: u32| sort_integers(values, len);
    sort_segments(t, tiling, tile, &mut staged, piece, sizes.longest, sort, |a, b| a < b, || ());
    write_out(t, tiling, tile, &staged, |i, code| put(i, decode(code, false)));
}
