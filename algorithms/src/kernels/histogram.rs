//! Counts how often each bin is named.

use warpsafe::{DeviceSliceMut, Launch, Result, prelude::*};

use super::{input::Input, private_scatter::Tables};
use crate::{
    size_of,
    tile::{Tile, Tiling},
    tuning::{self, COUNTERS},
    warp,
};

/// The values of a byte.
pub(super) const BYTES: usize = 1 << u8::BITS;

/// Overwrites `counts`, which has one for each bin, given each element's bin. An element that names
/// none is not counted.
///
/// # Safety
///
/// If they are `checked`, every element names a bin.
pub(crate) unsafe fn histogram<T: Element, B: Backend>(
    Input { device, len, item, .. }: Input<'_, T, B>,
    (bin, checked): (&dyn Fn(Val<T>) -> Val<usize>, bool),
    counts: DeviceSliceMut<'_, usize, B>,
) -> Result<()> {
    let by_value = size_of::<T>() == 1 && !checked;
    if !by_value && let Some(tables) = tables(device, len, counts.slice(..).checked_len()?)? {
        return count_in_tables(tables, Input::stored(device, len, &|i| bin(item(i))), counts);
    }
    let beside = if by_value { BYTES * size_of::<u32>() } else { 0 };
    launch(device, len, [size_of::<T>(), beside], counts, |counts, shape| match by_value {
        true => count_bytes(item, len, bin, counts, Const(shape.1)),
        false => count_bins(item, len, bin, counts, Const((shape, checked))),
    })
}

/// A table for each core, if the bins are too many for a block and that pays.
pub(crate) fn tables<B: Backend>(
    device: &Device<B>,
    len: usize,
    bins: usize,
) -> Result<Option<Tables<usize, B>>> {
    if bins > COUNTERS { Tables::new(device, len, bins) } else { Ok(None) }
}

/// Overwrites `counts` with how often each of the `bins` is named.
pub(crate) fn count_in_tables<B: Backend>(
    mut tables: Tables<usize, B>,
    Input { device, len, item: bin, .. }: Input<'_, usize, B>,
    mut counts: DeviceSliceMut<'_, usize, B>,
) -> Result<()> {
    device.check_owns("out", counts.slice(..))?;
    tables.fill(Input::stored(device, len, &op!(|i: usize| ((bin)(i), 1usize))), 0, &Sum)?;
    counts.fill(0)?;
    tables.scatter(counts, 0, &Sum)
}

/// Whether the bins are few enough for a block to count on its own, and the tiling.
pub(crate) type Shape = (bool, Tiling);

/// The counters of a block, beside which it has one more for each lane.
#[device_fn]
fn counters(tiling: Tiling) -> usize {
    tiling.table(COUNTERS, size_of::<u32>(), warp::SIZE * size_of::<u32>())
}

/// The tiling for `len` elements of so many bytes.
pub(super) fn tiling<B: Backend>(
    device: &Device<B>,
    len: usize,
    bytes: usize,
    bins: usize,
) -> Tiling {
    let least = if bytes == 1 { tuning::WORTH_A_WAIT } else { tuning::LEAST_LONG_HISTOGRAM };
    let is_long = bins > tuning::FEW_BINS || len >= least;
    let tuning = if is_long { tuning::LONG_HISTOGRAM } else { tuning::HISTOGRAM };
    match tuning::SHORT_HISTOGRAM.brief(device.capabilities(), bytes) {
        Some((short, longest)) if !is_long && len <= longest => short,
        _ => tuning.tiling_for(device.capabilities(), bytes, len),
    }
}

/// Clears the counts, and launches a kernel that [counts](count_tile) elements of so many `bytes`,
/// and keeps so many `beside` its counters.
pub(crate) fn launch<'a, B: Backend>(
    device: &Device<B>,
    len: usize,
    [bytes, beside]: [usize; 2],
    mut counts: DeviceSliceMut<'a, usize, B>,
    kernel: impl FnOnce(DeviceSliceMut<'a, usize, B>, Shape) -> Launch<'a>,
) -> Result<()> {
    let bins = counts.slice(..).checked_len()?;
    let tiling = tiling(device, len, bytes, bins);
    let tiling = Tiling { room: tiling.room - beside, ..tiling };
    let few = bins <= counters(tiling);
    device.check_owns("out", counts.slice(..))?;
    counts.fill(0)?;
    tiling.launch(kernel(counts, (few, tiling)), device, len)
}

