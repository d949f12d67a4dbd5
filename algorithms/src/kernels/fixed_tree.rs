//! A reduction and a scan whose grouping depends on nothing but the length.
//!
//! Each [`GROUP`] neighbours are scanned from left to right, and so in turn are the groups' totals.
//! A result is that within its group, with what comes before it on each level put in front in turn.

use warpsafe::{Result, prelude::*};

use super::input::{Input, Operator, Put};
use crate::{tuning::PLAIN_THREADS, warp::prepend};

/// The children of each node of the tree. Results depend on it, so it must never change.
const GROUP: usize = 16;

/// Every level above the elements, from the lowest up to the one total. Each is scanned in groups.
pub(crate) fn levels<T: Element, B: Backend>(
    Input { device, len, item }: &Input<'_, T, B>,
    op: Operator<'_, T>,
) -> Result<DeviceVec<T, B>> {
    let above = |&count: &usize| (count > 1).then(|| count.div_ceil(GROUP));
    let counts = Vec::from_iter(std::iter::successors(Some(len.div_ceil(GROUP)), above));
    let (mut levels, mut start) = (device.scratch(counts.iter().sum())?, 0);
    total_groups(item, *len, op, &mut levels).launch(device, grid(*len))?;
    for &count in &counts[..counts.len() - 1] {
        scan_level(levels.slice_mut(start..), count, op).launch(device, grid(count))?;
        start += count;
    }
    Ok(levels)
}

/// Calls `put` once with each index below the length, and the inclusive scan there.
pub(crate) fn scan<T: Element, B: Backend>(
    input: Input<'_, T, B>,
    op: Operator<'_, T>,
    put: Put<'_, T>,
) -> Result<()> {
    scan_groups(input.item, input.len, &levels(&input, op)?, op, put)
        .launch(input.device, grid(input.len))
}

/// A thread for each group of so many.
fn grid(count: usize) -> Grid {
    Grid::covering(count.div_ceil(GROUP), PLAIN_THREADS)
}

/// Hands on the running totals of this thread's group of `len` items, and gives the last.
#[device_fn]
fn fold_group<T: Element>(
    t: Thread,
    len: usize,
    item: impl Fn(usize) -> T,
    op: impl Fn(T, T) -> T,
    mut visit: impl FnMut(usize, T),
) -> T {
    let first = t.global_index() * GROUP;
    let mut total = item(first);
    visit(0, total);
    for k in 1..GROUP {
        if first + k < len {
            total = op(total, item(first + k));
            visit(k, total);
        }
    }
    total
}

#[kernel(precompiled)]
fn total_groups<T: Element>(
    t: Thread,
    item: impl Fn(usize) -> T,
    len: usize,
    op: impl Fn(T, T) -> T,
    totals: &mut [T],
) {
    if t.global_index() < len.div_ceil(GROUP) {
        totals[t.global_index()] = fold_group(t, len, item, op, |_, _| ());
    }
}

/// Scans the groups of the first `count` nodes, and puts their totals after them.
#[kernel(precompiled)]
fn scan_level<T: Element>(t: Thread, levels: &mut [T], count: usize, op: impl Fn(T, T) -> T) {
    let (first, mut scanned) = (t.global_index() * GROUP, t.local(GROUP));
    if first < count {
        let total = fold_group(t, count, |i| levels[i], op, |k, total| scanned[k] = total);
        for k in (1..GROUP).filter(|&k| first + k < count) {
            levels[first + k] = scanned[k];
        }
        levels[count + t.global_index()] = total;
    }
}

#[kernel(precompiled)]
fn scan_groups<T: Element>(
    t: Thread,
    item: impl Fn(usize) -> T,
    len: usize,
    levels: &[T],
    op: impl Fn(T, T) -> T,
    put: impl Fn(usize, T),
) {
    let (mut node, mut start, mut count) = (t.global_index(), 0, len.div_ceil(GROUP));
    if node >= count {
        return;
    }
    let (first, mut results) = (node * GROUP, t.local(GROUP));
    fold_group(t, len, item, &op, |k, total| results[k] = total);
    while node > 0 {
        if !node.is_multiple_of(GROUP) {
            prepend(levels[start + node - 1], &mut results, |k| first + k < len, &op);
        }
        (node, start, count) = (node / GROUP, start + count, count.div_ceil(GROUP));
    }
    for k in (0..GROUP).filter(|&k| first + k < len) {
        put(first + k, results[k]);
    }
}
