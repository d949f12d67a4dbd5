//! Merge path (Odeh, Green and others, 2012): the output of a merge is cut into equal pieces, a
//! binary search finds how much of each run comes before each cut, and the pieces are independent.
//!
//! A comparator that is no order can make a piece end where the next does not begin, so that an
//! element is lost and another doubled. Every piece checks that, and says so through `broken`.

use warpsafe::prelude::*;

use crate::{
    kernels::bisect::partition_point,
    tile::{Tile, Tiling, in_batches},
    tuning::{COPIED_PIECE, CUTTING_LANES, MOST_CUT_TOGETHER},
    warp,
};

/// Two neighbouring sorted runs: where the first starts, where the second does, and their end.
#[derive(Clone, Copy, Element)]
pub(super) struct Pair<I> {
    pub(super) start: I,
    pub(super) middle: I,
    pub(super) end: I,
}

/// Where the first run goes on after the merge's first `taken` elements, of which there are so
/// many. Whatever `less` says, it leaves neither run more than it has. Each run has its own closure.
#[device_fn]
pub(super) fn cut<I: Integer, T: Element>(
    pair: Pair<I>,
    taken: I,
    first: impl Fn(I) -> T,
    second: impl Fn(I) -> T,
    less: impl Fn(T, T) -> bool,
) -> I {
    let mirror = pair.start + pair.middle + taken - I::ONE;
    let (low, high) = bounds(pair, taken);
    partition_point(low, high, |probe| !less(second(mirror - probe), first(probe)))
}

/// The least and the most that a cut may be.
#[device_fn]
fn bounds<I: Integer>(pair: Pair<I>, taken: I) -> (I, I) {
    let low = pair.start + taken.saturating_sub(pair.end - pair.middle);
    (low, (pair.start + taken).min(pair.middle))
}

/// How many lanes should [find](cut_together) each of so many cuts, and the grid for that.
pub(super) fn cutting<B: Backend>(
    device: &Device<B>,
    tiling: Tiling,
    cuts: usize,
) -> (usize, Grid) {
    let width = if cuts <= MOST_CUT_TOGETHER { tiling.lanes(device).min(CUTTING_LANES) } else { 1 };
    (width, Grid::covering(cuts * width, warp::SIZE))
}

/// The same [`cut`] by `width` neighbouring lanes, each of which probes one place of a turn. The
/// whole warp must call it, and `width` is a power of two. The cuts of a pair lie `apart` by so many.
#[device_fn]
pub(super) fn cut_together<T: Element>(
    t: Thread,
    (width, apart): (usize, usize),
    (pair, taken): (Pair<usize>, usize),
    first: impl Fn(usize) -> T,
    second: impl Fn(usize) -> T,
    less: impl Fn(T, T) -> bool,
) -> usize {
    let ((mut low, mut high), mirror) = (bounds(pair, taken), pair.start + pair.middle + taken - 1);
    let is_before = |probe: usize| !less(second(mirror - probe), first(probe));
    if width == 1 {
        // All cuts first probe the same few elements of both runs, which so stay in a cache.
        let (place, mark) = (
            |mark: usize| pair.start + mark * apart,
            |place: usize| (place - pair.start).div_ceil(apart),
        );
        let marks = (mark(low), mark(high));
        let past = partition_point(marks.0, marks.1, |mark| is_before(place(mark)));
        let low = if past > marks.0 { place(past - 1) + 1 } else { low };
        return partition_point(low, high.min(place(past)), is_before);
    }
    let t = t.any_warp_size();
    let own = t.lane() % width;
    #[unroll(1)]
    for _ in 0..usize::BITS {
        if !t.any(low < high) {
            break;
        }
        let (from, step) = (low, (high - low).div_ceil(width));
        let probe = from + own * step + step.saturating_sub(1);
        let passes = low < high && probe < high && is_before(probe);
        // Only the first probes that pass count, so that an order which lies leaves the cut inside.
        let passed = (t.ballot(passes) >> (t.lane() - own)).trailing_ones() as usize;
        low = from + passed.min(width) * step;
        high = high.min(low + step.saturating_sub(1));
    }
    low
}

/// The elements that a staged tile takes. A merge reads on for up to a piece past its end.
#[device_fn]
pub(super) fn room(tiling: Tiling) -> usize {
    tiling.size() + tiling.rows + 1
}

/// The shared memory for a tile.
#[device_fn]
pub(super) fn staging<T: Element>(t: Thread, tiling: Tiling) -> Shared<T> {
    t.shared_slice::<T>(room(tiling))
}

/// Copies a tile to shared memory.
#[device_fn]
pub(super) fn read_in<T: Element>(
    t: Thread,
    tiling: Tiling,
    tile: Tile,
    staged: &mut [T],
    item: impl Fn(usize) -> T,
) {
    tiling.specialized(tiling.as_warp_sees(t, tile), |tiling, tile| {
        tiling.each_round_seen(t, tile, |round, tile| {
            let loaded = tiling.load(t, tile, round, &item);
            tiling.each_of_round(t, round, |i, place| staged[place] = loaded[i]);
        });
    });
}

