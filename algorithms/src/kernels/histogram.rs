//! Counts how often each bin is named.

use warpsafe::{DeviceSliceMut, Launch, Result, prelude::*};

use super::input::Input;
use crate::{
    size_of,
    tile::{Tile, Tiling},
    tuning::{self, COUNTERS},
    warp,
};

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
    launch(device, len, [size_of::<T>(), 0], counts, |counts, shape| {
        count_bins(item, len, bin, counts, Const((shape, checked)))
    })
}

/// Whether the bins are few enough for a block to count on its own, and the tiling.
pub(crate) type Shape = (bool, Tiling);

/// The counters of a block, beside which it has one more for each lane.
#[device_fn]
fn counters(tiling: Tiling) -> usize {
    tiling.table(COUNTERS, size_of::<u32>(), warp::SIZE * size_of::<u32>())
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
    let is_long = bins > tuning::FEW_BINS || len >= tuning::LEAST_LONG_HISTOGRAM;
    let tuning = if is_long { tuning::LONG_HISTOGRAM } else { tuning::HISTOGRAM };
    let tiling = tuning.tiling_for(device.capabilities(), bytes, len);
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
    ((few, tiling), checked): (Shape, bool),
    len: usize,
    item: impl Fn(usize) -> T,
    guess: impl Fn(T) -> (usize, bool),
    bin: impl Fn(T) -> usize,
    counts: &[Atomic<usize>],
) {
    let (t, most) = (t.any_warp_size(), counters(tiling));
    let mut own = t.shared_slice::<u32>(if few { most + warp::SIZE } else { 1 });
    let bins = if few { counts.len().min(most) } else { counts.len() };
    let copies: u32 = 1 << (most / bins.clamp(1, most)).min(warp::lanes(t)).ilog2();
    if few {
        for i in (t.index()..(bins + 1) * copies as usize).step_by(t.block_size()) {
            own[i] = 0;
        }
        // Orders the zeros before the counting.
        t.sync_block();
    }
    let (counters, copy) = (t.as_atomic(&mut own), t.lane() as u32 & (copies - 1));
    let count = |bin: usize, is_sure: bool| {
        if few {
            // One more bin takes the rest, which spares a branch.
            let bin = if is_sure & (checked || bin < bins) { bin as u32 } else { bins as u32 };
            // SAFETY: the copies of all bins fit, and of that one.
            let counter = unsafe { counters.get_unchecked((bin * copies + copy) as usize) };
            counter.scope(Scope::Block).fetch_add(1, Ordering::Relaxed);
        } else if is_sure && bin < bins {
            counts[bin].fetch_add(1, Ordering::Relaxed);
        }
    };
    // A bit stands for so many of the thread's rows, and is set if a guess there was not sure.
    let (tile, mut doubts) = (tiling.tile(t.block_index(), len), 0u64);
    let rows = (tiling.rounds * tiling.rows).div_ceil(u64::BITS as usize);
    tiling.specialized(tile, |tiling, tile| {
        tiling.each_round(t, tile, |round| {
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
        add_copies(t, &own, copies, &counts[..bins]);
    }
}

/// Calls `visit` with this thread's places in the `rows` that each set bit stands for.
#[device_fn]
fn each_of_rows(
    t: Thread,
    tiling: Tiling,
    tile: Tile,
    (mut bits, rows): (u64, usize),
    visit: impl Fn(usize),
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
fn add_copies(t: Thread, own: &[u32], copies: u32, counts: &[Atomic<usize>]) {
    for bin in (t.index()..counts.len()).step_by(t.block_size()) {
        let mut count = 0;
        // Each lane starts at its own copy, and so in its own bank.
        for turn in 0..copies {
            count +=
                own[(bin as u32 * copies + (turn ^ (t.lane() as u32 & (copies - 1)))) as usize];
        }
        if count > 0 {
            counts[bin].fetch_add(count as usize, Ordering::Relaxed);
        }
    }
}
