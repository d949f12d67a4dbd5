//! The vocabulary of tensor cores, bulk copies, `mbarrier`s and clusters in imported PTX.

use super::{Address, Combine, HostFunction, MemoryOrder, Operand, Reg, Type};

/// In a cluster, the bits of a shared address from this one up are 0 for the block's own memory,
/// and otherwise one more than the rank of the block that is meant.
pub const RANK_SHIFT: u32 = 26;

/// Asynchronous operations that are committed in groups, which complete in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Queue {
    /// A thread's bulk copies.
    Bulk,
    /// Only their reads.
    BulkReads,
    /// A warpgroup's matrix products.
    Products,
}

/// A way to memory that sees a thread's writes only after a fence of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Proxy {
    /// That of bulk copies and products to shared memory.
    Shared,
    /// That of bulk copies to global memory.
    Global,
    /// That by which a tensor map is read.
    TensorMap,
    /// The same, before its acquiring fence: what a releasing one has offered to it.
    ReleasedMap,
}

/// Which of a thread's plain writes some order passes on to another block of its cluster. It holds
/// for all other accesses, and within a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Restriction {
    /// Only those that make `mbarrier`s.
    Barriers,
    /// Those of its own block's shared memory.
    OwnShared,
    /// Those of any block's.
    Shared,
}

/// A fence, a wait or a barrier with no operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Signal {
    /// Makes a group, which may be empty, of the operations that are in none.
    Commit(Queue),
    /// Completes all groups but so many of the latest.
    Wait(Queue, u32),
    /// Lets a proxy see the writes that happen before.
    ProxyFence(Proxy),
    /// A fence of the cluster's scope.
    RestrictedFence(MemoryOrder, Restriction),
    /// Lets later products use the registers as they are now.
    ProductFence,
    /// Arrives at the cluster's barrier.
    ClusterArrive {
        /// If not, it passes on only what the thread's fences have released.
        releases: bool,
    },
    /// Waits for all threads of the cluster that have not exited to arrive, and acquires.
    ClusterWait,
}

/// What an instruction does to an `mbarrier`, with its `U64` value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "each variant describes its fields")]
pub enum Phase {
    /// Makes one whose phases each take so many arrivals.
    Init,
    /// Ends it. The toolkit counts on the lanes of each warp to have come here together.
    Invalidate { of_toolkit: bool },
    /// Makes the phase wait for so many more bytes.
    Expect,
    /// Counts so many bytes as done.
    Complete,
    /// The same for the copy that the thread's next [`Bulk`] steps make.
    Attach,
    /// Arrives so many times, and gives the phase's number above the 32 bits of its pending count.
    /// If it `drops`, later phases take that many fewer. A `wide` scope is more than the block.
    Arrive { drops: bool, releases: bool, wide: bool },
    /// Arrives once the thread's `cp.async`s so far are done. If it `adds`, the phase takes one more.
    AfterCopies { adds: bool },
    /// Gives whether the phase is over: that of an arrival's result, or that of a `parity`.
    Test { parity: bool, acquires: bool, wide: bool },
}

/// What one half of a bulk operation does to its memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Way {
    /// It reads into a new *stage*, for the steps that follow.
    Read,
    /// It writes the latest stage.
    Write,
    /// It combines that stage with memory, atomically for each element.
    Update,
}

/// Some adjacent bytes of a [`Shape`].
#[derive(Clone, Copy, Debug)]
pub struct Run {
    /// Where they lie from the operation's address, wrapping.
    pub offset: u64,
    /// Where they lie in the stage.
    pub staged: usize,
    /// How many they are.
    pub bytes: usize,
}

/// The bytes that one half of a bulk operation touches.
#[derive(Clone, Debug, Default)]
pub struct Shape {
    /// What a new stage starts as. A write that has these needs no read before it.
    pub stage: Vec<u8>,
    /// Each lies within the stage.
    pub runs: Vec<Run>,
    /// For an update, its operation and its elements. A write combines each element with itself.
    pub update: Option<(Combine, Type)>,
}

/// One half of an operation that an agent of its own carries out, at any time up to its wait.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Bulk {
    /// What its runs count from.
    pub at: Address,
    /// What it does there.
    pub way: Way,
    /// What completes it, if not the barrier of the last [`Phase::Attach`]. A warp makes the reads
    /// of a product once, and so do neighbouring lanes a grouped copy with the same operands.
    pub queue: Option<Queue>,
    /// Whether it goes through a [`Proxy`].
    pub is_proxied: bool,
    /// Gives its bytes, or what is wrong with its operands.
    pub shape: HostFunction<Result<Shape, String>>,
    /// Those of `shape`.
    pub operands: Vec<Operand>,
}

/// A function of the registers of all 32 lanes, which must come to it together.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Warpwide {
    /// Its results.
    pub dsts: Vec<Reg>,
    /// It takes 64 numbers for each operand: the bits of each lane, and then their undefined bits.
    /// Each word of the stages follows, with its undefined bits in the upper half. It gives 64 for
    /// each result.
    pub function: HostFunction<Vec<u64>>,
    /// Of any types.
    pub operands: Vec<Operand>,
    /// Whether it is one of [`Queue::Products`]. It then takes the stages of the reads before it,
    /// and its first operands are its accumulators. Until its wait, only another such product may
    /// use its results.
    pub is_queued: bool,
}
