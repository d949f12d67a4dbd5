//! Our side of the rows that only the GPU benchmark has. Inputs are as in `cub/`.

use warpsafe::prelude::*;

use crate::common::{
    Result, Sample,
    ours::{Ours, key},
};

/// The length that stands for segments of very different lengths.
pub(crate) const PARETO: usize = 0;
const BINS: usize = 256;

/// The ceiling that memory bandwidth sets.
pub(crate) fn copy(ours: &Ours, iterations: u64) -> Result<Sample> {
    let (input, mut output) = (ours.keys::<u32>()?, ours.device.zeros(ours.len)?);
    let work = |output: &mut DeviceVec<u32>| output.slice_mut(..).copy_from(input.slice(..));
    let time = ours.time(iterations, &mut output, |_| Ok(()), work)?;
    Ok(Sample { time, checksum: ours.checksum(&output)? })
}

/// Its arithmetic changes nothing, so that it has the copy's checksum, but no compiler can know:
/// the numbers are arguments of the launch.
pub(crate) fn transform(ours: &Ours, iterations: u64) -> Result<Sample> {
    let (input, mut output) = (ours.keys::<u32>()?, ours.device.zeros(ours.len)?);
    let (scale, shift) = (1, 0);
    let work = |output: &mut DeviceVec<u32>| output.assign(input.map(|x| x * scale + shift));
    let time = ours.time(iterations, &mut output, |_| Ok(()), work)?;
    Ok(Sample { time, checksum: ours.checksum(&output)? })
}

pub(crate) fn scan_floats<T: Float>(ours: &Ours, iterations: u64) -> Result<Sample> {
    let ones = ours.device.generate(ours.len, op!(|i| (key(i) & 255 == 0) as u32));
    let input = ones.map(|one| one.cast::<T>()).to_device_vec()?;
    ours.time_new_vector(iterations, || input.inclusive_scan(Sum))
}

pub(crate) fn filter(ours: &Ours, iterations: u64) -> Result<Sample> {
    let input = ours.keys::<u32>()?;
    ours.time_new_vector(iterations, || input.filter(op!(|x| x % 2 == 0)))
}

pub(crate) fn dot(ours: &Ours, iterations: u64) -> Result<Sample> {
    let (keys, indices) = (ours.keys::<u32>()?, ours.device.counting(0, ours.len).to_device_vec()?);
    let mut total = 0;
    let work =
        |total: &mut u32| keys.zip(&indices).map(op!(|(a, b)| a * b)).sum().map(|sum| *total = sum);
    let time = ours.time(iterations, &mut total, |_| Ok(()), work)?;
    Ok(Sample { time, checksum: total.into() })
}

/// One element in 256 is a one, so that the sum is exact however it is grouped.
pub(crate) fn sum_floats(ours: &Ours, iterations: u64) -> Result<Sample> {
    let rare_ones = ours.device.generate(ours.len, op!(|i| (key(i) & 255 == 0) as u32 as f32));
    let (values, mut total) = (rare_ones.to_device_vec()?, 0.0);
    let work = |total: &mut f32| values.sum().map(|sum| *total = sum);
    let time = ours.time(iterations, &mut total, |_| Ok(()), work)?;
    Ok(Sample { time, checksum: total as u64 })
}

pub(crate) fn sort_pairs(ours: &Ours, iterations: u64) -> Result<Sample> {
    let mut pairs = (ours.device.scratch::<u32>(ours.len)?, ours.device.scratch(ours.len)?);
    let time = ours.time(
        iterations,
        &mut pairs,
        |(keys, values)| ours.write_keys(keys).and(values.sequence(0)),
        |(keys, values)| keys.sort_by_key(values),
    )?;
    Ok(Sample { time, checksum: ours.checksum(&pairs.0)?.wrapping_add(ours.checksum(&pairs.1)?) })
}

