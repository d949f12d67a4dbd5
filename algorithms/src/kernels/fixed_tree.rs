//! A reduction and a scan whose grouping depends on nothing but the length, in one pass.
//!
//! Each [`GROUP`] neighbours are scanned from left to right, and so in turn are the groups' totals.
//! A result is that within its group, with what comes before it on each level put in front in turn.
//!
//! A tile is a node of that tree. The tile that ends a node, its own or a higher one, posts that node's
//! total, and a tile reads the earlier nodes of its group on each level. No total waits for a higher one.

use warpsafe::{Result, prelude::*};

use super::{
    input::{Input, Operator, Put},
    look_back::{EMPTY, OWN},
    prefix,
};
use crate::{
    size_of,
    tile::{Phase, Tile, Tiling},
    tuning::{self, LARGEST_IN_TREE_TILE, LARGEST_TRANSPOSED, TREE_GROUPS, VECTOR_BYTES},
    warp,
};

/// The children of each node of the tree. Results depend on it, so it must never change.
const GROUP: usize = 1 << GROUP_BITS;
const GROUP_BITS: usize = 4;
/// The levels from the tiles up, of which a grid has fewer than 2^32.
const LEVELS: usize = 32 / GROUP_BITS;

/// Calls `put` once with each index below the length and the inclusive scan there, or if `only_last`,
/// with just the last.
pub(crate) fn scan<T: Element, B: Backend>(
    Input { device, len, item, .. }: Input<'_, T, B>,
    op: Operator<'_, T>,
    put: Put<'_, T>,
    only_last: bool,
) -> Result<()> {
    let like = tuning::SCAN.tiling(device.capabilities(), size_of::<T>());
    let (threads, mut rounds) = match like.threads {
        _ if size_of::<T>() > LARGEST_IN_TREE_TILE => (1, TREE_GROUPS / GROUP),
        2.. if device.capabilities().limits.block_threads as usize >= TREE_GROUPS => {
            // A small block leaves room for more tiles, each of which is few bytes.
            let rounds = if only_last && size_of::<T>() < size_of::<u32>() {
                tuning::NARROW_TREE_ROUNDS
            } else {
                1
            };
            (TREE_GROUPS / rounds, rounds)
        }
        _ => (1, TREE_GROUPS),
    };
    // A thread holds its tile, and two groups beside it.
    let room = device.capabilities().limits.local_bytes as usize;
    while threads == 1 && rounds > 1 && (rounds + 2) * GROUP * size_of::<T>() > room {
        rounds /= GROUP;
    }
    let occupancy = if size_of::<T>() <= size_of::<u32>() { tuning::NARROW_TREE_BLOCKS } else { 0 };
    let tiling = Tiling { threads, rounds, rows: 1, run: GROUP, occupancy, ..like };
    let mut status = match tiling.tiles(len) {
        ..=1 => device.scratch(1)?,
        tiles => device.counters(1 + 2 * tiles * prefix::words(size_of::<T>()))?,
    };
    for tiling in tiling.phases(device.capabilities(), len) {
        let launch = scan_tree(item, len, op, put, &mut status, Const((only_last, tiling)));
        tiling.launch(launch, device, len)?;
    }
    Ok(())
}

