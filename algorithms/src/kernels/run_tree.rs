//! Reduces each run of equal keys by a tree whose shape depends only on the run's length.
//!
//! A run is cut into groups of 32 from its own start, and a thread combines a group from left to
//! right. If the run has several, their totals are the items of the next level, and so on. Every
//! key has a value in each of some lanes. A thread takes several, which share its searches among the keys.
//!
//! A level cuts the keys into windows as long as its groups. Of the runs that are longer, at most
//! two groups start in a window, of which one is a run's first. So two cells a window hold the totals.

use warpsafe::{Result, backend::TileShape, prelude::*};

use super::bisect::partition_point;
use crate::{
    size_of,
    tuning::{
        COPIED_PIECE, CORE_LINE, DEEP_LANES, PLAIN_THREADS, ROWS_AHEAD, RUN_BATCH, WIDE_LANES,
    },
    warp,
};

/// The items of a group.
pub(super) const FAN_IN: usize = 32;

/// The keys that a group covers, for each level that passes totals on.
fn spans(len: usize) -> impl Iterator<Item = usize> {
    let spans = std::iter::successors(Some(FAN_IN), |span| span.checked_mul(FAN_IN));
    spans.take_while(move |&span| span < len)
}

fn cells(len: usize, span: usize) -> usize {
    2 * len.div_ceil(span)
}

/// The totals between levels.
pub(crate) struct Partials<A, B>(Vec<DeviceVec<A, B>>);

impl<A: Element, B: Backend> Partials<A, B> {
    pub(crate) fn new(device: &Device<B>, len: usize, lanes: usize) -> Result<Self> {
        let sizes = spans(len).map(|span| cells(len, span).saturating_mul(lanes)).chain([0]);
        sizes.map(|size| device.scratch(size)).collect::<Result<_>>().map(Self)
    }

    pub(crate) fn bytes(&self) -> usize {
        self.0.iter().map(|level| level.len() * size_of::<A>()).sum()
    }
}

/// What to do with the runs, as closures whose last argument is the lane.
pub(crate) struct Runs<'a, A> {
    /// The key at a position. Keys ascend.
    pub(crate) key: &'a dyn Fn(Val<usize>) -> Val<usize>,
    /// The row that has a position's values, and the value in a row.
    pub(crate) row: &'a dyn Fn(Val<usize>) -> Val<usize>,
    pub(crate) value: &'a dyn Fn(Val<usize>, Val<usize>) -> Val<A>,
    /// Whether the rows of neighbouring positions lie apart.
    pub(crate) gathers: bool,
    /// What a run's first value becomes, given its key.
    pub(crate) begin: &'a dyn Fn(Val<A>, Val<usize>, Val<usize>) -> Val<A>,
    pub(crate) op: &'a dyn Fn(Val<A>, Val<A>) -> Val<A>,
    /// Takes a run's total, its length and its key, after `begin` was called for it.
    pub(crate) put: &'a dyn Fn(Val<A>, Val<usize>, Val<usize>, Val<usize>) -> Val<()>,
}

/// How threads share out the lanes.
#[derive(Clone, Copy, Element)]
struct Share {
    /// The lanes of a thread.
    width: usize,
    /// Whether those are neighbours. If not, neighbouring threads have neighbouring lanes.
    is_deep: bool,
    /// Whether every thread has that many.
    is_even: bool,
    /// Whether it fetches the values of later positions ahead.
    prefetches: bool,
}

#[device_fn]
impl Share {
    /// The threads that cover the lanes once.
    fn threads(self, lanes: usize) -> usize {
        lanes.div_ceil(self.width)
    }

    /// Calls `visit` with the lanes of one of those threads, each with its number there.
    fn each(self, lanes: usize, thread: usize, mut visit: impl FnMut(usize, usize)) {
        if self.width > COPIED_PIECE {
            return self.each_in_pieces(lanes, thread, &mut visit);
        }
        #[unroll]
        for k in 0..self.width {
            let lane = if self.is_deep {
                thread * self.width + k
            } else {
                thread + k * self.threads(lanes)
            };
            if self.is_even || lane < lanes {
                visit(k, lane);
            }
        }
    }

