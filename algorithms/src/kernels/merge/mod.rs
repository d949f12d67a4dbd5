//! Merging, and the sorts that are made of it.

mod block;
mod network;
mod path;
mod runs;
mod segments;

use warpsafe::{DeviceSlice, DeviceSliceMut, Result, prelude::*};

use self::runs::{Pairs, cut_runs, merge_runs};
pub(crate) use self::{
    block::sort_tile,
    path::{read_in, staging, write_out},
    segments::sort_short_segments,
};
use super::{
    input::{Input, Put, Relation},
    transfer::transfer,
};
use crate::{tile::Tiling, tuning, warp};

/// Hears from kernels that a comparator is no order.
struct Alarm<B>(DeviceVec<u32, B>);

impl<B: Backend> Alarm<B> {
    fn new(device: &Device<B>) -> Result<Self> {
        let mut flag = device.mailbox(1)?;
        flag.fill(0)?;
        Ok(Self(flag))
    }

    /// Gives `launch` a closure to raise the alarm, waits, and says whether all stayed quiet.
    fn quiet(&mut self, launch: &dyn Fn(&dyn Fn() -> Val<()>) -> Result<()>) -> Result<bool> {
        let flag = self.0.slice_mut(..);
        // SAFETY: the vector is this value's own.
        let raise = |one: Val<u32>| unsafe { flag.traced_fetch_add(one) };
        launch(&op!(|| {
            (raise)(1u32);
        }))?;
        Ok(self.0.get(0)? == 0)
    }
}

/// The memory to merge the runs of some number of elements.
struct Merger<B> {
    cuts: DeviceVec<(usize, usize), B>,
    alarm: Alarm<B>,
    tiling: Tiling,
}

impl<B: Backend> Merger<B> {
    /// A tile of `sorting` is a whole number of this one's.
    fn new(device: &Device<B>, sorting: Tiling, len: usize) -> Result<Self> {
        let threads = sorting.threads.min(tuning::MERGING_THREADS);
        let tiling = Tiling { threads, occupancy: tuning::MERGING_BLOCKS, ..sorting };
        Ok(Self { cuts: device.scratch(tiling.tiles(len))?, alarm: Alarm::new(device)?, tiling })
    }

    /// Merges each pair of runs, and calls `put` with indices below the length. It says whether
    /// `put` has had each index, and each element.
    fn merge<T: Element>(
        &mut self,
        from: DeviceSlice<'_, T, B>,
        [first, both]: [usize; 2],
        less: Relation<'_, T>,
        put: Put<'_, T>,
    ) -> Result<bool> {
        let Self { cuts, alarm, tiling } = self;
        let (device, len) = (from.device(), from.checked_len()?);
        let (pairs, grid) = (Pairs { len, first, both }, Grid::covering(cuts.len(), warp::SIZE));
        cut_runs(from, pairs, less, &mut *cuts, Const(tiling.size())).launch(device, grid)?;
        alarm.quiet(&|raise| {
            let merge = merge_runs(from, pairs, &*cuts, less, put, raise, Const(*tiling));
            tiling.launch(merge, device, len)
        })
    }
}

/// Merges the runs before and from `middle`, and calls `put` with each index below the length and
/// the element that belongs there. It may call it again, and then the last call counts.
pub(crate) fn merge<T: Element, B: Backend>(
    runs: &DeviceVec<T, B>,
    middle: usize,
    less: Relation<'_, T>,
    put: Put<'_, T>,
) -> Result<()> {
    let (device, len) = (runs.device(), runs.len());
    let mut merger = Merger::new(
        device,
        tuning::MERGE.tiling_for(device.capabilities(), size_of::<T>(), len),
        len,
    )?;
    match merger.merge(runs.slice(..), [middle, len], less, put)? {
        true => Ok(()),
        false => transfer(Input { device, len, item: &op!(|i| runs[i]) }, put, false),
    }
}

#[kernel(precompiled)]
fn sort_tiles<T: Element>(
    t: Thread,
    from: &[T],
    less: impl Fn(T, T) -> bool,
    put: impl Fn(usize, T),
    broken: impl Fn(),
    Const(tiling): Const<Tiling>,
) {
    let (tile, mut staged) = (tiling.tile(t.block_index(), from.len()), staging::<T>(t, tiling));
    // SAFETY: it is asked only for the tile's elements.
    read_in(t, tiling, tile, &mut staged, |i| unsafe { *from.get_unchecked(i) });
    sort_tile(t, tiling, tile, &mut staged, less, broken);
    write_out(t, tiling, tile, &staged, put);
}

/// A stable sort that goes back and forth between the data and one copy. It waits after each pass,
/// so that if the comparator faults or is no order, what that pass read is still whole.
pub(crate) fn merge_sort<T: Element, B: Backend>(
    mut data: DeviceSliceMut<'_, T, B>,
    less: Relation<'_, T>,
) -> Result<()> {
    let (device, len) = (data.device(), data.slice(..).checked_len()?);
    let mut tiling = tuning::MERGE.tiling_for(device.capabilities(), size_of::<T>(), len);
    // One more pass costs no more than the copy that an even number would end with.
    let passes = tiling.tiles(len).next_power_of_two().ilog2();
    if passes > 0 && passes.is_multiple_of(2) && tiling.threads >= 2 * tuning::MERGING_THREADS {
        tiling.threads /= 2;
    }
    let (mut spare, mut merger) = (device.scratch(len)?, Merger::new(device, tiling, len)?);
    let spare = spare.slice_mut(..);
    // SAFETY: the kernels put only indices below the length, and both slices are this call's own.
    let to_spare: Put<'_, T> = &|i, item| unsafe { spare.traced_store(i, item) };
    if !merger.alarm.quiet(&|raise| {
        tiling.launch(sort_tiles(data.slice(..), less, to_spare, raise, Const(tiling)), device, len)
    })? {
        return Ok(());
    }
    let (mut run, mut outcome) = (tiling.size(), Ok(()));
    while run < len {
        // SAFETY: as above.
        let to_data = &|i, item| unsafe { data.traced_store(i, item) };
        match merger.merge(spare.slice(..), [run, 2 * run], less, to_data) {
            Ok(true) => run *= 2,
            stopped => {
                // The first pass showed that the vector had no earlier fault.
                data.clear_fault();
                outcome = stopped.map(drop);
                break;
            }
        }
        if run >= len || !merger.merge(data.slice(..), [run, 2 * run], less, to_spare)? {
            return Ok(());
        }
        run *= 2;
    }
    data.copy_from(spare.slice(..)).and(outcome)
}
