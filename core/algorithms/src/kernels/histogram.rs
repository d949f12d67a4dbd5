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
/// that is `strict`, and otherwise is not counted.
pub(crate) fn histogram<V: View, I: Integer>(
    view: &V,
    bin: impl Fn(Val<V::Item>) -> Val<I>,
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
        count_bins(item, len, bin, counts, Const((bins <= COUNTERS, strict)), Const(tiling));
    tiling.launch(launch, device, len)
}

#[kernel]
fn count_bins<T: Element, I: Integer>(
    t: Thread,
    item: impl Fn(usize) -> T,
    len: usize,
    bin: impl Fn(T) -> I,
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
    tiling.specialized(tiling.tile(t.block_index(), len), |tiling, tile| {
        tiling.each_round(t, tile, |round| {
            // The bins come after all loads, since finding one may fault or branch.
            tiling.store(t, tile, round, &tiling.load(t, tile, round, &item), |_, item| {
                let bin = bin(item).cast::<usize>();
                if strict {
                    let _ = &counts[..bins][bin];
                }
                if few {
                    // One more bin takes the rest, which spares a branch.
                    let bin = if strict || bin < bins { bin as u32 } else { bins as u32 };
                    // SAFETY: the copies of all bins fit, and of that one.
                    let counter = unsafe { counters.get_unchecked((bin * copies + copy) as usize) };
                    counter.scope(Scope::Block).fetch_add(1, Ordering::Relaxed);
                } else if bin < bins {
                    counts[bin].fetch_add(1, Ordering::Relaxed);
                }
            });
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
