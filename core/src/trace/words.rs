//! Any element as 32-bit words, which is what shuffles and atomics can move.

use super::{Node, Tracer};
use crate::{
    ir::{BinaryOp, InstBuilder, Operand, Type},
    layout::Layout,
};

fn word(bits: usize) -> Operand {
    Operand::constant(Type::U32, bits as u64)
}

impl Tracer {
    /// The value's bytes, with zeros for padding.
    pub(crate) fn split_words(&mut self, value: &Node, layout: &Layout) -> Vec<Operand> {
        let mut words = vec![word(0); layout.size.div_ceil(4)];
        for (offset, leaf) in self.value(value).leaves(layout) {
            let low = self.bits_as(leaf, Type::U32);
            let low = self.binary(BinaryOp::Shl, low, word(offset % 4 * 8));
            words[offset / 4] = self.binary(BinaryOp::Or, words[offset / 4], low);
            if self.type_of(leaf).size() == 8 {
                let bits = self.bits_as(leaf, Type::U64);
                let high = self.binary(BinaryOp::Shr, bits, word(32));
                words[offset / 4 + 1] = self.cast(high, Type::U32);
            }
        }
        words
    }

    /// The inverse of [`split_words`](Self::split_words).
    pub(crate) fn join_words(&mut self, words: &[Operand], layout: &'static Layout) -> Node {
        Node::build(layout, 0, &mut |offset, ty| {
            let low = self.binary(BinaryOp::Shr, words[offset / 4], word(offset % 4 * 8));
            let mut bits = self.cast(low, ty.unsigned());
            if ty.size() == 8 {
                let high = self.cast(words[offset / 4 + 1], Type::U64);
                let high = self.binary(BinaryOp::Shl, high, word(32));
                bits = self.binary(BinaryOp::Or, bits, high);
            }
            self.bitcast(bits, ty)
        })
    }
}
