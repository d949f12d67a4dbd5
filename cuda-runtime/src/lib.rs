//! A stand-in for CUDA's runtime and driver, over the simulator. The `README.md` of this crate says
//! how it works.
//!
//! It serves `warpsafe run`, and is no stable interface.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod api;
mod call;
mod capture;
mod device;
mod errors;
mod fatbin;
mod flags;
mod graph;
mod history;
mod ignored;
mod install;
mod launch;
mod link;
mod memory;
mod modules;
mod order;
mod pooled;
mod races;
mod reporter;
mod server;
mod stacks;
mod transfer;
mod watch;
mod work;

pub use install::install;
pub use reporter::{Allowance, Event};
pub use server::{Options, Runtime, Status};