#[kernel(precompiled)]
fn count_bins<T: Element>(
    t: Thread,
    item: impl Fn(usize) -> T,
    len: usize,
    bin: impl Fn(T) -> usize,
    counts: &[Atomic<usize>],
    Const(shape): Const<(Shape, bool)>,
) {
    // SAFETY: the promise of `histogram`'s caller.
    unsafe { count_tile(t, shape, len, item, |item| (bin(item), true), |_| 0, counts) }
}

/// A block counts each value of a byte, and only then finds the bins of those that it has met.
#[kernel(precompiled)]
fn count_bytes<T: Element>(
    t: Thread,
    item: impl Fn(usize) -> T,
    len: usize,
    bin: impl Fn(T) -> usize,
    counts: &[Atomic<usize>],
    Const(tiling): Const<Tiling>,
) {
    // Bytes that share a bin meet here first, since atomics on a few counts would take turns.
    let mut shared = t.shared::<u32, BYTES>();
    for bin in (t.index()..BYTES).step_by(t.block_size()) {
        shared[bin] = 0;
    }
    let add = |byte: usize, count: usize| match bin(t.read_words(&[byte as u32])) {
        bin if bin < BYTES => {
            _ = t.as_atomic(&mut shared)[bin]
                .scope(Scope::Block)
                .fetch_add(count as u32, Ordering::Relaxed)
        }
        bin if bin < counts.len() => _ = counts[bin].fetch_add(count, Ordering::Relaxed),
        _ => {}
    };
    count_values(t, tiling, len, item, add);
    // Orders those additions before the reads.
    t.sync_block();
    for bin in (t.index()..counts.len().min(BYTES)).step_by(t.block_size()) {
        if shared[bin] > 0 {
            counts[bin].fetch_add(shared[bin] as usize, Ordering::Relaxed);
        }
    }
}

/// Calls `add` with each value of a byte in this block's tile, and how often it is there. The whole block
/// must call it, and it passes a barrier before that.
#[device_fn]
pub(super) fn count_values<T: Element>(
    t: Thread,
    tiling: Tiling,
    len: usize,
    item: impl Fn(usize) -> T,
    add: impl FnMut(usize, usize),
) {
    let byte = |item: T| (t.to_words(item)[0] as u8 as usize, true);
    // SAFETY: each byte has a bin.
    unsafe { count_into(t, ((true, tiling), true), len, item, byte, |_| 0, BYTES, add) }
}

/// `guess` gives an element's bin and whether it is sure of that. Only where it is not is `bin` asked.
/// An element that names no bin is not counted. The whole block must call it. If the bins are few,
/// it passes a barrier before the first guess.
///
/// # Safety
///
/// If they are `checked`, every guess is sure and names a bin.
#[device_fn]
pub(crate) unsafe fn count_tile<T: Element>(
    t: Thread,
    shape: (Shape, bool),
    len: usize,
    item: impl Fn(usize) -> T,
    guess: impl Fn(T) -> (usize, bool),
    bin: impl Fn(T) -> usize,
    counts: &[Atomic<usize>],
) {
    let add = |bin: usize, count: usize| _ = counts[bin].fetch_add(count, Ordering::Relaxed);
    // SAFETY: the caller's promise.
    unsafe { count_into(t, shape, len, item, guess, bin, counts.len(), add) }
}