pub(crate) fn merge_sort(ours: &Ours, iterations: u64) -> Result<Sample> {
    let mut keys = ours.device.scratch::<u32>(ours.len)?;
    let sort = |keys: &mut DeviceVec<u32>| keys.sort_by(op!(|a, b| a < b));
    let time = ours.time(iterations, &mut keys, |keys| ours.write_keys(keys), sort)?;
    Ok(Sample { time, checksum: ours.checksum(&keys)? })
}

pub(crate) fn histogram<T: Integer>(ours: &Ours, iterations: u64) -> Result<Sample> {
    let bytes = ours.device.generate(ours.len, op!(|i| (key(i) as u8).cast::<T>()));
    let values = bytes.to_device_vec()?;
    ours.time_new_vector(iterations, || values.histogram(BINS))
}

pub(crate) fn histogram_even(ours: &Ours, iterations: u64) -> Result<Sample> {
    let fraction = op!(|i| (key(i) & 0xff_ffff) as f32 / 16_777_216.0);
    let values = ours.device.generate(ours.len, fraction).to_device_vec()?;
    ours.time_new_vector(iterations, || values.histogram_even(BINS, 0.0..1.0))
}

/// The runs' lengths vary from 1 to twice the mean.
pub(crate) fn reduce_by_key(ours: &Ours, mean: usize, iterations: u64) -> Result<Sample> {
    let run = op!(|i| ((i + key(i / mean) as usize % mean) / mean) as u32);
    let (keys, values) =
        (ours.device.generate(ours.len, run).to_device_vec()?, ours.keys::<u32>()?);
    let empty = || Ok((ours.device.scratch(0)?, ours.device.scratch(0)?));
    let mut runs = empty()?;
    let time = ours.time(
        iterations,
        &mut runs,
        |runs| empty().map(|empty| *runs = empty),
        |runs| keys.reduce_by_key(&values, |a, b| a + b).map(|new| *runs = new),
    )?;
    Ok(Sample { time, checksum: ours.checksum(&runs.0)?.wrapping_add(ours.checksum(&runs.1)?) })
}

pub(crate) fn segmented_sum(ours: &Ours, length: usize, iterations: u64) -> Result<Sample> {
    let values = ours.device.generate(ours.len, op!(|i| (key(i) & 1) as f32)).to_device_vec()?;
    let offsets = ours.device.upload(&offsets(ours.len, length))?;
    ours.time_new_vector(iterations, || values.segments(&offsets).sum())
}

pub(crate) fn segmented_sort(ours: &Ours, length: usize, iterations: u64) -> Result<Sample> {
    let (keys, offsets) = (ours.keys::<u32>()?, ours.device.upload(&offsets(ours.len, length))?);
    ours.time_new_vector(iterations, || keys.segments(&offsets).sorted())
}

fn offsets(len: usize, length: usize) -> Vec<u32> {
    let (mut offsets, mut end) = (vec![0], 0);
    while end < len {
        let pareto = || ((1 << 32) / ((key(offsets.len()) >> 32) + 1)).min(1 << 22) as usize;
        end = len.min(end + if length == PARETO { pareto() } else { length });
        offsets.push(end as u32);
    }
    offsets
}

pub(crate) fn upload(ours: &Ours, iterations: u64) -> Result<Sample> {
    let host: Vec<u32> = (0..ours.len).map(|i| key(i) as u32).collect();
    ours.time_new_vector(iterations, || ours.device.upload(&host))
}

/// Allocating the `Vec` and the first touch of its pages are timed, and dropping it is not.
pub(crate) fn download(ours: &Ours, iterations: u64) -> Result<Sample> {
    let (keys, mut host) = (ours.keys::<u32>()?, Vec::new());
    let release = |host: &mut Vec<u32>| {
        *host = Vec::new();
        Ok(())
    };
    let time =
        ours.time(iterations, &mut host, release, |host| keys.to_vec().map(|new| *host = new))?;
    let terms = host.iter().zip(1..).map(|(&value, i)| u64::from(value) * i);
    Ok(Sample { time, checksum: terms.fold(0, u64::wrapping_add) })
}
