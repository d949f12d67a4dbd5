//! How `default_device` chooses. Each case runs in a child process with its own environment.

use std::{env, process::Command};

use warpsafe::{Error, default_device};
use warpsafe_vulkan::Vulkan;

const TEST: &str = "the_variable_chooses_the_backend";
const CHILD: &str = "WARPSAFE_TEST_CHILD";

/// The first word of the device's name, or the kind of error and its text.
fn describe_choice() -> String {
    match default_device() {
        Ok(device) => {
            assert_eq!(device.upload(&[7u8]).unwrap().get(0).unwrap(), 7);
            device.capabilities().name.split(' ').next().unwrap().into()
        }
        Err(error @ Error::BackendUnavailable { .. }) => format!("unavailable: {error}"),
        Err(error @ Error::InvalidOption { .. }) => format!("invalid: {error}"),
        Err(error) => panic!("{error}"),
    }
}

fn choice(variable: Option<&str>) -> String {
    choice_with_seed(variable, "0")
}

fn choice_with_seed(variable: Option<&str>, seed: &str) -> String {
    let mut child = Command::new(env::current_exe().unwrap());
    child.env("WARPSAFE_SIM_SEED", seed);
    child.args([TEST, "--exact", "--nocapture"]).env(CHILD, "1").env_remove("WARPSAFE_BACKEND");
    let output = child.envs(variable.map(|value| ("WARPSAFE_BACKEND", value))).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

#[cfg(feature = "gpu")]
fn has_gpu() -> bool {
    warpsafe::Cuda::new().is_ok()
}

#[cfg(not(feature = "gpu"))]
fn has_gpu() -> bool {
    false
}

fn has_vulkan_gpu() -> bool {
    cfg!(feature = "vulkan") && Vulkan::in_hardware().is_ok()
}

#[test]
fn the_variable_chooses_the_backend() {
    if env::var_os(CHILD).is_some() {
        return eprint!("{}", describe_choice());
    }
    let backends = [
        ("cuda", "cuda", has_gpu()),
        ("vulkan", "vulkan", has_vulkan_gpu()),
        ("cpu", "cpu", cfg!(feature = "cpu")),
        ("sim", "simulator", cfg!(feature = "simulator")),
    ];
    let assert_choice = |variable, name: &str, present| {
        let missing = format!("unavailable: the {name} backend is not available: ");
        let found = choice(variable);
        assert!(if present { found == name } else { found.starts_with(&missing) }, "{found}");
    };
    for (value, name, present) in backends {
        // A driver in software answers only when it is asked for.
        let present =
            present || (name == "vulkan" && cfg!(feature = "vulkan") && Vulkan::new().is_ok());
        assert_choice(Some(value), name, present);
        assert_choice(Some(name), name, present);
    }
    let (_, first, any) = *backends.iter().find(|b| b.2).unwrap_or(&("", "default", false));
    assert_choice(None, first, any);
    assert_choice(Some(""), first, any);
    assert_eq!(
        choice(Some("gpu")),
        "invalid: WARPSAFE_BACKEND is `gpu`, but must be `cuda`, `vulkan`, `cpu` or `sim`"
    );
}

#[cfg(feature = "simulator")]
#[test]
fn a_bad_option_of_the_simulator_is_an_error() {
    let invalid = "invalid: WARPSAFE_SIM_SEED is `x`, but must be a whole number that fits 64 bits";
    assert_eq!(choice_with_seed(Some("sim"), "x"), invalid);
    let is_default = !cfg!(feature = "cpu") && !has_gpu() && !has_vulkan_gpu();
    assert_eq!(choice_with_seed(None, "x") == invalid, is_default);
}
