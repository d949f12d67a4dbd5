//! Device-wide reduction: each tile gives one value, and those are reduced in turn. Once they are
//! few, the block that ends last does that, which spares a launch.
//!
//! The result is a tree of partial results, whose shape depends only on the length and the tiling.

use warpsafe::{DeviceSliceMut, Result, prelude::*};

use super::input::{Input, Operator};
use crate::{
    block,
    tile::{Tile, Tiling},
    tuning, warp,
};

/// Combines `init`, if there is one, and the elements.
pub(crate) fn reduce<T: Element, B: Backend>(
    input: Input<'_, T, B>,
    init: Option<T>,
    op: Operator<'_, T>,
) -> Result<Option<T>> {
    if input.len == 0 {
        return Ok(init);
    }
    let mut total = input.device.mailbox(1)?;
    reduce_levels(input, init, op, total.slice_mut(..))?;
    total.get(0).map(Some)
}

/// Combines `init` and the elements into the one element of `total`, with no wait.
pub(crate) fn reduce_to<T: Element, B: Backend>(
    input: Input<'_, T, B>,
    init: T,
    op: Operator<'_, T>,
    mut total: DeviceSliceMut<'_, T, B>,
) -> Result<()> {
    input.device.check_owns("out", total.slice(..))?;
    if input.len == 0 { total.fill(init) } else { reduce_levels(input, Some(init), op, total) }
}

fn reduce_levels<T: Element, B: Backend>(
    Input { device, len, item }: Input<'_, T, B>,
    init: Option<T>,
    op: Operator<'_, T>,
    mut out: DeviceSliceMut<'_, T, B>,
) -> Result<()> {
    let tiling = tuning::REDUCE.tiling_for(device.capabilities(), size_of::<T>(), len);
    let (tiles, shape) = (tiling.tiles(len), Const(tiling));
    let finishes = tiles <= tiling.in_one_row().size();
    let (mut totals, mut total) = (
        device.scratch(if tiles > 1 { tiles } else { 0 })?,
        out.slice_mut(..usize::from(finishes)),
    );
    let mut ended = device.counters((finishes && tiles > 1).into())?;
    let launch = match init {
        Some(init) => {
            reduce_tiles(item, len, [init], op, &mut totals, &mut ended, &mut total, shape)
        }
        None => reduce_tiles(item, len, [], op, &mut totals, &mut ended, &mut total, shape),
    };
    tiling.launch(launch, device, len)?;
    // SAFETY: the kernel reads only elements below the length.
    let item = &op!(|i| unsafe { *totals.get_unchecked(i) });
    if finishes { Ok(()) } else { reduce_levels(Input { device, len: tiles, item }, init, op, out) }
}

/// Writes the `total` with `init` before it, if there is room for one, and else just the `totals`
/// of the tiles.
#[kernel(precompiled(INITS = [0, 1]))]
fn reduce_tiles<T: Element, const INITS: usize>(
    t: Thread,
    item: impl Fn(usize) -> T,
    len: usize,
    init: [T; INITS],
    op: impl Fn(T, T) -> T,
    totals: &mut [T],
    ended: &[Atomic<u32>],
    total: &mut [T],
    Const(tiling): Const<Tiling>,
) {
    let mut own = t.local::<T>(1);
    tiling.specialized(tiling.tile(t.block_index(), len), |tiling, tile| {
        own[0] = reduce_tile(t, tiling, tile, &item, &op);
    });
    if t.grid_size() > 1 {
        if t.index() == 0 {
            totals[t.block_index()] = own[0];
        }
        if total.is_empty() || !ends_last(t, &ended[0]) {
            return;
        }
        // SAFETY: it is asked only for the tile's elements.
        let of_tile = |i: usize| unsafe { *totals.get_unchecked(i) };
        let tiling = tiling.in_one_row();
        own[0] = reduce_tile(t, tiling, tiling.tile(0, totals.len()), of_tile, &op);
    }
    if t.index() == 0 {
        total[0] = if let [init] = init.as_slice() { op(*init, own[0]) } else { own[0] };
    }
}

/// Whether every other block has been here. If so, this one sees what their first threads wrote
/// before. The whole block must call it.
#[device_fn]
fn ends_last(t: Thread, ended: &Atomic<u32>) -> bool {
    let mut before = t.shared::<u32, 1>();
    if t.index() == 0 {
        before[0] = ended.fetch_add(1, Ordering::AcqRel);
    }
    // Orders that write, and what the addition acquired, before the other threads' reads.
    t.sync_block();
    before[0] as usize + 1 == t.grid_size()
}

/// The total of a tile, in thread 0. The whole block must call it.
#[device_fn]
fn reduce_tile<T: Element>(
    t: Thread,
    tiling: Tiling,
    tile: Tile,
    item: impl Fn(usize) -> T,
    op: impl Fn(T, T) -> T,
) -> T {
    let of_warp = reduce_warp_part(t, tiling, tile, item, &op);
    let present = |warp| warp < warp::count(t) && tile.has(tiling.warp_start(t, warp));
    block::reduce_warps(t, of_warp, present, op)
}

/// The total of this warp's part of the tile, in lane 0.
#[device_fn]
pub(super) fn reduce_warp_part<T: Element>(
    t: Thread,
    tiling: Tiling,
    tile: Tile,
    item: impl Fn(usize) -> T,
    op: impl Fn(T, T) -> T,
) -> T {
    let mut totals = t.local::<T>(tiling.streams);
    tiling.each_round_seen(t, tile, |round, tile| {
        tiling.prefetch_round(t, tile, round, &item);
        let mut values = tiling.load(t, tile, round, &item);
        #[unroll]
        for row in 0..tiling.rows {
            let start = |lane| tiling.run_start(t, round, row, lane);
            let run = &mut values[row * tiling.run..][..tiling.run];
            reduce_run(run, |k| tile.has(start(t.lane()) + k), &op);
            let of_row = warp::reduce_first(t, run[0], |lane| tile.has(start(lane)), &op);
            let stream = row % tiling.streams;
            if round == 0 && row == stream {
                totals[stream] = of_row;
            } else if t.lane() == 0 && tile.has(start(0)) {
                totals[stream] = op(totals[stream], of_row);
            }
        }
    });
    reduce_run(&mut totals[..], |_| true, op);
    totals[0]
}

/// Combines a run into its first element. A tree lets a processor overlap the operations.
#[device_fn]
fn reduce_run<T: Element>(run: &mut [T], present: impl Fn(usize) -> bool, op: impl Fn(T, T) -> T) {
    #[unroll]
    for level in 0..run.len().next_power_of_two().ilog2() {
        let span = 1 << level;
        #[unroll]
        for k in (0..run.len() - span).step_by(2 * span) {
            if present(k + span) {
                run[k] = op(run[k], run[k + span]);
            }
        }
    }
}
