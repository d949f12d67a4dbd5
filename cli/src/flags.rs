//! The command line.

use std::{
    ffi::OsString,
    num::{NonZeroU32, NonZeroU64},
    path::PathBuf,
};

use clap::{Args, Parser, ValueEnum};

use crate::{job::Extent, spec::Spec};

const SPECS: &str = "\
Each SPEC is one argument of the kernel:
  i32=100                    a scalar: u8 to u64, i8 to i64, f16, bf16, f32, f64 or bool
  f32[1024]  f32[32,32]      a buffer of zeros
  f32[1024]=2.5              a buffer of one value
  f32[1024]=iota             0, 1, 2, ...
  f32[1024]=random           floats in 0..1, or any integers
  i32[1024]=random(0..50)    from 0 up to, but without, 50
  f32[1024]=uninit           memory that nothing has written
  @data.npy                  a buffer from a NumPy file
  null                       a null pointer

Exit code: 0 with no error, 1 if the kernel has one, 2 if it could not be checked.

Example:
  warpsafe check sum.cu --grid 4 --block 256 --arg 'f32[1024]=random' --arg 'f32[4]'";

/// Finds races and other bugs in CUDA kernels, with no GPU.
#[derive(Parser)]
#[command(name = "warpsafe", version)]
pub(crate) enum Command {
    /// Runs a kernel in the simulator and reports its bugs.
    #[command(after_help = SPECS)]
    Check(Box<Check>),
    /// Lists the backends and their limits.
    Devices,
}

#[derive(Args)]
pub(crate) struct Check {
    /// CUDA C++ (.cu), PTX (.ptx), or a plan of several launches (.toml).
    pub(crate) file: PathBuf,
    /// Lists the kernels, their parameters and why any cannot be checked, and runs nothing.
    #[arg(long)]
    pub(crate) list: bool,
    /// The kernel, if there are several. `reduce<float, 64>` instantiates a template.
    #[arg(long, value_name = "NAME")]
    pub(crate) kernel: Option<String>,
    /// The blocks of the grid.
    #[arg(long, value_name = "X[,Y,Z]")]
    pub(crate) grid: Option<Extent>,
    /// The threads of a block.
    #[arg(long, value_name = "X[,Y,Z]")]
    pub(crate) block: Option<Extent>,
    /// The dynamic shared memory of a block.
    #[arg(long, value_name = "BYTES")]
    pub(crate) shared: Option<usize>,
    /// The kernel's next argument.
    #[arg(long = "arg", value_name = "SPEC")]
    pub(crate) arguments: Vec<Spec>,
    #[command(flatten)]
    pub(crate) settings: Settings,
    /// The most memory for buffers and variables together.
    #[arg(long, value_name = "MIB", default_value_t = crate::limits::MEMORY_MIB)]
    pub(crate) memory_limit: u32,
    /// What to write to standard output.
    #[arg(long, value_enum, default_value_t = Format::Human)]
    pub(crate) format: Format,
    /// Writes each buffer after the run, as DIR/argN.npy or under its name in the plan.
    #[arg(long, value_name = "DIR")]
    pub(crate) save: Option<PathBuf>,
    /// Checks only the optimised build of a .cu file, and not one with -G as well.
    #[arg(long)]
    pub(crate) skip_debug_build: bool,
    /// Flags for nvcc, such as -DN=4 or -arch=sm_90.
    #[arg(last = true)]
    pub(crate) nvcc_flags: Vec<OsString>,
}

/// The simulator's options, which a plan can set too.
#[derive(Args, Clone, Copy, Default)]
pub(crate) struct Settings {
    /// How many blocks run at once [default: 64].
    #[arg(long, value_name = "N")]
    pub(crate) resident_blocks: Option<NonZeroU32>,
    /// How many orders of blocks to try if the order of atomics matters [default: 2, and more
    /// for a tiny launch].
    #[arg(long, value_name = "N")]
    pub(crate) schedules: Option<NonZeroU32>,
    /// The seed of random buffers and schedules [default: 0].
    #[arg(long, value_name = "N")]
    pub(crate) seed: Option<u64>,
    /// Gives up after N steps in which no block ends [default: 1000000000].
    #[arg(long, value_name = "N")]
    pub(crate) step_limit: Option<NonZeroU64>,
    /// Makes every warning an error.
    #[arg(long)]
    pub(crate) deny_warnings: bool,
}

impl Settings {
    /// These, with `other` filling the gaps.
    pub(crate) fn or(self, other: Self) -> Self {
        Self {
            resident_blocks: self.resident_blocks.or(other.resident_blocks),
            schedules: self.schedules.or(other.schedules),
            seed: self.seed.or(other.seed),
            step_limit: self.step_limit.or(other.step_limit),
            deny_warnings: self.deny_warnings || other.deny_warnings,
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub(crate) enum Format {
    #[default]
    Human,
    Json,
    Sarif,
}
