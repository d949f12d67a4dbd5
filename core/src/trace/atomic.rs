//! Atomics. What a backend lacks becomes a compare-and-swap loop here, once for all of them.

use std::sync::atomic::Ordering;

use super::{Node, Tracer};
use crate::ir::{
    Address, AtomicOp, BinaryOp, Comparison, InstBuilder, MemoryOrder, Op, Operand, Reg, Scope,
    Space, Storage, Type, UnaryOp,
};

/// Where an atomic is and how an access to it orders.
#[derive(Clone, Copy)]
pub(crate) struct Access {
    pub(crate) at: Address,
    pub(crate) order: MemoryOrder,
    pub(crate) scope: Scope,
}

impl Tracer {
    pub(crate) fn order(&mut self, node: &Node) -> MemoryOrder {
        match self.value(node) {
            Node::Ordering(Ordering::Relaxed) => MemoryOrder::Relaxed,
            Node::Ordering(Ordering::Acquire) => MemoryOrder::Acquire,
            Node::Ordering(Ordering::Release) => MemoryOrder::Release,
            Node::Ordering(Ordering::AcqRel) => MemoryOrder::AcqRel,
            _ => MemoryOrder::SeqCst,
        }
    }

    pub(crate) fn access(&mut self, atomic: &Node, order: MemoryOrder) -> Option<Access> {
        let Node::Memory(place) = self.referent(atomic) else { return None };
        let scope = match self.code.arrays.get(place.at.array.0 as usize)?.storage.space() {
            Space::Global => place.scope,
            Space::Shared => Scope::Block,
            Space::Local | Space::Constant => {
                self.refuse("only global and shared memory can be atomic; use a plain variable");
                return None;
            }
        };
        Some(Access { at: self.in_bytes_if_narrow(place), order, scope })
    }

    fn in_bytes_if_narrow(&mut self, place: super::Place) -> Address {
        let narrow = place.layout.size < self.target.narrowest_atomic as usize;
        if narrow { self.in_bytes(place).at } else { place.at }
    }

    pub(crate) fn atomic_load(&mut self, Access { at, order, scope }: Access, ty: Type) -> Operand {
        if matches!(order, MemoryOrder::Release | MemoryOrder::AcqRel) {
            self.refuse("a load cannot release; use `Relaxed`, `Acquire` or `SeqCst`");
        }
        if ty.size() >= self.target.narrowest_atomic {
            return self.compute(ty, |dst| Op::AtomicLoad { dst, at, order, scope });
        }
        let (at, shift) = self.enclosing_word(at);
        let word = self.atomic_load(Access { at, order, scope }, Type::U32);
        self.part_of(word, shift, ty)
    }

    pub(crate) fn atomic_store(&mut self, Access { at, order, scope }: Access, value: Operand) {
        if matches!(order, MemoryOrder::Acquire | MemoryOrder::AcqRel) {
            self.refuse("a store cannot acquire; use `Relaxed`, `Release` or `SeqCst`");
        }
        let ty = self.type_of(value);
        if ty.size() >= self.target.narrowest_atomic {
            self.emit(Op::AtomicStore { at, value, order, scope });
        } else {
            self.retry(Access { at, order, scope }, ty, |_, _| value);
        }
    }

    pub(crate) fn atomic_update(
        &mut self,
        access: Access,
        op: AtomicOp,
        value: Operand,
    ) -> Operand {
        let (ty, Access { at, order, scope }) = (self.type_of(value), access);
        if ty.size() >= self.target.narrowest_atomic && (self.target.native_atomic)(op, ty) {
            let native = |dst| Op::AtomicUpdate { dst, op, at, value, order, scope };
            let is_global = self.code.arrays[at.array.0 as usize].storage.space() == Space::Global;
            return match (op, ty) == (AtomicOp::Add, Type::F32)
                && is_global
                && self.target.flushes_atomic_sums
            {
                true => self.add_unflushed(access, value, native),
                false => self.compute(ty, native),
            };
        }
        let Some(combine) = op.binary() else { return self.retry(access, ty, |_, _| value) };
        self.retry(access, ty, |tracer, old| tracer.binary(combine, old, value))
    }

