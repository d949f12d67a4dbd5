//! The control-flow graph, split wherever a thread may have to let the others run.

use smallvec::{SmallVec, smallvec};
use warpsafe_core::ir::{
    BlockId, Inst, Kernel, Op, Operand, Reg, ShuffleMode, SiteId, Terminator, VoteMode,
    analysis::reverse_postorder,
};

use super::loops::{self, Loops};
use crate::abi::EXITED;

/// How many pieces may hold a copy of one node before they are joined there.
const MAX_COPIES: usize = 8;
/// The same before a loop. It is lower, so that a join lands outside the loop.
const MAX_COPIES_OF_LOOP: usize = 4;

/// Warp operations meet when this and their masks are equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WarpOp {
    Barrier,
    Shuffle(ShuffleMode),
    Vote(VoteMode),
    Match,
}

/// What a thread waits for at a cut.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Wait {
    /// Nothing: the kernel's start, a join, or the place after an update.
    Nothing,
    /// Its next turn, in a loop that may depend on another thread.
    Turn,
    Block,
    Warp(WarpOp),
}

impl Wait {
    pub(super) fn of(op: &Op) -> Option<Self> {
        Some(match *op {
            Op::BlockBarrier => Self::Block,
            Op::WarpBarrier { .. } => Self::Warp(WarpOp::Barrier),
            Op::Shuffle { mode, .. } => Self::Warp(WarpOp::Shuffle(mode)),
            Op::Vote { mode, .. } => Self::Warp(WarpOp::Vote(mode)),
            Op::Match { .. } => Self::Warp(WarpOp::Match),
            _ => return None,
        })
    }
}

/// The start of a piece.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cut {
    pub(crate) wait: Wait,
    pub(crate) site: SiteId,
    /// The node at which a thread resumes.
    pub(crate) entry: usize,
    /// The state that every thread has after the piece, if it is always one. The code does not store it.
    pub(crate) then: Option<u32>,
}

/// How a node ends.
#[derive(Clone, Copy)]
pub(crate) enum End<'k> {
    Jump(usize),
    Branch {
        condition: Operand,
        yes: usize,
        no: usize,
        no_leaves_loop: bool,
    },
    Exit,
    /// Stops at a cut, for this barrier or warp operation if there is one.
    Cut(usize, Option<&'k Op>),
    /// The back edge of a loop that may wait for another thread. Now and then the thread gives
    /// way: at the cut, or to another OS thread if there is none.
    Turn {
        to: usize,
        cut: Option<usize>,
    },
}

impl End<'_> {
    /// The nodes that can come next in the same piece.
    pub(crate) fn successors(&self) -> SmallVec<[usize; 2]> {
        match *self {
            Self::Jump(to) | Self::Turn { to, .. } => smallvec![to],
            Self::Branch { yes, no, .. } => smallvec![yes, no],
            Self::Exit | Self::Cut(..) => SmallVec::new(),
        }
    }
}

/// Instructions with no cut between them.
#[derive(Clone, Copy)]
pub(crate) struct Node<'k> {
    /// Gets the result of the warp operation before this node.
    pub(crate) receives: Option<Reg>,
    pub(crate) insts: &'k [Inst],
    pub(crate) end: End<'k>,
    /// The block whose terminator is its end, if one is.
    pub(super) ends: Option<usize>,
    max_copies: usize,
}

impl<'k> Node<'k> {
    fn empty(end: End<'k>) -> Self {
        Self { receives: None, insts: &[], end, ends: None, max_copies: MAX_COPIES }
    }

    /// Calls `visit` on each register that is read (`false`) or written (`true`), in order.
    pub(crate) fn visit_registers(&self, mut visit: impl FnMut(Reg, bool)) {
        self.receives.into_iter().for_each(|reg| visit(reg, true));
        self.insts.iter().for_each(|inst| inst.op.visit_registers(&mut visit));
        match self.end {
            End::Branch { condition: Operand::Reg(reg), .. } => visit(reg, false),
            End::Cut(_, Some(op)) => op.visit_reads(|reg| visit(reg, false)),
            _ => {}
        }
    }
}

/// A kernel's nodes and cuts. The first cut is the kernel's start.
pub(crate) struct Graph<'k> {
    pub(crate) nodes: Vec<Node<'k>>,
    pub(crate) cuts: Vec<Cut>,
    /// Whether a block may wait for one that has not started.
    pub(crate) awaits_blocks: bool,
}

