//! The program that every backend runs: a control-flow graph over typed, mutable registers.
//!
//! Generics, helper functions and unrolling are resolved before a kernel gets here. Accesses are
//! unchecked: the tracer guards them with [`Op::Check`], so IR from any other source is `unsafe`
//! to launch.
//!
//! The enums that describe operands and memory are closed, so that a backend can match them whole.
//! The IR grows by new [`Op`]s, and a backend gets one only if its
//! `Capabilities` ask for it. It should answer an instruction that
//! it does not know with [`Kernel::unsupported`].

#[doc(hidden)]
pub mod analysis;
mod builder;
pub mod eval;
mod foreign;
mod kernel;
mod memory;
mod op;
#[doc(hidden)]
pub mod passes;
mod pipeline;
mod print;
mod value;
mod verify;

pub use builder::{Builder, InstBuilder};
pub use foreign::{Combine, Duration, Foreign, HostFunction, Language};
pub use kernel::{
    Block, BlockId, Inst, Kernel, SharedLayout, Site, SiteId, Terminator, Unsupported,
};
pub use memory::{Address, Array, ArrayId, AtomicOp, MemoryOrder, Scope, Space, Storage};
pub use op::{
    Approximation, Axis, BinaryOp, CheckKind, Comparison, Half, Op, ShuffleMode, Special, UnaryOp,
    VoteMode,
};
pub use pipeline::{
    Bulk, Phase, Proxy, Queue, RANK_SHIFT, Restriction, Run, Shape, Signal, Warpwide, Way,
};
pub use value::{Constant, Operand, Reg, Type};
pub use verify::Invalid;

/// The lanes of a warp, unless a backend's `Capabilities` say fewer, and the bits of a mask.
pub const WARP_SIZE: u32 = 32;
