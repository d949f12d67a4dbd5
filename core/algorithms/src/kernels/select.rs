//! Stable selection in one pass: tiles learn by look-back how much was kept before them, and a
//! ballot ranks each row.

use warpsafe::{Result, prelude::*};

use super::{look_back, scan::before_warp};
use crate::{
    View,
    tile::{Tiling, take_ticket},
    tuning,
    view::reader,
    warp,
};

/// Calls `keep` or `reject` with each element, as its flag says, and its rank among its kind. A rank
/// is at most the element's index. Gives the number that were kept.
pub(crate) fn select<T: Element, V: View<Item = (bool, T)>>(
    view: &V,
    keep: impl Fn(Val<usize>, Val<T>) -> Val<()>,
    reject: impl Fn(Val<usize>, Val<T>) -> Val<()>,
) -> Result<usize> {
    let (device, len) = (view.device(), view.checked_len()?);
    if len == 0 {
        return Ok(0);
    }
    let tiling = tuning::SELECT.tiling(device, size_of::<T>());
    let (mut board, mut count) =
        (look_back::board::<usize, _>(device, tiling.tiles(len))?, device.scratch(1)?);
    // SAFETY: the kernel reads only elements below `len`.
    let item = unsafe { reader(view) };
    tiling.launch(
        select_tiles(item, len, keep, reject, &mut count, &mut board, Const(tiling)),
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
    Const(tiling): Const<Tiling>,
) {
    let number = take_ticket(t, &board[0]);
    tiling.specialized(tiling.tile(number, len), |tiling, tile| {
        let (mut held, mut flags) = (t.local(tiling.items()), t.local::<u64>(tiling.rounds));
        let mut kept = 0;
        tiling.each_round(t, tile, |round| {
            let (loaded, mut bits) = (tiling.load(t, tile, round, &item), 0u64);
            tiling.each_of_round(t, round, |row, place| {
                if tile.has(place) {
                    bits |= (loaded[row].0 as u64) << row;
                    held[round * tiling.rows + row] = loaded[row].1;
                }
            });
            flags[round] = bits;
            kept += bits.count_ones();
        });

        let (first, of_warp) = (tiling.warp_start(t, t.warp_index()), warp::sum(t, kept) as usize);
        let before = before_warp(t, tiling, tile, of_warp, &[0], board, Sum);
        if !tile.has(first) {
            return;
        }
        // After a fault elsewhere the count may be anything. This bound keeps the ranks' promise.
        let before = before.min(tile.start + first);
        if t.lane() == 0 && tile.start + tiling.warp_start(t, t.warp_index() + 1) >= len {
            count[0] = before + of_warp;
        }

        let mut earlier_rows = 0;
        tiling.each_round(t, tile, |round| {
            let bits = flags[round];
            tiling.each_of_round(t, round, |row, place| {
                let (is_kept, value) = (bits >> row & 1 == 1, held[round * tiling.rows + row]);
                let lanes = t.ballot(is_kept);
                let rank = before + (earlier_rows + warp::count_below(t, lanes)) as usize;
                earlier_rows += lanes.count_ones();
                if is_kept {
                    keep(rank, value);
                } else if tile.has(place) {
                    reject(tile.start + place - rank, value);
                }
            });
        });
    });
}
