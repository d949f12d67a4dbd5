//! Device-wide reduction: each tile gives one value, and those are reduced in turn. Once they are
//! few, the block that ends last does that, which spares a launch.
//!
//! The result is a tree of partial results, whose shape depends only on the length and the tiling.

use warpsafe::{DeviceSliceMut, Result, prelude::*};

use super::{
    input::{Input, Operator},
    reduce_alone::{fold_range, reduce_streams},
    weight::{is_exact, is_heavy, is_worth_weighing},
};
use crate::{
    block,
    tile::{Tile, Tiling},
    tuning, warp,
};

/// Whether an operator's operands may change places, so that each lane can keep a total of its own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Operands {
    InOrder,
    Commute,
}

/// Combines `init`, if there is one, and the elements.
pub(crate) fn reduce<T: Element, B: Backend>(
    input: Input<'_, T, B>,
    init: Option<T>,
    op: Operator<'_, T>,
    operands: Operands,
) -> Result<Option<T>> {
    if input.len == 0 {
        return Ok(init);
    }
    let mut total = input.device.mailbox(1)?;
    reduce_levels(input, init, op, operands, total.slice_mut(..))?;
    total.get(0).map(Some)
}

/// Combines `init` and the elements into the one element of `total`, with no wait.
pub(crate) fn reduce_to<T: Element, B: Backend>(
    input: Input<'_, T, B>,
    init: T,
    op: Operator<'_, T>,
    operands: Operands,
    mut total: DeviceSliceMut<'_, T, B>,
) -> Result<()> {
    if input.len == 0 {
        total.fill(init)
    } else {
        reduce_levels(input, Some(init), op, operands, total)
    }
}

pub(super) fn tiling<T: Element, B: Backend>(
    input: &Input<'_, T, B>,
    operands: Operands,
) -> Tiling {
    let bytes = input.loaded_bytes();
    let tuning = if bytes < size_of::<u32>() { tuning::NARROW_REDUCE } else { tuning::REDUCE };
    let tiling = tuning.tiling_for(input.device.capabilities(), bytes, input.len);
    // In order, each row goes through shuffles.
    let joined =
        (tuning::LEAST_ORDERED_RUN / tiling.run).clamp(1, 1 << tiling.rows.trailing_zeros());
    match operands {
        Operands::InOrder if tiling.threads > 1 => {
            Tiling { rows: tiling.rows / joined, run: tiling.run * joined, ..tiling }
        }
        _ => tiling,
    }
}

fn reduce_levels<T: Element, B: Backend>(
    input @ Input { device, len, item, .. }: Input<'_, T, B>,
    init: Option<T>,
    op: Operator<'_, T>,
    mut operands: Operands,
    mut out: DeviceSliceMut<'_, T, B>,
) -> Result<()> {
    if operands == Operands::InOrder && is_worth_weighing(&input) && is_exact(device, op)? {
        operands = Operands::Commute;
    }
    let tiling = match operands == Operands::Commute && is_heavy(&input, op)? {
        true => tuning::HEAVY_REDUCE.tiling(device.capabilities(), size_of::<u32>()),
        false => tiling(&input, operands).joined::<T>(device.capabilities(), len),
    };
    let (tiles, shape) = (tiling.tiles(len), Const((operands == Operands::Commute, true, tiling)));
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
    if finishes {
        Ok(())
    } else {
        reduce_levels(Input::stored(device, tiles, item), init, op, operands, out)
    }
}

/// The total of each of several tiles, by an operator that commutes.
pub(super) fn totals_of_tiles<T: Element, B: Backend>(
    &Input { device, len, item, .. }: &Input<'_, T, B>,
    op: Operator<'_, T>,
    tiling: Tiling,
) -> Result<DeviceVec<T, B>> {
    let (mut totals, mut ended, mut total) =
        (device.scratch(tiling.tiles(len))?, device.scratch(0)?, device.scratch(0)?);
    let launch = reduce_tiles(
        item,
        len,
        [],
        op,
        &mut totals,
        &mut ended,
        &mut total,
        Const((true, false, tiling)),
    );
    tiling.launch(launch, device, len).map(|()| totals)
}

