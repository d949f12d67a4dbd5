//! Every algorithm on the default device, for elements of 1, 4, 8 and 16 bytes and at lengths from
//! 10^3 to 10^8, beside CUB and Thrust on a GPU, and elsewhere beside the better of rayon and a loop.
//!
//! ```text
//! cargo bench --bench sweep
//! WARPSAFE_BACKEND=cpu cargo bench --bench sweep -- sort/u32 argmax   # rows with one of these
//! ```
//!
//! A GPU needs 40 GB, nvcc with CUB 3.5, or else a compiled peer in `WARPSAFE_BENCH_PEER`. A CPU
//! stops at 10^7. `WARPSAFE_BENCH_LEN` chooses one length.

mod case;
#[path = "../common/mod.rs"]
mod common;
#[path = "../cub/mod.rs"]
mod cub;
#[cfg(feature = "cpu")]
mod host;
mod items;
#[path = "../peer/mod.rs"]
mod peer;
mod rows;
mod summary;

use std::env;

use case::{Case, Data};
use common::{Result, Sample};
use items::Item;
use rows::Row;
use summary::Summary;
use warpsafe::prelude::*;

const LENGTHS: [usize; 4] = [1_009, 100_003, 10_000_019, 100_000_007];
const SAMPLES: usize = 3;
/// A sample is the mean of as many calls as take about this many seconds.
const SAMPLE_SECONDS: f64 = 0.002;
/// A call that takes longer than this is its own only sample.
const LONG_SECONDS: f64 = 0.02;

fn main() {
    common::or_exit(run().map_err(|error| format!("the sweep stopped: {error}").into()));
}

fn run() -> Result {
    let device = warpsafe::default_device()?;
    let is_gpu = device.capabilities().name.starts_with("cuda");
    let lengths = match common::len(0)? {
        0 => LENGTHS[..if is_gpu { 4 } else { 3 }].to_vec(),
        1..=999 => return Err("the sweep needs at least 1,000 elements".into()),
        len => vec![len],
    };
    // Cargo adds `--bench`.
    let words = env::args().skip(1).filter(|word| word != "--bench").collect();
    let cub = is_gpu.then(|| cub::start(cub::SWEEP)).transpose()?;
    let mut sweep =
        Sweep { summary: Summary::start(&device.capabilities().name), device, cub, lengths, words };
    sweep.time(rows::of_number::<u8>())?;
    sweep.time(rows::of_number::<u32>())?;
    sweep.time(rows::of_float())?;
    sweep.time(rows::of_number::<u64>())?;
    sweep.time(rows::of_any::<(u64, u64)>())?;
    sweep.summary.finish()
}

struct Sweep {
    device: Device,
    cub: Option<peer::Peer>,
    lengths: Vec<usize>,
    words: Vec<String>,
    summary: Summary,
}

impl Sweep {
    fn time<T: Item>(&mut self, mut rows: Vec<Row<T>>) -> Result {
        let name = |row: &Row<T>| format!("{}/{}", row.name(), T::NAME);
        rows.retain(|row| {
            self.words.is_empty() || self.words.iter().any(|word| name(row).contains(word))
        });
        for (len, data) in
            self.lengths.clone().into_iter().flat_map(|len| Data::ALL.map(|data| (len, data)))
        {
            let rows = Vec::from_iter(rows.iter().filter(|row| row.data.contains(&data)));
            if rows.is_empty() {
                continue;
            }
            let mut case = Case::new(&self.device, len, data)?;
            #[cfg(feature = "cpu")]
            let mut host = self.cub.is_none().then(|| host::Host::of(&case)).transpose()?;
            let mut both = |row: &Row<T>| {
                let ours = median(|calls| row.time(&mut case, calls));
                let theirs = match &mut self.cub {
                    Some(cub) => median(|calls| {
                        cub.ask(&format!("{}:{}", name(row), data as u32), len, calls)
                    }),
                    #[cfg(feature = "cpu")]
                    None if let Some(host) = &mut host => host.best(row),
                    None => Err("this device has no peer".into()),
                };
                (theirs, ours)
            };
            // A host's slow spells outlast one side's samples, so each gets another turn after all the rows.
            let firsts = Vec::from_iter(rows.iter().map(|row| both(row)));
            for (row, first) in rows.into_iter().zip(firsts) {
                let second = both(row);
                let (theirs, ours) = (sooner(first.0, second.0), sooner(first.1, second.1));
                self.summary.add(row.name(), (T::NAME, data, len), theirs, ours);
            }
            drop(case);
            self.device.trim();
        }
        Ok(())
    }
}

/// The seconds of a call, and the checksum of its result.
fn median(mut sample: impl FnMut(u64) -> Result<Sample>) -> Result<(f64, u64)> {
    let Sample { time, checksum } = sample(1)?;
    if time.as_secs_f64() > LONG_SECONDS {
        return Ok((time.as_secs_f64(), checksum));
    }
    let calls = (SAMPLE_SECONDS / time.as_secs_f64().max(1e-7)).ceil() as u64;
    let mean = |_| Ok(sample(calls)?.time.as_secs_f64() / calls as f64);
    let mut times = (0..SAMPLES).map(mean).collect::<Result<Vec<_>>>()?;
    times.sort_by(f64::total_cmp);
    Ok((times[SAMPLES / 2], checksum))
}

/// The lesser of two times, if their checksums agree.
fn sooner(first: Result<(f64, u64)>, second: Result<(f64, u64)>) -> Result<(f64, u64)> {
    match (first?, second?) {
        (first, second) if first.1 == second.1 => Ok((first.0.min(second.0), first.1)),
        _ => Err("the results of two turns differ".into()),
    }
}
