//! Running a compiled kernel: a grid over cores, a block over turns, a warp over its operations.

mod block;
mod grid;
mod scratch;
mod warp;

pub(crate) use block::{Halt, Worker};
pub(crate) use grid::Pace;
pub(crate) use scratch::Scratch;
