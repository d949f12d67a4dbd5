//! A group's loads and stores.

use std::mem::offset_of;

use cranelift_codegen::ir::{BlockArg, InstBuilder, MemFlagsData, condcodes::IntCC};
use warpsafe_core::ir::{Address, Operand, Reg, Type};

use super::{
    Group,
    lanes::{Lanes, Values, vector_type},
};
use crate::{
    abi::Frame,
    codegen::{
        arithmetic::{bitcast, machine_type},
        clif::reinterpret,
        flow::enter,
        piece::{Place, TRUSTED, UNALIGNED},
    },
    plan::Shape,
};

/// A block with cuts leaves memory idle in most of its pieces, so it fetches this many bytes ahead.
const AHEAD: i32 = 2048;

/// Where each lane's access goes.
enum Places {
    Same(Place),
    /// The lanes' numbers follow each other from here.
    Row(Place),
    /// They do so from the last lane to the first, all of which run, and they fill vectors.
    Backwards(Place),
    /// Each lane's several numbers follow those of the last, all lanes run, and they fill vectors.
    Fields(Place),
    Apart(Vec<Place>),
}

impl Group<'_, '_> {
    pub(super) fn load(&mut self, dsts: &[Reg], at: Address) {
        let ty = self.e.type_of(dsts[0]);
        let (places, flags) = (self.places(at, ty, dsts.len()), self.e.load_flags(at, UNALIGNED));
        if let Places::Fields((address, offset)) = places {
            let row = self.width as i32 * ty.size() as i32;
            let load = |at: i32| self.load_row((address, offset + at * row), ty, flags);
            let mixed = (0..dsts.len() as i32).flat_map(load).collect();
            let fields = dsts.iter().zip(self.deinterleaved(mixed, ty, dsts.len()));
            return fields.for_each(|(&dst, vectors)| self.set(dst, Lanes::Vectors(vectors)));
        }
        for (&dst, skip) in dsts.iter().zip((0..).step_by(ty.size() as usize)) {
            let lanes = match places {
                Places::Same((address, offset)) => {
                    let value =
                        self.e.b.ins().load(machine_type(ty), flags, address, offset + skip);
                    Lanes::Linear(value, 0)
                }
                Places::Row(start) => {
                    let whole = |this: &mut Self| this.load_row(start, ty, flags);
                    let values = self.whole_or_apart(start, ty, whole, |this, places| {
                        let lanes = this.load_apart(places, 0, ty, flags);
                        this.vectors(lanes, ty)
                    });
                    if ty.size() < 4 && flags.readonly() && self.active.is_none() {
                        self.rows.insert(values[0], start);
                    }
                    Lanes::Vectors(values)
                }
                Places::Backwards(start) => {
                    let vectors = self.load_row(start, ty, flags);
                    self.reversed(vectors)
                }
                Places::Fields(_) => unreachable!("they are loaded together"),
                Places::Apart(ref places) => self.load_apart(places, skip, ty, flags),
            };
            self.set(dst, lanes);
        }
    }

    pub(super) fn store(&mut self, at: Address, values: &[Operand]) {
        let ty = self.e.type_of(values[0]);
        let places = self.places(at, ty, values.len());
        if let Places::Fields(start) = places {
            let vectors = |&value: &Operand| {
                let lanes = self.get(value);
                self.vectors(lanes, ty)
            };
            let fields = Vec::from_iter(values.iter().map(vectors));
            let mixed = self.interleaved(&fields, ty);
            return self.store_row(start, Lanes::Vectors(mixed), ty);
        }
        for (&value, skip) in values.iter().zip((0..).step_by(ty.size() as usize)) {
            let lanes = self.get(value);
            match places {
                Places::Row(start) => {
                    let whole = |this: &mut Self| {
                        this.store_row(start, lanes.clone(), ty);
                        Values::new()
                    };
                    self.whole_or_apart(start, ty, whole, |this, places| {
                        this.store_apart(places, 0, lanes.clone(), ty);
                        Values::new()
                    });
                }
                Places::Backwards(start) => {
                    let vectors = self.vectors(lanes, ty);
                    let lanes = self.reversed(vectors);
                    self.store_row(start, lanes, ty);
                }
                // The last running lane's store is the one that stays.
                Places::Same(place)
                    if self.active.is_none() || matches!(lanes, Lanes::Linear(_, 0)) =>
                {
                    let last = self.scalars(lanes, ty)[self.width - 1];
                    self.e.b.ins().store(TRUSTED, last, place.0, place.1 + skip);
                }
                Places::Same(place) => self.store_apart(&vec![place; self.width], skip, lanes, ty),
                Places::Fields(_) => unreachable!("they are stored together"),
                Places::Apart(ref places) => self.store_apart(places, skip, lanes, ty),
            }
        }
    }

