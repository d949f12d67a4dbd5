//! Finds how many low bits of each integer register are always zero.

use super::Definitions;
use crate::{BinaryOp, Kernel, Op, Operand, Reg};

/// After this many sweeps, variables are given up on, and the next sweep settles the rest.
const PATIENCE: usize = 8;

/// Starts from the hope that every register is 0 and lowers it, so loop counters keep their step.
pub(crate) fn trailing_zeros(kernel: &Kernel, definitions: &Definitions) -> Vec<u32> {
    let mut zeros = vec![64; kernel.registers.len()];
    let forget_unless = |zeros: &mut [u32], keep: &dyn Fn(Reg) -> bool| {
        (0..).zip(zeros).filter(|&(id, _)| !keep(Reg(id))).for_each(|(_, zeros)| *zeros = 0);
    };
    forget_unless(&mut zeros, &|reg| {
        definitions.is_written(reg) && kernel.type_of(reg.into()).is_integer()
    });
    if !(0..PATIENCE).any(|_| sweep(kernel, &mut zeros)) {
        forget_unless(&mut zeros, &|reg| definitions.is_stable(reg));
        sweep(kernel, &mut zeros);
    }
    zeros
}

/// Returns whether nothing changed.
fn sweep(kernel: &Kernel, zeros: &mut [u32]) -> bool {
    let mut settled = true;
    for op in kernel.insts().map(|inst| &inst.op) {
        for &Reg(reg) in op.results() {
            let found = of_result(kernel, op, zeros).min(zeros[reg as usize]);
            settled &= std::mem::replace(&mut zeros[reg as usize], found) == found;
        }
    }
    settled
}

fn of_result(kernel: &Kernel, op: &Op, zeros: &[u32]) -> u32 {
    use BinaryOp::*;
    let of = |operand| match operand {
        Operand::Reg(reg) => zeros[reg.0 as usize],
        Operand::Const(constant) if constant.ty.is_integer() => constant.bits.trailing_zeros(),
        Operand::Const(_) => 0,
    };
    match *op {
        Op::Move { src, .. } | Op::Cast { src, .. } => of(src),
        Op::Select { yes, no, .. } => of(yes).min(of(no)),
        Op::Binary { op, lhs, rhs, .. } => match (op, rhs) {
            (Add | Sub | Or | Xor | Min | Max, _) => of(lhs).min(of(rhs)),
            (And, _) => of(lhs).max(of(rhs)),
            (Mul, _) => of(lhs) + of(rhs),
            (Shl, Operand::Const(count)) => {
                of(lhs) + count.bits as u32 % kernel.type_of(lhs).bits()
            }
            (Shl, _) => of(lhs),
            (Div | Rem | Shr, _) => 0,
        },
        _ => 0,
    }
}
