//! The typed face of the tracer: what a kernel's original names, and what its twin calls.
//!
//! The macros keep each function as the user wrote it, so that rustc checks it as plain Rust, and
//! add a twin in which every type `X` is `Val<X>`. References are erased there, and a slice is
//! [`Slice`](sequence::Slice). So each built-in exists twice: once for the original, with the
//! docs, and once on `Val`.

pub(crate) mod assert;
pub(crate) mod atomic;
pub(crate) mod body;
mod effects;
pub(crate) mod enums;
pub(crate) mod flow;
mod grid_barrier;
pub(crate) mod host;
pub(crate) mod iterators;
pub(crate) mod methods;
mod overloads;
pub(crate) mod places;
pub(crate) mod plan;
pub(crate) mod print;
pub(crate) mod ranges;
pub(crate) mod records;
pub(crate) mod refusals;
pub(crate) mod sequence;
pub mod standard;
pub(crate) mod thread;
pub(crate) mod warp;