    /// The same for many neighbours, in pieces that a core takes as vectors.
    fn each_in_pieces(self, lanes: usize, thread: usize, mut visit: impl FnMut(usize, usize)) {
        let first = thread * self.width;
        let count = (lanes - first).min(self.width);
        #[unroll(1)]
        for piece in 0..count / COPIED_PIECE {
            #[unroll]
            for k in 0..COPIED_PIECE {
                let k = piece % (self.width / COPIED_PIECE) * COPIED_PIECE + k;
                visit(k, first + k);
            }
        }
        #[unroll(1)]
        for k in count - count % COPIED_PIECE..count {
            visit(k, first + k);
        }
    }
}

/// `partials` were made for this length and these lanes.
pub(crate) fn reduce_runs<A: Element, B: Backend>(
    device: &Device<B>,
    [len, lanes]: [usize; 2],
    Partials(levels): &mut Partials<A, B>,
    Runs { key, row, gathers, value, begin, op, put }: Runs<'_, A>,
) -> Result<()> {
    levels.iter_mut().for_each(DeviceVec::clear_fault);
    let is_deep = device.capabilities().tile_shape == TileShape::Deep;
    let width = match is_deep {
        true if lanes >= COPIED_PIECE => DEEP_LANES,
        true => 1 << lanes.max(1).ilog2(),
        false => lanes.div_ceil(warp::SIZE).clamp(1, WIDE_LANES),
    };
    let share = Share {
        width,
        is_deep,
        is_even: lanes.is_multiple_of(width),
        prefetches: is_deep && gathers,
    };
    let most = PLAIN_THREADS.min(device.capabilities().limits.block_threads as usize);
    let threads = if width > COPIED_PIECE { 1 } else { most };
    let grid = |count: usize| Grid::covering(count * share.threads(lanes), threads);
    leaves(key, len, lanes, row, value, begin, op, put, &mut levels[0], Const(share))
        .launch(device, grid(len.div_ceil(FAN_IN)))?;
    for (level, span) in spans(len).enumerate() {
        let (below, above) = levels.split_at_mut(level + 1);
        branches(key, len, lanes, span, &below[level], op, put, &mut above[0], Const(share))
            .launch(device, grid(cells(len, span)))?;
    }
    Ok(())
}

/// A thread combines the values of each group that starts in its window.
#[kernel(precompiled)]
fn leaves<A: Element>(
    t: Thread,
    key: impl Fn(usize) -> usize,
    len: usize,
    lanes: usize,
    row: impl Fn(usize) -> usize,
    value: impl Fn(usize, usize) -> A,
    begin: impl Fn(A, usize, usize) -> A,
    op: impl Fn(A, A) -> A,
    put: impl Fn(A, usize, usize, usize),
    totals: &mut [A],
    Const(share): Const<Share>,
) {
    let threads = share.threads(lanes);
    let (window, thread) = (t.global_index() / threads, t.global_index() % threads);
    let from = window * FAN_IN;
    if from >= len {
        return;
    }
    // The row of a position. A core would wait for the first lines of each.
    let row_at = |at: usize| {
        if share.prefetches && share.width > COPIED_PIECE {
            let (later, first) = (row((at + ROWS_AHEAD).min(len - 1)), thread * share.width);
            let line = (CORE_LINE / size_of::<A>()).max(1);
            for lane in (first..lanes.min(first + share.width)).step_by(line) {
                t.prefetch(|| value(later, lane));
            }
        }
        row(at)
    };
    if share.prefetches && share.width == 1 {
        // A core would not get far ahead of the branches below by itself.
        for later in (from + FAN_IN).min(len)..(from + 2 * FAN_IN).min(len) {
            let row = row(later);
            t.prefetch(|| value(row, thread));
        }
    }
    let mut start = run_start(&key, from);
    let boundary = start + (from - start).next_multiple_of(FAN_IN);
    let mut at = run_end(&key, from, boundary.min(len));
    while at < (from + FAN_IN).min(len) {
        let own = key(at);
        if own != key(start) {
            start = at;
        }
        let (first, mut total) = (row_at(at), t.local(share.width));
        share.each(lanes, thread, |k, lane| total[k] = value(first, lane));
        if at == start {
            share.each(lanes, thread, |k, lane| total[k] = begin(total[k], own, lane));
        }
        let end = run_end(&key, at, (at + FAN_IN + 1).min(len));
        let (stop, batch) = (end.min(at + FAN_IN), if share.is_deep { 1 } else { RUN_BATCH });
        for next in (at + 1..stop).step_by(batch) {
            if share.is_deep {
                let row = row_at(next);
                share.each(lanes, thread, |k, lane| total[k] = op(total[k], value(row, lane)));
                continue;
            }
            let (mut rows, mut values) = (t.local(batch), t.local(batch * share.width));
            #[unroll]
            for i in 0..batch {
                rows[i] = row((next + i).min(stop - 1));
            }
            #[unroll]
            for i in 0..batch {
                share.each(lanes, thread, |k, lane| {
                    values[i * share.width + k] = value(rows[i], lane)
                });
            }
            #[unroll]
            for i in 0..batch {
                if i == 0 || next + i < stop {
                    share.each(lanes, thread, |k, _| {
                        total[k] = op(total[k], values[i * share.width + k])
                    });
                }
            }
        }
        if at == start && end == stop {
            share.each(lanes, thread, |k, lane| put(total[k], end - start, own, lane));
        } else {
            let place = cell(window, at == start) * lanes;
            share.each(lanes, thread, |k, lane| totals[place + lane] = total[k]);
        }
        at = stop;
    }
}

