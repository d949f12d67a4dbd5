//! Loads, stores, atomics and fences.
//!
//! A block runs on one OS thread and switches threads only at cuts, so an atomic on shared memory
//! is an ordinary access. Cranelift's own atomics are all sequentially consistent.

use std::mem::offset_of;

use cranelift_codegen::{
    ir::{
        AbiParam, AtomicRmwOp, InstBuilder, MemFlagsData, Signature, Value, condcodes::IntCC, types,
    },
    isa::CallConv,
};
use smallvec::SmallVec;
use warpsafe_core::ir::{
    Address, ArrayId, AtomicOp, MemoryOrder, Operand, Reg, Scope, Space, Storage, Type,
};

use super::{
    arithmetic::{binary, bitcast, cast, machine_type},
    host,
    piece::{Accesses, Emitter, Place, RELEASING, TRUSTED, VECTOR_BYTES},
};
use crate::{abi::Launch, memory::Allocation, plan::MAX_WIDTH};

/// Whether every store releases and every load acquires. Loads are put off, but never past an atomic.
const TOTAL_STORE_ORDER: bool = cfg!(target_arch = "x86_64");

impl Emitter<'_, '_> {
    pub(super) fn load(&mut self, dsts: &[Reg], at: Address) {
        let ((address, offset), ty) = (self.address(at), machine_type(self.type_of(dsts[0])));
        let (mut loads, flags) = (Accesses::new(), self.load_flags(at, TRUSTED));
        for (&dst, offset) in dsts.iter().zip((offset..).step_by(ty.bytes() as usize)) {
            let value = self.b.ins().load(ty, flags, address, offset);
            loads.extend(self.b.func.dfg.value_def(value).inst());
            self.set(dst, value);
        }
        self.note_vector(loads, ty.bytes());
    }

    /// Adds whether nothing writes the array during the launch.
    pub(super) fn load_flags(&self, at: Address, flags: MemFlagsData) -> MemFlagsData {
        match self.plan.kernel.array(at.array).storage {
            Storage::Global { read_only: true, .. } | Storage::Constant(_) => flags.with_readonly(),
            _ => flags,
        }
    }

    pub(super) fn store(&mut self, at: Address, values: &[Operand]) {
        let ((address, offset), size) = (self.address(at), self.type_of(values[0]).size());
        let values = SmallVec::<[_; 4]>::from_iter(values.iter().map(|&value| self.get(value)));
        let places = values.into_iter().zip((offset..).step_by(size as usize));
        let stores =
            places.map(|(value, offset)| self.b.ins().store(TRUSTED, value, address, offset));
        let stores = stores.collect();
        self.note_vector(stores, size);
    }

    fn note_vector(&mut self, accesses: Accesses, size: u32) {
        if accesses.len() as u32 * size == VECTOR_BYTES {
            self.vectors.insert(accesses[0], accesses);
        }
    }

    pub(super) fn atomic_load(&mut self, dst: Reg, at: Address) {
        if !self.is_global(at) {
            return self.load(&[dst], at);
        }
        let (ty, pointer) = (self.type_of(dst), self.pointer(at));
        let bits = self.b.ins().atomic_load(machine_type(ty.unsigned()), TRUSTED, pointer);
        let value = bitcast(self.b, ty, bits);
        self.set(dst, value);
    }

    pub(super) fn atomic_store(&mut self, at: Address, value: Operand, order: MemoryOrder) {
        if !self.is_global(at) {
            return self.store(at, &[value]);
        }
        let (ty, value, pointer) = (self.type_of(value), self.get(value), self.pointer(at));
        let bits = bitcast(self.b, ty.unsigned(), value);
        match TOTAL_STORE_ORDER && order != MemoryOrder::SeqCst {
            true => self.b.ins().store(RELEASING, bits, pointer, 0),
            false => self.b.ins().atomic_store(TRUSTED, bits, pointer),
        };
    }

