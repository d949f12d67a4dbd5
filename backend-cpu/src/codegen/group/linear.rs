//! Instructions whose result is linear: the first lane computes it, once the group has made sure
//! that the other lanes would follow.

use cranelift_codegen::ir::{InstBuilder, Value, condcodes::IntCC};
use warpsafe_core::ir::{Axis, BinaryOp, Comparison, Op, Operand, Reg, Special, Type};

use super::Group;
use crate::{
    codegen::arithmetic::{binary, compare, constant},
    plan::{Class, Shape},
};

/// The integers `low..=low + length`, in wrapping arithmetic, which include those of all lanes.
#[derive(Clone, Copy)]
pub(super) struct Span {
    ty: Type,
    low: Value,
    length: u64,
}

impl Group<'_, '_> {
    /// The first lane's result of a pure instruction whose result is linear.
    pub(super) fn first_lane(&mut self, op: &Op, dst: Reg) -> Value {
        match *op {
            Op::Special { which: Special::ThreadIndex(Axis::X), .. } => {
                let place = self.e.compute(op, dst);
                self.places.insert(place);
                return place;
            }
            Op::Cast { src, .. } | Op::Move { src, .. } if self.is_place(src) => {
                let place = self.e.compute(op, dst);
                self.places.insert(place);
                return place;
            }
            Op::Cast { src, .. } if self.e.type_of(dst).size() > self.e.type_of(src).size() => {
                if let Some(span) = self.span_of(src) {
                    self.require_no_wrap(span);
                }
            }
            Op::Compare { op, lhs, rhs, .. } => {
                if let Some(span) = self.span_of(lhs) {
                    if op == Comparison::Lt && span.ty.is_unsigned() && self.may_understate(dst) {
                        return self.all_below(span, rhs);
                    }
                    self.require_agreement(span, op, rhs, [Comparison::Le, Comparison::Gt]);
                } else if let Some(span) = self.span_of(rhs) {
                    self.require_agreement(span, op, lhs, [Comparison::Lt, Comparison::Ge]);
                }
            }
            Op::Binary { op, lhs, rhs, .. } => self.require_for_binary(op, lhs, rhs),
            _ => {}
        }
        self.e.compute(op, dst)
    }

    fn require_for_binary(&mut self, op: BinaryOp, lhs: Operand, rhs: Operand) {
        use BinaryOp::{And, Div, Max, Min, Rem, Shr};
        // No group lies across a power of two that is at least its width.
        if !matches!(op, And | Div | Max | Min | Rem | Shr)
            || matches!(op, And | Shr) && self.is_place(lhs)
        {
            return;
        }
        let sides = [(self.span_of(lhs), rhs), (self.span_of(rhs), lhs)];
        let Some((span, other)) = sides.into_iter().find_map(|(span, other)| Some((span?, other)))
        else {
            return;
        };
        let (Span { ty, low, length }, bound) = (span, self.e.get(other));
        let (smaller, larger) = match (op, other.bits()) {
            (And | Shr, Some(bits)) => {
                let mask = if op == And { bits } else { (1 << (bits % u64::from(ty.bits()))) - 1 };
                let [mask, last] = [mask, mask - length].map(|bits| constant(self.e.b, ty, bits));
                (self.e.b.ins().band(low, mask), last)
            }
            (Max, _) => (bound, low),
            (Min, _) => (self.plus(ty, low, length), bound),
            _ => {
                let rest = binary(self.e.b, Rem, ty, low, bound);
                (constant(self.e.b, ty, length + 1), self.e.b.ins().isub(bound, rest))
            }
        };
        // A power of two divides the place where numbers wrap.
        if !matches!(op, And | Shr) {
            self.require_no_wrap(span);
        }
        let ok = compare(self.e.b, Comparison::Le, ty, smaller, larger);
        self.require(ok);
    }

    fn is_place(&mut self, operand: Operand) -> bool {
        let first = self.e.get(operand);
        self.route.shapes.of(operand) == Shape::Linear(1) && self.places.contains(&first)
    }

    /// Whether a `false` in this register does no more than make the group give up.
    fn may_understate(&self, reg: Reg) -> bool {
        self.route.shapes.is_only_checked(reg)
            && !matches!(self.e.plan.registers.class(reg), Class::Variable)
    }

    /// Whether the span lies below an unsigned bound. In a loop, that is one comparison.
    fn all_below(&mut self, Span { ty, low, length }: Span, bound: Operand) -> Value {
        let limit = match bound.bits() {
            Some(bits) => constant(self.e.b, ty, bits.saturating_sub(length)),
            None => {
                let (bound, length) = (self.e.get(bound), constant(self.e.b, ty, length));
                // Cranelift would subtract a constant again at each check.
                let length = self.e.b.ins().umin(bound, length);
                self.e.b.ins().isub(bound, length)
            }
        };
        self.e.b.ins().icmp(IntCC::UnsignedLessThan, low, limit)
    }

    /// Gives up unless a comparison with `bound` is the same over the span. The results of those
    /// in `turn_after` change just after the bound; those of the other orders, at it.
    fn require_agreement(
        &mut self,
        span: Span,
        op: Comparison,
        bound: Operand,
        turn_after: [Comparison; 2],
    ) {
        let bound = self.e.get(bound);
        if let Comparison::Eq | Comparison::Ne = op {
            return self.require_outside(Span { length: span.length + 1, ..span }, bound);
        }
        self.require_no_wrap(span);
        let last = if turn_after.contains(&op) { bound } else { self.plus(span.ty, bound, !0) };
        self.require_outside(span, last);
    }

    pub(super) fn require_no_wrap(&mut self, Span { ty, low, length }: Span) {
        if !self.places.contains(&low) {
            let largest = ty.mask() >> u32::from(ty.is_signed());
            let last = constant(self.e.b, ty, largest - length);
            let ok = compare(self.e.b, Comparison::Le, ty, low, last);
            self.require(ok);
        }
    }

    /// Gives up if `value` is in the span and is not its last.
    fn require_outside(&mut self, Span { ty, low, length }: Span, value: Value) {
        let (distance, length) = (self.e.b.ins().isub(value, low), constant(self.e.b, ty, length));
        let ok = self.e.b.ins().icmp(IntCC::UnsignedGreaterThanOrEqual, distance, length);
        self.require(ok);
    }

    /// Nothing unless the operand is linear and not uniform.
    fn span_of(&mut self, operand: Operand) -> Option<Span> {
        let Shape::Linear(step) = self.route.shapes.of(operand) else { return None };
        let first = self.e.get(operand);
        self.span(self.e.type_of(operand), first, step)
    }

    pub(super) fn span(&mut self, ty: Type, first: Value, step: i64) -> Option<Span> {
        let length = step.unsigned_abs() * (self.width as u64 - 1);
        let low = match step {
            0 => return None,
            1.. => first,
            _ => self.plus(ty, first, length.wrapping_neg()),
        };
        Some(Span { ty, low, length })
    }

    fn plus(&mut self, ty: Type, value: Value, bits: u64) -> Value {
        let addend = constant(self.e.b, ty, bits);
        self.e.b.ins().iadd(value, addend)
    }
}
