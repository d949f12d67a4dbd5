//! Finds the registers that are written before they are read, and those written in one place.

use super::{Dominators, FlowGraph, Loop};
use crate::{Kernel, Reg};

/// Where the writes of each register lie.
pub struct Definitions {
    /// `None` if the blocks are not in source order. No register is then known to be written.
    dominators: Option<Dominators>,
    writes: Vec<u32>,
    /// Whether the register's first write dominates all its reads.
    written: Vec<bool>,
}

impl Definitions {
    /// Those of a kernel.
    pub fn new(kernel: &Kernel) -> Self {
        let count = kernel.registers.len();
        let dominators = Dominators::new(&FlowGraph::of(&kernel.blocks));
        let written = vec![dominators.is_some(); count];
        let mut this = Self { dominators, writes: vec![0; count], written };
        let mut first_write = vec![None; count];
        for (id, block) in kernel.blocks.iter().enumerate() {
            block.visit_registers(|Reg(reg), writes| {
                let first = &mut first_write[reg as usize];
                if writes {
                    first.get_or_insert(id);
                    this.writes[reg as usize] += 1;
                } else if !first.is_some_and(|first| this.dominates(first, id)) {
                    this.written[reg as usize] = false;
                }
            });
        }
        this
    }

    /// Whether every read of the register is sure to follow a write.
    pub fn is_written(&self, reg: Reg) -> bool {
        self.written[reg.0 as usize]
    }

    /// Every register that a thread may read before it writes it, and some that it cannot: those
    /// whose first write does not dominate all their reads.
    pub fn unwritten(&self) -> impl Iterator<Item = Reg> {
        (0..self.written.len() as u32).map(Reg).filter(|&reg| !self.is_written(reg))
    }

    /// For each block, the [unwritten](Self::unwritten) registers that may get their first values there and no later:
    /// it lies on every path to them. A block other than the entry must be `allowed`, and in no loop.
    pub fn latest_starts(&self, kernel: &Kernel, allowed: impl Fn(usize) -> bool) -> Vec<Vec<Reg>> {
        let mut starts = vec![Vec::new(); kernel.blocks.len()];
        let Some(tree) = &self.dominators else {
            starts[0].extend(self.unwritten());
            return starts;
        };
        let mut is_looped = vec![false; starts.len()];
        for block in Loop::all(&FlowGraph::of(&kernel.blocks)).flat_map(|it| it.nodes) {
            is_looped[block] = true;
        }
        // The nearest block at or above each that will do, and the nearest above all uses of each register.
        let (mut fit, mut above) = (vec![0; starts.len()], vec![None; self.written.len()]);
        for (id, block) in kernel.blocks.iter().enumerate() {
            fit[id] = if allowed(id) && !is_looped[id] { id } else { fit[tree.parent(id)] };
            block.visit_registers(|reg, _| {
                let above = above[reg.0 as usize].get_or_insert(id);
                while !self.is_written(reg) && !tree.dominates(*above, id) {
                    *above = tree.parent(*above);
                }
            });
        }
        for reg in self.unwritten() {
            starts[above[reg.0 as usize].map_or(0, |block| fit[block])].push(reg);
        }
        starts
    }

    /// Whether the register has one write, which dominates its reads and precedes them in the code.
    ///
    /// If a stable `a` is computed from a stable `b`, then `b` still has that value wherever the
    /// write of `a` dominates: a path from a newer `b` that avoids `a` would deny the dominance.
    pub fn is_stable(&self, reg: Reg) -> bool {
        self.written[reg.0 as usize] && self.writes[reg.0 as usize] == 1
    }

    /// Whether every path to block `b` is known to enter block `a`.
    pub fn dominates(&self, a: usize, b: usize) -> bool {
        a == b || self.dominators.as_ref().is_some_and(|tree| tree.dominates(a, b))
    }
}
