//! `scatter_reduce` on the default device, beside PyTorch's on the same one. It takes 2^26 `f32` on
//! a GPU and 2^24 elsewhere, or `WARPSAFE_BENCH_LEN` rounded up to whole rows of 128. It needs
//! PyTorch in `python3`, or in the interpreter that `PYTHON` names.
//!
//! ```text
//! cargo bench --bench scatter
//! WARPSAFE_BACKEND=cpu cargo bench --bench scatter
//! ```
//!
//! Inputs, checksums and what is timed are as `pytorch/peer.py` describes them. Our time includes
//! planning and checking the index, except in the row of a kept plan.
//!
//! The executable needs no file beside it. Without cargo, run it with `--bench`.

mod common;
mod peer;

use std::{cell::RefCell, env, process::Command, time::Duration};

use common::{
    Comparisons, Result, Sample,
    ours::{Ours, key},
};
use peer::Peer;
use warpsafe::prelude::*;

const FEATURES: usize = 128;

/// How the index is spread over the buckets.
#[derive(Clone, Copy, PartialEq)]
enum Pattern {
    Uniform,
    Hot,
    Power,
    Rows,
}

impl Pattern {
    /// The name in the table, the peer's name, and the number of buckets.
    fn describe(self) -> (&'static str, &'static str, usize) {
        match self {
            Self::Uniform => ("2^20 uniform buckets", "uniform", 1 << 20),
            Self::Hot => ("16 buckets", "hot", 16),
            Self::Power => ("2^20 power-law buckets", "power", 1 << 20),
            Self::Rows => ("2^16 rows of 128", "rows", 1 << 16),
        }
    }
}

/// The reduction, PyTorch's name for it, and the index.
const WORK: [(Reduction, &str, Pattern); 7] = [
    (Reduction::Sum, "sum", Pattern::Uniform),
    (Reduction::Sum, "sum", Pattern::Hot),
    (Reduction::Sum, "sum", Pattern::Power),
    (Reduction::Sum, "sum", Pattern::Rows),
    (Reduction::Mean, "mean", Pattern::Uniform),
    (Reduction::Mean, "mean", Pattern::Rows),
    (Reduction::Max, "amax", Pattern::Uniform),
];

fn main() {
    common::or_exit(
        run().map_err(|error| format!("the scatter benchmark did not run: {error}").into()),
    );
}

fn run() -> Result {
    let device = warpsafe::default_device()?;
    let name = device.capabilities().name.clone();
    let (peer_device, len) =
        if name.starts_with("cuda") { ("cuda", 1 << 26) } else { ("cpu", 1 << 24) };
    let len = common::len(len)?.next_multiple_of(FEATURES);
    let ours = Ours { device, len };

    let mut python = Command::new(env::var_os("PYTHON").unwrap_or("python3".into()));
    python.args(["-c", include_str!("pytorch/peer.py"), peer_device]);
    let mut peer = Peer::start("PyTorch", &mut python)?;

    let mut table = Comparisons::new(len, 10, Duration::from_millis(300));
    for (reduction, reduce, pattern) in WORK {
        let inputs = Inputs::new(&ours, reduction, pattern)?;
        let (buckets, pattern, _) = pattern.describe();
        for (mode, deterministic) in [("default", false), ("deterministic", true)] {
            let options = Scatter::new(reduction).deterministic(deterministic);
            table.compare(
                &format!("{reduction:?}, {buckets}, {mode}"),
                |n| inputs.time(n, |to| to.scatter_reduce(0, &inputs.index, &inputs.src, options)),
                "PyTorch",
                |n| peer.ask(&format!("{reduce}:{pattern}:{mode}"), len, n),
            );
        }
    }

    let inputs = Inputs::new(&ours, Reduction::Sum, Pattern::Uniform)?;
    let target = Tensor::new(ours.device.zeros(1 << 20)?, &inputs.shape)?;
    let plan = SortedScatterPlan::new(&target, 0, &inputs.index, &inputs.src, Reduction::Sum)?;
    let plan = RefCell::new(plan);
    table.compare(
        "Sum, 2^20 uniform buckets, deterministic, kept plan",
        |n| inputs.time(n, |to| plan.borrow_mut().run(to, &inputs.src)),
        "PyTorch",
        |n| peer.ask("sum:uniform:deterministic", len, n),
    );
    table.finish(&name);
    Ok(())
}

struct Inputs<'a> {
    ours: &'a Ours,
    /// That of the target.
    shape: Vec<usize>,
    index: Tensor<DeviceVec<i64>>,
    src: Tensor<DeviceVec<f32>>,
}

impl<'a> Inputs<'a> {
    fn new(ours: &'a Ours, reduction: Reduction, pattern: Pattern) -> Result<Self> {
        let (device, buckets) = (&ours.device, pattern.describe().2);
        let width = if pattern == Pattern::Rows { FEATURES } else { 1 };
        let (rows, mask) = (ours.len / width, buckets as u64 - 1);
        let octaves: u64 = if pattern == Pattern::Power { 20 } else { 1 };
        let bucket = op!(|i| ((key(i) & mask) >> (((key(i) >> 20) & 0xF_FFFF) % octaves)) as i64);
        let index = device.generate(rows, bucket).to_device_vec()?;
        let dropped: u64 = if reduction == Reduction::Max { 40 } else { 63 };
        let src = device.generate(ours.len, op!(|i| (key(i) >> dropped) as f32)).to_device_vec()?;

        let (index, src) = match pattern {
            Pattern::Rows => (
                Tensor::new(index, &[rows, 1])?.broadcast(&[rows, width])?,
                Tensor::new(src, &[rows, width])?,
            ),
            _ => (Tensor::new(index, &[rows])?, Tensor::new(src, &[rows])?),
        };
        let shape = [buckets, width][..src.shape().len()].to_vec();
        Ok(Self { ours, shape, index, src })
    }

    fn time(
        &self,
        iterations: u64,
        scatter: impl Fn(&mut Tensor<&mut DeviceVec<f32>>) -> warpsafe::Result<()>,
    ) -> Result<Sample> {
        let mut buckets = self.ours.device.zeros::<f32>(self.shape.iter().product())?;
        let time = self.ours.time(
            iterations,
            &mut buckets,
            |buckets| buckets.fill(0.0),
            |buckets| scatter(&mut Tensor::new(buckets, &self.shape)?),
        )?;
        let bits = buckets.map(op!(|x| x.to_bits())).to_device_vec()?;
        Ok(Sample { time, checksum: self.ours.checksum(&bits)? })
    }
}
