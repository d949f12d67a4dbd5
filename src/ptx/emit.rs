//! The PTX of a Rust kernel.

use warpsafe_cuda::ptx::Target;

use crate::{Backend, Device, Error, Grid, Launch, Result};

/// The PTX that a launch would give to a GPU of this compute capability, such as `(9, 0)`.
///
/// The arguments may live on any device, so this needs no GPU. Nothing is run.
///
/// ```
/// use warpsafe::prelude::*;
///
/// #[kernel]
/// fn halve(t: Thread, values: &mut [f32]) {
///     values[t.index()] *= 0.5;
/// }
///
/// let device = warpsafe::default_device()?;
/// let mut values = device.zeros(64)?;
/// let text = warpsafe::ptx::emit(halve(&mut values), &device, Grid::new(1, 64), (9, 0))?;
/// assert!(text.contains(".target sm_90") && text.contains("mul.rn.f32"));
/// # Ok::<(), warpsafe::Error>(())
/// ```
///
/// # Errors
///
/// Those of [`Launch::ir`], and [`Error::InvalidOption`] below compute capability 7.0.
pub fn emit<B: Backend>(
    launch: Launch<'_>,
    device: &Device<B>,
    grid: Grid,
    (major, minor): (u32, u32),
) -> Result<String> {
    let target = Target::new(major, minor).ok_or_else(|| Error::InvalidOption {
        name: "the compute capability",
        value: format!("{major}.{minor}"),
        expected: "7.0 or later",
    })?;
    let kernel = launch.ir_for(device, &target.capabilities("cuda"), grid)?;
    Ok(warpsafe_cuda::ptx::emit(&kernel, target)?.text)
}
