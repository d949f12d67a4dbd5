//! `scatter_reduce` on NumPy files, on the default device.
//!
//! ```text
//! cargo run --example scatter_reduce -- self.npy index.npy src.npy out.npy --dim -1 --reduce sum
//! ```
//!
//! On bad input it explains, writes nothing, and exits with 2.

mod npy;

use std::{path::PathBuf, process::ExitCode};

use clap::{Parser, ValueEnum};
use npy::Array;
use npyz::{AutoSerialize, Deserialize, half::f16};
use warpsafe::{Summable, prelude::*};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Combines each element of SRC into the bucket of SELF that INDEX names along a dimension.
///
/// For three dimensions and `--dim 1`, SRC[i][j][k] goes to SELF[i][INDEX[i][j][k]][k].
#[derive(Parser)]
#[command(name = "scatter_reduce")]
#[allow(rustdoc::broken_intra_doc_links, reason = "this is the text of --help")]
struct Arguments {
    /// The buckets: integers of 8 to 64 bits, float16, float32 or float64
    #[arg(value_name = "SELF.npy")]
    target: PathBuf,
    /// A bucket for each value: int32, int64 or uint32
    #[arg(value_name = "INDEX.npy")]
    index: PathBuf,
    /// The values, of SELF's type
    #[arg(value_name = "SRC.npy")]
    src: PathBuf,
    /// Where the result goes, in C order. It may be one of the inputs
    #[arg(value_name = "OUT.npy")]
    out: PathBuf,
    /// The dimension to scatter along; -1 is the last
    #[arg(long, value_name = "D", allow_negative_numbers = true)]
    dim: isize,
    /// How the values that meet in a bucket are combined
    #[arg(long)]
    reduce: Mode,
    /// Leave out the old value of a bucket that is hit
    #[arg(long)]
    exclude_self: bool,
    /// Give the same bits on every run and every backend
    #[arg(long)]
    deterministic: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Mode {
    Replace,
    Sum,
    Prod,
    Max,
    Min,
    Mean,
}

impl Arguments {
    fn options(&self) -> Scatter {
        let reduction = match self.reduce {
            Mode::Replace => Reduction::Replace,
            Mode::Sum => Reduction::Sum,
            Mode::Prod => Reduction::Product,
            Mode::Max => Reduction::Max,
            Mode::Min => Reduction::Min,
            Mode::Mean => Reduction::Mean,
        };
        Scatter::new(reduction).include_self(!self.exclude_self).deterministic(self.deterministic)
    }
}

fn main() -> ExitCode {
    match run(&Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(2)
        }
    }
}

fn run(arguments: &Arguments) -> Result {
    let target = Array::open(&arguments.target)?;
    let (index, src) = (Array::open(&arguments.index)?, Array::open(&arguments.src)?);
    let scatter = match target.dtype() {
        "u1" => scatter::<u8>,
        "u2" => scatter::<u16>,
        "u4" => scatter::<u32>,
        "u8" => scatter::<u64>,
        "i1" => scatter::<i8>,
        "i2" => scatter::<i16>,
        "i4" => scatter::<i32>,
        "i8" => scatter::<i64>,
        "f2" => scatter::<f16>,
        "f4" => scatter::<f32>,
        "f8" => scatter::<f64>,
        _ => return Err(target.wrong_dtype("an integer, float16, float32 or float64")),
    };
    if src.dtype() != target.dtype() {
        let wanted = format!("{}, like {}", target.dtype_name(), arguments.target.display());
        return Err(src.wrong_dtype(&wanted));
    }
    scatter(arguments, &target, &index, &src)
}

fn scatter<T: Summable + Deserialize + AutoSerialize>(
    arguments: &Arguments,
    target: &Array,
    index: &Array,
    src: &Array,
) -> Result {
    let device = warpsafe::default_device()?;
    // The library takes any integer as an index. One type here keeps the build short.
    let index = match index.dtype() {
        "i4" => index.upload::<i32, i64>(&device)?,
        "u4" => index.upload::<u32, i64>(&device)?,
        "i8" => index.upload::<i64, i64>(&device)?,
        _ => return Err(index.wrong_dtype("int32, int64 or uint32")),
    };
    let (mut target, src) = (target.upload::<T, T>(&device)?, src.upload::<T, T>(&device)?);
    target.scatter_reduce(arguments.dim, &index, &src, arguments.options())?;
    npy::save(&arguments.out, target.shape(), target.to_vec()?)
}
