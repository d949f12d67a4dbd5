//! The CUDA backend beside CUB, Thrust and CUDA C++, on 2^28 elements or `WARPSAFE_BENCH_LEN`.
//!
//! ```text
//! cargo bench --bench gpu                  # every row
//! cargo bench --bench gpu -- Sort Memory   # rows with one of these in the name
//! ```
//!
//! It needs a GPU with 16 GB, and nvcc on the path or in `NVCC`, or else a compiled peer in
//! `WARPSAFE_BENCH_PEER`. The executable needs no file beside it.

#[path = "../common/mod.rs"]
mod common;
mod costs;
#[path = "../cub/mod.rs"]
mod cub;
#[path = "../peer/mod.rs"]
mod peer;
mod ratios;
mod rows;
mod work;

use std::env;

use common::Result;
use warpsafe::{AnyBackend, Cuda, Device};

fn main() {
    common::or_exit(run().map_err(|error| format!("the GPU benchmark stopped: {error}").into()));
}

fn run() -> Result {
    let device = Device::new(AnyBackend::new(Cuda::new()?));
    if let Ok(call) = env::var(costs::FIRST_CALL_VARIABLE) {
        return costs::report_first_call(device, &call);
    }
    // Cargo adds `--bench`.
    let words: Vec<String> = env::args().skip(1).filter(|word| word != "--bench").collect();
    let wanted = |name: &str| words.is_empty() || words.iter().any(|word| name.contains(word));

    let len = common::len(1 << 28)?;
    let mut rows = rows::all(len);
    rows.retain(|row| wanted(&row.name));
    println!("{}", device.capabilities().name);
    let count = ratios::print(&device, &rows)?
        + costs::print_memory(&device, len, &wanted)?
        + costs::print_first_calls(&wanted)?;
    match count {
        0 => Err(format!("no row has any of {words:?} in its name").into()),
        _ => Ok(()),
    }
}

/// A length as the tables show it.
fn size(len: usize) -> String {
    match len {
        _ if len >= 1 << 10 && len.is_power_of_two() => format!("2^{}", len.ilog2()),
        _ if len >= 1000 && len == 10usize.pow(len.ilog10()) => format!("10^{}", len.ilog10()),
        _ => len.to_string(),
    }
}
