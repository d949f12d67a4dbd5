//! What is decided about a kernel before any code is generated.

mod graph;
mod groups;
mod layout;
mod loops;
mod registers;

pub(crate) use graph::{Cut, End, Graph, Wait, WarpOp};
use groups::Outlook;
pub(crate) use groups::{MAX_WIDTH, Past, Route};
pub(crate) use layout::Layout;
pub(crate) use registers::{Class, Registers, spill_size};
pub(crate) use warpsafe_core::ir::analysis::{Region, Shape, Step};
use warpsafe_core::ir::{Inst, Kernel};

/// A kernel, cut into pieces.
pub(crate) struct Plan<'k> {
    pub(crate) kernel: &'k Kernel,
    pub(crate) graph: Graph<'k>,
    pub(crate) registers: Registers<'k>,
    pub(crate) layout: Layout,
    /// What groups may assume, the best first. It is empty if a row of the block is too short for one.
    outlooks: Vec<Outlook<'k>>,
}

impl<'k> Plan<'k> {
    pub(crate) fn new(kernel: &'k Kernel) -> Self {
        let may_part = [true, false].into_iter().filter(|_| Self::has_groups(kernel));
        let outlooks = may_part.map(|may_part| Outlook::new(kernel, may_part)).collect();
        let plan = Self::with_cuts_after(&[], kernel, outlooks);
        let routes = (0..plan.graph.cuts.len()).filter_map(|cut| Route::all(&plan, cut).next());
        match Vec::from_iter(routes.flat_map(|route| route.hindering_updates())) {
            updates if updates.is_empty() => plan,
            updates => Self::with_cuts_after(&updates, kernel, plan.outlooks),
        }
    }

    fn with_cuts_after(
        updates: &[*const Inst],
        kernel: &'k Kernel,
        outlooks: Vec<Outlook<'k>>,
    ) -> Self {
        let graph = Graph::new(kernel, updates);
        let registers = Registers::new(kernel, &graph);
        let layout = Layout::new(kernel, &registers.spill_sizes, graph.is_cut());
        Self { kernel, graph, registers, layout, outlooks }
    }

    pub(crate) fn has_groups(kernel: &Kernel) -> bool {
        kernel.block_size[0] as usize >= groups::MIN_WIDTH
    }
}
