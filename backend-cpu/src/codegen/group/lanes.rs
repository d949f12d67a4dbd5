//! The forms of a value that each lane has, and the ways between them.

use cranelift_codegen::ir::{self as clif, InstBuilder, Value, types};
use smallvec::SmallVec;
use warpsafe_core::ir::Type;

use super::Group;
use crate::codegen::{
    arithmetic::{as_lane, constant, machine_type},
    clif::{reinterpret, shuffle},
};

pub(super) type Values = SmallVec<[Value; 4]>;

#[derive(Clone)]
pub(super) enum Lanes {
    /// The first lane's value, and the step from each lane to the next.
    Linear(Value, i64),
    /// Of the type that [`vector_type`] gives.
    Vectors(Values),
    Scalars(Values),
}

/// A `Bool` is a mask of 32 equal bits. Narrow integers stay scalar.
pub(super) fn vector_type(ty: Type) -> Option<clif::Type> {
    match ty {
        Type::Bool => Some(types::I32X4),
        _ if ty.size() >= 4 => machine_type(ty).by(16 / ty.size()),
        _ => None,
    }
}

impl Lanes {
    pub(super) fn of_packed(values: Values, ty: Type) -> Self {
        if vector_type(ty).is_some() { Self::Vectors(values) } else { Self::Scalars(values) }
    }
}

impl Group<'_, '_> {
    /// In vectors if the type has them, and otherwise in scalars.
    pub(super) fn packed(&mut self, lanes: Lanes, ty: Type) -> Values {
        if vector_type(ty).is_some() { self.vectors(lanes, ty) } else { self.scalars(lanes, ty) }
    }

    pub(super) fn scalars(&mut self, lanes: Lanes, ty: Type) -> Values {
        let b = &mut *self.e.b;
        match lanes {
            Lanes::Scalars(values) => values,
            Lanes::Linear(value, 0) => SmallVec::from_elem(value, self.width),
            Lanes::Linear(first, step) => (0..self.width as i64)
                .map(|lane| {
                    let ahead = constant(b, ty, (lane * step) as u64);
                    b.ins().iadd(first, ahead)
                })
                .collect(),
            Lanes::Vectors(vectors) => {
                self.lone_steps += 1;
                let each = self.width / vectors.len();
                let extract = |lane: usize| {
                    let value = b.ins().extractlane(vectors[lane / each], (lane % each) as u8);
                    if ty != Type::Bool {
                        return value;
                    }
                    let bit = b.ins().band_imm_u(value, 1);
                    b.ins().ireduce(types::I8, bit)
                };
                (0..self.width).map(extract).collect()
            }
        }
    }

    /// The lanes of these vectors from last to first.
    pub(super) fn reversed(&mut self, vectors: Values, ty: Type) -> Lanes {
        let (b, words) = (&mut *self.e.b, if ty.size() == 8 { [2, 3, 0, 1] } else { [3, 2, 1, 0] });
        let turn = |vector| {
            let wide = b.func.dfg.value_type(vector);
            let bytes = reinterpret(b.ins(), types::I8X16, vector);
            let turned = shuffle(b.ins(), [bytes; 2], words);
            reinterpret(b.ins(), wide, turned)
        };
        Lanes::Vectors(vectors.into_iter().rev().map(turn).collect())
    }

    /// The type must have a [`vector_type`].
    pub(super) fn vectors(&mut self, lanes: Lanes, ty: Type) -> Values {
        let wide = vector_type(ty).expect("only wide types become vectors");
        let each = wide.lane_count() as usize;
        match lanes {
            Lanes::Vectors(vectors) => vectors,
            Lanes::Linear(first, step) => {
                let first = as_lane(self.e.b, ty, first);
                let same = self.e.b.ins().splat(wide, first);
                if step == 0 {
                    return SmallVec::from_elem(same, self.width / each);
                }
                let bytes = |lane: i64| (lane * step).to_le_bytes().into_iter().take(16 / each);
                let ahead: Vec<u8> = (0..self.width as i64).flat_map(bytes).collect();
                let add = |ahead: &[u8]| {
                    let ahead = self.e.b.func.dfg.constants.insert(ahead.into());
                    let ahead = self.e.b.ins().vconst(wide, ahead);
                    self.e.b.ins().iadd(same, ahead)
                };
                ahead.chunks(16).map(add).collect()
            }
            Lanes::Scalars(values) => {
                self.lone_steps += 1;
                let pack = |values: &[Value]| {
                    let first = as_lane(self.e.b, ty, values[0]);
                    let vector = self.e.b.ins().scalar_to_vector(wide, first);
                    (1..each).fold(vector, |vector, lane| {
                        let value = as_lane(self.e.b, ty, values[lane]);
                        self.e.b.ins().insertlane(vector, value, lane as u8)
                    })
                };
                values.chunks(each).map(pack).collect()
            }
        }
    }
}
