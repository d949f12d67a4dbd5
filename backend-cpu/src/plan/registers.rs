//! Which registers outlive a cut, and where they are kept meanwhile.

use warpsafe_core::ir::{
    BinaryOp, Kernel, Op, Reg, Type,
    analysis::{FlowGraph, Liveness},
};

use super::Graph;

/// The most instructions that are repeated in each piece to avoid saving one register.
const MAX_REMATERIALIZED: u32 = 8;

/// How a register's value gets to where it is read.
#[derive(Clone, Copy)]
pub(crate) enum Class<'k> {
    /// It is always written earlier in the same node.
    Temporary,
    /// It depends on the launch and the thread's place alone, so each piece computes it afresh.
    Rematerialized(&'k Op),
    /// It flows from node to node.
    Variable,
}

pub(crate) struct Registers<'k> {
    classes: Vec<Class<'k>>,
    /// For each cut, the variables that may be read after it.
    pub(crate) live: Vec<Vec<Reg>>,
    spills: Vec<usize>,
    /// The bytes that each spill array holds for a thread.
    pub(super) spill_sizes: Vec<u32>,
}

impl<'k> Registers<'k> {
    pub(super) fn new(kernel: &'k Kernel, graph: &Graph<'k>) -> Self {
        let count = kernel.registers.len();
        let mut liveness = Liveness::new(count, graph.nodes.len(), |node, visit| {
            graph.nodes[node].visit_registers(visit)
        });
        let class =
            |reg| if liveness.is_local(Reg(reg)) { Class::Temporary } else { Class::Variable };
        let mut registers = Self {
            classes: (0..count as u32).map(class).collect(),
            live: vec![Vec::new(); graph.cuts.len()],
            spills: vec![0; count],
            spill_sizes: Vec::new(),
        };
        registers.find_rematerialized(kernel, &liveness);
        if graph.is_cut() {
            registers.assign_spills(kernel, graph, &mut liveness);
        }
        registers
    }

    pub(crate) fn class(&self, reg: Reg) -> Class<'k> {
        self.classes[reg.0 as usize]
    }

    /// The spill array that holds a variable while it is live at a cut.
    pub(crate) fn spill(&self, reg: Reg) -> usize {
        self.spills[reg.0 as usize]
    }

    fn find_rematerialized(&mut self, kernel: &'k Kernel, liveness: &Liveness) {
        let mut costs = vec![u32::MAX; self.classes.len()];
        for op in kernel.insts().map(|inst| &inst.op).filter(|op| op.is_pure()) {
            let dst = op.results()[0].0 as usize;
            let mut cost: u32 = 1;
            op.visit_reads(|reg| cost = cost.saturating_add(costs[reg.0 as usize]));
            // Cranelift runs a division where it stands, even if only a rare path needs it.
            let divides = matches!(op, Op::Binary { op: BinaryOp::Div | BinaryOp::Rem, rhs, .. }
                if rhs.reg().is_some());
            if liveness.writes(op.results()[0]) == 1 && cost <= MAX_REMATERIALIZED && !divides {
                costs[dst] = cost;
                self.classes[dst] = Class::Rematerialized(op);
            }
        }
    }

    /// Finds the cuts at which each variable is live. Two of one size that share no cut may
    /// share a spill array.
    fn assign_spills(&mut self, kernel: &Kernel, graph: &Graph, liveness: &mut Liveness) {
        let flow =
            FlowGraph::new((0..graph.nodes.len()).map(|node| graph.successors(node)).collect());
        let mut cuts_at = vec![Vec::new(); flow.nodes()];
        for (index, cut) in graph.cuts.iter().enumerate().skip(1) {
            cuts_at[cut.entry].push(index);
        }

        // Each entry names the last register that it was true of, so none is ever cleared.
        let mut taken = vec![usize::MAX; self.classes.len()];
        for reg in 0..self.classes.len() {
            if !matches!(self.classes[reg], Class::Variable) {
                continue;
            }
            let live = liveness.live_in(Reg(reg as u32), &flow);
            let cuts: Vec<usize> = live.iter().flat_map(|&node| &cuts_at[node]).copied().collect();
            for &cut in &cuts {
                self.live[cut].iter().for_each(|other| taken[self.spills[other.0 as usize]] = reg);
            }
            cuts.iter().for_each(|&cut| self.live[cut].push(Reg(reg as u32)));
            if !cuts.is_empty() {
                let (size, count) = (spill_size(kernel.registers[reg]), self.spill_sizes.len());
                let free = (0..count).find(|&at| taken[at] != reg && self.spill_sizes[at] == size);
                self.spills[reg] = free.unwrap_or(count);
                self.spill_sizes.extend(free.is_none().then_some(size));
            }
        }
    }
}

/// A `Bool` waits as a mask of 32 equal bits, which is its form in a variable's vector.
pub(crate) fn spill_size(ty: Type) -> u32 {
    if ty == Type::Bool { 4 } else { ty.size() }
}
