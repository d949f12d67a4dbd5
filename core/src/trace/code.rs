//! A tuple as one unsigned integer, for a radix sort.

use super::Tracer;
use crate::{
    ir::{BinaryOp, Comparison, InstBuilder, Operand, Type},
    layout::{Layout, Narrow},
};

impl Tracer {
    /// Numbers side by side order as a sort orders their tuple. This gives their first 64 bits or their next,
    /// by the `word`, or as many of those as there are.
    pub(crate) fn code_of_tuple(
        &mut self,
        numbers: &[Operand],
        layout: &Layout,
        word: u32,
    ) -> Operand {
        let count = |bits: u32| Operand::constant(Type::U32, bits.into());
        let (mut joined, mut end) = (Self::usize(0), 0);
        for (&number, narrow) in numbers.iter().zip(layout.narrow_leaves()) {
            let start = end;
            end += self.type_of(number).size() * u8::BITS;
            let (from, to) = (start.max(word * u64::BITS), end.min((word + 1) * u64::BITS));
            if from < to {
                let high = self.binary(BinaryOp::Shl, joined, count(to - from));
                let code = self.code_of(number, narrow);
                let mut low = self.cast(code, Type::U64);
                if to < end {
                    low = self.binary(BinaryOp::Shr, low, count(end - to));
                } else if from > start {
                    low = self.binary(BinaryOp::And, low, Self::usize((1 << (to - from)) - 1));
                }
                joined = self.binary(BinaryOp::Or, high, low);
            }
        }
        joined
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