    /// An access to a row, which in a region goes lane by lane unless all lanes run.
    fn whole_or_apart(
        &mut self,
        (address, offset): Place,
        ty: Type,
        whole: impl FnOnce(&mut Self) -> Values,
        apart: impl FnOnce(&mut Self, &[Place]) -> Values,
    ) -> Values {
        let Some(running) = self.active else { return whole(self) };
        let [all, some, next] = [(); 3].map(|()| self.e.b.create_block());
        let is_whole = self.e.b.ins().icmp_imm_u(IntCC::Equal, running, (1 << self.width) - 1);
        self.e.b.ins().brif(is_whole, all, &[], some, &[]);
        let leave = |this: &mut Self, values: &Values| {
            this.e.b.ins().jump(next, &Vec::from_iter(values.iter().copied().map(BlockArg::from)));
        };
        enter(self.e.b, all);
        let values = whole(self);
        leave(self, &values);

        enter(self.e.b, some);
        let places = (0..self.width as i32).map(|lane| (address, offset + lane * ty.size() as i32));
        let values = apart(self, &Vec::from_iter(places));
        leave(self, &values);
        enter(self.e.b, next);
        let b = &mut *self.e.b;
        values.iter().map(|&it| b.append_block_param(next, b.func.dfg.value_type(it))).collect()
    }

    /// A lane's place, some bytes on. An idle lane's may be anywhere, so it gets one in the frame.
    fn place_of(&mut self, lane: usize, (address, offset): Place, skip: i32) -> Place {
        let Some(running) = self.active else { return (address, offset + skip) };
        let (b, offset) = (&mut *self.e.b, offset + skip);
        let own = b.ins().iadd_imm_s(address, i64::from(offset));
        let spare = b.ins().iadd_imm_u(self.e.frame, offset_of!(Frame, unread) as i64);
        let runs = b.ins().band_imm_u(running, 1 << lane);
        (b.ins().select(runs, own, spare), 0)
    }

    fn load_apart(&mut self, places: &[Place], skip: i32, ty: Type, flags: MemFlagsData) -> Lanes {
        let load = |(lane, &place)| {
            let (address, offset) = self.place_of(lane, place, skip);
            self.e.b.ins().load(machine_type(ty), flags, address, offset)
        };
        let lanes = Lanes::Scalars(places.iter().enumerate().map(load).collect());
        // Packing takes each lane straight from memory, and leaves registers free.
        if ty.is_float() {
            return Lanes::Vectors(self.vectors(lanes, ty));
        }
        self.lone_steps += 1;
        lanes
    }

    fn store_apart(&mut self, places: &[Place], skip: i32, lanes: Lanes, ty: Type) {
        self.lone_steps += 1;
        for (lane, value) in self.scalars(lanes, ty).into_iter().enumerate() {
            let (address, offset) = self.place_of(lane, places[lane], skip);
            self.e.b.ins().store(TRUSTED, value, address, offset);
        }
    }

