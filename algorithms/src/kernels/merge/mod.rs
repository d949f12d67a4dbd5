//! Merging, and the sorts that are made of it.

mod alone;
mod block;
mod few;
mod network;
mod path;
mod runs;
mod segments;
mod sets;

use warpsafe::{DeviceSliceMut, Result, backend::Capabilities, prelude::*};

use self::{
    block::sort_tile,
    path::{read_in, staging, write_out},
    runs::{Pairs, cut_runs, join_if_broken, merge_runs},
};
pub(crate) use self::{
    few::{Few, Sorter, sort_few_segments},
    segments::{Order, sort_short_segments},
    sets::{Kept, combine_sets},
};
use super::{
    find::{Found, look_at},
    input::{Get, Input, Put, Relation},
    reverse::reverse_slice,
    transfer::transfer_tile,
};
use crate::{
    size_of,
    tile::Tiling,
    tuning::{self, Tuning},
};

/// The *state* of a merge is two numbers: the last pass that has started, and any in which the comparator
/// has shown itself to be no order. So the passes can be queued with no wait between them.
const STARTED: usize = 0;
const BROKEN: usize = 1;

/// The memory to merge the runs of some number of elements.
struct Merger<B> {
    /// There are none if each block searches for its own.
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
            _ if bytes <= size_of::<u64>() => {
                (tuning::MERGING_THREADS, tuning::WIDE_MERGING_BLOCKS)
            }
            _ => (tuning::MERGING_THREADS / 2, 0),
        };
        let tiling = Tiling { threads, occupancy, ..sorting };
        let cuts = if tiling.searches_alone(device, len) { 0 } else { tiling.tiles(len) };
        Ok(Self { cuts: device.scratch(cuts)?, state: device.counters(2)?, tiling })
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
        let device = &cuts.device().clone();
        if !cuts.is_empty() {
            let (width, grid) = path::cutting(device, *tiling, cuts.len());
            cut_runs(
                first,
                second,
                pairs,
                less,
                &mut *cuts,
                &mut *state,
                pass,
                Const((tiling.size(), width)),
            )
            .launch(device, grid)?;
        }
        let shape = Const((cuts.is_empty(), runs.len() == 1, *tiling));
        let merge = merge_runs(first, second, pairs, &*cuts, less, put, state, pass, shape);
        tiling.launch(merge, device, pairs.len.div_ceil(pairs.share) * tiling.size())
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
    let capabilities = device.capabilities();
    let tiling = tiling_for(capabilities, size_of::<T>(), len);
    let mut merger = Merger::new(device, tiling, size_of::<T>(), len)?;
    let pairs = Pairs { len, first: first.len, both: len, share: merger.tiling.size() };
    let (first, second) = (first.item, &|i: Val<usize>| (second.item)(i - pairs.first));
    merger.merge(1, pairs, &[first, second], less, put)?;
    let grid = Grid::new(
        merger.tiling.tiles(len).min(capabilities.processors as usize),
        merger.tiling.threads,
    );
    join_if_broken(first, second, pairs, put, &merger.state).launch(device, grid)
}

/// The tiling for so many elements of so many bytes.
fn tiling_for(device: &Capabilities, bytes: usize, len: usize) -> Tiling {
    let fills = |it: Tuning| it.tiling(device, bytes).tiles(len) >= device.processors as usize;
    let tuning = match bytes {
        1..=2 if fills(tuning::NARROW_MERGE) => tuning::NARROW_MERGE,
        17..=24 => tuning::LARGE_MERGE,
        _ => tuning::MERGE,
    };
    tuning.tiling_for(device, bytes, len)
}

