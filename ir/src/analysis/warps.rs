//! Proves that the lanes of a warp stay together, where [shapes](super::Shapes) only guess.

use super::{Definitions, FlowGraph, divergence::enclose, trailing_zeros};
use crate::{Axis, BinaryOp, Comparison, Kernel, Op, Operand, Special, Storage, WARP_SIZE};

/// After this many sweeps nothing is known, which keeps the time linear.
const PATIENCE: usize = 12;
const LANE_BITS: u32 = WARP_SIZE.ilog2();

/// How a register differs within a warp.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Spread {
    Same,
    /// The same multiple of a warp's size, plus the lane.
    Lane,
    Any,
}

/// What holds for the lanes of a warp, unless one has faulted.
pub(crate) struct WholeWarps {
    /// For each block, whether all are sure to run it together.
    pub(crate) is_whole: Vec<bool>,
    /// For each register, whether all have the same value.
    pub(crate) is_same: Vec<bool>,
}

pub(crate) fn whole_warps(kernel: &Kernel, lanes: u32) -> Option<WholeWarps> {
    let (graph, definitions) = (FlowGraph::of(&kernel.blocks), Definitions::new(kernel));
    let zeros = trailing_zeros(kernel, &definitions);
    let mut is_whole = vec![kernel.threads().is_multiple_of(WARP_SIZE); graph.nodes()];
    // Nothing stands for a register whose first write is still to come.
    let mut spreads = vec![None; kernel.registers.len()];
    for _ in 0..PATIENCE {
        let before = (spreads.clone(), is_whole.clone());
        for (id, block) in kernel.blocks.iter().enumerate() {
            for op in block.insts.iter().map(|inst| &inst.op) {
                // This looks at 32 lanes, and narrower warps among them vote apart.
                let is_split = lanes < WARP_SIZE && matches!(op, Op::Vote { .. });
                let own = if is_whole[id] && !is_split {
                    of_result(kernel, op, &spreads, &zeros)
                } else {
                    Spread::Any
                };
                for reg in op.results() {
                    let spread = &mut spreads[reg.0 as usize];
                    *spread =
                        Some(if spread.is_none_or(|it| it == own) { own } else { Spread::Any });
                }
            }
            let parts =
                block.condition().is_some_and(|it| spreads[it.0 as usize] != Some(Spread::Same));
            if parts && is_whole[id] {
                let (head, end) = enclose(&kernel.blocks, &graph, id)?;
                is_whole[head + 1..end].fill(false);
            }
        }
        if before.0 == spreads && before.1 == is_whole {
            let is_same = spreads.iter().map(|it| *it == Some(Spread::Same)).collect();
            return Some(WholeWarps { is_whole, is_same });
        }
    }
    None
}

fn of_result(kernel: &Kernel, op: &Op, spreads: &[Option<Spread>], zeros: &[u32]) -> Spread {
    use Spread::{Any, Lane, Same};
    let of = |it: Operand| it.reg().map_or(Same, |reg| spreads[reg.0 as usize].unwrap_or(Any));
    let is_multiple = |it: Operand| {
        let own = it.reg().map(|reg| zeros[reg.0 as usize]).or(it.bits().map(u64::trailing_zeros));
        of(it) == Same && own >= Some(LANE_BITS)
    };
    let are_same = op.operands().into_iter().all(|it| of(it) == Same);
    let has_rows = kernel.block_size[0].is_multiple_of(WARP_SIZE);
    match *op {
        Op::Special { which: Special::ThreadIndex(_), .. } if !has_rows => Any,
        Op::Special { which: Special::ThreadIndex(Axis::X), .. } => Lane,
        Op::Load { at, .. } => match kernel.array(at.array).storage {
            Storage::Global { read_only: true, .. } | Storage::Constant(_) if are_same => Same,
            _ => Any,
        },
        Op::Vote { mask, .. } if mask.bits() == Some(u32::MAX.into()) => Same,
        _ if are_same && op.is_pure() => Same,
        Op::Move { src, .. } => of(src),
        Op::Cast { dst, src } if kernel.type_of(dst.into()).is_integer() => of(src),
        Op::Binary { op, lhs, rhs, .. } => match (op, of(lhs), of(rhs)) {
            (BinaryOp::Add, Lane, _) if is_multiple(rhs) => Lane,
            (BinaryOp::Add, _, Lane) if is_multiple(lhs) => Lane,
            (BinaryOp::Shr, Lane, _)
                if rhs
                    .bits()
                    .is_some_and(|it| it as u32 % kernel.type_of(lhs).bits() >= LANE_BITS) =>
            {
                Same
            }
            _ => Any,
        },
        Op::Compare { op: Comparison::Lt | Comparison::Ge, lhs, rhs, .. }
            if of(lhs) == Lane && is_multiple(rhs) =>
        {
            Same
        }
        _ => Any,
    }
}
