//! A kernel, decoded once into the form that the interpreter runs.

mod allocation;
mod arithmetic;
mod control;
mod decode;
mod foreign;
mod undefined;

use std::sync::Arc;

pub(crate) use arithmetic::Function;
pub(crate) use foreign::{Foreign, Numbered};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
pub(crate) use undefined::Spread;
use warpsafe_core::{
    AccessKind, SourceSite,
    ir::{
        ArrayId, BinaryOp, CheckKind, Combine, Kernel, Language, MemoryOrder, Scope, ShuffleMode,
        SiteId, Special, Type, VoteMode,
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
}

impl Code {
    pub(crate) fn site(&self, pc: Pc) -> SiteId {
        self.sites[pc as usize]
    }

    pub(crate) fn is_cuda(&self) -> bool {
        self.kernel.language == Language::Cuda
    }

    /// Whether an asynchronous store writes the array.
    pub(crate) fn copies_to(&self, array: ArrayId) -> bool {
        self.steps.iter().any(|step| {
            let Step::Access(access) = step else { return false };
            matches!(access.action, Action::AsyncStore(_))
                && self.points[access.point as usize].array == array
        })
    }

    pub(crate) fn source(&self, site: SiteId) -> SourceSite {
        SourceSite::resolve(&self.kernel.sites, site)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Usage {
    pub(crate) written: bool,
    pub(crate) atomic: bool,
    /// Whether its contents can decide what a thread does.
    pub(crate) controls: bool,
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
    Store(SmallVec<[Source; 4]>),
    /// A store that lasts until its thread waits for it.
    AsyncStore(SmallVec<[Source; 4]>),
    Atomic(Atomic),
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
    pub(crate) volatile: bool,
    /// Whether it is a volatile access to shared memory, where two of them are worth a warning.
    pub(crate) lockstep: bool,
}

impl Point {
    pub(crate) fn writes(&self) -> bool {
        !matches!(self.kind, AccessKind::Read | AccessKind::AtomicRead)
    }

    /// Whether it writes without reading.
    pub(crate) fn stores(&self) -> bool {
        matches!(self.kind, AccessKind::Write | AccessKind::AtomicWrite)
    }

    /// Whether two accesses that overlap need to be ordered.
    #[inline]
    pub(crate) fn conflicts(&self, other: &Self, same_block: bool) -> bool {
        // Accesses are aligned, so those of one size that overlap cover the same bytes.
        let atomic_pair = self.size == other.size
            && self.scope.min(other.scope).is_some_and(|scope| same_block || scope > Scope::Block);
        (self.writes() || other.writes()) && (!atomic_pair || self.lockstep && other.lockstep)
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
    pub(crate) values: [Source; 2],
    /// The access that it guards, if that is plain to see.
    pub(crate) guards: Option<(ArrayId, AccessKind)>,
}
