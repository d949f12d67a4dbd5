//! Our side of each comparison, on any device. Inputs, checksums and what is timed are as
//! `cub/peer.cuh` describes them.

use std::time::Duration;

use warpsafe::prelude::*;

use super::{Result, Sample};

/// Element `i` of every input, before it is cut to its width.
#[device_fn]
pub(crate) fn key(i: usize) -> u64 {
    let z = (i as u64 + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let z = (z ^ (z >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let z = (z ^ (z >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    z ^ (z >> 31)
}

/// How the `u32` keys of a sort are spread.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Keys {
    Uniform,
    /// Ascending in even steps over the whole range.
    Sorted,
    Equal,
    /// The AND of four uniform keys, so that one bit in 16 is set.
    Skewed,
    /// Uniform below 2^16.
    Small,
}

impl Keys {
    /// The four spreads over all 32 bits.
    pub(crate) const SPREADS: [Self; 4] = [Self::Uniform, Self::Sorted, Self::Equal, Self::Skewed];

    pub(crate) fn name(self) -> &'static str {
        ["uniform", "sorted", "all-equal", "skewed", "small"][self as usize]
    }

    /// Key `i` of `len`.
    pub(crate) fn at(self, i: usize, len: usize) -> u32 {
        spread_key(self as u32, i, len)
    }
}

/// Kernels have no enums, so `keys` is the number of a [`Keys`].
#[device_fn]
fn spread_key(keys: u32, i: usize, len: usize) -> u32 {
    match keys {
        0 => key(i) as u32,
        1 => i as u32 * (u32::MAX / len as u32),
        2 => key(0) as u32,
        3 => {
            let both = key(2 * i) & key(2 * i + 1);
            (both & (both >> 32)) as u32
        }
        _ => key(i) as u16 as u32,
    }
}

/// The work, on vectors of one length.
pub(crate) struct Ours {
    pub(crate) device: Device,
    pub(crate) len: usize,
}

impl Ours {
    pub(crate) fn sum(&self, iterations: u64) -> Result<Sample> {
        let (input, mut sum) = (self.keys::<u32>()?, 0);
        let work = |sum: &mut u32| input.sum().map(|total| *sum = total);
        let time = self.time(iterations, &mut sum, |_| Ok(()), work)?;
        Ok(Sample { time, checksum: sum.into() })
    }

    pub(crate) fn scan(&self, iterations: u64) -> Result<Sample> {
        let input = self.keys::<u32>()?;
        self.time_new_vector(iterations, || input.inclusive_scan(Sum))
    }

    pub(crate) fn time_new_vector<T: Number>(
        &self,
        iterations: u64,
        work: impl Fn() -> warpsafe::Result<DeviceVec<T>>,
    ) -> Result<Sample> {
        let mut output = self.device.scratch(0)?;
        // The last output goes back to the pool first, so each call writes the same buffer.
        let time = self.time(
            iterations,
            &mut output,
            |output| self.device.scratch(0).map(|empty| *output = empty),
            |output| work().map(|new| *output = new),
        )?;
        Ok(Sample { time, checksum: self.checksum(&output)? })
    }

    pub(crate) fn sort<K: SortKey>(&self, iterations: u64) -> Result<Sample> {
        let mut keys = self.device.scratch::<K>(self.len)?;
        let time = self.time(iterations, &mut keys, |it| self.write_keys(it), |it| it.sort())?;
        Ok(Sample { time, checksum: self.checksum(&keys)? })
    }

    pub(crate) fn sort_spread(&self, spread: Keys, iterations: u64) -> Result<Sample> {
        let (spread, len, mut keys) = (spread as u32, self.len, self.device.scratch(self.len)?);
        let input = self.device.generate(len, op!(|i| spread_key(spread, i, len)));
        let time = self.time(iterations, &mut keys, |it| it.assign(&input), |it| it.sort())?;
        Ok(Sample { time, checksum: self.checksum(&keys)? })
    }

    /// Times `work` until the device is done with it.
    pub(crate) fn time<S>(
        &self,
        iterations: u64,
        state: &mut S,
        prepare: impl Fn(&mut S) -> warpsafe::Result<()>,
        work: impl Fn(&mut S) -> warpsafe::Result<()>,
    ) -> Result<Duration> {
        let wait = |queued: warpsafe::Result<()>| Ok(queued.and(self.device.synchronize())?);
        super::time(iterations, state, |state| wait(prepare(state)), |state| wait(work(state)))
    }

    pub(crate) fn keys<K: Number>(&self) -> warpsafe::Result<DeviceVec<K>> {
        let mut keys = self.device.scratch(self.len)?;
        self.write_keys(&mut keys)?;
        Ok(keys)
    }

    pub(crate) fn write_keys<K: Number>(&self, keys: &mut DeviceVec<K>) -> warpsafe::Result<()> {
        keys.assign(self.device.generate(self.len, op!(|i| key(i).cast::<K>())))
    }

    pub(crate) fn checksum<T: Number>(&self, output: &DeviceVec<T>) -> warpsafe::Result<u64> {
        output.map(|item| item.cast::<u64>()).dot(self.device.counting(1, output.len()))
    }
}
