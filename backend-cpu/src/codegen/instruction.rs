//! One instruction of one thread.

use std::mem::offset_of;

use cranelift_codegen::{
    cursor::{Cursor, FuncCursor},
    ir::{InstBuilder, Value, types},
};
use smallvec::SmallVec;
use warpsafe_core::ir::{Axis, Inst, Op, Operand, Reg, SiteId, Special, Type};

use super::{
    Failure,
    arithmetic::{binary, bitcast, cast, compare, unary},
    flow::{branch_or_leave, enter},
    piece::{Emitter, TRUSTED},
};
use crate::{
    abi::{Frame, Launch},
    plan::Class,
};

impl Emitter<'_, '_> {
    pub(super) fn instruction(&mut self, inst: &Inst) {
        match inst.op {
            Op::Load { ref dsts, at } => self.load(dsts, at),
            Op::Store { at, ref values } => self.store(at, values),
            Op::AtomicLoad { dst, at, .. } => self.atomic_load(dst, at),
            Op::AtomicStore { at, value, order, .. } => self.atomic_store(at, value, order),
            Op::AtomicUpdate { dst, op, at, value, .. } => self.atomic_update(dst, op, at, value),
            Op::CompareExchange { dst, at, expected, new, .. } => {
                self.compare_exchange(dst, at, expected, new);
            }
            Op::Fence { order, scope } => self.fence(order, scope),
            Op::Check { ok, ref kind, values } => {
                let ok = self.get(ok);
                self.check(ok, Failure::Check(inst.site, kind.clone()), kind.reported(&values));
            }
            Op::Poll => self.poll(),
            Op::Prefetch { at } => {
                let place = self.address(at);
                self.prefetch(at.array, place);
            }
            // The loop around it gives way at its back edge.
            Op::Sleep { .. } => {}
            Op::Rare => self.b.set_cold_block(self.b.current_block().expect("code has a block")),

            // These are cuts, unless the thread is alone in its block.
            Op::BlockBarrier => {}
            Op::WarpBarrier { mask } => self.check_mask(mask, inst.site),
            Op::Shuffle { dst, mask, value, .. } | Op::Vote { dst, mask, value, .. } => {
                self.check_mask(mask, inst.site);
                let own = self.get_as(value, self.type_of(dst));
                self.set(dst, own);
            }
            Op::Match { dst, mask, .. } => {
                self.check_mask(mask, inst.site);
                let lane_zero = self.b.ins().iconst(types::I32, 1);
                self.set(dst, lane_zero);
            }

            ref pure => {
                let dst = pure.results()[0];
                if !matches!(self.plan.registers.class(dst), Class::Rematerialized(_)) {
                    let value = self.compute(pure, dst);
                    self.set(dst, value);
                }
            }
        }
    }

    /// The result of a [pure](Op::is_pure) instruction that writes `dst`.
    pub(super) fn compute(&mut self, op: &Op, dst: Reg) -> Value {
        let operands =
            SmallVec::<[_; 3]>::from_iter(op.operands().into_iter().map(|it| self.get(it)));
        self.apply(op, self.type_of(dst), &operands)
    }

    /// The same for a result of type `ty`, from the values of the operands.
    pub(super) fn apply(&mut self, op: &Op, ty: Type, operands: &[Value]) -> Value {
        match (op, operands) {
            (&Op::Argument { index, .. }, _) => {
                let scalars = self.fixed(types::I64, self.launch, offset_of!(Launch, scalars));
                let bits = self.fixed(types::I64, scalars, index as usize * size_of::<u64>());
                let bits = cast(self.b, Type::U64, ty.unsigned(), bits);
                bitcast(self.b, ty, bits)
            }
            (&Op::Special { which, .. }, _) => self.special(which),
            (Op::Move { .. }, &[a]) => a,
            (&Op::Unary { op, .. }, &[a]) => unary(self.b, op, ty, a),
            (&Op::Binary { op, .. }, &[x, y]) => binary(self.b, op, ty, x, y),
            (Op::MulAdd { .. }, &[x, y, z]) => self.b.ins().fma(x, y, z),
            (&Op::Compare { op, lhs, .. }, &[x, y]) => {
                compare(self.b, op, self.plan.kernel.type_of(lhs), x, y)
            }
            (Op::Select { .. }, &[condition, yes, no]) => self.b.ins().select(condition, yes, no),
            (&Op::Cast { src, .. }, &[a]) => cast(self.b, self.plan.kernel.type_of(src), ty, a),
            (Op::Bitcast { .. }, &[a]) => bitcast(self.b, ty, a),
            _ => unreachable!("{op:?} is not pure"),
        }
    }

