//! The Vulkan backend beside the CUDA backend and beside Lampshade on wgpu, on 2^28 elements or
//! `WARPSAFE_BENCH_LEN`. Cargo builds that peer, unless `WARPSAFE_BENCH_PEER` names it.
//!
//! ```text
//! cargo bench --features vulkan --bench vulkan
//! ```

mod common;
mod peer;

use std::{env, process::Command};

use common::{Result, Sample, ours::Ours};
use peer::Peer;
use warpsafe::{AnyBackend, Cuda, Device, Vulkan};

type Work = fn(&Ours, u64) -> Result<Sample>;

/// A time is the median of so many samples, each the mean of so many calls.
const SAMPLES: usize = 5;
const CALLS: u64 = 10;

fn main() {
    common::or_exit(run());
}

fn run() -> Result {
    let (vulkan, len) = (Device::new(AnyBackend::new(Vulkan::new()?)), common::len(1 << 28)?);
    println!("{len} elements on {}\n", vulkan.capabilities().name);
    let vulkan = Ours { device: vulkan, len };
    let cuda = Cuda::new().map(|it| Ours { device: Device::new(AnyBackend::new(it)), len });
    let cuda = cuda.inspect_err(|error| println!("NOT RUN: beside CUDA: {error}\n")).ok();
    let mut wgpu = Peer::start("wgpu", &mut wgpu_peer())?;

    println!("| Work | Peer | Peer (µs) | warpsafe (µs) | Ratio |\n|---|---|--:|--:|--:|");
    let rows: [(&str, Work); 3] =
        [("sum", Ours::sum), ("scan", Ours::scan), ("sort", Ours::sort::<u32>)];
    for (name, work) in rows {
        let (ours, checksum) = median(|| work(&vulkan, CALLS))?;
        let on_cuda = cuda.as_ref().map(|cuda| ("CUDA backend", median(|| work(cuda, CALLS))));
        let on_wgpu = ("Lampshade", median(|| wgpu.ask(name, len, CALLS)));
        for (peer, result) in on_cuda.into_iter().chain([on_wgpu]) {
            let (theirs, other) = result?;
            if other != checksum {
                return Err(
                    format!("{name}: our checksum is {checksum}, {peer} has {other}").into()
                );
            }
            println!("| `{name}` | {peer} | {theirs:.0} | {ours:.0} | {:.2}× |", theirs / ours);
        }
    }
    Ok(())
}

fn wgpu_peer() -> Command {
    env::var_os(common::PEER_VARIABLE).map(Command::new).unwrap_or_else(|| {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/wgpu"));
        cargo.args(["run", "--release", "--locked", "--target-dir", env!("CARGO_TARGET_TMPDIR")]);
        cargo
    })
}

/// The µs of a call, and a checksum.
fn median(mut sample: impl FnMut() -> Result<Sample>) -> Result<(f64, u64)> {
    let mut samples = (0..SAMPLES).map(|_| sample()).collect::<Result<Vec<_>>>()?;
    let Sample { time, checksum } = samples.select_nth_unstable_by_key(SAMPLES / 2, |it| it.time).1;
    Ok((time.as_secs_f64() * 1e6 / CALLS as f64, *checksum))
}
