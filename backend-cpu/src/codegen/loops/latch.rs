//! Steps a loop's counter before the test that ends the loop, so that a turn takes one branch and not two.

use cranelift_codegen::{
    cursor::{Cursor, FuncCursor},
    flowgraph::ControlFlowGraph,
    ir::{Block, Function, InstBuilder, InstructionData, Opcode, condcodes::IntCC},
};

use super::{Innermost, constant};

pub(super) fn test_last(func: &mut Function, graph: &ControlFlowGraph, own: &mut Innermost) {
    let latches = graph.pred_iter(own.header).filter(|it| own.members.contains(&it.block));
    for latch in Vec::from_iter(latches.map(|it| it.block)) {
        if rotate(func, graph, own, latch).is_some() {
            own.blocks.retain(|&block| block != latch);
        }
    }
}

/// Takes out a `latch` that only adds a constant to a counter, after a branch that leaves the loop if
/// that counter has its last value.
fn rotate(
    func: &mut Function,
    graph: &ControlFlowGraph,
    own: &Innermost,
    latch: Block,
) -> Option<()> {
    use InstructionData::{Binary, Brif, IntCompare, Jump};
    let is_work = |&inst: &_| func.dfg.insts[inst].opcode() != Opcode::Iconst;
    let insts = Vec::from_iter(func.layout.block_insts(latch));
    let (&[step, jump], [before]) = (
        &Vec::from_iter(insts.iter().copied().filter(is_work))[..],
        &Vec::from_iter(graph.pred_iter(latch))[..],
    ) else {
        return None;
    };
    let (dfg, branch) = (&func.dfg, before.inst);
    let (Binary { opcode: Opcode::Iadd, args: [counter, by] }, Jump { destination, .. }) =
        (dfg.insts[step], dfg.insts[jump])
    else {
        return None;
    };
    let Brif { arg, blocks, .. } = dfg.insts[branch] else { return None };
    let IntCompare { cond, args: [a, b], .. } = dfg.insts[dfg.value_def(arg).inst()?] else {
        return None;
    };
    let exit = match cond {
        IntCC::Equal => blocks[0],
        IntCC::NotEqual => blocks[1],
        _ => return None,
    };
    let last = [(a, b), (b, a)].into_iter().find(|sides| sides.0 == counter)?.1;
    let (by, ty) = (constant(func, by)?, dfg.value_type(last));
    // Cranelift subtracts a constant again wherever the difference is used.
    let (base, ahead) = match dfg.value_def(last).inst().map(|inst| dfg.insts[inst]) {
        _ if let Some(last) = constant(func, last) => (None, by.wrapping_add(last)),
        Some(Binary { opcode: Opcode::Isub, args: [base, less] })
            if let Some(less) = constant(func, less) =>
        {
            (Some(base), by.wrapping_sub(less))
        }
        _ => (Some(last), by),
    };
    if own.members.contains(&exit.block(&dfg.value_lists))
        || dfg.num_block_params(latch) > 0
        || base.is_some_and(|base| !own.is_invariant(func, base))
    {
        return None;
    }

    let next = dfg.first_result(step);
    let ahead = (ahead as u64 & u64::MAX >> (u64::BITS - ty.bits())) as i64;
    let end = match base {
        None => FuncCursor::new(func).at_inst(branch).ins().iconst(ty, ahead),
        Some(base) if ahead == 0 => base,
        Some(base) => {
            let mut at = own.entrance(func);
            let ahead = at.ins().iconst(ty, ahead);
            at.ins().iadd(base, ahead)
        }
    };
    for inst in insts {
        func.layout.remove_inst(inst);
        if inst != jump {
            func.layout.insert_inst(inst, branch);
        }
    }
    func.layout.remove_block(latch);
    let goes_on = FuncCursor::new(func).at_inst(branch).ins().icmp(IntCC::NotEqual, next, end);
    func.dfg.insts[branch] =
        Brif { opcode: Opcode::Brif, arg: goes_on, blocks: [destination, exit] };
    Some(())
}
