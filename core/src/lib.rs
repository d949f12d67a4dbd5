//! The kernel language, IR, devices and vectors of warpsafe.

pub mod backend;
mod error;
mod finding;
pub mod ir;

pub use backend::Backend;
pub use error::{Error, Result};
pub use finding::{Fault, Finding, FindingKind, Report, Severity, SourceSite};
