//! What is decided about a kernel before any code is generated.

mod graph;
mod groups;
mod layout;
mod loops;
mod registers;

pub(crate) use graph::{Cut, End, Graph, Wait, WarpOp};
pub(crate) use groups::{MAX_WIDTH, Past, Route};
pub(crate) use layout::Layout;
pub(crate) use registers::{Class, Registers};
use warpsafe_core::ir::Kernel;
pub(crate) use warpsafe_core::ir::analysis::{Shape, Shapes};

/// A kernel, cut into pieces.
pub(crate) struct Plan<'k> {
    pub(crate) kernel: &'k Kernel,
    pub(crate) graph: Graph<'k>,
    pub(crate) registers: Registers<'k>,
    pub(crate) layout: Layout,
    /// Nothing if a row of the block is too short for a group.
    shapes: Option<Shapes<'k>>,
}

impl<'k> Plan<'k> {
    pub(crate) fn new(kernel: &'k Kernel) -> Self {
        let graph = Graph::new(kernel);
        let registers = Registers::new(kernel, &graph);
        let layout = Layout::new(kernel, &registers.spill_sizes, graph.is_cut());
        let shapes = Self::has_groups(kernel).then(|| Shapes::new(kernel));
        Self { kernel, graph, registers, layout, shapes }
    }

    pub(crate) fn has_groups(kernel: &Kernel) -> bool {
        kernel.block_size[0] as usize >= groups::MIN_WIDTH
    }
}
