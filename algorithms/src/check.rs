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

/// The value, unless it is 0.
pub(crate) fn at_least_one(name: &'static str, value: usize) -> Result<usize> {
    match value {
        0 => Err(Error::InvalidOption { name, value: "0".into(), expected: "at least 1" }),
        _ => Ok(value),
    }
}
