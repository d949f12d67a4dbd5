//! Finds pairs of accesses that nothing orders.

mod cell;
mod clock;
mod flags;
mod history;
mod order;
mod owner;
mod owners;
mod packed;
mod paged;
mod release;
mod shadow;
mod versions;
mod words;

use std::sync::atomic;

pub(crate) use clock::{Agent, Clock, take_joined};
pub use flags::{Flags, MOST_FLAGGED};
pub(crate) use history::{Lack, Probe, Race, Reach, Record};
pub(crate) use order::{Knowledge, Order};
pub(crate) use owners::Owners;
pub(crate) use release::{Place, Releases};
pub(crate) use shadow::Shadow;
pub(crate) use versions::{Version, Versions};
pub(crate) use words::Words;
