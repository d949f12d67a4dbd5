//! Checks a kernel against the rules in the documentation of its types.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::{
    Address, AtomicOp, BinaryOp, CheckKind, Combine, Foreign, Kernel, MemoryOrder, Op, Operand,
    SiteId, Space, Storage, Terminator, Type, UnaryOp, VoteMode,
};

/// A kernel that breaks a rule. It converts into warpsafe's `Error::InvalidIr`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Invalid {
    /// The kernel's name.
    pub kernel: String,
    /// The first broken rule, and where it is.
    pub message: String,
}

/// Success, or the rule that is broken.
type Verdict<T = ()> = Result<T, String>;

macro_rules! require {
    ($holds:expr, $($cause:tt)+) => {
        if $holds { Ok(()) } else { Err(format!($($cause)+)) }
    };
}

impl Kernel {
    /// Checks that every id is in range and that every instruction is well formed.
    ///
    /// A register may be read before it is written, and blocks may come in any order. Addresses
    /// are not checked.
    pub fn verify(&self) -> Result<(), Invalid> {
        Verifier::new(self)
            .and_then(|verifier| verifier.code())
            .map_err(|message| Invalid { kernel: self.name.to_string(), message })
    }
}

struct Verifier<'a> {
    kernel: &'a Kernel,
    /// The buffer arguments that some array declares read-only.
    read_only: FxHashSet<u32>,
}

impl<'a> Verifier<'a> {
    /// Checks everything but the code.
    fn new(kernel: &'a Kernel) -> Verdict<Self> {
        let size = kernel.block_size;
        let threads = size.into_iter().try_fold(1, u32::checked_mul);
        require!(threads.unwrap_or(0) > 0, "block size {size:?} must give 1 to 2^32 - 1 threads")?;
        require!(!kernel.blocks.is_empty(), "it has no blocks")?;
        for (id, site) in kernel.sites.iter().enumerate() {
            require!(site.line > 0 && site.column > 0, "site {id}: lines and columns start at 1")?;
            if let Some(SiteId(caller)) = site.caller {
                require!((caller as usize) < id, "site {id}: caller {caller} is not earlier")?;
            }
        }
        let dynamic = kernel.arrays.iter().filter(|a| a.storage == Storage::DynamicShared).count();
        require!(dynamic <= 1, "it has {dynamic} dynamic shared arrays, but may have one")?;
        let mut read_only = FxHashSet::default();
        for (id, array) in kernel.arrays.iter().enumerate() {
            if let Storage::Global { argument, align, read_only: fixed } = array.storage {
                let buffers = kernel.buffers;
                require!(
                    argument < buffers,
                    "array {id}: buffer {argument} is outside 0..{buffers}"
                )?;
                require!(
                    align.is_power_of_two() && align <= 16,
                    "array {id}: alignment {align} is not 1, 2, 4, 8 or 16"
                )?;
                read_only.extend(fixed.then_some(argument));
            }
        }
        Ok(Self { kernel, read_only })
    }

    fn code(&self) -> Verdict {
        for (id, block) in self.kernel.blocks.iter().enumerate() {
            for (index, inst) in block.insts.iter().enumerate() {
                self.site(inst.site)
                    .and_then(|()| self.op(&inst.op))
                    .map_err(|cause| format!("block {id}, instruction {index}: {cause}"))?;
            }
            self.site(block.site)
                .and_then(|()| self.terminator(block.terminator))
                .map_err(|cause| format!("block {id}, terminator: {cause}"))?;
        }
        Ok(())
    }

    fn site(&self, site: SiteId) -> Verdict {
        entry("site", &self.kernel.sites, site.0).map(drop)
    }

    fn terminator(&self, terminator: Terminator) -> Verdict {
        for to in terminator.successors() {
            entry("block", &self.kernel.blocks, to.0)?;
            require!(to.0 != 0, "nothing may jump to block 0")?;
        }
        match terminator {
            Terminator::Branch { condition, .. } => self.expect(Type::Bool, [condition]),
            _ => Ok(()),
        }
    }

