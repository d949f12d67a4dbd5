//! Merging, and the sorts that are made of it.

mod alone;
mod block;
mod network;
mod path;
mod runs;
mod segments;
mod sets;

use warpsafe::{DeviceSliceMut, Result, prelude::*};

use self::runs::{Pairs, cut_runs, join_if_broken, merge_runs};
pub(crate) use self::{
    block::sort_tile,
    path::{read_in, staging, write_out},
    segments::{Order, sort_short_segments},
    sets::{Kept, combine_sets},
};
use super::{
    find::{Found, look_at},
    input::{Get, Input, Put, Relation},
    transfer::reverse,
};
use crate::{size_of, tile::Tiling, tuning, warp};

/// The *state* of a merge is two numbers: the last pass that has started, and whether the comparator
/// has shown itself to be no order. So the passes can be queued with no wait between them.
const STARTED: usize = 0;
const BROKEN: usize = 1;

/// The memory to merge the runs of some number of elements.
struct Merger<B> {
    cuts: DeviceVec<(usize, usize), B>,
    state: DeviceVec<u32, B>,
    tiling: Tiling,
}

impl<B: Backend> Merger<B> {
    /// A tile of `sorting` is a whole number of this one's.
    fn new(device: &Device<B>, sorting: Tiling, bytes: usize, len: usize) -> Result<Self> {
        let (threads, occupancy) = match sorting.threads {
            threads if bytes <= size_of::<u32>() => {
                (threads.min(tuning::MERGING_THREADS), tuning::MERGING_BLOCKS)
            }
            threads @ ..=tuning::MERGING_THREADS => (threads, 0),
            _ => (tuning::MERGING_THREADS / 2, 0),
        };
        let tiling = Tiling { threads, occupancy, ..sorting };
        Ok(Self { cuts: device.scratch(tiling.tiles(len))?, state: device.counters(2)?, tiling })
    }

