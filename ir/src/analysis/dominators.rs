//! Which blocks lie on every path to which.

use super::FlowGraph;

/// The dominator tree, numbered so that each subtree is a range.
pub struct Dominators {
    parent: Vec<usize>,
    start: Vec<usize>,
    size: Vec<usize>,
}

impl Dominators {
    /// Uses forward edges alone, which is exact if each other edge goes to a dominator. It is
    /// `None` if one does not, or if a block has no forward edge to it.
    pub fn new(graph: &FlowGraph) -> Option<Self> {
        let count = graph.nodes();
        let mut parent = vec![0; count];
        for block in 1..count {
            // Latest first, so that a chain of early exits is climbed once.
            let earlier = graph.predecessors(block).iter().rev().filter(|&&from| from < block);
            parent[block] = earlier.copied().reduce(|mut a, mut b| {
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
        let tree = Self { parent, start, size };
        let is_natural =
            |to| graph.predecessors(to).iter().all(|&from| from < to || tree.dominates(to, from));
        (0..count).all(is_natural).then_some(tree)
    }

    /// The last other block on every path to this one, which comes earlier. The entry is its own.
    pub fn parent(&self, block: usize) -> usize {
        self.parent[block]
    }

    /// Whether every path to block `b` enters block `a`.
    pub fn dominates(&self, a: usize, b: usize) -> bool {
        self.start[a] <= self.start[b] && self.start[b] < self.start[a] + self.size[a]
    }
}
