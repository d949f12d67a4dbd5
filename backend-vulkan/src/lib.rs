//! The Vulkan backend of warpsafe: it writes SPIR-V, and runs it through a loader that it finds at
//! run time.

mod gpu;
#[doc(hidden)]
pub mod spirv;

pub use gpu::Vulkan;
