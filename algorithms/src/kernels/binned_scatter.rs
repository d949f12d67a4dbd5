//! Combines values that fall evenly on many places, with no global atomic for each.
//!
//! The places are cut into bins that each fit in shared memory. One kernel sorts every tile by bin.
//! In the next, a block collects one bin from many tiles in a table, and then empties the table.

use warpsafe::{DeviceSliceMut, Launch, Result, prelude::*};

use super::{
    atomic_scatter::{Update, apply},
    input::{Get, Input, Operator},
    radix::digits::{self, RADIX},
};
use crate::{
    check::same_len,
    tile::{Tile, Tiling},
    tuning::{self, *},
    warp,
};

/// The places of a bin.
#[device_fn]
fn width<T: Number>() -> usize {
    BIN_BYTES / size_of::<T>().max(4)
}

/// What gathering the values found.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Spread {
    Even,
    /// Some bins have far more than their share, so the tiles were not kept.
    Crowded,
    /// A place is out of bounds.
    Outside,
}

/// Tiles that are each sorted by bin.
pub(crate) struct Bins<T, B> {
    /// For each value, its place in its bin.
    cells: DeviceVec<u16, B>,
    values: DeviceVec<T, B>,
    /// For each tile, where each bin starts in it, and where the last ends.
    starts: DeviceVec<u32, B>,
    /// How many tiles were crowded, and whether a place was out of bounds.
    flags: DeviceVec<u32, B>,
    places: usize,
    tiling: Tiling,
}

impl<T: Number, B: Backend> Bins<T, B> {
    /// The memory for `len` values, if they are worth sorting.
    pub(crate) fn new(device: &Device<B>, len: usize, places: usize) -> Result<Option<Self>> {
        let tiling = tuning::BINNING.tiling(device.capabilities(), size_of::<T>());
        let (bins, tiles) = (places.div_ceil(width::<T>()), tiling.tiles(len));
        let most_bins = (tiling.size() / LEAST_SHARE).min(RADIX - 1);
        let fits = tiling.room >= BIN_BYTES
            && device.capabilities().limits.block_threads as usize >= COLLECTING_THREADS;
        if !fits
            || places <= CELLS
            || bins > most_bins
            || len / LEAST_DENSITY < places
            || tiles < LEAST_TILES
        {
            return Ok(None);
        }
        let (cells, values) = (device.scratch(len)?, device.scratch(len)?);
        let (starts, flags) = (device.scratch(tiles * (bins + 1))?, device.scratch(2)?);
        Ok(Some(Self { cells, values, starts, flags, places, tiling }))
    }

    pub(crate) fn places(&self) -> usize {
        self.places
    }

    pub(crate) fn bytes(&self) -> usize {
        self.cells.len() * (size_of::<u16>() + size_of::<T>())
            + (self.starts.len() + self.flags.len()) * size_of::<u32>()
    }

    /// Sorts places with their values, and waits for the device.
    pub(crate) fn fill(
        &mut self,
        Input { device, len, item, .. }: Input<'_, (usize, T), B>,
    ) -> Result<Spread> {
        let Self { cells, values, starts, flags, places, tiling } = self;
        same_len(cells.len(), "src", len)?;
        cells.clear_fault();
        values.clear_fault();
        starts.clear_fault();
        flags.fill(0)?;
        let fair_share = tiling.size() * width::<T>() / *places;
        let (most, patience) = (
            (CROWDED_BIN * fair_share) as u32,
            (tiling.tiles(len) / TILES_PER_CROWDED).min(MOST_CROWDED) as u32,
        );
        // SAFETY: the kernel reads only elements below the length of `cells`, and `values` has it too.
        let launch = unsafe {
            sort_tiles(
                item,
                *places,
                [most, patience],
                cells,
                values,
                starts,
                &mut *flags,
                Const(*tiling),
            )
        };
        tiling.launch(launch, device, len)?;
        Ok(match flags.to_vec()?[..] {
            [crowded, 0] if crowded <= patience => Spread::Even,
            [_, 0] => Spread::Crowded,
            _ => Spread::Outside,
        })
    }

    /// Combines the values into their places, after an even [`fill`](Self::fill). With
    /// [`Update::Store`] it writes the identity to each place that has a value.
    pub(crate) fn scatter(
        &self,
        out: DeviceSliceMut<'_, T, B>,
        update: Update,
        identity: T,
        op: Operator<'_, T>,
    ) -> Result<()> {
        let values = &self.values;
        // SAFETY: the kernel reads only indices of the cells, which are as many.
        self.collect(&op!(|i| unsafe { *values.get_unchecked(i) }), out, update, identity, op)
    }

    /// Adds to each place the number of its values.
    pub(crate) fn count(&self, out: DeviceSliceMut<'_, u32, B>) -> Result<()> {
        self.collect(&op!(|_| 1u32), out, Update::Add, 0, &Sum)
    }

