//! Vectors that are sharded over the ranks of MPI. Use them through the `warpsafe` crate's feature
//! `mpi`.
//!
//! Each algorithm is the one that a device has, with a few collectives around it. A method that
//! returns a `Result` is *collective*: every rank must call it, in the same order and with the same
//! arguments, and all get the same outcome.
//!
//! # Errors
//!
//! | Error | Cause |
//! |---|---|
//! | [`OnRank`](warpsafe::Error::OnRank) | The call failed on a rank, with an error that it has on one device, or a closure panicked there |
//! | [`RanksDisagree`](warpsafe::Error::RanksDisagree) | A rank makes another call, or has dropped its [`Ranks`] |

#![cfg(feature = "mpi")]

// The macros expand to paths under `::warpsafe`.
extern crate warpsafe_core as warpsafe;

mod borders;
mod exchange;
mod link;
mod nccl;
mod process;
mod ranks;
mod reduce;
mod reproducible;
mod scan;
mod scatter;
mod select;
mod shards;
mod sort;
mod vec;
mod view;
mod wire;

pub use link::Traffic;
pub use mpi;
pub use prelude::*;
pub use reproducible::Reproducible;
pub use view::Sharded;

/// The types, and the traits that carry the algorithms.
pub mod prelude {
    pub use crate::{
        ranks::Ranks, reduce::ShardedReduce, scan::ShardedScan, select::ShardedSelect,
        vec::ShardedVec, view::ShardedView,
    };
}
