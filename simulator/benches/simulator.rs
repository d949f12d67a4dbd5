//! The simulator's speed with every check on: `cargo bench -p warpsafe-simulator`.

// The macros expand to paths under `::warpsafe`.
extern crate warpsafe_core as warpsafe;

use std::time::{Duration, Instant};

use warpsafe::{Error, FindingKind, Result, prelude::*};
use warpsafe_simulator::Simulator;

const RUNS: usize = 5;

#[device_fn]
fn block_sum(t: Thread, values: &[u32]) -> u32 {
    let mut tile = t.shared::<u32, 256>();
    let i = t.index();
    tile[i] = values[t.global_index()];
    let mut half = 128usize;
    while half > 0 {
        t.sync_block();
        if i < half {
            let partner = tile[i + half];
            tile[i] += partner;
        }
        half /= 2;
    }
    tile[i]
}

#[kernel]
fn tree_sum(t: Thread, values: &[u32], sums: &mut [u32]) {
    let sum = block_sum(t, values);
    if t.index() == 0 {
        sums[t.block_index()] = sum;
    }
}

/// A global atomic keeps the blocks on one host thread.
#[kernel]
fn tree_sum_into_atomic(t: Thread, values: &[u32], total: &[Atomic<u32>]) {
    let sum = block_sum(t, values);
    if t.index() == 0 {
        total[0].fetch_add(sum, Ordering::Relaxed);
    }
}

/// Never ends if `step` is 0.
#[kernel]
fn strided_sum(t: Thread, values: &[u32], sums: &mut [u32], step: usize) {
    let mut i = t.index();
    while i < values.len() {
        sums[t.global_index()] += values[i];
        i += step;
    }
}

/// The processor time of all of this process's threads.
#[cfg(unix)]
fn cpu_time() -> Option<Duration> {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a live `timespec`.
    let status = unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    (status == 0).then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
}

#[cfg(not(unix))]
fn cpu_time() -> Option<Duration> {
    None
}

/// Prints the run with the median wall time, and gives that time.
fn measure(name: &str, mut launch: impl FnMut() -> Result<()>) -> Result<Duration> {
    let mut runs = Vec::new();
    for _ in 0..RUNS {
        let (wall, cpu) = (Instant::now(), cpu_time());
        launch()?;
        runs.push((wall.elapsed(), cpu_time().zip(cpu).map(|(end, start)| end - start)));
    }
    runs.sort();
    let (wall, cpu) = runs[RUNS / 2];
    let cpu = cpu.map_or("unknown".into(), |cpu| format!("{} ms", cpu.as_millis()));
    print!("{name:44} wall {:5} ms  cpu {cpu:>8}", wall.as_millis());
    Ok(wall)
}

fn main() -> Result<()> {
    println!("{} host threads, median of {RUNS} runs", rayon::current_num_threads());
    let device = &Device::new(Simulator::default());
    for (atomic, threads) in [(false, 1), (false, 3), (false, 10), (true, 1), (true, 10)] {
        let threads = threads << 20;
        let (values, grid) = (device.upload(&vec![1u32; threads])?, Grid::covering(threads, 256));
        let mut sums = device.zeros::<u32>(threads / 256)?;
        let name = if atomic { "tree sum into an atomic" } else { "tree sum" };
        let wall = measure(&format!("{name}, {threads} threads"), || match atomic {
            true => tree_sum_into_atomic(&values, &mut sums).launch(device, grid),
            false => tree_sum(&values, &mut sums).launch(device, grid),
        })?;
        println!("  {:.1} million threads/s", threads as f64 / wall.as_secs_f64() / 1e6);
        let total: usize = sums.to_vec()?.into_iter().map(|sum| sum as usize).sum();
        assert_eq!(total, if atomic { RUNS * threads } else { threads });
    }
    for blocks in [1, 1024] {
        let values = device.upload(&[1u32; 256])?;
        measure(&format!("reporting an endless loop in {blocks} blocks"), || {
            let mut sums = device.zeros::<u32>(blocks * 256)?;
            match strided_sum(&values, &mut sums, 0).launch(device, Grid::new(blocks, 256)) {
                Err(Error::Kernel(report)) => {
                    assert_eq!(report.findings()[0].kind, FindingKind::Deadlock);
                    Ok(())
                }
                other => panic!("expected a deadlock, got {other:?}"),
            }
        })?;
        println!();
    }
    Ok(())
}
