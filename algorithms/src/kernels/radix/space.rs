//! The memory of a radix sort, and the launches of its passes.

use std::ops::Range;

use warpsafe::{DeviceSliceMut, Result, prelude::*};

use super::{
    Sorting, alone,
    digits::{self, Coding, RADIX, WORD},
    histogram, pass, status,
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
        status.fill(0)?;

        let counting =
            if len < tuning::WORTH_A_WAIT { tuning::HISTOGRAM } else { tuning::LONG_HISTOGRAM };
        let counting = counting.tiling_for(device.capabilities(), size_of::<K>(), len);
        let count = histogram::count_digits::<K, U>(
            keys.slice(..),
            &mut *status,
            Const((coding, first, counting)),
        );
        counting.launch(count, device, len)?;
        let waits = sorting.may_wait && len >= tuning::WORTH_A_WAIT;
        let has_looked = (waits || !device.capabilities().queues) && !device.is_recording();
        let totals =
            has_looked.then(|| status.slice(..status::totals::<K>()).to_vec()).transpose()?;
        let passes = passes(first..end, *tiling, len, &mut coding, totals);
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
                        (digit, zeros),
                        shape,
                    )
                };
                tiling.launch_with(sort, device, len, pass::shared_bytes::<K, V>(tiling))?;
            }
            std::mem::swap(&mut from, &mut to);
        }
        Ok(passes.len() % 2 == 1)
    }
}

struct Pass {
    digit: u32,
    tiling: Tiling,
    /// Where the totals count the keys that have 0 for this digit and for its pair, if the device is to look.
    zeros: Option<[usize; 2]>,
}

/// The passes over these digits, less those that the `totals` of each digit's values show to be needless.
fn passes(
    digits: Range<u32>,
    tiling: Tiling,
    len: usize,
    coding: &mut Coding,
    totals: Option<Vec<u64>>,
) -> Vec<Pass> {
    let Some(totals) = totals else {
        let zeros_of =
            |digit: u32| digit as usize * RADIX + digits::digit(coding.code(0u64), digit);
        return Vec::from_iter(digits.clone().map(|digit| {
            // Two passes in a row leave the keys where they were, so a device can skip both by itself.
            let other = digits.start + ((digit - digits.start) ^ 1);
            let zeros = (other < digits.end).then(|| [digit, other].map(zeros_of));
            Pass { digit, tiling, zeros }
        }));
    };
    coding.narrow(&totals[totals.len() - RADIX..]);
    Vec::from_iter(digits.filter_map(|digit| {
        let counts = totals[digit as usize * RADIX..][..RADIX].iter();
        let commonest = counts.fold(0, |most, &count| most.max(count as usize));
        // Streams take more of the cache, and help only where neighbours often share a digit.
        let streams = if commonest <= len / tuning::CROWDED_SHARE { 1 } else { tiling.streams };
        // A digit that all keys share moves nothing.
        (commonest < len).then_some(Pass {
            digit,
            tiling: Tiling { streams, ..tiling },
            zeros: None,
        })
    }))
}
