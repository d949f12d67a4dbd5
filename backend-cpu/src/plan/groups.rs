//! Which part of a piece a group of threads can run in step, and up to where it can give up.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use warpsafe_core::ir::{
    Block, Inst, Kernel, Op, Reg, Space, Storage,
    analysis::{Fitness, Shapes, reverse_postorder},
};

use super::{Class, End, Plan, Region, Shape, Step, Wait, graph::Node};

/// The most lanes in a group.
pub(crate) const MAX_WIDTH: usize = 16;
/// The lanes of a vector of 32-bit numbers.
pub(super) const MIN_WIDTH: usize = 4;
/// A wider group shares its uniform work among more threads, but takes longer to compile and needs
/// more registers. These bound the varying instructions and variables, times the width.
const MAX_LANE_INSTS: usize = 8192;
const MAX_LANE_VARIABLES: usize = 96;

/// A kernel that gathers and has no more instructions than this runs in groups of half the width.
const MOST_BESIDE_GATHER: usize = 8;

/// The most updates of one piece that get a cut.
const MAX_UPDATES: usize = 16;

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
    /// Says whether this is an *update*: a store that may replace something that the piece has read.
    pub(crate) fn note(&mut self, kernel: &Kernel, op: &Op) -> bool {
        let Some(at) = op.address() else { return false };
        let set = match kernel.array(at.array).storage {
            Storage::Global { read_only: true, .. } | Storage::Constant(_) => 0,
            Storage::Global { .. } => 1,
            _ => 2 << (at.array.0 % 63),
        };
        if op.reads_memory() {
            self.read |= set;
        }
        let is_update = op.writes_memory() && self.read & set != 0;
        self.is_final |= is_update;
        is_update
    }
}

/// How a kernel's lanes are taken to differ, and where they may part.
pub(super) struct Outlook<'k> {
    shapes: Shapes<'k>,
    regions: BTreeMap<usize, Region>,
}

impl<'k> Outlook<'k> {
    pub(super) fn new(kernel: &'k Kernel, may_part: bool) -> Self {
        let mut shapes = Shapes::new(kernel, may_part);
        let fitness = |block: &Block| match &block.insts {
            insts if insts.iter().any(|inst| Wait::of(&inst.op).is_some()) => Fitness::Whole,
            insts if are_plain(kernel, insts) => Fitness::Masked,
            _ => Fitness::Refused,
        };
        let regions = may_part.then(|| Region::all(kernel, &mut shapes, fitness));
        Self { shapes, regions: regions.unwrap_or_default() }
    }
}

/// A piece as groups run it.
pub(crate) struct Route<'a> {
    plan: &'a Plan<'a>,
    regions: &'a BTreeMap<usize, Region>,
    pub(crate) shapes: &'a Shapes<'a>,
    pub(crate) width: usize,
    /// The nodes outside regions that a group can reach, in reverse postorder.
    pub(crate) nodes: Vec<usize>,
    /// At the start of each.
    pub(crate) pasts: FxHashMap<usize, Past>,
}

impl<'a> Route<'a> {
    /// The ways in which a group could get through the piece, the best first.
    pub(crate) fn all(plan: &'a Plan, cut: usize) -> impl Iterator<Item = Self> {
        plan.outlooks.iter().filter_map(move |Outlook { shapes, regions }| {
            let (graph, (nodes, pasts)) = (&plan.graph, Default::default());
            let mut route = Self { plan, regions, shapes, width: 0, nodes, pasts };
            route.nodes = reverse_postorder(graph.nodes.len(), graph.cuts[cut].entry, |at| {
                route.successors(at)
            });
            _ = route.taken().find(|&at| route.successors(at).is_empty())?;
            route.width = route.widest()?;
            route.find_pasts();
            Some(route)
        })
    }

    /// Whether a group gives up at the start of this node.
    pub(crate) fn refuses(&self, node: usize) -> bool {
        let Node { insts, end, .. } = self.plan.graph.nodes[node];
        matches!(end, End::Turn { .. } | End::Cut(_, Some(Op::Match { .. })))
            || !are_plain(self.plan.kernel, insts)
    }

    /// The region that takes the place of a node's end, and the block that the node ends.
    pub(crate) fn region_after(&self, node: usize) -> Option<(usize, &'a Region)> {
        let head = self.plan.graph.nodes[node].ends?;
        Some((head, self.regions.get(&head)?))
    }

    pub(crate) fn successors(&self, node: usize) -> SmallVec<[usize; 2]> {
        match self.region_after(node) {
            _ if self.refuses(node) => SmallVec::new(),
            Some((_, region)) => region.join.into_iter().collect(),
            None => self.plan.graph.nodes[node].end.successors(),
        }
    }

    /// Whether lanes may take different ways at the end of one of these blocks.
    pub(crate) fn parts_in(&self, blocks: &[Block]) -> bool {
        blocks.iter().filter_map(Block::condition).any(|reg| self.shapes.of(reg) == Shape::Varying)
    }

    /// Calls `visit` on each register that a group reads (`false`) or writes (`true`).
    pub(crate) fn visit_registers(&self, mut visit: impl FnMut(Reg, bool)) {
        for node in self.taken() {
            self.plan.graph.nodes[node].visit_registers(&mut visit);
            self.steps_after(node).for_each(|step| self.block(step).visit_registers(&mut visit));
        }
    }

    /// The instructions and the ends of nodes that a group runs.
    pub(crate) fn len(&self) -> usize {
        self.taken().map(|node| self.insts(node).count() + 1).sum()
    }

