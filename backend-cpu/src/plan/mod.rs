//! What is decided about a kernel before any code is generated.

mod graph;
mod layout;
mod loops;
mod registers;

pub(crate) use graph::{Cut, End, Graph, Wait, WarpOp};
pub(crate) use layout::Layout;
pub(crate) use registers::{Class, Registers};
use warpsafe_core::ir::Kernel;

/// A kernel, cut into pieces.
pub(crate) struct Plan<'k> {
    pub(crate) kernel: &'k Kernel,
    pub(crate) graph: Graph<'k>,
    pub(crate) registers: Registers<'k>,
    pub(crate) layout: Layout,
}

impl<'k> Plan<'k> {
    pub(crate) fn new(kernel: &'k Kernel) -> Self {
        let graph = Graph::new(kernel);
        let registers = Registers::new(kernel, &graph);
        let layout = Layout::new(kernel, registers.slot_count, graph.is_cut());
        Self { kernel, graph, registers, layout }
    }
}
