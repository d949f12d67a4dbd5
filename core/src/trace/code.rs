//! A tuple as one unsigned integer, for a radix sort.

use super::Tracer;
use crate::{
    ir::{BinaryOp, Comparison, InstBuilder, Operand, Type},
    layout::{Layout, Narrow},
};

impl Tracer {
    /// Numbers of up to 64 bits in all, side by side, so that the result orders as a sort orders their tuple.
    pub(crate) fn code_of_tuple(&mut self, numbers: &[Operand], layout: &Layout) -> Operand {
        numbers.iter().zip(layout.narrow_leaves()).fold(
            Self::usize(0),
            |earlier, (&number, narrow)| {
                let width =
                    Operand::constant(Type::U32, u64::from(self.type_of(number).size() * u8::BITS));
                let (high, code) =
                    (self.binary(BinaryOp::Shl, earlier, width), self.code_of(number, narrow));
                let low = self.cast(code, Type::U64);
                self.binary(BinaryOp::Or, high, low)
            },
        )
    }

    /// Both zeros have one code, and so have all NaNs.
    fn code_of(&mut self, number: Operand, narrow: Option<Narrow>) -> Operand {
        let ty = self.type_of(number);
        let bits = self.bitcast(number, ty.unsigned());
        let [zero, sign, all] = [0, 1 << (ty.size() * u8::BITS - 1), u64::MAX]
            .map(|it| Operand::constant(ty.unsigned(), it));
        if !ty.is_float() && narrow.is_none() {
            return self.binary(BinaryOp::Xor, bits, if ty.is_signed() { sign } else { zero });
        }
        let (above, below) = (self.binary(BinaryOp::Or, bits, sign), self.sub(zero, bits));
        let is_positive = self.compare(Comparison::Lt, bits, sign);
        let code = self.select(is_positive, above, below);
        let is_nan = self.is_nan(number, narrow);
        self.select(is_nan, all, code)
    }

    /// Whether any of the numbers is −0 or a NaN, and so shares its code with other bits.
    pub(crate) fn has_alias(&mut self, numbers: &[Operand], layout: &Layout) -> Operand {
        let mut found = Self::bool(false);
        for (&number, narrow) in numbers.iter().zip(layout.narrow_leaves()) {
            let ty = self.type_of(number);
            if ty.is_float() || narrow.is_some() {
                let (bits, sign) = (self.bitcast(number, ty.unsigned()), 1 << (ty.bits() - 1));
                let is_zero =
                    self.compare(Comparison::Eq, bits, Operand::constant(ty.unsigned(), sign));
                let is_nan = self.is_nan(number, narrow);
                let is_either = self.binary(BinaryOp::Or, is_zero, is_nan);
                found = self.binary(BinaryOp::Or, found, is_either);
            }
        }
        found
    }

    fn is_nan(&mut self, number: Operand, narrow: Option<Narrow>) -> Operand {
        let Some(narrow) = narrow else { return self.compare(Comparison::Ne, number, number) };
        let size = self.binary(BinaryOp::And, number, Operand::constant(Type::U16, 0x7fff));
        self.compare(
            Comparison::Gt,
            size,
            Operand::constant(Type::U16, narrow.bits_of(f32::INFINITY)),
        )
    }
}
