//! Removes pure instructions whose results nothing needs, and checks that cannot fail.
//!
//! Loads stay, because the simulator has to see them.

use crate::{Block, Kernel, Op, Reg};

pub(super) fn run(kernel: &mut Kernel) {
    remove_overwritten(kernel);
    let needed = needed_registers(kernel);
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
                for reg in op.results() {
                    overwritten_in[reg.0 as usize] = Some(id);
                }
                op.visit_reads(|reg| overwritten_in[reg.0 as usize] = None);
            }
            !dead
        });
        block.insts.reverse();
    }
}

/// The registers whose values can reach an effect or a branch.
fn needed_registers(kernel: &Kernel) -> Vec<bool> {
    let mut pending: Vec<Reg> = kernel.blocks.iter().filter_map(Block::condition).collect();
    // The pure writes of each register, as a linked list.
    let mut last_write = vec![None; kernel.registers.len()];
    let mut writes = Vec::new();
    for inst in kernel.insts() {
        if inst.op.is_pure() {
            let previous = last_write[inst.op.results()[0].0 as usize].replace(writes.len());
            writes.push((&inst.op, previous));
        } else {
            inst.op.visit_reads(|reg| pending.push(reg));
        }
    }
    let mut needed = vec![false; kernel.registers.len()];
    while let Some(reg) = pending.pop() {
        needed[reg.0 as usize] = true;
        let mut next = last_write[reg.0 as usize].take();
        while let Some(index) = next {
            writes[index].0.visit_reads(|reg| pending.push(reg));
            next = writes[index].1;
        }
    }
    needed
}
