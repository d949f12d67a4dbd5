//! A device under load: the default one, and the CPU behind a queue.
//!
//! `WARPSAFE_TEST_HUGE=1` makes the runs long, and fills the default device's memory. Use it with
//! `--release`, `--nocapture` and `--test-threads 1`, since they measure the whole process.

#![cfg(feature = "cpu")]

mod closures;
mod drops;
mod kernels;
mod memory;
#[path = "../queued/mod.rs"]
mod queued;
mod streams;
mod threads;

use warpsafe::Device;

fn is_long() -> bool {
    std::env::var_os("WARPSAFE_TEST_HUGE").is_some()
}

fn devices() -> [Device; 2] {
    [warpsafe::default_device().unwrap(), queued::Queued::device(usize::MAX)]
}

/// The process's resident memory in MiB, where the system says.
fn resident() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?;
    Some(line.split_whitespace().next()?.parse::<f64>().ok()? / 1024.0)
}

/// In a long run, checks that the process grew by little from its first mark on, and says by how much.
fn assert_flat(what: &str, marks: &[Option<f64>]) {
    let marks = Vec::from_iter(marks.iter().flatten());
    if is_long() {
        println!("{what}; resident MiB: {marks:.1?}");
        assert!(marks.iter().all(|&&mark| mark < marks[0] * 1.1 + 16.0));
    }
}
