//! Arithmetic on 64 bits that NVIDIA's driver 580 compiles wrongly, in forms that it gets right.
//!
//! It makes one saturating subtraction of a comparison and a difference, and then at times leaves the
//! high word unset. And it takes the quotient of one call of its routine for division for that of another.

use warpsafe_core::ir::{
    BinaryOp, Comparison, InstBuilder, Kernel, Op, Operand, Type, UnaryOp, eval,
};

use super::{Emitter, exact, long, word};

/// Whether a sum of 64 bits could be a difference in disguise, or could saturate. Either takes a negative
/// constant, a negation or a complement. Other kernels keep their sums, which are mostly indices.
pub(super) fn may_saturate(kernel: &Kernel) -> bool {
    let is_wide = |it| matches!(kernel.type_of(it), Type::U64 | Type::I64);
    kernel.insts().any(|inst| {
        let mut found = match inst.op {
            Op::Unary { op: UnaryOp::Neg | UnaryOp::Not, src, .. } => is_wide(src),
            Op::Binary { op: BinaryOp::Sub, lhs, .. } => is_wide(lhs) && lhs.bits() == Some(0),
            _ => false,
        };
        inst.op.visit_operands(|&it| found |= is_wide(it) && it.bits() > Some(i64::MAX as u64));
        found
    })
}

impl Emitter<'_> {
    /// Translates an instruction of the kernel, if it is such a sum or a division. Every difference goes
    /// [by words](Self::by_words), our own too.
    pub(super) fn wide(&mut self, op: &Op) -> Option<()> {
        let Op::Binary { dst, op, lhs, rhs } = *op else { return None };
        let ty = Some(self.type_of(lhs)).filter(|ty| ty.is_integer() && ty.size() == 8)?;
        let result = match op {
            BinaryOp::Add if self.may_saturate => self.by_words(op, lhs, rhs),
            BinaryOp::Div | BinaryOp::Rem => {
                let quotient = if ty.is_signed() {
                    self.signed_quotient(lhs, rhs)
                } else {
                    self.quotient(lhs, rhs)
                };
                let product = self.apply(spirv::Op::IMul, ty, &[quotient, rhs]);
                if op == BinaryOp::Div {
                    quotient
                } else {
                    self.by_words(BinaryOp::Sub, lhs, product)
                }
            }
            _ => return None,
        };
        self.set(dst, result);
        Some(())
    }

    /// A sum or a difference.
    pub(super) fn by_words(&mut self, op: BinaryOp, a: Operand, b: Operand) -> Operand {
        let [a, b] = [a, b].map(|it| self.split(it, Type::U32));
        let [low, high] = [0, 1].map(|at| self.binary(op, a[at], b[at]));
        let (less, more) = if op == BinaryOp::Add { (low, a[0]) } else { (a[0], b[0]) };
        let carries = self.compare(Comparison::Lt, less, more);
        let carry = self.cast(carries, Type::U32);
        let high = self.binary(op, high, carry);
        self.join(&[low, high], Type::U64)
    }

    fn quotient(&mut self, a: Operand, b: Operand) -> Operand {
        match b.bits() {
            Some(divisor) if divisor.is_power_of_two() => {
                self.binary(BinaryOp::Shr, a, word(divisor.ilog2()))
            }
            Some(divisor @ 2..) => self.by_constant(a, divisor),
            _ => self.by_variable(a, b),
        }
    }

    fn by_constant(&mut self, a: Operand, divisor: u64) -> Operand {
        let (factor, shift) = eval::reciprocal(divisor, u64::BITS);
        let (half, operands) = (self.module.bits(Type::U64), [self.id(a), self.id(long(factor))]);
        let both = self.module.pair(half);
        let product = self.module.value(spirv::Op::UMulExtended, both, &operands);
        let high = self.raw(spirv::Op::CompositeExtract, Type::U64, &[product, 1]);
        let rest = self.binary(BinaryOp::Sub, a, high);
        let rest = self.binary(BinaryOp::Shr, rest, word(1));
        let sum = self.binary(BinaryOp::Add, high, rest);
        self.binary(BinaryOp::Shr, sum, word(shift))
    }

    /// Most numbers are short, and take the division of words.
    fn by_variable(&mut self, a: Operand, b: Operand) -> Operand {
        let ([a_low, a_high], [b_low, b_high]) = (self.words(a), self.words(b));
        let either = self.binary(BinaryOp::Or, a_high, b_high);
        let is_long = self.compare(Comparison::Ne, either, word(0));
        let b_low = self.binary(BinaryOp::Max, b_low, word(1));
        let of_words = self.apply(spirv::Op::UDiv, Type::U32, &[a_low, b_low]);
        let of_words = self.cast(of_words, Type::U64);
        self.or_else(is_long, Some(of_words), |it| exact::quotient(it, a, b))
    }

    fn words(&mut self, value: Operand) -> [Operand; 2] {
        let words = self.split(value, Type::U32);
        [words[0], words[1]]
    }

    fn signed_quotient(&mut self, a: Operand, b: Operand) -> Operand {
        let negated_if = |it: &mut Self, value, sign| {
            let is_negative = it.compare(Comparison::Lt, sign, Operand::constant(Type::I64, 0));
            let (value, negated) = (it.bitcast(value, Type::U64), it.unary(UnaryOp::Neg, value));
            it.select(is_negative, negated, value)
        };
        let [x, y] = [a, b].map(|it| {
            let size = negated_if(self, it, it);
            self.bitcast(size, Type::U64)
        });
        let (size, sign) = (self.quotient(x, y), self.binary(BinaryOp::Xor, a, b));
        negated_if(self, size, sign)
    }
}
