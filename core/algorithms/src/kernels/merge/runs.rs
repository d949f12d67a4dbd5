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

#[device_fn]
impl Pairs {
    /// The pair that has a place.
    fn around(self, place: usize) -> Pair<usize> {
        let start = place - place % self.both;
        let end = (start + self.both).min(self.len);
        Pair { start, middle: (start + self.first).min(end), end }
    }
}

/// Finds where each tile's pair starts, and where the tile starts in that pair's first run.
#[kernel]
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

#[kernel]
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
    let ((start, a), (next_start, next_a)) =
        (cuts[tile.number], cuts[(tile.number + 1) % cuts.len()]);
    let middle = (start + pairs.first).min(from.len());
    let a_end = if next_start == start && tile.number + 1 < cuts.len() { next_a } else { middle };
    let (b, firsts) = (middle + (tile.start - a), a_end - a);
    // After a fault the cuts may be anything.
    let fits = |at: usize, len: usize| (at <= from.len()) & (len <= from.len() - at);
    if !((firsts <= tile.len) & fits(a, firsts) & fits(b, tile.len - firsts)) {
        if t.index() == 0 {
            broken();
        }
        return;
    }

    let mut staged = staging::<T>(t, tiling);
    read_in(t, tiling, Tile { start: 0, ..tile }, &mut staged, |place| {
        // Outside the branch, each is a constant away from the last row's.
        let (in_first, in_second) = (a + place, b - firsts + place);
        // SAFETY: both runs fit, and it is asked only for the tile's places.
        unsafe {
            match (place as u32) < firsts as u32 {
                true => *from.get_unchecked(in_first),
                false => *from.get_unchecked(in_second),
            }
        }
    });
    let pair = Pair { start: 0, middle: firsts as u32, end: tile.len as u32 };
    let work = |round: usize| (pair, (t.index() * tiling.rounds + round) as u32);
    // SAFETY: the first run is no longer than the tile.
    unsafe { merge_in_block(t, tiling, &mut staged, work, less, broken) };
    write_out(t, tiling, tile, &staged, put);
}
