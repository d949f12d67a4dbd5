//! Settles the tests that come before matrix instructions and asynchronous copies: that an address is
//! aligned, and that a whole warp is there.

use super::Expansion;
use crate::{
    BinaryOp, CheckKind, Comparison, Foreign, Inst, InstBuilder, Kernel, Op, Operand, Type,
    VoteMode,
    analysis::{Definitions, FlowGraph, WholeWarps, trailing_zeros, whole_warps},
};

const ALL_LANES: Operand = Operand::constant(Type::U32, u64::MAX);

pub(super) fn run(kernel: &mut Kernel) {
    let has = |kernel: &Kernel, test: fn(&Op) -> bool| kernel.insts().any(|inst| test(&inst.op));
    if has(kernel, |op| is_native(op) || matches!(op.foreign(), Some(Foreign::AsyncStore { .. }))) {
        settle_alignment(kernel);
    }
    if has(kernel, ends_roll_call) {
        drop_roll_calls(kernel);
    }
}

fn is_native(op: &Op) -> bool {
    matches!(op, Op::LoadMatrices { .. } | Op::MatrixProduct { .. })
}

fn ends_roll_call(op: &Op) -> bool {
    matches!(op, Op::Check { kind: CheckKind::WholeWarp, .. })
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

/// A *roll call* is a match of a number that no other place has, so it gives the lanes that are there
/// together, and a check of that follows. It is needless where lanes cannot have parted.
fn drop_roll_calls(kernel: &mut Kernel) {
    let is_whole =
        whole_warps(kernel, crate::WARP_SIZE).map(|warps| warps.is_whole).unwrap_or_default();
    for (id, block) in kernel.blocks.iter_mut().enumerate() {
        let mut are_together = is_whole.get(id) == Some(&true);
        for inst in &mut block.insts {
            are_together |= ends_roll_call(&inst.op);
            if let (true, Op::Match { dst, mask: ALL_LANES, value: Operand::Const(_) }) =
                (are_together, &inst.op)
            {
                inst.op = Op::Move { dst: *dst, src: ALL_LANES };
            }
        }
    }
    super::simplify(kernel);
}

/// Plain code does no harm without the lanes that have faulted, but a matrix instruction is undefined. So
/// each gets a ballot and a check, if a lane may have stopped since the last. No pass may add checks after this.
pub fn guard_matrices(kernel: &mut Kernel) {
    if !kernel.insts().any(|inst| is_native(&inst.op)) {
        return;
    }
    let (warps, graph, definitions) = (
        whole_warps(kernel, crate::WARP_SIZE),
        FlowGraph::of(&kernel.blocks),
        Definitions::new(kernel),
    );
    let stops_some = |id: usize, op: &Op| match (op, &warps) {
        _ if ends_roll_call(op) => false,
        (Op::Check { ok, .. }, Some(WholeWarps { is_whole, is_same })) => {
            !(is_whole[id] && ok.reg().is_none_or(|it| is_same[it.0 as usize]))
        }
        _ => matches!(op, Op::Check { .. } | Op::Poll),
    };
    let stops = Vec::from_iter(
        kernel
            .blocks
            .iter()
            .enumerate()
            .map(|(id, block)| block.insts.iter().any(|inst| stops_some(id, &inst.op))),
    );
    // The blocks that have had all lanes since the last instruction that could stop some.
    let (mut counted, mut code) = (vec![0], Expansion::new(&mut kernel.registers));
    for (id, block) in kernel.blocks.iter_mut().enumerate() {
        let mut latches = graph.predecessors(id).iter().filter(|&&from| from >= id);
        if latches.any(|&latch| stops[id..=latch].contains(&true)) {
            counted.clear();
        }
        for Inst { op, site } in std::mem::take(&mut block.insts) {
            if stops_some(id, &op) {
                counted.clear();
            } else if ends_roll_call(&op) {
                counted.push(id);
            } else if is_native(&op)
                && !counted.iter().rev().any(|&it| definitions.dominates(it, id))
            {
                let (mode, value) = (VoteMode::Ballot, Operand::constant(Type::Bool, 1));
                let present =
                    code.compute(Type::U32, |dst| Op::Vote { dst, mode, mask: ALL_LANES, value });
                let ok = code.compare(Comparison::Eq, present, ALL_LANES);
                let values = [code.cast(present, Type::U64), Operand::constant(Type::U64, 0)];
                code.emit(Op::Check { ok, kind: CheckKind::WholeWarp, values });
                counted.push(id);
            }
            code.emit(op);
            block.insts.extend(code.take(site));
        }
    }
}
