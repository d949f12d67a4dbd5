//! Refuses a buffer whose elements are not what its parameter points to.

use anyhow::{Result, anyhow};
use warpsafe::ptx::{Module, Pointee};

use crate::{
    data::Data,
    dtype::DType::{self, Bf16, F16, F32, F64, Signed, Unsigned},
    job::{Argument, Job},
};

fn dtype(pointee: Pointee) -> DType {
    match pointee {
        Pointee::Signed(bytes) => Signed(bytes),
        Pointee::Unsigned(bytes) => Unsigned(bytes),
        Pointee::Float(2) => F16,
        Pointee::Float(4) => F32,
        Pointee::Float(_) => F64,
        Pointee::Bfloat => Bf16,
    }
}

fn fits(data: &Data, wanted: DType) -> bool {
    match (data.dtype, wanted) {
        (Unsigned(1), _) => true,
        _ if data.is_untyped => true,
        // Kernels take packed values and the bits of floats as unsigned words.
        (given, Unsigned(bytes)) => given.size() <= bytes,
        // NumPy has no `bf16`.
        (Unsigned(2) | Signed(2), F16 | Bf16) => true,
        (Unsigned(given), Signed(bytes)) => given == bytes,
        (given, _) => given == wanted,
    }
}

/// Checks the buffers that are whole arguments, as far as a build knows its kernels' types.
pub(crate) fn check(job: &Job, module: &Module) -> Result<()> {
    for launch in &job.launches {
        let Ok(kernel) = launch.kernel_in(module) else { continue };
        for (position, pair) in launch.arguments.iter().zip(&kernel.parameters).enumerate() {
            if let (Argument::Pointer(to), Some(wanted)) = (pair.0, pair.1.pointee.map(dtype))
                && let data = &job.buffers[to.buffer].data
                && !fits(data, wanted)
            {
                return launch.origin.blame(Err(anyhow!(
                    "kernel `{}` takes a pointer to {wanted} as argument {position}, but got a buffer of {}; \
                     convert it, or give its bytes as u8\n  {kernel}",
                    kernel.name, data.dtype
                )));
            }
        }
    }
    Ok(())
}
