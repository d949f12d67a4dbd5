//! Hands each element to a closure.

use warpsafe::{DeviceSlice, DeviceSliceMut, Result, backend::TileShape, prelude::*};

use super::{
    find::first_match_to,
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

/// The same unless an index `is_wrong`, with no wait between the check and the writes. It gives the first
/// such index, or the length, which is not 0.
pub(crate) fn transfer_unless<T: Element, B: Backend>(
    is_wrong: Input<'_, bool, B>,
    input @ Input { device, len, item, .. }: Input<'_, T, B>,
    put: Put<'_, T>,
    collides_among: Option<usize>,
) -> Result<usize> {
    let (tiling, mut told) = (tiling(&input, collides_among)?, device.mailbox(1)?);
    let threads = tuning::CHECKING_THREADS.min(device.capabilities().limits.block_threads as usize);
    if len <= threads * tuning::CHECKED_BY_THREAD {
        let launch = transfer_few_unless(is_wrong.item, &mut told, item, len, put);
        // SAFETY: its barriers are where the whole block goes.
        unsafe { launch.of_library() }.launch(device, Grid::new(1, threads))?;
        return told.get(0);
    }
    let mut found = device.scratch(1)?;
    first_match_to(is_wrong, found.slice_mut(..))?;
    let launch = transfer_tiles_unless(&found, &mut told, item, len, put, Const(tiling));
    tiling.launch(launch, device, len)?;
    told.get(0)
}

fn tiling<T: Element, B: Backend>(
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
    transfer_tile(t, tiling, len, item, put);
}

#[kernel(precompiled)]
fn transfer_tiles_unless<T: Element>(
    t: Thread,
    found: &[usize],
    told: &mut [usize],
    item: impl Fn(usize) -> T,
    len: usize,
    put: impl Fn(usize, T),
    Const(tiling): Const<Tiling>,
) {
    if t.global_index() == 0 {
        told[0] = found[0];
    }
    if found[0] == len {
        transfer_tile(t, tiling, len, item, put);
    }
}

/// One block does both, which spares a launch.
#[kernel(precompiled)]
fn transfer_few_unless<T: Element>(
    t: Thread,
    is_wrong: impl Fn(usize) -> bool,
    told: &mut [usize],
    item: impl Fn(usize) -> T,
    len: usize,
    put: impl Fn(usize, T),
) {
    let (mut first, all) = (t.shared::<u32, 1>(), || (t.index()..len).step_by(t.block_size()));
    if t.index() == 0 {
        first[0] = len as u32;
    }
    // Orders that write before the updates.
    t.sync_block();
    if let Some(own) = all().find(|&i| is_wrong(i)) {
        t.as_atomic(&mut first)[0].scope(Scope::Block).fetch_min(own as u32, Ordering::Relaxed);
    }
    // Orders the updates before the reads.
    t.sync_block();
    if t.index() == 0 {
        told[0] = first[0] as usize;
    }
    if first[0] as usize == len {
        all().for_each(|i| put(i, item(i)));
    }
}

/// Hands on the elements of this block's tile.
#[device_fn]
pub(super) fn transfer_tile<T: Element>(
    t: Thread,
    tiling: Tiling,
    len: usize,
    item: impl Fn(usize) -> T,
    mut put: impl FnMut(usize, T),
) {
    if tiling.size() == t.block_size() {
        if t.global_index() < len {
            put(t.global_index(), item(t.global_index()));
        }
        return;
    }
    tiling.specialized(tiling.tile(t.block_index(), len), |tiling, tile| {
        tiling.each_round_seen(t, tile, |round, tile| {
            tiling.store(t, tile, round, &tiling.load(t, tile, round, &item), &mut put);
        });
    });
}
