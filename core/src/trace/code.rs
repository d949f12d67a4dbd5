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
        let is_nan = match narrow {
            Some(narrow) => {
                let size = self.binary(BinaryOp::And, bits, Operand::constant(ty, 0x7fff));
                self.compare(
                    Comparison::Gt,
                    size,
                    Operand::constant(ty, narrow.bits_of(f32::INFINITY)),
                )
            }
            None => self.compare(Comparison::Ne, number, number),
        };
        self.select(is_nan, all, code)
    }
}
