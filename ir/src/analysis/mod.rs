//! What can be known of a kernel without running it. No backend has an analysis of its own.

mod alignment;
mod definitions;
mod dependence;
mod dominators;
mod flowgraph;
pub(crate) mod linear;
mod liveness;
mod loops;
pub mod ranges;
mod uniformity;

pub(crate) use alignment::trailing_zeros;
pub use definitions::Definitions;
pub(crate) use dependence::needed;
pub use dependence::{computed_from, is_read, loaded};
pub use dominators::Dominators;
pub use flowgraph::{FlowGraph, reverse_postorder};
pub use liveness::Liveness;
pub use loops::Loop;
pub use uniformity::{Shape, Shapes};
