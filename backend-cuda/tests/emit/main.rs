//! What can be known of the emitted PTX without a GPU.

mod assemble;
#[path = "../kernels/mod.rs"]
mod kernels;
mod meaning;
mod random;
mod text;

use warpsafe_core::ir::Kernel;
use warpsafe_cuda::ptx::{Ptx, Target};

fn for_hopper(kernel: &Kernel) -> warpsafe_core::Result<Ptx> {
    warpsafe_cuda::ptx::emit(kernel, Target::new(9, 0).unwrap())
}
