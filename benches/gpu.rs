//! The CUDA backend beside CUB, on 2^28 elements or `WARPSAFE_BENCH_LEN`. It needs a GPU with
//! 12 GB, and nvcc on the path or in `NVCC`.
//!
//! ```text
//! cargo bench --features cuda --bench gpu
//! ```
//!
//! The executable needs no file beside it. Without cargo, run it with `--bench`.

mod common;
mod cub;
mod peer;

use std::time::Duration;

use common::{
    Comparisons, Result, Sample,
    ours::{Ours, key},
};
use warpsafe::{AnyBackend, Cuda, prelude::*};

type Work = fn(&Ours, u64) -> Result<Sample>;

/// The name in the table, our side, the peer's name, and the request that it takes.
const WORK: [(&str, Work, &str, &str); 10] = [
    ("copy u32", copy, "cudaMemcpyAsync", "copy"),
    ("transform u32", transform, "cudaMemcpyAsync", "copy"),
    ("sum u32", Ours::sum, "CUB", "sum"),
    ("scan u32", Ours::scan, "CUB", "scan"),
    ("filter half of u32", filter, "CUB", "filter"),
    ("zip, map and sum u32", dot, "Thrust", "dot"),
    ("sort u32", Ours::sort::<u32>, "CUB", "sort"),
    ("sort u32 below 2^16", sort_small_keys, "CUB", "sort_small"),
    ("sort u32 pairs", sort_pairs, "CUB", "sort_pairs"),
    ("sort u64", Ours::sort::<u64>, "CUB", "sort_u64"),
];

/// The length that stands for segments of very different lengths.
const PARETO: usize = 0;

fn main() {
    common::or_exit(
        run().map_err(|error| format!("the GPU benchmark did not run: {error}").into()),
    );
}

fn run() -> Result {
    let len = common::len(1 << 28)?;
    let ours = Ours { device: Device::new(AnyBackend::new(Cuda::new()?)), len };
    let mut peer = cub::start()?;

    let mut table = Comparisons::new(len, 15, Duration::from_secs(1));
    for (name, work, peer_name, request) in WORK {
        table.compare(name, |n| work(&ours, n), peer_name, |n| peer.ask(request, len, n));
        ours.device.trim();
    }
    let ours = Ours { len: len.div_ceil(4), ..ours };
    let mut ask = |request: &str, n| peer.ask(request, ours.len, n);
    table.compare("a quarter: sum f32", |n| sum_floats(&ours, n), "CUB", |n| ask("sum_f32", n));
    for length in [10, 100, 10_000, 1 << 22, PARETO] {
        let lengths = if length == PARETO { "Pareto lengths".into() } else { length.to_string() };
        let (name, request) =
            (format!("a quarter: f32 in segments of {lengths}"), format!("segments_{length}"));
        table.compare(&name, |n| segments(&ours, length, n), "CUB", |n| ask(&request, n));
    }
    table.finish(&ours.device.capabilities().name);
    Ok(())
}

/// The ceiling that memory bandwidth sets.
fn copy(ours: &Ours, iterations: u64) -> Result<Sample> {
    let (input, mut output) = (ours.keys::<u32>()?, ours.device.zeros(ours.len)?);
    let work = |output: &mut DeviceVec<u32>| output.slice_mut(..).copy_from(input.slice(..));
    let time = ours.time(iterations, &mut output, |_| Ok(()), work)?;
    Ok(Sample { time, checksum: ours.checksum(&output)? })
}

/// Its arithmetic changes nothing, so that it has the copy's checksum, but no compiler can know:
/// the numbers are arguments of the launch.
fn transform(ours: &Ours, iterations: u64) -> Result<Sample> {
    let (input, mut output) = (ours.keys::<u32>()?, ours.device.zeros(ours.len)?);
    let (scale, shift) = (1, 0);
    let work = |output: &mut DeviceVec<u32>| output.assign(input.map(|x| x * scale + shift));
    let time = ours.time(iterations, &mut output, |_| Ok(()), work)?;
    Ok(Sample { time, checksum: ours.checksum(&output)? })
}

fn filter(ours: &Ours, iterations: u64) -> Result<Sample> {
    let input = ours.keys::<u32>()?;
    ours.time_new_vector(iterations, || input.filter(op!(|x| x % 2 == 0)))
}

fn dot(ours: &Ours, iterations: u64) -> Result<Sample> {
    let (keys, indices) = (ours.keys::<u32>()?, ours.device.counting(0, ours.len).to_device_vec()?);
    let mut total = 0;
    let work =
        |total: &mut u32| keys.zip(&indices).map(op!(|(a, b)| a * b)).sum().map(|sum| *total = sum);
    let time = ours.time(iterations, &mut total, |_| Ok(()), work)?;
    Ok(Sample { time, checksum: total.into() })
}

/// One element in 256 is a one, so that the sum is exact however it is grouped.
fn sum_floats(ours: &Ours, iterations: u64) -> Result<Sample> {
    let rare_ones = ours.device.generate(ours.len, op!(|i| (key(i) & 255 == 0) as u32 as f32));
    let (values, mut total) = (rare_ones.to_device_vec()?, 0.0);
    let work = |total: &mut f32| values.sum().map(|sum| *total = sum);
    let time = ours.time(iterations, &mut total, |_| Ok(()), work)?;
    Ok(Sample { time, checksum: total as u64 })
}

fn segments(ours: &Ours, length: usize, iterations: u64) -> Result<Sample> {
    let (mut offsets, mut end) = (vec![0], 0);
    while end < ours.len {
        let pareto = || ((1 << 32) / ((key(offsets.len()) >> 32) + 1)).min(1 << 22) as usize;
        end = ours.len.min(end + if length == PARETO { pareto() } else { length });
        offsets.push(end as u32);
    }
    let values = ours.device.generate(ours.len, op!(|i| (key(i) & 1) as f32)).to_device_vec()?;
    let offsets = ours.device.upload(&offsets)?;
    ours.time_new_vector(iterations, || values.segments(&offsets).sum())
}

/// Neither side is told that the high half is zero.
fn sort_small_keys(ours: &Ours, iterations: u64) -> Result<Sample> {
    let (small, mut keys) =
        (ours.device.generate(ours.len, op!(|i| key(i) as u16 as u32)), ours.keys()?);
    let time = ours.time(iterations, &mut keys, |keys| keys.assign(&small), |keys| keys.sort())?;
    Ok(Sample { time, checksum: ours.checksum(&keys)? })
}

fn sort_pairs(ours: &Ours, iterations: u64) -> Result<Sample> {
    let mut pairs = (ours.device.scratch::<u32>(ours.len)?, ours.device.scratch(ours.len)?);
    let time = ours.time(
        iterations,
        &mut pairs,
        |(keys, values)| ours.write_keys(keys).and(values.sequence(0)),
        |(keys, values)| keys.sort_by_key(values),
    )?;
    Ok(Sample { time, checksum: ours.checksum(&pairs.0)?.wrapping_add(ours.checksum(&pairs.1)?) })
}
