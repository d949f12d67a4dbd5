//! The order of the blocks.

use warpsafe_core::ir::{
    BlockId, Kernel,
    analysis::{FlowGraph, reverse_postorder},
};

/// Loops inside more than this many others stay in reverse post-order.
const DEEPEST: usize = 32;

/// Drops the blocks that nothing reaches, and sorts the rest as the tracer would: only a loop
/// jumps back, and its blocks are adjacent. The simulator's lanes meet again by that order.
pub(super) fn order_blocks(kernel: &mut Kernel) {
    let (graph, count) = (FlowGraph::of(&kernel.blocks), kernel.blocks.len());
    let finished = reverse_postorder(count, 0, |block| {
        graph.successors(block).iter().rev().copied().collect()
    });
    let mut sorter =
        Sorter { graph, ranks: vec![0; count], depths: vec![PLACED; count], order: Vec::new() };
    finished
        .iter()
        .enumerate()
        .for_each(|(rank, &block)| (sorter.ranks[block], sorter.depths[block]) = (rank, 0));
    sorter.place(&finished, 0);
    let Sorter { order, mut ranks, .. } = sorter;
    order.iter().enumerate().for_each(|(rank, &block)| ranks[block] = rank);
    let renumber = |block: BlockId| BlockId(ranks[block.0 as usize] as u32);
    let mut old = Vec::from_iter(std::mem::take(&mut kernel.blocks).into_iter().map(Some));
    kernel.blocks = order.iter().filter_map(|&block| old[block].take()).collect();
    kernel.blocks.iter_mut().for_each(|block| block.terminator.retarget(renumber));
}

struct Sorter {
    graph: FlowGraph,
    /// Each block's place in reverse post-order.
    ranks: Vec<usize>,
    /// The depth at which a block is still to be placed, or `PLACED`.
    depths: Vec<usize>,
    order: Vec<usize>,
}

const PLACED: usize = usize::MAX;

impl Sorter {
    /// Kosaraju's search, repeated inside each loop without its header.
    fn place(&mut self, blocks: &[usize], depth: usize) {
        for &header in blocks {
            if self.depths[header] != depth {
                continue;
            }
            self.depths[header] = PLACED;
            self.order.push(header);
            let (mut members, mut pending) = (Vec::new(), vec![header]);
            while let Some(block) = pending.pop().filter(|_| depth < DEEPEST) {
                for &before in self.graph.predecessors(block) {
                    if self.depths[before] == depth {
                        self.depths[before] = depth + 1;
                        members.push(before);
                        pending.push(before);
                    }
                }
            }
            members.sort_unstable_by_key(|&block| self.ranks[block]);
            self.place(&members, depth + 1);
        }
    }
}
