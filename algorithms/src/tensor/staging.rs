//! Brings many single values into a kept order in two steps, each of which stays in the caches.
//!
//! The order is cut into *bins* of equal length. The values first go to their bins as they come, which writes
//! only a few places at a time. Each bin is then gathered into its order, in the room of the bin before it.

use warpsafe::{DeviceSliceMut, Random, Result, prelude::*};

use crate::{
    kernels::{
        radix::{Sorting, radix_sort},
        transfer::transfer,
    },
    prelude::*,
    size_of,
    tuning::{LEAST_STAGED_BINS, STAGED_BIN_BYTES, STRAY_RUN, STRAY_SHARE},
    view::input,
};

pub(super) struct Staging<T, B> {
    /// The length of a bin.
    bin: usize,
    /// Where each entry's value goes among the bins.
    places: DeviceVec<u32, B>,
    /// The bins, after room for one more. In the end it starts with the values in their order.
    pub(super) values: DeviceVec<T, B>,
}

impl<T: Element, B: Backend> Staging<T, B> {
    fn bin(len: usize) -> usize {
        (STAGED_BIN_BYTES / size_of::<T>()).max(len.div_ceil(1 << u8::BITS))
    }

    /// If the entries that have these keys are enough for bins, it counts those that belong before an
    /// entry one or two bins earlier. The distance varies, as keys may have a period. It does not wait.
    pub(super) fn strays(
        keys: impl View<Item = usize, Backend = B>,
    ) -> Result<Option<DeviceVec<usize, B>>> {
        let len = keys.checked_len()?;
        let bin = Self::bin(len);
        if len / bin < LEAST_STAGED_BINS {
            return Ok(None);
        }
        let earlier = op!(|at: usize| {
            let run = at - at % STRAY_RUN;
            at - Random::mix(run as u64) as usize % (run.min(bin) + 1)
        });
        let earlier = (&keys).gather(keys.device().generate(len - bin, earlier));
        let (pairs, mut count) = (earlier.zip((&keys).slice(bin..)), keys.device().mailbox(1)?);
        pairs.map(op!(|(earlier, own)| usize::from(own < earlier))).sum_into(&mut count)?;
        Ok(Some(count))
    }

    /// If it pays for so many [`strays`](Self::strays) among the entries that have these `numbers` in the
    /// order, it replaces each number by the value's place in its bin. It does not wait.
    pub(super) fn new(numbers: &mut DeviceVec<u32, B>, strays: usize) -> Result<Option<Self>> {
        let (device, len) = (numbers.device().clone(), numbers.len());
        let bin = Self::bin(len);
        if strays < (len - bin) / STRAY_SHARE {
            return Ok(None);
        }
        let (mut bins, mut binned) =
            (device.scratch::<u8>(len)?, device.counting(0u32, len).to_device_vec()?);
        permute(device.generate(len, op!(|at| (at / bin) as u8)), numbers, bins.slice_mut(..))?;
        radix_sort(bins.slice_mut(..), binned.slice_mut(..), Sorting::below(len.div_ceil(bin)))?;
        let mut places = device.scratch(len)?;
        permute(device.counting(0u32, len), &binned, places.slice_mut(..))?;
        drop((bins, binned));
        numbers.update(op!(|number| places[number as usize] % bin as u32))?;
        Ok(Some(Self { bin, places, values: device.scratch(bin + len)? }))
    }

    pub(super) fn bytes(&self) -> usize {
        self.places.len() * size_of::<u32>() + self.values.len() * size_of::<T>()
    }

    /// Takes the value of each entry, given what became of the `numbers`. It does not wait.
    pub(super) fn fill(
        &mut self,
        values: impl View<Item = T, Backend = B>,
        numbers: &DeviceVec<u32, B>,
    ) -> Result<()> {
        self.values.clear_fault();
        let (bin, len) = (self.bin, self.places.len());
        permute(values, &self.places, self.values.slice_mut(bin..))?;
        for start in (0..len).step_by(bin) {
            let (end, (mut sorted, later)) =
                (len.min(start + bin), self.values.split_at_mut(start + bin));
            sorted
                .slice_mut(start..end)
                .assign(later.slice(..).gather(numbers.slice(start..end)))?;
        }
        Ok(())
    }
}

/// Writes each value to its place, all of which differ. Unlike a `scatter`, it does not wait for a check.
fn permute<T: Element, B: Backend>(
    values: impl View<Item = T, Backend = B>,
    places: &DeviceVec<u32, B>,
    out: DeviceSliceMut<'_, T, B>,
) -> Result<()> {
    let (len, pairs) = (out.slice(..).checked_len()?, places.zip(values));
    // SAFETY: the place is checked, and the slice is borrowed exclusively.
    let store =
        |place: Val<usize>, value| unsafe { out.traced_store(place.checked_index(len), value) };
    let put = op!(|_: usize, (place, value): (u32, T)| (store)(place as usize, value));
    transfer(input!(&pairs), &put, None)
}
