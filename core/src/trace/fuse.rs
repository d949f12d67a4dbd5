//! Joins a product and a sum into one instruction, where the user has allowed it.

use super::Tracer;
use crate::ir::{BinaryOp, InstBuilder, Op, Operand, UnaryOp};

/// A product is looked for among so many instructions, which keeps the time linear.
const REACH: usize = 256;

impl Tracer {
    /// The operation as a `MulAdd`, if it may be one. Built-in functions rely on each rounding.
    pub(super) fn fuse(&mut self, op: BinaryOp, lhs: Operand, rhs: Operand) -> Option<Operand> {
        let is_sum = matches!(op, BinaryOp::Add | BinaryOp::Sub) && self.type_of(lhs).is_float();
        if !self.fuses || self.pinned || !is_sum {
            return None;
        }
        let (left, right) = (self.factors(lhs), self.factors(rhs));
        let mut signed = |it| if op == BinaryOp::Sub { self.unary(UnaryOp::Neg, it) } else { it };
        let [a, b, c] = match (left, right) {
            (_, Some([a, b])) => [signed(a), b, lhs],
            (Some([a, b]), None) => [a, b, signed(rhs)],
            (None, None) => return None,
        };
        Some(self.mul_add(a, b, c))
    }

    /// What the open block has multiplied to give an operand, if both still hold their values.
    fn factors(&self, product: Operand) -> Option<[Operand; 2]> {
        let insts = &self.code.blocks[self.current?.0 as usize].insts;
        let writes = |op: &Op, it: Operand| it.reg().is_some_and(|it| op.results().contains(&it));
        let recent = &insts[insts.len().saturating_sub(REACH)..];
        let since = &recent[recent.iter().rposition(|inst| writes(&inst.op, product))?..];
        let Op::Binary { op: BinaryOp::Mul, lhs, rhs, .. } = since[0].op else { return None };
        (!since.iter().any(|it| writes(&it.op, lhs) || writes(&it.op, rhs))).then_some([lhs, rhs])
    }
}
