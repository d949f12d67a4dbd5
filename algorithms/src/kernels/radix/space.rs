//! The memory of a radix sort, and the launches of its passes.

use warpsafe::{DeviceSliceMut, Result, backend::Capabilities, prelude::*};

use super::{
    Sorting, alone,
    digits::{self, Coding, WORD},
    pass,
    plan::{Pass, Plan},
    status,
    survey::survey,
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
        let tiling = tiling(device.capabilities(), [size_of::<K>(), size_of::<V>()], len);
        Self::with(device.scratch(status::words::<K>(tiling.tiles(len)))?, tiling, len)
    }

    fn with(status: DeviceVec<u64, B>, tiling: Tiling, len: usize) -> Result<Self> {
        let device = status.device();
        Ok(Self { keys: device.scratch(len)?, values: device.scratch(len)?, status, tiling })
    }

    /// Sorts keys of two words if the first digits leave runs that a block can finish, and says whether it did.
    /// If not, it has taken no memory for them.
    pub(super) fn sort_by_runs(
        keys: DeviceSliceMut<'_, K, B>,
        values: DeviceSliceMut<'_, V, B>,
        sorting: Sorting,
    ) -> Result<bool> {
        let (device, len) = (keys.device(), keys.slice(..).checked_len()?);
        let tiling = tiling(device.capabilities(), [size_of::<K>(), size_of::<V>()], len);
        let mut status = device.scratch(status::words::<K>(tiling.tiles(len)))?;
        let digits = (Coding::of::<K>(sorting.descending, 0), 0..digits::of_word::<K>(0));
        let plan = survey::<K, V, u64, B>(keys.slice(..), (&mut status, tiling), sorting, digits)?;
        if plan.local.is_none() {
            return Ok(false);
        }
        Self::with(status, tiling, len)?.follow::<u64>(keys, values, plan).map(|_| true)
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
        keys: DeviceSliceMut<'_, K, B>,
        values: DeviceSliceMut<'_, V, B>,
        sorting: Sorting,
        (word, first): (usize, u32),
    ) -> Result<bool> {
        let (device, len, tiling) = (keys.device(), self.keys.len(), self.tiling);
        same_len(len, "keys", keys.slice(..).checked_len()?)?;
        same_len(len, "values", values.slice(..).checked_len()?)?;
        let coding = Coding::of::<K>(sorting.descending, word);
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
        let status = (&mut self.status, tiling);
        let plan = survey::<K, V, U, B>(keys.slice(..), status, sorting, (coding, first..end))?;
        self.follow::<U>(keys, values, plan)
    }

    /// Launches the plan that a survey of these keys has made, and gives whether the result is in this space.
    fn follow<U: Integer>(
        &mut self,
        mut keys: DeviceSliceMut<'_, K, B>,
        mut values: DeviceSliceMut<'_, V, B>,
        Plan { coding, passes, local }: Plan,
    ) -> Result<bool> {
        let (device, len, status) = (keys.device(), self.keys.len(), &mut self.status);
        same_len(len, "values", values.slice(..).checked_len()?)?;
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
        if const { size_of::<K>() > tuning::LEAST_SPARED_DIGITS }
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

/// The tiling of the passes over `len` keys and values of so many bytes.
fn tiling(device: &Capabilities, [key, value]: [usize; 2], len: usize) -> Tiling {
    let has_room = device.limits.shared_bytes >= tuning::AMPLE_SHARED;
    let are_few_pairs = len < tuning::WORTH_A_WAIT && has_room;
    let tuning = match (key, value) {
        (..=4, 0) if len <= tuning::FEW_KEYS => tuning::SORT_FEW_PASS,
        (..=4, 0) => tuning::SORT_PASS,
        (_, 0) if has_room => tuning::SORT_WIDE_PASS,
        (_, 0) => tuning::SORT_CRAMPED_WIDE_PASS,
        (..=4, ..=4) if are_few_pairs => tuning::SORT_FEW_PAIRS_PASS,
        (..=8, ..=8) if are_few_pairs => tuning::SORT_FEW_WIDE_PAIRS_PASS,
        _ => tuning::SORT_PAIRS_PASS,
    };
    tuning.tiling_for(device, key.max(value), len)
}
