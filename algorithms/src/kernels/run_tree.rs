//! Reduces each run of equal keys by a tree whose shape depends only on the run's length.
//!
//! A run is cut into groups of 32 from its own start, and a thread combines a group from left to
//! right. If the run has several, their totals are the items of the next level, and so on. Every
//! key has a value in each of some lanes, and neighbouring threads take neighbouring lanes.
//!
//! A level cuts the keys into windows as long as its groups. Of the runs that are longer, at most
//! two groups start in a window, of which one is a run's first. So two cells a window hold the totals.

use warpsafe::{Result, prelude::*};

use super::bisect::partition_point;
use crate::tuning::{PLAIN_THREADS, RUN_BATCH};

/// The items of a group.
const FAN_IN: usize = 32;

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
    /// The value at a position.
    pub(crate) value: &'a dyn Fn(Val<usize>, Val<usize>) -> Val<A>,
    /// What a run's first value becomes, given its key.
    pub(crate) begin: &'a dyn Fn(Val<A>, Val<usize>, Val<usize>) -> Val<A>,
    pub(crate) op: &'a dyn Fn(Val<A>, Val<A>) -> Val<A>,
    /// Takes a run's total, its length and its key, after `begin` was called for it.
    pub(crate) put: &'a dyn Fn(Val<A>, Val<usize>, Val<usize>, Val<usize>) -> Val<()>,
}

/// `partials` were made for this length and these lanes.
pub(crate) fn reduce_runs<A: Element, B: Backend>(
    device: &Device<B>,
    [len, lanes]: [usize; 2],
    Partials(levels): &mut Partials<A, B>,
    Runs { key, value, begin, op, put }: Runs<'_, A>,
) -> Result<()> {
    levels.iter_mut().for_each(DeviceVec::clear_fault);
    let grid = |each_lane: usize| Grid::covering(each_lane * lanes, PLAIN_THREADS);
    leaves(key, len, lanes, value, begin, op, put, &mut levels[0])
        .launch(device, grid(len.div_ceil(FAN_IN)))?;
    for (level, span) in spans(len).enumerate() {
        let (below, above) = levels.split_at_mut(level + 1);
        branches(key, len, lanes, span, &below[level], op, put, &mut above[0])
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
    value: impl Fn(usize, usize) -> A,
    begin: impl Fn(A, usize, usize) -> A,
    op: impl Fn(A, A) -> A,
    put: impl Fn(A, usize, usize, usize),
    totals: &mut [A],
) {
    let (window, lane) = (t.global_index() / lanes, t.global_index() % lanes);
    let from = window * FAN_IN;
    if from >= len {
        return;
    }
    let mut start = run_start(&key, from);
    let boundary = start + (from - start).next_multiple_of(FAN_IN);
    let mut at = run_end(&key, from, boundary.min(len));
    while at < (from + FAN_IN).min(len) {
        let own = key(at);
        if own != key(start) {
            start = at;
        }
        let (end, mut total) = (run_end(&key, at, (at + FAN_IN + 1).min(len)), value(at, lane));
        if at == start {
            total = begin(total, own, lane);
        }
        let (mut next, stop) = (at + 1, end.min(at + FAN_IN));
        while next + RUN_BATCH <= stop {
            let batch: [A; RUN_BATCH] = std::array::from_fn(|k| value(next + k, lane));
            #[unroll]
            for k in 0..RUN_BATCH {
                total = op(total, batch[k]);
            }
            next += RUN_BATCH;
        }
        for last in next..stop {
            total = op(total, value(last, lane));
        }
        if at == start && end == stop {
            put(total, end - start, own, lane);
        } else {
            totals[cell(window, at == start) * lanes + lane] = total;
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
) {
    let (number, lane) = (t.global_index() / lanes, t.global_index() % lanes);
    let (window, is_first, reach) = (number / 2, number % 2 == 1, span * FAN_IN);
    // A long run's first group goes on to the window's end, and its later ones come from before.
    let (from, to) = (window * span, (window + 1) * span);
    let (probe, witness) = if is_first { (to - 1, to) } else { (from, to.wrapping_sub(reach + 1)) };
    if probe >= len || witness >= len || key(probe) != key(witness) {
        return;
    }
    let own = key(probe);
    if is_first && window > 0 && key(from - 1) == own {
        return;
    }
    let start = run_start(&key, probe);
    let at = if is_first { start } else { start + (from - start).next_multiple_of(span) };
    let end = partition_point(at.min(len), (at + reach + 1).min(len), |i| key(i) == own);
    if end <= at + if is_first { span } else { 0 } || (at - start) % reach != 0 {
        return;
    }
    let mut total = below[number * lanes + lane];
    for k in 1..(end - at).min(reach).div_ceil(span) {
        total = op(total, below[cell(window + k, false) * lanes + lane]);
    }
    if is_first && end - at <= reach {
        put(total, end - start, own, lane);
    } else {
        totals[cell(at / reach, is_first) * lanes + lane] = total;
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
