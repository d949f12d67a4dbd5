//! The CPU backend beside rayon, voracious, NumPy, PoCL and plain loops, on 2^25 elements or
//! `WARPSAFE_BENCH_LEN`. NumPy is that of `python3`, or of the interpreter that `PYTHON` names.
//!
//! ```text
//! cargo bench --bench cpu                 # every row
//! cargo bench --bench cpu -- 'sum|scan'   # the rows whose names match
//! ```
//!
//! `pocl/mod.rs` says what the rows of users' kernels need.

mod common;
mod peer;
mod pocl;

use std::{
    env,
    hint::black_box,
    process::Command,
    sync::LazyLock,
    time::{Duration, Instant},
};

use common::{
    Comparisons, Result, Sample,
    ours::{Keys, Ours, key},
    time, users,
};
use rayon::prelude::*;
use voracious_radix_sort::RadixSort;
use warpsafe::{AnyBackend, Cpu, prelude::*};

const SAMPLES: usize = 10;
/// The elements of a warm call.
const SMALL_LEN: usize = 1000;

type Side = fn(&Ours, u64) -> Result<Sample>;
type Sort = fn(&mut [u32]);

fn main() {
    common::or_exit(run());
}

fn run() -> Result {
    let (device, len) = (Device::new(AnyBackend::new(Cpu::new()?)), common::len(1 << 25)?);
    let name =
        format!("{} with {} threads", device.capabilities().name, rayon::current_num_threads());
    let ours = Ours { device: device.clone(), len };
    let mut table = Comparisons::new(len, SAMPLES, Duration::from_millis(200));
    sorts(&mut table, &ours);
    let numpy = numpy_sorts(&mut table, &ours);
    sums_and_scan(&mut table, &ours);
    let kernels = users_kernels(&mut table, &ours);
    let calls = warm_calls(&Ours { device, len: SMALL_LEN });

    if calls.is_empty() || !table.is_empty() {
        table.finish(&name);
    }
    if let Err(reason) = numpy {
        println!("\nThe rows beside NumPy did not run: {reason}");
    }
    if let Err(reason) = kernels {
        println!("\nThe rows of users' kernels did not run: {reason}");
    }
    if !calls.is_empty() {
        println!("\nA warm call on {SMALL_LEN} elements\n");
        println!("| Work | Plain loop (µs) | warpsafe (µs) | Difference (µs) |\n|---|--:|--:|--:|");
        calls.iter().for_each(|row| println!("{row}"));
    }
    Ok(())
}

fn sorts(table: &mut Comparisons, ours: &Ours) {
    let peers: [(_, Sort); 2] = [
        ("rayon par_sort_unstable", |keys| keys.par_sort_unstable()),
        ("voracious_mt_sort", |keys| keys.voracious_mt_sort(rayon::current_num_threads())),
    ];
    let mut keys = Vec::new();
    for spread in Keys::SPREADS {
        let input = LazyLock::new(|| generate(ours.len, |i| spread.at(i, ours.len)));
        for (name, sort) in peers {
            // Criterion's own warm-up is enough for work this long.
            let peer = |iterations| {
                let mut time = Duration::ZERO;
                for _ in 0..iterations {
                    input.par_iter().copied().collect_into_vec(&mut keys);
                    let start = Instant::now();
                    sort(&mut keys);
                    time += start.elapsed();
                }
                Ok(Sample { time, checksum: checksum(&keys) })
            };
            let work = format!("sort u32, {}", spread.name());
            table.compare(&work, |n| ours.sort_spread(spread, n), name, peer);
        }
    }
}

fn numpy_sorts(table: &mut Comparisons, ours: &Ours) -> Result {
    let mut python = Command::new(env::var_os("PYTHON").unwrap_or("python3".into()));
    let mut numpy = peer::Peer::start("NumPy", python.args(["-c", include_str!("numpy_sort.py")]))?;
    numpy.ask(Keys::Uniform.name(), 1, 1)?;
    for spread in Keys::SPREADS {
        let (work, peer) =
            (format!("sort u32, {}", spread.name()), |n| numpy.ask(spread.name(), ours.len, n));
        table.compare(&work, |n| ours.sort_spread(spread, n), "NumPy, on one core", peer);
    }
    Ok(())
}

fn sums_and_scan(table: &mut Comparisons, ours: &Ours) {
    let input = LazyLock::new(|| generate(ours.len, |i| key(i) as u32));
    let add = || black_box(&*input).par_iter().copied().reduce(|| 0, u32::wrapping_add).into();
    table.compare("sum u32", |n| ours.sum(n), "rayon", |n| time_sum(n, add));

    let floats = LazyLock::new(|| generate(ours.len, rare_one));
    let add = || black_box(&*floats).par_iter().sum::<f32>() as u64;
    table.compare("sum f32", |n| our_float_sum(ours, n), "rayon", |n| time_sum(n, add));

    let mut output = vec![0; ours.len];
    let peer = |n| time_loop(n, &input, &mut output, scan);
    table.compare("scan u32", |n| ours.scan(n), "plain loop", peer);
}

