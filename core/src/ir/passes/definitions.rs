//! Finds the registers that are written before they are read, and those written in one place.

use super::{condition, each_read};
use crate::ir::{Kernel, Reg};

pub(crate) struct Definitions {
    /// `None` if the blocks are not in source order. No register is then known to be written.
    dominators: Option<Dominators>,
    writes: Vec<u32>,
    /// Whether the register's first write dominates all its reads.
    written: Vec<bool>,
}

impl Definitions {
    pub(crate) fn new(kernel: &Kernel) -> Self {
        let count = kernel.registers.len();
        let dominators = Dominators::new(kernel);
        let written = vec![dominators.is_some(); count];
        let mut this = Self { dominators, writes: vec![0; count], written };
        let mut first_write = vec![0; count];
        for (id, block) in kernel.blocks.iter().enumerate() {
            for inst in &block.insts {
                each_read(&inst.op, |reg| this.read(reg, first_write[reg.0 as usize], id));
                for reg in inst.op.results() {
                    if this.writes[reg.0 as usize] == 0 {
                        first_write[reg.0 as usize] = id;
                    }
                    this.writes[reg.0 as usize] += 1;
                }
            }
            if let Some(reg) = condition(block) {
                this.read(reg, first_write[reg.0 as usize], id);
            }
        }
        this
    }

    fn read(&mut self, reg: Reg, first_write: usize, block: usize) {
        if self.writes[reg.0 as usize] == 0 || !self.dominates(first_write, block) {
            self.written[reg.0 as usize] = false;
        }
    }

    /// Whether every read of the register is sure to follow a write.
    pub(crate) fn is_written(&self, reg: Reg) -> bool {
        self.written[reg.0 as usize]
    }

    /// Whether the register has one write, which dominates its reads and precedes them in the code.
    ///
    /// If a stable `a` is computed from a stable `b`, then `b` still has that value wherever the
    /// write of `a` dominates: a path from a newer `b` that avoids `a` would deny the dominance.
    pub(super) fn is_stable(&self, reg: Reg) -> bool {
        self.written[reg.0 as usize] && self.writes[reg.0 as usize] == 1
    }

    /// Whether every path to block `b` is known to enter block `a`.
    pub(super) fn dominates(&self, a: usize, b: usize) -> bool {
        a == b || self.dominators.as_ref().is_some_and(|tree| tree.dominates(a, b))
    }
}

/// The dominator tree, numbered so that each subtree is a range.
struct Dominators {
    start: Vec<usize>,
    size: Vec<usize>,
}

impl Dominators {
    /// Uses forward edges alone, which is exact if each other edge goes to a dominator.
    fn new(kernel: &Kernel) -> Option<Self> {
        let count = kernel.blocks.len();
        let mut predecessors = vec![Vec::new(); count];
        let mut back_edges = Vec::new();
        for (from, block) in kernel.blocks.iter().enumerate() {
            for to in block.terminator.successors() {
                match to.0 as usize {
                    to if to > from => predecessors[to].push(from),
                    to => back_edges.push((from, to)),
                }
            }
        }
        let mut parent = vec![0; count];
        for block in 1..count {
            // Latest first, so that a chain of early exits is climbed once.
            parent[block] = predecessors[block].iter().rev().copied().reduce(|mut a, mut b| {
                while a != b {
                    (a, b) = (parent[a.max(b)], a.min(b));
                }
                a
            })?;
        }
        let mut size = vec![1; count];
        for block in (1..count).rev() {
            size[parent[block]] += size[block];
        }
        let (mut start, mut taken) = (vec![0; count], vec![1; count]);
        for block in 1..count {
            start[block] = start[parent[block]] + taken[parent[block]];
            taken[parent[block]] += size[block];
        }
        let tree = Self { start, size };
        back_edges.iter().all(|&(from, to)| tree.dominates(to, from)).then_some(tree)
    }

    fn dominates(&self, a: usize, b: usize) -> bool {
        self.start[a] <= self.start[b] && self.start[b] < self.start[a] + self.size[a]
    }
}