    fn ty(&self, operand: impl Into<Operand>) -> Verdict<Type> {
        match operand.into() {
            Operand::Reg(reg) => entry("register", &self.kernel.registers, reg.0).copied(),
            Operand::Const(constant) => {
                let (ty, bits) = (constant.ty, constant.bits);
                require!(bits <= ty.mask(), "constant {bits:#x} does not fit {ty:?}")?;
                Ok(ty)
            }
        }
    }

    fn expect<T: Into<Operand>>(&self, ty: Type, operands: impl IntoIterator<Item = T>) -> Verdict {
        for operand in operands {
            let operand = operand.into();
            let found = self.ty(operand)?;
            require!(found == ty, "{operand} is {found:?}, but must be {ty:?}")?;
        }
        Ok(())
    }

    /// All the operands have one type, which `allowed` has to accept.
    fn all(&self, operands: &[Operand], allowed: fn(Type) -> bool) -> Verdict {
        let ty = self.ty(operands[0])?;
        self.expect(ty, operands.iter().copied())?;
        require!(allowed(ty), "the operation is not defined for {ty:?}")
    }

    fn op(&self, op: &Op) -> Verdict {
        if let Some(at) = op.address() {
            self.address(op, at)?;
        }
        match *op {
            Op::Argument { dst, index } => {
                self.expect(*entry("scalar argument", &self.kernel.scalars, index)?, [dst])
            }
            Op::Special { dst, .. } | Op::CountingBarrier { dst } => self.expect(Type::U32, [dst]),
            Op::Move { dst, src } => self.all(&[dst.into(), src], |_| true),
            Op::Unary { dst, op, src } => self.all(&[dst.into(), src], unary_types(op)),
            Op::Binary { dst, op: op @ (BinaryOp::Shl | BinaryOp::Shr), lhs, rhs } => {
                self.expect(Type::U32, [rhs]).and(self.all(&[dst.into(), lhs], binary_types(op)))
            }
            Op::Binary { dst, op, lhs, rhs } => self.all(&[dst.into(), lhs, rhs], binary_types(op)),
            Op::MulAdd { dst, a, b, c } => self.all(&[dst.into(), a, b, c], Type::is_float),
            Op::Approximate { dst, src, .. } => self.expect(Type::F32, [dst.into(), src]),
            Op::Compare { dst, lhs, rhs, .. } => {
                self.expect(Type::Bool, [dst]).and(self.all(&[lhs, rhs], is_number))
            }
            Op::Select { dst, condition, yes, no } => {
                self.expect(Type::Bool, [condition]).and(self.all(&[dst.into(), yes, no], |_| true))
            }
            Op::Cast { dst, src } => {
                let (from, to) = (self.ty(src)?, self.ty(dst)?);
                let allowed = to.is_integer() || (to.is_float() && is_number(from));
                require!(allowed, "there is no cast from {from:?} to {to:?}")
            }
            Op::Bitcast { dst, src } => {
                let (from, to) = (self.ty(src)?, self.ty(dst)?);
                let allowed = is_number(from) && from.bits() == to.bits();
                require!(allowed, "there is no bitcast from {from:?} to {to:?}")
            }
            Op::Load { ref dsts, .. } => self.vector(dsts),
            Op::Store { ref values, .. } => self.vector(values),
            Op::AtomicLoad { dst, order, .. } => {
                let allowed = order == MemoryOrder::SeqCst || !order.releases();
                require!(allowed, "an atomic load cannot be {order:?}")?;
                self.all(&[dst.into()], is_number)
            }
            Op::AtomicStore { value, order, .. } => {
                let allowed = order == MemoryOrder::SeqCst || !order.acquires();
                require!(allowed, "an atomic store cannot be {order:?}")?;
                self.all(&[value], is_number)
            }
            Op::AtomicUpdate { dst, op, value, .. } => {
                self.all(&[dst.into(), value], atomic_types(op))
            }
            Op::CompareExchange { dst, expected, new, .. } => {
                self.all(&[dst.into(), expected, new], Type::is_integer)
            }
            Op::Fence { order, .. } => {
                require!(order != MemoryOrder::Relaxed, "a fence cannot be Relaxed")
            }
            Op::WarpBarrier { mask } => self.expect(Type::U32, [mask]),
            Op::Shuffle { dst, mask, value, lane, .. } => {
                self.expect(Type::U32, [dst.into(), mask, value, lane])
            }
            Op::Vote { dst, mode, mask, value } => {
                self.expect(if mode == VoteMode::Ballot { Type::U32 } else { Type::Bool }, [dst])?;
                self.expect(Type::U32, [mask]).and(self.expect(Type::Bool, [value]))
            }
            Op::Match { dst, mask, value } => {
                self.expect(Type::U32, [dst.into(), mask]).and(self.all(&[value], is_word))
            }
            Op::LoadForCopy { ref dsts, at, condition } => {
                let space = self.kernel.space_of(at);
                require!(
                    space == Space::Global,
                    "it copies from {space:?} memory, not from Global"
                )?;
                self.expect(Type::Bool, [condition]).and(self.vector(dsts))
            }
            Op::LoadMatrices { dsts, at, .. } => {
                let space = self.kernel.space_of(at);
                require!(
                    space == Space::Shared,
                    "it loads from {space:?} memory, not from Shared"
                )?;
                self.expect(Type::U32, dsts)
            }
            Op::MatrixProduct { dsts, ref operands, .. } => {
                self.expect(Type::U32, operands[..6].iter().copied())?;
                self.expect(Type::F32, operands[6..].iter().copied().chain(dsts.map(Operand::Reg)))
            }
            Op::RoundPair { dst, pair, .. } => {
                self.expect(Type::U32, [dst]).and(self.expect(Type::F32, pair))
            }
            Op::Check { ok, ref kind, ref values } => {
                let reported = kind.reported(values);
                require!(reported.len() <= CheckKind::MOST_VALUES, "it reports too many values")?;
                self.expect(Type::Bool, [ok])?;
                values.iter().chain(reported).try_for_each(|&value| self.expect(Type::U64, [value]))
            }
            Op::Prefetch { at } => {
                require!(
                    self.kernel.space_of(at) == Space::Global,
                    "only global memory can be prefetched"
                )
            }
            Op::BlockBarrier | Op::Sleep { .. } | Op::Poll | Op::Rare => Ok(()),
            Op::Foreign(ref foreign) => self.foreign(foreign),
        }
    }

