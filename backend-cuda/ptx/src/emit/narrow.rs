//! Computes with 32 bits where a 64-bit integer is known to be small.
//!
//! A GPU's registers have 32 bits, and every index is a `usize`. ptxas finds no bounds by itself,
//! not even those of `%tid` and `%ctaid`.

use warpsafe_core::ir::{Axis, BinaryOp, Kernel, Op, Operand, Reg, Special, Type};

use super::{
    Emitter,
    arithmetic::relation,
    registers::{Class, Value},
};

const WORD: u64 = u32::MAX as u64;

/// What holds for each register wherever it is read.
pub(super) struct Bounds {
    /// A bound on its zero-extended bits.
    maxima: Vec<u64>,
    is_argument: Vec<bool>,
}

impl Bounds {
    /// No bound relies on a branch or a check, so each holds for an instruction that runs early.
    pub(super) fn new(kernel: &Kernel, is_stable: &[bool]) -> Self {
        let maxima = kernel.registers.iter().map(|ty| ty.mask()).collect();
        let mut bounds = Self { maxima, is_argument: vec![false; is_stable.len()] };
        for op in kernel.insts().map(|inst| &inst.op) {
            let &[dst @ Reg(index)] = op.results() else { continue };
            if is_stable[index as usize] && kernel.type_of(dst.into()).is_unsigned() {
                let max = bounds.of_result(kernel, op).unwrap_or(u64::MAX);
                bounds.maxima[index as usize] = max.min(bounds.of(dst.into()));
                bounds.is_argument[index as usize] = matches!(op, Op::Argument { .. });
            }
        }
        bounds
    }

    fn of(&self, operand: Operand) -> u64 {
        match operand {
            Operand::Reg(reg) => self.maxima[reg.0 as usize],
            Operand::Const(constant) => constant.bits,
        }
    }

    /// A bound on an unsigned result. One that is too large for the type says nothing.
    fn of_result(&self, kernel: &Kernel, op: &Op) -> Option<u64> {
        match *op {
            Op::Special { which: Special::ThreadIndex(axis), .. } => {
                Some(u64::from(kernel.block_size[axis as usize]) - 1)
            }
            // These are PTX's limits.
            Op::Special { which: Special::BlockIndex(axis) | Special::GridSize(axis), .. } => {
                Some(if axis == Axis::X { i32::MAX as u64 } else { u16::MAX.into() })
            }
            Op::Move { src, .. } | Op::Cast { src, .. } if kernel.type_of(src).is_unsigned() => {
                Some(self.of(src))
            }
            Op::Select { yes, no, .. } => Some(self.of(yes).max(self.of(no))),
            Op::Binary { op, lhs, rhs, .. } => {
                let (a, b) = (self.of(lhs), self.of(rhs));
                let count = rhs.bits().map(|count| count % u64::from(kernel.type_of(lhs).bits()));
                match op {
                    BinaryOp::Add => a.checked_add(b),
                    BinaryOp::Mul => a.checked_mul(b),
                    BinaryOp::Shl => a.checked_mul(1 << count?),
                    BinaryOp::Shr => Some(a >> count.unwrap_or(0)),
                    BinaryOp::And | BinaryOp::Min => Some(a.min(b)),
                    _ => None,
                }
            }
            _ => None,
        }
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
    fn word(&mut self, operand: Operand) -> Value {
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
