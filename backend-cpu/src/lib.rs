//! The CPU backend of warpsafe: native code through Cranelift, blocks over cores through rayon.
//!
//! The `README.md` beside this crate's manifest says how a block's threads share one core.

mod abi;
mod backend;
mod codegen;
mod memory;
mod plan;
mod run;
#[cfg(test)]
mod tests;

pub use backend::Cpu;

/// The backend's name in its capabilities and in errors.
const NAME: &str = "cpu";
