//! Kernels that nvcc compiled: check them in the simulator, or run them on CUDA. In the other
//! direction, [`emit`] gives the PTX of a Rust kernel.
//!
//! Compile with `nvcc -ptx -lineinfo`, so that reports show the lines of the C++.
//!
//! ```
//! # #[cfg(feature = "simulator")] {
//! use warpsafe::{Device, Grid, Simulator, ptx::{Arg, Module}};
//!
//! // `__global__ void fill(int* out, int value) { out[threadIdx.x] = value; }`
//! let module = Module::parse("fill.ptx", "
//!     .version 8.0
//!     .target sm_80
//!     .address_size 64
//!     .visible .entry _Z4fillPii(.param .u64 out, .param .u32 value) {
//!         .reg .b32 %r<2>;
//!         .reg .b64 %rd<2>;
//!         ld.param.u64 %rd0, [out];
//!         ld.param.u32 %r0, [value];
//!         mov.u32 %r1, %tid.x;
//!         mad.wide.u32 %rd1, %r1, 4, %rd0;
//!         st.global.u32 [%rd1], %r0;
//!         ret;
//!     }")?;
//! assert_eq!(module.kernel("fill")?.signature, "fill(int*, int)");
//!
//! let device = Device::new(Simulator::default());
//! let mut loaded = module.load(&device)?;
//! let out = device.zeros::<i32>(4)?;
//! let arguments = [Arg::buffer(&out), Arg::value(7)];
//! loaded.launch("fill", Grid::new(1, 4), &arguments)?;
//! assert_eq!(out.to_vec()?, [7; 4]);
//!
//! let error = loaded.launch("fill", Grid::new(1, 5), &arguments).unwrap_err();
//! assert_eq!(error.findings()[0].kind, warpsafe::FindingKind::OutOfBounds);
//! # }
//! # Ok::<(), warpsafe::Error>(())
//! ```

mod argument;
#[cfg(feature = "gpu")]
mod cuda;
mod emit;
mod image;
mod loaded;
mod module;
mod names;
mod parameters;
#[cfg(feature = "simulator")]
mod simulated;

pub use argument::{Arg, Buffer};
pub use emit::emit;
pub use image::PtxBackend;
pub use loaded::Loaded;
pub use module::Module;
pub use warpsafe_ptx_reader::{Entry, Parameter, Variable};
#[doc(hidden)]
pub use warpsafe_ptx_reader::{Pointee, tensor_map, texture};
