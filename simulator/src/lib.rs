//! The thread-block simulator of warpsafe, which finds races with no GPU.
//!
//! [`Simulator`] is a [`Backend`](warpsafe_core::Backend) that interprets a kernel and checks each
//! step against the PTX memory model. The `README.md` of this crate says how.

mod code;
mod exec;
mod findings;
mod lanes;
mod launch;
mod memory;
mod program;
mod race;
mod run;
mod schedule;
mod simulator;

pub use simulator::Simulator;
