//! Cuts a kernel into pieces, and finds how they nest.

use std::{iter::successors, ops::Range};

use warpsafe_core::ir::{
    Block, BlockId, Inst, Kernel, Op, Operand, Reg, Space, Terminator,
    analysis::{self, Dominators, FlowGraph, Liveness},
};

/// The reach of threads that may have ended, or gone back.
pub(super) const ANYWHERE: usize = usize::MAX;

/// What threads must wait for before a piece.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Gate {
    None,
    Barrier {
        counts: bool,
    },
    /// The lanes of this mask. Only threads that take turns can be apart here.
    Warp(Operand),
}

/// A part of a basic block. Threads wait only at its start, and end only at its end.
pub(super) struct Piece {
    pub(super) block: usize,
    pub(super) insts: Range<usize>,
    /// The number of its first instruction among all, from 1.
    pub(super) number: u32,
    pub(super) gate: Gate,
    /// Its targets are pieces.
    pub(super) terminator: Terminator,
    /// Whether every thread of the block must come to its place, whichever of them run it.
    pub(super) is_stop: bool,
    /// The end of the loop that it heads, if that is to be a loop of SPIR-V.
    pub(super) loop_end: Option<usize>,
    /// Whether that loop may wait for another thread.
    pub(super) waits: bool,
    /// If that loop has a stop: the registers that carry a value only within one of its turns.
    pub(super) fleeting: Vec<Reg>,
}

pub(super) struct Plan {
    pub(super) pieces: Vec<Piece>,
    pub(super) graph: FlowGraph,
    /// Whether threads may wait for each other in a loop, and so must take turns.
    pub(super) takes_turns: bool,
    /// The registers that carry a value into a piece.
    pub(super) lasting: Vec<Reg>,
    /// For each local array, the piece that zeroes it.
    pub(super) births: Vec<usize>,
}

fn gate(op: &Op) -> Gate {
    match *op {
        Op::BlockBarrier => Gate::Barrier { counts: false },
        Op::CountingBarrier { .. } => Gate::Barrier { counts: true },
        Op::WarpBarrier { mask }
        | Op::Shuffle { mask, .. }
        | Op::Vote { mask, .. }
        | Op::Match { mask, .. } => Gate::Warp(mask),
        _ => Gate::None,
    }
}

/// For each node that heads a loop, the end of that loop and of those that start in it.
fn loop_ends(graph: &FlowGraph) -> Vec<Option<usize>> {
    let mut ends = vec![None; graph.nodes()];
    for header in (0..graph.nodes()).rev().filter(|&node| graph.is_header(node)) {
        let end = graph.predecessors(header).iter().fold(0, |end, from| end.max(from + 1));
        ends[header] = ends[header..end].iter().flatten().copied().chain([end]).max();
    }
    ends
}

/// Whether each block heads a loop that may go on until another thread has written an atomic. A
/// library's loops wait only for other blocks, and only where those are sure to go on.
fn waiting_loops(kernel: &Kernel) -> Vec<bool> {
    let Kernel { blocks, registers, .. } = kernel;
    let listens = |inst: &&Inst| inst.op.reads_memory() && !matches!(inst.op, Op::Load { .. });
    let waits = |body: &[Block]| {
        let insts = || body.iter().flat_map(|block| &block.insts);
        if kernel.of_library || !insts().any(|inst| inst.op == Op::Poll) {
            return false;
        }
        // What an atomic gave may decide the loop through memory or another lane, so any use counts.
        let is_read = analysis::is_read(body, registers.len());
        insts().filter(listens).flat_map(|inst| inst.op.results()).any(|it| is_read[it.0 as usize])
    };
    let ends = loop_ends(&FlowGraph::of(blocks)).into_iter().enumerate();
    ends.map(|(header, end)| end.is_some_and(|end| waits(&blocks[header..end]))).collect()
}

fn cut(kernel: &Kernel, takes_turns: bool, waiting: &[bool]) -> Vec<Piece> {
    let (mut pieces, mut firsts, mut number) = (Vec::<Piece>::new(), Vec::new(), 1);
    for (id, block) in kernel.blocks.iter().enumerate() {
        firsts.push(BlockId(pieces.len() as u32));
        let piece = |start: usize, gate| Piece {
            block: id,
            insts: start..block.insts.len(),
            number: number + start as u32,
            gate,
            terminator: block.terminator,
            is_stop: gate != Gate::None || (start == 0 && waiting[id]),
            loop_end: None,
            waits: start == 0 && waiting[id],
            fleeting: Vec::new(),
        };
        let (mut open, mut has_checks) = (piece(0, Gate::None), false);
        for (index, Inst { op, .. }) in block.insts.iter().enumerate() {
            let gate = match gate(op) {
                // A fault is claimed at the end of its piece, before other lanes can stumble on it.
                Gate::Warp(_) if !takes_turns => has_checks.then_some(Gate::None),
                gate => Some(gate).filter(|&gate| gate != Gate::None),
            };
            if let Some(gate) = gate {
                open.insts.end = index;
                open.terminator = Terminator::Jump(BlockId(pieces.len() as u32 + 1));
                pieces.push(std::mem::replace(&mut open, piece(index, gate)));
                has_checks = false;
            }
            has_checks |= matches!(op, Op::Check { .. });
        }
        pieces.push(open);
        number += block.insts.len() as u32;
    }
    for piece in pieces.iter_mut().filter(|it| it.insts.end == kernel.blocks[it.block].insts.len())
    {
        piece.terminator.retarget(|to| firsts[to.0 as usize]);
    }
    pieces
}

