//! Loads, stores, atomics and fences.
//!
//! PTX has no sequentially consistent access. One is a `fence.sc` and then the access, which
//! acquires if it reads.

use warpsafe_core::{
    Error, Result,
    ir::{
        Address, AtomicOp, Kernel, MemoryOrder, Op, Operand, Reg, Scope, Storage, Type, analysis,
    },
};

use super::{
    Emitter,
    registers::{Class, Value, memory_type},
};

/// Whether [`emit`](super::emit) accepts this atomic update. Compare-and-swap needs 4 or 8 bytes.
///
/// ```
/// use warpsafe_core::ir::{AtomicOp, Type};
/// use warpsafe_cuda::ptx::native_atomic;
///
/// assert!(native_atomic(AtomicOp::Add, Type::F64));
/// assert!(!native_atomic(AtomicOp::Min, Type::F32));
/// assert!(!native_atomic(AtomicOp::Add, Type::U16));
/// ```
pub fn native_atomic(op: AtomicOp, ty: Type) -> bool {
    ty.size() >= 4 && (ty.is_integer() || matches!(op, AtomicOp::Add | AtomicOp::Swap))
}

/// Which atomic updates may be a `red`, which gives nothing back.
///
/// A `red` is not a read, so a later fence could not acquire through it.
pub(super) struct Reductions {
    kernel_acquires: bool,
    is_read: Vec<bool>,
}

impl Reductions {
    pub(super) fn new(kernel: &Kernel) -> Self {
        let is_read = analysis::is_read(&kernel.blocks, kernel.registers.len());
        let kernel_acquires = kernel.insts().any(|inst| match inst.op {
            Op::Fence { order, .. }
            | Op::AtomicLoad { order, .. }
            | Op::AtomicStore { order, .. }
            | Op::AtomicUpdate { order, .. }
            | Op::CompareExchange { order, .. } => order.acquires(),
            _ => false,
        });
        Self { kernel_acquires, is_read }
    }

    fn allow(&self, op: AtomicOp, dst: Reg) -> bool {
        op != AtomicOp::Swap && !self.kernel_acquires && !self.is_read[dst.0 as usize]
    }
}

fn scope_name(scope: Scope) -> &'static str {
    match scope {
        Scope::Block => "cta",
        Scope::Device => "gpu",
        // The widest scope serves for any other.
        _ => "sys",
    }
}

fn update_name(op: AtomicOp, ty: Type) -> String {
    match op {
        AtomicOp::Swap => format!("exch.{}", Class::of(ty)),
        // There is no `add.s64`.
        AtomicOp::Add if ty.is_integer() => format!("add.{}", memory_type(ty.unsigned())),
        AtomicOp::Add => format!("add.{}", memory_type(ty)),
        AtomicOp::Min => format!("min.{}", memory_type(ty)),
        AtomicOp::Max => format!("max.{}", memory_type(ty)),
        AtomicOp::And => format!("and.{}", Class::of(ty)),
        AtomicOp::Or => format!("or.{}", Class::of(ty)),
        AtomicOp::Xor => format!("xor.{}", Class::of(ty)),
    }
}

/// The qualifier and the operand for one value or a vector of them.
pub(super) fn vector(values: &[Value]) -> (String, String) {
    let list = values.iter().map(Value::to_string).collect::<Vec<_>>().join(", ");
    match values.len() {
        1 => (String::new(), list),
        len => (format!(".v{len}"), format!("{{{list}}}")),
    }
}

impl Emitter<'_> {
    pub(super) fn load(&mut self, dsts: &[Reg], at: Address) {
        let ty = memory_type(self.result(dsts[0]).0);
        let cache = match self.kernel.array(at.array).storage {
            Storage::Global { read_only: true, .. } if !self.may_overlap => ".nc",
            Storage::Constant(_) => ".nc",
            _ => "",
        };
        let place = self.place(at);
        let dsts: Vec<_> = dsts.iter().map(|&dst| self.result(dst).1).collect();
        let (width, dsts) = vector(&dsts);
        put!(self, "ld.{}{cache}{width}.{ty} {dsts}, {place}", place.space);
    }

    pub(super) fn store(&mut self, at: Address, values: &[Operand]) {
        let ty = memory_type(self.kernel.type_of(values[0]));
        let place = self.place(at);
        let values: Vec<_> = values.iter().map(|&value| self.register(value)).collect();
        let (width, values) = vector(&values);
        put!(self, "st.{}{width}.{ty} {place}, {values}", place.space);
    }

    pub(super) fn prefetch(&mut self, at: Address) {
        let place = self.place(at);
        put!(self, "prefetch.global.L2 {place}");
    }

    pub(super) fn fence(&mut self, order: MemoryOrder, scope: Scope) {
        let strength = if order == MemoryOrder::SeqCst { "sc" } else { "acq_rel" };
        put!(self, "fence.{strength}.{}", scope_name(scope));
    }

    /// An atomic instruction, whose fields these are.
    pub(super) fn atomic(
        &mut self,
        op: &Op,
        at: Address,
        order: MemoryOrder,
        scope: Scope,
    ) -> Result<()> {
        let place = self.place(at);
        let semantics = match order {
            MemoryOrder::Relaxed => "relaxed",
            MemoryOrder::Acquire => "acquire",
            MemoryOrder::Release => "release",
            MemoryOrder::AcqRel => "acq_rel",
            MemoryOrder::SeqCst => {
                self.fence(order, scope);
                if op.reads_memory() { "acquire" } else { "relaxed" }
            }
        };
        let how = format!("{semantics}.{}.{}", scope_name(scope), place.space);
        match *op {
            Op::AtomicLoad { dst, .. } => {
                let (ty, dst) = self.result(dst);
                put!(self, "ld.{how}.{} {dst}, {place}", memory_type(ty));
            }
            Op::AtomicStore { value, .. } => {
                let (ty, value) = (self.kernel.type_of(value), self.register(value));
                put!(self, "st.{how}.{} {place}, {value}", memory_type(ty));
            }
            Op::AtomicUpdate { dst, op, value, .. } => {
                let (reduces, (ty, dst)) = (self.reductions.allow(op, dst), self.result(dst));
                if !native_atomic(op, ty) {
                    return Err(self.not_native(&format!("{op:?}"), ty));
                }
                let (operation, value) = (update_name(op, ty), self.value(value));
                match reduces {
                    true => put!(self, "red.{how}.{operation} {place}, {value}"),
                    false => put!(self, "atom.{how}.{operation} {dst}, {place}, {value}"),
                }
            }
            Op::CompareExchange { dst, expected, new, .. } => {
                let (ty, dst) = self.result(dst);
                if ty.size() < 4 {
                    return Err(self.not_native("compare-and-swap", ty));
                }
                let [expected, new] = [expected, new].map(|operand| self.value(operand));
                put!(self, "atom.{how}.cas.{} {dst}, {place}, {expected}, {new}", Class::of(ty));
            }
            _ => unreachable!("{op:?} is not atomic"),
        }
        Ok(())
    }

    fn not_native(&self, operation: &str, ty: Type) -> Error {
        Error::InvalidIr {
            kernel: self.kernel.name.to_string(),
            message: format!("PTX has no atomic {operation} on {ty:?}; it must be lowered first"),
        }
    }
}
