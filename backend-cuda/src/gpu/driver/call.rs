//! Checked calls of the raw API.
//!
//! `cust::sys` declares a status as a Rust enum with the codes of CUDA 11. A newer driver has more,
//! and to receive one as that enum would be undefined behaviour, so calls return a plain integer.

use std::{
    ffi::{CStr, c_char, c_int},
    fmt, mem, ptr,
};

use cust::sys::{self, CUresult};
use warpsafe_core::Error;

pub(crate) type DriverResult<T = ()> = Result<T, Failure>;

/// Calls a function of `cust::sys`, and gives a [`DriverResult`]. It is as unsafe as the function.
macro_rules! call {
    (@infer $argument:expr) => { _ };
    ($name:ident($($argument:expr),+ $(,)?)) => {{
        let function: unsafe extern "C" fn($(call!(@infer $argument)),+) -> _ = cust::sys::$name;
        let function = $crate::gpu::driver::call::Function::with_integer_status(function);
        $crate::gpu::driver::Failure::check(stringify!($name), function($($argument),+))
    }};
}
pub(super) use call;

/// A pointer to a function of the driver.
pub(super) trait Function {
    type WithIntegerStatus;

    fn with_integer_status(self) -> Self::WithIntegerStatus;
}

/// Implements [`Function`] for each number of arguments up to that of the names.
macro_rules! functions {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first, $($rest),*> Function for unsafe extern "C" fn($first, $($rest),*) -> CUresult {
            type WithIntegerStatus = unsafe extern "C" fn($first, $($rest),*) -> c_int;

            fn with_integer_status(self) -> Self::WithIntegerStatus {
                // SAFETY: the function is written in C, where its result is an `int`.
                unsafe { mem::transmute::<Self, Self::WithIntegerStatus>(self) }
            }
        }
        functions!($($rest)*);
    };
}
functions!(A B C D E F G H I J K);

/// The statuses after which, by the documentation of CUDA 13.0, the context can do no more work:
/// uncorrectable memory and NVLink errors, a contained error, each way for a kernel to crash or time
/// out, a destroyed context, and the end of an MPS client or of an external device.
const STICKY: [c_int; 16] =
    [214, 220, 226, 700, 702, 709, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911];

/// A call that did not succeed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Failure {
    call: &'static str,
    status: c_int,
}

impl Failure {
    pub(super) fn check(call: &'static str, status: c_int) -> DriverResult {
        if status == CUresult::CUDA_SUCCESS as c_int { Ok(()) } else { Err(Self { call, status }) }
    }

    pub(crate) fn is_out_of_memory(self) -> bool {
        self.status == CUresult::CUDA_ERROR_OUT_OF_MEMORY as c_int
    }

    pub(super) fn is_sticky(self) -> bool {
        STICKY.contains(&self.status)
    }

    pub(super) fn is_invalid_value(self) -> bool {
        self.status == CUresult::CUDA_ERROR_INVALID_VALUE as c_int
    }

    pub(crate) fn message(self) -> String {
        format!("{} (CUDA error {})", self.description(), self.status)
    }

    fn description(self) -> String {
        type Describe<Status> = unsafe extern "C" fn(Status, *mut *const c_char) -> Status;

        // The stub cannot even describe its own error.
        if self.status == CUresult::CUDA_ERROR_STUB_LIBRARY as c_int {
            return "the library that was loaded is the toolkit's stub, not a driver".into();
        }
        let mut text = ptr::null();
        // SAFETY: in C a status is an `int`. The driver gives null or a static C string.
        unsafe {
            let describe =
                mem::transmute::<Describe<CUresult>, Describe<c_int>>(sys::cuGetErrorString);
            describe(self.status, &mut text);
            if text.is_null() {
                return "the driver has no description of this".into();
            }
            CStr::from_ptr(text).to_string_lossy().into_owned()
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Error::from(*self).fmt(f)
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        let message = failure.message();
        match failure.is_sticky() {
            true => Self::DeviceLost { kernel: String::new(), message },
            false => Self::Driver { call: failure.call, message },
        }
    }
}
