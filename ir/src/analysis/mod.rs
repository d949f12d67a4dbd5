//! What can be known of a kernel without running it. No backend has an analysis of its own.

mod alignment;
mod bounds;
mod definitions;
mod dependence;
mod divergence;
mod dominators;
mod flowgraph;
pub(crate) mod linear;
mod liveness;
mod loops;
pub mod ranges;
mod uniformity;
mod warps;

pub(crate) use alignment::trailing_zeros;
pub use bounds::{Kinship, kinships};
pub use definitions::Definitions;
pub(crate) use dependence::needed;
pub use dependence::{computed_from, is_read, loaded};
pub use divergence::{Fitness, Region, Step};
pub use dominators::Dominators;
pub use flowgraph::{FlowGraph, reverse_postorder};
pub use liveness::Liveness;
pub use loops::Loop;
pub use uniformity::{Shape, Shapes};
pub(crate) use warps::{WholeWarps, whole_warps};