#[kernel(precompiled)]
fn scan_tree<T: Element>(
    t: Thread,
    item: impl Fn(usize) -> T,
    len: usize,
    op: impl Fn(T, T) -> T,
    put: impl Fn(usize, T),
    status: &[Atomic<u64>],
    Const((only_last, tiling)): Const<(bool, Tiling)>,
) {
    let (tile, groups) =
        (tiling.tile(prefix::take_tile(t, tiling, status), len), tiling.size() / GROUP);
    if tiling.phase == Phase::Reading && only_last && tile.number + 1 < t.grid_size() {
        return;
    }
    // The staging takes little more than the tile, and the nodes much less.
    let is_transposed = t.block_size() > 1
        && tiling.size() * size_of::<T>() <= tiling.room / 4 * 3
        && size_of::<T>() * GROUP > VECTOR_BYTES
        && size_of::<T>() <= LARGEST_TRANSPOSED
        && !only_last;
    // The totals of the tile's groups, then those of each higher level, up to its own.
    let mut nodes = t.shared_slice::<T>(level_start(groups, depth(groups)) + 1);
    let (mut held, mut above) = (t.local(tiling.items()), t.shared::<T, LEVELS>());
    let mut staged = t.shared_slice::<T>(if is_transposed { groups * (GROUP + 1) } else { 0 });
    let group_of = |round: usize| tiling.run_start(t, round, 0, t.lane()) / GROUP;
    if !only_last {
        tiling.prefetch(t, tile, len, &item);
    }
    tiling.specialized(tile, |tiling, tile| {
        tiling.each_round_seen(t, tile, |round, tile| {
            let mut values = tiling.load(t, tile, round, &item);
            nodes[group_of(round)] =
                scan_group(&mut values, |k| tile.has(group_of(round) * GROUP + k), &op);
            if !only_last {
                held[round * GROUP..][..GROUP].copy_from_slice(&values);
            }
        });
    });
    scan_nodes(t, &mut nodes, groups, tile, &op);

    let (total, is_last) = (nodes.len() - 1, tile.number + 1 == t.grid_size());
    if tiling.phase != Phase::Reading && t.index() == 0 && !is_last {
        prefix::post(t, &status[1..], tile.number, (OWN, nodes[total]), false);
    }
    if tiling.phase == Phase::Posting {
        if t.warp_index() == 0 && prefix::posts_last(t, status) {
            post_levels(t, &status[1..], &op);
        }
        return;
    }
    for level in (t.warp_index()..LEVELS).step_by(warp::count(t)) {
        join_level(
            t,
            &status[1..],
            (tile.number, level),
            tiling.phase == Phase::Whole,
            !only_last | is_last,
            &mut above,
            &op,
        );
    }
    if only_last && !is_last {
        return;
    }
    // Orders the nodes and what comes before the tile before their reads.
    t.sync_block();

    if only_last {
        if t.index() == 0 {
            let mut result = [nodes[total]];
            each_prefix(tile.number, |level, _| {
                warp::prepend(above[level], &mut result, |_| true, &op)
            });
            put(len - 1, result[0]);
        }
        return;
    }
    tiling.specialized(tile, |tiling, tile| {
        tiling.each_round_seen(t, tile, |round, tile| {
            let (values, group) = (&mut held[round * GROUP..][..GROUP], group_of(round));
            let mut prepend =
                |before: T| warp::prepend(before, values, |k| tile.has(group * GROUP + k), &op);
            each_prefix(group, |level, node| prepend(nodes[level_start(groups, level) + node - 1]));
            each_prefix(tile.number, |level, _| prepend(above[level]));
            match is_transposed {
                true => store_by_rows(t, tiling, tile, values, &mut staged, &put),
                false => tiling.store(t, tile, round, values, &put),
            }
        });
    });
}

/// Hands each lane's group to `put`, a row of neighbours at a time. A gap after each group in `staged`
/// spares bank conflicts.
#[device_fn]
fn store_by_rows<T: Element>(
    t: Thread,
    tiling: Tiling,
    tile: Tile,
    values: &[T],
    staged: &mut [T],
    put: impl Fn(usize, T),
) {
    staged[t.index() * (GROUP + 1)..][..GROUP].copy_from_slice(values);
    // Orders each lane's group before the others' reads.
    t.sync_warp();
    let (by_rows, all) = (
        Tiling { rows: GROUP, run: 1, ..tiling },
        Tile { number: 0, start: 0, len: tiling.size() },
    );
    by_rows.store(t, tile, 0, &by_rows.load(t, all, 0, |place| staged[place + place / GROUP]), put);
}

/// The levels below a node of so many groups.
#[device_fn]
fn depth(groups: usize) -> usize {
    groups.ilog2() as usize / GROUP_BITS
}

/// Where a level starts, if the lowest has `count` nodes and each of the others follows it.
#[device_fn]
fn level_start(count: usize, level: usize) -> usize {
    (count - (count >> (level * GROUP_BITS))) * GROUP / (GROUP - 1)
}

/// Calls `visit` with each level on which something of its group comes before a node, or before the
/// node above it, and with that node.
#[device_fn]
fn each_prefix(lowest: usize, mut visit: impl FnMut(usize, usize)) {
    #[unroll(1)]
    for level in 0..LEVELS {
        let node = lowest >> (level * GROUP_BITS);
        if node == 0 {
            break;
        }
        if !node.is_multiple_of(GROUP) {
            visit(level, node);
        }
    }
}