    /// Writes an operand to an array in scratch memory.
    pub(super) fn save(&mut self, operand: Operand, place: Place) {
        match (self.get(operand), self.e.type_of(operand)) {
            (lanes, Type::Bool) => {
                let masks = Lanes::Vectors(self.vectors(lanes, Type::Bool));
                self.store_row(place, masks, Type::U32);
            }
            (lanes, ty) => self.store_row(place, lanes, ty),
        }
    }

    /// Reads a register from such an array. The threads may have come there by different ways, so the
    /// group gives up unless the lanes have the register's shape.
    pub(super) fn restore(&mut self, reg: Reg, place: Place) {
        let ty = self.e.type_of(reg);
        let Shape::Linear(step) = self.route.shapes.of(reg) else {
            let values = self.load_row(place, ty, UNALIGNED);
            return self.set(reg, Lanes::Vectors(values));
        };
        let bits = if ty == Type::Bool { Type::U32 } else { ty.unsigned() };
        let first = self.e.b.ins().load(machine_type(bits), TRUSTED, place.0, place.1);
        let expected = self.vectors(Lanes::Linear(first, step), bits);
        let (found, b) = (self.load_row(place, bits, UNALIGNED), &mut *self.e.b);
        let differences: Values =
            expected.iter().zip(found).map(|(&x, y)| b.ins().bxor(x, y)).collect();
        let differs = differences[1..].iter().fold(differences[0], |x, &y| b.ins().bor(x, y));
        let differs = match self.stub(bits) {
            Some(stub) => self.as_stub(differs, stub),
            None => self.e.b.ins().vany_true(differs),
        };
        self.require_none(differs);
        let first = match ty {
            Type::Bool => self.e.b.ins().icmp_imm_u(IntCC::NotEqual, first, 0),
            _ => bitcast(self.e.b, ty, first),
        };
        self.e.set(reg, first);
    }

    fn load_row(&mut self, (address, offset): Place, ty: Type, flags: MemFlagsData) -> Values {
        let wide = vector_type(ty);
        if let Some(stub) = self.stub(ty) {
            let bits = self.e.b.ins().load(machine_type(stub), flags, address, offset);
            let vector = self.e.b.ins().scalar_to_vector(vector_type(stub), bits);
            return Values::from_elem(reinterpret(self.e.b.ins(), wide, vector), 1);
        }
        let skips = (0..self.parts(wide) as i32).map(|at| at * wide.bytes() as i32);
        skips.map(|skip| self.e.b.ins().load(wide, flags, address, offset + skip)).collect()
    }

    fn store_row(&mut self, (address, mut offset): Place, lanes: Lanes, ty: Type) {
        let values = if let Lanes::Scalars(values) = lanes {
            self.lone_steps += 1;
            values
        } else {
            let vectors = self.vectors(lanes, ty);
            match self.stub(ty) {
                Some(stub) => Values::from_elem(self.as_stub(vectors[0], stub), 1),
                None => vectors,
            }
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
            if self.e.plan.graph.is_cut() && self.e.is_global(at) {
                self.e.prefetch(at.array, (address, offset.wrapping_add(AHEAD)));
            }
            return Places::Row((address, offset));
        }
        let fills = self.stub(ty).is_none() && self.active.is_none();
        // Long integers would have to come out of their vectors again.
        if matches!(count, 2 | 4)
            && bytes == count as i64 * i64::from(ty.size())
            && fills
            && (ty.is_float() || ty.size() < 8)
        {
            return Places::Fields((address, offset));
        }
        if count == 1 && bytes == -i64::from(ty.size()) && fills {
            let last = self.e.b.ins().iadd_imm_s(address, bytes * (self.width as i64 - 1));
            return Places::Backwards((last, offset));
        }
        let of_lane = |lane| {
            let distance = bytes.wrapping_mul(lane);
            match i16::try_from(distance).ok().zip(i16::try_from(offset).ok()) {
                Some((near, _)) => (address, offset + i32::from(near)),
                None => (self.e.b.ins().iadd_imm_s(address, distance), offset),
            }
        };
        Places::Apart((0..self.width as i64).map(of_lane).collect())
    }
}
