//! The driver's objects, each owned by a value that checks every call.
//!
//! Each keeps its [`Context`] alive, and enters it on whichever thread uses or drops it.
//! The driver's API may be called from any thread, which is why they are `Send` and `Sync`. A
//! drop has nobody to tell of a failure, and ignores it.

mod call;
mod context;
mod memory;
mod module;
mod progress;
mod stream;

use std::sync::atomic;

pub(crate) use call::{DriverResult, Failure};
pub(crate) use context::Context;
pub(crate) use memory::{DeviceMemory, PinnedMemory};
pub(crate) use module::{Function, Module};
pub(crate) use stream::{Event, Stream, StreamOwner};
