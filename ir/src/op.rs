//! Instructions. [`eval`](super::eval) defines the arithmetic ones bit for bit.

use std::borrow::Cow;

use smallvec::SmallVec;

use super::{
    Address, AtomicOp, Bulk, Foreign, HostFunction, MemoryOrder, Operand, Reg, Scope, Warpwide, Way,
};

/// An operation whose operand and result have one type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UnaryOp {
    /// Any number; integers wrap.
    Neg,
    /// Integers and `Bool`.
    Not,
    /// Floats.
    Abs,
    /// Floats, correctly rounded.
    Sqrt,
    /// Floats.
    Floor,
    /// Floats.
    Ceil,
    /// Floats.
    Trunc,
    /// Floats: to the nearest integer, ties to even.
    RoundEven,
    /// Integers.
    CountOnes,
    /// Integers; zero gives the width.
    LeadingZeros,
    /// Integers; zero gives the width.
    TrailingZeros,
    /// Integers.
    ReverseBits,
}

/// An operation whose operands and result have one type, except that a shift count is a `U32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    /// Any number. Integers wrap; floats round to nearest and are never fused.
    Add,
    /// Like `Add`.
    Sub,
    /// Like `Add`.
    Mul,
    /// Any number. For integers, a [`Op::Check`] has ruled out zero and `MIN / -1`.
    Div,
    /// Integers, checked like `Div`.
    Rem,
    /// Any number. Floats ignore a NaN and put −0 below +0.
    Min,
    /// Like `Min`.
    Max,
    /// Integers and `Bool`.
    And,
    /// Integers and `Bool`.
    Or,
    /// Integers and `Bool`.
    Xor,
    /// Integers; the count is taken modulo the width.
    Shl,
    /// Like `Shl`; arithmetic for signed types.
    Shr,
}

/// A function of an `F32` that a GPU has an instruction for. It may take subnormals for zeros, and has
/// the error that PTX states.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "named after Rust's methods")]
pub enum Approximation {
    Recip,
    Sqrt,
    /// The reciprocal of the square root.
    Rsqrt,
    Exp2,
    Log2,
    Sin,
    Cos,
}

/// A float of 16 bits. Two lie in a `U32`, the first in its low half.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "named after the types of the `half` crate")]
pub enum Half {
    F16,
    Bf16,
}

/// A comparison of two numbers of one type. Only `Ne` holds for a NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "named after `PartialEq` and `PartialOrd`")]
pub enum Comparison {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

/// A dimension of a grid or a block. `X` varies fastest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the names say it all")]
pub enum Axis {
    X,
    Y,
    Z,
}

/// A `U32` that the launch gives to a thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Special {
    /// The thread's place in its block. Each 32 threads in row-major order are a warp.
    ThreadIndex(Axis),
    /// The block's place in the grid.
    BlockIndex(Axis),
    /// The number of blocks.
    GridSize(Axis),
    /// The size of the dynamic shared array.
    DynamicSharedBytes,
}

/// Which lane a shuffle reads, given the low five bits `n` of its lane operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ShuffleMode {
    /// Lane `n`.
    Index,
    /// The caller's lane minus `n`, or the caller if that is below 0.
    Up,
    /// The caller's lane plus `n`, or the caller if that is above 31.
    Down,
    /// The caller's lane xor `n`.
    Xor,
}

/// What a vote gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum VoteMode {
    /// A `U32` with the bit of each lane that took part and said yes.
    Ballot,
    /// A `Bool`: whether any lane that took part said yes.
    Any,
    /// A `Bool`: whether all did.
    All,
}

/// What a failed [`Op::Check`] means, and what its two values are.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CheckKind {
    /// The index and the length.
    Index,
    /// The end of a range and the length.
    RangeEnd,
    /// The start and the end of a range that runs backwards.
    RangeOrder,
    /// No values.
    DivisionByZero,
    /// `MIN / -1`; no values.
    DivisionOverflow,
    /// A lane, and its own warp mask that lacks it.
    WarpMask,
    /// An address that lies in no buffer or array.
    Address,
    /// An address, and the size of an access that it is no multiple of.
    Alignment,
    /// An assertion with its text; no values.
    Assertion(Cow<'static, str>),
    /// An assertion whose text the host makes of values of its own.
    Formatted {
        /// The message as the user wrote it, for a backend that records only two values.
        written: &'static str,
        /// Makes the message.
        text: HostFunction<String>,
        /// At most [`MOST_VALUES`](Self::MOST_VALUES), each a `U64`.
        values: Vec<Operand>,
    },
    /// A use of what a shuffle gave for a lane that took no part; no values.
    AbsentLane,
    /// The threads that came to a barrier, and those of the block.
    WholeBlock,
    /// The mask of the lanes that came to a matrix operation together.
    WholeWarp,
}