/// Copies to some `places` of a tile in shared memory. `item` is asked only for those. Whole warps have one round.
#[device_fn]
pub(super) fn read_run<T: Element>(
    t: Thread,
    tiling: Tiling,
    (from, to): (usize, usize),
    staged: &mut [T],
    item: impl Fn(usize) -> T,
) {
    if t.block_size() == 1 {
        let own = &mut staged[from..to];
        let len = own.len();
        // SAFETY: it is handed only indices below that length.
        let put = |i: usize, item: T| unsafe { *own.get_unchecked_mut(i) = item };
        return in_batches(t, (len, COPIED_PIECE), |i| item(from + i), put);
    }
    let all = Tile { number: 0, start: 0, len: tiling.size() };
    let start = tiling.warp_start(t, t.warp_index());
    let end = start + warp::lanes(t) * tiling.rows;
    if (from <= start) & (end <= to) {
        let loaded = tiling.load(t, all, 0, &item);
        tiling.each_of_round(t, 0, |i, place| staged[place] = loaded[i]);
    } else if from.max(start) < to.min(end) {
        // With no branch around them, the loads overlap.
        let (low, high) = (from as u32, to as u32 - 1);
        let nearest = |place: usize| (place as u32).max(low).min(high) as usize;
        let loaded = tiling.load(t, all, 0, |place| item(nearest(place)));
        tiling.each_of_round(t, 0, |i, place| {
            if nearest(place) == place {
                staged[place] = loaded[i];
            }
        });
    }
}

/// For whole warps: merges pairs of runs in place. Each thread has a piece of one `pair`, with this
/// `number` among that pair's pieces, which are neighbours. The whole block must call it.
///
/// # Safety
///
/// `staged` has the [`room`]. A pair that has the piece rises, and ends within the tile.
#[device_fn]
pub(super) unsafe fn merge_in_block<T: Element>(
    t: Thread,
    tiling: Tiling,
    staged: &mut [T],
    (pair, number): (Pair<u32>, u32),
    less: impl Fn(T, T) -> bool,
    broken: impl Fn(),
) {
    let mut cuts = t.shared_slice::<u32>(t.block_size() + 1);
    let (mut merged, mut a, rows) = (t.local(tiling.rows), 0, tiling.rows as u32);
    // Orders the runs before their reads, and an earlier call's reads of the cuts before the writes.
    t.sync_block();
    let first = pair.start + number * rows;
    if first < pair.end {
        // SAFETY: a cut lies in the pair, and no piece goes further from there than its length.
        let item = |place: u32| unsafe { *staged.get_unchecked(place as usize) };
        a = cut(pair, number * rows, item, item, &less);
        cuts[t.index()] = a;
        a = merge_piece(pair, (a, pair.middle + first - a), &mut merged[..], item, &less);
    }
    // Orders the reads of the runs before they are replaced, and the cuts before their reads.
    t.sync_block();
    let left = pair.end.saturating_sub(first);
    // SAFETY: what is left of the pair lies in the tile.
    unsafe { write_piece(staged, first, left, &merged) };
    if left > rows && cuts[t.index() + 1] != a {
        broken();
    }
}

/// Fills a piece from two places on, and gives where the first run goes on.
#[device_fn]
fn merge_piece<T: Element>(
    pair: Pair<u32>,
    (mut a, mut b): (u32, u32),
    piece: &mut [T],
    item: impl Fn(u32) -> T,
    less: impl Fn(T, T) -> bool,
) -> u32 {
    let (mut of_a, mut of_b) = (item(a), item(b));
    #[unroll]
    for k in 0..piece.len() {
        let takes_b = b < pair.end && (a >= pair.middle || less(of_b, of_a));
        piece[k] = if takes_b { of_b } else { of_a };
        let place = if takes_b { b } else { a } + 1;
        let next = item(place);
        (a, of_a, b, of_b) = if takes_b { (a, of_a, place, next) } else { (place, next, b, of_b) };
    }
    a
}

/// Writes a piece, or its first `len` elements.
///
/// # Safety
///
/// There is room for them.
#[device_fn]
pub(super) unsafe fn write_piece<T: Element>(staged: &mut [T], first: u32, len: u32, piece: &[T]) {
    let mut write = |len: u32| {
        #[unroll]
        for k in 0..piece.len() {
            if (k as u32) < len {
                // SAFETY: the caller's promise.
                unsafe { *staged.get_unchecked_mut(first as usize + k) = piece[k] };
            }
        }
    };
    // For a whole piece the tests fold away.
    if len >= piece.len() as u32 {
        write(piece.len() as u32)
    } else if len > 0 {
        write(len)
    }
}

/// Hands a merged tile to `put`. The whole block must call it.
#[device_fn]
pub(super) fn write_out<T: Element>(
    t: Thread,
    tiling: Tiling,
    tile: Tile,
    staged: &[T],
    mut put: impl FnMut(usize, T),
) {
    // Orders the last merge before these reads.
    t.sync_block();
    tiling.specialized(tiling.as_warp_sees(t, tile), |tiling, tile| {
        tiling.each_round_seen(t, tile, |round, tile| {
            // Reading past the end as well lets the reads overlap.
            let all = Tile { number: 0, start: 0, len: tiling.size() };
            tiling.store(
                t,
                tile,
                round,
                &tiling.load(t, all, round, |place| staged[place]),
                &mut put,
            );
        });
    });
}
