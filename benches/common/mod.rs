//! Runs each piece of work beside its peer, checks that they agree, and prints their ratio.

#![allow(dead_code, reason = "each benchmark uses a part")]

pub(crate) mod ours;
pub(crate) mod users;

use std::{
    env,
    process::exit,
    time::{Duration, Instant},
};

use criterion::{Criterion, SamplingMode, Throughput};

pub(crate) type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

const LEN_VARIABLE: &str = "WARPSAFE_BENCH_LEN";
/// Names a peer that is already compiled.
pub(crate) const PEER_VARIABLE: &str = "WARPSAFE_BENCH_PEER";

/// The total time of some iterations, and the checksum of the last one's output.
pub(crate) struct Sample {
    pub(crate) time: Duration,
    pub(crate) checksum: u64,
}

/// Gives the value, or explains the error and ends the program.
pub(crate) fn or_exit<T>(result: Result<T>) -> T {
    result.unwrap_or_else(|error| {
        eprintln!("error: {error}");
        exit(1)
    })
}

/// The number of elements: `WARPSAFE_BENCH_LEN`, or the default.
pub(crate) fn len(default: usize) -> Result<usize> {
    let Some(text) = env::var_os(LEN_VARIABLE) else { return Ok(default) };
    match text.to_str().and_then(|text| text.parse::<u32>().ok()) {
        Some(len @ 1..) => Ok(len as usize),
        _ => Err(format!("{LEN_VARIABLE} is {text:?}, but must be a number in 1..2^32").into()),
    }
}

/// Runs `prepare` and `work` once to warm up, and then times `work` alone.
pub(crate) fn time<S>(
    iterations: u64,
    state: &mut S,
    prepare: impl Fn(&mut S) -> Result,
    work: impl Fn(&mut S) -> Result,
) -> Result<Duration> {
    let mut once = || -> Result<Duration> {
        prepare(state)?;
        let start = Instant::now();
        work(state)?;
        Ok(start.elapsed())
    };
    once()?;
    (0..iterations).map(|_| once()).sum()
}

/// Criterion, and the table of what it has measured.
pub(crate) struct Comparisons {
    criterion: Criterion,
    samples: usize,
    len: usize,
    rows: Vec<String>,
}

impl Comparisons {
    /// Each side of each comparison takes this many samples, in about `each`.
    pub(crate) fn new(len: usize, samples: usize, each: Duration) -> Self {
        let criterion =
            Criterion::default().warm_up_time(each / 4).measurement_time(each).nresamples(10_000);
        Self { criterion: criterion.configure_from_args(), samples, len, rows: Vec::new() }
    }

    /// Measures both sides. Each takes a number of iterations, and all checksums must be equal.
    /// Gives the peer's median and ours in µs, unless the filter left one out.
    pub(crate) fn compare(
        &mut self,
        work: &str,
        mut ours: impl FnMut(u64) -> Result<Sample>,
        peer_name: &str,
        mut peer: impl FnMut(u64) -> Result<Sample>,
    ) -> Option<[f64; 2]> {
        let mut group = self.criterion.benchmark_group(work);
        group.sample_size(self.samples).sampling_mode(SamplingMode::Flat);
        group.throughput(Throughput::Elements(self.len as u64));
        let mut agreed = None;
        let mut median = |name: &str, side: &mut dyn FnMut(u64) -> Result<Sample>| {
            let mut times = Vec::new();
            group.bench_function(name, |bencher| {
                bencher.iter_custom(|iterations| {
                    let Sample { time, checksum } = or_exit(side(iterations));
                    let expected = *agreed.get_or_insert(checksum);
                    assert_eq!(checksum, expected, "{work}: {name} gave a different output");
                    times.push(time.as_secs_f64() / iterations as f64);
                    time
                });
            });
            // The earlier calls were criterion's warm-up. A side that was filtered out has none.
            let mut times = times.split_off(times.len().checked_sub(self.samples)?);
            times.sort_by(f64::total_cmp);
            Some((times[(times.len() - 1) / 2] + times[times.len() / 2]) / 2.0)
        };
        let medians = median(peer_name, &mut peer).zip(median("warpsafe", &mut ours));
        group.finish();
        let (peer, ours) = medians?;
        let (ratio, peer, ours) = (peer / ours, peer * 1e6, ours * 1e6);
        self.rows.push(format!("| {work} | {peer_name} | {peer:.1} | {ours:.1} | {ratio:.2}× |"));
        Some([peer, ours])
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Prints the table, unless nothing was measured.
    pub(crate) fn finish(self, device: &str) {
        self.criterion.final_summary();
        if self.rows.is_empty() {
            println!("No pair was measured. Outside `cargo bench`, pass `--bench`.");
            return;
        }
        println!("\n{} elements on {device}; medians of {} samples\n", self.len, self.samples);
        println!("| Work | Peer | Peer (µs) | warpsafe (µs) | Our speed over the peer's |");
        println!("|---|---|--:|--:|--:|");
        self.rows.iter().for_each(|row| println!("{row}"));
    }
}
