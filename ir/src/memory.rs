//! Arrays, addresses and the vocabulary of atomics.

use std::{borrow::Cow, sync::Arc};

use super::{BinaryOp, Operand};

/// An index into [`Kernel::arrays`](super::Kernel::arrays).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ArrayId(pub u32);

/// A run of bytes that a kernel can address.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Array {
    /// The user's name for it, for reports. It is arbitrary text.
    pub name: Cow<'static, str>,
    /// The size of one element, so that a report can turn a byte into an index. It may be 0.
    pub element_size: u64,
    /// Where the bytes live.
    pub storage: Storage,
}

impl Array {
    /// The name of the shared memory in which CUDA's tiles of more than a warp exchange values.
    pub const OF_LARGE_TILES: &str = "the memory of large tiles";
}

/// Where an array lives. Every kind but `Global` starts on a multiple of 16 bytes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Storage {
    /// A buffer that the launch passes.
    Global {
        /// Its position in `Dispatch::buffers`.
        argument: u32,
        /// A power of two, at most 16, that divides the address of its first byte.
        align: u32,
        /// Whether nothing writes these bytes during the launch, through any argument.
        read_only: bool,
    },
    /// One copy for each block, with unspecified contents at the block's start.
    Shared {
        /// The size.
        bytes: u64,
    },
    /// Like `Shared`, with the size that the launch gives. A kernel has at most one.
    DynamicShared,
    /// One copy for each thread, with unspecified contents at the thread's start.
    Local {
        /// The size.
        bytes: u64,
    },
    /// A table that is part of the kernel and is never written.
    Constant(Arc<[u8]>),
}

impl Storage {
    /// The kind of memory.
    pub fn space(&self) -> Space {
        match self {
            Self::Global { .. } => Space::Global,
            Self::Shared { .. } | Self::DynamicShared => Space::Shared,
            Self::Local { .. } => Space::Local,
            Self::Constant(_) => Space::Constant,
        }
    }
}

/// A kind of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    /// Seen by every thread.
    Global,
    /// Seen by one block.
    Shared,
    /// Seen by one thread.
    Local,
    /// Read-only.
    Constant,
}

/// The byte `index * stride + offset` of an array, in wrapping 64-bit arithmetic.
///
/// The byte's address must be a multiple of the size of the whole access.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    /// The array.
    pub array: ArrayId,
    /// A `U32`, which is zero-extended, or a `U64`.
    pub index: Operand,
    /// Bytes for each step of the index.
    pub stride: u64,
    /// Bytes on top.
    pub offset: i64,
}

impl Address {
    /// The byte, if the index is a constant.
    pub fn constant_byte(&self) -> Option<u64> {
        Some(self.index.bits()?.wrapping_mul(self.stride).wrapping_add_signed(self.offset))
    }
}

/// The threads for which an atomic or a fence holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Scope {
    /// The threads of the caller's block.
    Block,
    /// Those of its cluster, in imported PTX.
    #[doc(hidden)]
    Cluster,
    /// Every thread of the device.
    Device,
    /// Every thread of the machine, the host's too.
    System,
}

/// How an atomic or a fence orders other accesses, as in the PTX memory model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "named after `std::sync::atomic::Ordering`")]
pub enum MemoryOrder {
    Relaxed,
    Acquire,
    Release,
    AcqRel,
    SeqCst,
}

impl MemoryOrder {
    /// Whether a read with this order acquires.
    pub const fn acquires(self) -> bool {
        matches!(self, Self::Acquire | Self::AcqRel | Self::SeqCst)
    }

    /// Whether a write with this order releases.
    pub const fn releases(self) -> bool {
        matches!(self, Self::Release | Self::AcqRel | Self::SeqCst)
    }
}

/// How an atomic read-modify-write makes the new value from the old one and its operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "each is the `BinaryOp` of the same name")]
pub enum AtomicOp {
    /// The operand replaces the old value.
    Swap,
    Add,
    Min,
    Max,
    And,
    Or,
    Xor,
}

impl AtomicOp {
    /// What combines the old value with the operand. A swap has nothing to combine.
    pub fn binary(self) -> Option<BinaryOp> {
        match self {
            Self::Swap => None,
            Self::Add => Some(BinaryOp::Add),
            Self::Min => Some(BinaryOp::Min),
            Self::Max => Some(BinaryOp::Max),
            Self::And => Some(BinaryOp::And),
            Self::Or => Some(BinaryOp::Or),
            Self::Xor => Some(BinaryOp::Xor),
        }
    }
}
