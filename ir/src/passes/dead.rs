//! Removes pure instructions whose results nothing needs, and checks that cannot fail.
//!
//! Loads stay, because the simulator has to see them.

use crate::{Kernel, Op, analysis};

pub(super) fn run(kernel: &mut Kernel) {
    remove_overwritten(kernel);
    let needed = analysis::needed(&kernel.blocks, kernel.registers.len());
    for block in &mut kernel.blocks {
        block.insts.retain(|inst| !inst.op.is_pure() || needed[inst.op.results()[0].0 as usize]);
    }
}

/// Removes what has no effect, or is written again in its block before anything reads it.
fn remove_overwritten(kernel: &mut Kernel) {
    let mut overwritten_in = vec![None; kernel.registers.len()];
    for (id, block) in kernel.blocks.iter_mut().enumerate() {
        block.insts.reverse();
        block.insts.retain(|inst| {
            let op = &inst.op;
            let dead = match *op {
                Op::Check { ok, .. } => ok.bits() == Some(1),
                Op::Move { dst, src } if src == dst.into() => true,
                _ => op.is_pure() && overwritten_in[op.results()[0].0 as usize] == Some(id),
            };
            if !dead {
                op.results().iter().for_each(|reg| overwritten_in[reg.0 as usize] = Some(id));
                op.visit_reads(|reg| overwritten_in[reg.0 as usize] = None);
            }
            !dead
        });
        block.insts.reverse();
    }
}