    fn foreign(&self, foreign: &Foreign) -> Verdict {
        let exist =
            |operands: &[Operand]| operands.iter().try_for_each(|&it| self.ty(it).map(drop));
        match *foreign {
            Foreign::Compute { dst, ref operands, .. } => {
                require!(operands.len() <= 3, "it has {} operands, more than 3", operands.len())?;
                self.ty(dst).and(exist(operands))
            }
            Foreign::Trust { dst, src } => self.all(&[dst.into(), src], |_| true),
            Foreign::Cancel { dst, total: a, own: b }
            | Foreign::Quotient { dst, src: a, divisor: b } => {
                self.all(&[dst.into(), a, b], Type::is_integer)
            }
            Foreign::Update { dst, ref with, value, .. } => {
                let allowed =
                    if let Combine::Op(op) = *with { atomic_types(op) } else { is_number };
                self.all(&[dst.map_or(value, Operand::Reg), value], allowed)
            }
            Foreign::Load { ref dsts, .. } => self.vector(dsts),
            Foreign::VolatileLoad { dst, .. } => self.all(&[dst.into()], is_number),
            Foreign::VolatileStore { value, .. } => self.all(&[value], is_number),
            Foreign::Barrier { number, threads, waits, count, .. } => {
                require!(waits || count.is_none(), "a barrier that counts has to wait")?;
                self.expect(Type::U32, [number].into_iter().chain(threads))?;
                self.expect(Type::U32, count.map(|(dst, _)| dst))?;
                self.expect(Type::Bool, count.map(|(_, holds)| holds))
            }
            Foreign::ActiveMask { dst } => self.expect(Type::U32, [dst]),
            Foreign::WarpReduce { dst, op, mask, value } => {
                use BinaryOp::*;
                require!(
                    matches!(op, Add | Min | Max | And | Or | Xor),
                    "a warp cannot reduce by {op:?}"
                )?;
                self.expect(Type::U32, [mask])?;
                self.all(&[dst.into(), value], |ty| matches!(ty, Type::U32 | Type::I32))
            }
            Foreign::AsyncStore { at, ref values } => {
                let space = self.kernel.space_of(at);
                require!(space == Space::Shared, "it copies to {space:?} memory, not to Shared")?;
                self.vector(values)
            }
            Foreign::Print { ref values, .. } => exist(values),
            Foreign::AcquireMap { address } => self.expect(Type::U64, [address]),
            Foreign::Bulk(ref it) => exist(&it.operands),
            Foreign::Warpwide(ref it) => {
                it.dsts.iter().try_for_each(|&dst| self.ty(dst).map(drop)).and(exist(&it.operands))
            }
            Foreign::Phase { dst, at, value, .. } => {
                require!(self.kernel.space_of(at) == Space::Shared, "its barrier is not shared")?;
                self.expect(Type::U64, dst.map(Operand::Reg).into_iter().chain([value]))
            }
            Foreign::Forget { array, offset, .. } => {
                let space = self.kernel.arrays.get(array.0 as usize).map(|it| it.storage.space());
                require!(
                    matches!(space, Some(Space::Local | Space::Global)),
                    "it forgets no local or global array"
                )?;
                exist(&[offset])
            }
            Foreign::AsyncCommit
            | Foreign::Signal(_)
            | Foreign::AwaitPrimary
            | Foreign::AsyncWait { .. }
            | Foreign::UnsetRead { .. }
            | Foreign::Refuse { .. } => Ok(()),
        }
    }

