//! Checks of arguments on the host, and the numbers in their errors.

use warpsafe::{Error, Result, prelude::*};

/// Any integer, for an error.
pub(crate) fn exactly<I: Integer>(number: I) -> i128 {
    if I::IS_SIGNED { number.cast::<i64>().into() } else { number.cast::<u64>().into() }
}

/// The length, if an argument has it too.
pub(crate) fn same_len(expected: usize, argument: &'static str, found: usize) -> Result<usize> {
    match found == expected {
        true => Ok(found),
        false => Err(Error::LengthMismatch { argument, expected, found }),
    }
}

/// A result that was made before its arguments were `checked`. If they are bad, any fault that the making
/// had follows from that, and is not left for a later call to report.
pub(crate) fn if_checked<T: Element, B: Backend>(
    checked: Result<()>,
    result: DeviceVec<T, B>,
) -> Result<DeviceVec<T, B>> {
    checked.inspect_err(|_| _ = result.slice(..).check()).map(|()| result)
}

/// The value, unless it is 0.
pub(crate) fn at_least_one(name: &'static str, value: usize) -> Result<usize> {
    match value {
        0 => Err(Error::InvalidOption { name, value: "0".into(), expected: "at least 1" }),
        _ => Ok(value),
    }
}