    /// An addition that keeps subnormals. A term of at least 2^-100 is too coarse to leave a subnormal
    /// sum, or to be changed by one, so the `native` instruction serves for it.
    fn add_unflushed(
        &mut self,
        access: Access,
        term: Operand,
        native: impl FnOnce(Reg) -> Op,
    ) -> Operand {
        let (coarse, done) = (self.label(), self.label());
        let size = self.unary(UnaryOp::Abs, term);
        let is_fine =
            self.compare(Comparison::Lt, size, Operand::constant(Type::F32, (127 - 100) << 23));
        self.jump_unless(coarse, is_fine);
        if access.order == MemoryOrder::Relaxed {
            // Zeros are common, and change only −0. So they need no loop, and no wait for the answer.
            let is_zero = self.compare(Comparison::Eq, term, Operand::constant(Type::F32, 0));
            let tiny = self.label();
            self.jump_unless(tiny, is_zero);
            let (old, _) =
                self.compare_exchange(access, Operand::constant(Type::F32, 1 << 31), term);
            self.jump(done, old.into());
            self.arrive(tiny);
        }
        let old = self.retry(access, Type::F32, |tracer, old| tracer.add(old, term));
        self.jump(done, old.into());
        self.arrive(coarse);
        let old = self.compute(Type::F32, native);
        self.jump(done, old.into());
        let old = self.arrive(done);
        self.scalar(&old, Type::F32)
    }

    /// Gives the old value, and whether its bits were `expected`'s.
    pub(crate) fn compare_exchange(
        &mut self,
        access: Access,
        expected: Operand,
        new: Operand,
    ) -> (Operand, Operand) {
        let ty = self.type_of(new);
        let bits = ty.unsigned();
        let (expected, new) = (self.bitcast(expected, bits), self.bitcast(new, bits));
        let old = if ty.size() >= self.target.narrowest_atomic {
            self.swap_if(access, expected, new)
        } else {
            self.retry(access, bits, |tracer, old| {
                let same = tracer.compare(Comparison::Eq, old, expected);
                tracer.select(same, new, old)
            })
        };
        (self.bitcast(old, ty), self.compare(Comparison::Eq, old, expected))
    }

    fn swap_if(
        &mut self,
        Access { at, order, scope }: Access,
        expected: Operand,
        new: Operand,
    ) -> Operand {
        self.compute(self.type_of(new), |dst| Op::CompareExchange {
            dst,
            at,
            expected,
            new,
            order,
            scope,
        })
    }

    /// Replaces a value with `update` of it, until no other thread gets in between.
    fn retry(
        &mut self,
        access: Access,
        ty: Type,
        update: impl FnOnce(&mut Self, Operand) -> Operand,
    ) -> Operand {
        let narrow = ty.size() < self.target.narrowest_atomic;
        let word = if narrow { Type::U32 } else { ty.unsigned() };
        let (at, shift) = match narrow {
            true => self.enclosing_word(access.at),
            false => (access.at, Operand::constant(Type::U32, 0)),
        };
        let access = Access { at, ..access };
        let first = self.atomic_load(Access { order: MemoryOrder::Relaxed, ..access }, word);
        let guess = self.declare(&Node::Scalar(first));
        let done = self.label();
        let header = self.open_header();

        let seen = self.scalar(&guess, word);
        let old = self.part_of(seen, shift, ty);
        let new = update(self, old);
        let new = self.bits_as(new, word);
        let new = self.binary(BinaryOp::Shl, new, shift);
        let own = self.binary(BinaryOp::Shl, Operand::constant(word, ty.mask()), shift);
        let others = self.unary(UnaryOp::Not, own);
        let neighbours = self.binary(BinaryOp::And, seen, others);
        let new = self.binary(BinaryOp::Or, neighbours, new);
        let found = self.swap_if(access, seen, new);
        self.assign(&guess, &Node::Scalar(found));
        let lost = self.compare(Comparison::Ne, found, seen);
        self.jump_unless(done, lost);
        self.close_loop(header, None);
        self.arrive(done);
        old
    }

    fn part_of(&mut self, word: Operand, shift: Operand, ty: Type) -> Operand {
        let low = self.binary(BinaryOp::Shr, word, shift);
        let bits = self.cast(low, ty.unsigned());
        self.bitcast(bits, ty)
    }

    /// The aligned word that holds the byte `at.index`, and that byte's first bit in it.
    fn enclosing_word(&mut self, at: Address) -> (Address, Operand) {
        let skew = match self.code.arrays[at.array.0 as usize].storage {
            Storage::Global { argument, .. } => self.bindings.skew(argument),
            _ => 0,
        };
        let byte = self.add(at.index, Self::usize(skew));
        let index = self.binary(BinaryOp::And, byte, Self::usize(!3));
        let within = self.binary(BinaryOp::And, byte, Self::usize(3));
        let within = self.cast(within, Type::U32);
        let shift = self.mul(within, Operand::constant(Type::U32, 8));
        (Address { index, offset: -(skew as i64), ..at }, shift)
    }
}
