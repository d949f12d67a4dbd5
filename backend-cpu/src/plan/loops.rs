//! A kernel's loops, and which of them may wait for another thread.

use warpsafe_core::ir::{
    Inst, Kernel, Op, Space,
    analysis::{self, FlowGraph, Loop},
};

/// Every cycle has an edge to an earlier or the same block, so this holds for any layout.
pub(super) struct Loops {
    /// The blocks that such an edge reaches, each with whether its loop may wait.
    pub(super) headers: Vec<(usize, bool)>,
    /// How many loops each block is in.
    pub(super) depths: Vec<u32>,
    /// Whether one may wait for a block that has not started.
    pub(super) awaits_blocks: bool,
}

pub(super) fn find(kernel: &Kernel) -> Loops {
    let is_read = analysis::is_read(&kernel.blocks, kernel.registers.len());
    let listens = |inst: &Inst| match inst.op {
        Op::AtomicLoad { dst, at, .. }
        | Op::AtomicUpdate { dst, at, .. }
        | Op::CompareExchange { dst, at, .. } => {
            let global = kernel.space_of(at) == Space::Global;
            is_read[dst.0 as usize] && (global || kernel.threads() > 1)
        }
        Op::Sleep { .. } => true,
        _ => false,
    };
    let listens: Vec<bool> = kernel.blocks.iter().map(|b| b.insts.iter().any(listens)).collect();

    let (mut headers, mut depths) = (Vec::new(), vec![0; kernel.blocks.len()]);
    // The tracer polls in each loop whose end depends on memory, and not where it retries an update.
    let polls = |&block: &usize| kernel.blocks[block].insts.iter().any(|inst| inst.op == Op::Poll);
    let mut awaits_blocks = false;
    for Loop { header, nodes } in Loop::all(&FlowGraph::of(&kernel.blocks)) {
        nodes.iter().for_each(|&block| depths[block] += 1);
        let waits = nodes.iter().any(|&block| listens[block]);
        awaits_blocks |= waits && nodes.iter().any(polls) && !kernel.of_library;
        headers.push((header, waits));
    }
    Loops { headers, depths, awaits_blocks }
}
