//! Memory, modules and launches, through NVIDIA's driver.

mod backend;
mod driver;
mod faults;
mod graph;
mod imported;
mod interop;
mod mailboxes;
mod program;
mod staging;
mod streams;
#[cfg(feature = "cust")]
mod with_cust;

pub use backend::Cuda;
pub use imported::Imported;
#[cfg(feature = "cust")]
pub use with_cust::CustLoans;
