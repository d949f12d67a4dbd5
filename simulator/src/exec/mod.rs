//! The interpreter. It runs the converged lanes of a warp together, and checks each step.

mod access;
mod block;
mod collective;
mod diagnose;
mod machine;
mod progress;
mod registers;
mod turn;
mod warp;

pub(crate) use block::{Block, Status};
pub(crate) use machine::{Machine, Stall};
