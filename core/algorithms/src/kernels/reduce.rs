//! Device-wide reduction: each tile gives one value, and those are reduced in turn.
//!
//! The result is a tree of partial results, whose shape depends only on the length and the tiling.

use warpsafe::{Result, prelude::*};

use crate::{
    block,
    tile::{Tile, Tiling},
    tuning,
    view::{View, reader},
    warp,
};

/// Combines `init`, if there is one, and the elements.
pub(crate) fn reduce<V: View>(
    view: &V,
    init: Option<V::Item>,
    op: impl Fn(Val<V::Item>, Val<V::Item>) -> Val<V::Item>,
) -> Result<Option<V::Item>> {
    if view.checked_len()? == 0 {
        return Ok(init);
    }
    let mut totals = reduce_level(view, init, &op)?;
    while totals.len() > 1 {
        totals = reduce_level(&totals.slice(..), init, &op)?;
    }
    totals.get(0).map(Some)
}

fn reduce_level<V: View>(
    view: &V,
    init: Option<V::Item>,
    op: &impl Fn(Val<V::Item>, Val<V::Item>) -> Val<V::Item>,
) -> Result<DeviceVec<V::Item, V::Backend>> {
    let (device, len) = (view.device(), view.checked_len()?);
    let tiling = tuning::REDUCE.tiling_for(device, size_of::<V::Item>(), len);
    let mut totals = match tiling.tiles(len) {
        1 => device.mailbox(1)?,
        tiles => device.scratch(tiles)?,
    };
    // SAFETY: the kernel reads only elements below `len`.
    let item = unsafe { reader(view) };
    let launch = match init {
        Some(init) => reduce_tiles(item, len, [init], op, &mut totals, Const(tiling)),
        None => reduce_tiles(item, len, [], op, &mut totals, Const(tiling)),
    };
    tiling.launch(launch, device, len)?;
    Ok(totals)
}

/// Writes each tile's total. The last level, which has one tile, puts `init` before it.
#[kernel]
fn reduce_tiles<T: Element, const INITS: usize>(
    t: Thread,
    item: impl Fn(usize) -> T,
    len: usize,
    init: [T; INITS],
    op: impl Fn(T, T) -> T,
    totals: &mut [T],
    Const(tiling): Const<Tiling>,
) {
    tiling.specialized(tiling.tile(t.block_index(), len), |tiling, tile| {
        let of_warp = reduce_warp_part(t, tiling, tile, &item, &op);
        let present = |warp| warp < warp::count(t) && tile.has(tiling.warp_start(t, warp));
        let total = block::reduce_warps(t, of_warp, present, &op);
        if t.index() == 0 {
            totals[t.block_index()] = match init.as_slice() {
                [init] if t.grid_size() == 1 => op(*init, total),
                _ => total,
            };
        }
    });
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
    let mut total = t.local::<T>(1);
    tiling.each_round_seen(t, tile, |round, tile| {
        let mut values = tiling.load(t, tile, round, &item);
        #[unroll]
        for row in 0..tiling.rows {
            let start = |lane| tiling.run_start(t, round, row, lane);
            let run = &mut values[row * tiling.run..][..tiling.run];
            reduce_run(run, |k| tile.has(start(t.lane()) + k), &op);
            let of_row = warp::reduce_first(t, run[0], |lane| tile.has(start(lane)), &op);
            if round == 0 && row == 0 {
                total[0] = of_row;
            } else if t.lane() == 0 && tile.has(start(0)) {
                total[0] = op(total[0], of_row);
            }
        }
    });
    total[0]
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
