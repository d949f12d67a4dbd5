//! The views, collectives and device-wide algorithms of warpsafe, each written once in the kernel
//! language. Use them through the `warpsafe` crate.
//!
//! A kernel here serves a GPU's wide blocks and a CPU's blocks of one thread alike: the block's
//! size and the numbers in `tuning` are constants, so what a shape does not need is never traced.
//!
//! Operators need only be associative. They have no identity, and are applied only to neighbouring
//! runs of real elements, in order.

// The macros expand to paths under `::warpsafe`.
extern crate warpsafe_core as warpsafe;

pub mod block;
mod collect;
mod edges;
mod filter;
mod reduce;
mod scan;
mod sort;
mod tile;
mod tuning;
mod view;
pub mod warp;

pub use edges::tile_sizes;
pub use sort::SortKey;
pub use view::{Map, Slice, View, ViewMut};