/// The tiles that blocks sort, of so many elements of so many bytes.
fn sorting_tiling<B: Backend>(device: &Device<B>, bytes: usize, len: usize) -> Tiling {
    match tiling_for(device.capabilities(), bytes, len) {
        brief if (brief.size() + 1..=tuning::SORTED_IN_BLOCK).contains(&len) => {
            // Each barrier takes longer for the warps that have nothing.
            let long = tuning::MERGE.tiling(device.capabilities(), bytes);
            let threads = len.div_ceil(long.items()).next_power_of_two().max(brief.threads);
            Tiling { threads: threads.min(long.threads), ..long }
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

/// Where a sort's comparator is from.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Comparator {
    /// It may fault, so the sort waits to see whether the elements must be brought back.
    OfUser,
    OfLibrary,
}

/// A stable sort that goes back and forth between the data and one copy. If the comparator faults or
/// is no order, no later pass starts, so what that pass read is still whole. Unless it `shows_ties`, nothing
/// tells equal elements apart.
pub(crate) fn merge_sort<T: Element, B: Backend>(
    mut data: DeviceSliceMut<'_, T, B>,
    (less, comparator): (Relation<'_, T>, Comparator),
    shows_ties: bool,
) -> Result<()> {
    let (device, len) = (data.device(), data.slice(..).checked_len()?);
    match look_at(data.slice(..), less, shows_ties)? {
        Found::Sorted => return Ok(()),
        Found::Reversed => return reverse_slice(data),
        Found::Unknown => {}
    }
    let mut tiling = sorting_tiling(device, size_of::<T>(), len);
    if tiling.threads == 1
        && tiling.tiles(len) < tuning::TILES_PER_CORE * device.capabilities().processors as usize
    {
        tiling.rounds = tiling.rounds.div_ceil(2);
    }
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
    let settled = launched.and_then(|()| {
        let tiling = tuning::TRANSFER.tiling_for(device.capabilities(), size_of::<T>(), len);
        tiling.launch(
            settle(spare.slice(..), &mut data, &merger.state, Const(tiling)),
            device,
            len,
        )?;
        if comparator == Comparator::OfUser { merger.state.slice(..).check() } else { Ok(()) }
    });
    let error = match settled {
        Err(error) if !device.is_recording() => error,
        other => return other,
    };
    merger.state.clear_fault();
    let started = merger.state.get(STARTED)?;
    before.slice(..).check()?;
    data.clear_fault();
    spare.clear_fault();
    if is_in_copy(started, false) {
        data.copy_from(spare.slice(..))?;
    }
    Err(error)
}

/// Whether the elements lie in the copy, by the last pass that has started. Odd passes write it, and even
/// ones read it.
#[device_fn]
fn is_in_copy(started: u32, is_sorted: bool) -> bool {
    (started > 1 || is_sorted) && (started.max(1) % 2 == 1) == is_sorted
}

/// Brings the elements back if the passes have left them in the `copy`, which is as long.
#[kernel(precompiled)]
fn settle<T: Element>(
    t: Thread,
    copy: &[T],
    data: &mut [T],
    state: &[u32],
    Const(tiling): Const<Tiling>,
) {
    if is_in_copy(state[STARTED], state[BROKEN] == 0) {
        // SAFETY: both are asked only for indices below that length.
        unsafe {
            let len = copy.len().min(data.len());
            transfer_tile(
                t,
                tiling,
                (t.block_index(), len),
                |i| *copy.get_unchecked(i),
                |i, item| *data.get_unchecked_mut(i) = item,
            );
        }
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
    // A thread that is alone takes more at a time, since each of its searches waits long for memory.
    let shares = tuning::SHARES_PER_CORE * device.capabilities().processors as usize;
    let tiles = if tiling.threads == 1 { (tiling.tiles(len) / shares).max(1) } else { 1 };
    let most = merger.tiling.size() << tiles.ilog2();
    for (pass, run) in (2..).zip(runs.take_while(|&run| run < len)) {
        std::mem::swap(&mut from, &mut to);
        let (source, pairs) =
            (from.slice(..), Pairs { len, first: run, both: 2 * run, share: most.min(2 * run) });
        // SAFETY: as above, and the kernels read only such indices.
        let (item, put) =
            unsafe { (&op!(|i| *source.get_unchecked(i)), &|i, item| to.traced_store(i, item)) };
        merger.merge(pass, pairs, &[item], less, put)?;
    }
    Ok(())
}
