//! The set operations in one pass, by balanced path (Baxter, 2013).
//!
//! The n-th of equal elements in one set is the *partner* of the n-th in the other. This is merge path,
//! with cuts that never part partners. Each thread goes through its piece and picks what is kept, and
//! look-back counts what earlier tiles kept.

use warpsafe::{Comparable, Result, prelude::*};

use super::{
    alone::{has_stretch, patient_steps},
    path::{Pair, cut, cut_together, cutting, read_run, staging},
};
use crate::{
    kernels::{
        bisect::partition_point,
        input::{Input, Put, Relation},
        prefix,
        select::share_out,
    },
    size_of,
    tile::{Phase, Tile, Tiling},
    tuning::{self, FIRST_PATIENCE, SHORT_RUN, STRETCH},
    warp,
};

/// Which elements an operation keeps.
#[derive(Clone, Copy, Element)]
pub(crate) struct Kept {
    /// Those of the first set with no partner, and those of the second.
    pub(crate) lone: [bool; 2],
    /// Those of the first with one.
    pub(crate) partnered: bool,
}

#[device_fn]
impl Kept {
    /// Whether a step keeps an element, given which of the two is less than the other.
    fn keeps(self, lone_a: bool, lone_b: bool) -> bool {
        let turns = |side: usize, is_lone: bool| is_lone & (self.lone[side] != self.partnered);
        (turns(0, lone_a) | turns(1, lone_b)) != self.partnered
    }
}

