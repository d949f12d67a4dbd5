//! Reads the PTX that nvcc emits into the IR. The `README.md` of this crate says how.
//!
//! This crate serves warpsafe's other crates. Only what `warpsafe::ptx` exports from it is stable.

pub mod addresses;
mod entry;
mod format;
mod lower;
mod module;
mod names;
mod syntax;
pub mod tensor_map;
pub mod texture;

pub use entry::{Entry, Parameter, Pointee, Variable};
pub use module::{BufferInfo, Module, Setup};
pub use names::is_toolkit;
