//! Stable selection in one pass: each warp packs its elements in shared memory, a ballot a row,
//! learns by look-back how many were kept before it, and writes them side by side.

use warpsafe::{Result, prelude::*};

use super::{
    input::{Input, Put},
    prefix,
};
use crate::{
    tile::{Tile, Tiling},
    tuning, warp,
};

/// Calls `keep` or `reject` with each element, as its flag says, and its rank among its kind. A rank
/// is at most the element's index. Gives the number that were kept.
pub(crate) fn select<T: Element, B: Backend>(
    input: Input<'_, (bool, T), B>,
    keep: Put<'_, T>,
    reject: Option<Put<'_, T>>,
) -> Result<usize> {
    let mut count = input.device.mailbox(1)?;
    select_to(input, keep, reject, &mut count)?;
    count.get(0)
}

/// The same with no wait, which leaves the number in `count`.
pub(crate) fn select_to<T: Element, B: Backend>(
    Input { device, len, item }: Input<'_, (bool, T), B>,
    keep: Put<'_, T>,
    reject: Option<Put<'_, T>>,
    count: &mut DeviceVec<usize, B>,
) -> Result<()> {
    if len == 0 {
        return count.fill(0);
    }
    let tiling = tuning::SELECT.tiling_for(device.capabilities(), size_of::<T>(), len);
    let mut status = prefix::status(device, tiling, len, size_of::<usize>())?;
    let (rejects, ignore) = (Const(reject.is_some()), op!(|_, _| ()));
    let launch = select_tiles(
        item,
        len,
        keep,
        reject.unwrap_or(&ignore),
        count,
        &mut status,
        rejects,
        Const(tiling),
    );
    tiling.launch(launch, device, len)
}

#[kernel(precompiled)]
fn select_tiles<T: Element>(
    t: Thread,
    item: impl Fn(usize) -> (bool, T),
    len: usize,
    keep: impl Fn(usize, T),
    reject: impl Fn(usize, T),
    count: &mut [usize],
    status: &[Atomic<u64>],
    Const(rejects): Const<bool>,
    Const(tiling): Const<Tiling>,
) {
    let tile = tiling.tile(prefix::take_tile(t, status), len);

    let mut staged = t.shared_slice::<T>(tiling.size());
    let (first, room) = (tiling.warp_start(t, t.warp_index()), warp::lanes(t) * tiling.items());

    tiling.prefetch(t, tile, len, &item);
    let kept = pack(t, tiling, tile, item, &mut staged);

    // Its barriers order the staging before the reads.
    let before = prefix::before_warp(t, tiling, tile, kept as usize, &[0], status, Sum);
    if !tile.has(first) {
        return;
    }
    // After a fault elsewhere the counts may be anything. These bounds keep the ranks' promise.
    let own = (tile.len - first).min(room);
    let (before, kept) = (before.min(tile.start + first), (kept as usize).min(own));
    if t.lane() == 0 && tile.start + first + own == len {
        count[0] = before + kept;
    }
    #[unroll(tuning::SELECT_WRITES)]
    for i in (t.lane()..kept).step_by(warp::lanes(t)) {
        keep(before + i, staged[first + i]);
    }
    if rejects {
        for i in (t.lane()..own - kept).step_by(warp::lanes(t)) {
            reject(tile.start + first - before + i, staged[first + (room - 1 - i)]);
        }
    }
}

/// In each warp's part of `staged`, what is kept grows from the front and the rest from the back. It
/// gives the number that this warp kept.
#[device_fn]
fn pack<T: Element>(
    t: Thread,
    tiling: Tiling,
    tile: Tile,
    item: impl Fn(usize) -> (bool, T),
    staged: &mut [T],
) -> u32 {
    let (first, room) = (tiling.warp_start(t, t.warp_index()), warp::lanes(t) * tiling.items());
    let (staged, mut kept) = (&mut staged[..tiling.size()], 0);
    tiling.specialized(tile, |tiling, tile| {
        tiling.each_round(t, tile, |round| {
            let loaded = tiling.load(t, tile, round, &item);
            tiling.each_of_round(t, round, |row, place| {
                let is_kept = tile.has(place) && loaded[row].0;
                let lanes = t.ballot(is_kept);
                let rank = kept + warp::count_below(t, lanes);
                kept += lanes.count_ones();
                let rejected =
                    ((round * tiling.rows + row) * warp::lanes(t) + t.lane()) as u32 - rank;
                // Arithmetic, because a CPU would mispredict a branch.
                let back = room as u32 - 1 - rejected;
                let to = back + is_kept as u32 * (rank - back);
                // SAFETY: neither count exceeds the number of earlier places in the warp's part.
                unsafe { *staged.get_unchecked_mut(first + to as usize) = loaded[row].1 };
            });
        });
    });
    kept
}
