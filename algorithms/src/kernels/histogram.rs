//! Counts how often each bin is named.

use warpsafe::{DeviceSliceMut, Result, prelude::*};

use super::input::Input;
use crate::{
    tile::Tiling,
    tuning::{self, COUNTERS},
    warp,
};

/// Overwrites `counts`, which has one for each bin. `guess` gives an element's bin and whether it is
/// sure of that. Only where it is not is `bin` asked. An element that names no bin is not counted.
///
/// # Safety
///
/// If they are `checked`, every guess names a bin.
pub(crate) unsafe fn histogram<T: Element, B: Backend>(
    Input { device, len, item }: Input<'_, T, B>,
    guess: &dyn Fn(Val<T>) -> Val<(usize, bool)>,
    bin: &dyn Fn(Val<T>) -> Val<usize>,
    checked: bool,
    mut counts: DeviceSliceMut<'_, usize, B>,
) -> Result<()> {
    let tiling = tuning::HISTOGRAM.tiling_for(device.capabilities(), size_of::<T>(), len);
    let few = counts.slice(..).checked_len()? <= COUNTERS;
    device.check_owns("out", counts.slice(..))?;
    counts.fill(0)?;
    tiling.launch(
        count_bins(item, len, guess, bin, counts, Const((few, checked)), Const(tiling)),
        device,
        len,
    )
}

#[kernel(precompiled)]
fn count_bins<T: Element>(
    t: Thread,
    item: impl Fn(usize) -> T,
    len: usize,
    guess: impl Fn(T) -> (usize, bool),
    bin: impl Fn(T) -> usize,
    counts: &[Atomic<usize>],
    Const((few, checked)): Const<(bool, bool)>,
    Const(tiling): Const<Tiling>,
) {
    let (mut own, bins) = (
        t.shared_slice::<u32>(if few { COUNTERS + warp::SIZE } else { 1 }),
        if few { counts.len().min(COUNTERS) } else { counts.len() },
    );
    let copies: u32 = 1 << (COUNTERS / bins.clamp(1, COUNTERS)).min(warp::lanes(t)).ilog2();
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
    tiling.specialized(tiling.tile(t.block_index(), len), |tiling, tile| {
        tiling.each_round(t, tile, |round| {
            // The bins come after all loads, since finding one may fault.
            // There is a bit for each row with an element whose guess was not sure.
            let (items, mut doubts) = (tiling.load(t, tile, round, &item), 0u64);
            tiling.present_of_round(t, tile, round, |i, _| {
                let (bin, is_sure) = guess(items[i]);
                count(bin, is_sure);
                doubts |= (!is_sure as u64) << (i / tiling.run);
            });
            // A loop keeps this code short, and reading the rows again spares it registers.
            while doubts != 0 {
                let start = tiling.run_start(t, round, doubts.trailing_zeros() as usize, t.lane());
                doubts &= doubts - 1;
                for place in start..tile.len.min(start + tiling.run) {
                    let item = item(tile.start + place);
                    if !guess(item).1 {
                        count(bin(item), true);
                    }
                }
            }
        });
    });
    if few {
        // Orders the counting before the reads.
        t.sync_block();
        add_copies(t, &own, copies, &counts[..bins]);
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
