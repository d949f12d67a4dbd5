//! Counts how often each bin is named.

use warpsafe::{DeviceSliceMut, Result, prelude::*};

use crate::{
    tile::Tiling,
    tuning,
    view::{Sink, View, reader},
    warp,
};

/// The counters in a block's shared memory. If there are more bins, it counts in global memory. If
/// there are fewer, lanes spread over copies of them, to meet less often in a bank.
const COUNTERS: usize = 8192;

/// Overwrites `counts`, which has one for each bin. An element that names no bin is a fault if
/// that is `strict`, and otherwise is not counted. `guess` gives an element's bin and whether it is
/// sure of that. Only where it is not is `bin` asked.
pub(crate) fn histogram<V: View, I: Integer>(
    view: &V,
    guess: impl Fn(Val<V::Item>) -> Val<(I, bool)>,
    bin: impl Fn(Val<V::Item>) -> Val<usize>,
    strict: bool,
    mut counts: DeviceSliceMut<'_, usize, V::Backend>,
) -> Result<()> {
    let (device, len, bins) = (view.device(), view.checked_len()?, counts.room()?);
    let tiling = tuning::HISTOGRAM.tiling_for(device, size_of::<V::Item>(), len);
    device.check_owns("out", counts.slice(..))?;
    counts.fill(0)?;
    // SAFETY: the kernel reads only elements below `len`.
    let item = unsafe { reader(view) };
    let launch =
        count_bins(item, len, guess, bin, counts, Const((bins <= COUNTERS, strict)), Const(tiling));
    tiling.launch(launch, device, len)
}

#[kernel]
fn count_bins<T: Element, I: Integer>(
    t: Thread,
    item: impl Fn(usize) -> T,
    len: usize,
    guess: impl Fn(T) -> (I, bool),
    bin: impl Fn(T) -> usize,
    counts: &[Atomic<usize>],
    Const((few, strict)): Const<(bool, bool)>,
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
        if strict {
            let _ = &counts[..bins][bin];
        }
        if few {
            // One more bin takes the rest, which spares a branch.
            let bin = if is_sure & (strict || bin < bins) { bin as u32 } else { bins as u32 };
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
            let items = tiling.load(t, tile, round, &item);
            #[unroll]
            for row in 0..tiling.rows {
                let start = tiling.run_start(t, round, row, t.lane());
                let run = &items[row * tiling.run..][..tiling.run];
                count_run(t, run, |k| tile.has(start + k), &guess, &bin, count);
            }
        });
    });
    if few {
        // Orders the counting before the reads.
        t.sync_block();
        for bin in (t.index()..bins).step_by(t.block_size()) {
            let mut count = 0;
            // Each lane starts at its own copy, and so in its own bank.
            for turn in 0..copies {
                count += own[(bin as u32 * copies + (turn ^ copy)) as usize];
            }
            if count > 0 {
                counts[bin].fetch_add(count as usize, Ordering::Relaxed);
            }
        }
    }
}

/// Calls `count` with each guess, and then with the bin of each element whose guess was not sure.
/// That takes one branch for the whole run.
#[device_fn]
fn count_run<T: Element, I: Integer>(
    t: Thread,
    run: &[T],
    present: impl Fn(usize) -> bool,
    guess: impl Fn(T) -> (I, bool),
    bin: impl Fn(T) -> usize,
    count: impl Fn(usize, bool),
) {
    let mut all_sure = true;
    #[unroll]
    for k in 0..run.len() {
        if present(k) {
            let (bin, is_sure) = guess(run[k]);
            count(bin.cast(), is_sure);
            all_sure &= is_sure;
        }
    }
    if !all_sure {
        // A loop keeps this code short, but needs the elements in memory.
        let mut copy = t.local(run.len());
        copy.copy_from_slice(run);
        #[unroll(1)]
        for k in 0..run.len() {
            if present(k) && !guess(copy[k]).1 {
                count(bin(copy[k]), true);
            }
        }
    }
}
