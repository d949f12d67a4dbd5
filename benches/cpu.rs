//! The CPU backend beside rayon and a plain loop, on 2^25 `u32` or `WARPSAFE_BENCH_LEN`.
//!
//! ```text
//! cargo bench --bench cpu
//! ```

mod common;

use std::{hint::black_box, time::Duration};

use common::{
    Comparisons, Result, Sample,
    ours::{Ours, key},
    time,
};
use rayon::prelude::*;
use warpsafe::{AnyBackend, Cpu, Device};

fn main() {
    common::or_exit(run());
}

fn run() -> Result {
    let len = common::len(1 << 25)?;
    let ours = Ours { device: Device::new(AnyBackend::new(Cpu::new()?)), len };
    let input: Vec<u32> = (0..len).map(|i| key(i) as u32).collect();
    let mut output = input.clone();

    let mut table = Comparisons::new(len, 10, Duration::from_secs(3));
    table.compare("sum u32", |n| ours.sum(n), "rayon", |n| sum(n, &input));
    table.compare("scan u32", |n| ours.scan(n), "plain loop", |n| scan(n, &input, &mut output));
    let peer = |n| sort(n, &input, &mut output);
    table.compare("sort u32", |n| ours.sort::<u32>(n), "rayon par_sort_unstable", peer);
    table.finish(&ours.device.capabilities().name);
    Ok(())
}

fn sum(iterations: u64, input: &[u32]) -> Result<Sample> {
    let mut sum = 0;
    let work = |sum: &mut u32| {
        *sum = black_box(black_box(input).par_iter().copied().reduce(|| 0, u32::wrapping_add));
        Ok(())
    };
    let time = time(iterations, &mut sum, |_| Ok(()), work)?;
    Ok(Sample { time, checksum: sum.into() })
}

fn scan(iterations: u64, input: &[u32], output: &mut Vec<u32>) -> Result<Sample> {
    let work = |output: &mut Vec<u32>| {
        let mut total = 0u32;
        for (sum, &value) in black_box(output).iter_mut().zip(black_box(input)) {
            total = total.wrapping_add(value);
            *sum = total;
        }
        Ok(())
    };
    let time = time(iterations, output, |_| Ok(()), work)?;
    Ok(Sample { time, checksum: checksum(output) })
}

fn sort(iterations: u64, input: &[u32], keys: &mut Vec<u32>) -> Result<Sample> {
    let restore = |keys: &mut Vec<u32>| {
        keys.copy_from_slice(input);
        Ok(())
    };
    let time = time(iterations, keys, restore, |keys| {
        keys.par_sort_unstable();
        Ok(())
    })?;
    Ok(Sample { time, checksum: checksum(keys) })
}

fn checksum(output: &[u32]) -> u64 {
    output.iter().zip(1u64..).fold(0, |sum, (&value, i)| sum.wrapping_add(u64::from(value) * i))
}
