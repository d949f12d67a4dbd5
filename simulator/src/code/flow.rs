//! Which registers and arrays a value can come from, whatever path a thread takes.

use warpsafe_core::ir::{ArrayId, Foreign, Kernel, Op, Operand, SiteId, Terminator};

/// For each node, the nodes that flow into it.
pub(super) struct Graph(pub(super) Vec<Vec<usize>>);

impl Graph {
    /// The backward slice of some nodes.
    pub(super) fn slice(&self, roots: impl IntoIterator<Item = usize>) -> Vec<bool> {
        let (mut pending, mut inside) = (Vec::from_iter(roots), vec![false; self.0.len()]);
        while let Some(node) = pending.pop() {
            if !std::mem::replace(&mut inside[node], true) {
                pending.extend(&self.0[node]);
            }
        }
        inside
    }

    pub(super) fn reversed(&self) -> Self {
        let mut targets = vec![Vec::new(); self.0.len()];
        for (node, sources) in self.0.iter().enumerate() {
            sources.iter().for_each(|&source| targets[source].push(node));
        }
        Self(targets)
    }
}

/// The first nodes are the registers...
pub(super) fn node(operand: &Operand) -> Option<usize> {
    operand.reg().map(|reg| reg.0 as usize)
}

/// ...and the arrays follow.
pub(super) fn array_node(kernel: &Kernel, array: ArrayId) -> usize {
    kernel.registers.len() + array.0 as usize
}

/// The flow of data, taking arrays to be distinct, and the operands that decide what a thread does:
/// those of branches, checks, masks and addresses. The last node is all that lanes hand each other.
fn data_flow(kernel: &Kernel) -> (Graph, Vec<usize>) {
    let exchanged = kernel.registers.len() + kernel.arrays.len();
    let (mut sources, mut decisive) = (vec![Vec::new(); exchanged + 1], Vec::new());
    for block in &kernel.blocks {
        for op in block.insts.iter().map(|inst| &inst.op) {
            let (decides, through) = match (op, op.foreign()) {
                (Op::Check { ok, .. }, _) => (Some(ok), None),
                (Op::WarpBarrier { mask }, _) => (Some(mask), None),
                (Op::Shuffle { mask, .. } | Op::Vote { mask, .. } | Op::Match { mask, .. }, _)
                | (_, Some(Foreign::WarpReduce { mask, .. })) => (Some(mask), Some(exchanged)),
                (_, Some(Foreign::Barrier { number, threads, count, .. })) => {
                    decisive.extend(threads.as_ref().and_then(node));
                    (Some(number), count.map(|_| exchanged))
                }
                _ => op.address().map(|at| (&at.index, array_node(kernel, at.array))).unzip(),
            };
            decisive.extend(decides.and_then(node));
            let results = op.results().iter().map(|reg| reg.0 as usize);
            results.clone().for_each(|result| sources[result].extend(through));
            for target in results.chain(through) {
                op.visit_operands(|operand| sources[target].extend(node(operand)));
            }
        }
        if let Terminator::Branch { condition, .. } = &block.terminator {
            decisive.extend(node(condition));
        }
    }
    (Graph(sources), decisive)
}

/// For each register and then each array, whether control flow can depend on it.
///
/// The others, such as a running sum or a count of turns, cannot end a loop. So they are no part
/// of the state whose repetition proves a loop endless.
pub(super) fn control_slice(kernel: &Kernel) -> Vec<bool> {
    let (graph, decisive) = data_flow(kernel);
    graph.slice(decisive)
}

/// For each array, whether what is written at some sites can depend on it.
pub(crate) fn inputs_of_writes(kernel: &Kernel, sites: &[SiteId]) -> Vec<bool> {
    let mut written = Vec::new();
    for inst in kernel.insts().filter(|inst| sites.contains(&inst.site)) {
        let Some(at) = inst.op.address().filter(|_| inst.op.writes_memory()) else { continue };
        let mut operands = Vec::new();
        inst.op.visit_operands(|&operand| operands.push(operand));
        written.extend(operands.iter().skip_while(|&&it| it != at.index).skip(1).filter_map(node));
    }
    data_flow(kernel).0.slice(written)[kernel.registers.len()..][..kernel.arrays.len()].into()
}
