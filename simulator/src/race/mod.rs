//! Finds pairs of accesses that nothing orders.

mod cell;
mod clock;
mod history;
mod order;
mod owner;
mod owners;
mod packed;
mod paged;
mod release;
mod shadow;

use std::sync::atomic;

pub(crate) use history::{Probe, Race, Record};
pub(crate) use order::{Arrivals, Order};
pub(crate) use owners::Owners;
pub(crate) use release::{Place, Releases};
pub(crate) use shadow::Shadow;
