//! The processor that code is generated for, and the functions that the code may call.

use std::sync::LazyLock;

use cranelift_codegen::{
    isa::{self, OwnedTargetIsa},
    settings::{self, Configurable},
};
use warpsafe_core::{Error, Result};

/// This processor, with every extension that it has.
pub(crate) fn native_isa() -> Result<OwnedTargetIsa> {
    static NATIVE: LazyLock<Result<OwnedTargetIsa>> =
        LazyLock::new(|| isa(cranelift_native::builder().map_err(unavailable)?));
    NATIVE.clone()
}

fn unavailable(reason: impl ToString) -> Error {
    Error::BackendUnavailable { backend: crate::NAME.into(), reason: reason.to_string() }
}

/// A processor, with the settings that all our code needs.
pub(crate) fn isa(processor: isa::Builder) -> Result<OwnedTargetIsa> {
    with_level(processor, "speed")
}

/// The same processor, for code that is optimised already.
pub(super) fn unoptimising(processor: &dyn isa::TargetIsa) -> Result<OwnedTargetIsa> {
    with_level(isa::Builder::from_target_isa(processor), "none")
}

fn with_level(processor: isa::Builder, level: &str) -> Result<OwnedTargetIsa> {
    let mut flags = settings::builder();
    for (name, value) in [
        ("opt_level", level),
        // A frame that is too large then meets the stack's guard page, and cannot step over it.
        ("enable_probestack", "true"),
        ("probestack_strategy", "inline"),
        ("enable_verifier", "false"),
        // Nothing unwinds through the code, since it calls only `extern "C"` functions.
        ("unwind_info", "false"),
        // Nothing places the code near the functions that it calls.
        ("use_colocated_libcalls", "false"),
        ("is_pic", "false"),
    ] {
        flags.set(name, value).map_err(unavailable)?;
    }
    processor.finish(settings::Flags::new(flags)).map_err(unavailable)
}

pub(super) extern "C" fn yield_core() {
    std::thread::yield_now();
}

/// Functions that prefetch an address to read it and to write it, for which Cranelift has no
/// instruction. They change no register, so generated code calls them as `CallConv::PreserveAll`
/// and spills nothing. That passes the address as System V does, on every system.
pub(crate) const PREFETCH: Option<[unsafe extern "C" fn(); 2]> = cfg_select! {
    target_arch = "x86_64" => {{
        // SAFETY: it returns at once, and a prefetch of any address has no effect.
        #[unsafe(naked)]
        unsafe extern "C" fn to_read() {
            std::arch::naked_asm!("prefetcht0 [rdi]", "ret")
        }
        // SAFETY: as above.
        #[unsafe(naked)]
        unsafe extern "C" fn to_write() {
            std::arch::naked_asm!("prefetchw [rdi]", "ret")
        }
        Some([to_read, to_write])
    }}
    _ => None,
};

/// What Cranelift calls where the processor cannot round or fuse. They are given by address, since
/// a static executable has no symbols to look them up by.
///
/// Its only other call is for a shuffle of bytes without SSSE3, so we shuffle only 32-bit lanes.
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
