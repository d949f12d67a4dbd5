//! The edges between blocks, in both directions.

use smallvec::SmallVec;

use crate::Block;

/// A graph over the numbers of blocks, or of the parts that a backend has cut them into.
pub struct FlowGraph {
    successors: Vec<SmallVec<[usize; 2]>>,
    predecessors: Vec<SmallVec<[usize; 2]>>,
}

impl FlowGraph {
    /// The graph of some blocks.
    pub fn of(blocks: &[Block]) -> Self {
        let successors =
            |block: &Block| block.terminator.successors().iter().map(|to| to.0 as usize).collect();
        Self::new(blocks.iter().map(successors).collect())
    }

    /// The graph in which each node has these successors.
    pub fn new(successors: Vec<SmallVec<[usize; 2]>>) -> Self {
        let mut predecessors = vec![SmallVec::new(); successors.len()];
        for (from, next) in successors.iter().enumerate() {
            next.iter().for_each(|&to| predecessors[to].push(from));
        }
        Self { successors, predecessors }
    }

    /// The number of nodes.
    pub fn nodes(&self) -> usize {
        self.successors.len()
    }

    /// The end of each edge from a node.
    pub fn successors(&self, node: usize) -> &[usize] {
        &self.successors[node]
    }

    /// The start of each edge to a node, in ascending order.
    pub fn predecessors(&self, node: usize) -> &[usize] {
        &self.predecessors[node]
    }

    /// Whether an edge comes to it from itself or a later node. Every cycle has such a node.
    pub fn is_header(&self, node: usize) -> bool {
        self.predecessors[node].last().is_some_and(|&from| from >= node)
    }
}

/// The nodes that can be reached from `root`, each before its successors but for cycles. There are
/// `nodes` in all.
pub fn reverse_postorder(
    nodes: usize,
    root: usize,
    successors: impl Fn(usize) -> SmallVec<[usize; 2]>,
) -> Vec<usize> {
    let mut seen = vec![false; nodes];
    seen[root] = true;
    let (mut order, mut path) = (Vec::new(), vec![(root, successors(root))]);
    while let Some((node, rest)) = path.last_mut() {
        match rest.pop() {
            Some(next) if std::mem::replace(&mut seen[next], true) => {}
            Some(next) => path.push((next, successors(next))),
            None => {
                order.push(*node);
                path.pop();
            }
        }
    }
    order.reverse();
    order
}
