//! The CUDA backend of warpsafe.
//!
//! The crate is empty without its `driver` feature, which links NVIDIA's driver library and needs
//! a CUDA toolkit to build. At run time the driver alone is enough: it compiles the kernels.

#![cfg(feature = "driver")]

mod backend;
mod driver;
mod faults;
mod imported;
mod interop;
mod mailboxes;
mod program;
mod staging;

pub use backend::Cuda;
pub use cust;
#[doc(hidden)]
pub use imported::Imported;
pub use interop::CustLoans;
