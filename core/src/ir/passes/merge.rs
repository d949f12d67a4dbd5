//! Makes one branch of the two in `a && b` or `a || b`, where `b` costs less than a branch.
//!
//! Only conditions that never came from memory are merged. The simulator must see whether an
//! uninitialised value decides a branch, and computing both would blur that.

use super::{definitions::Definitions, each_read, new_register};
use crate::ir::{BinaryOp, Block, Inst, Kernel, Op, Operand, Reg, Terminator, Type};

/// A longer `b` keeps its branch.
const MOST_INSTRUCTIONS: usize = 4;

pub(super) fn run(kernel: &mut Kernel) {
    let definitions = Definitions::new(kernel);
    let is_loaded = loaded(kernel, &definitions);
    let is_computed =
        |it: Operand| it.reg().is_none_or(|reg| is_loaded.get(reg.0 as usize) != Some(&true));
    let is_cheap = |inst: &Inst| match inst.op {
        Op::Binary { op: BinaryOp::Div | BinaryOp::Rem, .. } => false,
        Op::Binary { dst, .. } | Op::Compare { dst, .. } | Op::Cast { dst, .. } => {
            definitions.is_stable(dst)
        }
        _ => false,
    };
    let mut entries = vec![0; kernel.blocks.len()];
    for to in kernel.blocks.iter().flat_map(|block| block.terminator.successors()) {
        entries[to.0 as usize] += 1;
    }
    for id in 0..kernel.blocks.len() {
        while let Terminator::Branch { condition: first, yes, no } = kernel.blocks[id].terminator {
            let (next, op) = if yes < no { (yes, BinaryOp::And) } else { (no, BinaryOp::Or) };
            let Block { insts, terminator, .. } = &kernel.blocks[next.0 as usize];
            let Terminator::Branch { condition: second, yes: then, no: otherwise } = *terminator
            else {
                break;
            };
            let shared = if op == BinaryOp::And { no == otherwise } else { yes == then };
            let stays_forwards = next.0 as usize > id && then.min(otherwise) > next;
            let is_short = insts.len() <= MOST_INSTRUCTIONS && insts.iter().all(is_cheap);
            let is_only_entry = entries[next.0 as usize] == 1;
            let are_computed = is_computed(first) && is_computed(second);
            if !(shared && stays_forwards && is_short && is_only_entry && are_computed) {
                break;
            }
            entries[yes.max(no).0 as usize] -= 1;
            let passed = &mut kernel.blocks[next.0 as usize];
            let (mut insts, site) = (std::mem::take(&mut passed.insts), passed.site);
            passed.terminator = Terminator::Exit;
            let dst = new_register(&mut kernel.registers, Type::Bool);
            insts.push(Inst { op: Op::Binary { dst, op, lhs: first, rhs: second }, site });
            let block = &mut kernel.blocks[id];
            block.insts.append(&mut insts);
            block.terminator =
                Terminator::Branch { condition: dst.into(), yes: then, no: otherwise };
        }
    }
}

/// Whether each register may hold something that came from memory or another lane, or nothing.
fn loaded(kernel: &Kernel, definitions: &Definitions) -> Vec<bool> {
    let count = kernel.registers.len();
    let mut pending: Vec<_> =
        (0..count as u32).map(Reg).filter(|&reg| !definitions.is_written(reg)).collect();
    // What is computed from each register, as a linked list.
    let (mut last_use, mut uses) = (vec![None; count], Vec::new());
    for Inst { op, .. } in kernel.insts() {
        if !op.is_pure() {
            pending.extend(op.results());
            continue;
        }
        each_read(op, |reg| {
            let previous = last_use[reg.0 as usize].replace(uses.len());
            uses.push((op.results()[0], previous));
        });
    }
    let mut is_loaded = vec![false; count];
    while let Some(reg) = pending.pop() {
        is_loaded[reg.0 as usize] = true;
        let mut next = last_use[reg.0 as usize].take();
        while let Some(index) = next {
            pending.push(uses[index].0);
            next = uses[index].1;
        }
    }
    is_loaded
}
