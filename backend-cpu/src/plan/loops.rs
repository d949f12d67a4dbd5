//! A kernel's loops, and which of them may wait for another thread.

use warpsafe_core::ir::{Inst, Kernel, Op, Operand, Space, Terminator};

use super::graph::visit_reads;

/// Every cycle has an edge to an earlier or the same block, so this holds for any layout.
pub(super) struct Loops {
    /// The blocks that such an edge reaches, each with whether its loop may wait.
    pub(super) headers: Vec<(usize, bool)>,
    /// How many loops each block is in.
    pub(super) depths: Vec<u32>,
}

pub(super) fn find(kernel: &Kernel) -> Loops {
    let mut is_read = vec![false; kernel.registers.len()];
    let mut predecessors = vec![Vec::new(); kernel.blocks.len()];
    for (index, block) in kernel.blocks.iter().enumerate() {
        for inst in &block.insts {
            visit_reads(&inst.op, |reg| is_read[reg.0 as usize] = true);
        }
        if let Terminator::Branch { condition: Operand::Reg(reg), .. } = block.terminator {
            is_read[reg.0 as usize] = true;
        }
        for next in block.terminator.successors() {
            predecessors[next.0 as usize].push(index);
        }
    }
    let listens = |inst: &Inst| match inst.op {
        Op::AtomicLoad { dst, at, .. }
        | Op::AtomicUpdate { dst, at, .. }
        | Op::CompareExchange { dst, at, .. } => {
            let global = kernel.array(at.array).storage.space() == Space::Global;
            is_read[dst.0 as usize] && (global || kernel.threads() > 1)
        }
        Op::Sleep { .. } => true,
        _ => false,
    };
    let listens: Vec<bool> = kernel.blocks.iter().map(|b| b.insts.iter().any(listens)).collect();

    let mut member_of = vec![usize::MAX; kernel.blocks.len()];
    let mut depths = vec![0; kernel.blocks.len()];
    let loop_at = |header: usize| {
        let latches = predecessors[header].iter().filter(|&&from| from >= header);
        let mut pending: Vec<usize> = latches.copied().collect();
        pending.first()?;
        member_of[header] = header;
        depths[header] += 1;
        let mut waits = listens[header];
        while let Some(block) = pending.pop() {
            if std::mem::replace(&mut member_of[block], header) != header {
                depths[block] += 1;
                waits |= listens[block];
                pending.extend(&predecessors[block]);
            }
        }
        Some((header, waits))
    };
    let headers = (0..kernel.blocks.len()).filter_map(loop_at).collect();
    Loops { headers, depths }
}