    fn vector(&self, values: &[impl Copy + Into<Operand>]) -> Verdict {
        let values = &SmallVec::<[Operand; 4]>::from_iter(values.iter().map(|&it| it.into()));
        let count = values.len();
        require!(matches!(count, 1 | 2 | 4), "it accesses {count} values, not 1, 2 or 4")?;
        let bytes = self.all(values, is_number).and(self.ty(values[0]))?.size() as usize * count;
        require!(bytes <= 16, "it accesses {bytes} bytes, more than 16")
    }

    fn address(&self, op: &Op, at: &Address) -> Verdict {
        let id = at.array.0;
        let storage = &entry("array", &self.kernel.arrays, id)?.storage;
        let index = self.ty(at.index)?;
        require!(is_word(index), "the index is {index:?}, but must be U32 or U64")?;
        let space = storage.space();
        let plain = matches!(op, Op::Load { .. } | Op::Store { .. });
        require!(
            plain || matches!(space, Space::Global | Space::Shared),
            "array {id} is in {space:?} memory, which has no atomics"
        )?;
        let read_only = match storage {
            Storage::Global { argument, .. } => self.read_only.contains(argument),
            _ => space == Space::Constant,
        };
        require!(!read_only || !op.writes_memory(), "it writes array {id}, which is read-only")
    }
}

fn entry<'a, T>(what: &str, table: &'a [T], id: u32) -> Verdict<&'a T> {
    table.get(id as usize).ok_or_else(|| format!("{what} {id} is outside 0..{}", table.len()))
}

fn is_number(ty: Type) -> bool {
    ty != Type::Bool
}

fn is_word(ty: Type) -> bool {
    matches!(ty, Type::U32 | Type::U64)
}

fn unary_types(op: UnaryOp) -> fn(Type) -> bool {
    use UnaryOp::*;
    match op {
        Neg => is_number,
        Not => |ty| !ty.is_float(),
        Abs | Sqrt | Floor | Ceil | Trunc | RoundEven => Type::is_float,
        CountOnes | LeadingZeros | TrailingZeros | ReverseBits => Type::is_integer,
    }
}

fn binary_types(op: BinaryOp) -> fn(Type) -> bool {
    use BinaryOp::*;
    match op {
        Add | Sub | Mul | Div | Min | Max => is_number,
        Rem | Shl | Shr => Type::is_integer,
        And | Or | Xor => |ty| !ty.is_float(),
    }
}

fn atomic_types(op: AtomicOp) -> fn(Type) -> bool {
    let bitwise = matches!(op, AtomicOp::And | AtomicOp::Or | AtomicOp::Xor);
    if bitwise { Type::is_integer } else { is_number }
}
