//! Running a compiled kernel: a grid over cores, a block over turns, a warp over its operations.

mod block;
mod grid;
mod queue;
mod scratch;
mod stall;
mod warp;

use std::sync::atomic;

pub(crate) use block::{Halt, Worker};
pub(crate) use grid::{Pace, spread_watched};
pub(crate) use scratch::Scratch;
pub(crate) use stall::Watcher;
