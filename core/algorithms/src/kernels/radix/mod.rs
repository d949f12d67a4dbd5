//! Stable radix sort by Onesweep (Adinets and Merrill, 2022): one read to count every digit, and
//! then one pass over the data for each.

mod digits;
mod histogram;
mod pass;

use warpsafe::{DeviceSliceMut, Result, prelude::*};

use self::digits::RADIX;
use crate::tuning;

/// What can be sorted by radix: every [`Number`]. Floats are in the order of `total_cmp`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a key for sorting",
    note = "keys are integers, `f32` or `f64`; sort other data with `keys.sort_by_key(&mut data)`"
)]
pub trait SortKey: Number {}

impl<T: Number> SortKey for T {}

/// Sorts keys and as many values. It allocates before it moves anything.
pub(crate) fn onesweep<K: Number, V: Element, B: Backend>(
    mut keys: DeviceSliceMut<'_, K, B>,
    mut values: DeviceSliceMut<'_, V, B>,
    descending: bool,
) -> Result<()> {
    let (device, len, passes) =
        (keys.device(), keys.slice(..).checked_len()?, digits::passes::<K>());
    if len < 2 {
        return Ok(());
    }
    let counting = tuning::HISTOGRAM.tiling(device, size_of::<K>());
    let tuning = if size_of::<V>() == 0 { tuning::SORT_PASS } else { tuning::SORT_PAIRS_PASS };
    let tiling = tuning.tiling(device, size_of::<K>() + size_of::<V>());
    let (mut spare_keys, mut spare_values) = (device.scratch(len)?, device.scratch(len)?);
    let mut totals = device.zeros::<u64>(passes * RADIX)?;
    let mut board = device.zeros::<u64>(passes + tiling.tiles(len) * RADIX)?;

    let count =
        histogram::count_digits(keys.slice(..), &mut totals, Const(descending), Const(counting));
    counting.launch(count, device, len)?;
    let mut from = (keys.slice_mut(..), values.slice_mut(..));
    let mut to = (spare_keys.slice_mut(..), spare_values.slice_mut(..));
    for pass in 0..passes as u32 {
        let (keys, values, order, shape) =
            (from.0.slice(..), from.1.slice(..), Const(descending), Const(tiling));
        // SAFETY: all four have `len` elements.
        let sort = unsafe {
            pass::sort_pass(
                keys, values, &mut to.0, &mut to.1, &totals, &mut board, pass, order, shape,
            )
        };
        tiling.launch(sort, device, len)?;
        std::mem::swap(&mut from, &mut to);
    }
    if passes % 2 == 1 {
        to.0.copy_from(from.0.slice(..))?;
        to.1.copy_from(from.1.slice(..))?;
    }
    Ok(())
}
