//! Fills the padding of an element that goes to global memory with zeros.
//!
//! Vectors are copied as bytes, and a checker such as compute-sanitizer reports those that nothing
//! wrote. A number grows over the padding behind it, so this seldom takes another store.

use super::{Node, Tracer};
use crate::{
    ir::{InstBuilder, Operand, Type},
    layout::Layout,
};

impl Tracer {
    /// Aligned numbers that cover all the bytes of a value, each with its offset.
    pub(super) fn with_padding(&mut self, value: &Node, layout: &Layout) -> Vec<(usize, Operand)> {
        let (mut leaves, size) = (self.leaves(value, layout), layout.size);
        leaves.sort_by_key(|leaf| leaf.0);
        // The value is aligned for its widest number.
        let Some(align) = leaves.iter().map(|leaf| self.type_of(leaf.1).size()).max() else {
            return leaves;
        };
        let (mut leaves, mut all, mut at) = (leaves.into_iter().peekable(), Vec::new(), 0);
        while at < size {
            let leaf = leaves.next_if(|leaf| leaf.0 == at);
            let end = leaves.peek().map_or(size, |next| next.0);
            let fits = |ty: &Type| {
                let bytes = ty.size() as usize;
                ty.size() <= align && at.is_multiple_of(bytes) && at + bytes <= end
            };
            let wide = [Type::U64, Type::U32, Type::U16].into_iter().find(fits).unwrap_or(Type::U8);
            let number = match leaf.map(|leaf| (leaf.1, self.type_of(leaf.1))) {
                Some((leaf, ty)) if ty.size() == wide.size() => leaf,
                Some((leaf, _)) => self.bits_as(leaf, wide),
                None => Operand::constant(wide, 0),
            };
            all.push((at, number));
            at += wide.size() as usize;
        }
        all
    }
}
