//! Finds the reads by which the threads of a CUDA kernel wait for each other.
//!
//! `volatile` synchronises only on a word that is *polled*: one whose value decides the exit of a
//! loop, or guards an acquiring fence. A loop of compare-and-swap polls its word too, and corrects
//! whatever the plain load before it gave, so that load is only a *guess*.

use rustc_hash::{FxHashMap, FxHashSet};
use warpsafe_core::ir::{
    ArrayId, Comparison, Inst, Kernel, Language, Op, Reg, SiteId, Space, Terminator,
    analysis::FlowGraph,
};

use super::{
    flow::{Graph, array_node, node},
    is_atomic,
};

#[derive(Default)]
pub(super) struct Polling {
    /// By site, so that a first turn which nvcc has peeled off its loop counts too.
    polls: FxHashSet<(SiteId, ArrayId)>,
    /// The arrays that have a loop of compare-and-swap.
    swapped: FxHashSet<ArrayId>,
    /// For each register, whether such a loop expects it, and whether it comes from such a loop.
    expected: Vec<bool>,
    found: Vec<bool>,
    /// The loads whose values are stored before such a loop could correct them.
    stored: FxHashSet<Reg>,
    /// For each register, whether it decides the exit of a loop.
    exits: Vec<bool>,
}

/// A branch that is no assertion.
struct Branch {
    block: usize,
    /// The blocks between this one and `join` run only on one of its sides.
    join: usize,
    leaves_loop: bool,
}

fn is_acquire(op: &Op) -> bool {
    matches!(op, Op::Fence { order, .. } if order.acquires())
}

fn is_atomic_read(op: &Op) -> bool {
    is_atomic(op) && !op.results().is_empty()
}

/// For each block, the first and the last block of the innermost loop that holds it.
fn innermost_loops(graph: &FlowGraph) -> Vec<Option<(usize, usize)>> {
    let mut open: Vec<(usize, usize)> = Vec::new();
    let innermost = |id| {
        open.retain(|around| around.1 >= id);
        open.extend(
            graph.predecessors(id).last().filter(|_| graph.is_header(id)).map(|&latch| (id, latch)),
        );
        open.last().copied()
    };
    (0..graph.nodes()).map(innermost).collect()
}

/// For each block, the nearest later one with the same atomic read: the next turn of an unrolled loop.
fn next_turns(kernel: &Kernel) -> Vec<usize> {
    let (mut next, mut later) = (vec![usize::MAX; kernel.blocks.len()], FxHashMap::default());
    for (id, block) in kernel.blocks.iter().enumerate().rev() {
        for Inst { op, site } in block.insts.iter().filter(|it| is_atomic_read(&it.op)) {
            let copy = later.insert((site, op.address()), id).filter(|&it| it > id);
            next[id] = next[id].min(copy.unwrap_or(usize::MAX));
        }
    }
    next
}

fn branches(kernel: &Kernel, graph: &FlowGraph, loops: &[Option<(usize, usize)>]) -> Vec<Branch> {
    let (count, next) = (kernel.blocks.len(), next_turns(kernel));
    // For each block: whether it can only fail, and the first block that all other paths come to.
    let (mut fails, mut joins, mut found) = (vec![false; count], vec![count; count], Vec::new());
    for (id, block) in kernel.blocks.iter().enumerate().rev() {
        let is_failure =
            |inst: &Inst| matches!(inst.op, Op::Check { ok, .. } if ok.bits() == Some(0));
        fails[id] = block.insts.iter().any(is_failure)
            || matches!(block.terminator, Terminator::Jump(to) if fails[to.0 as usize]);
        let sides = Vec::from_iter(graph.successors(id).iter().copied().filter(|&to| !fails[to]));
        let ahead = sides.iter().map(|&to| if to > id { to } else { id + 1 });
        let (mut one, mut other) = (ahead.clone().min(), ahead.max());
        while let (Some(low), Some(high)) = (one.min(other), one.max(other))
            && low < high
        {
            (one, other) = (Some(joins[low]), Some(high));
        }
        joins[id] = one.unwrap_or(count);
        if sides.len() == 2 {
            let leaves = |(first, last)| sides.iter().any(|to| !(first..=last).contains(to));
            // One condition may well read a word twice.
            let skips_turns = next.get(next[id]).is_some_and(|&third| third < joins[id]);
            let leaves_loop = skips_turns || loops[id].is_some_and(leaves);
            found.push(Branch { block: id, join: joins[id], leaves_loop });
        }
    }
    found.reverse();
    found
}

