//! Emits IR. Each operation gives a register that nothing writes again, or a constant.

use warpsafe_core::ir::{
    BinaryOp, BlockId, CheckKind, Comparison, Foreign, HostFunction, InstBuilder, Op, Operand, Reg,
    Signal, Terminator, Type,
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

impl InstBuilder for Lowering<'_> {
    fn register(&mut self, ty: Type) -> Reg {
        self.code.register(ty)
    }

    fn type_of(&self, operand: Operand) -> Type {
        self.code.type_of(operand)
    }

    fn emit(&mut self, op: Op) {
        self.work += 1;
        self.code.emit(op);
    }

    fn arithmetic(&mut self, ty: Type, op: impl Fn(Reg) -> Op) -> Operand {
        self.folded(ty, op)
    }
}

impl Lowering<'_> {
    /// Writes a register of the value's type, under the instruction's guard.
    pub(super) fn assign(&mut self, dst: Reg, src: Operand) {
        match self.guard {
            Some(condition) => self.emit(Op::Select { dst, condition, yes: src, no: dst.into() }),
            None => self.emit(Op::Move { dst, src }),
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
    pub(super) fn call_host(
        &mut self,
        name: &str,
        ty: Type,
        operands: &[Operand],
        function: impl Fn(&[u64]) -> u64 + Send + Sync + 'static,
    ) -> Operand {
        let function = HostFunction::new(name, function);
        self.compute(ty, |dst| Foreign::Compute { dst, function, operands: operands.into() }.into())
    }

    /// A fault unless `ok` holds, or the instruction's guard does not.
    pub(super) fn check(&mut self, ok: Operand, kind: CheckKind, value: Operand) {
        let ok = self.guard.map_or(ok, |guard| self.select(guard, ok, truth(true)));
        if ok != truth(true) {
            self.emit(Op::Check { ok, kind, values: [value, long(0)] });
        }
    }

    pub(super) fn end(&mut self, terminator: Terminator) {
        self.work += 1;
        self.code.end(self.code.block, terminator);
    }

    /// Ends the block, and goes on in another.
    pub(super) fn end_and_enter(&mut self, terminator: Terminator, next: BlockId) {
        self.end(terminator);
        self.code.block = next;
    }

    /// Leaves for `to` if the condition holds.
    pub(super) fn jump_if(&mut self, condition: Operand, to: BlockId) {
        let no = self.code.new_block();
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
        let (yes, no, site) = (self.code.new_block(), self.code.new_block(), self.code.site);
        self.end_and_enter(Terminator::Branch { condition, yes, no }, yes);
        code(self)?;
        self.code.site = site;
        self.end_and_enter(Terminator::Jump(then), no);
        Ok(())
    }

    /// Emits code that runs for each number below a count, which is not 0.
    pub(super) fn repeat(
        &mut self,
        count: Operand,
        code: impl FnOnce(&mut Self, Operand) -> Outcome,
    ) -> Outcome {
        let (ty, body) = (self.type_of(count), self.code.new_block());
        let number = self.register(ty);
        self.assign(number, Operand::constant(ty, 0));
        self.end_and_enter(Terminator::Jump(body), body);
        code(self, number.into())?;
        self.emit(Op::Binary {
            dst: number,
            op: BinaryOp::Add,
            lhs: number.into(),
            rhs: Operand::constant(ty, 1),
        });
        let goes_on = self.compare(Comparison::Lt, number.into(), count);
        self.jump_if(goes_on, body);
        Ok(())
    }

    pub(super) fn signal(&mut self, signal: Signal) -> Outcome {
        self.emit(Foreign::Signal(signal).into());
        Ok(())
    }

    /// Emits code that runs only if the condition holds.
    pub(super) fn when(
        &mut self,
        condition: Operand,
        code: impl FnOnce(&mut Self) -> Outcome,
    ) -> Outcome {
        let after = self.code.new_block();
        self.case(condition, after, code)?;
        self.end_and_enter(Terminator::Jump(after), after);
        Ok(())
    }
}
