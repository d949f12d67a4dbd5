//! Running a compiled kernel: a grid over cores, a block over turns, a warp over its operations.

mod block;
mod grid;
mod program;
mod queue;
mod scratch;
mod stall;
mod warp;

use std::sync::atomic;

pub(crate) use grid::Pace;
pub(crate) use program::CpuProgram;
