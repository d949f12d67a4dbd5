//! Our side of each comparison, on any device. Inputs, checksums and what is timed are as
//! `cub/peer.cu` describes them.

use std::time::Duration;

use warpsafe::prelude::*;

use super::{Result, Sample};

const THREADS: usize = 256;
/// The elements that one thread adds to a checksum.
const CHUNK: usize = 32;

/// Element `i` of every input, before it is cut to its width.
#[device_fn]
pub(crate) fn key(i: usize) -> u64 {
    let z = (i as u64 + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let z = (z ^ (z >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let z = (z ^ (z >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    z ^ (z >> 31)
}

#[kernel]
fn tabulate<T: Element>(t: Thread, out: &mut [T], f: impl Fn(usize) -> T) {
    if t.global_index() < out.len() {
        out[t.global_index()] = f(t.global_index());
    }
}

#[kernel]
fn weigh_chunks<T: Number>(t: Thread, output: &[T], sums: &mut [u64]) {
    let chunk = t.global_index();
    if chunk < sums.len() {
        let mut sum = 0u64;
        for i in chunk * CHUNK..output.len().min((chunk + 1) * CHUNK) {
            sum += output[i].cast::<u64>() * (i as u64 + 1);
        }
        sums[chunk] = sum;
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
        let (input, mut output) = (self.keys::<u32>()?, self.device.scratch(0)?);
        // The last output goes back to the pool first, so each call writes the same buffer.
        let time = self.time(
            iterations,
            &mut output,
            |output| self.device.scratch(0).map(|empty| *output = empty),
            |output| input.inclusive_scan(Sum).map(|sums| *output = sums),
        )?;
        Ok(Sample { time, checksum: self.checksum(&output)? })
    }

    pub(crate) fn sort<K: SortKey>(&self, iterations: u64) -> Result<Sample> {
        let mut keys = self.device.scratch::<K>(self.len)?;
        let time = self.time(iterations, &mut keys, |it| self.write_keys(it), |it| it.sort())?;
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
        self.write(keys, op!(|i: usize| key(i).cast::<K>()))
    }

    pub(crate) fn write<T: Element>(
        &self,
        out: &mut DeviceVec<T>,
        f: impl Fn(Val<usize>) -> Val<T>,
    ) -> warpsafe::Result<()> {
        tabulate(out, f).launch(&self.device, Grid::covering(self.len, THREADS))
    }

    pub(crate) fn checksum<T: Number>(&self, output: &DeviceVec<T>) -> warpsafe::Result<u64> {
        let mut sums = self.device.scratch(self.len.div_ceil(CHUNK))?;
        let grid = Grid::covering(sums.len(), THREADS);
        weigh_chunks(output, &mut sums).launch(&self.device, grid)?;
        sums.sum()
    }
}
