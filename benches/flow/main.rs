//! Loops of small steps and copies that overlap, beside CUDA C++ on a GPU and rayon on the CPU.
//!
//! ```text
//! cargo bench --bench flow           # every row; the GPU's need nvcc, as in `gpu`, and 8 GiB on the host
//! cargo bench --bench flow -- CPU    # rows with one of these in the name
//! ```

#[path = "../common/mod.rs"]
mod common;
#[path = "../cub/mod.rs"]
mod cub;
mod gradient;
#[path = "../peer/mod.rs"]
mod peer;
mod queues;

use common::{Result, Sample};
use warpsafe::{AnyBackend, Cpu, Cuda, Device};

/// One side of a row, given a number of iterations.
type Side<'a> = &'a mut dyn FnMut(u64) -> Result<Sample>;

fn main() {
    common::or_exit(run());
}

fn run() -> Result {
    // Cargo adds `--bench`.
    let words: Vec<String> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    let wanted = |name: &str| words.is_empty() || words.iter().any(|word| name.contains(word));
    println!("| Work | Peer | Peer (µs) | warpsafe (µs) | Ratio |\n|---|---|--:|--:|--:|");

    let cpu = Device::new(AnyBackend::new(Cpu::new()?));
    for power in [4, 6] {
        let (name, len) = (format!("CPU: conjugate gradient, 10^{power}"), 10usize.pow(power));
        if wanted(&name) {
            let mut ours = |iterations| gradient::ours(&cpu, len, 0, iterations);
            compare(&name, "rayon", (5, 1), &mut |it| gradient::with_rayon(len, it), &mut ours)?;
        }
    }

    type Ours = fn(&Device, usize, usize, u64) -> Result<Sample>;
    let (plain, graph, gradient) = ("CUDA C++", "CUDA graph", "conjugate_gradient");
    let rows: [(&str, &str, &str, usize, usize, Ours); 6] = [
        ("conjugate gradient, 10^5", plain, gradient, 0, 100_000, gradient::ours),
        ("the same, recorded whole", graph, gradient, gradient::TURNS, 100_000, gradient::ours),
        ("the same, two turns a replay", graph, gradient, 2, 100_000, gradient::ours),
        ("1,000 queued kernels", plain, "queued_launches", 0, 1024, queues::launches),
        ("1,000 queued `update_with`", plain, "queued_launches", 1, 1024, queues::launches),
        (
            "4 GiB through a kernel and back",
            "copies alone",
            "two_way_copies",
            0,
            1 << 30,
            queues::through,
        ),
    ];
    let rows = Vec::from_iter(rows.into_iter().filter(|row| wanted(&format!("GPU: {}", row.0))));
    if rows.is_empty() {
        return Ok(());
    }
    let (gpu, mut peer) = (Device::new(AnyBackend::new(Cuda::new()?)), cub::start(cub::ROWS)?);
    for (name, peer_name, work, variant, len, ours) in rows {
        // Pinning takes seconds.
        let effort = if len < 1 << 30 { (21, 3) } else { (1, 3) };
        let mut theirs = |iterations| peer.ask(&format!("{work}:{variant}"), len, iterations);
        let mut ours = |iterations| ours(&gpu, len, variant, iterations);
        compare(&format!("GPU: {name}"), peer_name, effort, &mut theirs, &mut ours)?;
    }
    Ok(())
}

/// Takes so many samples of each side in turns, checks that they agree, and prints the medians.
fn compare(
    name: &str,
    peer: &str,
    (samples, iterations): (usize, u64),
    theirs: Side<'_>,
    ours: Side<'_>,
) -> Result {
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..samples {
        let pair = [theirs(iterations)?, ours(iterations)?];
        if let [theirs, ours] = pair.each_ref().map(|it| it.checksum)
            && theirs != ours
        {
            return Err(format!("{name}: our checksum is {ours}, and the peer's {theirs}").into());
        }
        times.iter_mut().zip(pair).for_each(|(times, sample)| times.push(sample.time));
    }
    let [theirs, ours] = times.map(|mut times| {
        times.select_nth_unstable(samples / 2).1.as_secs_f64() * 1e6 / iterations as f64
    });
    println!("| {name} | {peer} | {theirs:.0} | {ours:.0} | {:.2}× |", theirs / ours);
    Ok(())
}
