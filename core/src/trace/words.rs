//! Values to and from their numbers, and to and from the words that shuffles and atomics can move.

use super::{Node, Tracer};
use crate::{
    ir::{BinaryOp, InstBuilder, Operand, Type},
    layout::{Field, Layout, Shape},
};

fn count(bits: usize) -> Operand {
    Operand::constant(Type::U32, bits as u64)
}

impl Tracer {
    /// Builds a value from its numbers, which `leaf` gives in the order of [`Layout::visit`].
    pub(crate) fn build(
        &mut self,
        layout: &'static Layout,
        base: usize,
        leaf: &mut dyn FnMut(&mut Self, usize, Type) -> Operand,
    ) -> Node {
        match layout.shape {
            Shape::Scalar(ty) | Shape::Atomic(ty) => Node::Scalar(leaf(self, base, ty)),
            Shape::Record([]) | Shape::Parameter(_) => Node::unit(),
            Shape::Record(fields) => {
                let part = |&Field(name, at, field)| (name, self.build(field, base + at, leaf));
                Node::Record(fields.iter().map(part).collect())
            }
            Shape::Array(item, len) => {
                let items = (0..len).map(|i| self.build(item, base + i * item.size, leaf));
                Node::Array(item, items.collect())
            }
            Shape::Enum(variants, tag) => {
                let mut words = Vec::new();
                layout.visit(base, &mut |at, ty| words.push(leaf(self, at, ty)));
                let tag = self.number_in(&words, tag, Type::U8);
                let tag = self.tag_from(tag, variants.len());
                let variants = variants.iter().map(|variant| self.join_words(&words, variant.2));
                Node::Enum(tag, variants.enumerate().collect())
            }
        }
    }

    /// The inverse of [`operands`](Self::operands).
    pub(crate) fn value_of(&mut self, layout: &'static Layout, leaves: &[Operand]) -> Node {
        let mut leaves = leaves.iter().copied();
        self.build(layout, 0, &mut |_, _, ty| leaves.next().unwrap_or(Operand::constant(ty, 0)))
    }

    /// The numbers of a value, in the order of [`Layout::visit`].
    pub(crate) fn operands(&mut self, value: &Node, layout: &Layout) -> Vec<Operand> {
        self.leaves(value, layout).into_iter().map(|leaf| leaf.1).collect()
    }

    /// The same with their offsets. References are followed.
    pub(crate) fn leaves(&mut self, value: &Node, layout: &Layout) -> Vec<(usize, Operand)> {
        let mut leaves = Vec::new();
        self.each_leaf(value, layout, 0, &mut |offset, operand| leaves.push((offset, operand)));
        leaves
    }

    /// Calls `visit` with each of the [`leaves`](Self::leaves).
    pub(crate) fn each_leaf(
        &mut self,
        node: &Node,
        layout: &Layout,
        base: usize,
        visit: &mut dyn FnMut(usize, Operand),
    ) {
        match (node, layout.shape) {
            (Node::Ref(_), _) => {
                let value = self.value(node);
                self.each_leaf(&value, layout, base, visit);
            }
            (Node::Scalar(operand), _) => visit(base, *operand),
            (Node::Record(_), Shape::Record(fields)) => {
                for Field(name, offset, field) in fields {
                    self.each_leaf(node.field(name), field, base + offset, visit);
                }
            }
            (_, Shape::Array(item, len)) => {
                (0..len)
                    .for_each(|i| self.each_leaf(node.item(i), item, base + i * item.size, visit));
            }
            (Node::Enum(tag, cases), Shape::Enum(variants, at)) => {
                // What the variant leaves unused is zero, so equal values have equal bytes.
                let mut words = Vec::new();
                for (number, payload) in cases.iter() {
                    let holds = self.is_variant(node, *number);
                    let own = self.words(payload, variants[*number].2, layout.word(), layout.size);
                    words.extend(&own[words.len()..]);
                    for (word, own) in words.iter_mut().zip(own).filter(|it| *it.0 != it.1) {
                        *word = self.select(holds, own, *word);
                    }
                }
                let (tag, size) = (self.cast(*tag, Type::U8), layout.word().size() as usize);
                self.put_number(&mut words, at, tag);
                words.into_iter().enumerate().for_each(|(i, word)| visit(base + i * size, word));
            }
            _ => {}
        }
    }

    /// The value's bytes as 32-bit words, with zeros for padding.
    pub(crate) fn split_words(&mut self, value: &Node, layout: &Layout) -> Vec<Operand> {
        let value = self.value(value);
        self.words(&value, layout, Type::U32, layout.size)
    }

    fn words(&mut self, value: &Node, layout: &Layout, word: Type, bytes: usize) -> Vec<Operand> {
        let mut words = vec![Operand::constant(word, 0); bytes.div_ceil(word.size() as usize)];
        for (offset, leaf) in self.leaves(value, layout) {
            self.put_number(&mut words, offset, leaf);
        }
        words
    }

    /// The inverse of [`split_words`](Self::split_words).
    pub(crate) fn join_words(&mut self, words: &[Operand], layout: &'static Layout) -> Node {
        self.build(layout, 0, &mut |tracer, offset, ty| tracer.number_in(words, offset, ty))
    }

    /// Writes a number over zeros. Only one of 64 bits is wider than a word.
    fn put_number(&mut self, words: &mut [Operand], offset: usize, number: Operand) {
        let word = self.type_of(words[0]);
        let (at, within) = (offset / word.size() as usize, offset % word.size() as usize);
        let low = self.bits_as(number, word);
        let low = self.binary(BinaryOp::Shl, low, count(within * 8));
        words[at] = self.binary(BinaryOp::Or, words[at], low);
        if self.type_of(number).size() == 8 {
            let bits = self.bits_as(number, Type::U64);
            let high = self.binary(BinaryOp::Shr, bits, count(32));
            words[at + 1] = self.cast(high, Type::U32);
        }
    }

    fn number_in(&mut self, words: &[Operand], offset: usize, ty: Type) -> Operand {
        let size = self.type_of(words[0]).size() as usize;
        let low = self.binary(BinaryOp::Shr, words[offset / size], count(offset % size * 8));
        let mut bits = self.cast(low, ty.unsigned());
        if ty.size() == 8 {
            let high = self.cast(words[offset / size + 1], Type::U64);
            let high = self.binary(BinaryOp::Shl, high, count(32));
            bits = self.binary(BinaryOp::Or, bits, high);
        }
        self.bitcast(bits, ty)
    }
}
