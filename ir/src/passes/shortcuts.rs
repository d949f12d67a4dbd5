//! Leads a jump past the tests whose outcome the jumping block has decided.
//!
//! A function that returns `None` writes a tag and joins the path that has `Some`, after which its caller
//! tests the tag. Here it goes straight to where that test would have sent it. Every edge still goes
//! forwards, and no code is copied.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    BlockId, Kernel, Op, Operand, Reg, Terminator,
    analysis::{FlowGraph, Liveness},
    eval,
};

/// A jump passes by no more instructions and blocks than this, which keeps the time linear.
const LONGEST: usize = 48;

/// Takes them in an optimised kernel.
pub fn take_shortcuts(kernel: &mut Kernel) {
    let (graph, blocks) = (FlowGraph::of(&kernel.blocks), &kernel.blocks);
    let mut liveness = Liveness::new(kernel.registers.len(), blocks.len(), |id, visit| {
        blocks[id].visit_registers(visit)
    });
    let mut live_in = FxHashMap::<Reg, FxHashSet<usize>>::default();
    let mut is_live = |reg: Reg, id: usize| {
        live_in
            .entry(reg)
            .or_insert_with(|| liveness.live_in(reg, &graph).into_iter().collect())
            .contains(&id)
    };
    let found = Vec::from_iter(
        (0..blocks.len()).filter_map(|id| Some((id, shortcut(kernel, &graph, id, &mut is_live)?))),
    );
    for &(id, to) in &found {
        kernel.blocks[id].terminator = Terminator::Jump(to);
    }
    if !found.is_empty() {
        super::blocks::run(kernel);
        super::simplify(kernel);
        super::compact::run(kernel);
    }
}

/// The furthest block after a decided branch, at which nothing is live that was computed on the way.
fn shortcut(
    kernel: &Kernel,
    graph: &FlowGraph,
    from: usize,
    is_live: &mut impl FnMut(Reg, usize) -> bool,
) -> Option<BlockId> {
    let Terminator::Jump(mut next) = kernel.blocks[from].terminator else { return None };
    let mut known = FxHashMap::default();
    kernel.blocks[from].insts.iter().for_each(|inst| learn(kernel, &mut known, &inst.op));
    let (mut at, mut steps, mut written, mut furthest) = (from, 0, Vec::new(), None);
    while next.0 as usize > at && !graph.is_header(next.0 as usize) {
        at = next.0 as usize;
        let block = &kernel.blocks[at];
        steps += block.insts.len() + 1;
        if steps > LONGEST || !block.insts.iter().all(|inst| inst.op.is_pure()) {
            break;
        }
        for inst in &block.insts {
            learn(kernel, &mut known, &inst.op);
            written.extend(inst.op.results());
        }
        next = match (block.terminator, block.condition().and_then(|it| known.get(&it))) {
            (Terminator::Jump(to), _) => to,
            (Terminator::Branch { yes, no, .. }, Some(holds)) => {
                let to = if holds.bits() == Some(0) { no } else { yes };
                if to > next && !written.iter().any(|&reg| is_live(reg, to.0 as usize)) {
                    furthest = Some(to);
                }
                to
            }
            _ => break,
        };
    }
    furthest
}

/// Notes which registers hold constants after an instruction.
fn learn(kernel: &Kernel, known: &mut FxHashMap<Reg, Operand>, op: &Op) {
    let mut op = op.clone();
    op.visit_operands_mut(|it| {
        *it = it.reg().and_then(|reg| known.get(&reg).copied()).unwrap_or(*it)
    });
    let value = match (&op, op.results()) {
        (Op::Move { src, .. }, _) => Some(*src),
        (_, &[dst]) if op.is_pure() => {
            eval::fold(&op, kernel.type_of(dst.into()), |it| kernel.type_of(it))
        }
        _ => None,
    };
    for &dst in op.results() {
        match value.filter(|it| it.bits().is_some()) {
            Some(constant) => known.insert(dst, constant),
            None => known.remove(&dst),
        };
    }
}
