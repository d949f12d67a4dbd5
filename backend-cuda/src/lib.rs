//! The CUDA backend of warpsafe.
//!
//! It writes [`ptx`], which NVIDIA's driver compiles and runs. The driver is loaded at run time, so
//! building needs nothing of CUDA. The `cust` feature links the driver through that crate instead,
//! which needs a toolkit, and shares its contexts, streams and buffers.

mod gpu;
pub mod ptx;

pub use gpu::{Cuda, Imported};
#[cfg(feature = "cust")]
pub use {cust, gpu::CustLoans};
