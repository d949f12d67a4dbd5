//! Memory, modules and launches, through NVIDIA's driver.

mod backend;
mod driver;
mod faults;
mod imported;
mod interop;
mod mailboxes;
mod program;
mod staging;

pub use backend::Cuda;
pub use imported::Imported;
pub use interop::CustLoans;
