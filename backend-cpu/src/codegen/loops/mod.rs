//! Tidies the innermost loops of a function that is optimised already, since Cranelift would undo it.

mod addresses;
mod invariants;
mod latch;

use cranelift_codegen::{
    Context,
    cursor::{Cursor, FuncCursor},
    ir::{Block, Function, Inst, InstructionData, Opcode, Value, ValueDef},
    loop_analysis::Loop,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::clif::remove_unused;

/// A loop that has no other in it.
struct Innermost {
    header: Block,
    /// The last block that every way into the loop passes.
    before: Block,
    blocks: Vec<Block>,
    members: FxHashSet<Block>,
}

pub(super) fn tidy(context: &mut Context) {
    context.flowgraph();
    context.compute_loop_analysis();
    let Context { func, cfg, domtree, loop_analysis: loops, .. } = context;
    let mut innermost = FxHashMap::<Loop, Vec<Block>>::default();
    for block in func.layout.blocks() {
        loops.innermost_loop(block).inspect(|&own| innermost.entry(own).or_default().push(block));
    }
    for outer in loops.loops().filter_map(|own| loops.loop_parent(own)) {
        innermost.remove(&outer);
    }
    let (made, mut all) = (func.dfg.num_values(), Vec::new());
    for own in loops.loops() {
        let header = loops.loop_header(own);
        let (Some(blocks), Some(before)) = (innermost.remove(&own), domtree.idom(header)) else {
            continue;
        };
        let members = blocks.iter().copied().collect();
        let mut own = Innermost { header, before, blocks, members };
        addresses::hoist_bases(func, &own);
        latch::test_last(func, cfg, &mut own);
        all.push(own);
    }
    remove_unused(func);
    for own in all.iter().filter(|_| loops.loops().count() > 1) {
        invariants::copy_into(func, own, made);
    }
    // A latch may have gone.
    cfg.clear();
    domtree.clear();
}

impl Innermost {
    fn insts(&self, func: &Function) -> Vec<Inst> {
        self.blocks.iter().flat_map(|&block| func.layout.block_insts(block)).collect()
    }

    /// Whether a value comes from before the loop. A constant may be made anywhere.
    fn is_invariant(&self, func: &Function, value: Value) -> bool {
        let home = match func.dfg.value_def(value) {
            ValueDef::Result(inst, _) => func.layout.inst_block(inst),
            ValueDef::Param(block, _) => Some(block),
            _ => None,
        };
        constant(func, value).is_none() && home.is_some_and(|it| !self.members.contains(&it))
    }

    /// Where to compute what all turns share.
    fn entrance<'f>(&self, func: &'f mut Function) -> FuncCursor<'f> {
        FuncCursor::new(func).at_last_inst(self.before)
    }
}

fn constant(func: &Function, value: Value) -> Option<i64> {
    match func.dfg.insts[func.dfg.value_def(value).inst()?] {
        InstructionData::UnaryImm { opcode: Opcode::Iconst, imm } => Some(imm.bits()),
        _ => None,
    }
}
