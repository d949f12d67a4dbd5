//! Divides unsigned integers by a constant with a multiplication (Granlund and Montgomery, 1994). nvcc does
//! that before it writes PTX, and ptxas would make a whole division.

use warpsafe_core::ir::{BinaryOp, Op, Operand, Type};

use super::{Emitter, narrow::WORD, registers::Class};

impl Emitter<'_> {
    /// Translates an instruction if it is such a division or remainder in a user's kernel, and says whether
    /// it has.
    pub(super) fn divided(&mut self, op: &Op) -> bool {
        let Op::Binary {
            dst,
            op: op @ (BinaryOp::Div | BinaryOp::Rem),
            lhs,
            rhs: Operand::Const(divisor),
        } = *op
        else {
            return false;
        };
        let ((ty, dst), divisor) = (self.result(dst), divisor.bits);
        if self.kernel.of_library || !ty.is_unsigned() || divisor < 2 || lhs.reg().is_none() {
            return false;
        }
        let is_cut = ty == Type::U64 && self.bounds.of(lhs).max(divisor) <= WORD;
        let (class, bits) =
            if ty == Type::U64 && !is_cut { (Class::Double, 64) } else { (Class::Word, 32) };
        let number = if is_cut { self.word(lhs) } else { self.value(lhs) };
        let log = (divisor - 1).ilog2() + 1;
        let factor =
            ((((1_u128 << log) - u128::from(divisor)) << bits) / u128::from(divisor) + 1) as i64;
        let mut step = |opcode: &str, operands: std::fmt::Arguments<'_>| {
            self.compute(class, format_args!("{opcode}.u{bits}"), operands)
        };
        let high = step("mul.hi", format_args!("{number}, {factor}"));
        let rest = step("sub", format_args!("{number}, {high}"));
        let half = step("shr", format_args!("{rest}, 1"));
        let sum = step("add", format_args!("{high}, {half}"));
        let mut result = step("shr", format_args!("{sum}, {}", log - 1));
        if op == BinaryOp::Rem {
            let whole = step("mul.lo", format_args!("{result}, {}", divisor as i64));
            result = step("sub", format_args!("{number}, {whole}"));
        }
        match is_cut {
            true => put!(self, "cvt.u64.u32 {dst}, {result}"),
            false => put!(self, "mov.{class} {dst}, {result}"),
        }
        true
    }
}
