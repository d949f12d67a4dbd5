//! The Vulkan backend beside the default device, which is CUDA on an NVIDIA GPU, on 2^28 elements or
//! `WARPSAFE_BENCH_LEN`.
//!
//! ```text
//! WARPSAFE_BACKEND=cuda cargo bench --features vulkan --bench vulkan
//! ```

mod common;

use std::time::Duration;

use common::{Comparisons, Result, Sample, ours::Ours};
use warpsafe::{AnyBackend, Device, Vulkan};

type Work = fn(&Ours, u64) -> Result<Sample>;

fn main() {
    common::or_exit(run());
}

fn run() -> Result {
    let (vulkan, len) = match Vulkan::new() {
        Ok(vulkan) => (Device::new(AnyBackend::new(vulkan)), common::len(1 << 28)?),
        Err(error) => {
            println!("NOT RUN: {error}");
            return Ok(());
        }
    };
    let [ours, peer] = [vulkan, warpsafe::default_device()?].map(|device| Ours { device, len });
    let mut table = Comparisons::new(len, 10, Duration::from_secs(2));
    let rows: [(&str, Work); 3] = [
        ("Sum of u32", Ours::sum),
        ("Scan of u32", Ours::scan),
        ("Sort of u32", Ours::sort::<u32>),
    ];
    for (name, work) in rows {
        table.compare(
            name,
            |n| work(&ours, n),
            &peer.device.capabilities().name,
            |n| work(&peer, n),
        );
    }
    table.finish(&ours.device.capabilities().name);
    Ok(())
}
