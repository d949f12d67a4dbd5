//! Makes one branch of the two in `a && b` or `a || b`, where `b` costs less than a branch.
//!
//! Unless it `speculates`, only conditions that never came from memory are merged. The simulator must see whether an
//! uninitialised value decides a branch, and computing both would blur that.

use super::new_register;
use crate::{
    BinaryOp, Block, Inst, Kernel, Op, Operand, Terminator, Type,
    analysis::{Definitions, FlowGraph, loaded},
};

/// A longer `b` keeps its branch.
const MOST_INSTRUCTIONS: usize = 4;

/// Returns whether any were merged.
pub(super) fn run(kernel: &mut Kernel, speculates: bool) -> bool {
    let definitions = Definitions::new(kernel);
    let registers = kernel.registers.len();
    let is_loaded = if speculates {
        Vec::new()
    } else {
        loaded(&kernel.blocks, registers, definitions.unwritten())
    };
    let is_computed =
        |it: Operand| it.reg().is_none_or(|reg| is_loaded.get(reg.0 as usize) != Some(&true));
    let is_cheap = |inst: &Inst| match inst.op {
        Op::Binary { op: BinaryOp::Div | BinaryOp::Rem, .. } => false,
        Op::Binary { dst, .. } | Op::Compare { dst, .. } | Op::Cast { dst, .. } => {
            definitions.is_stable(dst)
        }
        _ => false,
    };
    let graph = FlowGraph::of(&kernel.blocks);
    let mut entries = Vec::from_iter((0..graph.nodes()).map(|id| graph.predecessors(id).len()));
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
    kernel.registers.len() > registers
}
