//! Elements of two or four numbers, which lie together in memory while each has vectors of its own in a group.

use cranelift_codegen::ir::{InstBuilder, Value, types};
use warpsafe_core::ir::Type;

use super::{
    Group,
    casts::Resize,
    lanes::{Values, vector_type},
};
use crate::codegen::clif::{reinterpret, shuffle};

impl Group<'_, '_> {
    /// The vectors of each of `count` fields, given those of memory.
    pub(super) fn deinterleaved(&mut self, mixed: Values, ty: Type, count: usize) -> Vec<Values> {
        if count == 1 {
            return vec![mixed];
        }
        let [evens, odds] = [0, 1].map(|side| {
            let own = self.every_other(&mixed, ty, side);
            self.deinterleaved(own, ty, count / 2)
        });
        evens.into_iter().zip(odds).flat_map(<[_; 2]>::from).collect()
    }

    /// The other way round.
    pub(super) fn interleaved(&mut self, fields: &[Values], ty: Type) -> Values {
        if let [only] = fields {
            return only.clone();
        }
        let [evens, odds] = [0, 1].map(|side| {
            self.interleaved(&Vec::from_iter(fields.iter().skip(side).step_by(2).cloned()), ty)
        });
        evens.into_iter().zip(odds).flat_map(|(even, odd)| self.zipped([even, odd], ty)).collect()
    }

    /// The even lanes, or on `side` 1 the odd ones.
    fn every_other(&mut self, mixed: &Values, ty: Type, side: u8) -> Values {
        let (wide, bits) = (vector_type(ty), i64::from(ty.bits()));
        let half = |two: &[Value]| match ty.size() {
            8 => shuffle(
                &mut self.e.b.cursor(),
                [two[0], two[1]],
                [0, 1, 4, 5].map(|word| word + 2 * side),
                wide,
            ),
            4 => shuffle(
                &mut self.e.b.cursor(),
                [two[0], two[1]],
                [0, 2, 4, 6].map(|word| word + side),
                wide,
            ),
            size => {
                let (b, pairs) =
                    (&mut *self.e.b, if size == 1 { types::I16X8 } else { types::I32X4 });
                let own = |&vector: &Value| {
                    let both = reinterpret(b.ins(), pairs, vector);
                    let high = if side == 0 { b.ins().ishl_imm_u(both, bits) } else { both };
                    b.ins().sshr_imm_u(high, bits)
                };
                let extended = two.iter().map(own).collect();
                self.resized(extended, size, Resize::Signed)[0]
            }
        };
        mixed.chunks(2).map(half).collect()
    }

    /// The lanes of two vectors in turns.
    fn zipped(&mut self, two: [Value; 2], ty: Type) -> [Value; 2] {
        let wide = vector_type(ty);
        match ty.size() {
            8 => [[0, 1, 4, 5], [2, 3, 6, 7]]
                .map(|words| shuffle(&mut self.e.b.cursor(), two, words, wide)),
            4 => [[0, 4, 1, 5], [2, 6, 3, 7]]
                .map(|words| shuffle(&mut self.e.b.cursor(), two, words, wide)),
            _ => {
                let b = &mut *self.e.b;
                let [lows, highs] = two.map(|it| [b.ins().uwiden_low(it), b.ins().uwiden_high(it)]);
                [0, 1].map(|half| {
                    let high = b.ins().ishl_imm_u(highs[half], i64::from(ty.bits()));
                    let both = b.ins().bor(lows[half], high);
                    reinterpret(b.ins(), wide, both)
                })
            }
        }
    }
}
