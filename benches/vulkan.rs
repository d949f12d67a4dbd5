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
/// Lampshade refuses to sort twice as many.
const LONGEST_PEER_SORT: usize = 1 << 26;

fn main() {
    common::or_exit(run());
}

fn run() -> Result {
    let (vulkan, len) = (Device::new(AnyBackend::new(Vulkan::new()?)), common::len(1 << 28)?);
    println!("{len} elements on {}\n", vulkan.capabilities().name);
    let cuda = Cuda::new().map(|it| Device::new(AnyBackend::new(it)));
    let cuda = cuda.inspect_err(|error| println!("NOT RUN: beside CUDA: {error}\n")).ok();
    let mut wgpu = Peer::start("wgpu", &mut wgpu_peer())?;

    println!(
        "| Work | Elements | Peer | Peer (µs) | warpsafe (µs) | Ratio |\n|---|--:|---|--:|--:|--:|"
    );
    let rows: [(&str, Work, usize); 3] = [
        ("sum", Ours::sum, len),
        ("scan", Ours::scan, len),
        ("sort", Ours::sort::<u32>, len.min(LONGEST_PEER_SORT)),
    ];
    for (name, work, peer_len) in rows {
        let on =
            |device: &Device, len| median(|| work(&Ours { device: device.clone(), len }, CALLS));
        let compare = |peer: &str, len: usize, (theirs, other): (f64, u64)| -> Result {
            let (ours, checksum) = on(&vulkan, len)?;
            if other != checksum {
                return Err(
                    format!("{name}: our checksum is {checksum}, {peer} has {other}").into()
                );
            }
            println!(
                "| `{name}` | {len} | {peer} | {theirs:.0} | {ours:.0} | {:.2}× |",
                theirs / ours
            );
            Ok(())
        };
        if let Some(cuda) = &cuda {
            compare("CUDA backend", len, on(cuda, len)?)?;
        }
        compare("Lampshade", peer_len, median(|| wgpu.ask(name, peer_len, CALLS))?)?;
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
