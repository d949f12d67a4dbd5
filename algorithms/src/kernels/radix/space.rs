//! The memory of a radix sort, and the launches of its passes.

use std::ops::Range;

use warpsafe::{DeviceSlice, DeviceSliceMut, Result, prelude::*};

use super::{
    Sorting, alone,
    digits::{self, Coding, RADIX, WORD},
    histogram,
    local::{
        self, LocalSort,
        repeats::{self, Repeats},
    },
    pass,
    plan::{self, Pass, Totals},
    status,
};
use crate::{check::same_len, kernels::transfer::copy, size_of, tile::Tiling, tuning};

/// The memory to sort some number of pairs.
pub(crate) struct RadixSpace<K, V, B> {
    keys: DeviceVec<K, B>,
    values: DeviceVec<V, B>,
    status: DeviceVec<u64, B>,
    tiling: Tiling,
}

impl<K: Element, V: Element, B: Backend> RadixSpace<K, V, B> {
    pub(crate) fn new(device: &Device<B>, len: usize) -> Result<Self> {
        let are_few_pairs = len < tuning::WORTH_A_WAIT
            && device.capabilities().limits.shared_bytes >= tuning::ROOM_FOR_FEW_PAIRS;
        let tuning = match (size_of::<K>(), size_of::<V>()) {
            (..=4, 0) => tuning::SORT_PASS,
            (_, 0) if len < tuning::WORTH_A_WAIT => tuning::SORT_FEW_WIDE_PASS,
            (_, 0) => tuning::SORT_WIDE_PASS,
            (..=4, ..=4) if are_few_pairs => tuning::SORT_FEW_PAIRS_PASS,
            (..=8, ..=8) if are_few_pairs => tuning::SORT_FEW_WIDE_PAIRS_PASS,
            _ => tuning::SORT_PAIRS_PASS,
        };
        let tiling =
            tuning.tiling_for(device.capabilities(), size_of::<K>().max(size_of::<V>()), len);
        Ok(Self {
            keys: device.scratch(len)?,
            values: device.scratch(len)?,
            status: device.scratch(status::words::<K>(tiling.tiles(len)))?,
            tiling,
        })
    }

    pub(crate) fn bytes(&self) -> usize {
        self.keys.len() * (size_of::<K>() + size_of::<V>()) + self.status.len() * size_of::<u64>()
    }

    /// Sorts unsigned keys that are all below `bound`, by just the digits that they can have.
    pub(crate) fn sort_below(
        &mut self,
        keys: &mut DeviceVec<K, B>,
        values: &mut DeviceVec<V, B>,
        bound: usize,
    ) -> Result<()> {
        self.keys.clear_fault();
        self.values.clear_fault();
        if self.sort(keys.slice_mut(..), values.slice_mut(..), Sorting::below(bound), (0, 0))? {
            std::mem::swap(keys, &mut self.keys);
            std::mem::swap(values, &mut self.values);
        }
        Ok(())
    }

    /// Sorts by so many of the first digits.
    pub(super) fn sort_in_place(
        &mut self,
        mut keys: DeviceSliceMut<'_, K, B>,
        mut values: DeviceSliceMut<'_, V, B>,
        sorting: Sorting,
        digits: usize,
    ) -> Result<()> {
        for word in (0..digits.div_ceil(WORD)).rev() {
            let first = digits::of_word::<K>(word).saturating_sub((digits - word * WORD) as u32);
            if self.sort(keys.slice_mut(..), values.slice_mut(..), sorting, (word, first))? {
                copy(self.keys.slice(..), keys.slice_mut(..))?;
                if size_of::<V>() > 0 {
                    copy(self.values.slice(..), values.slice_mut(..))?;
                }
            }
        }
        Ok(())
    }

    /// Sorts by a word, from one of its digits up, and gives whether the result is in this space.
    fn sort(
        &mut self,
        keys: DeviceSliceMut<'_, K, B>,
        values: DeviceSliceMut<'_, V, B>,
        sorting: Sorting,
        from: (usize, u32),
    ) -> Result<bool> {
        match const { size_of::<K>() <= size_of::<u32>() } {
            true => self.sort_by_codes::<u32>(keys, values, sorting, from),
            false => self.sort_by_codes::<u64>(keys, values, sorting, from),
        }
    }

