//! Settles the tests that come before matrix instructions and asynchronous copies: that an address is
//! aligned, and that a whole warp is there.

use rustc_hash::FxHashSet;

use crate::{
    BinaryOp, CheckKind, Foreign, Kernel, Op, Operand, Reg, Type, VoteMode,
    analysis::{Definitions, FlowGraph, WholeWarps, trailing_zeros, whole_warps},
};

const ALL_LANES: Operand = Operand::constant(Type::U32, u64::MAX);

pub(super) fn run(kernel: &mut Kernel) {
    let has = |kernel: &Kernel, test: fn(&Op) -> bool| kernel.insts().any(|inst| test(&inst.op));
    if has(kernel, |op| is_native(op) || matches!(op.foreign(), Some(Foreign::AsyncStore { .. }))) {
        settle_alignment(kernel);
    }
    if has(kernel, |op| matches!(op, Op::Check { kind: CheckKind::WholeWarp, .. })) {
        settle_roll_calls(kernel, has(kernel, is_native));
    }
}

fn is_native(op: &Op) -> bool {
    matches!(op, Op::LoadMatrices { .. } | Op::MatrixProduct { .. })
}

/// Folds the low bits that are always zero, and then the votes on them.
fn settle_alignment(kernel: &mut Kernel) {
    let zeros = trailing_zeros(kernel, &Definitions::new(kernel));
    replace(kernel, |op| match *op {
        Op::Binary {
            op: BinaryOp::And, lhs: Operand::Reg(lhs), rhs: Operand::Const(mask), ..
        } => {
            let is_zero = mask.bits.checked_shr(zeros[lhs.0 as usize]).unwrap_or(0) == 0;
            is_zero.then_some(Operand::constant(mask.ty, 0))
        }
        _ => None,
    });
    replace(kernel, |op| match *op {
        Op::Vote {
            mode: VoteMode::All, mask: ALL_LANES, value: value @ Operand::Const(_), ..
        } => Some(value),
        _ => None,
    });
}

fn replace(kernel: &mut Kernel, known: impl Fn(&Op) -> Option<Operand>) {
    for inst in kernel.blocks.iter_mut().flat_map(|block| &mut block.insts) {
        if let Some(src) = known(&inst.op) {
            inst.op = Op::Move { dst: inst.op.results()[0], src };
        }
    }
    super::simplify(kernel);
}

/// The results of the *roll calls*. Each is a match of a number that no other place has, so it gives the
/// lanes that are there together, and a check of that follows.
fn roll_calls(kernel: &Kernel) -> FxHashSet<Reg> {
    let (mut found, mut last) = (FxHashSet::default(), None);
    for inst in kernel.insts() {
        match inst.op {
            Op::Match { dst, .. } => last = Some(dst),
            Op::Check { kind: CheckKind::WholeWarp, .. } => found.extend(last.take()),
            _ => {}
        }
    }
    found
}

/// Where lanes cannot part, a roll call is needed only if the code `may_miss` those that have faulted
/// since the last, and then a ballot will do. Plain code does no harm without them.
fn settle_roll_calls(kernel: &mut Kernel, may_miss: bool) {
    let Some(WholeWarps { is_whole, is_same }) = whole_warps(kernel) else { return };
    let (graph, definitions) = (FlowGraph::of(&kernel.blocks), Definitions::new(kernel));
    let stops_lanes = |id: usize, op: &Op| match op {
        Op::Check { kind: CheckKind::WholeWarp, .. } => false,
        Op::Check { ok, .. } => {
            may_miss && !(is_whole[id] && ok.reg().is_none_or(|it| is_same[it.0 as usize]))
        }
        _ => may_miss && *op == Op::Poll,
    };
    let stops = Vec::from_iter(
        kernel
            .blocks
            .iter()
            .enumerate()
            .map(|(id, block)| block.insts.iter().any(|inst| stops_lanes(id, &inst.op))),
    );
    let roll_calls = roll_calls(kernel);
    // The blocks with a roll call since the last instruction that could stop some lanes and not others.
    let mut called = vec![0];
    for (id, block) in kernel.blocks.iter_mut().enumerate() {
        if graph
            .predecessors(id)
            .iter()
            .any(|&latch| latch >= id && stops[id..=latch].contains(&true))
        {
            called.clear();
        }
        let mut is_called = false;
        for op in block.insts.iter_mut().map(|inst| &mut inst.op) {
            match *op {
                Op::Match { dst, mask: ALL_LANES, value: Operand::Const(_) }
                    if roll_calls.contains(&dst) =>
                {
                    let follows = |&earlier: &usize| definitions.dominates(earlier, id);
                    if is_called || (is_whole[id] && called.iter().any(follows)) {
                        *op = Op::Move { dst, src: ALL_LANES };
                        continue;
                    } else if is_whole[id] {
                        let value = Operand::constant(Type::Bool, 1);
                        *op = Op::Vote { dst, mode: VoteMode::Ballot, mask: ALL_LANES, value };
                    }
                    is_called = true;
                    called.push(id);
                }
                _ if stops_lanes(id, op) => (called, is_called) = (Vec::new(), false),
                _ => {}
            }
        }
    }
    super::simplify(kernel);
}
