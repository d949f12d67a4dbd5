//! Chooses the backend of the default device.

use crate::{AnyBackend, Device, Error, Result};

const VARIABLE: &str = "WARPSAFE_BACKEND";

/// The backends in order of preference: the value of the variable, and the name.
const BACKENDS: [(&str, &str); 4] =
    [("cuda", "cuda"), ("vulkan", "vulkan"), ("cpu", "cpu"), ("sim", "simulator")];

/// The first backend that is compiled in and answers: CUDA, a GPU through Vulkan, the CPU, the
/// simulator. It takes a driver of Vulkan that runs in software only when it is asked for Vulkan.
///
/// The environment variable `WARPSAFE_BACKEND` (`cuda`, `vulkan`, `cpu` or `sim`) overrides the
/// choice, so `WARPSAFE_BACKEND=sim cargo test` checks a whole test suite for races.
///
/// Each call gives a new device with its own pool, compiled kernels and faults; clone a
/// [`Device`] to share it.
///
/// # Errors
///
/// [`Error::BackendUnavailable`] if the backend that was asked for is missing: there is no silent
/// fallback. [`Error::InvalidOption`] if the variable names no backend, or if the simulator is
/// chosen and one of its `WARPSAFE_SIM_*` variables makes no sense.
pub fn default_device() -> Result<Device> {
    numbered_device(0)
}

/// The same for the process with this `number` on its node. The processes take the GPUs in turn.
pub(crate) fn numbered_device(number: usize) -> Result<Device> {
    let backend = match std::env::var_os(VARIABLE).filter(|value| !value.is_empty()) {
        None => first_available(number),
        Some(value) => match BACKENDS.iter().find(|it| value == it.0 || value == it.1) {
            Some(&(_, name)) => open(name, number, true),
            None => Err(Error::InvalidOption {
                name: VARIABLE,
                value: value.to_string_lossy().into_owned(),
                expected: "`cuda`, `vulkan`, `cpu` or `sim`",
            }),
        },
    };
    backend.map(Device::new)
}

fn first_available(number: usize) -> Result<AnyBackend> {
    let mut reasons = Vec::new();
    for (_, name) in BACKENDS {
        match open(name, number, false) {
            Ok(backend) => return Ok(backend),
            Err(error @ Error::InvalidOption { .. }) => return Err(error),
            Err(error) => reasons.push(error.to_string()),
        }
    }
    Err(Error::BackendUnavailable { backend: "default".into(), reason: reasons.join("; ") })
}

#[allow(unused_variables, reason = "only GPUs have numbers, and only Vulkan drivers in software")]
fn open(name: &str, number: usize, is_asked_for: bool) -> Result<AnyBackend> {
    let feature = if name == "cuda" { "gpu" } else { name };
    match name {
        #[cfg(feature = "gpu")]
        "cuda" => crate::Cuda::with_ordinal(number as u32 % crate::Cuda::count().max(1))
            .map(AnyBackend::new),
        #[cfg(feature = "vulkan")]
        "vulkan" => {
            let gpu = crate::Vulkan::in_turn(number);
            gpu.or_else(|error| if is_asked_for { crate::Vulkan::new() } else { Err(error) })
                .map(AnyBackend::new)
        }
        #[cfg(feature = "cpu")]
        "cpu" => crate::Cpu::new().map(AnyBackend::new),
        #[cfg(feature = "simulator")]
        "simulator" => crate::Simulator::from_env().map(AnyBackend::new),
        _ => Err(Error::BackendUnavailable {
            backend: name.into(),
            reason: format!("warpsafe was built without its `{feature}` feature"),
        }),
    }
}
