//! The code in the manual, as tests on one rank.

#[cfg(all(doctest, feature = "mpi"))]
#[doc = include_str!("../../docs/sharded.md")]
struct Sharded;
