//! Arithmetic on 8 and 16 bits, for NVIDIA's driver 580. It does that in words, and at times forgets to
//! cut a result or to extend a constant. So it gets the words from us, and cannot see that they are narrow.

use warpsafe_core::ir::{BinaryOp, InstBuilder, Op, Operand, Type, UnaryOp};

use super::{Emitter, word};

impl Emitter<'_> {
    /// The result of an instruction, if it is such arithmetic.
    pub(super) fn in_words(&mut self, op: &Op) -> Option<Operand> {
        use BinaryOp::{And, Or, Shl, Shr, Xor};
        let (Op::Unary { src: first, .. }
        | Op::Binary { lhs: first, .. }
        | Op::Compare { lhs: first, .. }) = *op
        else {
            return None;
        };
        let ty = Some(self.type_of(first))
            .filter(|ty| self.target.is_nvidia && ty.is_integer() && ty.size() < 4)?;
        let result = match *op {
            Op::Unary { op: op @ (UnaryOp::Neg | UnaryOp::Not), src, .. } => {
                let src = self.widened(src);
                self.unary(op, src)
            }
            Op::Binary { op: And | Or | Xor, .. } => return None,
            Op::Binary { op: op @ (Shl | Shr), lhs, rhs, .. } => {
                let (lhs, count) = (self.widened(lhs), self.binary(And, rhs, word(ty.bits() - 1)));
                self.binary(op, lhs, count)
            }
            Op::Binary { op, lhs, rhs, .. } => {
                let [lhs, rhs] = [lhs, rhs].map(|it| self.widened(it));
                self.binary(op, lhs, rhs)
            }
            Op::Compare { op, lhs, rhs, .. } => {
                let [lhs, rhs] = [lhs, rhs].map(|it| self.widened(it));
                return Some(self.compare(op, lhs, rhs));
            }
            _ => return None,
        };
        let hidden = self.hidden_from_nvidia(result);
        Some(self.cast(hidden, ty))
    }

    fn widened(&mut self, value: Operand) -> Operand {
        let wide = if self.type_of(value).is_signed() { Type::I32 } else { Type::U32 };
        let wide = self.cast(value, wide);
        if wide.reg().is_some() { self.hidden_from_nvidia(wide) } else { wide }
    }
}
