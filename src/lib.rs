//! Write a GPU kernel once, in stable Rust. Run it on CUDA, on any CPU, or in a simulator that
//! names the two lines that race.
//!
//! ```
//! use warpsafe::prelude::*;
//!
//! #[kernel]
//! fn saxpy(t: Thread, a: f32, x: &[f32], y: &mut [f32]) {
//!     let i = t.global_index();
//!     if i < y.len() {
//!         y[i] += a * x[i];
//!     }
//! }
//!
//! let device = warpsafe::default_device()?;
//! let x = device.upload(&[3.0, 1.0, 2.0])?;
//! let mut y = device.zeros::<f32>(3)?;
//! saxpy(2.0, &x, &mut y).launch(&device, Grid::covering(3, 256))?;
//! assert_eq!(y.to_vec()?, [6.0, 2.0, 4.0]);
//! # Ok::<(), warpsafe::Error>(())
//! ```
//!
//! | Feature | Backend | `WARPSAFE_BACKEND` |
//! |---|---|---|
//! | `gpu` (default) | An NVIDIA GPU, whose driver is loaded at run time | `cuda` |
//! | `vulkan` | A GPU of any make, through Vulkan 1.3 | `vulkan` |
//! | `cpu` (default) | Native code on every core | `cpu` |
//! | `simulator` (default) | An interpreter that finds races | `sim` |
//!
//! The feature `cuda` links the driver through `cust`, and shares that crate's objects. The feature
//! `ndarray` adds conversions to and from that crate's arrays, and `mpi` adds vectors that are
//! sharded over many processes.

#[cfg(feature = "ndarray")]
mod arrays;
#[cfg(any(feature = "simulator", feature = "gpu"))]
pub mod ptx;
#[cfg(feature = "mpi")]
mod ranks;
mod select;

#[cfg(feature = "ndarray")]
pub use arrays::{ToNdarray, UploadNdarray};
#[cfg(feature = "ndarray")]
pub use ndarray;
#[cfg(feature = "mpi")]
pub use ranks::default_ranks;
pub use select::default_device;
pub use warpsafe_algorithms::{AppendVec, block, prelude::*, tensor, view, warp};
pub use warpsafe_core::*;
#[cfg(feature = "cpu")]
pub use warpsafe_cpu::Cpu;
#[cfg(feature = "gpu")]
pub use warpsafe_cuda::Cuda;
#[cfg(feature = "cuda")]
pub use warpsafe_cuda::{CustLoans, cust};
#[cfg(feature = "mpi")]
pub use warpsafe_distributed as distributed;
#[cfg(feature = "simulator")]
pub use warpsafe_simulator::Simulator;
#[cfg(feature = "vulkan")]
pub use warpsafe_vulkan::Vulkan;

/// What kernels, algorithms and the code around them need.
pub mod prelude {
    pub use warpsafe_algorithms::prelude::*;
    pub use warpsafe_core::prelude::*;
    #[cfg(feature = "cuda")]
    pub use warpsafe_cuda::CustLoans;
    #[cfg(feature = "mpi")]
    pub use warpsafe_distributed::prelude::*;

    #[cfg(feature = "ndarray")]
    pub use crate::arrays::{ToNdarray, UploadNdarray};
}
