//! Loops, branches and blocks, in the forms that Cranelift optimises best.

use cranelift_codegen::ir::{
    Block, InstBuilder, InstructionData, Value,
    condcodes::{CondCode, IntCC},
};
use cranelift_frontend::FunctionBuilder;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// A loop over a range that is not empty.
pub(super) struct Loop {
    head: Block,
    pub(super) index: Value,
    end: Value,
}

impl Loop {
    pub(super) fn open(b: &mut FunctionBuilder, first: Value, end: Value) -> Self {
        let head = b.create_block();
        let index = b.append_block_param(head, b.func.dfg.value_type(first));
        b.ins().jump(head, &[first.into()]);
        b.switch_to_block(head);
        Self { head, index, end }
    }

    pub(super) fn close(self, b: &mut FunctionBuilder, step: usize) {
        let after = b.create_block();
        let next = b.ins().iadd_imm_u(self.index, step as i64);
        let more = b.ins().icmp(IntCC::UnsignedLessThan, next, self.end);
        b.ins().brif(more, self.head, &[next.into()], after, &[]);
        b.seal_block(self.head);
        enter(b, after);
    }
}

/// Goes on in a block that nothing more will jump to.
pub(super) fn enter(b: &mut FunctionBuilder, block: Block) {
    b.seal_block(block);
    b.switch_to_block(block);
}

/// Goes to `stay` if the condition holds, and otherwise to `leave`, which is outside the loop.
///
/// Cranelift visits a branch's second target first, and hoists nothing more out of a loop once it
/// has visited a block outside it. So the comparison is turned round to put `stay` second.
pub(super) fn branch_or_leave(
    b: &mut FunctionBuilder,
    condition: Value,
    stay: Block,
    leave: Block,
) {
    let fails = negated(b, condition);
    b.ins().brif(fails, leave, &[], stay, &[]);
}

/// Whether a value is zero. A comparison of integers is turned round.
pub(super) fn negated(b: &mut FunctionBuilder, condition: Value) -> Value {
    match b.func.dfg.value_def(condition).inst().map(|inst| b.func.dfg.insts[inst]) {
        Some(InstructionData::IntCompare { cond, args: [x, y], .. }) => {
            b.ins().icmp(cond.complement(), x, y)
        }
        _ => b.ins().icmp_imm_u(IntCC::Equal, condition, 0),
    }
}

/// A block for each node, with the number of edges to it that are still to come.
///
/// A block is sealed as soon as its last edge is there: the later that is, the more needless
/// parameters the SSA builder leaves in it.
pub(super) struct Blocks(FxHashMap<usize, (Block, usize)>);

impl Blocks {
    /// Jumps to the block of the first node.
    pub(super) fn new(
        b: &mut FunctionBuilder,
        nodes: &[usize],
        successors: impl Fn(usize) -> SmallVec<[usize; 2]>,
    ) -> Self {
        let mut blocks = Self(nodes.iter().map(|&node| (node, (b.create_block(), 0))).collect());
        for next in nodes.iter().flat_map(|&node| successors(node)).chain([nodes[0]]) {
            blocks.0.entry(next).and_modify(|(_, edges)| *edges += 1);
        }
        b.ins().jump(blocks.of(nodes[0]), &[]);
        blocks.reached(b, [nodes[0]]);
        blocks
    }

    pub(super) fn of(&self, node: usize) -> Block {
        self.0[&node].0
    }

    /// Notes an edge to each of these nodes.
    pub(super) fn reached(&mut self, b: &mut FunctionBuilder, to: impl IntoIterator<Item = usize>) {
        for node in to {
            self.0.entry(node).and_modify(|(block, edges)| {
                *edges -= 1;
                if *edges == 0 {
                    b.seal_block(*block);
                }
            });
        }
    }
}
