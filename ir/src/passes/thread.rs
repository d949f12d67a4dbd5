//! Leads a jump past a block that only branches on what the jumping block has just written.
//!
//! `if a || b` is traced as a variable that two blocks write and a third tests. Afterwards each of
//! the two goes straight to where the test would have sent it. Every edge still goes forwards.

use super::new_register;
use crate::{Kernel, Op, Terminator, Type, analysis::FlowGraph};

pub(super) fn run(kernel: &mut Kernel) {
    let mut reads = vec![0; kernel.registers.len()];
    for block in &kernel.blocks {
        block.visit_registers(|reg, writes| reads[reg.0 as usize] += u32::from(!writes));
    }
    let graph = FlowGraph::of(&kernel.blocks);
    // A test that every entry can pass by is left with none, so its variable needs no value.
    let mut is_bypassed: Vec<bool> = (kernel.blocks.iter().enumerate())
        .map(|(id, test)| {
            let stays_forwards = test.terminator.successors().iter().all(|to| to.0 as usize > id);
            let owns_variable = test.condition().is_some_and(|reg| reads[reg.0 as usize] == 1);
            test.insts.is_empty() && owns_variable && stays_forwards && !graph.is_header(id)
        })
        .collect();
    for block in &kernel.blocks {
        let written = block.insts.last().filter(|inst| inst.op.is_pure());
        for to in block.terminator.successors() {
            is_bypassed[to.0 as usize] &= block.terminator == Terminator::Jump(to)
                && written.map(|inst| inst.op.results()[0])
                    == kernel.blocks[to.0 as usize].condition();
        }
    }
    for id in 0..kernel.blocks.len() {
        let Terminator::Jump(to) = kernel.blocks[id].terminator else { continue };
        let test = &kernel.blocks[to.0 as usize];
        let (true, Terminator::Branch { yes, no, .. }, site) =
            (is_bypassed[to.0 as usize], test.terminator, test.site)
        else {
            continue;
        };
        let block = &mut kernel.blocks[id];
        let Some(mut last) = block.insts.pop() else { continue };
        let condition = if let Op::Move { src, .. } = last.op {
            src
        } else {
            let own = new_register(&mut kernel.registers, Type::Bool);
            last.op.results_mut()[0] = own;
            block.insts.push(last);
            own.into()
        };
        (block.terminator, block.site) = (Terminator::Branch { condition, yes, no }, site);
    }
}
