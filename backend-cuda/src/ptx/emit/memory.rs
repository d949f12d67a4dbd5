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

/// The qualifier and the operand for one value or a vector of them.
fn vector(values: &[Value]) -> (String, String) {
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
            Storage::Global { read_only: true, .. } | Storage::Constant(_) => ".nc",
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

    /// Starts an atomic access, and gives its qualifiers. `after_fence` is what is left of
    /// `SeqCst` once its fence has run.
    fn ordered(&mut self, order: MemoryOrder, scope: Scope, after_fence: &str) -> String {
        let semantics = match order {
            MemoryOrder::Relaxed => "relaxed",
            MemoryOrder::Acquire => "acquire",
            MemoryOrder::Release => "release",
            MemoryOrder::AcqRel => "acq_rel",
            MemoryOrder::SeqCst => {
                self.fence(order, scope);
                after_fence
            }
        };
        format!("{semantics}.{}", scope_name(scope))
    }

    pub(super) fn atomic_load(&mut self, dst: Reg, at: Address, order: MemoryOrder, scope: Scope) {
        let ((ty, dst), place) = (self.result(dst), self.place(at));
        let order = self.ordered(order, scope, "acquire");
        put!(self, "ld.{order}.{}.{} {dst}, {place}", place.space, memory_type(ty));
    }

    pub(super) fn atomic_store(
        &mut self,
        at: Address,
        value: Operand,
        order: MemoryOrder,
        scope: Scope,
    ) {
        let ty = memory_type(self.kernel.type_of(value));
        let (place, value) = (self.place(at), self.register(value));
        let order = self.ordered(order, scope, "relaxed");
        put!(self, "st.{order}.{}.{ty} {place}, {value}", place.space);
    }

    pub(super) fn atomic_update(
        &mut self,
        dst: Reg,
        op: AtomicOp,
        at: Address,
        value: Operand,
        order: MemoryOrder,
        scope: Scope,
    ) -> Result<()> {
        let reduces = self.reductions.allow(op, dst);
        let (ty, dst) = self.result(dst);
        if !native_atomic(op, ty) {
            return Err(self.not_native(&format!("{op:?}"), ty));
        }
        let operation = match op {
            AtomicOp::Swap => format!("exch.{}", Class::of(ty)),
            // There is no `add.s64`.
            AtomicOp::Add if ty.is_integer() => format!("add.{}", memory_type(ty.unsigned())),
            AtomicOp::Add => format!("add.{}", memory_type(ty)),
            AtomicOp::Min => format!("min.{}", memory_type(ty)),
            AtomicOp::Max => format!("max.{}", memory_type(ty)),
            AtomicOp::And => format!("and.{}", Class::of(ty)),
            AtomicOp::Or => format!("or.{}", Class::of(ty)),
            AtomicOp::Xor => format!("xor.{}", Class::of(ty)),
        };
        let (place, value) = (self.place(at), self.value(value));
        let order = self.ordered(order, scope, "acquire");
        if reduces {
            put!(self, "red.{order}.{}.{operation} {place}, {value}", place.space);
        } else {
            put!(self, "atom.{order}.{}.{operation} {dst}, {place}, {value}", place.space);
        }
        Ok(())
    }

    pub(super) fn compare_exchange(
        &mut self,
        dst: Reg,
        at: Address,
        operands: [Operand; 2],
        order: MemoryOrder,
        scope: Scope,
    ) -> Result<()> {
        let (ty, dst) = self.result(dst);
        if ty.size() < 4 {
            return Err(self.not_native("compare-and-swap", ty));
        }
        let place = self.place(at);
        let [expected, new] = operands.map(|operand| self.value(operand));
        let order = self.ordered(order, scope, "acquire");
        let (space, class) = (place.space, Class::of(ty));
        put!(self, "atom.{order}.{space}.cas.{class} {dst}, {place}, {expected}, {new}");
        Ok(())
    }

    fn not_native(&self, operation: &str, ty: Type) -> Error {
        Error::InvalidIr {
            kernel: self.kernel.name.to_string(),
            message: format!("PTX has no atomic {operation} on {ty:?}; it must be lowered first"),
        }
    }
}
