//! Moves, and values that are made of smaller ones.

use warpsafe_core::ir::{BinaryOp, InstBuilder, Operand, Type};

use super::{Form, Lowering, Outcome, Term, refuse};
use crate::lower::builder::word;

impl Lowering<'_> {
    pub(super) fn move_value(&mut self, form: &mut Form<'_, '_>) -> Outcome {
        let ([dst, src], ty) = (form.operands()?, form.take_type()?);
        let ty = if ty.is_signed() { ty.unsigned() } else { ty };
        let part_type = |terms: &[Term<'_>]| {
            let fits = |part: &Type| part.bits() as usize * terms.len() == ty.bits() as usize;
            let found = [Type::U8, Type::U16, Type::U32].into_iter().find(fits);
            found.map_or_else(|| refuse("the vector does not fit the type"), Ok)
        };
        match (dst, src) {
            (Term::Vector(terms), _) => {
                let (part, whole) = (part_type(terms)?, self.read(src, ty.unsigned())?);
                let wanted = (0..).zip(terms).filter(|(_, term)| !matches!(term, Term::Sink));
                let parts =
                    Vec::from_iter(wanted.map(|(at, term)| (term, self.part(whole, at, part))));
                parts.into_iter().rev().try_for_each(|(term, value)| self.write(term, value))
            }
            (_, Term::Vector(terms)) => {
                let part = part_type(terms)?;
                let parts = terms.iter().map(|term| self.read(term, part));
                let parts = parts.collect::<Outcome<Vec<_>>>()?;
                let whole = self.join(&parts, ty.unsigned());
                self.write(dst, whole)
            }
            _ => {
                let value = self.read(src, ty)?;
                self.write(dst, value)
            }
        }
    }

    /// One of the integers that lie side by side in `whole`, counted from the lowest.
    pub(in crate::lower) fn part(&mut self, whole: Operand, index: u32, ty: Type) -> Operand {
        let lowered = self.shifted(BinaryOp::Shr, whole, word(index * ty.bits()));
        self.cast(lowered, ty)
    }

    /// Puts unsigned integers of one type side by side, the first lowest.
    pub(in crate::lower) fn join(&mut self, parts: &[Operand], ty: Type) -> Operand {
        let mut whole = Operand::constant(ty, 0);
        for (index, &part) in (0..).zip(parts) {
            let (start, wide) = (index * self.type_of(part).bits(), self.cast(part, ty));
            let placed = self.shifted(BinaryOp::Shl, wide, word(start));
            whole = self.either(whole, placed);
        }
        whole
    }

    /// Runs an operation that gives a `U16` on the low halves of words, and on the high ones.
    pub(super) fn each_half(
        &mut self,
        words: &[Operand],
        ty: Type,
        mut operation: impl FnMut(&mut Self, &[Operand]) -> Operand,
    ) -> Operand {
        let results = [0, 1].map(|index| {
            let halves = Vec::from_iter(words.iter().map(|&whole| self.part(whole, index, ty)));
            operation(self, &halves)
        });
        self.join(&results, Type::U32)
    }

    /// `a | b`, which costs nothing while `a` is the zero that a fold starts from.
    pub(super) fn either(&mut self, a: Operand, b: Operand) -> Operand {
        if a.bits() == Some(0) { b } else { self.binary(BinaryOp::Or, a, b) }
    }

    /// An operation with a constant of the value's type.
    pub(in crate::lower) fn with_constant(
        &mut self,
        op: BinaryOp,
        value: Operand,
        bits: u64,
    ) -> Operand {
        self.binary(op, value, Operand::constant(self.type_of(value), bits))
    }
}
