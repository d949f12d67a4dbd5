//! A kernel, decoded once into the form that the interpreter runs.

mod allocation;
mod arithmetic;
mod decode;
mod detour;
mod flow;
mod foreign;
mod polling;
mod statements;
mod undefined;

use std::sync::Arc;

pub(crate) use arithmetic::Function;
pub(crate) use detour::Detour;
pub(crate) use flow::inputs_of_writes;
pub(crate) use foreign::{Bulk, Foreign, Numbered, Warpwide};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
pub(crate) use statements::Piece;
pub(crate) use undefined::{Form, Spread};
use warpsafe_core::{
    AccessKind, SourceSite,
    ir::{
        self, ArrayId, BinaryOp, CheckKind, Combine, Kernel, Language, MemoryOrder, Op, Phase,
        Proxy, Scope, ShuffleMode, SiteId, Special, Type, VoteMode,
    },
};

use crate::{lanes::Row, memory::Memory};

/// An index into [`Code::steps`].
pub(crate) type Pc = u32;

/// A place in a thread's register file. Those of the IR share one if their lives do not overlap.
pub(crate) type Register = u32;

pub(crate) struct Code {
    pub(crate) kernel: Arc<Kernel>,
    /// The basic blocks, in the kernel's order.
    pub(crate) steps: Vec<Step>,
    /// The site of each step.
    pub(crate) sites: Vec<SiteId>,
    pub(crate) constants: Vec<Row>,
    pub(crate) points: Vec<Point>,
    /// The contents of the constant arrays, by their index.
    pub(crate) tables: FxHashMap<usize, Arc<Memory>>,
    /// How each array is used.
    pub(crate) usage: Vec<Usage>,
    /// For each register, whether its value can decide what a thread does.
    pub(crate) controls: Vec<bool>,
    /// The registers that some path reads before it writes them.
    pub(crate) unset: Vec<(Register, Type)>,
    /// Whether threads need vector clocks: atomics, or barriers of some warps, can order accesses.
    pub(crate) ordered: bool,
    /// Whether the order of atomics can decide what runs, or what is ordered.
    pub(crate) schedule_dependent: bool,
    /// Whether it asks which lanes run together.
    pub(crate) has_active_mask: bool,
    /// Whether a load that may give an overwritten value is not known to be one that waits.
    pub(crate) has_unpolled_lags: bool,
    /// Whether what an atomic update finds released is visible to volatile reads, as in CUDA.
    pub(crate) has_tickets: bool,
    /// Whether it has agents or a cluster, whose accesses no barrier of a block ends.
    pub(crate) is_pipelined: bool,
    /// Whether it is a kernel of the toolkit whose blocks wait for those before them. Its algorithms
    /// in place count on that wait, though it has no fence.
    pub(crate) looks_back: bool,
}

/// Whether an instruction is an atomic or a volatile access.
pub(crate) fn is_atomic(op: &Op) -> bool {
    op.address().is_some()
        && !matches!(op, Op::Load { .. } | Op::Store { .. } | Op::Prefetch { .. })
        && !matches!(
            op.foreign(),
            Some(
                ir::Foreign::Load { .. }
                    | ir::Foreign::AsyncStore { .. }
                    | ir::Foreign::Bulk(_)
                    | ir::Foreign::Phase { .. }
            )
        )
}

impl Code {
    pub(crate) fn site(&self, pc: Pc) -> SiteId {
        self.sites[pc as usize]
    }

    pub(crate) fn is_cuda(&self) -> bool {
        self.kernel.language == Language::Cuda
    }

