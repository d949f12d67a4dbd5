//! Computes with 32 bits where a 64-bit integer is known to be small.
//!
//! A GPU's registers have 32 bits, and every index is a `usize`. ptxas finds no bounds by itself,
//! not even those of `%tid` and `%ctaid`.

use warpsafe_core::ir::{
    BinaryOp, Kernel, Op, Operand, Type,
    analysis::{Definitions, ranges},
};

use super::{
    Emitter,
    arithmetic::relation,
    registers::{Class, Value},
};

pub(super) const WORD: u64 = u32::MAX as u64;
/// The most blocks that PTX allows.
const LARGEST_GRID: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];

/// What holds for each register wherever it is read.
pub(super) struct Bounds {
    /// A bound on its zero-extended bits.
    maxima: Vec<u64>,
    is_argument: Vec<bool>,
}

impl Bounds {
    pub(super) fn new(kernel: &Kernel, definitions: &Definitions) -> Self {
        let mut is_argument = vec![false; kernel.registers.len()];
        for inst in kernel.insts() {
            if let Op::Argument { dst, .. } = inst.op {
                is_argument[dst.0 as usize] = definitions.is_stable(dst);
            }
        }
        Self { maxima: ranges::of_registers(kernel, definitions, LARGEST_GRID), is_argument }
    }

    pub(super) fn of(&self, operand: Operand) -> u64 {
        ranges::of_operand(operand, &self.maxima)
    }

    fn is_argument(&self, operand: Operand) -> bool {
        operand.reg().is_some_and(|reg| self.is_argument[reg.0 as usize])
    }
}

impl Emitter<'_> {
    /// Translates an instruction on `U64`s if it can be done with words, and says whether it has.
    pub(super) fn narrowed(&mut self, op: &Op) -> bool {
        let (Op::Binary { dst, lhs, rhs, .. } | Op::Compare { dst, lhs, rhs, .. }) = *op else {
            return false;
        };
        if self.kernel.type_of(lhs) != Type::U64 {
            return false;
        }
        let (result, a, b) = (self.result(dst).1, self.bounds.of(lhs), self.bounds.of(rhs));
        // An argument is the same in all threads, so cutting it off at the largest word is nearly
        // free. A number below that compares with what is left as it does with the whole.
        let is_below = |max, other| max < WORD && self.bounds.is_argument(other);
        match *op {
            Op::Binary { op: BinaryOp::Add, .. } if a.saturating_add(b) <= WORD => {
                let [lhs, rhs] = [lhs, rhs].map(|operand| self.word(operand));
                let sum = self.compute(Class::Word, "add.u32", format_args!("{lhs}, {rhs}"));
                put!(self, "cvt.u64.u32 {result}, {sum}");
            }
            Op::Binary { op: BinaryOp::Mul, .. } if a.max(b) <= WORD => {
                let [lhs, rhs] = [lhs, rhs].map(|operand| self.word(operand));
                if a * b <= WORD {
                    let low = self.compute(Class::Word, "mul.lo.u32", format_args!("{lhs}, {rhs}"));
                    put!(self, "cvt.u64.u32 {result}, {low}");
                } else {
                    put!(self, "mul.wide.u32 {result}, {lhs}, {rhs}");
                }
            }
            Op::Compare { op, .. } if a.max(b) <= WORD || is_below(a, rhs) || is_below(b, lhs) => {
                let [lhs, rhs] = [lhs, rhs].map(|operand| self.word(operand));
                put!(self, "setp.{}.u32 {result}, {lhs}, {rhs}", relation(op, Type::U32));
            }
            _ => return false,
        }
        true
    }

    /// A `U64`, or the largest word if it is larger.
    pub(super) fn word(&mut self, operand: Operand) -> Value {
        let mut value = self.value(operand);
        if self.bounds.of(operand) > WORD {
            value = self.compute(Class::Double, "min.u64", format_args!("{value}, {WORD}"));
        }
        match value {
            Value::Immediate(_) => value,
            register => self.compute(Class::Word, "cvt.u32.u64", register),
        }
    }
}
