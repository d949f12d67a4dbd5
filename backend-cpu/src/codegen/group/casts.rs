//! Casts of vectors, which may change how many a group takes.

use cranelift_codegen::ir::{InstBuilder, Value, types};
use warpsafe_core::ir::Type;

use super::{
    Group,
    lanes::{Lanes, Values, vector_type},
};
use crate::codegen::clif::shuffle;

/// What happens to integers whose lanes change their size.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Resize {
    /// They are signed, and saturate. Those of eight bytes must fit four.
    Signed,
    /// They are extended with zeros. Signed ones saturate to unsigned ones.
    Unsigned,
    /// They are cut to their low bytes.
    Wrapping,
}

/// Whether a cast pays in vectors. Long integers are mostly indices, and few processors convert them.
pub(super) fn is_for_vectors(from: Type, to: Type) -> bool {
    match (from, to) {
        (Type::F32 | Type::F64, Type::F32 | Type::F64) => true,
        (_, Type::F64) => from.size() < 4 || from == Type::I32,
        _ => from.size() <= 4 && to.size() <= 4,
    }
}

impl Group<'_, '_> {
    /// The cast must be [for vectors](is_for_vectors).
    pub(super) fn cast(&mut self, lanes: Lanes, from: Type, to: Type) -> Values {
        if from == Type::Bool {
            let masks = self.masks(lanes, to.size());
            return masks.into_iter().map(|mask| self.e.b.ins().ineg(mask)).collect();
        }
        let (vectors, wide) = (self.vectors(lanes, from), vector_type(to));
        let of_sign = |ty: Type| if ty.is_signed() { Resize::Signed } else { Resize::Unsigned };
        match (from.is_float(), to.is_float()) {
            _ if from == to => vectors,
            (false, false) if to.size() < from.size() => {
                self.resized(vectors, to.size(), Resize::Wrapping)
            }
            (false, false) => self.resized(vectors, to.size(), of_sign(from)),
            (false, true) => {
                let words = self.resized(vectors, 4, of_sign(from));
                let integers = self.resized(words, to.size(), Resize::Signed);
                let convert = |vector| match from {
                    Type::U32 => self.e.b.ins().fcvt_from_uint(wide, vector),
                    _ => self.e.b.ins().fcvt_from_sint(wide, vector),
                };
                integers.into_iter().map(convert).collect()
            }
            (true, false) => {
                let convert = |vector| match to {
                    Type::U32 => self.e.b.ins().fcvt_to_uint_sat(types::I32X4, vector),
                    _ => self.e.b.ins().fcvt_to_sint_sat(types::I32X4, vector),
                };
                let words = vectors.into_iter().map(convert).collect();
                self.resized(words, to.size(), of_sign(to))
            }
            (true, true) if to == Type::F64 => {
                let promote = |low| {
                    let high =
                        shuffle(&mut self.e.b.cursor(), [low; 2], [2, 3, 2, 3], types::F32X4);
                    [low, high].map(|half| self.e.b.ins().fvpromote_low(half))
                };
                vectors.into_iter().flat_map(promote).collect()
            }
            (true, true) => {
                let demote = |two: &[Value]| {
                    let halves = [two[0], two[1]].map(|half| self.e.b.ins().fvdemote(half));
                    shuffle(&mut self.e.b.cursor(), halves, [0, 1, 4, 5], wide)
                };
                vectors.chunks(2).map(demote).collect()
            }
        }
    }

    /// The same integers in lanes of so many bytes.
    pub(super) fn resized(&mut self, mut vectors: Values, size: u32, how: Resize) -> Values {
        while self.lane_size(&vectors) < size {
            let b = &mut *self.e.b;
            let widen = |vector| match how {
                Resize::Signed => [b.ins().swiden_low(vector), b.ins().swiden_high(vector)],
                _ => [b.ins().uwiden_low(vector), b.ins().uwiden_high(vector)],
            };
            vectors = vectors.into_iter().flat_map(widen).collect();
            vectors.truncate(self.parts(self.e.b.func.dfg.value_type(vectors[0])));
        }
        if let (Resize::Wrapping, spare @ 1..) =
            (how, 8 * i64::from(self.lane_size(&vectors) - size))
        {
            // Then they saturate to what they are.
            for vector in &mut vectors {
                let high = self.e.b.ins().ishl_imm_u(*vector, spare);
                *vector = self.e.b.ins().sshr_imm_u(high, spare);
            }
        }
        while self.lane_size(&vectors) > size {
            let own = self.lane_size(&vectors);
            let narrow = |two: &[Value]| match (two[0], two[two.len() - 1]) {
                (low, high) if own == 8 => {
                    shuffle(&mut self.e.b.cursor(), [low, high], [0, 2, 4, 6], types::I32X4)
                }
                (low, high) if how == Resize::Unsigned && own == 2 * size => {
                    self.e.b.ins().unarrow(low, high)
                }
                (low, high) => self.e.b.ins().snarrow(low, high),
            };
            vectors = vectors.chunks(2).map(narrow).collect();
        }
        vectors
    }
}
