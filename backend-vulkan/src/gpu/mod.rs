//! Runs SPIR-V through Vulkan.

mod adapter;
mod backend;
mod context;
mod faults;
mod memory;
mod program;
mod queue;
mod streams;
mod transfer;

pub use backend::Vulkan;