impl CheckKind {
    /// The most values that a failed check reports.
    pub const MOST_VALUES: usize = 32;

    /// The values that a check of this kind reports, given its two.
    pub fn reported<'a>(&'a self, two: &'a [Operand; 2]) -> &'a [Operand] {
        match self {
            Self::Formatted { values, .. } => values,
            _ => two,
        }
    }
}

/// One step of a thread. `dst` may be one of the operands: all are read before it is written.
///
/// A warp operation waits for each lane of its `U32` `mask` that exists and has not exited.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "each variant describes its fields")]
#[non_exhaustive]
pub enum Op {
    /// Reads `Dispatch::scalars` at `index`.
    Argument { dst: Reg, index: u32 },
    /// Reads a value of the launch.
    Special { dst: Reg, which: Special },
    /// Copies a value.
    Move { dst: Reg, src: Operand },
    /// `dst = op(src)`.
    Unary { dst: Reg, op: UnaryOp, src: Operand },
    /// `dst = op(lhs, rhs)`.
    Binary { dst: Reg, op: BinaryOp, lhs: Operand, rhs: Operand },
    /// `dst = a * b + c` for floats, rounded once.
    MulAdd { dst: Reg, a: Operand, b: Operand, c: Operand },
    /// `dst` is about `function(src)`. Only a backend that asks for them gets these.
    Approximate { dst: Reg, function: Approximation, src: Operand },
    /// Compares two numbers into a `Bool`.
    Compare { dst: Reg, op: Comparison, lhs: Operand, rhs: Operand },
    /// `dst = if condition { yes } else { no }`, for any type.
    Select { dst: Reg, condition: Operand, yes: Operand, no: Operand },
    /// Rust's `as`, between numbers or from `Bool` to an integer.
    Cast { dst: Reg, src: Operand },
    /// The same bits as another number type of the same size.
    Bitcast { dst: Reg, src: Operand },
    /// Reads 1, 2 or 4 adjacent numbers of one type, at most 16 bytes in all.
    Load { dsts: SmallVec<[Reg; 4]>, at: Address },
    /// Writes 1, 2 or 4 adjacent numbers of one type, at most 16 bytes in all.
    Store { at: Address, values: SmallVec<[Operand; 1]> },
    /// Reads a number in global or shared memory. The order is neither `Release` nor `AcqRel`.
    AtomicLoad { dst: Reg, at: Address, order: MemoryOrder, scope: Scope },
    /// Writes a number in global or shared memory. The order is neither `Acquire` nor `AcqRel`.
    AtomicStore { at: Address, value: Operand, order: MemoryOrder, scope: Scope },
    /// Updates a number in global or shared memory and gives the old value. It may acquire
    /// whether or not anything reads `dst`.
    AtomicUpdate {
        dst: Reg,
        op: AtomicOp,
        at: Address,
        value: Operand,
        order: MemoryOrder,
        scope: Scope,
    },
    /// Writes the integer `new` if memory holds `expected`, and gives the old value either way.
    CompareExchange {
        dst: Reg,
        at: Address,
        expected: Operand,
        new: Operand,
        order: MemoryOrder,
        scope: Scope,
    },
    /// A fence; the order is not `Relaxed`.
    Fence { order: MemoryOrder, scope: Scope },
    /// Waits until every thread of the block is at this very instruction, and orders memory.
    BlockBarrier,
    /// A block's barrier that gives the `U32` number of threads that came to it, which leaves out
    /// those that have exited. Only a backend whose barriers do not see exits gets these.
    CountingBarrier { dst: Reg },
    /// Waits for the lanes of the mask, and orders memory among them.
    WarpBarrier { mask: Operand },
    /// Reads another lane's `U32` `value`; unspecified if that lane takes no part.
    Shuffle { dst: Reg, mode: ShuffleMode, mask: Operand, value: Operand, lane: Operand },
    /// Combines the lanes' `Bool` `value`.
    Vote { dst: Reg, mode: VoteMode, mask: Operand, value: Operand },
    /// Gives the `U32` mask of the lanes whose `U32` or `U64` `value` equals the caller's.
    Match { dst: Reg, mask: Operand, value: Operand },
    /// PTX's `ldmatrix.x4`, in which each lane names a row of 16 bytes in shared memory. All lanes of
    /// a whole warp run it together. Only a backend that asks for them gets this and the next two.
    LoadMatrices { dsts: [Reg; 4], at: Address, transposed: bool },
    /// PTX's `mma.m16n8k16` into `F32`, which a whole warp runs together. The operands are four
    /// words of A, two of B and four sums.
    MatrixProduct { dsts: [Reg; 4], of: Half, operands: Box<[Operand; 10]> },
    /// Rounds two `F32` to nearest, into one word.
    RoundPair { dst: Reg, to: Half, pair: [Operand; 2] },
    /// The [`Load`](Foreign::Load) of an asynchronous copy, which reads nothing and gives zeros unless the
    /// `Bool` holds. Only a backend that has such copies and reshapes code gets these.
    LoadForCopy { dsts: SmallVec<[Reg; 4]>, at: Address, condition: Operand },
    /// A hint that the thread waits for another, and may pause for about this long.
    Sleep { nanoseconds: u32 },
    /// A hint that some thread will soon read this byte of global memory. Only a backend that
    /// asks for them gets these from the tracer.
    Prefetch { at: Address },
    /// A hint that threads seldom come to this block. Only a backend that asks for them gets these.
    Rare,
    /// Unless the `Bool` `ok` holds, records a fault with two `U64` values and ends the thread.
    Check { ok: Operand, kind: CheckKind, values: [Operand; 2] },
    /// Ends the thread if this launch has faulted. It stands in each loop that a missing thread
    /// could keep from ending. A backend may skip it for a bounded number of turns.
    Poll,
    /// An instruction that only the simulator runs.
    Foreign(Box<Foreign>),
}

