//! Merges neighbouring sorted runs in global memory, a block for each tile of the output, or for a longer share of it.

use warpsafe::prelude::*;

use super::{
    BROKEN, STARTED,
    alone::merge_alone,
    path::{Pair, cut_together, merge_in_block, read_in, read_run, staging, write_out},
};
use crate::{
    tile::{Tile, Tiling},
    warp,
};

/// A sequence as pairs of sorted runs. The last pair may be cut short.
#[derive(Clone, Copy, Element)]
pub(super) struct Pairs {
    pub(super) len: usize,
    /// The length of a pair's first run.
    pub(super) first: usize,
    /// The length of a pair. No tile has elements of two.
    pub(super) both: usize,
    /// The elements of a block, which are a tile's unless it stages none of them.
    pub(super) share: usize,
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

    /// Whether the runs have all that a tile of `len` elements would read. After a fault, or from a
    /// comparator that is no order, its sources may be anything. One pair's runs may lie far apart.
    fn hold(self, Sources { a, b, firsts }: Sources, len: usize) -> bool {
        let (end_of_a, start_of_b) =
            if self.both == self.len { (self.first, self.first) } else { (self.len, 0) };
        let fits = |at: usize, len: usize, end: usize| (at <= end) & (len <= end - at);
        (firsts <= len)
            & fits(a, firsts, end_of_a)
            & (b >= start_of_b)
            & fits(b, len - firsts, self.len)
    }

    /// What [`cut_runs`] found for a tile.
    fn sources(self, cuts: &[(usize, usize)], tile: usize, size: usize) -> Sources {
        let ((start, a), (next_start, next_a)) = (cuts[tile], cuts[(tile + 1).min(cuts.len() - 1)]);
        let middle = (start + self.first).min(self.len);
        let a_end = if next_start == start && tile + 1 < cuts.len() { next_a } else { middle };
        Sources { a, b: middle + (tile * size - a), firsts: a_end - a }
    }
}

/// Whether a pass may start, as no earlier one was broken. If so, the threads that `tell` say so.
#[device_fn]
fn start(state: &[Atomic<u32>], pass: u32, tell: bool) -> bool {
    let starts = !(1..pass).contains(&state[BROKEN].load(Ordering::Relaxed));
    if starts && tell {
        state[STARTED].store(pass, Ordering::Relaxed);
    }
    starts
}

/// Finds where each tile's pair starts, and where the tile starts in that pair's first run, with `width`
/// lanes for a tile. It starts the `pass`. `first` and `second` read the runs of a pair.
#[kernel(precompiled)]
pub(super) fn cut_runs<T: Element>(
    t: Thread,
    first: impl Fn(usize) -> T,
    second: impl Fn(usize) -> T,
    pairs: Pairs,
    less: impl Fn(T, T) -> bool,
    cuts: &mut [(usize, usize)],
    state: &[Atomic<u32>],
    pass: u32,
    Const((size, width)): Const<(usize, usize)>,
) {
    if t.global_index() == 0 {
        start(state, pass, true);
    }
    let tile = (t.global_index() / width).min(cuts.len() - 1);
    let pair = pairs.around(tile * size);
    let a = cut_together(t, (width, size), (pair, tile * size - pair.start), first, second, less);
    if t.global_index() == tile * width {
        cuts[tile] = (pair.start, a);
    }
}

/// What a block finds for its tile by itself. The whole block must call it.
#[device_fn]
fn search_sources<T: Element>(
    t: Thread,
    pairs: Pairs,
    (tile, size): (Tile, usize),
    first: impl Fn(usize) -> T,
    second: impl Fn(usize) -> T,
    less: impl Fn(T, T) -> bool,
) -> Sources {
    let pair = pairs.around(tile.start);
    let [a, a_end] = tile.ends(t, |place| {
        cut_together(t, (warp::lanes(t), size), (pair, place - pair.start), &first, &second, &less)
    });
    Sources { a, b: pair.middle + (tile.start - a), firsts: a_end - a }
}