impl<'k> Graph<'k> {
    /// It also has a cut after each of the `updates`.
    pub(super) fn new(kernel: &'k Kernel, updates: &[*const Inst]) -> Self {
        let start = Cut { wait: Wait::Nothing, site: kernel.blocks[0].site, entry: 0, then: None };
        let nodes = vec![Node::empty(End::Exit); kernel.blocks.len()];
        let Loops { headers, depths, awaits_blocks } = loops::find(kernel);
        let mut graph = Self { nodes, cuts: vec![start], awaits_blocks };
        let alone = kernel.threads() == 1;

        // Block `b` is entered at node `b`. A loop's header starts at a node of its own, `first`,
        // and back edges go to `again`.
        let mut first: Vec<usize> = (0..kernel.blocks.len()).collect();
        let mut again = first.clone();

        for (header, waits) in headers {
            let to = graph.add(Node { max_copies: usize::MAX, ..Node::empty(End::Exit) });
            graph.nodes[header].end = End::Jump(to);
            graph.nodes[header].max_copies = MAX_COPIES_OF_LOOP;
            (first[header], again[header]) = (to, to);
            if waits {
                let site = kernel.blocks[header].site;
                let cut = (!alone || awaits_blocks).then(|| graph.cut(Wait::Turn, site, to));
                again[header] = graph.add(Node::empty(End::Turn { to, cut }));
            }
        }

        for (index, block) in kernel.blocks.iter().enumerate() {
            let (mut node, mut from) = (first[index], 0);
            for (at, inst) in block.insts.iter().enumerate() {
                let (wait, op, end) = match Wait::of(&inst.op) {
                    Some(wait) if !alone => (wait, Some(&inst.op), at),
                    None if updates.contains(&std::ptr::from_ref(inst)) => {
                        (Wait::Nothing, None, at + 1)
                    }
                    _ => continue,
                };
                let receives = inst.op.results().first().copied();
                let next = graph.add(Node { receives, ..Node::empty(End::Exit) });
                graph.nodes[node].insts = &block.insts[from..end];
                graph.nodes[node].end = End::Cut(graph.cut(wait, inst.site, next), op);
                (node, from) = (next, at + 1);
            }
            let target = |BlockId(to)| match to as usize {
                to if to <= index => again[to],
                to => to,
            };
            graph.nodes[node].insts = &block.insts[from..];
            graph.nodes[node].ends = Some(index);
            graph.nodes[node].end = match block.terminator {
                Terminator::Jump(to) => End::Jump(target(to)),
                Terminator::Branch { condition, yes, no } => {
                    let no_leaves_loop = depths[no.0 as usize] < depths[index];
                    End::Branch { condition, yes: target(yes), no: target(no), no_leaves_loop }
                }
                Terminator::Exit => End::Exit,
            };
        }
        graph.join_copies();
        for cut in 0..graph.cuts.len() {
            graph.cuts[cut].then = graph.only_end(cut);
        }
        graph
    }

    /// Whether threads take turns. If not, each runs to its end before the next starts.
    pub(crate) fn is_cut(&self) -> bool {
        self.cuts.len() > 1
    }

    /// The nodes of the piece that starts at a cut, in reverse postorder.
    pub(crate) fn piece(&self, cut: usize) -> Vec<usize> {
        reverse_postorder(self.nodes.len(), self.cuts[cut].entry, |node| {
            self.nodes[node].end.successors()
        })
    }

    /// The nodes that a thread can run next, in this piece or another.
    pub(super) fn successors(&self, node: usize) -> SmallVec<[usize; 2]> {
        match self.nodes[node].end {
            End::Cut(cut, _) => smallvec![self.cuts[cut].entry],
            end => end.successors(),
        }
    }

    fn only_end(&self, cut: usize) -> Option<u32> {
        let mut ends = self.piece(cut).into_iter().filter_map(|node| match self.nodes[node].end {
            End::Exit => Some(Some(EXITED)),
            End::Cut(cut, _) => Some(Some(cut as u32)),
            // A report of a deadlock looks for the threads that wait here.
            End::Turn { cut: Some(_), .. } => Some(None),
            _ => None,
        });
        let first = ends.next()?;
        first.filter(|_| ends.all(|end| end == first))
    }

    fn add(&mut self, node: Node<'k>) -> usize {
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    fn cut(&mut self, wait: Wait, site: SiteId, entry: usize) -> usize {
        self.cuts.push(Cut { wait, site, entry, then: None });
        self.cuts.len() - 1
    }

    /// Each piece has its own copy of what it can reach, so a run of conditional cuts would make
    /// the code grow with its square. An extra cut where many copies meet keeps it linear.
    fn join_copies(&mut self) {
        let mut pieces = vec![Vec::new(); self.nodes.len()];
        for (index, cut) in self.cuts.iter().enumerate() {
            pieces[cut.entry].push(index);
        }
        for index in reverse_postorder(self.nodes.len(), 0, |node| self.successors(node)) {
            let node = self.nodes[index];
            let mut here = std::mem::take(&mut pieces[index]);
            here.sort_unstable();
            here.dedup();
            if here.len() > node.max_copies {
                let entry = self.add(node);
                let join = self.cut(Wait::Nothing, self.cuts[0].site, entry);
                self.nodes[index] = Node::empty(End::Cut(join, None));
                here = vec![join];
            }
            node.end.successors().into_iter().for_each(|next| pieces[next].extend(&here));
        }
    }
}
