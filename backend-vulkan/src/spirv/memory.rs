//! Arrays, accesses and atomics, in the Vulkan memory model.
//!
//! Global memory is reached by its address. A shared or local array is typed, so it is one of *units*:
//! the narrowest number that is accessed in it, or the widest atomic if that is wider.

use std::mem::offset_of;

use spirv::{Capability, MemoryAccess, MemorySemantics, Op as Code, Scope, StorageClass};
use warpsafe_core::ir::{
    self, Address, AtomicOp, BinaryOp, Comparison, InstBuilder, MemoryOrder, Op, Operand, Space,
    Storage, Type, UnaryOp,
};

use super::{Emitter, Id, Status, Variable, long, word};

/// A longer local array is zeroed in a loop.
const MOST_INITIALISED_BYTES: u32 = 1024;

#[derive(Clone, Copy)]
enum Home {
    Unused,
    /// Its address.
    Global(Operand),
    Units(StorageClass, Id, Type),
}

/// A local array of `len` units, which a piece has yet to zero.
struct Local {
    piece: usize,
    array: Id,
    ty: Id,
    unit: Type,
    len: u32,
}

#[derive(Default)]
pub(super) struct Arrays {
    homes: Vec<Home>,
    unborn: Vec<Local>,
    pub(super) constants: Vec<u8>,
    pub(super) dynamic_unit: Option<u32>,
    pub(super) has_wide_shared_atomics: bool,
    /// The counters with which the block counts its threads, and whose turn it was.
    pub(super) counters: Option<(Id, Variable)>,
}

pub(super) fn semantics(order: MemoryOrder) -> u32 {
    use MemorySemantics as S;
    let own = match (order.acquires(), order.releases()) {
        (false, false) => return 0,
        (true, false) => S::ACQUIRE | S::MAKE_VISIBLE,
        (false, true) => S::RELEASE | S::MAKE_AVAILABLE,
        (true, true) => S::ACQUIRE_RELEASE | S::MAKE_VISIBLE | S::MAKE_AVAILABLE,
    };
    (own | S::UNIFORM_MEMORY | S::WORKGROUP_MEMORY).bits()
}

/// The length of an array of so many bytes.
fn units(bytes: u64, unit: Type) -> u32 {
    bytes.div_ceil(unit.size().into()).max(1) as u32
}

/// Nothing but the one queue touches a launch's memory while it runs.
fn scope(scope: ir::Scope) -> Scope {
    if scope == ir::Scope::Block { Scope::Workgroup } else { Scope::QueueFamily }
}

