//! Register allocation: packs the IR's thousands of short-lived registers into few, so that a
//! block's stay in cache.

use std::{cmp::Reverse, collections::BinaryHeap};

use warpsafe_core::ir::{
    Kernel, Reg, Type,
    analysis::{FlowGraph, Liveness, is_read},
};

use super::Register;

pub(super) struct Allocation {
    /// The physical register of each of the IR's.
    pub(super) of: Vec<Register>,
    /// Whether anything reads each of the IR's registers.
    pub(super) read: Vec<bool>,
    /// For each physical register, whether it can affect control flow.
    pub(super) controls: Vec<bool>,
    /// The physical registers that some path reads before it writes them.
    pub(super) unset: Vec<(Register, Type)>,
}

/// A linear scan over the span in which each register is live.
pub(super) fn assign(kernel: &Kernel, control: &[bool]) -> Allocation {
    let (count, blocks, graph) =
        (kernel.registers.len(), &kernel.blocks, FlowGraph::of(&kernel.blocks));
    // The first and last positions at which each register matters.
    let mut spans = Vec::from_iter((0..count).map(|reg| (usize::MAX, 0, reg)));
    let mut cover = |Reg(reg), position: usize| {
        let (first, last, _) = &mut spans[reg as usize];
        (*first, *last) = (position.min(*first), position.max(*last));
    };
    let mut starts = vec![0];
    for (id, block) in blocks.iter().enumerate() {
        for (position, inst) in (starts[id]..).zip(&block.insts) {
            inst.op.visit_reads(|reg| cover(reg, position));
            inst.op.results().iter().for_each(|&reg| cover(reg, position));
        }
        let end = starts[id] + block.insts.len();
        block.condition().into_iter().for_each(|reg| cover(reg, end));
        starts.push(end + 1);
    }
    let mut liveness =
        Liveness::new(count, blocks.len(), |id, visit| blocks[id].visit_registers(visit));
    let mut unset = Vec::new();
    for reg in (0..count as u32).map(Reg) {
        for block in liveness.live_in(reg, &graph) {
            cover(reg, starts[block]);
            graph.predecessors(block).iter().for_each(|&before| cover(reg, starts[before + 1] - 1));
            unset.extend((block == 0).then_some(reg.0 as usize));
        }
    }

    spans.retain(|&(first, last, _)| first <= last);
    spans.sort_unstable();
    let (mut of, mut controls) = (vec![0; count], Vec::<bool>::new());
    let (mut busy, mut free) = (BinaryHeap::new(), [Vec::new(), Vec::new()]);
    for (first, last, reg) in spans {
        while let Some(&Reverse((end, register))) = busy.peek()
            && end < first
        {
            busy.pop();
            free[usize::from(controls[register as usize])].push(register);
        }
        of[reg] = free[usize::from(control[reg])].pop().unwrap_or_else(|| {
            controls.push(control[reg]);
            controls.len() as Register - 1
        });
        busy.push(Reverse((last, of[reg])));
    }
    let unset = unset.into_iter().map(|reg| (of[reg], kernel.registers[reg])).collect();
    Allocation { of, read: is_read(blocks, count), controls, unset }
}