    /// The type is an integer: the device lowers any other update.
    pub(super) fn atomic_update(&mut self, dst: Reg, op: AtomicOp, at: Address, value: Operand) {
        let (ty, value, pointer) = (self.type_of(dst), self.get(value), self.pointer(at));
        let native = match op {
            AtomicOp::Swap => AtomicRmwOp::Xchg,
            AtomicOp::Add => AtomicRmwOp::Add,
            AtomicOp::Min if ty.is_signed() => AtomicRmwOp::Smin,
            AtomicOp::Min => AtomicRmwOp::Umin,
            AtomicOp::Max if ty.is_signed() => AtomicRmwOp::Smax,
            AtomicOp::Max => AtomicRmwOp::Umax,
            AtomicOp::And => AtomicRmwOp::And,
            AtomicOp::Or => AtomicRmwOp::Or,
            AtomicOp::Xor => AtomicRmwOp::Xor,
        };
        let old = if self.is_global(at) {
            self.b.ins().atomic_rmw(machine_type(ty), TRUSTED, native, pointer, value)
        } else {
            let old = self.b.ins().load(machine_type(ty), TRUSTED, pointer, 0);
            let new = op.binary().map_or(value, |op| binary(self.b, op, ty, old, value));
            self.b.ins().store(TRUSTED, new, pointer, 0);
            old
        };
        self.set(dst, old);
    }

    pub(super) fn compare_exchange(
        &mut self,
        dst: Reg,
        at: Address,
        expected: Operand,
        new: Operand,
    ) {
        let (expected, new, pointer) = (self.get(expected), self.get(new), self.pointer(at));
        let old = if self.is_global(at) {
            self.b.ins().atomic_cas(TRUSTED, pointer, expected, new)
        } else {
            let ty = machine_type(self.type_of(dst));
            let old = self.b.ins().load(ty, TRUSTED, pointer, 0);
            let matches = self.b.ins().icmp(IntCC::Equal, old, expected);
            let new = self.b.ins().select(matches, new, old);
            self.b.ins().store(TRUSTED, new, pointer, 0);
            old
        };
        self.set(dst, old);
    }

    pub(super) fn fence(&mut self, order: MemoryOrder, scope: Scope) {
        if scope != Scope::Block && (order == MemoryOrder::SeqCst || !TOTAL_STORE_ORDER) {
            self.b.ins().fence();
        }
    }

    /// A buffer that the kernel may write is fetched for that, which takes it from other cores.
    pub(super) fn prefetch(&mut self, array: ArrayId, (address, offset): Place) {
        let Some([to_read, to_write]) = host::PREFETCH else { return };
        let function = match self.plan.kernel.array(array).storage {
            Storage::Global { read_only: true, .. } => to_read,
            _ => to_write,
        };
        let mut signature = Signature::new(CallConv::PreserveAll);
        signature.params.push(AbiParam::new(types::I64));
        let (signature, pointer) = (
            self.b.import_signature(signature),
            self.b.ins().iadd_imm_s(address, i64::from(offset)),
        );
        let callee = self.b.ins().iconst(types::I64, function as *const () as i64);
        self.b.ins().call_indirect(signature, callee, &[pointer]);
    }

    pub(super) fn is_global(&self, at: Address) -> bool {
        self.plan.kernel.space_of(at) == Space::Global
    }

    fn pointer(&mut self, at: Address) -> Value {
        let (address, offset) = self.address(at);
        self.b.ins().iadd_imm_s(address, i64::from(offset))
    }

    pub(super) fn address(&mut self, at: Address) -> Place {
        let index = self.get(at.index);
        self.address_with(at, index)
    }

    /// `base + index * stride` and a displacement, the shape of an addressing mode. The
    /// displacement has room for the later elements of a vector or a group.
    pub(super) fn address_with(&mut self, at: Address, index: Value) -> Place {
        let array = at.array.0 as usize;
        let mut address = match self.plan.kernel.arrays[array].storage {
            Storage::Global { argument, .. } => {
                let addresses = self.fixed(types::I64, self.launch, offset_of!(Launch, buffers));
                self.fixed(types::I64, addresses, argument as usize * size_of::<u64>())
            }
            Storage::Shared { .. } | Storage::DynamicShared => self.frame,
            Storage::Local { .. } => self.record,
            Storage::Constant(_) => {
                let table = self.links.tables[array].as_ref().map_or(0, Allocation::address);
                self.b.ins().iconst(types::I64, table as i64)
            }
        };
        let mut offset = at.offset.wrapping_add_unsigned(self.plan.layout.arrays[array]);
        if let Some(index) = at.index.bits() {
            offset = offset.wrapping_add_unsigned(index.wrapping_mul(at.stride));
        } else {
            let index = cast(self.b, self.plan.kernel.type_of(at.index), Type::U64, index);
            let bytes = self.b.ins().imul_imm_s(index, at.stride as i64);
            address = self.b.ins().iadd(address, bytes);
        }
        match i32::try_from(offset) {
            Ok(offset) if offset < i32::MAX - 32 * MAX_WIDTH as i32 => (address, offset),
            _ => (self.b.ins().iadd_imm_s(address, offset), 0),
        }
    }
}
