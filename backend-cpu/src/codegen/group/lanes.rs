//! The forms of a value that each lane has, and the ways between them.

use cranelift_codegen::ir::{self as clif, InstBuilder, Value, types};
use smallvec::SmallVec;
use warpsafe_core::ir::Type;

use super::{Group, casts::Resize};
use crate::codegen::{
    arithmetic::{as_lane, constant, machine_type},
    clif::{reinterpret, reversed},
    piece::{TRUSTED, VECTOR_BYTES},
};

pub(super) type Values = SmallVec<[Value; 4]>;

#[derive(Clone)]
pub(super) enum Lanes {
    /// The first lane's value, and the step from each lane to the next.
    Linear(Value, i64),
    /// Of the type that [`vector_type`] gives, but a `Bool` is as wide as the numbers that it came from.
    /// Narrow numbers may fill only the start of one vector.
    Vectors(Values),
    Scalars(Values),
}

/// A `Bool` is a mask of 32 equal bits.
pub(super) fn vector_type(ty: Type) -> clif::Type {
    let lane = if ty == Type::Bool { types::I32 } else { machine_type(ty) };
    lane.by(VECTOR_BYTES / lane.bytes()).expect("every number has a vector")
}

impl Group<'_, '_> {
    /// How many vectors of a type a group takes.
    pub(super) fn parts(&self, wide: clif::Type) -> usize {
        self.width.div_ceil(wide.lane_count() as usize)
    }

    /// The bytes of a lane.
    pub(super) fn lane_size(&self, vectors: &Values) -> u32 {
        self.e.b.func.dfg.value_type(vectors[0]).lane_type().bytes()
    }

    /// Where the group's numbers do not fill a vector, the integer that they do fill.
    pub(super) fn stub(&self, ty: Type) -> Option<Type> {
        let bytes = vector_type(ty).lane_type().bytes() * self.width as u32;
        [Type::U32, Type::U64].into_iter().find(|stub| stub.size() == bytes)
    }

    /// That integer of such a vector.
    pub(super) fn as_stub(&mut self, vector: Value, stub: Type) -> Value {
        let stubs = reinterpret(self.e.b.ins(), vector_type(stub), vector);
        self.e.b.ins().extractlane(stubs, 0)
    }

    pub(super) fn scalars(&mut self, lanes: Lanes, ty: Type) -> Values {
        match lanes {
            Lanes::Scalars(values) => values,
            Lanes::Linear(value, 0) => SmallVec::from_elem(value, self.width),
            Lanes::Linear(first, step) => (0..self.width as i64)
                .map(|lane| {
                    let ahead = constant(self.e.b, ty, (lane * step) as u64);
                    self.e.b.ins().iadd(first, ahead)
                })
                .collect(),
            // To load them again takes less than to take them out.
            Lanes::Vectors(vectors)
                if let Some(&(address, offset)) = self.rows.get(&vectors[0]) =>
            {
                self.lone_steps += 1;
                let (flags, b) = (TRUSTED.with_readonly(), &mut *self.e.b);
                let skips = (0..self.width as i32).map(|lane| lane * ty.size() as i32);
                skips
                    .map(|skip| b.ins().load(machine_type(ty), flags, address, offset + skip))
                    .collect()
            }
            Lanes::Vectors(vectors) => {
                self.lone_steps += 1;
                let (each, b) =
                    ((VECTOR_BYTES / self.lane_size(&vectors)) as usize, &mut *self.e.b);
                let extract = |lane: usize| {
                    let value = b.ins().extractlane(vectors[lane / each], (lane % each) as u8);
                    if ty != Type::Bool {
                        return value;
                    }
                    let bit = b.ins().band_imm_u(value, 1);
                    if each == VECTOR_BYTES as usize {
                        bit
                    } else {
                        b.ins().ireduce(types::I8, bit)
                    }
                };
                (0..self.width).map(extract).collect()
            }
        }
    }

    /// The lanes of whole vectors from last to first.
    pub(super) fn reversed(&mut self, vectors: Values) -> Lanes {
        let turn = |vector| reversed(&mut self.e.b.cursor(), vector);
        Lanes::Vectors(vectors.into_iter().rev().map(turn).collect())
    }

    /// A `Bool` in lanes of so many bytes.
    pub(super) fn masks(&mut self, lanes: Lanes, size: u32) -> Values {
        let masks = match lanes {
            Lanes::Vectors(masks) => masks,
            lanes => self.vectors(lanes, Type::Bool),
        };
        self.resized(masks, size, Resize::Signed)
    }

    /// Those of the [`vector_type`].
    pub(super) fn vectors(&mut self, lanes: Lanes, ty: Type) -> Values {
        let wide = vector_type(ty);
        let (each, parts) = (wide.lane_count() as usize, self.parts(wide));
        match lanes {
            Lanes::Vectors(_) if ty == Type::Bool => self.masks(lanes, wide.lane_type().bytes()),
            Lanes::Vectors(vectors) => vectors,
            Lanes::Linear(first, step) => {
                let first = as_lane(self.e.b, ty, first);
                let same = self.e.b.ins().splat(wide, first);
                if step == 0 {
                    return SmallVec::from_elem(same, parts);
                }
                let bytes = |lane: i64| (lane * step).to_le_bytes().into_iter().take(16 / each);
                let ahead: Vec<u8> = (0..(parts * each) as i64).flat_map(bytes).collect();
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
                    let vector = match wide.lane_type().bytes() {
                        // Cranelift has no other way for these.
                        ..4 => self.e.b.ins().splat(wide, first),
                        _ => self.e.b.ins().scalar_to_vector(wide, first),
                    };
                    (1..values.len()).fold(vector, |vector, lane| {
                        let value = as_lane(self.e.b, ty, values[lane]);
                        self.e.b.ins().insertlane(vector, value, lane as u8)
                    })
                };
                values.chunks(each).map(pack).collect()
            }
        }
    }
}
