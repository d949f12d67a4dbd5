//! Loads, stores and atomics.

use warpsafe_core::ir::{Combine, Space, Type, eval};

use super::{block::Common, diagnose::Use, turn::Turn, warp::Path};
use crate::{
    code::{Access, Action, Atomic, Pc, Point, Spread},
    lanes::{self, WARP},
    launch::{Binding, Launch},
    memory::{Memory, Value},
    race::{Place, Probe, Releases},
};

/// One lane's access, which is in bounds and aligned.
#[derive(Clone, Copy)]
pub(super) struct Target<'a> {
    pub(super) access: &'a Access,
    pub(super) point: &'a Point,
    pub(super) array: &'a Binding,
    pub(super) lane: usize,
    /// The first byte, in the memory that holds the array.
    pub(super) byte: usize,
}

impl Target<'_> {
    #[inline(always)]
    fn memory<'m>(&self, launch: &'m Launch<'_>, block: &'m Common) -> &'m Memory {
        match self.array.space {
            Space::Shared => &block.shared,
            Space::Local => &block.local,
            Space::Global | Space::Constant => &launch.buffers[self.array.buffer],
        }
    }

    fn place(&self) -> Place {
        let buffer = (self.array.space == Space::Global).then_some(self.array.buffer);
        Place { buffer, byte: self.byte, size: self.point.size }
    }

    #[inline(always)]
    fn releases<'r>(&self, shared: &'r mut Releases, global: &'r mut Releases) -> &'r mut Releases {
        if self.array.space == Space::Global { global } else { shared }
    }
}

fn update(with: &Combine, ty: Type, old: Value, operand: Value) -> Value {
    let op = match with {
        Combine::Op(op) => op,
        Combine::Function(function) => {
            let undefined = if old.undefined | operand.undefined == 0 { 0 } else { ty.mask() };
            return Value { bits: function.call(&[old.bits, operand.bits]) & ty.mask(), undefined };
        }
    };
    let Some(op) = op.binary() else { return operand };
    let function = |a, b| eval::binary(op, ty, a, b);
    let undefined = Spread::of_binary(op, ty).apply([old, operand, Value::default()], function);
    Value { bits: function(old.bits, operand.bits), undefined: undefined & ty.mask() }
}

