//! Which registers are read, and which depend on memory.

use crate::{Block, Reg};

/// Whether anything reads each of so many registers.
pub fn is_read(blocks: &[Block], registers: usize) -> Vec<bool> {
    let mut is_read = vec![false; registers];
    for block in blocks {
        block.visit_registers(|reg, writes| is_read[reg.0 as usize] |= !writes);
    }
    is_read
}

/// Whether each of so many registers may hold something that came from memory, from another lane or
/// from one of the `others`.
pub fn loaded(blocks: &[Block], registers: usize, others: impl Iterator<Item = Reg>) -> Vec<bool> {
    let effects = blocks.iter().flat_map(|block| &block.insts).filter(|inst| !inst.op.is_pure());
    computed_from(
        blocks,
        registers,
        others.chain(effects.flat_map(|inst| inst.op.results()).copied()),
    )
}

/// Whether each of so many registers is one of the `sources`, or may be computed from one.
pub fn computed_from(
    blocks: &[Block],
    registers: usize,
    sources: impl Iterator<Item = Reg>,
) -> Vec<bool> {
    let mut pending: Vec<_> = sources.collect();
    // What is computed from each register, as a linked list.
    let (mut last_use, mut uses) = (vec![None; registers], Vec::new());
    for op in
        blocks.iter().flat_map(|block| &block.insts).map(|inst| &inst.op).filter(|op| op.is_pure())
    {
        op.visit_reads(|reg| {
            let previous = last_use[reg.0 as usize].replace(uses.len());
            uses.push((op.results()[0], previous));
        });
    }
    let mut is_reached = vec![false; registers];
    while let Some(reg) = pending.pop() {
        is_reached[reg.0 as usize] = true;
        let mut next = last_use[reg.0 as usize].take();
        while let Some(index) = next {
            pending.push(uses[index].0);
            next = uses[index].1;
        }
    }
    is_reached
}
