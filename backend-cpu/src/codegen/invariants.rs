//! Gives each innermost loop its own copies of the integers that it only reads.
//!
//! Cranelift's register allocator splits a long-lived value twice, and from then on loads it again at
//! every use. In a long kernel that befalls each base address, even in a loop that has registers to spare.

use cranelift_codegen::{
    Context,
    cursor::{Cursor, FuncCursor},
    ir::{Block, InstBuilder, Opcode, Value, ValueDef},
    loop_analysis::Loop,
};
use rustc_hash::FxHashMap;

/// More copies would only push each other out of the registers.
const MOST_COPIES: usize = 10;

/// The function is optimised already, since that would undo the copies.
pub(super) fn copy_into_loops(context: &mut Context) {
    context.flowgraph();
    context.compute_loop_analysis();
    let Context { func, domtree, loop_analysis: loops, .. } = context;
    let mut innermost = FxHashMap::<Loop, Vec<Block>>::default();
    for block in func.layout.blocks() {
        loops.innermost_loop(block).inspect(|&own| innermost.entry(own).or_default().push(block));
    }
    for outer in loops.loops().filter_map(|own| loops.loop_parent(own)) {
        innermost.remove(&outer);
    }
    for own in loops.loops().filter(|_| innermost.len() > 1) {
        let (Some(blocks), Some(before)) =
            (innermost.get(&own), domtree.idom(loops.loop_header(own)))
        else {
            continue;
        };
        let insts = Vec::from_iter(blocks.iter().flat_map(|&block| func.layout.block_insts(block)));
        let is_invariant = |&value: &Value| {
            let home = match func.dfg.value_def(value) {
                ValueDef::Result(inst, _) if func.dfg.insts[inst].opcode() != Opcode::Iconst => {
                    func.layout.inst_block(inst)
                }
                ValueDef::Param(block, _) => Some(block),
                _ => None,
            };
            func.dfg.value_type(value).is_int()
                && home.is_some_and(|home| loops.innermost_loop(home) != Some(own))
        };
        let used = insts.iter().flat_map(|&inst| func.dfg.inst_args(inst));
        let mut values =
            Vec::from_iter(used.map(|&it| func.dfg.resolve_aliases(it)).filter(is_invariant));
        values.sort_unstable();
        values.dedup();
        if values.len() > MOST_COPIES {
            continue;
        }
        // Unlike an addition of 0, a rotation by 0 is not folded into an address.
        let mut at = FuncCursor::new(func).at_last_inst(before);
        let copies = Vec::from_iter(values.iter().map(|&value| at.ins().rotl_imm_u(value, 0)));
        for inst in insts {
            for place in 0..func.dfg.inst_args(inst).len() {
                let value = func.dfg.resolve_aliases(func.dfg.inst_args(inst)[place]);
                if let Ok(found) = values.binary_search(&value) {
                    func.dfg.inst_args_mut(inst)[place] = copies[found];
                }
            }
        }
    }
}
