//! The instructions that a backend need not have. They come from imported PTX, but for [`Foreign::Print`]
//! and those of asynchronous copies, which the tracer gives to a backend that asks for them.

use std::{
    borrow::Cow,
    fmt,
    hash::{Hash, Hasher},
    sync::Arc,
};

use smallvec::SmallVec;

use super::{
    Address, ArrayId, AtomicOp, BinaryOp, Bulk, MemoryOrder, Operand, Phase, Reg, Scope, Signal,
    Warpwide,
};

/// The language that a kernel was written in, which decides the words of a report and one rule.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Language {
    /// The kernel language.
    #[default]
    Rust,
    /// CUDA C++ or PTX. Threads that have exited do not hold up a barrier.
    Cuda,
}

impl Language {
    /// How a call of the block's barrier is written.
    #[doc(hidden)]
    pub const fn block_barrier(self) -> &'static str {
        match self {
            Self::Rust => "t.sync_block()",
            Self::Cuda => "__syncthreads()",
        }
    }

    /// How a call of a whole warp's barrier is written.
    #[doc(hidden)]
    pub const fn warp_barrier(self) -> &'static str {
        match self {
            Self::Rust => "t.sync_warp()",
            Self::Cuda => "__syncwarp()",
        }
    }
}

type Closure<R> = dyn Fn(&[u64]) -> R + Send + Sync;

/// A pure function of the host, on zero-extended bits. Two are equal if they are the same closure.
pub struct HostFunction<R> {
    name: Arc<str>,
    function: Arc<Closure<R>>,
}

impl<R> HostFunction<R> {
    /// `name` is for printing the IR. The function must not panic, whatever the bits are.
    pub fn new(name: &str, function: impl Fn(&[u64]) -> R + Send + Sync + 'static) -> Self {
        Self { name: name.into(), function: Arc::new(function) }
    }

    /// Calls it, with as many operands as its instruction has.
    #[inline]
    pub fn call(&self, operands: &[u64]) -> R {
        (self.function)(operands)
    }
}

impl<R> Clone for HostFunction<R> {
    fn clone(&self) -> Self {
        Self { name: self.name.clone(), function: self.function.clone() }
    }
}

impl<R> fmt::Debug for HostFunction<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl<R> PartialEq for HostFunction<R> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.function, &other.function)
    }
}

impl<R> Eq for HostFunction<R> {}

impl<R> Hash for HostFunction<R> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

/// How a [`Foreign::Update`] makes the new value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Combine {
    /// As [`Op::AtomicUpdate`](super::Op::AtomicUpdate) does.
    Op(AtomicOp),
    /// From the old value and the operand.
    Function(HostFunction<u64>),
}

/// For how long nothing may write the bytes of a [`Foreign::Load`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Duration {
    /// Throughout the launch, as `ld.global.nc` promises.
    Launch,
    /// Until the thread waits for the group of its next [`Foreign::AsyncStore`], whose source this is.
    Copy,
    /// From before the last fence of [`Proxy::TensorMap`](super::Proxy::TensorMap) until now. The
    /// index of its address is the map's own address.
    TensorMap,
}

/// One step of a thread, as for [`Op`](super::Op).
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "each variant describes its fields")]
#[non_exhaustive]
pub enum Foreign {
    /// `dst = function(operands)`, cut to its type. There are at most three, of any types, and an
    /// undefined bit in one makes the whole result undefined.
    Compute { dst: Reg, function: HostFunction<u64>, operands: SmallVec<[Operand; 3]> },
    /// `dst = total - own`, for integers where `own` is a term of `total`. Undefined bits of `own`
    /// cancel, so if it has any, the result counts as defined.
    Cancel { dst: Reg, total: Operand, own: Operand },
    /// `dst = src`, which counts as defined whatever it came from.
    Trust { dst: Reg, src: Operand },
    /// `dst = src`, a quotient or a remainder. Where its `divisor` is zero, any use of it is a fault.
    Quotient { dst: Reg, src: Operand, divisor: Operand },
    /// An atomic update. With no `dst` it is PTX's `red`, which is no read, so nothing acquires
    /// through it; it still continues a release sequence.
    Update {
        dst: Option<Reg>,
        with: Combine,
        at: Address,
        value: Operand,
        order: MemoryOrder,
        scope: Scope,
    },
    /// A [`Load`](super::Op::Load) of global memory that nothing may write for some time.
    Load { dsts: SmallVec<[Reg; 4]>, at: Address, constant: Duration },
    /// A relaxed atomic load of the system's scope, on a word that threads wait for. On any other
    /// it races as a plain one does.
    VolatileLoad { dst: Reg, at: Address },
    /// The store that goes with that load.
    VolatileStore { at: Address, value: Operand },
    /// One of a block's 16 barriers, by its `U32` `number`.
    /// [`Op::BlockBarrier`](super::Op::BlockBarrier) is number 0, whole, aligned and waiting.
    Barrier {
        number: Operand,
        /// The `U32` number of threads that it is for, where a warp counts as 32, or else the whole
        /// block. It orders memory among those that arrive.
        threads: Option<Operand>,
        /// Whether all threads of a whole barrier must be at this very instruction.
        aligned: bool,
        /// If not, the thread only arrives: it releases what it did before, and acquires nothing.
        waits: bool,
        /// A `U32` that gets the number of arrivals for which the `Bool` holds.
        count: Option<(Reg, Operand)>,
    },
    /// The `U32` mask of the lanes that run this instruction together.
    ActiveMask { dst: Reg },
    /// A warp operation that combines the lanes' `U32` or `I32` `value` by `Add`, `Min`, `Max`,
    /// `And`, `Or` or `Xor`. It orders no memory.
    WarpReduce { dst: Reg, op: BinaryOp, mask: Operand, value: Operand },
    /// The write of a `cp.async` to shared memory, of what a [`Store`](super::Op::Store) may write.
    /// It happens at some time from now until the thread waits for its group.
    AsyncStore { at: Address, values: SmallVec<[Operand; 4]> },
    /// Makes a group, which may be empty, of the thread's asynchronous stores that are in none.
    AsyncCommit,
    /// Completes the thread's groups, all but the latest `pending`.
    AsyncWait { pending: u32 },
    /// A matrix product, or a movement of fragments.
    Warpwide(Warpwide),
    /// One half of a bulk copy, or a product's read of shared memory.
    Bulk(Bulk),
    /// An operation on the `mbarrier` at an address of shared memory. `dst` is a `U64`.
    Phase { dst: Option<Reg>, at: Address, action: Phase, value: Operand },
    /// A fence, a wait or a barrier of asynchronous operations or of a cluster.
    Signal(Signal),
    /// The fence of [`Proxy::TensorMap`](super::Proxy::TensorMap), for the map at a `U64` address.
    AcquireMap { address: Operand },
    /// Waits for the kernel that a dependent launch may have overtaken.
    AwaitPrimary,
    /// Adds the text that `format` makes of the values to the launch's output. They are used, as
    /// those of a store to global memory are.
    Print { format: HostFunction<String>, values: Vec<Operand> },
    /// Makes so many bytes of a local or global array unwritten, from a `U64` offset, as its scope starts.
    Forget { array: ArrayId, offset: Operand, bytes: u64 },
    /// A warning of an uninitialised read, for each thread that comes here.
    UnsetRead { message: Cow<'static, str> },
    /// Stands for an instruction that we lack. A launch that comes here is refused.
    Refuse { message: String },
}