/// Gives `visit_operands` and `visit_operands_mut` one body.
macro_rules! each_operand {
    ($op:expr, $visit:ident, $iter:ident, $($borrow:tt)+) => {
        if let Some(Address { index, .. }) = address!($op, $($borrow)+) {
            $visit(index);
        }
        match $op {
            Op::Argument { .. } | Op::Special { .. } | Op::Fence { .. } | Op::Rare => {}
            Op::BlockBarrier | Op::CountingBarrier { .. } | Op::Sleep { .. } | Op::Poll => {}
            Op::Load { .. } | Op::AtomicLoad { .. } | Op::Prefetch { .. } => {}
            Op::LoadMatrices { .. } => {}
            Op::LoadForCopy { condition, .. } => $visit(condition),
            Op::MatrixProduct { operands, .. } => operands.$iter().for_each($visit),
            Op::RoundPair { pair, .. } => pair.$iter().for_each($visit),
            Op::Move { src, .. } | Op::Unary { src, .. } | Op::Approximate { src, .. } => $visit(src),
            Op::Cast { src, .. } | Op::Bitcast { src, .. } => $visit(src),
            Op::AtomicStore { value, .. } | Op::AtomicUpdate { value, .. } => $visit(value),
            Op::WarpBarrier { mask } => $visit(mask),
            Op::Binary { lhs: a, rhs: b, .. }
            | Op::Compare { lhs: a, rhs: b, .. }
            | Op::CompareExchange { expected: a, new: b, .. }
            | Op::Vote { mask: a, value: b, .. }
            | Op::Match { mask: a, value: b, .. } => [a, b].into_iter().for_each($visit),
            Op::MulAdd { a, b, c, .. }
            | Op::Select { condition: a, yes: b, no: c, .. }
            | Op::Shuffle { mask: a, value: b, lane: c, .. } => {
                [a, b, c].into_iter().for_each($visit);
            }
            Op::Check { ok, kind, values } => {
                $visit(ok);
                values.$iter().for_each(&mut $visit);
                if let CheckKind::Formatted { values, .. } = kind {
                    values.$iter().for_each($visit);
                }
            }
            Op::Store { values, .. } => values.$iter().for_each($visit),
            Op::Foreign(foreign) => match $($borrow)+ **foreign {
                Foreign::Compute { operands, .. } => operands.$iter().for_each($visit),
                Foreign::Print { values, .. }
                | Foreign::Bulk(Bulk { operands: values, .. })
                | Foreign::Warpwide(Warpwide { operands: values, .. }) => values.$iter().for_each($visit),
                Foreign::AsyncStore { values, .. } => values.$iter().for_each($visit),
                Foreign::Trust { src: a, .. }
                | Foreign::Update { value: a, .. }
                | Foreign::VolatileStore { value: a, .. }
                | Foreign::Phase { value: a, .. }
                | Foreign::AcquireMap { address: a }
                | Foreign::Forget { offset: a, .. } => $visit(a),
                Foreign::Cancel { total: a, own: b, .. }
                | Foreign::Quotient { src: a, divisor: b, .. }
                | Foreign::WarpReduce { mask: a, value: b, .. } => [a, b].into_iter().for_each($visit),
                Foreign::Barrier { number, threads, count, .. } => {
                    let counted = count.$iter().map(|(_, holds)| holds);
                    [number].into_iter().chain(threads).chain(counted).for_each($visit);
                }
                Foreign::ActiveMask { .. } | Foreign::UnsetRead { .. } | Foreign::Refuse { .. } => {}
                Foreign::Load { .. } | Foreign::VolatileLoad { .. } => {}
                Foreign::AsyncCommit | Foreign::AsyncWait { .. } | Foreign::Signal(_) | Foreign::AwaitPrimary => {}
            },
        }
    };
}

