//! Replaces a branch over a few cheap instructions by both of its sides and selects.
//!
//! A CPU would mispredict such a branch on data, and NVIDIA's compiler flattens none that is nested.

use smallvec::SmallVec;

use super::new_register;
use crate::{
    BinaryOp, Inst, Kernel, Op, Operand, Reg, Terminator, Type, UnaryOp, analysis::FlowGraph,
};

/// The most instructions of one side.
const LONGEST: usize = 10;

/// What one side leaves in the registers that it writes.
type Writes = SmallVec<[(Reg, Operand); LONGEST]>;

/// Flattens the innermost branches, and returns whether there were any.
pub(super) fn run(kernel: &mut Kernel) -> bool {
    let graph = FlowGraph::of(&kernel.blocks);
    let mut changed = false;
    for id in 0..kernel.blocks.len() {
        let Terminator::Branch { condition, yes, no } = kernel.blocks[id].terminator else {
            continue;
        };
        // A side is a block that can run either way, or none, and the block that follows it.
        let sides = [yes, no].map(|side| {
            let (at, block) = (side.0 as usize, &kernel.blocks[side.0 as usize]);
            let is_own = at > id && graph.predecessors(at).len() == 1 && is_cheap(&block.insts);
            match block.terminator {
                Terminator::Jump(to) if is_own && to > side => (Some(at), to),
                _ => (None, side),
            }
        });
        if sides[0].1 != sides[1].1 || sides.iter().all(|side| side.0.is_none()) {
            continue;
        }
        let [of_yes, of_no] =
            sides.map(|(side, _)| side.map_or(Writes::new(), |side| speculate(kernel, side, id)));
        choose(kernel, id, condition, &of_yes, &of_no);
        kernel.blocks[id].terminator = Terminator::Jump(sides[0].1);
        changed = true;
    }
    changed
}

/// A division is slow, and may be undefined without the branch.
fn is_cheap(insts: &[Inst]) -> bool {
    insts.len() <= LONGEST
        && insts.iter().all(|inst| match inst.op {
            Op::Binary { op: BinaryOp::Div | BinaryOp::Rem, .. }
            | Op::Unary { op: UnaryOp::Sqrt, .. }
            | Op::MulAdd { .. }
            | Op::Approximate { .. }
            | Op::Foreign(_) => false,
            ref op => op.is_pure(),
        })
}

fn value_of(writes: &Writes, reg: Reg) -> Operand {
    writes.iter().rfind(|write| write.0 == reg).map_or(reg.into(), |write| write.1)
}

/// Moves a side's instructions to the end of a block, where they write only new registers.
fn speculate(kernel: &mut Kernel, side: usize, into: usize) -> Writes {
    let mut writes = Writes::new();
    for mut inst in std::mem::take(&mut kernel.blocks[side].insts) {
        inst.op.visit_operands_mut(|it| *it = it.reg().map_or(*it, |reg| value_of(&writes, reg)));
        if let Op::Move { dst, src } = inst.op {
            writes.push((dst, src));
            continue;
        }
        let old = inst.op.results()[0];
        let ty = kernel.type_of(old.into());
        inst.op.results_mut()[0] = new_register(&mut kernel.registers, ty);
        writes.push((old, inst.op.results()[0].into()));
        kernel.blocks[into].insts.push(inst);
    }
    writes
}

/// Gives each register that a side wrote its value. All are chosen before any is written.
fn choose(kernel: &mut Kernel, into: usize, condition: Operand, of_yes: &Writes, of_no: &Writes) {
    let mut written: Vec<Reg> = of_yes.iter().chain(of_no).map(|write| write.0).collect();
    written.sort_unstable();
    written.dedup();
    let (mut selects, mut moves) = (Vec::new(), Vec::new());
    for reg in written {
        let (ty, yes, no) =
            (kernel.type_of(reg.into()), value_of(of_yes, reg), value_of(of_no, reg));
        let dst = new_register(&mut kernel.registers, ty);
        let logic = |op, rhs| Op::Binary { dst, op, lhs: condition, rhs };
        selects.push(match (ty, yes.bits(), no.bits()) {
            (Type::Bool, _, Some(0)) => logic(BinaryOp::And, yes),
            (Type::Bool, Some(1), _) => logic(BinaryOp::Or, no),
            _ => Op::Select { dst, condition, yes, no },
        });
        moves.push(Op::Move { dst: reg, src: dst.into() });
    }
    let block = &mut kernel.blocks[into];
    let site = block.site;
    block.insts.extend(selects.into_iter().chain(moves).map(|op| Inst { op, site }));
}
