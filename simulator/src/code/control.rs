//! Finds the registers and arrays whose contents can decide what a thread does next.
//!
//! The others, such as a running sum or a count of turns, cannot end a loop. So they are no part
//! of the state whose repetition proves a loop endless.

use warpsafe_core::ir::{Foreign, Kernel, Op, Operand, Terminator};

pub(super) struct Control {
    pub(super) registers: Vec<bool>,
    pub(super) arrays: Vec<bool>,
}

/// Follows values back from branches, checks, masks and addresses, taking arrays to be distinct.
pub(super) fn find(kernel: &Kernel) -> Control {
    // A node is a register, an array, or all that lanes hand to each other.
    let registers = kernel.registers.len();
    let exchanged = registers + kernel.arrays.len();
    let node = |operand: &Operand| operand.reg().map(|reg| reg.0 as usize);
    let mut sources = vec![Vec::new(); exchanged + 1];
    let mut pending = Vec::new();
    for block in &kernel.blocks {
        for op in block.insts.iter().map(|inst| &inst.op) {
            let (decisive, through) = match (op, op.foreign()) {
                (Op::Check { ok, .. }, _) => (Some(ok), None),
                (Op::WarpBarrier { mask }, _) => (Some(mask), None),
                (Op::Shuffle { mask, .. } | Op::Vote { mask, .. } | Op::Match { mask, .. }, _)
                | (_, Some(Foreign::WarpReduce { mask, .. })) => (Some(mask), Some(exchanged)),
                (_, Some(Foreign::Barrier { number, threads, count, .. })) => {
                    pending.extend(threads.as_ref().and_then(node));
                    (Some(number), count.map(|_| exchanged))
                }
                _ => op.address().map(|at| (&at.index, registers + at.array.0 as usize)).unzip(),
            };
            pending.extend(decisive.and_then(node));
            let results = op.results().iter().map(|reg| reg.0 as usize);
            results.clone().for_each(|result| sources[result].extend(through));
            for target in results.chain(through) {
                op.visit_operands(|operand| sources[target].extend(node(operand)));
            }
        }
        if let Terminator::Branch { condition, .. } = &block.terminator {
            pending.extend(node(condition));
        }
    }
    let mut controls = vec![false; sources.len()];
    while let Some(node) = pending.pop() {
        controls[node] = true;
        pending.append(&mut sources[node]);
    }
    Control {
        arrays: controls[registers..exchanged].into(),
        registers: controls[..registers].into(),
    }
}
