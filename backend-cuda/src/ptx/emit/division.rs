//! The shortcuts in integer division that nvcc takes before it writes PTX, and ptxas does not.

use warpsafe_core::ir::{BinaryOp, Op, Operand, Reg, Type, eval};

use super::{Emitter, arithmetic::opcode, narrow::WORD, registers::Class};

impl Emitter<'_> {
    /// Translates an instruction if it is a division or a remainder with a shortcut, and says whether it has.
    pub(super) fn divided(&mut self, op: &Op) -> bool {
        let Op::Binary { dst, op: op @ (BinaryOp::Div | BinaryOp::Rem), lhs, rhs } = *op else {
            return false;
        };
        let ty = self.kernel.type_of(lhs);
        match rhs.bits() {
            Some(divisor @ 2..)
                if ty.is_unsigned() && !self.kernel.of_library && lhs.reg().is_some() =>
            {
                self.by_constant(dst, op, lhs, divisor);
            }
            None if matches!(ty, Type::U64 | Type::I64) && !self.bounds.is_short(dst) => {
                self.in_words_if_small(dst, op, [lhs, rhs]);
            }
            _ => return false,
        }
        true
    }

    /// A division of 64 bits is a call of some 70 instructions, and most indices fit a word.
    fn in_words_if_small(&mut self, dst: Reg, op: BinaryOp, operands: [Operand; 2]) {
        let ((ty, dst), [a, b]) = (self.result(dst), operands.map(|it| self.register(it)));
        let both = self.compute(Class::Double, "or.b64", format_args!("{a}, {b}"));
        let is_wide = self.compute(Class::Predicate, "setp.gt.u64", format_args!("{both}, {WORD}"));
        let [word, low] = [a, b].map(|it| self.compute(Class::Word, "cvt.u32.u64", it));
        put!(self, "@{is_wide} {} {dst}, {a}, {b}", opcode(op, ty));
        put!(self, "@!{is_wide} {} {word}, {word}, {low}", opcode(op, Type::U32));
        put!(self, "@!{is_wide} cvt.u64.u32 {dst}, {word}");
    }

    fn by_constant(&mut self, dst: Reg, op: BinaryOp, lhs: Operand, divisor: u64) {
        let ((held, dst), ty) = (self.result(dst), self.kernel.type_of(lhs));
        let is_cut = ty == Type::U64 && self.bounds.of(lhs).max(divisor) <= WORD;
        let (class, bits) =
            if ty == Type::U64 && !is_cut { (Class::Double, 64) } else { (Class::Word, 32) };
        let number = if is_cut { self.word(lhs) } else { self.value(lhs) };
        let (factor, shift) = eval::reciprocal(divisor, bits);
        let mut step = |opcode: &str, operands: std::fmt::Arguments<'_>| {
            self.compute(class, format_args!("{opcode}.u{bits}"), operands)
        };
        let high = step("mul.hi", format_args!("{number}, {}", factor as i64));
        let rest = step("sub", format_args!("{number}, {high}"));
        let half = step("shr", format_args!("{rest}, 1"));
        let sum = step("add", format_args!("{high}, {half}"));
        let mut result = step("shr", format_args!("{sum}, {shift}"));
        if op == BinaryOp::Rem {
            let whole = step("mul.lo", format_args!("{result}, {}", divisor as i64));
            result = step("sub", format_args!("{number}, {whole}"));
        }
        match is_cut && held == Type::U64 {
            true => put!(self, "cvt.u64.u32 {dst}, {result}"),
            false => put!(self, "mov.{class} {dst}, {result}"),
        }
    }
}
