//! Finds the stretches of code whose checks can be [made at their start](super::preflight).

use std::collections::HashMap;

use warpsafe_core::ir::{
    BinaryOp, Kernel, Op, Operand, Reg, Terminator, UnaryOp,
    analysis::{Definitions, FlowGraph, Kinship, kinships},
};

/// Each check's index is computed early, and takes registers until its access. Of a family, two count.
const MOST_CHECKS: usize = 12;

/// A stretch is searched for no further than this many instructions.
const LONGEST_STRETCH: usize = 256;

/// Threads that skip an `if` pay for its checks too, so one with more instructions ends a stretch.
const LONGEST_IF: usize = 20;

/// A block, and an instruction in it or, just after the last, its terminator.
pub(super) type Position = (usize, usize);

/// Code with no loop, barrier, atomic or warp operation, which threads enter only at its start.
pub(super) struct Stretch {
    pub(super) start: Position,
    /// The last check.
    pub(super) end: Position,
    /// The checks, and the pure instructions that they and the branches before them need, in order.
    pub(super) early: Vec<Position>,
    /// Those of the checks that pass if the others do.
    pub(super) implied: Vec<Position>,
}

/// The stretches in which a check would hold up a load, in order.
pub(super) fn stretches(kernel: &Kernel, definitions: &Definitions) -> Vec<Stretch> {
    let (graph, kin) =
        (FlowGraph::of(&kernel.blocks), kinships(kernel, definitions).into_iter().collect());
    let (facts, mut found) = (Facts { kernel, definitions, graph, kin }, Vec::new());
    let mut at = (0, 0);
    while let Some(block) = kernel.blocks.get(at.0) {
        let check = block.insts[at.1..].iter().position(|it| matches!(it.op, Op::Check { .. }));
        let start = (at.0, check.map_or(block.insts.len(), |ahead| at.1 + ahead));
        let mut search = Search::new(&facts, start);
        let stop = search.walk();
        found.extend(search.stretch());
        // It stops at its start only at a terminator, since a first check is always known.
        at = if stop == start { (at.0 + 1, 0) } else { stop };
    }
    found
}

struct Facts<'a> {
    kernel: &'a Kernel,
    definitions: &'a Definitions,
    graph: FlowGraph,
    kin: HashMap<Position, Kinship>,
}

impl Facts<'_> {
    /// The block where all paths from the end of block `from` meet again, if little lies between.
    fn join(&self, from: usize) -> Option<usize> {
        let (mut furthest, mut size) = (from, 0);
        for id in from..self.graph.nodes() - 1 {
            let terminator = self.kernel.blocks[id].terminator;
            let (first, last) = (terminator.successors().into_iter().map(|to| to.0 as usize))
                .fold((usize::MAX, 0), |(first, last), to| (first.min(to), last.max(to)));
            furthest = furthest.max(last);
            let sources = self.graph.predecessors(id + 1);
            let is_entered_within =
                !sources.is_empty() && sources.iter().all(|source| (from..=id).contains(source));
            if terminator == Terminator::Exit || first <= id || !is_entered_within {
                break;
            }
            if furthest == id + 1 {
                return Some(furthest);
            }
            size += self.kernel.blocks[id + 1].insts.len() + 1;
            if size > LONGEST_IF {
                break;
            }
        }
        None
    }
}

/// A walk from the start of a possible stretch.
struct Search<'a> {
    facts: &'a Facts<'a>,
    start: Position,
    /// The registers written so far, and whether the new value can be computed at the start.
    written: HashMap<Reg, bool>,
    /// What has been passed that could be done at the start, with the branches.
    known: Vec<Position>,
    steps: usize,
    checks: usize,
    has_loaded: bool,
    /// The last check that came after a load.
    end: Option<Position>,
}

impl<'a> Search<'a> {
    fn new(facts: &'a Facts, start: Position) -> Self {
        let (written, known) = Default::default();
        Self { facts, start, written, known, steps: 0, checks: 0, has_loaded: false, end: None }
    }