/// Gives `results` and `results_mut` one body.
macro_rules! results {
    ($op:expr, $one:path, $($borrow:tt)+) => {
        match $op {
            Op::Load { dsts, .. } | Op::LoadForCopy { dsts, .. } => dsts,
            Op::LoadMatrices { dsts, .. } | Op::MatrixProduct { dsts, .. } => dsts,
            Op::Argument { dst, .. }
            | Op::RoundPair { dst, .. }
            | Op::Special { dst, .. }
            | Op::Move { dst, .. }
            | Op::Unary { dst, .. }
            | Op::Binary { dst, .. }
            | Op::MulAdd { dst, .. }
            | Op::Approximate { dst, .. }
            | Op::Compare { dst, .. }
            | Op::Select { dst, .. }
            | Op::Cast { dst, .. }
            | Op::Bitcast { dst, .. }
            | Op::AtomicLoad { dst, .. }
            | Op::AtomicUpdate { dst, .. }
            | Op::CompareExchange { dst, .. }
            | Op::Shuffle { dst, .. }
            | Op::CountingBarrier { dst }
            | Op::Vote { dst, .. }
            | Op::Match { dst, .. } => $one(dst),
            Op::Foreign(foreign) => match $($borrow)+ **foreign {
                Foreign::Load { dsts, .. } => dsts,
                Foreign::Warpwide(Warpwide { dsts, .. }) => dsts,
                Foreign::Compute { dst, .. }
                | Foreign::Cancel { dst, .. }
                | Foreign::Trust { dst, .. }
                | Foreign::Quotient { dst, .. }
                | Foreign::Update { dst: Some(dst), .. }
                | Foreign::Phase { dst: Some(dst), .. }
                | Foreign::VolatileLoad { dst, .. }
                | Foreign::Barrier { count: Some((dst, _)), .. }
                | Foreign::ActiveMask { dst }
                | Foreign::WarpReduce { dst, .. } => $one(dst),
                _ => Default::default(),
            },
            _ => Default::default(),
        }
    };
}

/// Gives `address` and `address_mut` one body.
macro_rules! address {
    ($op:expr, $($borrow:tt)+) => {
        match $op {
            Op::Load { at, .. }
            | Op::Store { at, .. }
            | Op::Prefetch { at }
            | Op::LoadMatrices { at, .. }
            | Op::LoadForCopy { at, .. }
            | Op::AtomicLoad { at, .. }
            | Op::AtomicStore { at, .. }
            | Op::AtomicUpdate { at, .. }
            | Op::CompareExchange { at, .. } => Some(at),
            Op::Foreign(foreign) => match $($borrow)+ **foreign {
                Foreign::Update { at, .. }
                | Foreign::Load { at, .. }
                | Foreign::VolatileLoad { at, .. }
                | Foreign::VolatileStore { at, .. }
                | Foreign::Bulk(Bulk { at, .. })
                | Foreign::Phase { at, .. }
                | Foreign::AsyncStore { at, .. } => Some(at),
                _ => None,
            },
            _ => None,
        }
    };
}

impl Op {
    /// Calls `visit` on everything that the instruction reads, an address's index included.
    pub fn visit_operands(&self, mut visit: impl FnMut(&Operand)) {
        each_operand!(self, visit, iter, &);
    }