fn users_kernels(table: &mut Comparisons, ours: &Ours) -> Result {
    let mut pocl = pocl::start()?;
    let kernels: [(_, Side, _); 4] = [
        ("saxpy", Ours::saxpy, ours.len),
        ("transpose", Ours::transpose, users::side(ours.len)),
        ("stencil", Ours::stencil, users::side(ours.len)),
        ("matrix_product", Ours::matrix_product, users::product_side(ours.len)),
    ];
    for (name, side, size) in kernels {
        let work = format!("kernel {name}, n = {size}");
        table.compare(&work, |n| side(ours, n), "PoCL", |n| pocl.ask(name, size, n));
    }
    Ok(())
}

/// The rows of their table.
fn warm_calls(ours: &Ours) -> Vec<String> {
    let mut table = Comparisons::new(ours.len, SAMPLES, Duration::from_millis(100));
    let (input, mut output) = (generate(ours.len, |i| key(i) as u32), vec![0; ours.len]);
    let mut rows = Vec::new();
    let mut row = |work: &str, side: Side, peer: &mut dyn FnMut(u64) -> Result<Sample>| {
        let name = format!("warm {work}");
        if let Some([peer, ours]) = table.compare(&name, |n| side(ours, n), "plain loop", peer) {
            rows.push(format!("| {work} | {peer:.2} | {ours:.2} | {:.2} |", ours - peer));
        }
    };
    let add = || black_box(&input).iter().copied().fold(0, u32::wrapping_add).into();
    row("sum", Ours::sum, &mut |n| time_sum(n, add));
    row("scan", Ours::scan, &mut |n| time_loop(n, &input, &mut output, scan));
    row("map", our_map, &mut |n| time_loop(n, &input, &mut output, map));
    rows
}

/// So few are 1 that their sum is exact in any order.
#[device_fn]
fn rare_one(i: usize) -> f32 {
    (key(i) & 255 == 0) as u32 as f32
}

fn our_float_sum(ours: &Ours, iterations: u64) -> Result<Sample> {
    let input = ours.device.generate(ours.len, op!(|i| rare_one(i))).to_device_vec()?;
    let mut sum = 0.0;
    let work = |sum: &mut f32| input.sum().map(|total| *sum = total);
    let time = ours.time(iterations, &mut sum, |_| Ok(()), work)?;
    Ok(Sample { time, checksum: sum as u64 })
}

fn our_map(ours: &Ours, iterations: u64) -> Result<Sample> {
    let (input, mut output) = (ours.keys::<u32>()?, ours.device.scratch(ours.len)?);
    let work = |output: &mut DeviceVec<u32>| output.assign(input.map(|x| x ^ (x >> 3)));
    let time = ours.time(iterations, &mut output, |_| Ok(()), work)?;
    Ok(Sample { time, checksum: ours.checksum(&output)? })
}

fn scan(input: &[u32], output: &mut [u32]) {
    let mut total = 0u32;
    for (sum, &value) in output.iter_mut().zip(input) {
        total = total.wrapping_add(value);
        *sum = total;
    }
}

fn map(input: &[u32], output: &mut [u32]) {
    output.iter_mut().zip(input).for_each(|(y, x)| *y = x ^ (x >> 3));
}

fn time_sum(iterations: u64, add: impl Fn() -> u64) -> Result<Sample> {
    let mut checksum = 0;
    let work = |sum: &mut u64| {
        *sum = black_box(add());
        Ok(())
    };
    let time = time(iterations, &mut checksum, |_| Ok(()), work)?;
    Ok(Sample { time, checksum })
}

fn time_loop(
    iterations: u64,
    input: &[u32],
    output: &mut Vec<u32>,
    work: impl Fn(&[u32], &mut [u32]),
) -> Result<Sample> {
    let work = |output: &mut Vec<u32>| {
        work(black_box(input), black_box(output));
        Ok(())
    };
    let time = time(iterations, output, |_| Ok(()), work)?;
    Ok(Sample { time, checksum: checksum(output) })
}

fn generate<T: Send>(len: usize, at: impl Fn(usize) -> T + Send + Sync) -> Vec<T> {
    (0..len).into_par_iter().map(at).collect()
}

fn checksum(output: &[u32]) -> u64 {
    let terms = output.par_iter().enumerate().map(|(i, &value)| u64::from(value) * (i as u64 + 1));
    terms.reduce(|| 0, u64::wrapping_add)
}
