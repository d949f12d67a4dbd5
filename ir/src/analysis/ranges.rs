//! Bounds on the zero-extended bits of integers. None relies on a branch or a check, so each holds
//! for an instruction that runs early.

use super::Definitions;
use crate::{Axis, BinaryOp, Kernel, Op, Operand, Special, Type, UnaryOp};

/// The bound on an operand, given that on each register.
#[inline]
pub fn of_operand(operand: Operand, maxima: &[u64]) -> u64 {
    match operand {
        Operand::Reg(reg) => maxima[reg.0 as usize],
        Operand::Const(constant) => constant.bits,
    }
}

/// The bound on an instruction's result of type `ty`, given each register's type and bound.
#[inline]
pub fn of_result(op: &Op, ty: Type, registers: &[Type], maxima: &[u64]) -> u64 {
    use UnaryOp::{CountOnes, LeadingZeros, TrailingZeros};
    let of = |operand| of_operand(operand, maxima);
    let keeps_bits = |from: Type| !from.is_signed() && !from.is_float() && !ty.is_float();
    let max = match *op {
        Op::Move { src, .. } => Some(of(src)),
        Op::Cast { src, .. } if keeps_bits(src.ty(registers)) => Some(of(src)),
        Op::Select { yes, no, .. } => Some(of(yes).max(of(no))),
        Op::Unary { op: CountOnes | LeadingZeros | TrailingZeros, .. } => Some(ty.bits().into()),
        Op::Binary { op, lhs, rhs, .. } if ty.is_unsigned() => {
            let (a, b, count) = (of(lhs), of(rhs), rhs.bits().map(|it| it % u64::from(ty.bits())));
            match op {
                BinaryOp::Add => a.checked_add(b),
                BinaryOp::Sub => lhs.bits().filter(|&a| a >= b),
                BinaryOp::Mul => a.checked_mul(b),
                BinaryOp::Div => Some(a / rhs.bits().unwrap_or(1).max(1)),
                BinaryOp::Rem => Some(a.min(b.saturating_sub(1))),
                BinaryOp::Min | BinaryOp::And => Some(a.min(b)),
                BinaryOp::Max => Some(a.max(b)),
                BinaryOp::Or | BinaryOp::Xor => u64::MAX.checked_shr((a | b).leading_zeros()),
                BinaryOp::Shl => count.and_then(|count| a.checked_mul(1 << count)),
                BinaryOp::Shr => Some(a >> count.unwrap_or(0)),
            }
        }
        _ => None,
    };
    max.unwrap_or(u64::MAX).min(ty.mask())
}

/// The bound on each register wherever it is read, in a grid of at most so many blocks.
pub fn of_registers(kernel: &Kernel, definitions: &Definitions, grid: [u32; 3]) -> Vec<u64> {
    let mut maxima: Vec<_> = kernel.registers.iter().map(|ty| ty.mask()).collect();
    let along = |sizes: [u32; 3], axis: Axis| u64::from(sizes[axis as usize]);
    for op in kernel.insts().map(|inst| &inst.op) {
        let &[dst] = op.results() else { continue };
        maxima[dst.0 as usize] = match *op {
            _ if !definitions.is_stable(dst) => continue,
            Op::Special { which: Special::ThreadIndex(axis), .. } => {
                along(kernel.block_size, axis) - 1
            }
            Op::Special { which: Special::BlockIndex(axis) | Special::GridSize(axis), .. } => {
                along(grid, axis)
            }
            _ => of_result(op, kernel.type_of(dst.into()), &kernel.registers, &maxima),
        };
    }
    maxima
}
