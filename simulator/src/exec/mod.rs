//! The interpreter. It runs the converged lanes of a warp together, and checks each step.

mod access;
mod atomic;
mod barriers;
mod block;
mod collective;
mod copies;
mod diagnose;
mod foreign;
mod machine;
mod progress;
mod races;
mod registers;
mod turn;
mod undefined;
mod uses;
mod warp;

pub(crate) use block::{Block, EARLY_EXIT, Status};
pub(crate) use machine::{Machine, Stall};
