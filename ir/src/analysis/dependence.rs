//! Which registers are read, and which depend on memory.

use std::iter::successors;

use crate::{Block, Op, Reg};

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
    let effects = ops(blocks).filter(|op| !op.is_pure());
    computed_from(blocks, registers, others.chain(effects.flat_map(Op::results).copied()))
}

/// Whether each of so many registers is one of the `sources`, or may be computed from one.
pub fn computed_from(
    blocks: &[Block],
    registers: usize,
    sources: impl Iterator<Item = Reg>,
) -> Vec<bool> {
    follow(blocks, registers, sources.collect(), |read, written| (read, written))
}

/// Whether the value of each of so many registers can reach an effect or a branch.
pub(crate) fn needed(blocks: &[Block], registers: usize) -> Vec<bool> {
    let mut used = Vec::from_iter(blocks.iter().filter_map(Block::condition));
    ops(blocks).filter(|op| !op.is_pure()).for_each(|op| op.visit_reads(|reg| used.push(reg)));
    follow(blocks, registers, used, |read, written| (written, read))
}

fn ops(blocks: &[Block]) -> impl Iterator<Item = &Op> {
    blocks.iter().flat_map(|block| &block.insts).map(|inst| &inst.op)
}

/// What can be reached from `pending`, by an `edge` for each read of a pure instruction.
fn follow(
    blocks: &[Block],
    registers: usize,
    mut pending: Vec<Reg>,
    edge: impl Fn(Reg, Reg) -> (Reg, Reg),
) -> Vec<bool> {
    // The edges from each register, as a linked list.
    let (mut last_edge, mut edges) = (vec![None; registers], Vec::new());
    for op in ops(blocks).filter(|op| op.is_pure()) {
        op.visit_reads(|read| {
            let (from, to) = edge(read, op.results()[0]);
            let previous = last_edge[from.0 as usize].replace(edges.len());
            edges.push((to, previous));
        });
    }
    let mut is_reached = vec![false; registers];
    while let Some(Reg(reg)) = pending.pop() {
        is_reached[reg as usize] = true;
        let own = successors(last_edge[reg as usize].take(), |&index| edges[index].1);
        pending.extend(own.map(|index| edges[index].0));
    }
    is_reached
}
