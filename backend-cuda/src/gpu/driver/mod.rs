//! The driver's objects, each owned by a value that checks every call.
//!
//! Each keeps its [`Context`] alive, and enters it on whichever thread uses or drops it.
//! A drop has nobody to tell of a failure, and ignores it.

mod api;
mod context;
mod failure;
mod graph;
mod memory;
mod module;
mod progress;
mod stream;

use std::sync::atomic;

pub(crate) use api::{Handle, can_overlap};
pub(crate) use context::{Attribute, Context};
pub(crate) use failure::{DriverResult, Failure};
pub(crate) use graph::{Chain, Runnable};
pub(crate) use memory::{Kind, Memory};
pub(crate) use module::{Function, Module};
pub(crate) use stream::{Event, Launch, Owner, Start, Stream};