    /// Goes as far as a stretch can, and says where another could start.
    fn walk(&mut self) -> Position {
        let mut at = self.start;
        loop {
            if let Err(stop) = self.instructions(at) {
                return stop;
            }
            let (end, terminator) = (self.end, (at.0, self.facts.kernel.blocks[at.0].insts.len()));
            let Some(join) = self.facts.join(at.0).filter(|&join| self.arms(at.0, join)) else {
                self.end = end;
                return terminator;
            };
            at = (join, 0);
        }
    }

    /// Passes from the end of block `from` to `join`, and says whether it got there.
    fn arms(&mut self, from: usize, join: usize) -> bool {
        self.terminator(from)
            && (from + 1..join).all(|id| self.instructions((id, 0)).is_ok() && self.terminator(id))
    }

    fn terminator(&mut self, id: usize) -> bool {
        let block = &self.facts.kernel.blocks[id];
        let Terminator::Branch { condition, .. } = &block.terminator else { return true };
        self.known.push((id, block.insts.len()));
        self.is_known(condition)
    }

    /// Passes the rest of a block's instructions, or gives the first that a stretch cannot hold.
    fn instructions(&mut self, (id, first): Position) -> Result<(), Position> {
        for (index, inst) in self.facts.kernel.blocks[id].insts.iter().enumerate().skip(first) {
            let (op, mut is_known) = (&inst.op, true);
            op.visit_operands(|operand| is_known &= self.is_known(operand));
            self.steps += 1;
            match op {
                _ if self.steps > LONGEST_STRETCH => return Err((id, index)),
                Op::Check { ok, .. } if self.is_known(ok) && self.checks < MOST_CHECKS => {
                    self.checks +=
                        usize::from(self.relatives((id, index), &self.known).count() < 2);
                    self.end = self.has_loaded.then_some((id, index));
                    is_known = true;
                }
                Op::Load { .. } => (self.has_loaded, is_known) = (true, false),
                Op::Store { .. } | Op::Prefetch { .. } => is_known = false,
                // These are slow, and a division may be undefined without its check.
                Op::Binary { op: BinaryOp::Div | BinaryOp::Rem, .. }
                | Op::Unary { op: UnaryOp::Sqrt, .. } => is_known = false,
                // Only a register with one write can be written early.
                _ if op.is_pure() => is_known &= self.facts.definitions.is_stable(op.results()[0]),
                _ => return Err((id, index)),
            }
            self.written.extend(op.results().iter().map(|&reg| (reg, is_known)));
            self.known.extend(is_known.then_some((id, index)));
        }
        Ok(())
    }

    /// The offsets of those of some checks that are of this one's family, less its own.
    fn relatives(&self, check: Position, among: &[Position]) -> impl Iterator<Item = i64> {
        let own = self.facts.kin.get(&check);
        among.iter().filter_map(move |at| {
            let (own, other) = (own?, self.facts.kin.get(at)?);
            (own.family == other.family).then(|| i64::from(other.offset) - i64::from(own.offset))
        })
    }

    fn is_known(&self, operand: &Operand) -> bool {
        operand.reg().is_none_or(|reg| self.written.get(&reg) != Some(&false))
    }

    fn stretch(self) -> Option<Stretch> {
        let (end, mut needed, mut early) = (self.end?, Vec::new(), Vec::new());
        let known = &self.known[..self.known.partition_point(|&at| at <= end)];
        let mut implied = known.to_vec();
        implied.retain(|&at| {
            [-1, 1].iter().all(|&side| self.relatives(at, known).any(|it| it.signum() == side))
        });
        for &(id, index) in known.iter().rev() {
            let block = &self.facts.kernel.blocks[id];
            match (block.insts.get(index).map(|inst| &inst.op), block.terminator) {
                (None, Terminator::Branch { condition, .. }) => needed.push(condition),
                (Some(Op::Check { ok, .. }), _) => {
                    needed.extend((!implied.contains(&(id, index))).then_some(*ok));
                    early.push((id, index));
                }
                (Some(op), _) if needed.contains(&op.results()[0].into()) => {
                    op.visit_operands(|&operand| needed.push(operand));
                    early.push((id, index));
                }
                _ => {}
            }
        }
        early.reverse();
        Some(Stretch { start: self.start, end, early, implied })
    }
}
