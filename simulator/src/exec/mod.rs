//! The interpreter. It runs the converged lanes of a warp together, and checks each step.

mod access;
mod barriers;
mod block;
mod collective;
mod copies;
mod diagnose;
mod foreign;
mod machine;
mod progress;
mod registers;
mod turn;
mod warp;

pub(crate) use block::{Block, EARLY_EXIT, Status};
pub(crate) use diagnose::LOCKSTEP;
pub(crate) use machine::{Machine, Stall};
