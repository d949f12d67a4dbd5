//! Which part of a piece a group of threads can run in step, and up to where it can give up.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use warpsafe_core::ir::{Kernel, Op, Space, Storage, analysis::reverse_postorder};

use super::{Class, End, Plan, Shape, Shapes, graph::Node};

/// The most lanes in a group.
pub(crate) const MAX_WIDTH: usize = 16;
/// The lanes of a vector of 32-bit numbers.
pub(super) const MIN_WIDTH: usize = 4;
/// A wider group shares its uniform work among more threads, but takes longer to compile and needs
/// more registers. These bound the varying instructions and variables, times the width.
const MAX_LANE_INSTS: usize = 4096;
const MAX_LANE_VARIABLES: usize = 96;

/// What a thread may have done since its piece began.
///
/// A group gives up by running the piece again, thread by thread. That repeats its stores, which no
/// thread can tell unless a store has replaced something that the piece had read.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Past {
    /// A bit for each set of arrays that may overlap.
    read: u64,
    pub(crate) is_final: bool,
}

impl Past {
    pub(crate) fn note(&mut self, kernel: &Kernel, op: &Op) {
        let Some(at) = op.address() else { return };
        let set = match kernel.array(at.array).storage {
            Storage::Global { read_only: true, .. } | Storage::Constant(_) => 0,
            Storage::Global { .. } => 1,
            _ => 2 << (at.array.0 % 63),
        };
        if op.reads_memory() {
            self.read |= set;
        }
        self.is_final |= op.writes_memory() && self.read & set != 0;
    }
}

/// A piece as groups run it.
pub(crate) struct Route<'a> {
    pub(crate) shapes: &'a Shapes<'a>,
    pub(crate) width: usize,
    /// The nodes that a group can reach, in reverse postorder.
    pub(crate) nodes: Vec<usize>,
    /// Those of them at whose start it gives up.
    pub(crate) refused: FxHashSet<usize>,
    /// At the start of each.
    pub(crate) pasts: FxHashMap<usize, Past>,
}

impl<'a> Route<'a> {
    /// Nothing if no group could get through the piece.
    pub(crate) fn new(plan: &'a Plan, cut: usize) -> Option<Self> {
        let (shapes, graph) = (plan.shapes.as_ref()?, &plan.graph);
        let mut refused = FxHashSet::default();
        refused.extend(graph.piece(cut).into_iter().filter(|&at| !fits(plan, &graph.nodes[at])));
        let mut route =
            Self { shapes, width: 0, nodes: Vec::new(), refused, pasts: FxHashMap::default() };
        route.nodes = reverse_postorder(graph.nodes.len(), graph.cuts[cut].entry, |at| {
            route.successors(plan, at)
        });
        route.taken(plan).find(|node| node.end.successors().is_empty())?;
        route.width = route.widest(plan)?;
        route.find_pasts(plan);
        Some(route)
    }

    pub(crate) fn successors(&self, plan: &Plan, node: usize) -> SmallVec<[usize; 2]> {
        match self.refused.contains(&node) {
            true => SmallVec::new(),
            false => plan.graph.nodes[node].end.successors(),
        }
    }

    /// The nodes that a group runs.
    pub(crate) fn taken<'p>(&self, plan: &'p Plan) -> impl Iterator<Item = &'p Node<'p>> {
        self.nodes.iter().filter(|at| !self.refused.contains(at)).map(|&at| &plan.graph.nodes[at])
    }

    fn widest(&self, plan: &Plan) -> Option<usize> {
        let (mut insts, mut variables) = (0, FxHashSet::default());
        for inst in self.taken(plan).flat_map(|node| node.insts) {
            insts += usize::from(inst.op.writes_memory());
            for &reg in inst.op.results().iter().filter(|&&r| self.shapes.of(r) == Shape::Varying) {
                insts += 1;
                if let Class::Variable = plan.registers.class(reg) {
                    variables.insert(reg);
                }
            }
        }
        let (row, threads) = (plan.kernel.block_size[0] as usize, plan.kernel.threads() as usize);
        [MAX_WIDTH, MAX_WIDTH / 2, MIN_WIDTH].into_iter().find(|&width| {
            (row.is_multiple_of(width) || (row == threads && row > width))
                && insts * width <= MAX_LANE_INSTS
                && (variables.len() * width <= MAX_LANE_VARIABLES || width == MIN_WIDTH)
        })
    }

    fn find_pasts(&mut self, plan: &Plan) {
        self.pasts = self.nodes.iter().map(|&node| (node, Past::default())).collect();
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &node in &self.nodes {
                let mut past = self.pasts[&node];
                plan.graph.nodes[node].insts.iter().for_each(|it| past.note(plan.kernel, &it.op));
                for next in self.successors(plan, node) {
                    let old = self.pasts[&next];
                    let new =
                        Past { read: old.read | past.read, is_final: old.is_final | past.is_final };
                    changed |= self.pasts.insert(next, new) != Some(new);
                }
            }
        }
    }
}

/// Threads that synchronise or have local arrays go one at a time.
fn fits(plan: &Plan, node: &Node) -> bool {
    let is_plain = |op: &Op| match *op {
        Op::Load { at, .. } | Op::Store { at, .. } => plan.kernel.space_of(at) != Space::Local,
        Op::Check { .. } | Op::Poll | Op::Prefetch { .. } => true,
        _ => op.is_pure(),
    };
    let ends_plainly = match node.end {
        End::Cut(_, Some(op)) => *op == Op::BlockBarrier,
        end => !matches!(end, End::Turn { .. }),
    };
    ends_plainly && node.receives.is_none() && node.insts.iter().all(|inst| is_plain(&inst.op))
}
