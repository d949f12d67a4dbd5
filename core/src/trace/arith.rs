//! Arithmetic on operands: what the tracer's bounds let it fold, so that needless checks vanish.

use super::Tracer;
use crate::ir::{
    BinaryOp, CheckKind, Comparison, InstBuilder, Op, Operand, Terminator, Type, analysis::ranges,
    eval,
};

impl Tracer {
    pub(crate) const fn usize(value: u64) -> Operand {
        Operand::constant(Type::U64, value)
    }

    pub(crate) const fn bool(value: bool) -> Operand {
        Operand::constant(Type::Bool, value as u64)
    }

    /// A bound on the operand's zero-extended bits.
    pub(crate) fn max(&self, operand: Operand) -> u64 {
        ranges::of_operand(operand, &self.maxima)
    }

    /// Notes a bound on a register that was just computed.
    pub(crate) fn bounded(&mut self, operand: Operand, max: Option<u64>) -> Operand {
        if let (Operand::Reg(reg), Some(max)) = (operand, max) {
            let known = &mut self.maxima[reg.0 as usize];
            *known = max.min(*known);
        }
        operand
    }

    /// A copy with a bound that holds wherever the copy is used, though not for the original.
    pub(crate) fn assume(&mut self, operand: Operand, max: u64) -> Operand {
        if operand.reg().is_none() || self.max(operand) <= max {
            return operand;
        }
        let copy = self.copy(operand);
        self.bounded(copy, Some(max))
    }

    /// A binary operation; [`divide`](Self::divide) adds the checks of a division.
    pub(crate) fn binary(&mut self, op: BinaryOp, lhs: Operand, rhs: Operand) -> Operand {
        use BinaryOp::{And, Div, Min, Mul, Rem, Shr};
        let ty = self.type_of(lhs);
        let constant = |bits: u64| Operand::constant(ty, bits);
        match (op, lhs.bits(), rhs.bits()) {
            _ if let Some(kept) = eval::identity(op, ty, lhs, rhs) => return kept,
            _ if let Some(fused) = self.fuse(op, lhs, rhs) => return fused,
            (Mul | And, _, Some(0)) | (Mul | And, Some(0), _) if !ty.is_float() => {
                return constant(0);
            }
            _ if !ty.is_unsigned() => {}
            (Rem | Min, _, Some(b)) if self.max(lhs) < b => return lhs,
            (Div, _, Some(b)) if self.max(lhs) < b => return constant(0),
            (Rem, _, Some(b)) if b.is_power_of_two() => {
                return self.binary(And, lhs, constant(b - 1));
            }
            (Div, _, Some(b)) if b.is_power_of_two() => {
                return self.binary(Shr, lhs, Operand::constant(Type::U32, b.ilog2().into()));
            }
            _ => {}
        }
        InstBuilder::binary(self, op, lhs, rhs)
    }

    pub(crate) fn add(&mut self, lhs: Operand, rhs: Operand) -> Operand {
        self.binary(BinaryOp::Add, lhs, rhs)
    }

    pub(crate) fn sub(&mut self, lhs: Operand, rhs: Operand) -> Operand {
        self.binary(BinaryOp::Sub, lhs, rhs)
    }

    pub(crate) fn mul(&mut self, lhs: Operand, rhs: Operand) -> Operand {
        self.binary(BinaryOp::Mul, lhs, rhs)
    }

    /// `Div` or `Rem`, with Rust's checks.
    pub(crate) fn divide(&mut self, op: BinaryOp, lhs: Operand, rhs: Operand) -> Operand {
        let ty = self.type_of(lhs);
        if ty.is_integer() {
            let nonzero = self.compare(Comparison::Ne, rhs, Operand::constant(ty, 0));
            self.require(nonzero, CheckKind::DivisionByZero);
        }
        if ty.is_signed() && rhs.bits().is_none_or(|bits| bits == ty.mask()) {
            let min = Operand::constant(ty, 1 << (ty.bits() - 1));
            let not_min = self.compare(Comparison::Ne, lhs, min);
            let not_minus_one = self.compare(Comparison::Ne, rhs, Operand::constant(ty, u64::MAX));
            let fits = self.binary(BinaryOp::Or, not_min, not_minus_one);
            self.require(fits, CheckKind::DivisionOverflow);
        }
        self.binary(op, lhs, rhs)
    }

