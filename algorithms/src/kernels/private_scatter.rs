//! Combines values into places with no atomics, where tiles are deep.
//!
//! Each core runs a plain loop over its share of the values, into a table of its own with a cell for
//! every place. The tables are then added up.

use warpsafe::{DeviceSliceMut, Result, backend::TileShape, prelude::*};

use super::{
    binned_scatter::Spread,
    input::{Input, Operator},
    transfer::transfer,
};
use crate::{
    tile::in_batches,
    tuning::{CORES_PER_TABLE, LEAST_FOR_TABLE, PLACES_TOGETHER},
};

pub(crate) struct Tables<T, B> {
    cells: DeviceVec<T, B>,
    /// Whether a place was out of bounds.
    is_outside: DeviceVec<u32, B>,
    places: usize,
}

impl<T: Number, B: Backend> Tables<T, B> {
    /// The memory, if it pays for `len` values. It has no more cells than that.
    pub(crate) fn new(device: &Device<B>, len: usize, places: usize) -> Result<Option<Self>> {
        let cores = (device.capabilities().processors as usize).min(len.div_ceil(LEAST_FOR_TABLE));
        let count = cores.min(len.checked_div(places).unwrap_or(0));
        if device.capabilities().tile_shape != TileShape::Deep
            || count * CORES_PER_TABLE < cores.max(1)
        {
            return Ok(None);
        }
        let (cells, is_outside) = (device.scratch(count * places)?, device.scratch(1)?);
        Ok(Some(Self { cells, is_outside, places }))
    }

    pub(crate) fn places(&self) -> usize {
        self.places
    }

    pub(crate) fn bytes(&self) -> usize {
        self.cells.len() * size_of::<T>() + size_of::<u32>()
    }

    /// Combines each value into the place beside it.
    pub(crate) fn fill(
        &mut self,
        Input { device, len, item, .. }: Input<'_, (usize, T), B>,
        identity: T,
        op: Operator<'_, T>,
    ) -> Result<()> {
        let Self { cells, is_outside, places } = self;
        let grid = Grid::new(cells.len() / *places, 1);
        cells.clear_fault();
        is_outside.fill(0)?;
        let launch = fill_tables(item, len, *places, cells, identity, op, &mut *is_outside);
        // SAFETY: it has no barrier.
        unsafe { launch.of_library() }.launch(device, grid)
    }

    /// Whether all places of the last [`fill`](Self::fill) were inside. It waits for the device.
    pub(crate) fn spread(&self) -> Result<Spread> {
        Ok(if self.is_outside.get(0)? == 0 { Spread::Even } else { Spread::Outside })
    }

    /// Combines the tables into `out`, which has as many places, after a [`fill`](Self::fill).
    pub(crate) fn scatter(
        &self,
        out: DeviceSliceMut<'_, T, B>,
        identity: T,
        op: Operator<'_, T>,
    ) -> Result<()> {
        let (Self { cells, places, .. }, old) = (self, out.slice(..));
        let (places, count) = (*places, cells.len() / places);
        let total = op!(|place: usize| {
            (1..count).fold(cells[place], |total, table| (op)(total, cells[table * places + place]))
        });
        // SAFETY: the place has just been read with a check, and `out` is borrowed exclusively.
        let store = |place, result| unsafe { out.traced_store(place, result) };
        let put = op!(|place: usize, total: T| {
            if total.to_bits() != identity.to_bits() {
                (store)(place, (op)(old[place], total));
            }
        });
        transfer(Input::stored(cells.device(), places, &total), &put, None)
    }
}

#[kernel(precompiled(T = [u8, u16, u32, u64, usize, i8, i16, i32, i64, f32, f64]))]
fn fill_tables<T: Number>(
    t: Thread,
    item: impl Fn(usize) -> (usize, T),
    len: usize,
    places: usize,
    cells: &mut [T],
    identity: T,
    op: impl Fn(T, T) -> T,
    is_outside: &[Atomic<u32>],
) {
    let (table, share) =
        (&mut cells[t.block_index() * places..][..places], len.div_ceil(t.grid_size()));
    table.fill(identity);
    let start = len.min(t.block_index() * share);
    let combine = |_, cell: &mut T, value: T| *cell = op(*cell, value);
    if !into_cells(t, table, share.min(len - start), |i| item(start + i), combine) {
        is_outside[0].store(1, Ordering::Relaxed);
    }
}

/// For a thread that is alone: hands each of so many values to `combine` in turn, with its place in the table
/// and the cell there. It says whether all places were inside.
#[device_fn]
pub(super) fn into_cells<C: Element, T: Element>(
    t: Thread,
    table: &mut [C],
    len: usize,
    item: impl Fn(usize) -> (usize, T),
    mut combine: impl FnMut(usize, &mut C, T),
) -> bool {
    let mut is_inside = true;
    in_batches(t, (len, PLACES_TOGETHER), item, |_, (place, value)| match table.get_mut(place) {
        Some(cell) => combine(place, cell, value),
        None => {
            t.rarely();
            is_inside = false;
        }
    });
    is_inside
}