/// For each local array, the last piece outside all loops that lies on every path to its accesses.
fn births(kernel: &Kernel, pieces: &[Piece], graph: &FlowGraph) -> Vec<usize> {
    let mut users = vec![Vec::new(); kernel.arrays.len()];
    for (number, piece) in pieces.iter().enumerate() {
        let insts = kernel.blocks[piece.block].insts[piece.insts.clone()].iter();
        (insts.filter_map(|inst| inst.op.address()))
            .filter(|&&at| kernel.space_of(at) == Space::Local)
            .for_each(|at| users[at.array.0 as usize].push(number));
    }
    let (ends, tree) = (loop_ends(graph), Dominators::new(graph));
    let outermost = successors(Some(0), |&at| Some(ends.get(at)?.unwrap_or(at + 1)));
    let plain = Vec::from_iter(outermost.filter(|&at| ends.get(at) == Some(&None)));
    let birth = |users: &Vec<usize>| {
        let (tree, first) = (tree.as_ref()?, users.first()?);
        let mut earlier = plain[..plain.partition_point(|at| at <= first)].iter().copied();
        earlier.rfind(|&at| users.iter().all(|&user| tree.dominates(at, user)))
    };
    users.iter().map(|users| birth(users).unwrap_or(0)).collect()
}

/// Gives each of these registers to the innermost loop with a stop in whose turns it lives, if there is one.
fn find_fleeting(pieces: &mut [Piece], graph: &FlowGraph, lasting: &[Reg], mut liveness: Liveness) {
    let loops = pieces.iter().enumerate().filter_map(|(header, it)| Some(header..it.loop_end?));
    let loops = Vec::from_iter(loops.filter(|own| {
        let mut entrances = own.clone().skip(1).flat_map(|at| graph.predecessors(at));
        pieces[own.clone()].iter().any(|it| it.is_stop) && entrances.all(|from| own.contains(from))
    }));
    for &reg in lasting.iter().filter(|_| !loops.is_empty()) {
        let live = liveness.live_in(reg, graph);
        let holds = |own: &&Range<usize>| live.iter().all(|&at| own.start < at && at < own.end);
        if let Some(own) = loops.iter().rfind(holds) {
            pieces[own.start].fleeting.push(reg);
        }
    }
}

impl Plan {
    pub(super) fn new(kernel: &Kernel) -> Self {
        let waiting = waiting_loops(kernel);
        let takes_turns = kernel.threads() > 1 && waiting.contains(&true);
        let waiting = if takes_turns { waiting } else { vec![false; waiting.len()] };
        let mut pieces = cut(kernel, takes_turns, &waiting);
        let next = |it: &Piece| it.terminator.successors().iter().map(|to| to.0 as usize).collect();
        let graph = FlowGraph::new(pieces.iter().map(next).collect());
        for (header, end) in loop_ends(&graph).into_iter().enumerate().rev() {
            // Where threads take turns, the loop around the whole kernel serves for this one.
            let is_open = end.is_some_and(|end| {
                takes_turns && pieces[header + 1..end].iter().any(|it| it.is_stop)
            });
            pieces[header].is_stop |= is_open;
            pieces[header].loop_end = end.filter(|_| !is_open);
        }

        let liveness = Liveness::new(kernel.registers.len(), pieces.len(), |node, visit| {
            let Piece { block, insts, terminator, .. } = &pieces[node];
            for inst in &kernel.blocks[*block].insts[insts.clone()] {
                inst.op.visit_registers(&mut *visit);
            }
            if let Terminator::Branch { condition: Operand::Reg(reg), .. } = *terminator {
                visit(reg, false);
            }
        });
        let registers = (0..kernel.registers.len() as u32).map(Reg);
        let lasting = Vec::from_iter(registers.filter(|&reg| !liveness.is_local(reg)));
        find_fleeting(&mut pieces, &graph, &lasting, liveness);
        let births = births(kernel, &pieces, &graph);
        Self { pieces, graph, takes_turns, lasting, births }
    }

    /// The end of a piece, or of the loop that it heads.
    pub(super) fn unit_end(&self, start: usize) -> usize {
        self.pieces[start].loop_end.unwrap_or(start + 1)
    }

    pub(super) fn has_stop(&self, range: Range<usize>) -> bool {
        self.pieces[range].iter().any(|piece| piece.is_stop)
    }

    /// How far, up to `limit`, the pieces from `start` on are entered through it alone.
    pub(super) fn region_end(&self, start: usize, limit: usize) -> usize {
        let mut end = self.unit_end(start);
        while end < limit
            && self.graph.predecessors(end).iter().all(|&from| from >= start)
            && !self.has_stop(end..self.unit_end(end))
        {
            end = self.unit_end(end);
        }
        end
    }

    /// The furthest piece at which a thread can be after these.
    pub(super) fn reach(&self, range: Range<usize>) -> usize {
        let after = |from: usize, to: usize| match &self.pieces[to] {
            _ if to > from => to,
            // The loop is over.
            Piece { loop_end: Some(end), waits: false, .. }
                if range.start <= to && *end <= range.end =>
            {
                0
            }
            _ => ANYWHERE,
        };
        let of_piece = |from| self.graph.successors(from).iter().map(|&to| after(from, to)).max();
        range.clone().map(|from| of_piece(from).unwrap_or(ANYWHERE)).max().unwrap_or(0)
    }
}