    fn sort_by_codes<U: Integer>(
        &mut self,
        mut keys: DeviceSliceMut<'_, K, B>,
        mut values: DeviceSliceMut<'_, V, B>,
        sorting: Sorting,
        (word, first): (usize, u32),
    ) -> Result<bool> {
        let Self { status, tiling, .. } = self;
        let (device, len) = (keys.device(), self.keys.len());
        same_len(len, "keys", keys.slice(..).checked_len()?)?;
        same_len(len, "values", values.slice(..).checked_len()?)?;
        let mut coding = Coding::of::<K>(sorting.descending, word);
        let end = sorting.digits.min(digits::of_word::<K>(word) as usize) as u32;
        if tiling.threads == 1
            && (1..=tuning::TILES_SORTED_ALONE * tiling.size()).contains(&len)
            && first < end
        {
            let (shape, other) =
                (Const((coding, (first, end))), (&mut self.keys, &mut self.values));
            let launch = alone::sort_alone::<K, V, U>(keys, values, other.0, other.1, shape);
            return tiling.launch(launch, device, 1).map(|()| false);
        }
        let (passes, local) = plan::<K, V, U, B>(
            keys.slice(..),
            status,
            *tiling,
            (sorting, &mut coding),
            first..end,
        )?;
        let cuts = local.map(|local| device.scratch(local.cuts(len))).transpose()?;
        let mut from = (keys.slice_mut(..), values.slice_mut(..));
        let mut to = (self.keys.slice_mut(..), self.values.slice_mut(..));
        for &Pass { digit, tiling, zeros } in &passes {
            for tiling in tiling.phases(device.capabilities(), len) {
                let (keys, values, shape) =
                    (from.0.slice(..), from.1.slice(..), Const((coding, tiling)));
                // SAFETY: all four have `len` elements, and the launch has the shared memory.
                let sort = unsafe {
                    pass::sort_pass::<K, V, U>(
                        keys,
                        values,
                        &mut to.0,
                        &mut to.1,
                        &mut *status,
                        ([passes[0].digit, digit], zeros),
                        shape,
                    )
                };
                tiling.launch_with(sort, device, len, pass::shared_bytes::<K, V>(tiling))?;
            }
            std::mem::swap(&mut from, &mut to);
        }
        let is_in_space = passes.len() % 2 == 1;
        if const { size_of::<K>() <= WORD }
            && let Some((local, mut cuts)) = local.zip(cuts)
        {
            let both = if is_in_space { [to, from] } else { [from, to] };
            // SAFETY: all four have `len` elements, and the passes have put the runs in order.
            unsafe { local.finish::<K, V, U, B>(both, (coding, is_in_space), &mut cuts)? };
            return Ok(false);
        }
        Ok(is_in_space)
    }
}

/// Counts these `digits` of the keys in the `status`, and gives the passes that sort by them, with what follows those.
fn plan<K: Element, V: Element, U: Integer, B: Backend>(
    keys: DeviceSlice<'_, K, B>,
    status: &mut DeviceVec<u64, B>,
    tiling: Tiling,
    (sorting, coding): (Sorting, &mut Coding),
    digits: Range<u32>,
) -> Result<(Vec<Pass>, Option<LocalSort>)> {
    let (device, len) = (keys.device(), keys.checked_len()?);
    let capabilities = device.capabilities();
    status.fill(0)?;
    let counting = histogram::tiling(capabilities, size_of::<K>(), len);
    let shape = Const((*coding, digits.start, counting));
    counting.launch(histogram::count_digits::<K, U>(keys, &mut *status, shape), device, len)?;

    let is_long = digits.len() > tuning::MOST_UNGUESSED_DIGITS;
    let least = if is_long { tuning::LONG_KEYS_WORTH_A_WAIT } else { tuning::WORTH_A_WAIT };
    if device.is_recording() || (capabilities.queues && !(sorting.may_wait && len >= least)) {
        return Ok((plan::blind(digits, tiling, *coding), None));
    }
    let of_repeats = status::repeats::<K>();
    let bytes = size_of::<K>() + size_of::<V>();
    let tilings = |coding| local::tilings(capabilities, bytes, local::has_origins::<V>(coding));
    let is_sampled = const { size_of::<K>() <= WORD }
        && tiling.threads > 1
        && sorting.may_wait
        && digits.len() > tuning::LEAST_SPARED_DIGITS
        && u32::try_from(len).is_ok()
        && !tilings(*coding).is_empty();
    if is_sampled {
        repeats::count::<K, U, B>(keys, *coding, status.slice_mut(of_repeats.clone()))?;
    }
    let counts = status.slice(..of_repeats.end).to_vec()?;
    let totals = Totals { len, counts: &counts[..status::totals::<K>()] };
    coding.narrow(&totals.counts[totals.counts.len() - RADIX..]);
    let mut passes = totals.passes(digits, tiling);
    let repeats = Repeats { len, counts: &counts[of_repeats] };
    let local = is_sampled.then(|| totals.spare(&mut passes, repeats, &tilings(*coding)));
    Ok((passes, local.flatten()))
}
