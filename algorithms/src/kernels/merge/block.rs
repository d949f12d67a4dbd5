//! Merge sort of a block's elements in shared memory, whole or as several segments.
//!
//! Each segment is cut into pieces, which go to neighbouring threads. A thread sorts its piece in
//! registers, and then runs of pieces are merged, twice as long each time.

use warpsafe::prelude::*;

use super::{
    alone::sort_alone,
    network::sort_stably,
    path::{Pair, merge_in_block, room, write_piece},
};
use crate::tile::{Tile, Tiling};

/// A piece: where its segment starts and ends in the tile, and its number in that segment.
#[derive(Clone, Copy, Element)]
pub(super) struct Piece {
    pub(super) start: u32,
    pub(super) end: u32,
    pub(super) number: u32,
}

/// Sorts a tile as one segment. The whole block must call it.
#[device_fn]
pub(super) fn sort_tile<T: Element>(
    t: Thread,
    tiling: Tiling,
    tile: Tile,
    staged: &mut [T],
    less: impl Fn(T, T) -> bool,
    broken: impl Fn(),
) {
    // Orders a warp's part of the tile before its lanes take their pieces.
    t.sync_warp();
    // For a whole piece the tests against its length fold away.
    let sort = |values: &mut [T], len: u32| match values.len() as u32 {
        whole if len >= whole => sort_stably(values, whole, &less),
        _ => sort_stably(values, len, &less),
    };
    if t.block_size() > 1 {
        let piece = Piece { start: 0, end: tile.len as u32, number: t.index() as u32 };
        sort_segments(t, tiling, tile, staged, piece, tile.len, sort, &less, &broken);
    } else {
        sort_alone(t, tiling, staged, (0, tile.len), &less);
    }
}

/// For whole warps: sorts each segment of a tile, of which none is longer than `longest`. Each thread has
/// a `piece`; those past a segment's end are idle. The whole block must call it, once it can read the
/// tile. `sort` sorts so many of a piece's elements.
#[device_fn]
#[allow(clippy::too_many_arguments, reason = "three of them are the caller's closures")]
pub(super) fn sort_segments<T: Element>(
    t: Thread,
    tiling: Tiling,
    tile: Tile,
    staged: &mut [T],
    Piece { start, end, number }: Piece,
    longest: usize,
    sort: impl Fn(&mut [T], u32),
    less: impl Fn(T, T) -> bool,
    broken: impl Fn(),
) {
    let staged = &mut staged[..room(tiling)];
    let (rows, size) = (tiling.rows as u32, tiling.size() as u32);
    // These bounds keep every access inside the tile, whatever the piece is.
    let end = end.min(tile.len as u32).min(size);
    let piece = Piece { start: start.min(end), end, number: number.min(size) };
    let first = piece.start + piece.number * rows;
    if first < end {
        // SAFETY: the segment ends within the tile.
        unsafe { sort_piece(t, tiling, staged, first, end - first, &sort) };
    }

    // A counted loop, unlike a `while`, needs no poll for faults.
    #[unroll(1)]
    for level in 0..(tiling.size() / tiling.rows).next_power_of_two().ilog2() {
        let run: u32 = 1 << level;
        if run * rows >= longest.min(tiling.size()) as u32 {
            break;
        }
        let (length, number) = (run * rows, piece.number & (2 * run - 1));
        let start = piece.start + (piece.number - number) * rows;
        // A run with no partner stays as it is.
        let end = if start + length < piece.end { piece.end.min(start + 2 * length) } else { 0 };
        let pair = Pair { start, middle: start + length, end };
        // SAFETY: a pair has no piece, or rises to at most its segment's end.
        unsafe { merge_in_block(t, tiling, staged, (pair, number), &less, &broken) };
    }
}

/// Sorts a piece in registers, or its first `len` elements.
///
/// # Safety
///
/// Those elements exist.
#[device_fn]
unsafe fn sort_piece<T: Element>(
    t: Thread,
    tiling: Tiling,
    staged: &mut [T],
    first: u32,
    len: u32,
    sort: impl Fn(&mut [T], u32),
) {
    let mut values = t.local(tiling.rows);
    #[unroll]
    for k in 0..tiling.rows {
        if (k as u32) < len {
            // SAFETY: the caller's promise.
            values[k] = unsafe { *staged.get_unchecked(first as usize + k) };
        }
    }
    sort(&mut values[..], len);
    // SAFETY: the caller's promise.
    unsafe { write_piece(staged, first, len, &values) };
}