/// Calls `put` with the rank of each element that is kept, the element, and its index in the two sets
/// one after the other. It gives their number. Both that and the ranks stay within the `room`.
pub(crate) fn combine_sets<T: Comparable, B: Backend>(
    [first, second]: [Input<'_, T, B>; 2],
    kept: Kept,
    (put, room): (Put<'_, (T, usize)>, usize),
) -> Result<usize> {
    let (device, whole) =
        (first.device, Pair { start: 0, middle: first.len, end: first.len + second.len });
    if whole.end == 0 {
        return Ok(0);
    }
    let less: Relation<'_, T> = &Val::precedes;
    let tuning =
        if size_of::<T>() <= size_of::<u32>() { tuning::NARROW_SETS } else { tuning::SETS };
    let mut tiling = tuning.tiling_for(device.capabilities(), size_of::<T>(), whole.end);
    tiling.rows = tiling.rows.max(2);
    // A tile may have to take one more element, for the partner of its last.
    let step = tiling.size() - 1;
    let tiles = whole.end.div_ceil(step);
    let (first, second) = (first.item, &|i: Val<usize>| (second.item)(i - whole.middle));
    let (mut cuts, mut count) = (device.scratch(tiles - 1)?, device.mailbox(1)?);
    let mut status = prefix::status(device, tiling, tiles * tiling.size(), size_of::<usize>())?;
    let (width, grid) = cutting(device, tiling, tiles - 1);
    cut_sets(first, second, whole, less, &mut cuts, Const((step, width))).launch(device, grid)?;
    for tiling in tiling.phases(device.capabilities(), tiles * tiling.size()) {
        let launch = combine_tiles(
            first,
            second,
            whole,
            &cuts,
            less,
            put,
            room,
            &mut count,
            &mut status,
            Const((kept, tiling)),
        );
        tiling.launch(launch, device, tiles * tiling.size())?;
    }
    count.get(0)
}

/// Where each set goes on after `taken` elements, or after one more if that is the partner of the last.
/// `a` is their [`cut`]. Whatever `less` says, each place is in its set or at its end.
#[device_fn]
fn balanced_cut<I: Integer, T: Element>(
    pair: Pair<I>,
    (taken, a): (I, I),
    first: impl Fn(I) -> T,
    second: impl Fn(I) -> T,
    less: impl Fn(T, T) -> bool,
) -> (I, I) {
    let b = pair.middle + taken - (a - pair.start);
    if a == pair.start || b == pair.end {
        return (a, b);
    }
    let next = second(b);
    if less(first(a - I::ONE), next) {
        return (a, b);
    }
    // The cut is among equal elements, of which it has taken the first set's first.
    let a_start = run_start(pair.start, a, |i| less(first(i), next));
    let b_start = run_start(pair.middle, b, |i| less(second(i), next));
    let equals = (a - a_start) + (b - b_start);
    let wanted = (equals >> 1).max(b - b_start);
    let reach = pair.end.min(b_start + wanted + I::ONE);
    let available = partition_point(b + I::ONE, reach, |i| !less(next, second(i))) - b_start;
    let of_b = wanted.min(available);
    let parts_partners = (equals - of_b == of_b + I::ONE) & (of_b < available);
    (a_start + equals - of_b, b_start + of_b + if parts_partners { I::ONE } else { I::ZERO })
}

/// [`partition_point`], which is likely to be near the end.
#[device_fn]
fn run_start<I: Integer>(start: I, end: I, before: impl Fn(I) -> bool) -> I {
    let near = end - (end - start).min(SHORT_RUN.cast());
    let is_short = near == start || before(near - I::ONE);
    partition_point(if is_short { near } else { start }, if is_short { end } else { near }, before)
}

/// Finds where each tile but the last ends.
#[kernel(precompiled)]
fn cut_sets<T: Element>(
    t: Thread,
    first: impl Fn(usize) -> T,
    second: impl Fn(usize) -> T,
    whole: Pair<usize>,
    less: impl Fn(T, T) -> bool,
    cuts: &mut [(usize, usize)],
    Const((step, width)): Const<(usize, usize)>,
) {
    let tile = (t.global_index() / width).min(cuts.len() - 1);
    let taken = (tile + 1) * step;
    let a = cut_together(t, (width, step), (whole, taken), &first, &second, &less);
    if t.global_index() == tile * width {
        cuts[tile] = balanced_cut(whole, (taken, a), first, second, less);
    }
}

/// `less` never holds both ways.
#[kernel(precompiled)]
fn combine_tiles<T: Element>(
    t: Thread,
    first: impl Fn(usize) -> T,
    second: impl Fn(usize) -> T,
    whole: Pair<usize>,
    cuts: &[(usize, usize)],
    less: impl Fn(T, T) -> bool,
    put: impl Fn(usize, (T, usize)),
    room: usize,
    count: &mut [usize],
    status: &[Atomic<u64>],
    Const((kept, tiling)): Const<(Kept, Tiling)>,
) {
    let (number, size) = (prefix::take_tile(t, tiling, status), tiling.size());
    let (a, b) = if number == 0 { (0, whole.middle) } else { cuts[number - 1] };
    let (a_end, b_end) = if number < cuts.len() { cuts[number] } else { (whole.middle, whole.end) };
    // If the sets are not sorted, or after a fault, the cuts may be anything.
    let rises = (a <= a_end)
        & (a_end <= whole.middle)
        & (whole.middle <= b)
        & (b <= b_end)
        & (b_end <= whole.end);
    let (firsts, len) = match (a_end - a, (a_end - a) + (b_end - b)) {
        (firsts, len) if rises && len <= size => (firsts, len),
        _ => (0, 0),
    };

    let (mut staged, mut picks) = (staging::<T>(t, tiling), t.shared_slice::<u16>(size));
    read_run(t, tiling, (0, firsts), &mut staged, |place| first(a + place));
    read_run(t, tiling, (firsts, len), &mut staged, |place| second(b - firsts + place));
    // Orders the tile before its reads.
    t.sync_block();
    let own = &mut picks[tiling.warp_start(t, t.warp_index())..][..warp::lanes(t) * tiling.items()];
    let pair = Pair { start: 0, middle: firsts as u32, end: len as u32 };
    // SAFETY: the pair lies in the tile.
    let picked = unsafe {
        match t.block_size() {
            1 => pick_alone(&staged, (firsts, len), less, kept, own),
            _ => pick(t, tiling, (&staged, pair), less, kept, own) as usize,
        }
    };

    // Its barriers order the picks before their reads.
    let tile = Tile { number, start: 0, len: size };
    let before = prefix::before_warp(t, tiling, tile, picked, &[0], status, Sum).min(room);
    if tiling.phase == Phase::Posting {
        return;
    }
    let picked = picked.min(own.len()).min(room - before);
    if number == cuts.len() && t.index() + 1 == t.block_size() {
        count[0] = before + picked;
    }
    share_out(t, if len > 0 { picked } else { 0 }, |i| {
        let place = (own[i] as usize).min((len - 1).min(size - 1));
        put(before + i, (staged[place], place + if place < firsts { a } else { b - firsts }));
    });
}

/// For a thread that is alone: notes the places of the elements that are kept, and gives their number.
/// It overwrites what it did not keep, which spares a branch. Now and then it looks for a stretch whose steps are all alike.
///
/// # Safety
///
/// `staged` and `picks` have room for both sets, of which the first ends in the `middle`. `less` never
/// holds both ways.
#[device_fn]
unsafe fn pick_alone<T: Element>(
    staged: &[T],
    (middle, end): (usize, usize),
    less: impl Fn(T, T) -> bool,
    kept: Kept,
    picks: &mut [u16],
) -> usize {
    let (mut a, mut b, mut count, mut patience) = (0, middle, 0, FIRST_PATIENCE);
    // SAFETY: a stretch is cut to its set, and neither can end in as many steps as the shorter has elements.
    let item = |place: usize| unsafe { *staged.get_unchecked(place) };
    // SAFETY: each step takes an element.
    let mut pick = |rank: usize, at: usize| unsafe { *picks.get_unchecked_mut(rank) = at as u16 };
    // A counted loop, unlike a `while`, needs no poll for faults.
    for _ in 0..end {
        if (a >= middle) | (b >= end) {
            break;
        }
        if (middle - a).max(end - b) > FIRST_PATIENCE {
            let (of_a, of_b) = (item(a), item(b));
            let lone_a = has_stretch((a, middle), |last| less(item(last), of_b));
            let lone_b = has_stretch((b, end), |last| less(item(last), of_a)) & !lone_a;
            let are_partners = has_stretch((a, middle), |last| !less(of_b, item(last)))
                & has_stretch((b, end), |last| !less(of_a, item(last)));
            if lone_a | lone_b | are_partners {
                if kept.keeps(lone_a, lone_b) {
                    #[unroll]
                    for k in 0..STRETCH {
                        pick(count + k, k + if lone_b { b } else { a });
                    }
                    count += STRETCH;
                }
                (a, b) =
                    (if lone_b { a } else { a + STRETCH }, if lone_a { b } else { b + STRETCH });
                patience = STRETCH;
                continue;
            }
        }
        #[unroll(1)]
        for _ in 0..patient_steps((middle - a).min(end - b), &mut patience) {
            let (of_a, of_b) = (item(a), item(b));
            let (lone_a, lone_b) = (less(of_a, of_b), less(of_b, of_a));
            pick(count, if lone_b { b } else { a });
            count += kept.keeps(lone_a, lone_b) as usize;
            (a, b) = (if lone_b { a } else { a + 1 }, if lone_a { b } else { b + 1 });
        }
    }
    let rest = if a < middle { (a, middle, kept.lone[0]) } else { (b, end, kept.lone[1]) };
    for place in rest.0..if rest.2 { rest.1 } else { 0 } {
        pick(count, place);
        count += 1;
    }
    count
}

/// For whole warps: notes the places of the elements that this warp's pieces keep, and gives their number.
///
/// # Safety
///
/// `staged` has room for one more than the pair, and `picks` for each element of the warp's pieces.
#[device_fn]
unsafe fn pick<T: Element>(
    t: Thread,
    tiling: Tiling,
    (staged, pair): (&Shared<T>, Pair<u32>),
    less: impl Fn(T, T) -> bool,
    kept: Kept,
    picks: &mut [u16],
) -> u32 {
    // SAFETY: no place goes beyond its set's end.
    let item = |place: u32| unsafe { *staged.get_unchecked(place as usize) };
    let taken = |pieces: usize| ((pieces * tiling.rows) as u32).min(pair.end);
    let near = cut(pair, taken(t.index()), item, item, &less);
    let (mut a, mut b) = balanced_cut(pair, (taken(t.index()), near), item, item, &less);
    let (limit, mut places, mut own) =
        (pair.middle + taken(t.index() + 1), t.local(tiling.rows), 0);
    #[unroll]
    for k in 0..tiling.rows {
        let (of_a, of_b, has_a, has_b) = (item(a), item(b), a < pair.middle, b < pair.end);
        let (goes_on, has_both) = (a + b < limit, has_a & has_b);
        let lone_a = if has_both { less(of_a, of_b) } else { has_a };
        let lone_b = if has_both { less(of_b, of_a) } else { has_b };
        let keeps = kept.keeps(lone_a, lone_b);
        places[k] = (goes_on & keeps, if lone_b { b } else { a });
        own += (goes_on & keeps) as u32;
        (a, b) = (a + (goes_on & !lone_b) as u32, b + (goes_on & !lone_a) as u32);
    }
    let through = warp::scan_first(t, own, true, Sum);
    let mut next = through - own;
    #[unroll]
    for k in 0..tiling.rows {
        if places[k].0 {
            picks[next as usize] = places[k].1 as u16;
        }
        next += places[k].0 as u32;
    }
    t.shuffle(through, warp::lanes(t) - 1)
}
