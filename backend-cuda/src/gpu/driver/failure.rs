//! A call of the driver that did not succeed.

use std::{
    ffi::{CStr, c_int},
    fmt, ptr,
};

use warpsafe_core::Error;

use super::api;

pub(crate) type DriverResult<T = ()> = Result<T, Failure>;

/// The statuses after which, by the documentation of CUDA 13.0, the context can do no more work:
/// uncorrectable memory and NVLink errors, a contained error, each way for a kernel to crash or time
/// out, a destroyed context, and the end of an MPS client or of an external device.
const STICKY: [c_int; 16] =
    [214, 220, 226, 700, 702, 709, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911];

#[derive(Clone, Copy, Debug)]
pub(crate) struct Failure {
    call: &'static str,
    pub(super) status: c_int,
}

impl Failure {
    /// Ours, for any call where the driver could not be loaded.
    pub(super) const NO_DRIVER: c_int = -1;
    pub(super) const INVALID_VALUE: c_int = 1;
    const OUT_OF_MEMORY: c_int = 2;
    const STUB_LIBRARY: c_int = 34;
    pub(super) const NOT_READY: c_int = 600;

    pub(super) fn check(call: &'static str, status: c_int) -> DriverResult {
        if status == 0 { Ok(()) } else { Err(Self { call, status }) }
    }

    pub(crate) fn is_out_of_memory(self) -> bool {
        self.status == Self::OUT_OF_MEMORY
    }

    pub(super) fn is_sticky(self) -> bool {
        STICKY.contains(&self.status)
    }

    fn description(self) -> String {
        // The stub cannot even describe its own error.
        if self.status == Self::STUB_LIBRARY {
            return "the library that was loaded is the toolkit's stub, not a driver".into();
        }
        let mut text = ptr::null();
        // SAFETY: the driver gives null or a static C string.
        unsafe {
            _ = api::cuGetErrorString(self.status, &mut text);
            if text.is_null() {
                return "the driver has no description of this".into();
            }
            CStr::from_ptr(text).to_string_lossy().into_owned()
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match api::why_missing() {
            Some(why) => f.write_str(why),
            None => Error::from(*self).fmt(f),
        }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        let message = format!("{} (CUDA error {})", failure.description(), failure.status);
        match failure.is_sticky() {
            true => Self::DeviceLost {
                kernel: String::new(),
                message: message + "; CUDA is unusable until the process ends",
            },
            false => Self::Driver { call: failure.call, message },
        }
    }
}
