//! Stable selection in one pass: each warp packs its elements in shared memory, a ballot a row,
//! learns by look-back how many were kept before it, and writes them side by side.

use warpsafe::{Result, prelude::*};

use super::{look_back, scan::before_warp};
use crate::{
    tile::Tiling,
    tuning,
    view::{View, reader},
    warp,
};

/// Calls `keep` or `reject` with each element, as its flag says, and its rank among its kind. A rank
/// is at most the element's index. Gives the number that were kept.
pub(crate) fn select<T: Element, V: View<Item = (bool, T)>>(
    view: &V,
    keep: impl Fn(Val<usize>, Val<T>) -> Val<()>,
    reject: Option<impl Fn(Val<usize>, Val<T>) -> Val<()>>,
) -> Result<usize> {
    let (device, len) = (view.device(), view.checked_len()?);
    if len == 0 {
        return Ok(0);
    }
    let tiling = tuning::SELECT.tiling_for(device, size_of::<T>(), len);
    let (mut board, mut count) =
        (look_back::board::<usize, _>(device, tiling.tiles(len))?, device.mailbox(1)?);
    let (rejects, ignore) = (reject.is_some(), op!(|| ()));
    let reject = |rank, item| reject.as_ref().map_or_else(ignore, |reject| reject(rank, item));
    // SAFETY: the kernel reads only elements below `len`.
    let item = unsafe { reader(view) };
    tiling.launch(
        select_tiles(
            item,
            len,
            keep,
            reject,
            &mut count,
            &mut board,
            Const(rejects),
            Const(tiling),
        ),
        device,
        len,
    )?;
    count.get(0)
}

#[kernel]
fn select_tiles<T: Element>(
    t: Thread,
    item: impl Fn(usize) -> (bool, T),
    len: usize,
    keep: impl Fn(usize, T),
    reject: impl Fn(usize, T),
    count: &mut [usize],
    board: &[Atomic<u64>],
    Const(rejects): Const<bool>,
    Const(tiling): Const<Tiling>,
) {
    let number = look_back::take_tile(t, board);
    // In each warp's part, what is kept grows from the front and the rest from the back.
    let mut staged = t.shared_slice::<T>(tiling.size());
    let (first, room) = (tiling.warp_start(t, t.warp_index()), warp::lanes(t) * tiling.items());
    let (tile, mut kept) = (tiling.tile(number, len), 0);
    tiling.prefetch(t, tile, len, &item);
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

    // Its barriers order the staging before the reads.
    let before = before_warp(t, tiling, tile, kept as usize, &[0], board, Sum);
    if !tile.has(first) {
        return;
    }
    // After a fault elsewhere the counts may be anything. These bounds keep the ranks' promise.
    let own = (tile.len - first).min(room);
    let (before, kept) = (before.min(tile.start + first), (kept as usize).min(own));
    if t.lane() == 0 && tile.start + first + own == len {
        count[0] = before + kept;
    }
    #[unroll(4)]
    for i in (t.lane()..kept).step_by(warp::lanes(t)) {
        keep(before + i, staged[first + i]);
    }
    if rejects {
        for i in (t.lane()..own - kept).step_by(warp::lanes(t)) {
            reject(tile.start + first - before + i, staged[first + (room - 1 - i)]);
        }
    }
}