/// Scans the first values of a group, those that are `present`, and gives their total.
#[device_fn]
fn scan_group<T: Element>(
    values: &mut [T],
    present: impl Fn(usize) -> bool,
    op: impl Fn(T, T) -> T,
) -> T {
    #[unroll]
    for k in 1..GROUP {
        values[k] = if present(k) { op(values[k - 1], values[k]) } else { values[k - 1] };
    }
    values[GROUP - 1]
}

/// Scans each level of a tile's nodes in groups, given the lowest. Thread 0 writes the tile's total.
/// The whole block must call it.
#[device_fn]
fn scan_nodes<T: Element>(
    t: Thread,
    nodes: &mut [T],
    groups: usize,
    tile: Tile,
    op: impl Fn(T, T) -> T,
) {
    #[unroll]
    for level in 0..depth(groups) {
        // Orders this level's totals before their reads.
        t.sync_block();
        let count = tile.len.div_ceil(GROUP << (level * GROUP_BITS));
        for group in (t.index()..count.div_ceil(GROUP)).step_by(t.block_size()) {
            let (start, mut values) = (level_start(groups, level) + group * GROUP, t.local(GROUP));
            values.copy_from_slice(&nodes[start..][..GROUP]);
            let total = scan_group(&mut values, |k| group * GROUP + k < count, &op);
            nodes[start..][..GROUP].copy_from_slice(&values);
            nodes[level_start(groups, level + 1) + group] = total;
        }
    }
}

/// Where the statuses of a level start. Halving leaves each level room to spare.
#[device_fn]
fn first_status(t: Thread, level: usize) -> usize {
    2 * t.grid_size() - ((2 * t.grid_size()) >> level)
}

/// In one warp, once every tile but the last has posted: posts the nodes above them.
#[device_fn]
fn post_levels<T: Element>(t: Thread, status: &[Atomic<u64>], op: impl Fn(T, T) -> T) {
    #[unroll(1)]
    for level in 1..LEVELS {
        for node in (t.lane()..(t.grid_size() - 1) >> (level * GROUP_BITS)).step_by(warp::lanes(t))
        {
            let child = |k| {
                prefix::read::<T>(t, status, first_status(t, level - 1) + node * GROUP + k, false).1
            };
            let total = (1..GROUP).fold(child(0), |total, k| op(total, child(k)));
            prefix::post(t, status, first_status(t, level) + node, (OWN, total), false);
        }
        // Orders this level's postings before their reads.
        t.sync_warp();
    }
}

/// In one warp: if it is `wanted`, finds what comes before the tile's node in its group on a level, and if
/// the tile ends that group and `posts`, posts its total.
#[device_fn]
fn join_level<T: Element>(
    t: Thread,
    status: &[Atomic<u64>],
    (tile, level): (usize, usize),
    posts: bool,
    wanted: bool,
    above: &mut [T],
    op: impl Fn(T, T) -> T,
) {
    let start = |level: usize| first_status(t, level);
    let (node, tiles) = (tile >> (level * GROUP_BITS), GROUP << (level * GROUP_BITS));
    let (earlier, ends) =
        (node % GROUP, posts && (tile + 1) & (tiles - 1) == 0 && tile + 1 < t.grid_size());
    let count = if ends { GROUP } else { earlier * wanted as usize };
    let posted = |k: usize| loop {
        match prefix::read::<T>(t, status, start(level) + node - earlier + k, false) {
            (EMPTY, _) => prefix::pause(t),
            (_, value) => break value,
        }
    };
    let mut deliver = |k: usize, through: T| {
        if k + 1 == earlier {
            above[level] = through;
        } else if k + 1 == GROUP {
            prefix::post(t, status, start(level + 1) + node / GROUP, (OWN, through), false);
        }
    };
    if count == 0 || (warp::lanes(t) < GROUP && t.lane() > 0) {
        return;
    }
    let own = posted(t.lane().min(count - 1));
    if warp::lanes(t) >= GROUP {
        let through = warp::scan_from_left(t, own, count, &op);
        if t.lane() < count {
            deliver(t.lane(), through);
        }
    } else {
        let mut through = own;
        for k in 0..count {
            if k > 0 {
                through = op(through, posted(k));
            }
            deliver(k, through);
        }
    }
}