    fn collect<N: Number>(
        &self,
        value: Get<'_, N>,
        mut out: DeviceSliceMut<'_, N, B>,
        update: Update,
        identity: N,
        op: Operator<'_, N>,
    ) -> Result<()> {
        let (Self { cells, starts, .. }, device) = (self, self.cells.device());
        let (bins, size) = (self.places.div_ceil(width::<T>()), self.tiling.size());
        let threads = if self.tiling.threads == 1 { 1 } else { COLLECTING_THREADS };
        let (shape, tiles) = (Const((update, width::<T>())), self.tiling.tiles(cells.len()));
        let launch = collect(cells, value, starts, bins, size, &mut out, identity, op, shape);
        let resident = hinted(launch).resident_blocks(device, Grid::new(1, threads))?;
        let groups = (resident as usize / bins).clamp(1, tiles.div_ceil(LEAST_TILES));
        let launch = collect(cells, value, starts, bins, size, &mut out, identity, op, shape);
        hinted(launch).launch(device, Grid::new(bins * groups, threads))
    }
}

fn hinted(launch: Launch<'_>) -> Launch<'_> {
    // SAFETY: these kernels have barriers only where their whole block goes.
    unsafe { launch.occupancy(COLLECTING_BLOCKS).of_library() }
}

/// A tile is crowded if a bin has more than `most` of it. Once more than `patience` tiles are, the
/// rest only check their places.
///
/// # Safety
///
/// `cells` and `values` are equally long, and the grid covers them.
#[kernel(precompiled(T = [u8, u16, u32, u64, i8, i16, i32, i64, f32, f64]))]
unsafe fn sort_tiles<T: Number>(
    t: Thread,
    item: impl Fn(usize) -> (usize, T),
    places: usize,
    [most, patience]: [u32; 2],
    cells: &mut [u16],
    values: &mut [T],
    starts: &mut [u32],
    flags: &[Atomic<u32>],
    Const(tiling): Const<Tiling>,
) {
    let (tile, bins) = (tiling.tile(t.block_index(), cells.len()), places.div_ceil(width::<T>()));
    // For each bin: first a count, then the next free place in the sorted tile.
    let (mut counters, mut crowded) = (t.shared::<u32, RADIX>(), t.shared::<u32, 2>());
    let (mut sorted_cells, mut sorted_values) =
        (t.shared_slice::<u16>(tiling.size()), t.shared_slice::<T>(tiling.size()));
    digits::each(t, |_, bin| counters[bin] = 0);
    if t.index() == 0 {
        (crowded[0], crowded[1]) = (flags[0].load(Ordering::Relaxed), 0);
    }

    let (held, held_values, is_outside) = load(t, tiling, tile, item, places);
    if is_outside {
        flags[1].store(1, Ordering::Relaxed);
    }
    // Orders the zeros before the counting, and the count of crowded tiles before its reads.
    t.sync_block();
    if crowded[0] > patience {
        return;
    }
    let bin_of = |to: u32| (to / width::<T>() as u32 % RADIX as u32) as usize;
    tiling.each(t, |i, place| {
        if tile.has(place) {
            t.as_atomic(&mut counters)[bin_of(held[i])].fetch_add(1, Ordering::Relaxed);
        }
    });
    // Orders the counting before the sums.
    t.sync_block();

    let mut counts = t.local(digits::per_thread(t));
    digits::each(t, |i, bin| counts[i] = counters[bin]);
    let firsts = digits::starts(t, &counts);
    digits::each(t, |i, bin| {
        counters[bin] = firsts[i];
        if bin <= bins {
            starts[tile.number * (bins + 1) + bin] = firsts[i];
        }
        if counts[i] > most && t.as_atomic(&mut crowded)[1].swap(1, Ordering::Relaxed) == 0 {
            flags[0].fetch_add(1, Ordering::Relaxed);
        }
    });
    // Orders the bins' first places before the ranking.
    t.sync_block();

    tiling.each(t, |i, place| {
        if tile.has(place) {
            let rank = t.as_atomic(&mut counters)[bin_of(held[i])].fetch_add(1, Ordering::Relaxed);
            // SAFETY: the ranks are a permutation of the tile's places.
            unsafe {
                *sorted_cells.get_unchecked_mut(rank as usize) =
                    (held[i] % width::<T>() as u32) as u16;
                *sorted_values.get_unchecked_mut(rank as usize) = held_values[i];
            }
        }
    });
    // Orders the sorted tile before its reads.
    t.sync_block();

    let sorted = |i: usize| (sorted_cells[i - tile.start], sorted_values[i - tile.start]);
    // SAFETY: the tile lies in both.
    unsafe { write(t, tiling, tile, sorted, cells, values) };
}

/// This thread's places and values, and whether one of the former is not below `places`.
#[device_fn]
fn load<T: Element>(
    t: Thread,
    tiling: Tiling,
    tile: Tile,
    item: impl Fn(usize) -> (usize, T),
    places: usize,
) -> (Local<u32>, Local<T>, bool) {
    let (mut held, mut held_values) = (t.local::<u32>(tiling.items()), t.local(tiling.items()));
    let mut is_outside = false;
    tiling.specialized(tile, |_, tile| {
        tiling.each(t, |i, place| {
            let (to, value) = item(tile.start + if tile.has(place) { place } else { 0 });
            is_outside |= to >= places;
            (held[i], held_values[i]) = (to as u32, value);
        });
    });
    (held, held_values, is_outside)
}

/// Writes the sorted tile, a round's cells and then its values.
///
/// # Safety
///
/// The tile lies in both.
#[device_fn]
unsafe fn write<T: Element>(
    t: Thread,
    tiling: Tiling,
    tile: Tile,
    sorted: impl Fn(usize) -> (u16, T),
    cells: &mut [u16],
    values: &mut [T],
) {
    if tile.len < tiling.size() {
        // Unrolled, it would keep its places in memory from the start of every block.
        #[unroll(1)]
        for i in (tile.start + t.index()..tile.start + tile.len).step_by(t.block_size()) {
            (cells[i], values[i]) = sorted(i);
        }
        return;
    }
    let tile = Tile { len: tiling.size(), ..tile };
    tiling.each_round(t, tile, |round| {
        let sorted = tiling.load(t, tile, round, &sorted);
        // SAFETY: the caller's promise.
        unsafe {
            tiling.store(t, tile, round, &sorted, |i, it| *cells.get_unchecked_mut(i) = it.0);
            tiling.store(t, tile, round, &sorted, |i, it| *values.get_unchecked_mut(i) = it.1);
        }
    });
}

/// The blocks of one bin share out the tiles, which have `size` values, among their warps.
#[kernel(precompiled(T = [u8, u16, u32, u64, i8, i16, i32, i64, f32, f64]))]
fn collect<T: Number>(
    t: Thread,
    cells: &[u16],
    value: impl Fn(usize) -> T,
    starts: &[u32],
    bins: usize,
    size: usize,
    out: &[Atomic<T>],
    identity: T,
    op: impl Fn(T, T) -> T,
    Const((update, width)): Const<(Update, usize)>,
) {
    let (bin, group) = (t.block_index() % bins, t.block_index() / bins);
    let only_marks = update == Update::Store;
    let empty = if only_marks { T::ZERO } else { identity };
    let mut table = t.shared_slice::<T>(width);
    for cell in (t.index()..table.len()).step_by(t.block_size()) {
        table[cell] = empty;
    }
    // Orders the empty table before its use.
    t.sync_block();

    // A thread that loses a race for a cell gathers that cell's values by itself, until it loses
    // another. So a hot cell is seldom touched.
    let (shared, mut kept_cell, mut kept) = (t.as_atomic(&mut table), 0, identity);
    let (first, warps) =
        (group * warp::count(t) + t.warp_index(), t.grid_size() / bins * warp::count(t));
    for tile in (first..cells.len().div_ceil(size)).step_by(warps) {
        let ends = &starts[tile * (bins + 1) + bin..][..2];
        let (from, to) = (tile * size + ends[0] as usize, tile * size + ends[1] as usize);
        each_in_batches(t, (from, to), cells, &value, |cell, value| {
            let cell = cell as usize % width;
            if only_marks {
                shared[cell].store(T::ONE, Ordering::Relaxed);
            } else if !T::IS_FLOAT && update == Update::Add {
                apply(&shared[cell], value, update, &op);
            } else if cell == kept_cell {
                kept = op(kept, value);
            } else {
                let old = shared[cell].load(Ordering::Relaxed);
                let found = shared[cell].compare_and_swap(old, op(old, value), Ordering::Relaxed);
                if found.to_bits() != old.to_bits() {
                    apply(&shared[kept_cell % width], kept, update, &op);
                    (kept_cell, kept) = (cell, value);
                }
            }
        });
    }
    if !only_marks && kept.to_bits() != identity.to_bits() {
        apply(&shared[kept_cell], kept, update, &op);
    }
    // Orders the updates of the table before its reads.
    t.sync_block();

    for cell in (t.index()..table.len()).step_by(t.block_size()) {
        if table[cell].to_bits() != empty.to_bits() {
            let value = if only_marks { identity } else { table[cell] };
            apply(&out[bin * width + cell], value, update, &op);
        }
    }
}

/// Shares a range of cells and values out among a warp's lanes, each of which loads several at once.
#[device_fn]
fn each_in_batches<T: Element>(
    t: Thread,
    (from, to): (usize, usize),
    cells: &[u16],
    value: impl Fn(usize) -> T,
    mut visit: impl FnMut(u16, T),
) {
    let (cells, lanes) = (&cells[from..to], warp::lanes(t));
    for next in (t.lane()..cells.len()).step_by(BIN_BATCH * lanes) {
        let batch: [(u16, T); BIN_BATCH] = std::array::from_fn(|k| {
            let at = (next + k * lanes).min(cells.len() - 1);
            // SAFETY: the part is not empty.
            (unsafe { *cells.get_unchecked(at) }, value(from + at))
        });
        #[unroll]
        for k in 0..BIN_BATCH {
            if next + k * lanes < cells.len() {
                visit(batch[k].0, batch[k].1);
            }
        }
    }
}
