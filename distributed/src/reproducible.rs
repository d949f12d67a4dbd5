//! Reductions and scans with the bits of one device, for any shards.
//!
//! One device combines each 16 neighbours, and those totals in turn. A shard is a few whole *nodes* of
//! that tree, at most 30 on a level, and the device reduces or scans each as it would there. The ranks
//! share the nodes' totals. Those give what comes before a node in its group on each level.

use std::{fmt, ops::Range};

use warpsafe::{AnyBackend, Result, Summable, prelude::*};
use warpsafe_algorithms::prelude::*;

use crate::{
    Sharded, ShardedVec, ShardedView,
    link::Call,
    scan::from_left,
    shards::{Shards, bits, operator},
    view::get,
};

const GROUP_BITS: usize = 4;
const GROUP: usize = 1 << GROUP_BITS;
const LEVELS: usize = usize::BITS as usize / GROUP_BITS;

/// The methods of [`view::Reproducible`](warpsafe_algorithms::view::Reproducible), from
/// [`ShardedView::reproducible`]. All are [collective](crate).
#[must_use = "a view does nothing until an algorithm reads it"]
pub struct Reproducible<V>(pub(crate) Sharded<V>);

impl<T: Element, V: View<Item = T, Backend = AnyBackend>> Reproducible<V> {
    /// Like [`ShardedReduce::reduce`](crate::ShardedReduce::reduce).
    pub fn reduce(&self, init: T, op: impl Fn(Val<T>, Val<T>) -> Val<T>) -> Result<T> {
        let Sharded { local, shards } = &self.0;
        shards.then(format_args!("reduce({}, {})", bits(&init), operator(&op))).call(|call| {
            if call.is_alone() || shards.len() == 0 {
                return local.reproducible().reduce(init, &op);
            }
            let (nodes, len) = (nodes(shards), shards.len());
            let mut totals = local.device().scratch(nodes.len())?;
            for (at, node) in nodes.into_iter().enumerate() {
                local.slice(node).reproducible().total_into(totals.slice_mut(at..=at), &op)?;
            }
            let all = prefixes(call, shards, totals, len..len, &op)?;
            let all = all.slice(..levels_before(len));
            get(
                &local.device().generate(1, op!(|_| (op)(init, from_left(all, |a, b| (op)(b, a))))),
                0,
            )
        })
    }

    /// Like [`ShardedReduce::sum`](crate::ShardedReduce::sum).
    pub fn sum(&self) -> Result<T::Total>
    where
        T: Summable,
    {
        (&self.0).map(Summable::widen).reproducible().reduce((-0.0f32).cast(), Sum)
    }

    /// Like [`ShardedScan::inclusive_scan`](crate::ShardedScan::inclusive_scan).
    pub fn inclusive_scan(&self, op: impl Fn(Val<T>, Val<T>) -> Val<T>) -> Result<ShardedVec<T>> {
        let Sharded { local, shards } = &self.0;
        shards.then(format_args!("inclusive_scan({})", operator(&op))).produce(|call| {
            match call.is_alone() {
                true => local.reproducible().inclusive_scan(&op),
                false => scan(call, shards, local, &op),
            }
        })
    }

    /// Like [`ShardedScan::exclusive_scan`](crate::ShardedScan::exclusive_scan).
    pub fn exclusive_scan(
        &self,
        init: T,
        op: impl Fn(Val<T>, Val<T>) -> Val<T>,
    ) -> Result<ShardedVec<T>> {
        let Sharded { local, shards } = &self.0;
        shards.then(format_args!("exclusive_scan({}, {})", bits(&init), operator(&op))).produce(
            |call| {
                if call.is_alone() {
                    return local.reproducible().exclusive_scan(init, &op);
                }
                let first = call.previous(local)?.unwrap_or(init);
                let before = local.gather(
                    local
                        .device()
                        .generate(shards.range().len(), op!(|i: usize| i.saturating_sub(1))),
                );
                let moved = before.enumerate().map(op!(|(i, before): (usize, T)| if i == 0 {
                    first
                } else {
                    before
                }));
                scan(call, shards, &moved, &op)
            },
        )
    }
}

