//! The loops of a graph, in any layout.

use super::FlowGraph;

/// A [header](FlowGraph::is_header), and the nodes from which its back edges can be reached without
/// passing it.
pub struct Loop {
    /// The node that its back edges go to.
    pub header: usize,
    /// Its nodes, the header among them, in no order.
    pub nodes: Vec<usize>,
}

impl Loop {
    /// Every loop, in the order of their headers.
    pub fn all(graph: &FlowGraph) -> impl Iterator<Item = Self> {
        let mut member_of = vec![usize::MAX; graph.nodes()];
        (0..graph.nodes()).filter(|&node| graph.is_header(node)).map(move |header| {
            let latches = graph.predecessors(header).iter().filter(|&&from| from >= header);
            let (mut pending, mut nodes) = (Vec::from_iter(latches.copied()), vec![header]);
            member_of[header] = header;
            while let Some(node) = pending.pop() {
                if std::mem::replace(&mut member_of[node], header) != header {
                    nodes.push(node);
                    pending.extend(graph.predecessors(node));
                }
            }
            Self { header, nodes }
        })
    }
}
