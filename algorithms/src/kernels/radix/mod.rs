//! Stable radix sort by Onesweep (Adinets and Merrill, 2022): one read to count every digit, and
//! then one pass over the data for each that varies.

pub(crate) mod digits;
mod histogram;
mod in_block;
mod pass;
mod rank;
mod status;
mod write;

use warpsafe::{Comparable, DeviceSliceMut, Result, backend::Capabilities, prelude::*};

use self::digits::{Coding, RADIX};
use super::{
    counting_sort::{self, sort_bytes},
    find::{Found, look_at},
    input::Relation,
    merge::Sorter,
    reverse::reverse_slice,
    transfer::copy,
};
use crate::{check::same_len, size_of, tile::Tiling, tuning};

/// What a sort knows beside its keys.
#[derive(Clone, Copy)]
pub(crate) struct Sorting {
    pub(crate) descending: bool,
    /// Whether it may wait for a queue, to learn which digits vary.
    may_wait: bool,
    /// No key has more digits than this.
    digits: usize,
}

impl Sorting {
    pub(crate) fn new(descending: bool) -> Self {
        Self { descending, may_wait: true, digits: usize::MAX }
    }

    /// For a call that waits for something else, and so has no wait left.
    pub(crate) fn without_a_wait(self) -> Self {
        Self { may_wait: false, ..self }
    }

    /// Of unsigned keys that are all below `bound`, whose digits need no wait to be known.
    pub(crate) fn below(bound: usize) -> Self {
        let bits = usize::BITS - bound.saturating_sub(1).leading_zeros();
        Self { digits: bits.div_ceil(digits::BITS) as usize, ..Self::new(false).without_a_wait() }
    }
}

/// Sorts keys of up to eight bytes, and as many values. It allocates before it moves anything.
pub(crate) fn radix_sort<K: Comparable, V: Element, B: Backend>(
    mut keys: DeviceSliceMut<'_, K, B>,
    mut values: DeviceSliceMut<'_, V, B>,
    sorting @ Sorting { descending, .. }: Sorting,
) -> Result<()> {
    let (len, passes) = (keys.slice(..).checked_len()?, K::LAYOUT.used_bytes());
    same_len(len, "values", values.slice(..).checked_len()?)?;
    keys.device().check_owns("values", values.slice(..))?;
    let less: Relation<'_, K> = &|a, b| if descending { b.precedes(a) } else { a.precedes(b) };
    if len < 2 || passes == 0 {
        return Ok(());
    }
    let counts = counting_sort::serves::<K, V>(len);
    let sorter = Sorter::of_pairs::<K, V, B>(keys.device(), len).filter(|_| !counts);
    // Merging does not take longer for more digits.
    let is_merged = sorter.is_some() && passes > tuning::PASSES_BEFORE_MERGING;
    if !is_merged && let Some(tiling) = in_block::tiling::<K, V>(keys.device().capabilities(), len)
    {
        return in_block::sort(tiling, keys, values, descending);
    } else if sorter.is_none_or(Sorter::is_alone) {
        // Equal keys may change places only if nothing tells them apart.
        match look_at(keys.slice(..), less, size_of::<V>() > 0 || K::LAYOUT.has_floats)? {
            Found::Sorted => return Ok(()),
            Found::Reversed => return reverse_slice(keys).and_then(|()| reverse_slice(values)),
            Found::Unknown => {}
        }
    }
    if let Some(sorter) = sorter {
        return sorter.sort_in_place(keys, values, less);
    } else if const { size_of::<K>() == 1 } && counts {
        return sort_bytes(keys, descending);
    }
    let mut space = RadixSpace::new(keys.device(), len)?;
    if space.sort(keys.slice_mut(..), values.slice_mut(..), sorting)? {
        copy(space.keys.slice(..), keys)?;
        if size_of::<V>() > 0 {
            copy(space.values.slice(..), values)?;
        }
    }
    Ok(())
}

/// Whether one block, which they do not nearly fill, sorts so many pairs in a few passes.
pub(crate) fn is_brief<K: Element, V: Element>(device: &Capabilities, len: usize) -> bool {
    size_of::<K>() <= tuning::PASSES_BEFORE_MERGING
        && in_block::tiling::<K, V>(device, len).is_some_and(|it| len <= it.size() / 4 * 3)
}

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
        if self.sort(keys.slice_mut(..), values.slice_mut(..), Sorting::below(bound))? {
            std::mem::swap(keys, &mut self.keys);
            std::mem::swap(values, &mut self.values);
        }
        Ok(())
    }

    /// Gives whether the result is in this space.
    fn sort(
        &mut self,
        keys: DeviceSliceMut<'_, K, B>,
        values: DeviceSliceMut<'_, V, B>,
        sorting: Sorting,
    ) -> Result<bool> {
        match const { size_of::<K>() <= size_of::<u32>() } {
            true => self.sort_by_codes::<u32>(keys, values, sorting),
            false => self.sort_by_codes::<u64>(keys, values, sorting),
        }
    }

    fn sort_by_codes<U: Integer>(
        &mut self,
        mut keys: DeviceSliceMut<'_, K, B>,
        mut values: DeviceSliceMut<'_, V, B>,
        sorting: Sorting,
    ) -> Result<bool> {
        let Self { status, tiling, .. } = self;
        let (device, len) = (keys.device(), self.keys.len());
        same_len(len, "keys", keys.slice(..).checked_len()?)?;
        same_len(len, "values", values.slice(..).checked_len()?)?;
        status.fill(0)?;

        let counting =
            if len < tuning::WORTH_A_WAIT { tuning::HISTOGRAM } else { tuning::LONG_HISTOGRAM };
        let counting = counting.tiling_for(device.capabilities(), size_of::<K>(), len);
        let mut coding = Coding::of::<K>(sorting.descending);
        let count = histogram::count_digits::<K, U>(
            keys.slice(..),
            &mut *status,
            Const((coding, counting)),
        );
        counting.launch(count, device, len)?;
        let passes = sorting.digits.min(K::LAYOUT.used_bytes()) as u32;
        let mut passes = Vec::from_iter((0..passes).map(|pass| (pass, *tiling)));
        let waits = sorting.may_wait && len >= tuning::WORTH_A_WAIT;
        let has_looked = (waits || !device.capabilities().queues) && !device.is_recording();
        if has_looked {
            let totals = status.slice(..status::totals::<K>()).to_vec()?;
            coding.narrow(&totals[totals.len() - RADIX..]);
            passes.retain_mut(|(pass, tiling)| {
                let counts = totals[*pass as usize * RADIX..][..RADIX].iter();
                let commonest = counts.fold(0, |most, &count| most.max(count as usize));
                // Streams take more of the cache, and help only where neighbours often share a digit.
                if commonest <= len / tuning::CROWDED_SHARE {
                    tiling.streams = 1;
                }
                // A digit that all keys share moves nothing.
                commonest < len
            });
        }
        let mut from = (keys.slice_mut(..), values.slice_mut(..));
        let mut to = (self.keys.slice_mut(..), self.values.slice_mut(..));
        for (number, &(pass, tiling)) in passes.iter().enumerate() {
            // Two passes in a row leave the keys where they were, so a device can skip both by itself.
            let pair = [pass, passes.get(number ^ 1).map_or(pass, |other| other.0)];
            let zeros =
                pair.map(|pass| pass as usize * RADIX + digits::digit(coding.code(0u64), pass));
            let zeros = Some(zeros).filter(|_| !has_looked && pair[0] != pair[1]);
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
                        (pass, zeros),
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
