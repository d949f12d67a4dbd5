//! Lets a kernel be set up while the one before it ends, which spares the host and the GPU time.
//!
//! Such a kernel first waits for all that the other has done. ptxas may move an `ld.global.nc` above
//! that wait, so it has none. That costs nothing unless a store comes before a load that could have
//! passed it. Even then it is worth that in a library's kernel, but for the long ones that are fitted to
//! their registers.

use warpsafe_core::ir::{Kernel, Op, Space, Storage, analysis::FlowGraph};

use crate::ptx::Target;

pub(super) fn may_overlap(kernel: &Kernel, target: Target) -> bool {
    let is_brief = kernel.of_library && kernel.occupancy == 0;
    target.sm() >= 90 && (is_brief || !reads_input_after_a_store(kernel))
}

fn reads_input_after_a_store(kernel: &Kernel) -> bool {
    let stores = |op: &Op| {
        op.writes_memory() && op.address().is_some_and(|&at| kernel.space_of(at) == Space::Global)
    };
    let reads_input = |op: &Op| {
        let storage = op.address().map(|at| &kernel.array(at.array).storage);
        op.reads_memory() && matches!(storage, Some(Storage::Global { read_only: true, .. }))
    };
    let (graph, mut pending) = (FlowGraph::of(&kernel.blocks), Vec::<usize>::new());
    for (id, block) in kernel.blocks.iter().enumerate() {
        let Some(first) = block.insts.iter().position(|inst| stores(&inst.op)) else { continue };
        if block.insts[first..].iter().any(|inst| reads_input(&inst.op)) {
            return true;
        }
        pending.extend(graph.successors(id));
    }
    let mut is_seen = vec![false; kernel.blocks.len()];
    while let Some(id) = pending.pop() {
        if !std::mem::replace(&mut is_seen[id], true) {
            pending.extend(graph.successors(id));
        }
    }
    let later = kernel.blocks.iter().zip(is_seen).filter(|it| it.1);
    later.flat_map(|it| &it.0.insts).any(|inst| reads_input(&inst.op))
}
