//! The kernel language, IR, devices and vectors of warpsafe.

pub mod backend;
mod error;
mod finding;
pub mod ir;

pub use backend::Backend;
pub use error::{Error, Result};
pub use finding::{
    AccessKind, Actor, Fault, Finding, FindingKind, Location, Report, Severity, SourceSite,
    ThreadId,
};