/// The same for so many bins, with a closure that adds to the count of one.
#[device_fn]
#[allow(clippy::too_many_arguments, reason = "four of them are the caller's closures")]
unsafe fn count_into<T: Element>(
    t: Thread,
    ((few, tiling), checked): (Shape, bool),
    len: usize,
    item: impl Fn(usize) -> T,
    guess: impl Fn(T) -> (usize, bool),
    bin: impl Fn(T) -> usize,
    bins: usize,
    mut add: impl FnMut(usize, usize),
) {
    let (t, most) = (t.any_warp_size(), counters(tiling));
    let mut own = t.shared_slice::<u32>(if few { most + warp::SIZE } else { 1 });
    let bins = if few { bins.min(most) } else { bins };
    let copies: u32 = 1 << (most / bins.clamp(1, most)).min(warp::lanes(t)).ilog2();
    if few {
        for i in (t.index()..(bins + 1) * copies as usize).step_by(t.block_size()) {
            own[i] = 0;
        }
        // Orders the zeros before the counting.
        t.sync_block();
    }
    let (counters, copy) = (t.as_atomic(&mut own), t.lane() as u32 & (copies - 1));
    let mut count = |bin: usize, is_sure: bool| {
        if few {
            // One more bin takes the rest, which spares a branch.
            let bin = if is_sure & (checked || bin < bins) { bin as u32 } else { bins as u32 };
            // SAFETY: the copies of all bins fit, and of that one.
            let counter = unsafe { counters.get_unchecked((bin * copies + copy) as usize) };
            counter.scope(Scope::Block).fetch_add(1, Ordering::Relaxed);
        } else if is_sure && bin < bins {
            add(bin, 1);
        }
    };
    // A bit stands for so many of the thread's rows, and is set if a guess there was not sure.
    let (tile, mut doubts) = (tiling.tile(t.block_index(), len), 0u64);
    let rows = (tiling.rounds * tiling.rows).div_ceil(u64::BITS as usize);
    tiling.specialized(tile, |tiling, tile| {
        tiling.each_round_seen(t, tile, |round, tile| {
            // The bins come after all loads, since finding one may fault.
            let (items, mut all_sure) = (tiling.load(t, tile, round, &item), true);
            tiling.each_of_round(t, round, |i, place| {
                if tile.has(place) {
                    let (bin, is_sure) = guess(items[i]);
                    count(bin, is_sure);
                    all_sure &= is_sure;
                }
                if !checked && (i + 1).is_multiple_of(tiling.run) {
                    if !all_sure {
                        doubts |= 1 << ((round * tiling.rows + i / tiling.run) / rows);
                    }
                    all_sure = true;
                }
            });
        });
    });
    if !checked {
        // Out here, this long code takes no registers from the loop above.
        each_of_rows(t, tiling, tile, (doubts, rows), |place| {
            let item = item(tile.start + place);
            if !guess(item).1 {
                count(bin(item), true);
            }
        });
    }
    if few {
        // Orders the counting before the reads.
        t.sync_block();
        add_copies(t, &own, copies, bins, add);
    }
}

/// Calls `visit` with this thread's places in the `rows` that each set bit stands for.
#[device_fn]
fn each_of_rows(
    t: Thread,
    tiling: Tiling,
    tile: Tile,
    (mut bits, rows): (u64, usize),
    mut visit: impl FnMut(usize),
) {
    while bits != 0 {
        let first = bits.trailing_zeros() as usize * rows;
        bits &= bits - 1;
        for row in first..(first + rows).min(tiling.rounds * tiling.rows) {
            let start = tiling.run_start(t, 0, row, t.lane());
            for place in start..tile.len.min(start + tiling.run) {
                visit(place);
            }
        }
    }
}

/// Adds the block's copies of each bin to its count.
#[device_fn]
fn add_copies(t: Thread, own: &[u32], copies: u32, bins: usize, mut add: impl FnMut(usize, usize)) {
    for bin in (t.index()..bins).step_by(t.block_size()) {
        let mut count = 0;
        // Each lane starts at its own copy, and so in its own bank.
        for turn in 0..copies {
            count +=
                own[(bin as u32 * copies + (turn ^ (t.lane() as u32 & (copies - 1)))) as usize];
        }
        if count > 0 {
            add(bin, count as usize);
        }
    }
}
