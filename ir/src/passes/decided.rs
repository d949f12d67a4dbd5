//! Folds the operations on unsigned integers that the bounds of their operands decide.
//!
//! A closure that looks at an element's neighbour clamps its index, as in `i.max(1) - 1`. In all unrolled
//! copies but the first, `i` is a sum with a constant and needs no clamp, so the loads are neighbours.

use crate::{
    BinaryOp, Comparison, Kernel, Op, Operand, Type, UnaryOp,
    analysis::{Definitions, ranges},
};

/// Returns whether anything was folded.
pub(super) fn run(kernel: &mut Kernel) -> bool {
    let definitions = Definitions::new(kernel);
    let maxima = ranges::of_registers(kernel, &definitions, [u32::MAX; 3]);
    let (mut minima, mut found) = (vec![0; maxima.len()], false);
    for inst in kernel.blocks.iter_mut().flat_map(|block| &mut block.insts) {
        let &[dst] = inst.op.results() else { continue };
        let ty = |operand: Operand| operand.ty(&kernel.registers);
        let [least, most] = [&minima, &maxima].map(|all| |it| ranges::of_operand(it, all));
        let result = match inst.op {
            Op::Unary { op: UnaryOp::CountOnes, src, .. } if most(src) <= 1 => Some(src),
            Op::Binary { op: BinaryOp::Max, lhs, rhs, .. } if ty(lhs).is_unsigned() => {
                (least(lhs) >= most(rhs)).then_some(lhs)
            }
            Op::Compare { op: op @ (Comparison::Eq | Comparison::Ne), lhs, rhs, .. }
                if !ty(lhs).is_float() =>
            {
                let holds = Operand::constant(Type::Bool, (op == Comparison::Ne).into());
                (least(lhs) > most(rhs)).then_some(holds)
            }
            _ => None,
        };
        if let Some(src) = result {
            (inst.op, found) = (Op::Move { dst, src }, true);
        }
        let own = ty(dst.into());
        let fits = |sum: Option<u64>| sum.is_some_and(|sum| sum <= own.mask());
        minima[dst.0 as usize] = match inst.op {
            _ if !own.is_unsigned() || !definitions.is_stable(dst) => 0,
            Op::Move { src, .. } => least(src),
            Op::Cast { src, .. } if ty(src).is_unsigned() && fits(Some(most(src))) => least(src),
            Op::Binary { op: BinaryOp::Add, lhs, rhs, .. }
                if fits(most(lhs).checked_add(most(rhs))) =>
            {
                least(lhs) + least(rhs)
            }
            _ => 0,
        };
    }
    found
}
