//! What NumPy files need beyond `npyz`: a header that is safe to parse, and saving that spoils nothing.

mod data;
mod header;
mod save;

use std::io;

pub use data::{array_bytes, read_data};
pub use header::{DIMENSIONS, read_header};
pub use save::save;

fn refuse<T>(reason: impl Into<String>) -> io::Result<T> {
    Err(io::Error::new(io::ErrorKind::InvalidData, reason.into()))
}
