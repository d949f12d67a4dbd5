//! Register allocation: packs the IR's thousands of short-lived registers into few, so that a
//! block's stay in cache.

use std::{cmp::Reverse, collections::BinaryHeap};

use warpsafe_core::ir::{Kernel, Operand, Terminator, Type};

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

#[derive(Clone, Default)]
struct Life {
    /// The first and last positions at which the register matters.
    span: Option<(usize, usize)>,
    /// The blocks that write it, in ascending order.
    writers: Vec<usize>,
    /// The blocks that read it before they write it.
    readers: Vec<usize>,
}

impl Life {
    fn cover(&mut self, position: usize) {
        let (first, last) = self.span.unwrap_or((position, position));
        self.span = Some((first.min(position), last.max(position)));
    }
}

/// A linear scan over the span in which each register is live.
pub(super) fn assign(kernel: &Kernel, control: &[bool]) -> Allocation {
    let mut lives = vec![Life::default(); kernel.registers.len()];
    let mut read = vec![false; lives.len()];
    let mut predecessors = vec![Vec::new(); kernel.blocks.len()];
    let mut extents = Vec::new();
    let mut position = 0;
    for (id, block) in kernel.blocks.iter().enumerate() {
        let mut note_read = |lives: &mut [Life], operand: &Operand, position| {
            let Some(reg) = operand.reg() else { return };
            read[reg.0 as usize] = true;
            let life = &mut lives[reg.0 as usize];
            life.cover(position);
            if life.writers.last() != Some(&id) {
                life.readers.push(id);
            }
        };
        let start = position;
        for inst in &block.insts {
            inst.op.visit_operands(|operand| note_read(&mut lives, operand, position));
            for reg in inst.op.results() {
                lives[reg.0 as usize].cover(position);
                lives[reg.0 as usize].writers.push(id);
            }
            position += 1;
        }
        if let Terminator::Branch { condition, .. } = &block.terminator {
            note_read(&mut lives, condition, position);
        }
        extents.push((start, position));
        position += 1;
        for successor in block.terminator.successors() {
            predecessors[successor.0 as usize].push(id);
        }
    }

    let mut visited = vec![usize::MAX; kernel.blocks.len()];
    let (mut spans, mut unset) = (Vec::new(), Vec::new());
    for (reg, life) in lives.iter_mut().enumerate() {
        while let Some(block) = life.readers.pop() {
            if std::mem::replace(&mut visited[block], reg) == reg {
                continue;
            }
            life.cover(extents[block].0);
            unset.extend((block == 0).then_some(reg));
            for &before in &predecessors[block] {
                life.cover(extents[before].1);
                if life.writers.binary_search(&before).is_err() {
                    life.readers.push(before);
                }
            }
        }
        spans.extend(life.span.map(|(first, last)| (first, last, reg)));
    }

    spans.sort_unstable();
    let (mut of, mut controls) = (vec![0; lives.len()], Vec::<bool>::new());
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
    Allocation { of, read, controls, unset }
}
