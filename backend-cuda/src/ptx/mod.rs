//! Turns warpsafe's IR into PTX text. It needs no CUDA.
//!
//! [`emit`] gives the text of a module with one entry, and says how to launch it. The entry takes
//! one parameter, which [`Parameters`] packs, and reports a failed check in a [`FaultRecord`].

mod capabilities;
mod emit;
mod fault;
mod parameters;
mod target;

pub use capabilities::capabilities;
pub use emit::{Ptx, emit, native_atomic};
pub use fault::{FaultAddresses, FaultRecord, ReplayHeader};
pub use parameters::{Packed, Parameters};
pub use target::Target;