impl Emitter<'_> {
    pub(super) fn declare_arrays(&mut self) {
        let kernel = self.kernel;
        // The narrowest access to each array, and the widest atomic.
        let mut widths = vec![None::<[Type; 2]>; kernel.arrays.len()];
        for op in kernel.insts().map(|inst| &inst.op) {
            let ty = match op {
                Op::Store { values, .. } => kernel.type_of(values[0]),
                Op::AtomicStore { value, .. } => kernel.type_of(*value),
                _ => op.results().first().map_or(Type::U8, |&dst| kernel.type_of(dst.into())),
            };
            let Some(at) = op.address() else { continue };
            let [least, most] = widths[at.array.0 as usize].get_or_insert([Type::U64, Type::U8]);
            *least = std::cmp::min_by_key(*least, ty, |it| it.size());
            if !matches!(op, Op::Load { .. } | Op::Store { .. }) {
                *most = std::cmp::max_by_key(*most, ty, |it| it.size());
            }
        }
        for (array, widths) in kernel.arrays.iter().zip(widths) {
            let unit = widths.map(|[a, b]| std::cmp::max_by_key(a, b, |it| it.size()).unsigned());
            let home = unit.map_or(Home::Unused, |unit| self.declare(&array.storage, unit));
            self.arrays.homes.push(home);
        }
    }

    fn declare(&mut self, storage: &Storage, unit: Type) -> Home {
        let len = match *storage {
            Storage::Global { argument, .. } => return Home::Global(self.buffer(argument)),
            Storage::Constant(ref bytes) => {
                let (all, start) = (self.buffer(self.kernel.buffers), self.arrays.constants.len());
                self.arrays.constants.extend(&**bytes);
                self.arrays.constants.resize((start + bytes.len()).next_multiple_of(16), 0);
                return Home::Global(self.binary(BinaryOp::Add, all, long(start as u64)));
            }
            Storage::Shared { bytes } | Storage::Local { bytes } => {
                self.module.word(units(bytes, unit))
            }
            Storage::DynamicShared => {
                self.arrays.dynamic_unit = Some(unit.size());
                self.module.specialized()
            }
        };
        let ty = self.module.array(unit, len);
        let Storage::Local { bytes } = *storage else {
            let class = StorageClass::Workgroup;
            return Home::Units(class, self.module.global(class, ty), unit);
        };
        let array = self.module.local(ty, false);
        let piece = self.plan.births[self.arrays.homes.len()];
        self.arrays.unborn.push(Local { piece, array, ty, unit, len: units(bytes, unit) });
        Home::Units(StorageClass::Function, array, unit)
    }

    /// Zeroes the local arrays that this piece leads to. What nothing wrote may have one value for a
    /// bounds check and another for the access.
    pub(super) fn zero_locals(&mut self, piece: usize) {
        let born = Vec::from_iter(self.arrays.unborn.extract_if(.., |it| it.piece == piece));
        for Local { array, ty, unit, len, .. } in born {
            if len * unit.size() <= MOST_INITIALISED_BYTES {
                let zeros = self.module.zero(ty);
                self.module.effect(Code::Store, &[array, zeros]);
                continue;
            }
            let turns = Variable::new(&mut self.module, Type::U32);
            self.repeat(|it| {
                let at = it.count_turn(turns, len);
                let pointer = it.element(StorageClass::Function, array, unit, at);
                it.write(Variable(pointer, unit), Operand::constant(unit, 0));
                it.compare(Comparison::Ne, at, word(0))
            });
        }
    }

    /// Translates an access or a fence, if this is one.
    pub(super) fn access(&mut self, op: &Op) -> Option<()> {
        let (code, values, order, scope) = match *op {
            Op::Load { ref dsts, at } => {
                let values = self.load(at, self.type_of(dsts[0].into()), dsts.len());
                dsts.iter().zip(values).for_each(|(&dst, value)| self.set(dst, value));
                return Some(());
            }
            Op::Store { at, ref values } => {
                self.when(self.alive, |it| it.store(at, values));
                return Some(());
            }
            Op::Fence { order, scope } => {
                self.fence(order, self::scope(scope));
                return Some(());
            }
            Op::AtomicLoad { order, scope, .. } => (Code::AtomicLoad, vec![], order, scope),
            Op::AtomicStore { value, order, scope, .. } => {
                (Code::AtomicStore, vec![value], order, scope)
            }
            Op::CompareExchange { expected, new, order, scope, .. } => {
                (Code::AtomicCompareExchange, vec![new, expected], order, scope)
            }
            Op::AtomicUpdate { op, value, order, scope, .. } => {
                let code = match (op, self.type_of(value).is_signed()) {
                    (AtomicOp::Swap, _) => Code::AtomicExchange,
                    _ if self.type_of(value).is_float() => return None,
                    (AtomicOp::Add, _) => Code::AtomicIAdd,
                    (AtomicOp::Min, true) => Code::AtomicSMin,
                    (AtomicOp::Min, false) => Code::AtomicUMin,
                    (AtomicOp::Max, true) => Code::AtomicSMax,
                    (AtomicOp::Max, false) => Code::AtomicUMax,
                    (AtomicOp::And, _) => Code::AtomicAnd,
                    (AtomicOp::Or, _) => Code::AtomicOr,
                    (AtomicOp::Xor, _) => Code::AtomicXor,
                };
                (code, vec![value], order, scope)
            }
            _ => return None,
        };
        let (at, dst, scope) = (*op.address()?, op.results().first().copied(), self::scope(scope));
        let ty = self.type_of(dst.map_or_else(|| values[0], Operand::from));
        let home = self.arrays.homes[at.array.0 as usize];
        // No atomic reaches a part of a unit.
        if matches!(home, Home::Units(.., unit) if unit.size() != ty.size()) {
            return None;
        }
        let old = self.or_zero(self.alive, |it| {
            if order == MemoryOrder::SeqCst {
                it.fence(order, scope);
            }
            let pointer = match home {
                Home::Units(class, array, unit) => {
                    it.arrays.has_wide_shared_atomics |= unit == Type::U64;
                    let index = it.unit_index(at, unit);
                    it.element(class, array, unit, index)
                }
                _ => {
                    let address = it.address(at);
                    it.pointer(address, ty, 1)
                }
            };
            it.atomic(code, pointer, ty, (scope, order), &values)
        });
        dst.into_iter().for_each(|dst| self.set(dst, old));
        Some(())
    }

    /// Vulkan has no sequentially consistent order, but all updates of one word have one.
    pub(super) fn fence(&mut self, order: MemoryOrder, scope: Scope) {
        let operands = [scope as u32, semantics(order)].map(|it| self.module.word(it));
        self.module.effect(Code::MemoryBarrier, &operands);
        if order == MemoryOrder::SeqCst {
            let turnstile = self.status(offset_of!(Status, turnstile));
            self.relaxed(Code::AtomicIAdd, turnstile, &[word(1)]);
            self.module.effect(Code::MemoryBarrier, &operands);
        }
    }

    /// An atomic instruction. A store gives zero.
    pub(super) fn atomic(
        &mut self,
        code: Code,
        pointer: Id,
        ty: Type,
        (scope, order): (Scope, MemoryOrder),
        values: &[Operand],
    ) -> Operand {
        use MemoryOrder::{Acquire, Relaxed, Release};
        if ty.size() == 8 {
            self.module.require(Capability::Int64Atomics);
        }
        let of_read = semantics(if order.acquires() { Acquire } else { Relaxed });
        let orders = match code {
            // A load that a loop waits on must not leave the loop.
            Code::AtomicLoad => vec![of_read | MemorySemantics::VOLATILE.bits()],
            Code::AtomicStore => vec![semantics(if order.releases() { Release } else { Relaxed })],
            Code::AtomicCompareExchange => vec![semantics(order), of_read],
            _ => vec![semantics(order)],
        };
        let mut operands = vec![pointer, self.module.word(scope as u32)];
        operands.extend(orders.into_iter().map(|it| self.module.word(it)));
        operands.extend(values.iter().map(|&it| self.id(it)));
        if code == Code::AtomicStore {
            self.module.effect(code, &operands);
            return Operand::constant(ty, 0);
        }
        self.raw(code, ty, &operands)
    }

    /// A relaxed one, on the word at an address.
    pub(super) fn relaxed(&mut self, code: Code, address: Operand, values: &[Operand]) -> Operand {
        let pointer = self.pointer(address, Type::U32, 1);
        self.atomic(code, pointer, Type::U32, (Scope::QueueFamily, MemoryOrder::Relaxed), values)
    }

    /// `index * stride + offset`, in a type.
    fn scaled(&mut self, index: Operand, stride: u64, offset: i64, ty: Type) -> Operand {
        let index = self.cast(index, ty);
        let scaled = self.binary(BinaryOp::Mul, index, Operand::constant(ty, stride));
        self.binary(BinaryOp::Add, scaled, Operand::constant(ty, offset as u64))
    }

    pub(super) fn address(&mut self, at: Address) -> Operand {
        let Home::Global(start) = self.arrays.homes[at.array.0 as usize] else {
            unreachable!("only global memory has addresses")
        };
        let byte = self.scaled(at.index, at.stride, at.offset, Type::U64);
        self.binary(BinaryOp::Add, start, byte)
    }

    fn pointer(&mut self, address: Operand, ty: Type, len: usize) -> Id {
        let (to, address) = (self.module.vector(ty, len), self.id(address));
        let pointer = self.module.pointer(StorageClass::PhysicalStorageBuffer, to);
        self.module.value(Code::ConvertUToPtr, pointer, &[address])
    }

    /// The operands that say how aligned an access is, and whether others may have `written` there.
    fn manner(ty: Type, len: usize, written: bool) -> [u32; 2] {
        let shared = if written { MemoryAccess::NON_PRIVATE_POINTER } else { MemoryAccess::NONE };
        [(MemoryAccess::ALIGNED | shared).bits(), ty.size() * len as u32]
    }

    pub(super) fn load_global(
        &mut self,
        at: Operand,
        ty: Type,
        len: usize,
        written: bool,
    ) -> Vec<Operand> {
        let ([flags, align], pointer) = (Self::manner(ty, len, written), self.pointer(at, ty, len));
        let vector = self.module.vector(ty, len);
        let all = self.module.value(Code::Load, vector, &[pointer, flags, align]);
        match len as u32 {
            1 => vec![self.wrap(ty, all)],
            len => (0..len).map(|at| self.raw(Code::CompositeExtract, ty, &[all, at])).collect(),
        }
    }

    pub(super) fn store_global(&mut self, at: Operand, values: &[Operand]) {
        let (ty, len) = (self.type_of(values[0]), values.len());
        let ([flags, align], pointer) = (Self::manner(ty, len, true), self.pointer(at, ty, len));
        let (ids, vector) =
            (Vec::from_iter(values.iter().map(|&it| self.id(it))), self.module.vector(ty, len));
        let all = if len == 1 {
            ids[0]
        } else {
            self.module.value(Code::CompositeConstruct, vector, &ids)
        };
        self.module.effect(Code::Store, &[pointer, all, flags, align]);
    }

    pub(super) fn element(
        &mut self,
        class: StorageClass,
        array: Id,
        unit: Type,
        at: Operand,
    ) -> Id {
        let (unit, at) = (self.module.bits(unit), self.id(at));
        let pointer = self.module.pointer(class, unit);
        self.module.value(Code::AccessChain, pointer, &[array, at])
    }

    fn unit_index(&mut self, at: Address, unit: Type) -> Operand {
        let (Address { array, index, stride, offset, .. }, size) = (at, unit.size());
        let index = if (stride | offset as u64).is_multiple_of(size.into()) {
            self.scaled(index, stride / u64::from(size), offset / i64::from(size), Type::U32)
        } else {
            let byte = self.scaled(index, stride, offset, Type::U32);
            self.binary(BinaryOp::Div, byte, word(size))
        };
        match self.kernel.array(array).storage {
            // NVIDIA's driver would divide an even index by taking its factor off, though the other
            // factor's top bit may be wrong by then.
            Storage::Local { bytes } if self.target.is_nvidia => {
                self.binary(BinaryOp::Min, index, word(units(bytes, unit) - 1))
            }
            _ => index,
        }
    }

    /// The address of the part with this number, where each has this type.
    fn part(at: Address, number: usize, ty: Type) -> Address {
        Address { offset: at.offset.wrapping_add(number as i64 * i64::from(ty.size())), ..at }
    }

    /// The first bit of an address in its unit.
    fn bit_in_unit(&mut self, at: Address) -> Operand {
        self.scaled(at.index, at.stride.wrapping_mul(8), at.offset.wrapping_mul(8), Type::U32)
    }

    /// The operand of a plain access that other threads may be ordered with.
    fn sharing(class: StorageClass) -> u32 {
        if class == StorageClass::Workgroup { MemoryAccess::NON_PRIVATE_POINTER.bits() } else { 0 }
    }

    fn load(&mut self, at: Address, ty: Type, len: usize) -> Vec<Operand> {
        let Home::Units(class, array, unit) = self.arrays.homes[at.array.0 as usize] else {
            let (own, harmless) = (self.address(at), self.status(offset_of!(Status, harmless)));
            let address = self.select(self.alive, own, harmless);
            let storage = &self.kernel.array(at.array).storage;
            let written = matches!(storage, Storage::Global { read_only: false, .. });
            return self.load_global(address, ty, len, written);
        };
        let pointer = |it: &mut Self, at| {
            let index = it.unit_index(at, unit);
            let index = it.select(it.alive, index, word(0));
            it.element(class, array, unit, index)
        };
        let number = |number| {
            let at = Self::part(at, number, ty);
            if ty.size() < unit.size() {
                let (pointer, order) =
                    (pointer(self, at), (Scope::Workgroup, MemoryOrder::Relaxed));
                let (all, bit) = (
                    self.atomic(Code::AtomicLoad, pointer, unit, order, &[]),
                    self.bit_in_unit(at),
                );
                let low = self.binary(BinaryOp::Shr, all, bit);
                return self.cast(low, ty.unsigned());
            }
            let parts = Vec::from_iter((0..(ty.size() / unit.size()) as usize).map(|part| {
                let pointer = pointer(self, Self::part(at, part, unit));
                self.raw(Code::Load, unit, &[pointer, Self::sharing(class)])
            }));
            self.join(&parts, ty.unsigned())
        };
        (0..len).map(number).collect()
    }

    fn store(&mut self, at: Address, values: &[Operand]) {
        let Home::Units(class, array, unit) = self.arrays.homes[at.array.0 as usize] else {
            let address = self.address(at);
            return self.store_global(address, values);
        };
        let ty = self.type_of(values[0]);
        for (number, &value) in values.iter().enumerate() {
            for (part, bits) in self.split(value, unit).into_iter().enumerate() {
                let at = Self::part(Self::part(at, number, ty), part, unit);
                let index = self.unit_index(at, unit);
                let pointer = self.element(class, array, unit, index);
                if ty.size() >= unit.size() {
                    let bits = self.id(bits);
                    self.module.effect(Code::Store, &[pointer, bits, Self::sharing(class)]);
                    continue;
                }
                // Other threads may be writing the rest of the unit.
                debug_assert!(self.kernel.space_of(at) == Space::Shared);
                let (bit, order) = (self.bit_in_unit(at), (Scope::Workgroup, MemoryOrder::Relaxed));
                let [own, bits] = [Operand::constant(unit, ty.mask()), bits]
                    .map(|it| self.binary(BinaryOp::Shl, it, bit));
                let others = self.unary(UnaryOp::Not, own);
                self.atomic(Code::AtomicAnd, pointer, unit, order, &[others]);
                self.atomic(Code::AtomicOr, pointer, unit, order, &[bits]);
            }
        }
    }
}
