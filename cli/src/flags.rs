//! The command line.

use std::{
    ffi::OsString,
    num::{NonZeroU32, NonZeroU64},
    path::PathBuf,
};

use clap::{Args, Parser, ValueEnum};
use warpsafe::Simulator;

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

After a buffer's SPEC, these give the kernel something else for it:
  ;box=64,32;swizzle=64      a tensor map, with its box from the outermost dimension
  ;texture  ;surface         an object, which may have `;linear`, `;normalized`, `;wrap` and more
  ;numba                     the parameters of one of Numba's arrays

Exit code: 0 with no error, 1 if the kernel has one, 2 if it could not be checked.

Example:
  warpsafe check sum.cu --grid 4 --block 256 --arg 'f32[1024]=random' --arg 'f32[4]'";

const PROGRAMS: &str = "\
Exit code: 0 with no error, 1 if there is one or the program fails, 2 if it could not be checked.

Example:
  warpsafe nvcc app.cu -o app
  warpsafe run -- ./app input.dat";

/// Finds races and other bugs in CUDA kernels, with no GPU.
#[derive(Parser)]
#[command(name = "warpsafe", version)]
pub(crate) enum Command {
    /// Runs a kernel in the simulator and reports its bugs.
    #[command(after_help = SPECS)]
    Check(Box<Check>),
    /// Builds a program for `run`. It takes nvcc's own flags, and serves as a build's CUDA compiler.
    #[command(disable_help_flag = true)]
    Nvcc {
        #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
        flags: Vec<OsString>,
    },
    /// Runs a whole CUDA program with the simulator as its GPU, and reports its bugs.
    #[command(after_help = PROGRAMS)]
    Run(Box<Run>),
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
    /// The threads of a block, unless the kernel takes only one size.
    #[arg(long, value_name = "X[,Y,Z]")]
    pub(crate) block: Option<Extent>,
    /// The blocks of a cluster, unless the kernel has `__cluster_dims__`.
    #[arg(long, value_name = "X[,Y,Z]")]
    pub(crate) cluster: Option<Extent>,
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
    #[command(flatten)]
    pub(crate) output: Output,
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

#[derive(Args)]
pub(crate) struct Run {
    /// Checks only the kernels with this in their name, and just runs the others. It may be repeated.
    #[arg(long = "kernel", value_name = "TEXT")]
    pub(crate) kernels: Vec<String>,
    /// Checks only the first N launches of each kernel, and just runs the others.
    #[arg(long, value_name = "N")]
    pub(crate) launches: Option<u64>,
    /// A TOML file of the findings that are accepted.
    #[arg(long, value_name = "FILE")]
    pub(crate) allow: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) settings: Settings,
    /// The memory of the simulated GPU.
    #[arg(long, value_name = "MIB", default_value_t = crate::limits::DEVICE_MIB)]
    pub(crate) memory_limit: u32,
    #[command(flatten)]
    pub(crate) output: Output,
    /// The program and its arguments. The processes that it starts are checked too.
    #[arg(required = true, trailing_var_arg = true)]
    pub(crate) program: Vec<OsString>,
}

#[derive(Args, Default)]
pub(crate) struct Output {
    /// How to write the findings.
    #[arg(long, value_enum, default_value_t = Format::Human)]
    pub(crate) format: Format,
    /// Writes them to this file in that format, and still shows them as text.
    #[arg(id = "output", long = "output", value_name = "FILE")]
    pub(crate) file: Option<PathBuf>,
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
    /// Also lists bank conflicts and uncoalesced accesses, worst first.
    #[arg(long)]
    pub(crate) speed: bool,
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
            speed: self.speed || other.speed,
        }
    }

    pub(crate) fn simulator(self) -> Simulator {
        let Self { resident_blocks, schedules, seed, step_limit, deny_warnings, speed } = self;
        // The command has a limit of its own on memory.
        let mut it = Simulator::default()
            .buffer_limit(u64::MAX)
            .deny_warnings(deny_warnings)
            .speed_advice(speed);
        it = seed.into_iter().fold(it, Simulator::seed);
        it = resident_blocks.map(u32::from).into_iter().fold(it, Simulator::resident_blocks);
        it = schedules.map(u32::from).into_iter().fold(it, Simulator::schedules);
        step_limit.map(u64::from).into_iter().fold(it, Simulator::step_limit)
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub(crate) enum Format {
    #[default]
    Human,
    Json,
    Sarif,
}
