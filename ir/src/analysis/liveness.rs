//! Where each register holds a value that may still be read.

use super::FlowGraph;
use crate::Reg;

/// The nodes of a graph that write each register, and those that read it before they do.
pub struct Liveness {
    /// In ascending order.
    writers: Vec<Vec<usize>>,
    readers: Vec<Vec<usize>>,
    /// For each node, the last search that reached it, so that it need never be cleared.
    reached: Vec<usize>,
    searches: usize,
}

impl Liveness {
    /// `visit` gives a node's registers in order, each with whether it is written there.
    pub fn new(
        registers: usize,
        nodes: usize,
        visit: impl Fn(usize, &mut dyn FnMut(Reg, bool)),
    ) -> Self {
        let (mut writers, mut readers) = (vec![Vec::new(); registers], vec![Vec::new(); registers]);
        for node in 0..nodes {
            visit(node, &mut |Reg(reg), writes| {
                if writes {
                    writers[reg as usize].push(node);
                } else if writers[reg as usize].last() != Some(&node) {
                    readers[reg as usize].push(node);
                }
            });
        }
        Self { writers, readers, reached: vec![0; nodes], searches: 0 }
    }

    /// The number of instructions that write a register.
    pub fn writes(&self, reg: Reg) -> usize {
        self.writers[reg.0 as usize].len()
    }

    /// Whether each read of a register follows a write in the same node.
    pub fn is_local(&self, reg: Reg) -> bool {
        self.readers[reg.0 as usize].is_empty()
    }

    /// The nodes at whose start a register is live, in time about linear in their number.
    pub fn live_in(&mut self, reg: Reg, graph: &FlowGraph) -> Vec<usize> {
        self.searches += 1;
        let (writers, mut pending) =
            (&self.writers[reg.0 as usize], self.readers[reg.0 as usize].clone());
        let mut live = Vec::new();
        while let Some(node) = pending.pop() {
            if std::mem::replace(&mut self.reached[node], self.searches) != self.searches {
                live.push(node);
                let before = graph.predecessors(node).iter();
                pending.extend(before.filter(|from| writers.binary_search(from).is_err()));
            }
        }
        live
    }
}