    /// Like [`visit_operands`](Self::visit_operands), to change them.
    pub fn visit_operands_mut(&mut self, mut visit: impl FnMut(&mut Operand)) {
        each_operand!(self, visit, iter_mut, &mut);
    }

    /// What [`visit_operands`](Self::visit_operands) visits, in the order of the fields.
    pub fn operands(&self) -> SmallVec<[Operand; 3]> {
        let mut operands = SmallVec::new();
        self.visit_operands(|&operand| operands.push(operand));
        operands
    }

    /// Calls `visit` on each register that the instruction reads.
    pub fn visit_reads(&self, mut visit: impl FnMut(Reg)) {
        self.visit_operands(|operand| operand.reg().into_iter().for_each(&mut visit));
    }

    /// Calls `visit` on each register that it reads (`false`), and then on each that it writes.
    pub fn visit_registers(&self, mut visit: impl FnMut(Reg, bool)) {
        self.visit_reads(|reg| visit(reg, false));
        self.results().iter().for_each(|&reg| visit(reg, true));
    }

    /// Replaces each register that it reads or writes.
    pub fn rename(&mut self, mut new: impl FnMut(Reg) -> Reg) {
        self.visit_operands_mut(|it| *it = it.reg().map_or(*it, |reg| new(reg).into()));
        self.results_mut().iter_mut().for_each(|reg| *reg = new(*reg));
    }

    /// The registers that the instruction writes.
    #[inline]
    pub fn results(&self) -> &[Reg] {
        results!(self, std::slice::from_ref, &)
    }

    /// Like [`results`](Self::results), to change them.
    pub fn results_mut(&mut self) -> &mut [Reg] {
        results!(self, std::slice::from_mut, &mut)
    }

    /// The memory that the instruction touches.
    pub fn address(&self) -> Option<&Address> {
        address!(self, &)
    }

    /// Like [`address`](Self::address), to change it.
    pub fn address_mut(&mut self) -> Option<&mut Address> {
        address!(self, &mut)
    }

    fn accesses_memory(&self) -> bool {
        self.address().is_some() && !matches!(self, Self::Prefetch { .. })
    }

    /// Whether the instruction reads the memory at its address.
    pub fn reads_memory(&self) -> bool {
        let only_writes = matches!(self, Self::Store { .. } | Self::AtomicStore { .. })
            || matches!(
                self.foreign(),
                Some(
                    Foreign::VolatileStore { .. }
                        | Foreign::AsyncStore { .. }
                        | Foreign::Bulk(Bulk { way: Way::Write, .. })
                )
            );
        self.accesses_memory() && !only_writes
    }

    /// Whether the instruction may write the memory at its address.
    pub fn writes_memory(&self) -> bool {
        let only_reads = matches!(
            self,
            Self::Load { .. }
                | Self::AtomicLoad { .. }
                | Self::LoadMatrices { .. }
                | Self::LoadForCopy { .. }
        ) || matches!(
            self.foreign(),
            Some(
                Foreign::Load { .. }
                    | Foreign::VolatileLoad { .. }
                    | Foreign::Bulk(Bulk { way: Way::Read, .. })
            )
        );
        self.accesses_memory() && !only_reads
    }

    /// The instruction, if it is one of imported PTX.
    pub fn foreign(&self) -> Option<&Foreign> {
        match self {
            Self::Foreign(foreign) => Some(foreign),
            _ => None,
        }
    }

    /// Whether the instruction only computes its result, from its operands and the launch.
    pub fn is_pure(&self) -> bool {
        matches!(
            self,
            Self::Argument { .. }
                | Self::Special { .. }
                | Self::Move { .. }
                | Self::Unary { .. }
                | Self::Binary { .. }
                | Self::MulAdd { .. }
                | Self::Approximate { .. }
                | Self::RoundPair { .. }
                | Self::Compare { .. }
                | Self::Select { .. }
                | Self::Cast { .. }
                | Self::Bitcast { .. }
        ) || matches!(
            self.foreign(),
            Some(
                Foreign::Compute { .. }
                    | Foreign::Cancel { .. }
                    | Foreign::Trust { .. }
                    | Foreign::Quotient { .. }
            )
        )
    }
}

impl From<Foreign> for Op {
    fn from(foreign: Foreign) -> Self {
        Self::Foreign(Box::new(foreign))
    }
}
