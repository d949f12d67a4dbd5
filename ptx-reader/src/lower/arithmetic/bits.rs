//! Logic, shifts, and searches for bits.

use warpsafe_core::ir::{BinaryOp, Comparison, InstBuilder, Operand, Type, UnaryOp, eval};

use super::{Form, Lowering, Outcome, refuse, required, type_among};
use crate::lower::builder::word;

impl Lowering<'_> {
    pub(super) fn logic(&mut self, form: &mut Form<'_, '_>) -> Outcome<Operand> {
        let ty = type_among(form, &["pred", "b16", "b32", "b64"])?;
        if let Some(op) = connective(form.opcode) {
            let [a, b] = self.sources(form, [ty; 2])?;
            return Ok(self.binary(op, a, b));
        }
        let [a] = self.sources(form, [ty])?;
        match (form.opcode, ty) {
            ("not", _) => Ok(self.unary(UnaryOp::Not, a)),
            (_, Type::Bool) => refuse("it is not defined for a predicate"),
            _ => {
                let is_zero = self.compare(Comparison::Eq, a, Operand::constant(ty, 0));
                Ok(self.cast(is_zero, ty))
            }
        }
    }

    /// `lop3`, as the sum of all prime implicants. In that form a bit of the result is undefined
    /// only if an undefined input can change it.
    pub(super) fn truth_table(&mut self, form: &mut Form<'_, '_>) -> Outcome {
        let ty = type_among(form, &["b32"])?;
        let combine = form.take_any(&["and", "or"]).and_then(connective);
        let ([dst, a, b, c, table], rest) = form.operands_and_up_to(combine.iter().len())?;
        let inputs = [self.read(c, ty)?, self.read(b, ty)?, self.read(a, ty)?];
        let table = self.immediate(table)?;
        // A product fixes the inputs in `fixed` to their bits in `row`.
        let implies = |fixed: u32, row: u32| {
            (0..8).all(|other| (other ^ row) & fixed != 0 || table >> other & 1 == 1)
        };
        let mut sum = word(0);
        for (fixed, row) in (0..64).map(|both| (both / 8, both % 8)) {
            let members = (0..3).filter(|input| fixed >> input & 1 == 1);
            let is_prime = members.clone().all(|input| !implies(fixed ^ 1 << input, row));
            if row & !fixed == 0 && implies(fixed, row) && is_prime {
                let factors = Vec::from_iter(members.map(|input| match row >> input & 1 {
                    0 => self.unary(UnaryOp::Not, inputs[input]),
                    _ => inputs[input],
                }));
                let product = factors.into_iter().reduce(|a, b| self.binary(BinaryOp::And, a, b));
                sum = self.either(sum, product.unwrap_or(word(u32::MAX)));
            }
        }
        let Some(op) = combine else { return self.write(dst, sum) };
        let other = self.read(required(rest.first(), "a predicate")?, Type::Bool)?;
        self.write_pair(dst, sum, |this| {
            let any = this.compare(Comparison::Ne, sum, word(0));
            this.binary(op, any, other)
        })
    }

    pub(super) fn shift(&mut self, form: &mut Form<'_, '_>) -> Outcome<Operand> {
        let types = ["b16", "b32", "b64", "u16", "u32", "u64", "s16", "s32", "s64"];
        let (op, types) = match form.opcode {
            "shl" => (BinaryOp::Shl, &types[..3]),
            _ => (BinaryOp::Shr, &types[..]),
        };
        let ty = type_among(form, types)?;
        let [value, count] = self.sources(form, [ty, Type::U32])?;
        Ok(self.shifted(op, value, count))
    }

    /// A shift as PTX means it: a count beyond the width moves every bit out.
    pub(super) fn shifted(&mut self, op: BinaryOp, value: Operand, count: Operand) -> Operand {
        let ty = self.type_of(value);
        if count == word(0) {
            return value;
        }
        if op == BinaryOp::Shr && ty.is_signed() {
            let count = self.binary(BinaryOp::Min, count, word(ty.bits() - 1));
            return self.binary(op, value, count);
        }
        let in_range = self.compare(Comparison::Lt, count, word(ty.bits()));
        let moved = self.binary(op, value, count);
        self.select(in_range, moved, Operand::constant(ty, 0))
    }

    pub(super) fn funnel_shift(&mut self, form: &mut Form<'_, '_>) -> Outcome<Operand> {
        let ty = type_among(form, &["b32"])?;
        let direction = required(form.take_any(&["l", "r"]), "`.l` or `.r`")?;
        let (limit, most) = count_limit(form)?;
        let [low, high, count] = self.sources(form, [ty; 3])?;
        let (both, count) = (self.join(&[low, high], Type::U64), self.binary(limit, count, most));
        let count =
            if direction == "l" { self.binary(BinaryOp::Sub, word(32), count) } else { count };
        let moved = self.binary(BinaryOp::Shr, both, count);
        Ok(self.cast(moved, ty))
    }

    pub(super) fn scan_bits(&mut self, form: &mut Form<'_, '_>) -> Outcome<Operand> {
        let op = match form.opcode {
            "popc" => UnaryOp::CountOnes,
            "clz" => UnaryOp::LeadingZeros,
            "brev" => UnaryOp::ReverseBits,
            _ => return self.find_highest_bit(form),
        };
        let ty = type_among(form, &["b32", "b64"])?;
        let [a] = self.sources(form, [ty])?;
        Ok(self.unary(op, a))
    }

    fn find_highest_bit(&mut self, form: &mut Form<'_, '_>) -> Outcome<Operand> {
        let ty = type_among(form, &["u32", "u64", "s32", "s64"])?;
        let (from_top, a) = (form.take("shiftamt"), self.sources(form, [ty.unsigned()])?);
        Ok(self.call_host("bfind", Type::U32, &a, move |a| {
            let is_negative = ty.is_signed() && eval::signed(ty, a[0]) < 0;
            let bits = if is_negative { !a[0] & ty.mask() } else { a[0] };
            let place = |at: u32| if from_top { ty.bits() - 1 - at } else { at };
            bits.checked_ilog2().map_or(u32::MAX, place).into()
        }))
    }

    pub(super) fn find_set_bit(&mut self, form: &mut Form<'_, '_>) -> Outcome<Operand> {
        let ty = type_among(form, &["b32"])?;
        let operands = self.sources(form, [ty; 3])?;
        Ok(self.call_host("fns", ty, &operands, |operands| {
            let (mask, base, offset) = (operands[0], operands[1], operands[2] as i32);
            let mut set = (0..32).filter(|at| mask >> at & 1 == 1);
            let skipped = (offset.unsigned_abs() as usize).saturating_sub(1);
            let found = match offset {
                0 => set.find(|&at| at == base),
                1.. => set.filter(|&at| at >= base).nth(skipped),
                _ => set.filter(|&at| at <= base).nth_back(skipped),
            };
            found.unwrap_or(u64::MAX)
        }))
    }
}

pub(super) fn connective(name: &str) -> Option<BinaryOp> {
    match name {
        "and" => Some(BinaryOp::And),
        "or" => Some(BinaryOp::Or),
        "xor" => Some(BinaryOp::Xor),
        _ => None,
    }
}

/// The operation and the constant by which `.clamp` or `.wrap` bring a count to at most 32.
pub(super) fn count_limit(form: &mut Form<'_, '_>) -> Outcome<(BinaryOp, Operand)> {
    Ok(match required(form.take_any(&["clamp", "wrap"]), "`.clamp` or `.wrap`")? {
        "clamp" => (BinaryOp::Min, word(32)),
        _ => (BinaryOp::And, word(31)),
    })
}
