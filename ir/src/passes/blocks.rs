//! Removes constant branches and empty or unreachable blocks, and joins straight-line ones.
//!
//! No code changes its place in the order, and no forward edge becomes a backward one.

use crate::{Block, BlockId, Kernel, Terminator};

pub(super) fn run(kernel: &mut Kernel) {
    shorten_edges(&mut kernel.blocks);
    let entries = count_entries(&kernel.blocks);
    let mut new_ids = vec![BlockId(0); entries.len()];
    let mut kept: Vec<Block> = Vec::new();
    for (id, mut block) in std::mem::take(&mut kernel.blocks).into_iter().enumerate() {
        let falls_through = Terminator::Jump(BlockId(id as u32));
        match kept.last_mut() {
            _ if entries[id] == 0 => {}
            Some(last) if entries[id] == 1 && last.terminator == falls_through => {
                last.insts.append(&mut block.insts);
                (last.terminator, last.site) = (block.terminator, block.site);
            }
            _ => {
                new_ids[id] = BlockId(kept.len() as u32);
                kept.push(block);
            }
        }
    }
    kept.iter_mut().for_each(|block| block.terminator.retarget(|to| new_ids[to.0 as usize]));
    kernel.blocks = kept;
}

/// Decides constant branches, and leads edges past empty blocks.
fn shorten_edges(blocks: &mut [Block]) {
    let mut targets: Vec<_> = (0..blocks.len() as u32).map(BlockId).collect();
    let mut is_header = vec![false; blocks.len()];
    for (id, block) in blocks.iter_mut().enumerate().rev() {
        block.terminator.retarget(|to| targets[to.0 as usize]);
        if let Terminator::Branch { condition, yes, no } = block.terminator
            && (yes == no || condition.bits().is_some())
        {
            block.terminator = Terminator::Jump(if condition.bits() == Some(0) { no } else { yes });
        }
        for to in block.terminator.successors() {
            is_header[to.0 as usize] |= to.0 as usize <= id;
        }
        // An empty block that jumps backwards stays: it is where a loop's turn ends.
        if let Terminator::Jump(to) = block.terminator
            && to.0 as usize > id
            && block.insts.is_empty()
            && !is_header[id]
        {
            targets[id] = to;
        }
    }
}

/// For each block, the edges to it from reachable blocks. The launch is one to the first.
fn count_entries(blocks: &[Block]) -> Vec<u32> {
    let mut entries = vec![0; blocks.len()];
    let mut pending = vec![BlockId(0)];
    while let Some(BlockId(id)) = pending.pop() {
        entries[id as usize] += 1;
        if entries[id as usize] == 1 {
            pending.extend(blocks[id as usize].terminator.successors());
        }
    }
    entries
}