impl<V> fmt::Debug for Reproducible<V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

fn scan<T: Element>(
    call: &Call,
    shards: &Shards,
    local: &impl View<Item = T, Backend = AnyBackend>,
    op: &impl Fn(Val<T>, Val<T>) -> Val<T>,
) -> Result<DeviceVec<T>> {
    let (nodes, device, own) = (nodes(shards), local.device(), shards.range());
    let mut out = device.scratch(local.checked_len()?)?;
    for node in &nodes {
        local
            .slice(node.clone())
            .reproducible()
            .inclusive_scan_into(out.slice_mut(node.clone()), op)?;
    }
    let totals = out
        .gather(&device.upload(&Vec::from_iter(nodes.iter().map(|it| it.end - 1)))?)
        .to_device_vec()?;
    let all = prefixes(call, shards, totals, own.clone(), op)?;
    for (at, node) in nodes.into_iter().enumerate() {
        let before = all.slice(at * LEVELS..).slice(..levels_before(own.start + node.start));
        out.slice_mut(node)
            .update(op!(|own: T| before.iter().fold(own, |own, &it| (op)(it, own))))?;
    }
    Ok(out)
}

/// The largest whole nodes that make up this rank's shard, counted from its start.
fn nodes(shards: &Shards) -> Vec<Range<usize>> {
    let (Range { start, end }, mut nodes) = (shards.range(), Vec::new());
    let mut at = start;
    while at < end {
        let len =
            1 << (at.trailing_zeros().min((end - at).ilog2()) as usize / GROUP_BITS * GROUP_BITS);
        nodes.push(at - start..at - start + len);
        at += len;
    }
    nodes
}

/// How many nodes of its group come before an index on a level.
#[device_fn]
fn digit(index: usize, level: usize) -> usize {
    (index >> (level * GROUP_BITS)) % GROUP
}

fn levels_before(index: usize) -> usize {
    (0..LEVELS).filter(|&level| digit(index, level) > 0).count()
}

/// For each border of nodes from the start of `wanted` to its end, [`LEVELS`] values. The first are
/// the totals of what comes before it, on each level that has any, from the lowest up.
fn prefixes<T: Element>(
    call: &Call,
    shards: &Shards,
    totals: DeviceVec<T>,
    wanted: Range<usize>,
    op: &impl Fn(Val<T>, Val<T>) -> Val<T>,
) -> Result<DeviceVec<T>> {
    let own = Vec::from_iter(
        nodes(shards).iter().map(|it| it.len().ilog2() / GROUP_BITS as u32).zip(totals.to_vec()?),
    );
    let (nodes, device) = (call.share(&own)?.concat(), totals.device());
    let mut out = device.zeros((own.len() + 1) * LEVELS)?;
    climb(&device.upload(&nodes)?, wanted.start, wanted.end, &mut out, op)
        .launch(device, Grid::new(usize::from(wanted.end > 0), 1))?;
    Ok(out)
}

/// Takes the nodes in turn, each a level and a total, and keeps the total so far of each level's group.
#[kernel]
fn climb<T: Element>(
    _t: Thread,
    nodes: &[(u32, T)],
    start: usize,
    end: usize,
    out: &mut [T],
    op: impl Fn(T, T) -> T,
) {
    let (mut groups, mut at, mut written) = ([nodes[0].1; LEVELS], 0, 0);
    for &(lowest, total) in nodes {
        let (mut level, mut total) = (lowest as usize, total);
        loop {
            if digit(at, level) > 0 {
                total = op(groups[level], total);
            }
            groups[level] = total;
            if digit(at, level) < GROUP - 1 {
                break;
            }
            level += 1;
        }
        at += 1 << (lowest as usize * GROUP_BITS);
        if at >= start {
            // Nothing comes before the very first node.
            let mut place = (written + (start == 0) as usize) * LEVELS;
            for (level, &group) in groups.iter().enumerate() {
                if digit(at, level) > 0 {
                    out[place] = group;
                    place += 1;
                }
            }
            written += 1;
        }
        if at >= end {
            break;
        }
    }
}
