//! Runs of bits, and permutations of bytes.

use warpsafe_core::ir::{
    BinaryOp::{Add, And, Min, Mul, Or, Shl, Shr, Sub},
    Comparison, InstBuilder, Operand, Type, UnaryOp,
};

use super::{Form, Lowering, Outcome, bits::count_limit, type_among};
use crate::lower::builder::{long, truth, word};

impl Lowering<'_> {
    pub(super) fn bit_field(&mut self, form: &mut Form<'_, '_>) -> Outcome<Operand> {
        if form.opcode == "bfe" {
            let ty = type_among(form, &["u32", "u64", "s32", "s64"])?;
            let [value, start, len] = self.sources(form, [ty, Type::U32, Type::U32])?;
            let [start, len] = [start, len].map(|it| self.field_bound(ty, it));
            return Ok(self.extract(value, start, len));
        }
        let ty = type_among(form, &["b32", "b64"])?;
        let [field, base, start, len] = self.sources(form, [ty, ty, Type::U32, Type::U32])?;
        let [start, len] = [start, len].map(|it| self.field_bound(ty, it));
        Ok(self.insert(base, field, start, len))
    }

    /// A field's start or length. For a word a GPU reads only its low byte, and otherwise all.
    fn field_bound(&mut self, ty: Type, bound: Operand) -> Operand {
        self.with_constant(if ty.size() == 4 { And } else { Min }, bound, 0xff)
    }

    /// `base` with a run of bits replaced by the lowest of `field`.
    pub(super) fn insert(
        &mut self,
        base: Operand,
        field: Operand,
        start: Operand,
        len: Operand,
    ) -> Operand {
        let ty = self.type_of(base);
        let (inside, field) = (self.ones(ty, start, len), self.shifted(Shl, field, start));
        let outside = self.unary(UnaryOp::Not, inside);
        let (field, base) = (self.binary(And, field, inside), self.binary(And, base, outside));
        self.binary(Or, field, base)
    }

    pub(super) fn low_field(&mut self, form: &mut Form<'_, '_>) -> Outcome<Operand> {
        let is_mask = form.opcode == "bmsk";
        let ty = type_among(form, if is_mask { &["b32"] } else { &["u32", "s32"] })?;
        let (limit, most) = count_limit(form)?;
        let [a, len] = self.sources(form, [ty, Type::U32])?;
        let len = self.binary(limit, len, most);
        if is_mask {
            let start = self.binary(limit, a, most);
            return Ok(self.ones(ty, start, len));
        }
        Ok(self.extract(a, word(0), len))
    }

    /// `len` set bits from `start` on, as far as they fit.
    fn ones(&mut self, ty: Type, start: Operand, len: Operand) -> Operand {
        let above = self.shifted(Shl, Operand::constant(ty, u64::MAX), len);
        let low = self.unary(UnaryOp::Not, above);
        self.shifted(Shl, low, start)
    }

    /// A run of bits, extended as the value's sign says.
    fn extract(&mut self, value: Operand, start: Operand, len: Operand) -> Operand {
        let ty = self.type_of(value);
        if !ty.is_signed() {
            let (mask, lowered) = (self.ones(ty, word(0), len), self.shifted(Shr, value, start));
            return self.binary(And, lowered, mask);
        }
        let end = self.binary(Add, start, len);
        let end = self.binary(Min, end, word(ty.bits()));
        let above = self.binary(Sub, word(ty.bits()), end);
        let (raised, below) = (self.shifted(Shl, value, above), self.binary(Add, above, start));
        let field = self.shifted(Shr, raised, below);
        let is_empty = self.compare(Comparison::Eq, len, word(0));
        self.select(is_empty, Operand::constant(ty, 0), field)
    }

    pub(super) fn permute(&mut self, form: &mut Form<'_, '_>) -> Outcome<Operand> {
        let ty = type_among(form, &["b32"])?;
        let [a, b, mut selectors] = self.sources(form, [ty; 3])?;
        if let Some(table) = form.take_with(selectors_of_mode) {
            let row = self.with_constant(And, selectors, 3);
            let start = self.with_constant(Mul, row, 16);
            let row = self.binary(Shr, long(table), start);
            selectors = self.cast(row, ty);
        }
        let mut result = word(0);
        for place in 0..4 {
            let selector = self.shifted(Shr, selectors, word(4 * place));
            let [index, from_b, only_sign] =
                [3, 4, 8].map(|bits| self.with_constant(And, selector, bits));
            let [from_b, only_sign] =
                [from_b, only_sign].map(|bit| self.compare(Comparison::Ne, bit, word(0)));
            let (source, start) = (self.select(from_b, b, a), self.with_constant(Mul, index, 8));
            let mut byte = self.shifted(Shr, source, start);
            if only_sign != truth(false) {
                let signed = self.cast(byte, Type::I8);
                let sign = self.binary(Shr, signed, word(7));
                let sign = self.cast(sign, ty);
                byte = self.select(only_sign, sign, byte);
            }
            let byte = self.with_constant(And, byte, 0xff);
            let placed = self.shifted(Shl, byte, word(8 * place));
            result = self.either(result, placed);
        }
        Ok(result)
    }
}

/// The four rows of plain selectors that a mode of `prmt` chooses among, the first lowest.
fn selectors_of_mode(mode: &str) -> Option<u64> {
    Some(match mode {
        "f4e" => 0x6543_5432_4321_3210,
        "b4e" => 0x0123_7012_6701_5670,
        "rc8" => 0x3333_2222_1111_0000,
        "ecl" => 0x3333_3222_3211_3210,
        "ecr" => 0x3210_2210_1110_0000,
        "rc16" => 0x3232_1010_3232_1010,
        _ => return None,
    })
}
