//! Removes needless moves.

use warpsafe_core::ir::{Kernel, Op, Operand};

/// Lets an instruction write a register itself, where its result was only moved there.
pub(super) fn merge(kernel: &mut Kernel) {
    let mut mentions = vec![0u32; kernel.registers.len()];
    let mut note =
        |operand: &Operand| operand.reg().into_iter().for_each(|it| mentions[it.0 as usize] += 1);
    kernel.blocks.iter().for_each(|block| block.visit_operands(&mut note));
    kernel.insts().flat_map(|inst| inst.op.results()).for_each(|&result| note(&result.into()));
    for block in &mut kernel.blocks {
        block.insts.dedup_by(|next, last| match (&next.op, last.op.results_mut()) {
            (&Op::Move { dst, src }, [result])
                if src.reg() == Some(*result) && mentions[result.0 as usize] == 2 =>
            {
                *result = dst;
                true
            }
            _ => false,
        });
    }
}
