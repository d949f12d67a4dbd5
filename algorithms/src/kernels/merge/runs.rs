//! Merges neighbouring sorted runs in global memory, a block for each tile of the output.

use warpsafe::prelude::*;

use super::path::{Pair, cut, merge_in_block, read_in, staging, write_out};
use crate::tile::{Tile, Tiling};

/// A sequence as pairs of sorted runs. The last pair may be cut short.
#[derive(Clone, Copy, Element)]
pub(super) struct Pairs {
    pub(super) len: usize,
    /// The length of a pair's first run.
    pub(super) first: usize,
    /// The length of a pair. No tile has elements of two.
    pub(super) both: usize,
}

/// Where a tile starts in each run of its pair, and how many elements it has of the first.
#[derive(Clone, Copy, Element)]
struct Sources {
    a: usize,
    b: usize,
    firsts: usize,
}

#[device_fn]
impl Pairs {
    /// The pair that has a place.
    fn around(self, place: usize) -> Pair<usize> {
        let start = place - place % self.both;
        let end = (start + self.both).min(self.len);
        Pair { start, middle: (start + self.first).min(end), end }
    }

    /// What [`cut_runs`] found for a tile.
    fn sources(self, cuts: &[(usize, usize)], tile: usize, size: usize) -> Sources {
        let ((start, a), (next_start, next_a)) = (cuts[tile], cuts[(tile + 1).min(cuts.len() - 1)]);
        let middle = (start + self.first).min(self.len);
        let a_end = if next_start == start && tile + 1 < cuts.len() { next_a } else { middle };
        Sources { a, b: middle + (tile * size - a), firsts: a_end - a }
    }
}

/// Finds where each tile's pair starts, and where the tile starts in that pair's first run.
#[kernel(precompiled)]
pub(super) fn cut_runs<T: Element>(
    t: Thread,
    from: &[T],
    pairs: Pairs,
    less: impl Fn(T, T) -> bool,
    cuts: &mut [(usize, usize)],
    Const(size): Const<usize>,
) {
    let tile = t.global_index();
    if tile < cuts.len() {
        let pair = pairs.around(tile * size);
        cuts[tile] = (pair.start, cut(pair, tile * size - pair.start, |i| from[i], less));
    }
}

#[kernel(precompiled)]
pub(super) fn merge_runs<T: Element>(
    t: Thread,
    from: &[T],
    pairs: Pairs,
    cuts: &[(usize, usize)],
    less: impl Fn(T, T) -> bool,
    put: impl Fn(usize, T),
    broken: impl Fn(),
    Const(tiling): Const<Tiling>,
) {
    let tile = tiling.tile(t.block_index(), from.len());
    let Sources { a, b, firsts } = pairs.sources(cuts, tile.number, tiling.size());
    // After a fault the cuts may be anything.
    let fits = |at: usize, len: usize| (at <= from.len()) & (len <= from.len() - at);
    if !((firsts <= tile.len) & fits(a, firsts) & fits(b, tile.len - firsts)) {
        if t.index() == 0 {
            broken();
        }
        return;
    }

    let mut staged = staging::<T>(t, tiling);
    let mut read = |origin: usize, has_both: bool| {
        read_in(t, tiling, Tile { start: 0, ..tile }, &mut staged, |place| {
            let origin = if has_both && (place as u32) < firsts as u32 { a } else { origin };
            // SAFETY: both runs fit, and it is asked only for the tile's places.
            unsafe { *from.get_unchecked(origin + place) }
        });
    };
    // All warps but one read a single run, and so each row is a constant away from the last.
    let own = tiling.warp_start(t, t.warp_index());
    if own >= firsts || tiling.warp_start(t, t.warp_index() + 1) <= firsts {
        read(if own < firsts { a } else { b - firsts }, false);
    } else {
        read(b - firsts, true);
    }
    let (later, place) =
        (tile.number + tiling.ahead.div_ceil(tiling.size()), t.index() * tiling.line);
    if tiling.threads > 1 && tiling.ahead > 0 && later < cuts.len() && place < tiling.size() {
        let Sources { a, b, firsts } = pairs.sources(cuts, later, tiling.size());
        let index = if place < firsts { a + place } else { b - firsts + place };
        // SAFETY: there is a tile, so there is an element.
        t.prefetch(|| unsafe { *from.get_unchecked(index.min(from.len() - 1)) });
    }
    let pair = Pair { start: 0, middle: firsts as u32, end: tile.len as u32 };
    let work = |round: usize| (pair, (t.index() * tiling.rounds + round) as u32);
    // SAFETY: the first run is no longer than the tile.
    unsafe { merge_in_block(t, tiling, &mut staged, work, less, broken) };
    write_out(t, tiling, tile, &staged, put);
}
