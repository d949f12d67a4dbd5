//! What NumPy files need beyond `npyz`: a header that is safe to parse, and saving that spoils nothing.

mod header;
mod save;

pub use header::{DIMENSIONS, read_header};
pub use save::save;
