//! Sorts, scans and sums a million keys on the default device, and lets the simulator catch a race.

use std::{
    error::Error,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    process::ExitCode,
    time::Duration,
};

use warpsafe::prelude::*;

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

const LEN: usize = 1 << 20;

fn main() -> ExitCode {
    match algorithms().and_then(|()| race::show()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn algorithms() -> Result {
    let device = warpsafe::default_device()?;
    println!("device: {}\n", device.capabilities().name);

    let hash = BuildHasherDefault::<DefaultHasher>::default();
    let keys: Vec<u32> = (0..LEN).map(|i| hash.hash_one(i) as u32).collect();
    let mut sorted = keys.clone();
    sorted.sort_unstable();
    let mut total = 0u32;
    let add = |&key| {
        total = total.wrapping_add(key);
        total
    };
    let sums: Vec<u32> = keys.iter().map(add).collect();

    println!("{LEN} random u32 keys; the first call also compiles the kernels");
    println!("{:<16}{:>14}{:>14}", "", "first call", "warm call");
    show("sort", &sorted, || {
        let mut keys = device.upload(&keys)?;
        let ((), time) = device.time(|| keys.sort())?;
        Ok((keys.to_vec()?, time))
    })?;
    let keys = device.upload(&keys)?;
    show("inclusive scan", &sums, || {
        let (sums, time) = device.time(|| keys.inclusive_scan(Sum))?;
        Ok((sums.to_vec()?, time))
    })?;
    show("sum", &total, || Ok(device.time(|| keys.sum())?))
}

/// Runs some work twice, checks both results and prints both times.
fn show<T: PartialEq>(name: &str, expected: &T, run: impl Fn() -> Result<(T, Duration)>) -> Result {
    let ((first, cold), (second, warm)) = (run()?, run()?);
    if first != *expected || second != *expected {
        return Err(format!("the {name} differs from the standard library's").into());
    }
    let [cold, warm] = [cold, warm].map(|time| time.as_secs_f64() * 1e3);
    println!("{name:<16}{cold:>11.3} ms{warm:>11.3} ms   same as std");
    Ok(())
}

#[cfg(feature = "simulator")]
mod race {
    use warpsafe::{FindingKind, Simulator, prelude::*};

    #[kernel]
    fn reverse(t: Thread, data: &mut [u32], Const(barrier): Const<bool>) {
        let mut tile = t.shared::<u32, 64>();
        let i = t.index();
        tile[i] = data[i];
        if barrier {
            t.sync_block();
        }
        data[i] = tile[63 - i];
    }

    pub(super) fn show() -> super::Result {
        let device = Device::new(Simulator::default());
        let input: Vec<u32> = (0..64).collect();
        let run = |barrier| {
            let mut data = device.upload(&input)?;
            reverse(&mut data, Const(barrier)).launch(&device, Grid::new(1, 64))?;
            data.to_vec()
        };

        println!("\nA kernel that lacks a barrier, in the simulator:\n");
        match run(false) {
            Err(error) if error.findings().iter().any(|it| it.kind == FindingKind::SharedRace) => {
                println!("{error}");
            }
            Err(error) => return Err(error.into()),
            Ok(_) => return Err("the simulator missed the race".into()),
        }
        if !run(true)?.iter().eq(input.iter().rev()) {
            return Err("the kernel with its barrier did not reverse the data".into());
        }
        println!("\nWith `t.sync_block()` between those lines, it runs clean.");
        Ok(())
    }
}

#[cfg(not(feature = "simulator"))]
mod race {
    pub(super) fn show() -> super::Result {
        println!("\nTurn on the `simulator` feature to see a race being caught.");
        Ok(())
    }
}
