//! Where the lanes of a group may part, and where they meet again.
//!
//! In between, the group takes the blocks in their order, each with the lanes that have come to it.
//! After a loop's last block it goes back for as long as any lane waits at the header.

use std::collections::{BTreeMap, BTreeSet};

use super::{FlowGraph, Liveness, Shape, Shapes};
use crate::{Block, Kernel, Op, Reg, Terminator};

/// A longer region is none, since the time to find what its lanes keep grows with the square.
const MOST_BLOCKS: usize = 256;

/// What a group can do with a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fitness {
    /// Run it with any of its lanes.
    Masked,
    /// Run it with all of them.
    Whole,
    /// Nothing. It gives up if a lane comes there.
    Refused,
}

/// Adjacent blocks that are entered only from the block before them, and left only for the next.
pub struct Region {
    /// The block after it, unless its lanes exit.
    pub join: Option<usize>,
    /// The blocks that a lane can reach, in order.
    pub steps: Vec<Step>,
}

/// A block of a [`Region`].
pub struct Step {
    /// Which one.
    pub block: usize,
    /// Whether it is [`Fitness::Refused`].
    pub is_refused: bool,
    /// If it is a loop's header, the last block that jumps back to it.
    pub latch: Option<usize>,
    /// The registers that it writes, and whose old values the lanes that wait elsewhere may need.
    pub kept: Vec<Reg>,
}

impl Region {
    /// Every region, by the block before it. What their lanes keep becomes `Varying`.
    pub fn all(
        kernel: &Kernel,
        shapes: &mut Shapes,
        fitness: impl Fn(&Block) -> Fitness,
    ) -> BTreeMap<usize, Self> {
        let blocks = &kernel.blocks[..];
        let mut finder = Finder {
            blocks,
            graph: FlowGraph::of(blocks),
            fitness: blocks.iter().map(fitness).collect(),
            liveness: Liveness::new(kernel.registers.len(), blocks.len(), |id, visit| {
                blocks[id].visit_registers(visit)
            }),
            live_in: BTreeMap::new(),
        };
        loop {
            let spans = finder.spans(shapes).into_iter();
            let regions = spans.filter_map(|(head, end)| Some((head, finder.region(head, end)?)));
            let regions = BTreeMap::from_iter(regions);
            let steps = regions.values().flat_map(|region| &region.steps);
            if !shapes.vary(steps.flat_map(|step| step.kept.iter().copied())) {
                return regions;
            }
        }
    }
}

struct Finder<'k> {
    blocks: &'k [Block],
    graph: FlowGraph,
    fitness: Vec<Fitness>,
    liveness: Liveness,
    live_in: BTreeMap<Reg, BTreeSet<usize>>,
}

impl Finder<'_> {
    /// The blocks before and after each region. A branch to a refused block needs none.
    fn spans(&self, shapes: &Shapes) -> Vec<(usize, usize)> {
        let mut spans: Vec<(usize, usize)> = Vec::new();
        for (id, block) in self.blocks.iter().enumerate() {
            let mut sides = self.graph.successors(id).iter();
            if spans.last().is_none_or(|last| last.1 <= id)
                && block.condition().is_some_and(|reg| shapes.of(reg) == Shape::Varying)
                && sides.all(|&side| self.fitness[side] != Fitness::Refused)
                && let Some((mut head, end)) = enclose(self.blocks, &self.graph, id)
                && !self.fitness[head + 1..end].contains(&Fitness::Whole)
            {
                while let Some(inner) = spans.pop_if(|last| last.1 > head) {
                    head = head.min(inner.0);
                }
                spans.push((head, end));
            }
        }
        spans
    }

    /// Nothing if its loops overlap without nesting.
    fn region(&mut self, head: usize, end: usize) -> Option<Region> {
        let (mut reached, mut pending, mut edges) = (BTreeSet::new(), vec![head], Vec::new());
        while let Some(from) = pending.pop() {
            for &to in self.graph.successors(from) {
                edges.push((from, to));
                if to < end && reached.insert(to) && self.fitness[to] != Fitness::Refused {
                    pending.push(to);
                }
            }
        }
        edges.sort_unstable();
        let latches = BTreeMap::from_iter(edges.iter().filter(|e| e.1 <= e.0).map(|e| (e.1, e.0)));
        let overlaps = |(&header, &latch)| latches.range(header..=latch).any(|it| *it.1 > latch);
        if latches.iter().any(overlaps) {
            return None;
        }

        let mut step = |block: usize| {
            // Lanes wait where an earlier block has sent them, in this turn of a loop or a past one.
            let waits = |&&(from, to): &&(usize, usize)| {
                let mut around = latches.range(..=block).map(|it| *it.1).filter(|&it| it >= block);
                from < block && (block < to || to <= from && block <= latches[&to])
                    || around.any(|latch| from <= latch && latch < to)
            };
            let waiting = Vec::from_iter(edges.iter().filter(waits).map(|edge| edge.1));
            let is_refused = self.fitness[block] == Fitness::Refused;
            let insts = self.blocks[block].insts.iter().filter(|_| !is_refused);
            let mut kept = Vec::from_iter(insts.flat_map(|inst| inst.op.results()).copied());
            kept.retain(|&reg| {
                let find = || self.liveness.live_in(reg, &self.graph).into_iter().collect();
                let live_in = self.live_in.entry(reg).or_insert_with(find);
                waiting.iter().any(|block| live_in.contains(block))
            });
            Step { block, is_refused, latch: latches.get(&block).copied(), kept }
        };
        let steps = reached.into_iter().map(&mut step).collect();
        Some(Region { join: (end < self.blocks.len()).then_some(end), steps })
    }
}

/// The blocks before and after the shortest region that holds the branch at the end of a block.
pub(super) fn enclose(
    blocks: &[Block],
    graph: &FlowGraph,
    branch: usize,
) -> Option<(usize, usize)> {
    let mut span = (branch, branch + 1);
    while span.1 - span.0 <= MOST_BLOCKS {
        let (mut head, mut end) = span;
        for &to in (span.0..span.1).flat_map(|id| graph.successors(id)) {
            (head, end) = (head.min(to - 1), end.max(to));
        }
        for &from in (span.0 + 1..span.1).flat_map(|id| graph.predecessors(id)) {
            (head, end) = (head.min(from), end.max(from + 1));
        }
        if blocks[span.0..span.1].iter().any(exits) {
            end = blocks.len();
        }
        if std::mem::replace(&mut span, (head, end)) == span {
            return Some(span);
        }
    }
    None
}

/// No thread gets past a check that is sure to fail.
fn exits(block: &Block) -> bool {
    let fails = |op: &Op| matches!(op, Op::Check { ok, .. } if ok.bits() == Some(0));
    block.terminator == Terminator::Exit && !block.insts.iter().any(|inst| fails(&inst.op))
}
