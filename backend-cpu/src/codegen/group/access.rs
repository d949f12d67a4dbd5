//! A group's loads and stores.

use cranelift_codegen::ir::{InstBuilder, Value, condcodes::IntCC};
use warpsafe_core::ir::{Address, Operand, Reg, Type};

use super::{
    Group,
    lanes::{Lanes, Values, vector_type},
};
use crate::{
    codegen::{
        arithmetic::{bitcast, machine_type},
        piece::{TRUSTED, UNALIGNED},
    },
    plan::Shape,
};

/// An address and a displacement.
type Place = (Value, i32);

/// Where each lane's access goes.
enum Places {
    Same(Place),
    /// The lanes' numbers follow each other from here.
    Row(Place),
    Apart(Vec<Place>),
}

impl Group<'_, '_> {
    pub(super) fn load(&mut self, dsts: &[Reg], at: Address) {
        let ty = self.e.type_of(dsts[0]);
        let places = self.places(at, ty, dsts.len());
        for (&dst, skip) in dsts.iter().zip((0..).step_by(ty.size() as usize)) {
            let mut load = |&(address, offset): &Place| {
                self.e.b.ins().load(machine_type(ty), TRUSTED, address, offset + skip)
            };
            let lanes = match &places {
                Places::Same(place) => Lanes::Linear(load(place), 0),
                Places::Row(start) => self.load_row(*start, ty),
                Places::Apart(places) => {
                    let lanes = Lanes::Scalars(places.iter().map(load).collect());
                    // Packing takes each lane straight from memory, and leaves registers free.
                    if ty.is_float() {
                        Lanes::Vectors(self.vectors(lanes, ty))
                    } else {
                        self.lone_steps += 1;
                        lanes
                    }
                }
            };
            self.set(dst, lanes);
        }
    }

    pub(super) fn store(&mut self, at: Address, values: &[Operand]) {
        let ty = self.e.type_of(values[0]);
        let places = self.places(at, ty, values.len());
        for (&value, skip) in values.iter().zip((0..).step_by(ty.size() as usize)) {
            let lanes = self.get(value);
            let places = match &places {
                Places::Row(start) => return self.store_row(*start, lanes, ty),
                // The last lane's store is the one that stays.
                Places::Same(place) => std::slice::from_ref(place),
                Places::Apart(places) => places,
            };
            self.lone_steps += 1;
            let values = self.scalars(lanes, ty);
            for (&(address, offset), &value) in
                places.iter().zip(&values[self.width - places.len()..])
            {
                self.e.b.ins().store(TRUSTED, value, address, offset + skip);
            }
        }
    }

    /// Reads a variable from its spill array. The threads may have come there by different ways, so the
    /// group gives up unless the lanes have the variable's shape.
    pub(super) fn restore(&mut self, reg: Reg) {
        let (ty, spill) = (self.e.type_of(reg), self.e.spill(reg));
        let Shape::Linear(step) = self.route.shapes.of(reg) else {
            let lanes = self.load_row(spill, ty);
            return self.set(reg, lanes);
        };
        let bits = ty.unsigned();
        let first = self.e.b.ins().load(machine_type(bits), TRUSTED, spill.0, spill.1);
        let (expected, found) = match self.load_row(spill, bits) {
            Lanes::Vectors(found) => (self.vectors(Lanes::Linear(first, step), bits), found),
            found => (self.scalars(Lanes::Linear(first, step), bits), self.scalars(found, bits)),
        };
        let b = &mut *self.e.b;
        let differences: Values =
            expected.iter().zip(found).map(|(&x, y)| b.ins().bxor(x, y)).collect();
        let mut differs = differences[1..].iter().fold(differences[0], |x, &y| b.ins().bor(x, y));
        if vector_type(bits).is_some() {
            differs = b.ins().vany_true(differs);
        }
        let ok = b.ins().icmp_imm_u(IntCC::Equal, differs, 0);
        self.require(ok);
        let first = bitcast(self.e.b, ty, first);
        self.e.set(reg, first);
    }

    fn load_row(&mut self, (address, offset): Place, ty: Type) -> Lanes {
        let wide = vector_type(ty).filter(|_| ty != Type::Bool);
        let part = wide.unwrap_or(machine_type(ty));
        let starts = (0..self.width as i32 * ty.size() as i32).step_by(part.bytes() as usize);
        let values = starts
            .map(|skip| self.e.b.ins().load(part, UNALIGNED, address, offset + skip))
            .collect();
        if wide.is_some() {
            return Lanes::Vectors(values);
        }
        self.lone_steps += 1;
        Lanes::Scalars(values)
    }

    pub(super) fn store_row(&mut self, (address, mut offset): Place, lanes: Lanes, ty: Type) {
        let values = if ty.size() < 4 || matches!(lanes, Lanes::Scalars(_)) {
            self.lone_steps += 1;
            self.scalars(lanes, ty)
        } else {
            self.vectors(lanes, ty)
        };
        for value in values {
            self.e.b.ins().store(UNALIGNED, value, address, offset);
            offset += self.e.b.func.dfg.value_type(value).bytes() as i32;
        }
    }

    /// For an access to `count` numbers.
    fn places(&mut self, at: Address, ty: Type, count: usize) -> Places {
        let (index, index_type) = (self.get(at.index), self.e.type_of(at.index));
        let Lanes::Linear(first, step) = index else {
            let indices = self.scalars(index, index_type);
            return Places::Apart(
                indices.into_iter().map(|index| self.e.address_with(at, index)).collect(),
            );
        };
        let (address, offset) = self.e.address_with(at, first);
        let Some(span) = self.span(index_type, first, step) else {
            return Places::Same((address, offset));
        };
        if index_type != Type::U64 {
            self.require_no_wrap(span);
        }
        let bytes = step.wrapping_mul(at.stride as i64);
        if count == 1 && bytes == i64::from(ty.size()) {
            return Places::Row((address, offset));
        }
        let of_lane = |lane| (self.e.b.ins().iadd_imm_s(address, bytes.wrapping_mul(lane)), offset);
        Places::Apart((0..self.width as i64).map(of_lane).collect())
    }
}
