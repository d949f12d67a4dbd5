//! Counts how often each bin is named.

use warpsafe::{DeviceSliceMut, Result, prelude::*};

use crate::{
    View,
    tile::Tiling,
    tuning,
    view::{Sink, reader},
};

/// A block counts in shared memory if there are no more bins than this.
const SHARED_BINS: usize = 4096;

/// Overwrites `counts`, which has one for each bin. Elements that name no bin are not counted.
pub(crate) fn histogram<V: View<Item = usize>>(
    view: &V,
    mut counts: DeviceSliceMut<'_, usize, V::Backend>,
) -> Result<()> {
    let (device, len, bins) = (view.device(), view.checked_len()?, counts.room()?);
    let tiling = tuning::HISTOGRAM.tiling(device, size_of::<u32>());
    device.check_owns("out", counts.slice(..))?;
    counts.fill(0)?;
    // SAFETY: the kernel reads only elements below `len`.
    let bin = unsafe { reader(view) };
    tiling.launch(
        count_bins(bin, len, counts, Const(bins <= SHARED_BINS), Const(tiling)),
        device,
        len,
    )
}

#[kernel]
fn count_bins(
    t: Thread,
    bin: impl Fn(usize) -> usize,
    len: usize,
    counts: &[Atomic<usize>],
    Const(few): Const<bool>,
    Const(tiling): Const<Tiling>,
) {
    let (mut own, tile) = (
        t.shared_slice::<u32>(if few { SHARED_BINS } else { 1 }),
        tiling.tile(t.block_index(), len),
    );
    let bins = || (t.index()..counts.len()).step_by(t.block_size());
    if few {
        for bin in bins() {
            own[bin] = 0;
        }
        // Orders the zeros before the counting.
        t.sync_block();
    }
    let counters = t.as_atomic(&mut own);
    tiling.specialized(tile, |tiling, tile| {
        tiling.each_round(t, tile, |round| {
            tiling.store(t, tile, round, &tiling.load(t, tile, round, &bin), |_, bin| {
                if bin < counts.len() && few {
                    counters[bin].scope(Scope::Block).fetch_add(1, Ordering::Relaxed);
                } else if bin < counts.len() {
                    counts[bin].fetch_add(1, Ordering::Relaxed);
                }
            });
        });
    });
    if few {
        // Orders the counting before the reads.
        t.sync_block();
        for bin in bins() {
            if own[bin] > 0 {
                counts[bin].fetch_add(own[bin] as usize, Ordering::Relaxed);
            }
        }
    }
}