    /// The updates after which a group might have to give up, if cuts there would pay: they are few,
    /// and each is of adjacent numbers.
    pub(super) fn hindering_updates(&self) -> Vec<*const Inst> {
        let (kernel, mut found) = (self.plan.kernel, Vec::new());
        for node in self.taken() {
            let (insts, mut past) = (self.plan.graph.nodes[node].insts, self.pasts[&node]);
            for (at, inst) in insts.iter().enumerate() {
                if past.note(kernel, &inst.op) && self.may_give_up(node, at + 1) {
                    found.push(inst);
                }
            }
        }
        let is_row =
            |inst: &&Inst| match (&inst.op, inst.op.address().map(|at| self.shapes.of(at.index))) {
                (Op::Store { at, values }, Some(Shape::Linear(step))) => {
                    at.stride.wrapping_mul(step as u64) == kernel.type_of(values[0]).size().into()
                }
                _ => false,
            };
        let pays = found.len() <= MAX_UPDATES && found.iter().all(is_row);
        found.into_iter().filter(|_| pays).map(std::ptr::from_ref).collect()
    }

    /// Whether a check, a branch or a refused node may come after so many instructions of a node.
    fn may_give_up(&self, mut node: usize, mut passed: usize) -> bool {
        for _ in &self.nodes {
            let Node { insts, end, .. } = self.plan.graph.nodes[node];
            let checks =
                insts[passed..].iter().any(|it| matches!(it.op, Op::Check { .. } | Op::Poll));
            match end {
                _ if checks || self.refuses(node) || self.region_after(node).is_some() => break,
                End::Jump(to) => (node, passed) = (to, 0),
                End::Exit | End::Cut(..) => return false,
                End::Branch { .. } | End::Turn { .. } => break,
            }
        }
        true
    }

    fn taken(&self) -> impl Iterator<Item = usize> {
        self.nodes.iter().copied().filter(|&node| !self.refuses(node))
    }

    fn steps_after(&self, node: usize) -> impl Iterator<Item = &'a Step> + use<'a> {
        let steps = self.region_after(node).into_iter().flat_map(|(_, region)| &region.steps);
        steps.filter(|step| !step.is_refused)
    }

    fn block(&self, step: &Step) -> &'a Block {
        &self.plan.kernel.blocks[step.block]
    }

    /// Those of a node and of the region after it.
    fn insts(&self, node: usize) -> impl Iterator<Item = &'a Inst> {
        let masked = self.steps_after(node).flat_map(|step| &self.block(step).insts);
        self.plan.graph.nodes[node].insts.iter().chain(masked)
    }

    fn widest(&self) -> Option<usize> {
        let (kernel, mut insts, mut variables) = (self.plan.kernel, 0, FxHashSet::default());
        for inst in self.taken().flat_map(|node| self.insts(node)) {
            insts += usize::from(inst.op.writes_memory());
            for &reg in inst.op.results().iter().filter(|&&r| self.shapes.of(r) == Shape::Varying) {
                insts += 1;
                if let Class::Variable = self.plan.registers.class(reg) {
                    variables.insert(reg);
                }
            }
        }
        // All lanes wait for the one that stays longest in a loop. But to keep track of them costs
        // more than to spill their variables, and is done once for a group.
        let is_uneven = self.taken().flat_map(|node| self.steps_after(node)).any(|step| {
            step.latch.is_some_and(|latch| self.parts_in(&kernel.blocks[step.block..=latch]))
        });
        // Lanes that do little but load from places of their own are faster in small groups.
        let only_gathers = insts <= MOST_BESIDE_GATHER
            && self.taken().flat_map(|node| self.insts(node)).any(|inst| {
                matches!(inst.op, Op::Load { at, .. } if self.shapes.of(at.index) == Shape::Varying)
            });
        let is_halved = is_uneven || only_gathers;
        let (row, threads) = (kernel.block_size[0] as usize, kernel.threads() as usize);
        [MAX_WIDTH, MAX_WIDTH / 2, MIN_WIDTH].into_iter().skip(is_halved.into()).find(|&width| {
            (row.is_multiple_of(width) || (row == threads && row > width))
                && insts * width <= MAX_LANE_INSTS
                && (variables.len() * width <= MAX_LANE_VARIABLES
                    || width == MIN_WIDTH
                    || is_uneven)
        })
    }

    fn find_pasts(&mut self) {
        let mut pasts =
            FxHashMap::from_iter(self.nodes.iter().map(|&node| (node, Past::default())));
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for node in self.taken() {
                let mut past = pasts[&node];
                // A region may repeat its blocks.
                let again = self.steps_after(node).flat_map(|step| &self.block(step).insts);
                self.insts(node)
                    .chain(again)
                    .for_each(|it| _ = past.note(self.plan.kernel, &it.op));
                for next in self.successors(node) {
                    let old = pasts[&next];
                    let new =
                        Past { read: old.read | past.read, is_final: old.is_final | past.is_final };
                    changed |= pasts.insert(next, new) != Some(new);
                }
            }
        }
        self.pasts = pasts;
    }
}

/// Threads that have atomics, fences or local arrays go one at a time, as do those on a rare path.
fn are_plain(kernel: &Kernel, insts: &[Inst]) -> bool {
    insts.iter().all(|inst| match inst.op {
        Op::Load { at, .. } | Op::Store { at, .. } => kernel.space_of(at) != Space::Local,
        Op::Check { .. } | Op::Poll | Op::Prefetch { .. } => true,
        ref op => op.is_pure(),
    })
}
