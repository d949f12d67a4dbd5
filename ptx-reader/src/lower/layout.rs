//! The order of the blocks.

use warpsafe_core::ir::{BlockId, Kernel, Terminator};

/// Loops inside more than this many others stay in reverse post-order.
const DEEPEST: usize = 32;

/// Drops the blocks that nothing reaches, and sorts the rest as the tracer would: only a loop
/// jumps back, and its blocks are adjacent. The simulator's lanes meet again by that order.
pub(super) fn order_blocks(kernel: &mut Kernel) {
    let successors = |block: usize| {
        kernel.blocks[block].terminator.successors().into_iter().map(|to| to.0 as usize)
    };
    let (mut predecessors, mut finished) = (vec![Vec::new(); kernel.blocks.len()], Vec::new());
    let mut path = vec![(0, successors(0))];
    while let Some((block, rest)) = path.last_mut() {
        let Some(next) = rest.next() else {
            finished.extend(path.pop().map(|(block, _)| block));
            continue;
        };
        predecessors[next].push(*block);
        if predecessors[next].len() == 1 {
            path.push((next, successors(next)));
        }
    }
    finished.reverse();

    let mut sorter = Sorter {
        ranks: vec![0; predecessors.len()],
        depths: vec![0; predecessors.len()],
        predecessors,
        order: Vec::new(),
    };
    finished.iter().enumerate().for_each(|(rank, &block)| sorter.ranks[block] = rank);
    sorter.place(&finished, 0);
    let Sorter { order, mut ranks, .. } = sorter;
    order.iter().enumerate().for_each(|(rank, &block)| ranks[block] = rank);
    let renumber = |block: BlockId| BlockId(ranks[block.0 as usize] as u32);
    let mut old = Vec::from_iter(std::mem::take(&mut kernel.blocks).into_iter().map(Some));
    kernel.blocks = order.iter().filter_map(|&block| old[block].take()).collect();
    for block in &mut kernel.blocks {
        block.terminator = match block.terminator {
            Terminator::Jump(to) => Terminator::Jump(renumber(to)),
            Terminator::Branch { condition, yes, no } => {
                Terminator::Branch { condition, yes: renumber(yes), no: renumber(no) }
            }
            Terminator::Exit => Terminator::Exit,
        };
    }
}

struct Sorter {
    predecessors: Vec<Vec<usize>>,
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
                for &before in &self.predecessors[block] {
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
