//! The elements of a NumPy file.

use std::{
    fs::File,
    io::{self, Read},
};

use crate::refuse;

/// The bytes of an array whose elements have this `size`.
pub fn array_bytes(size: u64, shape: &[u64]) -> io::Result<usize> {
    // NumPy too refuses a shape that is too large but for its zeros.
    let bytes = shape.iter().try_fold(size.max(1), |all, &len| all.checked_mul(len.max(1)));
    match bytes.and_then(|bytes| isize::try_from(bytes).ok()) {
        Some(bytes) => Ok(if shape.contains(&0) { 0 } else { bytes as usize }),
        None => refuse(format!("the shape {shape:?} is too large for any memory")),
    }
}

/// Reads the elements that follow the header. Memory goes by what is there, not by what the header
/// claims.
pub fn read_data(file: File, size: u64, shape: &[u64], into: &mut Vec<u8>) -> io::Result<()> {
    let bytes = array_bytes(size, shape)?;
    match file.take(bytes as u64).read_to_end(into)? {
        found if found < bytes => refuse(format!(
            "it is truncated: the shape {shape:?} needs {bytes} bytes, but it has {found}"
        )),
        _ => Ok(()),
    }
}
