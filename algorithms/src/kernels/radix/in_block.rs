//! Sorts a few thousand keys with one launch. One block takes all passes, between its registers and its
//! shared memory.

use warpsafe::{DeviceSliceMut, Result, backend::Capabilities, prelude::*};

use super::{
    digits::{self, Coding, RADIX},
    rank,
};
use crate::{size_of, tile::Tiling, tuning, warp};

/// The block for so many pairs, if they are few enough and it has whole warps.
pub(super) fn tiling<K: Element, V: Element>(device: &Capabilities, len: usize) -> Option<Tiling> {
    let bytes = size_of::<(K, V)>().max(size_of::<u64>());
    let tiling = tuning::SORT_IN_BLOCK.tiling(device, bytes);
    (tiling.threads > 1 && size_of::<K>() <= digits::WORD && len <= tiling.size()).then_some(tiling)
}

/// Sorts keys of up to eight bytes, and as many values.
pub(super) fn sort<K: Element, V: Element, B: Backend>(
    tiling: Tiling,
    keys: DeviceSliceMut<'_, K, B>,
    values: DeviceSliceMut<'_, V, B>,
    descending: bool,
) -> Result<()> {
    let (device, passes) = (keys.device(), K::LAYOUT.used_bytes() as u32);
    let shape = Const((Coding::of::<K>(descending, 0), tiling));
    let launch = match const { size_of::<K>() <= size_of::<u32>() } {
        true => sort_in_block::<K, V, u32>(keys, values, passes, shape),
        false => sort_in_block::<K, V, u64>(keys, values, passes, shape),
    };
    tiling.launch(launch, device, 1)
}

#[kernel(precompiled(U = [u32, u64]))]
fn sort_in_block<K: Element, V: Element, U: Integer>(
    t: Thread,
    keys: &mut [K],
    values: &mut [V],
    passes: u32,
    Const((coding, tiling)): Const<(Coding, Tiling)>,
) {
    // The warps share the elements evenly, so that none takes more rows than it must.
    let len = keys.len().min(values.len()).min(tiling.size());
    let rows = len.div_ceil(t.block_size());
    let place = |row: usize| (t.warp_index() * rows + row) * warp::lanes(t) + t.lane();
    let (mut staged, mut held) = (t.shared_slice::<(K, V)>(tiling.size()), t.local(tiling.rows));
    each_row(tiling, rows, |row| {
        let place = place(row).min(len - 1);
        held[row] = (keys[place], values[place]);
    });
    #[unroll(1)]
    for pass in 0..passes {
        let (mut counters, mut method) = rank::counters(t, tiling);
        // Orders the zeros before the counting.
        t.sync_block();
        // What is past the end comes last, and so stays there.
        let digit = |row: usize, key: K| match place(row) < len {
            true => digits::digit(coding.of_key::<K, U>(t, key), pass),
            false => RADIX - 1,
        };
        let mut ranks = t.local(tiling.rows);
        each_row(tiling, rows, |row| {
            ranks[row] = rank::in_row(t, &mut counters, digit(row, held[row].0));
        });
        // Orders the counting before the sums over warps.
        t.sync_block();
        rank::offsets(t, tiling, (&mut counters, &mut method), |_, _| ());
        each_row(tiling, rows, |row| {
            let first = counters[t.warp_index() * RADIX + digit(row, held[row].0)];
            staged[((first + ranks[row]) as usize).min(tiling.size() - 1)] = held[row];
        });
        // Orders the sorted tile before its reads.
        t.sync_block();
        each_row(tiling, rows, |row| held[row] = staged[place(row).min(tiling.size() - 1)]);
    }
    each_row(tiling, rows, |row| {
        if place(row) < len {
            (keys[place(row)], values[place(row)]) = held[row];
        }
    });
}

#[device_fn]
fn each_row(tiling: Tiling, rows: usize, mut visit: impl FnMut(usize)) {
    #[unroll]
    for row in 0..tiling.rows {
        if row > 0 && row >= rows {
            break;
        }
        visit(row);
    }
}
