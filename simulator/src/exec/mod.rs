//! The interpreter. It runs the converged lanes of a warp together, and checks each step.

mod access;
mod atomic;
mod barriers;
mod block;
mod bulk;
mod cluster;
mod collective;
mod copies;
mod diagnose;
mod foreign;
mod machine;
mod missing;
mod phases;
mod products;
mod progress;
mod races;
mod registers;
mod turn;
mod undefined;
mod uses;
mod warp;

use block::Block;
pub(crate) use block::{EARLY_EXIT, Status};
pub(crate) use cluster::{Cluster, OUTLIVES};
pub(crate) use machine::{Machine, Stall};
pub(crate) use missing::Missing;