/// Writes the `total` with `init` before it, if it `may_finish` and there is room, and else just the `totals`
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
    Const((commutes, may_finish, tiling)): Const<(bool, bool, Tiling)>,
) {
    let mut own = t.local::<T>(1);
    let (tile, streams) = (tiling.tile(t.block_index(), len), tiling.rows.min(tuning::STREAMS));
    match t.block_size() {
        1 => own[0] = reduce_streams(t, tile, (streams, tiling.run), commutes, item, &op),
        _ => tiling.specialized(tile, |tiling, tile| {
            own[0] = reduce_tile(t, tiling, tile, commutes, &item, &op);
        }),
    }
    if t.grid_size() > 1 {
        if t.index() == 0 {
            totals[t.block_index()] = own[0];
        }
        if !may_finish || total.is_empty() || !ends_last(t, &ended[0]) {
            return;
        }
        // SAFETY: it is asked only for the tile's elements.
        let of_tile = |i: usize| unsafe { *totals.get_unchecked(i) };
        let tiling = tiling.in_one_row();
        own[0] = match t.block_size() {
            1 => fold_range(t, of_tile(0), (1, totals.len()), of_tile, &op),
            _ => reduce_tile(t, tiling, tiling.tile(0, totals.len()), commutes, of_tile, &op),
        };
    }
    if t.index() == 0 {
        total[0] = if let [init] = init.as_slice() { op(*init, own[0]) } else { own[0] };
    }
}

/// Whether every other block has been here. If so, this one sees what their first threads wrote
/// before. The whole block must call it.
#[device_fn]
pub(super) fn ends_last(t: Thread, ended: &Atomic<u32>) -> bool {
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
    commutes: bool,
    item: impl Fn(usize) -> T,
    op: impl Fn(T, T) -> T,
) -> T {
    let of_warp = reduce_warp_part(t, tiling, tile, commutes, item, &op);
    let present = |warp| warp < warp::count(t) && tile.has(tiling.warp_start(t, warp));
    block::reduce_warps(t, of_warp, present, op)
}

/// The total of this warp's part of the tile, in lane 0.
#[device_fn]
fn reduce_warp_part<T: Element>(
    t: Thread,
    tiling: Tiling,
    tile: Tile,
    commutes: bool,
    item: impl Fn(usize) -> T,
    op: impl Fn(T, T) -> T,
) -> T {
    let mut total = t.local::<T>(1)[0];
    tiling.each_round(t, tile, |round| {
        let mut values = tiling.load(t, tile, round, &item);
        if commutes {
            fold_halves(&mut values[..], |k| tile.has(tiling.place(t, round, k)), &op);
            if round == 0 {
                total = values[0];
            } else if tile.has(tiling.place(t, round, 0)) {
                total = op(total, values[0]);
            }
            return;
        }
        #[unroll]
        for row in 0..tiling.rows {
            let start = |lane| tiling.run_start(t, round, row, lane);
            let run = &mut values[row * tiling.run..][..tiling.run];
            reduce_run(run, |k| tile.has(start(t.lane()) + k), &op);
            let of_row = warp::reduce_first(t, run[0], |lane| tile.has(start(lane)), &op);
            if round == 0 && row == 0 {
                total = of_row;
            } else if t.lane() == 0 && tile.has(start(0)) {
                total = op(total, of_row);
            }
        }
    });
    if commutes {
        return warp::reduce_first(t, total, |lane| tile.has(tiling.run_start(t, 0, 0, lane)), &op);
    }
    total
}

/// Combines a run into its first element. A tree lets a processor overlap the operations.
#[device_fn]
pub(super) fn reduce_run<T: Element>(
    run: &mut [T],
    present: impl Fn(usize) -> bool,
    op: impl Fn(T, T) -> T,
) {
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

/// The same for operands that commute. Each level combines two halves, which a processor does in vectors.
#[device_fn]
pub(super) fn fold_halves<T: Element>(
    run: &mut [T],
    present: impl Fn(usize) -> bool,
    op: impl Fn(T, T) -> T,
) {
    #[unroll]
    for level in (0..run.len().next_power_of_two().ilog2()).rev() {
        let span: usize = 1 << level;
        #[unroll]
        for k in 0..span.min(run.len() - span) {
            if present(k + span) {
                run[k] = op(run[k], run[k + span]);
            }
        }
    }
}