impl<'a> Turn<'_, 'a> {
    /// Gives the lanes that survive.
    pub(super) fn access(&mut self, access: &'a Access, here: Path) -> u32 {
        let active = self.require_defined(access.index, here, Use::Address);
        let point = &self.launch.code.points[access.point as usize];
        let array = &self.launch.arrays[point.array.0 as usize];
        let size = access.ty.size() as usize;
        match &access.action {
            Action::Load(dsts) => {
                self.each_target(access, point, array, lanes::each(active), |turn, target| {
                    turn.watch(target, 0);
                    let memory = target.memory(turn.launch, turn.block);
                    for (n, &dst) in dsts.iter().enumerate() {
                        let value = memory.load(target.byte + n * size, size);
                        turn.warp.registers.set(dst, target.lane, value, Some(here.pc));
                    }
                });
            }
            Action::Store(values) => {
                let mut active = active;
                for &value in values.iter().filter(|_| array.space == Space::Global) {
                    active =
                        self.require_defined(value, Path { lanes: active, ..here }, Use::Store);
                }
                self.each_target(access, point, array, lanes::each(active), |turn, target| {
                    turn.write(target, values.len(), |turn, n| {
                        turn.warp.registers.value(values[n], target.lane)
                    });
                });
            }
            Action::AsyncStore(values) => {
                self.each_target(access, point, array, lanes::each(active), |turn, target| {
                    turn.start_copy(target, values);
                });
            }
            Action::Atomic(atomic) => {
                let (order, changes) = (self.machine.schedule.order(), self.machine.changes);
                let lanes = (0..WARP).map(|n| n ^ order).filter(|lane| active >> lane & 1 != 0);
                let lanes = lanes.take(active.count_ones() as usize);
                self.each_target(access, point, array, lanes, |turn, target| {
                    turn.atomic(atomic, target, here.pc);
                });
                if atomic.dst.is_some() && self.machine.changes == changes {
                    self.polled = Some(here.pc);
                }
            }
        }
        active & self.warp.live
    }

    /// Calls `visit` for each lane whose address is good, and ends the others.
    #[inline(always)]
    fn each_target(
        &mut self,
        access: &'a Access,
        point: &'a Point,
        array: &'a Binding,
        lanes: impl Iterator<Item = usize>,
        mut visit: impl FnMut(&mut Self, Target<'a>),
    ) {
        let room = array.bytes.checked_sub(point.size).map_or(0, |last| last as u64 + 1);
        let per_thread = if array.space == Space::Local { self.launch.local_bytes } else { 0 };
        for lane in lanes {
            self.machine.steps += 1;
            let index = self.warp.registers.bits(access.index, lane);
            let offset = index.wrapping_mul(access.stride).wrapping_add(access.offset);
            let byte = array.start.wrapping_add(offset as usize);
            if offset < room && byte & (point.size - 1) == 0 {
                let byte = byte + self.warp.thread(lane) * per_thread;
                visit(self, Target { access, point, array, lane, byte });
            } else {
                self.bad_address(point, lane, offset, offset < room);
            }
        }
    }

    /// One lane's plain store of `count` numbers.
    #[inline(always)]
    pub(super) fn write(
        &mut self,
        target: Target<'_>,
        count: usize,
        value: impl Fn(&Self, usize) -> Value,
    ) {
        let (size, mut written) = (target.access.ty.size() as usize, 0);
        for n in 0..count {
            let value = value(self, n);
            self.store(target, n * size, value);
            written |= u128::from(value.bits) << (n * size * 8);
        }
        self.watch(target, written);
        let releases = target.releases(&mut self.block.releases, &mut self.machine.releases);
        if !releases.is_empty() && target.array.space != Space::Local {
            releases.overwrite(target.place(), false);
        }
    }

    #[inline(always)]
    fn store(&mut self, target: Target<'_>, offset: usize, mut value: Value) {
        if target.array.space == Space::Global {
            // It has been reported on its way in, and once is enough.
            value.undefined = 0;
            self.machine.copy_on_write[target.array.buffer].before_write(target.byte + offset);
        }
        let (memory, size) = (target.memory(self.launch, self.block), target.access.ty.size());
        let changed = memory.store(target.byte + offset, size as usize, value);
        let controls = self.launch.code.usage[target.point.array.0 as usize].controls;
        self.machine.changes += u64::from(changed);
        self.machine.control_writes += u64::from(changed & (controls | self.launch.aliased));
    }

    /// Shows an access to the race detector, with the bytes that a store has `written`.
    #[inline(always)]
    fn watch(&mut self, target: Target<'_>, mut written: u128) {
        let Target { array, point, .. } = target;
        if !array.watched {
            return;
        }
        let shared = array.space == Space::Shared;
        let claims = !shared && !self.machine.owners.is_contended(array.buffer);
        let shadow = match (shared, claims) {
            (true, _) => &mut self.block.shadow,
            (_, true) => &mut self.block.global_shadow,
            _ => &mut self.machine.shadow,
        };
        let mut probe = Probe::new(
            (&self.launch.code.points, target.access.point),
            (&self.block.order, self.warp.thread(target.lane)),
            shared,
            &mut self.machine.races,
        );
        let first = array.cells.wrapping_add(target.byte >> array.granule);
        let bits = 8 << array.granule;
        for cell in first..first + (point.size >> array.granule) {
            probe.offset = (cell - first) << array.granule;
            if claims {
                self.machine.owners.claim(array.buffer, cell, self.block.index, point.writes());
            }
            probe.writing(written as u32 & u32::MAX >> (32 - bits));
            written >>= bits;
            shadow.visit(cell, array.granule, &mut probe);
        }
        if !self.machine.races.is_empty() {
            self.report_races(target);
        }
    }

    fn atomic(&mut self, atomic: &Atomic, target: Target<'_>, pc: Pc) {
        let (lane, ty, registers) = (target.lane, target.access.ty, &self.warp.registers);
        let old = target.memory(self.launch, self.block).load(target.byte, target.point.size);
        let expected = atomic.expected.map(|source| registers.value(source, lane));
        let new = (atomic.write.as_ref())
            .filter(|_| expected.is_none_or(|expected| expected.bits == old.bits))
            .map(|(with, source)| update(with, ty, old, registers.value(*source, lane)));

        let undecided = expected.is_some_and(|expected| expected.undefined | old.undefined != 0);
        let leaks =
            target.array.space == Space::Global && new.is_some_and(|new| new.undefined != 0);
        if undecided || leaks {
            let operands =
                atomic.expected.into_iter().chain(atomic.write.as_ref().map(|write| write.1));
            let origin = operands.filter_map(|source| registers.origin(source, lane)).next();
            let usage = if undecided { Use::Branch } else { Use::Store };
            if self.use_undefined(origin.or(Some(pc)), Path { pc, lanes: 1 << lane }, usage) {
                return;
            }
        }

        // The access itself comes after its acquire and before its release.
        let (thread, ordered) = (self.warp.thread(lane), self.block.order.has_clocks());
        if ordered && atomic.dst.is_some() {
            let releases = target.releases(&mut self.block.releases, &mut self.machine.releases);
            self.block.order.observe(
                thread,
                (target.place(), releases),
                atomic.order,
                atomic.scope,
            );
        }
        let stored = new.filter(|_| target.point.stores());
        self.watch(target, stored.map_or(0, |new| new.bits.into()));
        if let Some(new) = new {
            self.store(target, 0, new);
            if ordered {
                let place = target.place();
                let releases =
                    target.releases(&mut self.block.releases, &mut self.machine.releases);
                releases.overwrite(place, !target.point.stores());
                self.block.order.publish(thread, (place, releases), atomic.order, atomic.scope);
            }
        }
        if let Some(dst) = atomic.dst {
            self.warp.registers.set(dst, lane, old, Some(pc));
        }
    }
}