    pub(crate) fn mul_add(&mut self, a: Operand, b: Operand, c: Operand) -> Operand {
        self.compute(self.type_of(a), |dst| Op::MulAdd { dst, a, b, c })
    }

    pub(crate) fn compare(&mut self, op: Comparison, lhs: Operand, rhs: Operand) -> Operand {
        use Comparison::{Eq, Ge, Gt, Le, Lt, Ne};
        let ty = self.type_of(lhs);
        if let (Type::Bool, Eq | Ne) = (ty, op) {
            let differ = self.binary(BinaryOp::Xor, lhs, rhs);
            return self.binary(BinaryOp::Xor, differ, Self::bool(op == Eq));
        } else if ty == Type::Bool {
            let (lhs, rhs) = (self.cast(lhs, Type::U32), self.cast(rhs, Type::U32));
            return self.compare(op, lhs, rhs);
        }
        let (mut lhs, mut rhs) = (lhs, rhs);
        if ty.is_unsigned() {
            let (a, b) = (self.max(lhs), self.max(rhs));
            let (least_a, least_b) = (lhs.bits().unwrap_or(0), rhs.bits().unwrap_or(0));
            match op {
                Lt | Ge if a < least_b || least_a >= b => {
                    return Self::bool((a < least_b) == (op == Lt));
                }
                Gt | Le if b < least_a || least_b >= a => {
                    return Self::bool((b < least_a) == (op == Gt));
                }
                Eq | Ne if a < least_b || b < least_a => return Self::bool(op == Ne),
                _ => {}
            }
            // A GPU has 32-bit registers, and most indices are small.
            if ty == Type::U64 && a.max(b) <= u32::MAX.into() {
                (lhs, rhs) = (self.cast(lhs, Type::U32), self.cast(rhs, Type::U32));
            }
        }
        InstBuilder::compare(self, op, lhs, rhs)
    }

    /// Rust's `as`.
    pub(crate) fn cast(&mut self, src: Operand, to: Type) -> Operand {
        let by_way_of_word = self.type_of(src) == Type::Bool && to.is_float();
        let src = if by_way_of_word { InstBuilder::cast(self, src, Type::U32) } else { src };
        InstBuilder::cast(self, src, to)
    }

    /// The same bits as another type. A `Bool` goes to a byte, and comes from any nonzero one.
    pub(crate) fn bitcast(&mut self, src: Operand, to: Type) -> Operand {
        match (self.type_of(src), to) {
            (Type::Bool, _) => self.cast(src, to),
            (from, Type::Bool) => self.compare(Comparison::Ne, src, Operand::constant(from, 0)),
            _ => InstBuilder::bitcast(self, src, to),
        }
    }

    /// The bits of a number in an unsigned type: with zeros above them, or just the lowest.
    pub(crate) fn bits_as(&mut self, src: Operand, to: Type) -> Operand {
        let bits = self.bitcast(src, self.type_of(src).unsigned());
        self.cast(bits, to)
    }

    /// Faults unless `ok` holds.
    pub(crate) fn check(&mut self, ok: Operand, kind: CheckKind, values: [Operand; 2]) {
        if ok != Self::bool(true) {
            self.emit(Op::Check { ok, kind, values });
        }
        if ok == Self::bool(false) {
            self.close_block(Terminator::Exit);
        }
    }

    /// Marks the open block as one that threads seldom come to.
    pub(crate) fn note_rarity(&mut self) {
        if self.target.heeds_rarity {
            self.emit(Op::Rare);
        }
    }

    /// A [`check`](Self::check) with no numbers to report.
    pub(crate) fn require(&mut self, ok: Operand, kind: CheckKind) {
        self.check(ok, kind, [Self::usize(0); 2]);
    }
}