/// A thread has a cell of the level below, whose groups cover `span` keys. If a group of this level
/// starts with that cell, it combines the group.
#[kernel(precompiled)]
fn branches<A: Element>(
    t: Thread,
    key: impl Fn(usize) -> usize,
    len: usize,
    lanes: usize,
    span: usize,
    below: &[A],
    op: impl Fn(A, A) -> A,
    put: impl Fn(A, usize, usize, usize),
    totals: &mut [A],
    Const(share): Const<Share>,
) {
    let threads = share.threads(lanes);
    let (number, thread) = (t.global_index() / threads, t.global_index() % threads);
    let (window, is_first, reach) = (number / 2, number % 2 == 1, span * FAN_IN);
    // A long run's first group goes on to the window's end, and its later ones come from before.
    let (from, to) = (window * span, (window + 1) * span);
    let (probe, witness) = if is_first { (to - 1, to) } else { (from, to.wrapping_sub(reach + 1)) };
    if probe >= len || witness >= len || key(probe) != key(witness) {
        return;
    }
    let own = key(probe);
    // Most runs are short, and reach half a window neither way.
    let reaches = |place: usize| place < len && key(place) == own;
    if is_first
        && (reaches(from.wrapping_sub(1)) || !(reaches(probe - span / 2) | reaches(to + span / 2)))
    {
        return;
    }
    let start = run_start(&key, probe);
    let at = if is_first { start } else { start + (from - start).next_multiple_of(span) };
    let end = partition_point(at.min(len), (at + reach + 1).min(len), |i| key(i) == own);
    if end <= at + if is_first { span } else { 0 } || (at - start) % reach != 0 {
        return;
    }
    let mut total = t.local(share.width);
    share.each(lanes, thread, |k, lane| total[k] = below[number * lanes + lane]);
    for later in 1..(end - at).min(reach).div_ceil(span) {
        let place = cell(window + later, false) * lanes;
        share.each(lanes, thread, |k, lane| total[k] = op(total[k], below[place + lane]));
    }
    if is_first && end - at <= reach {
        share.each(lanes, thread, |k, lane| put(total[k], end - start, own, lane));
    } else {
        let place = cell(at / reach, is_first) * lanes;
        share.each(lanes, thread, |k, lane| totals[place + lane] = total[k]);
    }
}

#[device_fn]
fn cell(window: usize, is_first: bool) -> usize {
    2 * window + is_first as usize
}

/// Where the run that has this position starts. Most start near by.
#[device_fn]
fn run_start(key: impl Fn(usize) -> usize, at: usize) -> usize {
    let (own, near) = (key(at), at.saturating_sub(4 * FAN_IN));
    // The threads of a long run search one range, and so read the same keys.
    let (from, to) = if key(near) == own { (0, at.next_power_of_two()) } else { (near, at) };
    partition_point(from, to, |i| i < at && key(i) != own)
}

/// Where the run that has this position ends, or `limit` if that is sooner. Many end at once.
#[device_fn]
fn run_end(key: impl Fn(usize) -> usize, at: usize, limit: usize) -> usize {
    let own = key(at);
    if at + 1 >= limit || key(at + 1) != own {
        return limit.min(at + 1);
    }
    partition_point(at + 2, limit, |i| key(i) == own)
}
