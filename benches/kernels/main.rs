//! Ten users' kernels on the default device: on a GPU beside nvcc, and elsewhere beside rayon.
//!
//! ```text
//! cargo bench --bench kernels                                # every row
//! WARPSAFE_BACKEND=cpu cargo bench --bench kernels -- sines  # rows with one of these in the name
//! ```
//!
//! A GPU needs nvcc on the path or in `NVCC`. The executable needs no file beside it.

#[cfg(feature = "gpu")]
mod nvcc;
mod ours;
mod plain;
mod rows;

use std::{
    env,
    time::{Duration, Instant},
};

use rayon::prelude::*;
use rows::{Row, hash};
use warpsafe::Device;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;
/// Does the work once, and says how long it took.
type Side<'a> = &'a mut dyn FnMut() -> Result<Duration>;
/// [Takes turns](take_turns) with our side, and also gives its output.
type Peer = Box<dyn FnMut(&Work, Side) -> Result<([f64; 2], Vec<f32>)>>;

/// A row, with its size and its inputs.
struct Work {
    row: Row,
    n: usize,
    x: Vec<f32>,
    index: Vec<u32>,
}

const SAMPLES: usize = 11;

fn main() -> Result {
    let device = warpsafe::default_device()?;
    let name = &device.capabilities().name;
    let is_gpu = name.starts_with("cuda");
    // Cargo adds `--bench`.
    let words = Vec::from_iter(env::args().skip(1).filter(|word| word != "--bench"));
    let wanted = |row: &Row| words.is_empty() || words.iter().any(|word| row.name.contains(word));
    let tables = [
        ("Accurate", &[][..], [rows::of_functions::<false>(), rows::others()].concat()),
        ("With `fast::`", &["--use_fast_math"], rows::of_functions::<true>()),
    ];
    for (title, _flags, mut rows) in tables {
        rows.retain(wanted);
        if rows.is_empty() {
            continue;
        }
        let (mut peer, beside): (Peer, _) = match is_gpu {
            #[cfg(feature = "gpu")]
            true => (nvcc::peer(_flags)?, [&["nvcc"], _flags].concat().join(" ")),
            _ => (Box::new(on_host), format!("rayon on {} threads", rayon::current_num_threads())),
        };
        println!("\n{title}, on {name}, beside {beside}\n");
        println!("| Work | n | Peer (µs) | warpsafe (µs) | Ratio |\n|---|--:|--:|--:|--:|");
        let mut ratios = Vec::new();
        for row in rows {
            let n = row.sizes[usize::from(is_gpu)];
            let [theirs, ours] = measure(&device, row, n, &mut peer)?.map(|seconds| 1e6 * seconds);
            println!("| {} | {n} | {theirs:.0} | {ours:.0} | {:.2}× |", row.name, theirs / ours);
            ratios.push((theirs / ours, row.name));
        }
        let mean = (ratios.iter().map(|it| it.0.ln()).sum::<f64>() / ratios.len() as f64).exp();
        ratios.sort_by(|a, b| a.0.total_cmp(&b.0));
        println!("\nGeometric mean {mean:.2}×; worst {:.2}× ({})", ratios[0].0, ratios[0].1);
    }
    Ok(())
}

fn on_host(Work { row, n, x, index }: &Work, ours: Side) -> Result<([f64; 2], Vec<f32>)> {
    let mut y = vec![0.0; (row.lens)(*n)[1]];
    let mut theirs = || {
        let start = Instant::now();
        (row.plain)(*n, x, index, &mut y);
        Ok(start.elapsed())
    };
    Ok((take_turns(&mut theirs, ours)?, y))
}

/// The median seconds of each side, after a warm-up.
fn take_turns(theirs: Side, ours: Side) -> Result<[f64; 2]> {
    let mut samples = [Vec::new(), Vec::new()];
    for _ in 0..=SAMPLES {
        samples[0].push(theirs()?);
        samples[1].push(ours()?);
    }
    Ok(samples.map(|mut all| all[1..].select_nth_unstable(SAMPLES / 2).1.as_secs_f64()))
}

/// The seconds of the peer and of ours, whose outputs must agree.
fn measure(device: &Device, row: Row, n: usize, peer: &mut Peer) -> Result<[f64; 2]> {
    let ([inputs, outputs], grid) = ((row.lens)(n), (row.grid)(n));
    let from_half_to_four = |i| 0.5 + 3.5 * hash(i) as f32 / u32::MAX as f32;
    let x = (0..inputs).into_par_iter().map(from_half_to_four).collect();
    let work = Work { row, n, x, index: (row.indices)(n) };
    let (x, index) = (device.upload(&work.x)?, device.upload(&work.index)?);
    let mut y = device.zeros(outputs)?;
    let mut ours = || Ok(device.time(|| (row.ours)(n, &x, &index, &mut y).launch(device, grid))?.1);
    let (seconds, expected) = peer(&work, &mut ours)?;

    let square = |x: f32| f64::from(x).powi(2);
    let misses =
        y.to_vec()?.into_par_iter().zip(&expected).map(|(ours, theirs)| square(ours - theirs));
    let error =
        (misses.sum::<f64>() / expected.par_iter().copied().map(square).sum::<f64>()).sqrt();
    if error.is_nan() || error > row.tolerance {
        return Err(format!("{}: the outputs differ by {error:e} of the peer's", row.name).into());
    }
    Ok(seconds)
}
