//! The views, collectives and device-wide algorithms of warpsafe, each written once in the kernel
//! language. Use them through the `warpsafe` crate.
//!
//! A few kernels do the work. Everything else is a few lines of views and operators over them.
//!
//! A kernel here serves a GPU's wide blocks and a CPU's blocks of one thread alike: the block's
//! size and the numbers in `tuning` are constants, so what a shape does not need is never traced.
//!
//! Each kernel is precompiled and takes its closures as `dyn`, so a user's build has little to do.
//!
//! Operators need only be associative. They have no identity, and are applied only to neighbouring
//! runs of real elements, in order.

#![allow(clippy::type_complexity, reason = "a closure's bound cannot have an alias")]

// The macros expand to paths under `::warpsafe`.
extern crate warpsafe_core as warpsafe;

#[macro_use]
mod doc;

mod append;
pub mod block;
mod check;
mod edges;
mod fit;
mod in_turn;
mod kernels;
mod seal;
pub mod tensor;
mod tile;
mod tuning;
pub mod view;
pub mod warp;

pub use append::AppendVec;
#[doc(hidden)]
pub use edges::tile_sizes;

/// The traits that carry the algorithms, and the collectives.
pub mod prelude {
    pub use crate::{
        AppendVec, block,
        tensor::{Reduction, Scatter, ScatterPlan, SortedScatterPlan, Tensor},
        view::{
            Generate, View, ViewMut,
            into::ReduceInto,
            reduce::Reduce,
            scan::Scan,
            search::Search,
            select::Select,
            sort::{Sort, SortKey},
            taken::{Counted, CountedMut},
        },
        warp,
    };
}

/// The bytes of an element on a device, which for an enum may be more than on the host. In device
/// code `size_of` has this meaning anyway.
const fn size_of<T: warpsafe::Element>() -> usize {
    T::DEVICE_SIZE
}
