//! The thread-block simulator of warpsafe, which finds races with no GPU.
//!
//! [`Simulator`] is a [`Backend`](warpsafe_core::Backend) that interprets a kernel and checks each
//! step against the PTX memory model. Use it through the `warpsafe` crate, which exports it.

mod advice;
mod backend;
mod bytes;
mod causes;
mod code;
mod coincidence;
mod coverage;
#[doc(hidden)]
pub mod direct;
mod environment;
mod exec;
mod explore;
mod findings;
mod fix;
mod hindsight;
mod kept;
mod lanes;
mod launch;
mod memory;
mod meter;
mod options;
mod output;
mod pages;
mod policy;
mod program;
mod race;
mod run;
mod schedule;
mod simulator;
mod speed;
mod tally;
mod trace;

pub use simulator::Simulator;