/// If it `searches`, it needs no cuts, and starts the `pass` itself. If the two closures `are_one`, a
/// warp reads its part of both runs together.
#[kernel(precompiled)]
pub(super) fn merge_runs<T: Element>(
    t: Thread,
    first: impl Fn(usize) -> T,
    second: impl Fn(usize) -> T,
    pairs: Pairs,
    cuts: &[(usize, usize)],
    less: impl Fn(T, T) -> bool,
    put: impl Fn(usize, T),
    state: &[Atomic<u32>],
    pass: u32,
    Const((searches, are_one, tiling)): Const<(bool, bool, Tiling)>,
) {
    let size = if are_one && t.block_size() == 1 { pairs.share } else { tiling.size() };
    let start_of_tile = t.block_index() * size;
    let tile = Tile {
        number: t.block_index(),
        start: start_of_tile,
        len: (pairs.len - start_of_tile).min(size),
    };
    let broken = || state[BROKEN].store(pass, Ordering::Relaxed);
    let has_started = match searches {
        // After a fault, any block may be the only one that has run.
        true => start(state, pass, t.index() == 0),
        false => state[STARTED].load(Ordering::Relaxed) == pass,
    };
    let own = match searches {
        true => search_sources(t, pairs, (tile, size), &first, &second, &less),
        false => pairs.sources(cuts, tile.number, tiling.size()),
    };
    if !has_started {
        return;
    }
    if !pairs.hold(own, tile.len) {
        if t.index() == 0 {
            broken();
        }
        return;
    }

    let (Sources { a, b, firsts }, mut staged) = (own, staging::<T>(t, tiling));
    if are_one && t.block_size() == 1 {
        let runs = [(a, a + firsts), (b, b + (tile.len - firsts))];
        if merge_alone(t, (runs, tile.start), first, less, put) {
            broken();
        }
        return;
    } else if are_one {
        let mut read = |origin: usize, has_both: bool| {
            read_in(t, tiling, Tile { start: 0, ..tile }, &mut staged, |place| {
                first(place + if has_both && (place as u32) < firsts as u32 { a } else { origin })
            });
        };
        // All warps but one read a single run, and so each row is a constant away from the last.
        let start = tiling.warp_start(t, t.warp_index());
        if start >= firsts || tiling.warp_start(t, t.warp_index() + 1) <= firsts {
            read(if start < firsts { a } else { b - firsts }, false);
        } else {
            read(b - firsts, true);
        }
    } else {
        read_run(t, tiling, (0, firsts), &mut staged, |place| first(a + place));
        read_run(t, tiling, (firsts, tile.len), &mut staged, |place| second(b - firsts + place));
    }
    let (later, place) =
        (tile.number + tiling.ahead.div_ceil(tiling.size()), t.index() * tiling.line);
    if tiling.threads > 1 && tiling.ahead > 0 && later + 1 < cuts.len() && place < tiling.size() {
        let Sources { a, b, firsts } = pairs.sources(cuts, later, tiling.size());
        if place < firsts {
            t.prefetch(|| first(a + place));
        } else {
            t.prefetch(|| second(b - firsts + place));
        }
    }
    if t.block_size() == 1 {
        // SAFETY: it is asked only for the tile's places.
        let item = |place: usize| unsafe { *staged.get_unchecked(place) };
        if merge_alone(t, ([(0, firsts), (firsts, tile.len)], tile.start), item, less, put) {
            broken();
        }
        return;
    }
    let pair = Pair { start: 0, middle: firsts as u32, end: tile.len as u32 };
    // SAFETY: the first run is no longer than the tile.
    unsafe { merge_in_block(t, tiling, &mut staged, (pair, t.index() as u32), less, broken) };
    write_out(t, tiling, tile, &staged, put);
}

/// If a merge was broken, puts its runs one after the other instead.
#[kernel(precompiled)]
pub(super) fn join_if_broken<T: Element>(
    t: Thread,
    first: impl Fn(usize) -> T,
    second: impl Fn(usize) -> T,
    pairs: Pairs,
    put: impl Fn(usize, T),
    state: &[u32],
) {
    if state[BROKEN] != 0 {
        for i in (t.global_index()..pairs.len).step_by(t.global_size()) {
            put(i, if i < pairs.first { first(i) } else { second(i) });
        }
    }
}
