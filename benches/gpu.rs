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

use std::time::Duration;

use common::{Comparisons, Result, Sample, ours::Ours};
use warpsafe::{AnyBackend, Cuda, prelude::*};

type Work = fn(&Ours, u64) -> Result<Sample>;

/// The name in the table, our side, the peer's name, and the request that it takes.
const WORK: [(&str, Work, &str, &str); 6] = [
    ("copy u32", copy, "cudaMemcpyAsync", "copy"),
    ("sum u32", Ours::sum, "CUB", "sum"),
    ("scan u32", Ours::scan, "CUB", "scan"),
    ("sort u32", Ours::sort::<u32>, "CUB", "sort"),
    ("sort u32 pairs", sort_pairs, "CUB", "sort_pairs"),
    ("sort u64", Ours::sort::<u64>, "CUB", "sort_u64"),
];

fn main() {
    common::or_exit(
        run().map_err(|error| format!("the GPU benchmark did not run: {error}").into()),
    );
}

fn run() -> Result {
    let len = common::len(1 << 28)?;
    let ours = Ours { device: Device::new(AnyBackend::new(Cuda::new()?)), len };
    let mut peer = cub::Peer::start()?;

    let mut table = Comparisons::new(len, 15, Duration::from_secs(1));
    for (name, work, peer_name, request) in WORK {
        table.compare(name, |n| work(&ours, n), peer_name, |n| peer.ask(request, len, n));
        ours.device.trim();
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

fn sort_pairs(ours: &Ours, iterations: u64) -> Result<Sample> {
    let mut pairs = (ours.device.scratch::<u32>(ours.len)?, ours.device.scratch(ours.len)?);
    let time = ours.time(
        iterations,
        &mut pairs,
        |(keys, values)| ours.write_keys(keys).and(ours.write(values, |i| i.cast::<u32>())),
        |(keys, values)| keys.sort_by_key(values),
    )?;
    Ok(Sample { time, checksum: ours.checksum(&pairs.0)?.wrapping_add(ours.checksum(&pairs.1)?) })
}
