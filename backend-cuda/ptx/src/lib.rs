//! Turns warpsafe's IR into PTX text, and nvcc's PTX into the IR. It needs no CUDA.
//!
//! This crate serves warpsafe's other crates. Only what `warpsafe::ptx` exports from it is stable.
//!
//! [`emit`] gives the text of a module with one entry, and says how to launch it. The entry takes
//! one parameter, which [`Parameters`] packs, and reports a failed check in a [`FaultRecord`].
//!
//! A [`Module`] reads a file of PTX, and lowers any of its kernels for the simulator.

mod capabilities;
mod emit;
mod fault;
mod parameters;
mod read;
mod target;

pub use capabilities::capabilities;
pub use emit::{Ptx, emit, native_atomic};
pub use fault::{FaultAddresses, FaultRecord};
pub use parameters::Parameters;
pub use read::{BufferInfo, Entry, Module, Parameter, Setup, Variable};
pub use target::Target;
