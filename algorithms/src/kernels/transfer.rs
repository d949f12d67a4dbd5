//! Hands each element to a closure.

use warpsafe::{DeviceSlice, DeviceSliceMut, Result, backend::TileShape, prelude::*};

use super::{
    input::{Input, Put},
    weight::{has_heavy_items, widens},
};
use crate::{check::same_len, size_of, tile::Tiling, tuning};

/// Calls `put` once with each index below the length and the element there, which the same thread has
/// read. If `put` may write one place for two indices, it `collides_among` so many places, and a checker
/// gets to see that as a race.
pub(crate) fn transfer<T: Element, B: Backend>(
    input @ Input { device, len, item, .. }: Input<'_, T, B>,
    put: Put<'_, T>,
    collides_among: Option<usize>,
) -> Result<()> {
    let tiling = tiling(&input, collides_among)?;
    tiling.launch(transfer_tiles(item, len, put, Const(tiling)), device, len)
}

pub(super) fn tiling<T: Element, B: Backend>(
    input: &Input<'_, T, B>,
    collides_among: Option<usize>,
) -> Result<Tiling> {
    let (device, len, may_collide) = (input.device, input.len, collides_among.is_some());
    let bytes = input.loaded_bytes().max(size_of::<T>());
    let is_narrow = (1..size_of::<u32>()).contains(&input.reads.widest.max(size_of::<T>()));
    let has_words = size_of::<T>() > size_of::<u64>() && align_of::<T>() >= size_of::<u64>();
    let is_deep = device.capabilities().tile_shape == TileShape::Deep;
    let fits = |places: usize| len.max(places) <= tuning::SCATTERED_ALONE / size_of::<T>().max(1);
    let tuning = if is_deep && collides_among.is_some_and(fits) && !has_heavy_items(input)? {
        tuning::SCATTER_ALONE
    } else if !is_deep && (input.reads.are_apart || may_collide) {
        tuning::SCATTERED_TRANSFER
    } else if !input.reads.are_apart
        && ((is_narrow && !widens(input)?) || (has_words && !T::LAYOUT.has_floats))
    {
        tuning::NARROW_TRANSFER
    } else {
        tuning::TRANSFER
    };
    let mut tiling = tuning.tiling_for(device.capabilities(), bytes, len);
    if may_collide && device.capabilities().is_checker() {
        tiling = Tiling { threads: tuning::PLAIN_THREADS, rounds: 1, rows: 1, run: 1, ..tiling };
    }
    Ok(tiling)
}

/// Unlike `copy_from`, it does nothing if a fault kept the source from being written.
pub(super) fn copy<T: Element, B: Backend>(
    from: DeviceSlice<'_, T, B>,
    to: DeviceSliceMut<'_, T, B>,
) -> Result<()> {
    let len = same_len(from.checked_len()?, "out", to.slice(..).checked_len()?)?;
    // SAFETY: the kernel reads and puts only indices below the length, and `to` is borrowed exclusively.
    let (item, put) =
        unsafe { (&op!(|i| *from.get_unchecked(i)), &|i, it| to.traced_store(i, it)) };
    transfer(Input::stored(from.device(), len, item), put, None)
}

#[kernel(precompiled)]
fn transfer_tiles<T: Element>(
    t: Thread,
    item: impl Fn(usize) -> T,
    len: usize,
    put: impl Fn(usize, T),
    Const(tiling): Const<Tiling>,
) {
    transfer_tile(t, tiling, (t.block_index(), len), item, put);
}

/// Hands on the elements of a tile, given its number and the length of all.
#[device_fn]
pub(super) fn transfer_tile<T: Element>(
    t: Thread,
    tiling: Tiling,
    (number, len): (usize, usize),
    item: impl Fn(usize) -> T,
    mut put: impl FnMut(usize, T),
) {
    if tiling.size() == t.block_size() {
        let index = number * t.block_size() + t.index();
        if index < len {
            put(index, item(index));
        }
        return;
    }
    tiling.specialized(tiling.tile(number, len), |tiling, tile| {
        tiling.each_round_seen(t, tile, |round, tile| {
            tiling.store(t, tile, round, &tiling.load(t, tile, round, &item), &mut put);
        });
    });
}