    /// Merges each pair of runs, and calls `put` with indices below the length. Unless the state is
    /// broken by then, `put` has had each index and each element. One closure reads all `runs`, or
    /// there is one for each side.
    fn merge<T: Element>(
        &mut self,
        pass: u32,
        pairs: Pairs,
        runs: &[Get<'_, T>],
        less: Relation<'_, T>,
        put: Put<'_, T>,
    ) -> Result<()> {
        let (Self { cuts, state, tiling }, first, second) = (self, runs[0], runs[runs.len() - 1]);
        let (device, grid) = (&cuts.device().clone(), Grid::covering(cuts.len(), warp::SIZE));
        if cuts.len() > 1 {
            cut_runs(
                first,
                second,
                pairs,
                less,
                &mut *cuts,
                &mut *state,
                pass,
                Const(tiling.size()),
            )
            .launch(device, grid)?;
        }
        let shape = Const((runs.len() == 1, *tiling));
        let merge = merge_runs(first, second, pairs, &*cuts, less, put, state, pass, shape);
        tiling.launch(merge, device, pairs.len)
    }

    /// The last pass that has started, whether it ended with all in place, and any fault. It waits.
    fn outcome(&mut self, launched: Result<()>) -> Result<(u32, bool, Result<()>)> {
        let mut state = [0; 2];
        let outcome = launched.and_then(|()| self.state.copy_to_host(&mut state));
        if outcome.is_err() {
            self.state.clear_fault();
            self.state.copy_to_host(&mut state)?;
        }
        Ok((state[STARTED], outcome.is_ok() && state[BROKEN] == 0, outcome))
    }
}

/// Merges two runs, and calls `put` with each index below their joint length and the element that
/// belongs there. It may call it again, and then the last call counts.
pub(crate) fn merge<T: Element, B: Backend>(
    [first, second]: [Input<'_, T, B>; 2],
    less: Relation<'_, T>,
    put: Put<'_, T>,
) -> Result<()> {
    let (device, len) = (first.device, first.len + second.len);
    let (capabilities, pairs) = (device.capabilities(), Pairs { len, first: first.len, both: len });
    let tiling = tuning::MERGE.tiling_for(capabilities, size_of::<T>(), len);
    let mut merger = Merger::new(device, tiling, size_of::<T>(), len)?;
    let (first, second) = (first.item, &|i: Val<usize>| (second.item)(i - pairs.first));
    merger.merge(1, pairs, &[first, second], less, put)?;
    let grid =
        Grid::new(merger.cuts.len().min(capabilities.processors as usize), merger.tiling.threads);
    join_if_broken(first, second, pairs, put, &merger.state).launch(device, grid)
}

/// The tiles that blocks sort, of so many elements of so many bytes.
pub(super) fn sorting_tiling<B: Backend>(device: &Device<B>, bytes: usize, len: usize) -> Tiling {
    match tuning::MERGE.tiling_for(device.capabilities(), bytes, len) {
        brief if (brief.size() + 1..=tuning::SORTED_IN_BLOCK).contains(&len) => {
            tuning::MERGE.tiling(device.capabilities(), bytes)
        }
        tiling => tiling,
    }
}

#[kernel(precompiled)]
fn sort_tiles<T: Element>(
    t: Thread,
    from: &[T],
    less: impl Fn(T, T) -> bool,
    put: impl Fn(usize, T),
    state: &[Atomic<u32>],
    Const(tiling): Const<Tiling>,
) {
    let (tile, mut staged) = (tiling.tile(t.block_index(), from.len()), staging::<T>(t, tiling));
    // SAFETY: it is asked only for the tile's elements.
    read_in(t, tiling, tile, &mut staged, |i| unsafe { *from.get_unchecked(i) });
    sort_tile(t, tiling, tile, &mut staged, less, || state[BROKEN].store(1, Ordering::Relaxed));
    write_out(t, tiling, tile, &staged, put);
}

/// A stable sort that goes back and forth between the data and one copy. If the comparator faults or
/// is no order, no later pass starts, so what that pass read is still whole. Unless it `shows_ties`, nothing
/// tells equal elements apart.
pub(crate) fn merge_sort<T: Element, B: Backend>(
    mut data: DeviceSliceMut<'_, T, B>,
    less: Relation<'_, T>,
    shows_ties: bool,
) -> Result<()> {
    let (device, len) = (data.device(), data.slice(..).checked_len()?);
    match look_at(data.slice(..), less, shows_ties)? {
        Found::Sorted => return Ok(()),
        Found::Reversed => return reverse(data),
        Found::Unknown => {}
    }
    let mut tiling = sorting_tiling(device, size_of::<T>(), len);
    // One more pass costs no more than the copy that an even number would end with.
    let passes = tiling.tiles(len).next_power_of_two().ilog2();
    if passes > 0 && passes.is_multiple_of(2) && tiling.threads >= 2 * tuning::MERGING_THREADS {
        tiling.threads /= 2;
    }
    let (mut spare, mut merger) =
        (device.scratch(len)?, Merger::new(device, tiling, size_of::<T>(), len)?);
    let mut spare = spare.slice_mut(..);
    // It has no elements, but any fault that the data had before.
    let mut before = device.scratch(0)?;
    before.copy_from(data.slice(..0))?;
    let launched = queue_passes(&mut merger, tiling, [&data, &spare], less);
    let (started, is_sorted, outcome) = merger.outcome(launched)?;
    if outcome.is_err() {
        before.slice(..).check()?;
        data.clear_fault();
        spare.clear_fault();
    }
    // Odd passes write the copy, and even ones read it.
    match (started > 1 || is_sorted) && (started.max(1) % 2 == 1) == is_sorted {
        true => data.copy_from(spare.slice(..)).and(outcome),
        false => outcome,
    }
}

/// The first pass sorts the tiles, and each later one doubles the runs.
fn queue_passes<T: Element, B: Backend>(
    merger: &mut Merger<B>,
    tiling: Tiling,
    [mut from, mut to]: [&DeviceSliceMut<'_, T, B>; 2],
    less: Relation<'_, T>,
) -> Result<()> {
    let (data, device, len) = (from.slice(..), from.device(), from.slice(..).checked_len()?);
    // SAFETY: the kernels put only indices below the length, and both slices are this call's own.
    let put = |i, item| unsafe { to.traced_store(i, item) };
    tiling.launch(sort_tiles(data, less, put, &mut merger.state, Const(tiling)), device, len)?;
    let runs = std::iter::successors(Some(tiling.size()), |run| run.checked_mul(2));
    for (pass, run) in (2..).zip(runs.take_while(|&run| run < len)) {
        std::mem::swap(&mut from, &mut to);
        let (source, pairs) = (from.slice(..), Pairs { len, first: run, both: 2 * run });
        // SAFETY: as above, and the kernels read only such indices.
        let (item, put) =
            unsafe { (&op!(|i| *source.get_unchecked(i)), &|i, item| to.traced_store(i, item)) };
        merger.merge(pass, pairs, &[item], less, put)?;
    }
    Ok(())
}