/// The flow of values through registers and through plain shared and local memory. A branch is a
/// node too, after the arrays. Within a loop it flows into what its sides hand on, such as a flag
/// that ends the loop.
fn value_flow(kernel: &Kernel, loops: &[Option<(usize, usize)>], branches: &[Branch]) -> Graph {
    let first_branch = kernel.registers.len() + kernel.arrays.len();
    let mut sources = vec![Vec::new(); first_branch + branches.len()];
    let mut readers = vec![(usize::MAX, 0); kernel.registers.len()];
    for (id, block) in kernel.blocks.iter().enumerate() {
        block.visit_registers(|reg, writes| {
            let (first, last) = &mut readers[reg.0 as usize];
            if !writes {
                (*first, *last) = (id.min(*first), id);
            }
        });
    }
    let (mut open, mut next) = (Vec::<usize>::new(), 0);
    for (id, block) in kernel.blocks.iter().enumerate() {
        while open.pop_if(|&mut it| branches[it].join <= id).is_some() {}
        let decider = open.last().copied();
        let decider = decider.filter(|&it| loops[id].is_some_and(|at| at.0 <= branches[it].block));
        for Inst { op, .. } in &block.insts {
            let array = op.address().map(|at| at.array);
            if array.is_some_and(|it| {
                is_atomic(op) || kernel.array(it).storage.space() == Space::Global
            }) {
                continue;
            }
            let array = array.map(|it| array_node(kernel, it));
            let results = op.results().iter().map(|reg| reg.0 as usize);
            for target in results.chain(array.filter(|_| op.writes_memory())) {
                match (op, array) {
                    (Op::Store { values, .. }, _) => {
                        sources[target].extend(values.iter().filter_map(node));
                    }
                    (_, Some(array)) => sources[target].push(array),
                    _ => op.visit_operands(|operand| sources[target].extend(node(operand))),
                }
                let is_handed_on = |&it: &usize| {
                    let Branch { block, join, .. } = branches[it];
                    readers.get(target).is_none_or(|&(first, last)| first <= block || last >= join)
                };
                sources[target].extend(decider.filter(is_handed_on).map(|it| first_branch + it));
            }
        }
        if let Terminator::Branch { condition, .. } = &block.terminator
            && branches.get(next).is_some_and(|branch| branch.block == id)
        {
            let outer = decider.map(|it| first_branch + it);
            sources[first_branch + next].extend(node(condition).into_iter().chain(outer));
            open.push(next);
            next += 1;
        }
    }
    Graph(sources)
}

fn gives(op: &Op, slice: &[bool]) -> bool {
    op.results().iter().any(|reg| slice.get(reg.0 as usize) == Some(&true))
}

impl Polling {
    pub(super) fn new(kernel: &Kernel) -> Self {
        if kernel.language != Language::Cuda || !kernel.insts().any(|it| is_atomic_read(&it.op)) {
            return Self::default();
        }
        let graph = FlowGraph::of(&kernel.blocks);
        let loops = innermost_loops(&graph);
        let branches = branches(kernel, &graph, &loops);
        let flow = value_flow(kernel, &loops, &branches);
        let slice_of = |wanted: &dyn Fn(&Branch) -> bool| {
            let nodes = (flow.0.len() - branches.len()..).zip(&branches);
            flow.slice(nodes.filter(|it| wanted(it.1)).map(|it| it.0))
        };
        let exits = slice_of(&|branch| branch.leaves_loop);

        // How many of the blocks before each one wait or acquire.
        let mut waiting = vec![0];
        for block in &kernel.blocks {
            let waits = |op: &Op| is_acquire(op) || is_atomic_read(op) && gives(op, &exits);
            let waits = block.insts.iter().any(|inst| waits(&inst.op));
            waiting.push(waiting[waiting.len() - 1] + usize::from(waits));
        }
        let guards = slice_of(&|it| it.leaves_loop || waiting[it.join] > waiting[it.block + 1]);
        let tested = slice_of(&|_| true);

        let (mut this, mut expected, mut found) = (Self::default(), Vec::new(), Vec::new());
        // A read may also be tested after its fence.
        let mut before_fence = false;
        for block in kernel.blocks.iter().rev() {
            before_fence &= matches!(block.terminator, Terminator::Jump(_));
            let mut stored = FxHashSet::default();
            for Inst { op, site } in block.insts.iter().rev() {
                before_fence |= is_acquire(op);
                let is_stored = op.results().iter().filter(|&it| stored.remove(it)).count() > 0;
                let Some(at) = op.address() else {
                    op.visit_reads(|reg| stored.extend(is_stored.then_some(reg)));
                    continue;
                };
                if is_atomic(op) && gives(op, if before_fence { &tested } else { &guards }) {
                    this.polls.insert((*site, at.array));
                }
                let is_local = kernel.array(at.array).storage.space() == Space::Local;
                match op {
                    Op::Store { values, .. } if !is_local => {
                        stored.extend(values.iter().filter_map(|it| it.reg()))
                    }
                    Op::Load { dsts, .. } if is_stored => this.stored.extend(dsts),
                    _ => {}
                }
                before_fence &= is_local || !op.writes_memory();
                if let Op::CompareExchange { dst, expected: guess, .. } = op
                    && let Some(guess) = node(guess).filter(|_| gives(op, &exits))
                {
                    this.swapped.insert(at.array);
                    expected.push(guess);
                    found.push(dst.0 as usize);
                }
            }
        }
        Self { expected: flow.slice(expected), found: flow.reversed().slice(found), exits, ..this }
    }

    pub(super) fn polls(&self, site: SiteId, array: ArrayId) -> bool {
        self.polls.contains(&(site, array))
    }

    pub(super) fn is_guess(&self, op: &Op) -> bool {
        matches!(op, Op::Load { at, .. } if self.swapped.contains(&at.array))
            && gives(op, &self.expected)
            && !self.stored.contains(&op.results()[0])
    }

    /// Whether an instruction is the compare-and-swap of such a loop, or the test of its success.
    pub(super) fn retries(&self, op: &Op) -> bool {
        let is_in = |slice: &[bool], it| node(it).is_some_and(|it| slice.get(it) == Some(&true));
        gives(op, &self.exits)
            && match op {
                Op::CompareExchange { expected, .. } => is_in(&self.expected, expected),
                Op::Compare { op: Comparison::Eq | Comparison::Ne, lhs, rhs, .. } => {
                    let pair = |a, b| is_in(&self.found, a) && is_in(&self.expected, b);
                    pair(lhs, rhs) || pair(rhs, lhs)
                }
                _ => false,
            }
    }
}
