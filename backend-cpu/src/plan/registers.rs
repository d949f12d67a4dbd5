//! Which registers outlive a cut, and where they are kept meanwhile.

use warpsafe_core::ir::{BinaryOp, Kernel, Op, Reg};

use super::{Graph, graph::visit_reads};

/// The most instructions that are repeated in each piece to avoid saving one register.
const MAX_RECIPE: u32 = 8;

/// How a register's value gets to where it is read.
#[derive(Clone, Copy)]
pub(crate) enum Class<'k> {
    /// It is always written earlier in the same node.
    Temporary,
    /// It depends on the launch and the thread's place alone, so each piece computes it afresh.
    Recipe(&'k Op),
    /// It flows from node to node.
    Variable,
}

pub(crate) struct Registers<'k> {
    classes: Vec<Class<'k>>,
    /// For each cut, the variables that may be read after it.
    pub(crate) live: Vec<Vec<Reg>>,
    slots: Vec<usize>,
    /// The bytes that each slot holds for a thread.
    pub(super) slot_sizes: Vec<u32>,
}

impl<'k> Registers<'k> {
    pub(super) fn new(kernel: &'k Kernel, graph: &Graph<'k>) -> Self {
        let count = kernel.registers.len();
        // The nodes that write each register, and those that read it before they do.
        let (mut writers, mut readers) = (vec![Vec::new(); count], vec![Vec::new(); count]);
        for (index, node) in graph.nodes.iter().enumerate() {
            node.visit_registers(|Reg(reg), writes| {
                if writes {
                    writers[reg as usize].push(index);
                } else if writers[reg as usize].last() != Some(&index) {
                    readers[reg as usize].push(index);
                }
            });
        }
        let class = |readers: &Vec<_>| match readers.is_empty() {
            true => Class::Temporary,
            false => Class::Variable,
        };
        let mut registers = Self {
            classes: readers.iter().map(class).collect(),
            live: vec![Vec::new(); graph.cuts.len()],
            slots: vec![0; count],
            slot_sizes: Vec::new(),
        };
        registers.find_recipes(kernel, &writers);
        if graph.is_cut() {
            registers.assign_slots(kernel, graph, &writers, readers);
        }
        registers
    }

    pub(crate) fn class(&self, reg: Reg) -> Class<'k> {
        self.classes[reg.0 as usize]
    }

    /// The slot that holds a variable while it is live at a cut.
    pub(crate) fn slot(&self, reg: Reg) -> usize {
        self.slots[reg.0 as usize]
    }

    fn find_recipes(&mut self, kernel: &'k Kernel, writers: &[Vec<usize>]) {
        let mut costs = vec![u32::MAX; writers.len()];
        for op in kernel.insts().map(|inst| &inst.op).filter(|op| op.is_pure()) {
            let dst = op.results()[0].0 as usize;
            let mut cost: u32 = 1;
            visit_reads(op, |reg| cost = cost.saturating_add(costs[reg.0 as usize]));
            // Cranelift runs a division where it stands, even if only a rare path needs it.
            let divides = matches!(op, Op::Binary { op: BinaryOp::Div | BinaryOp::Rem, rhs, .. }
                if rhs.reg().is_some());
            if writers[dst].len() == 1 && cost <= MAX_RECIPE && !divides {
                costs[dst] = cost;
                self.classes[dst] = Class::Recipe(op);
            }
        }
    }

    /// Finds the cuts at which each variable is live. Two of one size that share no cut may
    /// share a slot.
    fn assign_slots(
        &mut self,
        kernel: &Kernel,
        graph: &Graph,
        writers: &[Vec<usize>],
        readers: Vec<Vec<usize>>,
    ) {
        let nodes = graph.nodes.len();
        let (mut predecessors, mut cuts_at) = (vec![Vec::new(); nodes], vec![Vec::new(); nodes]);
        for node in 0..nodes {
            graph.successors(node).into_iter().for_each(|next| predecessors[next].push(node));
        }
        for (index, cut) in graph.cuts.iter().enumerate().skip(1) {
            cuts_at[cut.entry].push(index);
        }

        // Each entry names the last register that it was true of, so none is ever cleared.
        let (mut written, mut reached) = (vec![usize::MAX; nodes], vec![usize::MAX; nodes]);
        let mut taken = vec![usize::MAX; writers.len()];
        for (reg, mut pending) in readers.into_iter().enumerate() {
            if !matches!(self.classes[reg], Class::Variable) {
                continue;
            }
            writers[reg].iter().for_each(|&node| written[node] = reg);
            let mut cuts: Vec<usize> = Vec::new();
            while let Some(node) = pending.pop() {
                if std::mem::replace(&mut reached[node], reg) != reg {
                    cuts.extend(&cuts_at[node]);
                    pending.extend(predecessors[node].iter().filter(|&&from| written[from] != reg));
                }
            }
            for &cut in &cuts {
                self.live[cut].iter().for_each(|other| taken[self.slots[other.0 as usize]] = reg);
            }
            cuts.iter().for_each(|&cut| self.live[cut].push(Reg(reg as u32)));
            if !cuts.is_empty() {
                let (size, count) = (kernel.registers[reg].size(), self.slot_sizes.len());
                let free = (0..count).find(|&at| taken[at] != reg && self.slot_sizes[at] == size);
                self.slots[reg] = free.unwrap_or(count);
                self.slot_sizes.extend(free.is_none().then_some(size));
            }
        }
    }
}
