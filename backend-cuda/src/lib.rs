//! The CUDA backend of warpsafe.
//!
//! Without its `driver` feature the crate only writes [`ptx`]. That feature links NVIDIA's driver
//! library and needs a CUDA toolkit to build. At run time the driver alone is enough: it compiles
//! the kernels.

#[cfg(feature = "driver")]
mod gpu;
pub mod ptx;

#[cfg(feature = "driver")]
pub use {
    cust,
    gpu::{Cuda, CustLoans, Imported},
};
