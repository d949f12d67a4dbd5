//! Emits IR. Each operation gives a register that nothing writes again, or a constant.

use warpsafe_core::ir::{
    BinaryOp, Block, BlockId, CheckKind, Comparison, Foreign, HostFunction, Inst, Op, Operand, Reg,
    Terminator, Type, UnaryOp, eval,
};

use super::{Lowering, Outcome};

pub(super) const fn word(value: u32) -> Operand {
    Operand::constant(Type::U32, value as u64)
}

pub(super) const fn long(value: u64) -> Operand {
    Operand::constant(Type::U64, value)
}

pub(super) const fn truth(value: bool) -> Operand {
    Operand::constant(Type::Bool, value as u64)
}

impl Lowering<'_> {
    pub(super) fn type_of(&self, operand: Operand) -> Type {
        self.kernel.type_of(operand)
    }

    pub(super) fn register(&mut self, ty: Type) -> Reg {
        self.kernel.registers.push(ty);
        Reg(self.kernel.registers.len() as u32 - 1)
    }

    pub(super) fn emit(&mut self, op: impl Into<Op>) {
        self.work += 1;
        self.kernel.blocks[self.block.0 as usize]
            .insts
            .push(Inst { op: op.into(), site: self.site });
    }

    /// Emits an instruction with a new register for its result.
    pub(super) fn result<O: Into<Op>>(&mut self, ty: Type, op: impl FnOnce(Reg) -> O) -> Operand {
        let dst = self.register(ty);
        self.emit(op(dst));
        dst.into()
    }

    /// Writes a register of the value's type, under the instruction's guard.
    pub(super) fn assign(&mut self, dst: Reg, src: Operand) {
        match self.guard {
            Some(condition) => self.emit(Op::Select { dst, condition, yes: src, no: dst.into() }),
            None => self.emit(Op::Move { dst, src }),
        }
    }

    /// A value that stays as it is when the register that it came from is written.
    pub(super) fn copy(&mut self, src: Operand) -> Operand {
        self.result(self.type_of(src), |dst| Op::Move { dst, src })
    }

    pub(super) fn unary(&mut self, op: UnaryOp, src: Operand) -> Operand {
        let ty = self.type_of(src);
        match src.bits() {
            Some(bits) => Operand::constant(ty, eval::unary(op, ty, bits)),
            None => self.result(ty, |dst| Op::Unary { dst, op, src }),
        }
    }

    pub(super) fn binary(&mut self, op: BinaryOp, lhs: Operand, rhs: Operand) -> Operand {
        let ty = self.type_of(lhs);
        match (lhs.bits(), rhs.bits()) {
            (Some(a), Some(b)) => Operand::constant(ty, eval::binary(op, ty, a, b)),
            _ => self.result(ty, |dst| Op::Binary { dst, op, lhs, rhs }),
        }
    }

    pub(super) fn compare(&mut self, op: Comparison, lhs: Operand, rhs: Operand) -> Operand {
        match (lhs.bits(), rhs.bits()) {
            (Some(a), Some(b)) => truth(eval::compare(op, self.type_of(lhs), a, b)),
            _ => self.result(Type::Bool, |dst| Op::Compare { dst, op, lhs, rhs }),
        }
    }

    pub(super) fn select(&mut self, condition: Operand, yes: Operand, no: Operand) -> Operand {
        match condition.bits() {
            Some(holds) => {
                if holds != 0 {
                    yes
                } else {
                    no
                }
            }
            None => self.result(self.type_of(yes), |dst| Op::Select { dst, condition, yes, no }),
        }
    }

    /// Rust's `as`.
    pub(super) fn cast(&mut self, src: Operand, to: Type) -> Operand {
        match (self.type_of(src), src.bits()) {
            (from, _) if from == to => src,
            (from, Some(bits)) => Operand::constant(to, eval::cast(from, to, bits)),
            _ => self.result(to, |dst| Op::Cast { dst, src }),
        }
    }

    pub(super) fn bitcast(&mut self, src: Operand, to: Type) -> Operand {
        match src.bits() {
            _ if self.type_of(src) == to => src,
            Some(bits) => Operand::constant(to, bits),
            None => self.result(to, |dst| Op::Bitcast { dst, src }),
        }
    }

    /// The bits of a number as another type: cut off, or extended as the number's own sign says.
    pub(super) fn resize(&mut self, src: Operand, to: Type) -> Operand {
        let from = self.type_of(src);
        if from.size() == to.size() {
            return self.bitcast(src, to);
        }
        let integer = |ty: Type| if ty.is_float() { ty.unsigned() } else { ty };
        let src = self.bitcast(src, integer(from));
        let sized = self.cast(src, integer(to));
        self.bitcast(sized, to)
    }

    /// Calls a function of the host on the bits of up to three operands.
    pub(super) fn compute(
        &mut self,
        name: &str,
        ty: Type,
        operands: &[Operand],
        function: impl Fn(&[u64]) -> u64 + Send + Sync + 'static,
    ) -> Operand {
        let function = HostFunction::new(name, function);
        self.result(ty, |dst| Foreign::Compute { dst, function, operands: operands.into() })
    }

    /// A fault unless `ok` holds, or the instruction's guard does not.
    pub(super) fn check(&mut self, ok: Operand, kind: CheckKind, value: Operand) {
        let ok = self.guard.map_or(ok, |guard| self.select(guard, ok, truth(true)));
        if ok != truth(true) {
            self.emit(Op::Check { ok, kind, values: [value, long(0)] });
        }
    }

    pub(super) fn new_block(&mut self) -> BlockId {
        let block = Block { insts: Vec::new(), terminator: Terminator::Exit, site: self.site };
        self.kernel.blocks.push(block);
        BlockId(self.kernel.blocks.len() as u32 - 1)
    }

    pub(super) fn end(&mut self, terminator: Terminator) {
        self.work += 1;
        let block = &mut self.kernel.blocks[self.block.0 as usize];
        (block.terminator, block.site) = (terminator, self.site);
    }

    /// Ends the block, and goes on in another.
    pub(super) fn end_and_enter(&mut self, terminator: Terminator, next: BlockId) {
        self.end(terminator);
        self.block = next;
    }

    /// Leaves for `to` if the condition holds.
    pub(super) fn jump_if(&mut self, condition: Operand, to: BlockId) {
        let no = self.new_block();
        self.end_and_enter(Terminator::Branch { condition, yes: to, no }, no);
    }

    /// Emits code that runs only if the condition holds, and then goes to `then`. What is emitted
    /// next runs otherwise.
    pub(super) fn case(
        &mut self,
        condition: Operand,
        then: BlockId,
        code: impl FnOnce(&mut Self) -> Outcome,
    ) -> Outcome {
        let (yes, no, site) = (self.new_block(), self.new_block(), self.site);
        self.end_and_enter(Terminator::Branch { condition, yes, no }, yes);
        code(self)?;
        self.site = site;
        self.end_and_enter(Terminator::Jump(then), no);
        Ok(())
    }

    /// Emits code that runs only if the condition holds.
    pub(super) fn when(
        &mut self,
        condition: Operand,
        code: impl FnOnce(&mut Self) -> Outcome,
    ) -> Outcome {
        let after = self.new_block();
        self.case(condition, after, code)?;
        self.end_and_enter(Terminator::Jump(after), after);
        Ok(())
    }
}
