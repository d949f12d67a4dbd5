//! An error as bytes, so that every rank can return the same one.

use std::collections::BTreeSet;

use parking_lot::Mutex;
use postcard::{Result, from_bytes, to_allocvec};
use warpsafe::{Error, Replay, Report};

/// The text for the rest of the process. Such texts are literals of the sender, so they are few.
fn kept(text: String) -> &'static str {
    static KEPT: Mutex<BTreeSet<&'static str>> = Mutex::new(BTreeSet::new());
    let mut all = KEPT.lock();
    let text = all.get(&*text).copied().unwrap_or_else(|| text.leak());
    all.insert(text);
    text
}

/// Each variant that a call can have, with its fields. Any other arrives as its text.
macro_rules! variants {
    ($($variant:ident { $($field:ident $(: $restore:ident)?),* }),* $(,)?) => {
        fn fields(error: &Error) -> (&'static str, Result<Vec<u8>>) {
            match error {
                Error::Kernel(it) => {
                    let replay = it.replay().map(|it| (it.grid, it.block, &it.environment));
                    ("Kernel", to_allocvec(&(it.kernel(), it.findings(), replay, it.is_complete())))
                }
                $(Error::$variant { $($field),* } => (stringify!($variant), to_allocvec(&($($field,)*))),)*
                other => ("Driver", to_allocvec(&("the call", other.to_string()))),
            }
        }

        fn from_fields(variant: &str, fields: &[u8]) -> Result<Error> {
            $(if variant == stringify!($variant) {
                let ($($field,)*) = from_bytes(fields)?;
                return Ok(Error::$variant { $($field $(: $restore($field))?),* });
            })*
            let (kernel, findings, replay, is_complete): (String, _, _, bool) = from_bytes(fields)?;
            let mut report = Report::new(&kernel, findings);
            if let Some((grid, block, environment)) = replay {
                report = report.with_replay(Replay::new(grid, block, environment));
            }
            Ok(Error::Kernel(if is_complete { report.completed() } else { report }))
        }
    };
}

variants! {
    BackendUnavailable { backend, reason },
    CapacityExceeded { needed, capacity },
    Compile { kernel, log },
    DeviceLost { kernel, message },
    DeviceMismatch { argument: kept, expected, found },
    Driver { call: kept, message },
    IndexOutOfBounds { index, len },
    InvalidIndex { index, position, len, dim },
    InvalidOffset { position, offset, least, most },
    InvalidOption { name: kept, value, expected: kept },
    LengthMismatch { argument: kept, expected, found },
    LimitExceeded { kernel, what: kept, requested, limit },
    LoanEnded {},
    MissingCapability { kernel, capability: kept, device },
    NoPointers { device },
    NotRecordable { what: kept },
    NotReplayed {},
    OutOfMemory { bytes, device },
    Panicked { message },
    RangeOutOfBounds { start, end, len },
    ShardMismatch { rank, expected, found },
    StepLimit { kernel, limit, site },
    Unreadable { path, message },
    Unsupported { message, site },
}

pub(crate) fn encode(error: &Error) -> Vec<u8> {
    let (variant, fields) = fields(error);
    to_allocvec(&(variant, fields.unwrap_or_default())).unwrap_or_default()
}

pub(crate) fn decode(bytes: &[u8]) -> Error {
    from_bytes(bytes).and_then(|(variant, fields)| from_fields(variant, fields)).unwrap_or_else(
        |error| Error::Driver { call: "reading another rank's error", message: error.to_string() },
    )
}