    pub(crate) fn source(&self, site: SiteId) -> SourceSite {
        SourceSite::resolve(&self.kernel.sites, site)
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Usage {
    pub(crate) written: bool,
    pub(crate) atomic: bool,
    pub(crate) volatile: bool,
    /// Whether an asynchronous copy reads or writes it.
    pub(crate) asynchronous: bool,
    /// Whether an atomic load of it may give an overwritten value.
    pub(crate) lags: bool,
    /// Whether what it holds in the end may depend on the order of its atomics.
    pub(crate) order_dependent: bool,
    /// Whether its contents can decide what a thread does.
    pub(crate) controls: bool,
    /// The sizes of its plain stores, which are powers of two, one bit for each.
    pub(crate) stored_sizes: usize,
    /// The size of the smallest access, but at most 4.
    pub(crate) narrowest: usize,
}

#[derive(Clone, Copy)]
pub(crate) enum Source {
    Register(Register),
    /// An index into [`Code::constants`].
    Constant(u32),
}

pub(crate) enum Step {
    Argument {
        dst: Register,
        index: u32,
    },
    Special {
        dst: Register,
        which: Special,
    },
    Compute(Compute),
    Access(Box<Access>),
    Collective(Collective),
    Check(Box<Check>),
    Fence {
        order: MemoryOrder,
        scope: Scope,
    },
    /// A block barrier in a kernel that has no [`Numbered`] one.
    Barrier,
    Foreign(Box<Foreign>),
    Sleep,
    Poll,
    Jump(Pc),
    Branch {
        condition: Source,
        yes: Pc,
        no: Pc,
    },
    Exit,
}

/// Any arithmetic. Operands that the function does not have are the constant 0.
pub(crate) struct Compute {
    pub(crate) dst: Register,
    pub(crate) operands: [Source; 3],
    pub(crate) function: Function,
    pub(crate) spread: Spread,
    /// The result's type.
    pub(crate) ty: Type,
}

pub(crate) struct Access {
    /// An index into [`Code::points`].
    pub(crate) point: u32,
    pub(crate) index: Source,
    pub(crate) stride: u64,
    pub(crate) offset: u64,
    /// The type of each number moved.
    pub(crate) ty: Type,
    pub(crate) action: Action,
}

pub(crate) enum Action {
    Load(SmallVec<[Register; 4]>),
    Store(SmallVec<[Source; 4]>, Piece),
    /// A store that lasts until its thread waits for it.
    AsyncStore(SmallVec<[Source; 4]>),
    Atomic(Atomic),
    Bulk(Box<Bulk>),
    /// An operation on an `mbarrier`, with its result and its value.
    Phase(Phase, Option<Register>, Source),
}

pub(crate) struct Atomic {
    /// Where the old value goes, if it is read.
    pub(crate) dst: Option<Register>,
    /// How the new value is made, and from what, if one is written.
    pub(crate) write: Option<(Combine, Source)>,
    /// What memory must hold for the write to happen.
    pub(crate) expected: Option<Source>,
    pub(crate) order: MemoryOrder,
    pub(crate) scope: Scope,
    /// Whether it is a load that may give an overwritten value.
    pub(crate) lags: bool,
    /// Whether it is a compare-and-swap in a loop that tries again.
    pub(crate) retries: bool,
    /// Whether it is a later element of a vector, so that no other thread gets in before it.
    pub(crate) follows: bool,
}

/// An access as the race detector sees it. The copies in an unrolled loop are one point.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Point {
    pub(crate) site: SiteId,
    pub(crate) array: ArrayId,
    pub(crate) kind: AccessKind,
    /// `None` unless it is atomic.
    pub(crate) scope: Option<Scope>,
    pub(crate) size: usize,
    /// Whether it is an update that orders the earlier updates of its place before what follows it.
    pub(crate) observes: bool,
    /// Whether it is atomic only on a word that is polled: a volatile access, or a guess.
    pub(crate) volatile: bool,
    pub(crate) polls: bool,
    /// Whether it is a volatile store of what it has made from the same word.
    pub(crate) writes_back: bool,
    /// Whether it is atomic or volatile, on an array that such an access reads.
    pub(crate) is_gathered: bool,
    /// Whether it is a read that conflicts with every write of the launch, ordered or not.
    pub(crate) read_only: bool,
    /// Whether it is one half of an asynchronous copy.
    pub(crate) asynchronous: bool,
    /// Whether it is the toolkit's end of an `mbarrier`, which counts on a match to order lanes.
    pub(crate) counts_warps: bool,
    /// Whether it is a relaxed step of an `mbarrier`, which leaves no trace in the clock of a waiter.
    pub(crate) is_unheard: bool,
    pub(crate) unit: Unit,
    pub(crate) proxy: Option<Proxy>,
}

/// What makes an access.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Unit {
    Thread,
    /// The thread, on an `mbarrier`.
    Barrier,
    /// A bulk copy that an `mbarrier` completes...
    Attached,
    /// ...or one that its thread waits for.
    Grouped,
    Product,
}

impl Point {
    pub(crate) fn writes(&self) -> bool {
        !matches!(self.kind, AccessKind::Read | AccessKind::AtomicRead)
    }

    /// Whether it writes without reading.
    pub(crate) fn stores(&self) -> bool {
        matches!(self.kind, AccessKind::Write | AccessKind::AtomicWrite)
    }

    /// Whether two accesses that overlap need to be ordered, if `needed` is the scope that covers both.
    #[inline]
    pub(crate) fn conflicts(&self, other: &Self, needed: impl Fn() -> Scope, polled: bool) -> bool {
        // Accesses are aligned, so those of one size that overlap cover the same bytes.
        let atomic_pair = || {
            self.size == other.size
                && self
                    .scope
                    .min(other.scope)
                    .is_some_and(|scope| scope >= Scope::Device || scope >= needed())
        };
        (self.writes() || other.writes())
            && (!atomic_pair() || (self.volatile || other.volatile) && !polled)
    }
}

/// An operation for which the lanes of a mask meet.
pub(crate) struct Collective {
    pub(crate) kind: Meeting,
    pub(crate) dst: Register,
    pub(crate) mask: Source,
    pub(crate) value: Source,
    pub(crate) lane: Source,
}

/// Lanes meet when kind and mask agree, even at different instructions.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Meeting {
    Barrier,
    Shuffle(ShuffleMode),
    Vote(VoteMode),
    Match,
    Reduce(BinaryOp, Type),
}

pub(crate) struct Check {
    pub(crate) ok: Source,
    pub(crate) kind: CheckKind,
    pub(crate) values: Vec<Source>,
    /// The access that it guards, if that is plain to see.
    pub(crate) guards: Option<(ArrayId, AccessKind)>,
}
