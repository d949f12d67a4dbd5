//! The ways in which a call can fail.

use std::io;

/// An error of CUDA's. The runtime and the driver give the same number to the same thing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Code(pub(crate) u32);

pub(crate) enum Stop {
    /// The call returns this code, for this reason.
    Error(Code, String),
    /// The program cannot be checked, and is ended.
    Refusal(String),
    /// The program has ended.
    Gone,
}

pub(crate) type Outcome<T = ()> = Result<T, Stop>;

pub(crate) fn fail<T>(code: Code, reason: impl Into<String>) -> Outcome<T> {
    Err(Stop::Error(code, reason.into()))
}

pub(crate) fn require(holds: bool, code: Code, reason: impl FnOnce() -> String) -> Outcome {
    if holds { Ok(()) } else { fail(code, reason()) }
}

/// The error for a handle that is none of `what`.
pub(crate) fn unknown(what: &str) -> Stop {
    Stop::Error(Code::INVALID_HANDLE, format!("the {what} was never made, or has been destroyed"))
}

pub(crate) fn lacks<T>(what: &str) -> Outcome<T> {
    Err(Stop::Refusal(format!("{what} is not supported")))
}

impl From<io::Error> for Stop {
    fn from(_: io::Error) -> Self {
        Self::Gone
    }
}

impl From<warpsafe_core::Error> for Stop {
    fn from(error: warpsafe_core::Error) -> Self {
        Self::Refusal(error.to_string())
    }
}

macro_rules! codes {
    ($($($constant:ident)? = $number:literal $runtime:ident $driver:ident $text:literal;)*) => {
        impl Code {
            $($(pub(crate) const $constant: Self = Self($number);)?)*

            /// Its name in the runtime or in the driver, and its meaning.
            pub(crate) fn words(self, in_driver: bool) -> Option<[&'static str; 2]> {
                Some(match (self.0, in_driver) {
                    (0, _) => [if in_driver { "CUDA_SUCCESS" } else { "cudaSuccess" }, "no error"],
                    $(
                        ($number, false) => [concat!("cudaError", stringify!($runtime)), $text],
                        ($number, true) => [concat!("CUDA_ERROR_", stringify!($driver)), $text],
                    )*
                    _ => return None,
                })
            }
        }
    };
}

codes! {
    INVALID_VALUE = 1 InvalidValue INVALID_VALUE "invalid argument";
    OUT_OF_MEMORY = 2 MemoryAllocation OUT_OF_MEMORY "out of memory";
    NOT_INITIALISED = 3 InitializationError NOT_INITIALIZED "initialization error";
    = 9 InvalidConfiguration INVALID_VALUE "invalid configuration argument";
    INVALID_PITCH = 12 InvalidPitchValue INVALID_VALUE "invalid pitch argument";
    INVALID_SYMBOL = 13 InvalidSymbol NOT_FOUND "invalid device symbol";
    INVALID_CHANNELS = 20 InvalidChannelDescriptor INVALID_VALUE "invalid channel descriptor";
    INVALID_DIRECTION = 21 InvalidMemcpyDirection INVALID_VALUE "invalid copy direction for memcpy";
    INVALID_FILTER = 26 InvalidFilterSetting INVALID_VALUE "linear filtering not supported for non-float type";
    = 100 NoDevice NO_DEVICE "no CUDA-capable device is detected";
    INVALID_DEVICE = 101 InvalidDevice INVALID_DEVICE "invalid device ordinal";
    INVALID_CONTEXT = 201 DeviceUninitialized INVALID_CONTEXT "invalid device context";
    INVALID_PTX = 218 InvalidPtx INVALID_PTX "a PTX JIT compilation failed";
    FILE_NOT_FOUND = 301 FileNotFound FILE_NOT_FOUND "file not found";
    INVALID_HANDLE = 400 InvalidResourceHandle INVALID_HANDLE "invalid resource handle";
    ILLEGAL_STATE = 401 IllegalState ILLEGAL_STATE "the operation cannot be performed in the present state";
    NOT_FOUND = 500 SymbolNotFound NOT_FOUND "named symbol not found";
    = 600 NotReady NOT_READY "device not ready";
    ILLEGAL_ADDRESS = 700 IllegalAddress ILLEGAL_ADDRESS "an illegal memory access was encountered";
    TIMEOUT = 702 LaunchTimeout LAUNCH_TIMEOUT "the launch timed out and was terminated";
    ASSERT = 710 Assert ASSERT "device-side assert triggered";
    ALREADY_REGISTERED = 712 HostMemoryAlreadyRegistered HOST_MEMORY_ALREADY_REGISTERED "part or all of the requested memory range is already mapped";
    NOT_REGISTERED = 713 HostMemoryNotRegistered HOST_MEMORY_NOT_REGISTERED "pointer does not correspond to a registered memory region";
    MISALIGNED = 716 MisalignedAddress MISALIGNED_ADDRESS "misaligned address";
    LAUNCH_FAILED = 719 LaunchFailure LAUNCH_FAILED "unspecified launch failure";
    TOO_MANY_BLOCKS = 720 CooperativeLaunchTooLarge COOPERATIVE_LAUNCH_TOO_LARGE "too many blocks in cooperative launch";
    = 801 NotSupported NOT_SUPPORTED "operation not supported";
    CAPTURE_UNSUPPORTED = 900 StreamCaptureUnsupported STREAM_CAPTURE_UNSUPPORTED "operation not permitted when stream is capturing";
    CAPTURE_INVALIDATED = 901 StreamCaptureInvalidated STREAM_CAPTURE_INVALIDATED "operation failed due to a previous error during capture";
    CAPTURE_MERGE = 902 StreamCaptureMerge STREAM_CAPTURE_MERGE "operation would result in a merge of separate capture sequences";
    CAPTURE_UNMATCHED = 903 StreamCaptureUnmatched STREAM_CAPTURE_UNMATCHED "capture was not ended in the same stream as it began";
    CAPTURE_UNJOINED = 904 StreamCaptureUnjoined STREAM_CAPTURE_UNJOINED "capturing stream has unjoined work";
    CAPTURE_ISOLATION = 905 StreamCaptureIsolation STREAM_CAPTURE_ISOLATION "dependency created on uncaptured work in another stream";
    CAPTURE_IMPLICIT = 906 StreamCaptureImplicit STREAM_CAPTURE_IMPLICIT "operation would make the legacy stream depend on a capturing blocking stream";
    CAPTURED_EVENT = 907 CapturedEvent CAPTURED_EVENT "operation not permitted on an event last recorded in a capturing stream";
    UPDATE_FAILED = 910 GraphExecUpdateFailure GRAPH_EXEC_UPDATE_FAILURE "the graph update was not performed because it included changes which violated constraints specific to instantiated graph update";
    INVALID_CLUSTER = 912 InvalidClusterSize INVALID_CLUSTER_SIZE "a kernel launch error has occurred due to cluster misconfiguration";
    = 999 Unknown UNKNOWN "unknown error";
}