    fn special(&mut self, which: Special) -> Value {
        let along = |array: usize, axis: Axis| array + axis as usize * size_of::<u32>();
        let (base, offset) = match (which, self.block_x) {
            (Special::ThreadIndex(axis), _) => return self.thread_index(axis as usize),
            (Special::BlockIndex(Axis::X), Some(x)) => return self.b.ins().ireduce(types::I32, x),
            (Special::BlockIndex(axis), _) => (self.frame, along(offset_of!(Frame, block), axis)),
            (Special::GridSize(axis), _) => (self.launch, along(offset_of!(Launch, grid), axis)),
            (Special::DynamicSharedBytes, _) => {
                (self.launch, offset_of!(Launch, dynamic_shared_bytes))
            }
        };
        self.fixed(types::I32, base, offset)
    }

    fn thread_index(&mut self, axis: usize) -> Value {
        let size = self.plan.kernel.block_size.map(i64::from);
        if size[axis] == 1 {
            return self.b.ins().iconst(types::I32, 0);
        }
        let mut index = self.b.ins().ireduce(types::I32, self.thread);
        if let faster @ 2.. = size[..axis].iter().product::<i64>() {
            index = self.b.ins().udiv_imm_u(index, faster);
        }
        if size[axis + 1..].iter().any(|&slower| slower > 1) {
            index = self.b.ins().urem_imm_u(index, size[axis]);
        }
        index
    }

    /// Loads what does not change during a call, once, before all loops.
    pub(super) fn fixed(&mut self, ty: types::Type, base: Value, offset: usize) -> Value {
        let mut cursor = FuncCursor::new(self.b.func).at_last_inst(self.start);
        let load = || cursor.ins().load(ty, TRUSTED.with_readonly(), base, offset as i32);
        *self.fixed.entry((base, offset)).or_insert_with(load)
    }

    /// Abandons the block if the launch has faulted.
    pub(super) fn poll(&mut self) {
        let next = self.b.create_block();
        let flag = self.b.ins().iadd_imm_u(self.launch, offset_of!(Launch, stopped) as i64);
        // Cranelift would merge an ordinary load with the one before the loop.
        let stopped = self.b.ins().atomic_load(types::I8, TRUSTED, flag);
        self.b.ins().brif(stopped, self.abandon, &[], next, &[]);
        enter(self.b, next);
    }

    fn check_mask(&mut self, mask: Operand, site: SiteId) {
        if mask.bits().is_none_or(|bits| bits & 1 == 0) {
            let mask_value = self.get(mask);
            let ok = self.b.ins().band_imm_u(mask_value, 1);
            self.check(ok, Failure::OutsideMask(site), &[mask]);
        }
    }

    /// Unless `ok`, records the failure in the frame and abandons the block.
    fn check(&mut self, ok: Value, failure: Failure, values: &[Operand]) {
        let (next, failed) = (self.b.create_block(), self.b.create_block());
        self.b.set_cold_block(failed);
        branch_or_leave(self.b, ok, next, failed);

        enter(self.b, failed);
        for (index, &value) in values.iter().enumerate() {
            let value = self.get_as(value, Type::U64);
            let offset = offset_of!(Frame, failed_values) + index * size_of::<u64>();
            self.b.ins().store(TRUSTED, value, self.frame, offset as i32);
        }
        let index = self.b.ins().iconst(types::I32, self.links.failures.len() as i64);
        self.links.failures.push(failure);
        self.b.ins().store(TRUSTED, index, self.frame, offset_of!(Frame, failed) as i32);
        self.b.ins().jump(self.abandon, &[]);
        enter(self.b, next);
    }
}
