//! Reverses a sequence in place: a tile of its first half changes places with its mirror image.

use warpsafe::{DeviceSliceMut, Result, prelude::*};

use super::input::{Input, Put};
use crate::{
    size_of,
    tile::{Tile, Tiling},
    tuning,
};

/// `put` writes what the input reads, and gets only indices below the length.
pub(crate) fn reverse<T: Element, B: Backend>(
    Input { device, len, item, .. }: Input<'_, T, B>,
    put: Put<'_, T>,
) -> Result<()> {
    let pairs = if size_of::<T>() > 0 { len / 2 } else { 0 };
    let tiling = tuning::REVERSE.tiling_for(device.capabilities(), size_of::<T>(), pairs);
    tiling.launch(swap_tiles(item, len, put, Const(tiling)), device, pairs)
}

pub(super) fn reverse_slice<T: Element, B: Backend>(data: DeviceSliceMut<'_, T, B>) -> Result<()> {
    let from = data.slice(..);
    // SAFETY: the kernel reads and puts only indices below the length, and `data` is borrowed exclusively.
    let (item, put) =
        unsafe { (&op!(|i| *from.get_unchecked(i)), &|i, it| data.traced_store(i, it)) };
    reverse(Input::stored(from.device(), from.checked_len()?, item), put)
}

#[kernel(precompiled)]
fn swap_tiles<T: Element>(
    t: Thread,
    item: impl Fn(usize) -> T,
    len: usize,
    put: impl Fn(usize, T),
    Const(tiling): Const<Tiling>,
) {
    tiling.specialized(tiling.tile(t.block_index(), len / 2), |tiling, tile| {
        tiling.each_round_seen(t, tile, |round, tile| {
            let front = tiling.load(t, tile, round, &item);
            let mut back = t.local(front.len());
            let last = len - 1 - tile.start;
            each_backwards(t, tiling, (tile, round), |i, place| back[i] = item(last - place));
            tiling.store(t, tile, round, &back, &put);
            each_backwards(t, tiling, (tile, round), |i, place| put(last - place, front[i]));
        });
    });
}

/// [`Tiling::present_of_round`] from last to first, so that mirrored accesses rise and can be vectors.
#[device_fn]
fn each_backwards(
    t: Thread,
    tiling: Tiling,
    (tile, round): (Tile, usize),
    mut visit: impl FnMut(usize, usize),
) {
    #[unroll]
    for number in (0..tiling.rows * tiling.run).rev() {
        let place = tiling.place(t, round, number);
        if tile.has(place) {
            visit(number, place);
        }
    }
}
