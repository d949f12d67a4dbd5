//! The processor that code is generated for, and the functions that the code may call.

use std::sync::LazyLock;

use cranelift_codegen::{
    isa::OwnedTargetIsa,
    settings::{self, Configurable},
};
use warpsafe_core::{Error, Result};

/// This processor, with every extension that it has.
pub(crate) fn native_isa() -> Result<OwnedTargetIsa> {
    static NATIVE: LazyLock<Result<OwnedTargetIsa>> = LazyLock::new(|| isa(true));
    NATIVE.clone()
}

/// This processor, with its extensions or with none.
pub(crate) fn isa(extensions: bool) -> Result<OwnedTargetIsa> {
    let unavailable = |reason: &dyn ToString| Error::BackendUnavailable {
        backend: crate::NAME.into(),
        reason: reason.to_string(),
    };
    let mut flags = settings::builder();
    for (name, value) in [
        ("opt_level", "speed"),
        ("enable_probestack", "true"),
        ("probestack_strategy", "inline"),
        ("enable_verifier", if cfg!(test) { "true" } else { "false" }),
        ("unwind_info", "false"),
        // Nothing places the code near the functions that it calls.
        ("use_colocated_libcalls", "false"),
        ("is_pic", "false"),
    ] {
        flags.set(name, value).map_err(|error| unavailable(&error))?;
    }
    let builder =
        cranelift_native::builder_with_options(extensions).map_err(|e| unavailable(&e))?;
    builder.finish(settings::Flags::new(flags)).map_err(|error| unavailable(&error))
}

pub(super) extern "C" fn yield_core() {
    std::thread::yield_now();
}

/// What Cranelift calls where the processor cannot round or fuse. They are given by address, since
/// a static executable has no symbols to look them up by.
pub(super) fn libcalls() -> [(&'static str, *const u8); 10] {
    macro_rules! libcall {
        ($name:literal, $float:ident::$method:ident($($argument:ident),+)) => {{
            extern "C" fn call($($argument: $float),+) -> $float {
                $float::$method($($argument),+)
            }
            ($name, call as *const u8)
        }};
    }
    [
        libcall!("ceilf", f32::ceil(a)),
        libcall!("ceil", f64::ceil(a)),
        libcall!("floorf", f32::floor(a)),
        libcall!("floor", f64::floor(a)),
        libcall!("truncf", f32::trunc(a)),
        libcall!("trunc", f64::trunc(a)),
        libcall!("nearbyintf", f32::round_ties_even(a)),
        libcall!("nearbyint", f64::round_ties_even(a)),
        libcall!("fmaf", f32::mul_add(a, b, c)),
        libcall!("fma", f64::mul_add(a, b, c)),
    ]
}
