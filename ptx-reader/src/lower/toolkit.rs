//! Code from the toolkit's headers, which users cannot mend.
//!
//! In a partial tile it computes with garbage, and branches on it, where no result depends on that.
//! So its branches are no use of an undefined value, and in a debug build, which keeps what the
//! optimiser would drop, its own variables start as zeros.

use warpsafe_core::ir::{BinaryOp, Foreign, InstBuilder, Op, Operand, Reg};

use super::{Form, Lowering, Outcome, builder::long, memory::pending};
use crate::syntax::{Instruction, Space};

impl<'a> Lowering<'a> {
    pub(super) fn is_toolkits(&self, instruction: &Instruction<'_>) -> bool {
        let frame = self.frame();
        let file = instruction.location.map(|at| frame.body.locations[at].place[0]);
        file.map_or(frame.locals.is_toolkits, |file| {
            self.module.syntax.toolkit_files.contains(&file)
        })
    }

    pub(super) fn trusted(&mut self, src: Operand) -> Operand {
        self.compute(self.type_of(src), |dst| Foreign::Trust { dst, src }.into())
    }

    /// In a debug build a sum passes through memory, where [`cancellation`](super::cancellation)
    /// cannot follow it.
    pub(super) fn cancel(&mut self, form: &mut Form<'_, 'a>) -> Outcome {
        let block = self.code.block.0 as usize;
        let start = self.code.kernel.blocks[block].insts.len();
        self.calculate(form)?;
        for inst in &mut self.code.kernel.blocks[block].insts[start..] {
            if let Op::Binary { dst, op: BinaryOp::Sub, lhs: total, rhs: own } = inst.op
                && self.code.kernel.registers[dst.0 as usize].is_integer()
            {
                inst.op = Foreign::Cancel { dst, total, own }.into();
            }
        }
        Ok(())
    }

    /// Sets the stack, and those registers of the toolkit's functions that nothing writes.
    pub(super) fn clear_toolkit_variables(&mut self) {
        let mut unset = std::mem::take(&mut self.toolkit_registers);
        self.code
            .kernel
            .insts()
            .flat_map(|inst| inst.op.results())
            .for_each(|it: &Reg| _ = unset.remove(it));
        for register in unset {
            self.assign(register, Operand::constant(self.type_of(register.into()), 0));
        }
        if let Some((stack, bytes)) = self.objects.stack {
            let start = self.address_of(stack);
            for offset in (0..bytes).step_by(16) {
                self.emit(Op::Store {
                    at: pending(Some(Space::Local), start, offset),
                    values: [long(0); 2][..].into(),
                });
            }
        }
    }
}
