//! Loads and stores.

use warpsafe_core::ir::Space;

use super::{block::Common, registers::Origin, turn::Turn, undefined::Use, warp::Path};
use crate::{
    code::{Access, Action, Form, Point, Register},
    lanes::{self, WARP},
    launch::{Binding, Launch},
    memory::{Memory, Value},
    race::{Place, Words},
};

/// One lane's access, which is aligned and starts within its array.
#[derive(Clone, Copy)]
pub(super) struct Target<'a> {
    pub(super) access: &'a Access,
    pub(super) point: &'a Point,
    pub(super) array: &'a Binding,
    /// This lane, and all that take the step with it.
    pub(super) lane: usize,
    pub(super) lanes: u32,
    /// The first byte, in the memory that holds the array.
    pub(super) byte: usize,
}

impl Target<'_> {
    #[inline(always)]
    pub(super) fn memory<'m>(&self, launch: &'m Launch<'_>, block: &'m Common) -> &'m Memory {
        match self.array.space {
            Space::Shared => &block.shared,
            Space::Local => &block.local,
            Space::Global | Space::Constant => &launch.buffers[self.array.buffer],
        }
    }

    pub(super) fn place(&self) -> Place {
        let buffer = (self.array.space == Space::Global).then_some(self.array.buffer);
        Place { buffer, byte: self.byte, size: self.point.size }
    }

    #[inline(always)]
    pub(super) fn words<'w>(&self, shared: &'w mut Words, global: &'w mut Words) -> &'w mut Words {
        if self.array.space == Space::Global { global } else { shared }
    }
}

impl<'a> Turn<'_, 'a> {
    /// Gives the lanes that survive.
    pub(super) fn access(&mut self, access: &'a Access, here: Path) -> u32 {
        let here = Path { lanes: self.require_defined(access.index, here, Use::Address), ..here };
        let point = &self.launch.code.points[access.point as usize];
        let size = access.ty.size() as usize;
        self.warp.accesses += 1;
        match &access.action {
            Action::Load(dsts) if self.is_ordinary(point) => {
                let origin = Origin::at(here.pc);
                self.each_target(access, here, lanes::each(here.lanes), |turn, target| {
                    turn.watch(target, 0, 0);
                    let memory = target.memory(turn.launch, turn.block);
                    for (n, &dst) in dsts.iter().enumerate() {
                        let value = memory.load(target.byte + n * size, size);
                        turn.warp.registers.load(dst, target.lane, value, access.ty, origin);
                    }
                });
            }
            Action::Load(dsts) => {
                self.each_target(access, here, lanes::each(here.lanes), |turn, target| {
                    turn.load(target, dsts, here, dsts.len());
                });
            }
            &Action::Store(ref values, piece) => {
                let reported = self.check_stored(point, values, piece, here);
                self.each_target(
                    access,
                    here,
                    lanes::each(here.lanes & self.warp.live),
                    |turn, target| {
                        // Once is enough for what has been reported on its way in.
                        let kept = u64::from(reported >> target.lane & 1).wrapping_sub(1);
                        turn.write(target, values.len(), |turn, n| {
                            let value = turn.warp.registers.value(values[n], target.lane);
                            Value { undefined: value.undefined & kept, ..value }
                        });
                        if let Some(uses) = &mut turn.block.uses {
                            uses.store(turn.warp, target, values);
                        }
                    },
                );
            }
            Action::AsyncStore(values) => {
                self.each_target(access, here, lanes::each(here.lanes), |turn, target| {
                    turn.start_copy(target, values);
                });
            }
            Action::Atomic(atomic) => {
                let (order, changes) = (self.machine.schedule.order(), self.machine.changes);
                let lanes = (0..WARP).map(|n| n ^ order).filter(|lane| here.lanes >> lane & 1 != 0);
                let lanes = lanes.take(here.lanes.count_ones() as usize);
                self.each_target(access, here, lanes, |turn, target| {
                    turn.atomic(atomic, target, here.pc);
                });
                if atomic.dst.is_some() && self.machine.changes == changes {
                    self.polled = Some(here.pc);
                }
            }
        }
        here.lanes & self.warp.live
    }

    /// Whether a load has no part in a copy, and nothing asks whether it is discarded.
    fn is_ordinary(&self, point: &Point) -> bool {
        self.machine.hindsight.suspects.is_empty()
            && !self.launch.arrays[point.array.0 as usize].asynchronous
    }

    /// Calls `visit` for each lane whose address is good, and deals with the others.
    #[inline(always)]
    fn each_target(
        &mut self,
        access: &'a Access,
        here: Path,
        lanes: impl Iterator<Item = usize>,
        mut visit: impl FnMut(&mut Self, Target<'a>),
    ) {
        let point = &self.launch.code.points[access.point as usize];
        let array = &self.launch.arrays[point.array.0 as usize];
        let room = array.bytes.checked_sub(point.size).map_or(0, |last| last as u64 + 1);
        let per_thread = if array.space == Space::Local { self.launch.local_bytes } else { 0 };
        for lane in lanes {
            self.machine.steps += 1;
            let index = self.warp.registers.bits(access.index, lane);
            let offset = index.wrapping_mul(access.stride).wrapping_add(access.offset);
            let byte = array.start.wrapping_add(offset as usize);
            let byte = byte.wrapping_add(self.warp.thread(lane) * per_thread);
            let target = Target { access, point, array, lane, lanes: here.lanes, byte };
            if offset < room && byte & (point.size - 1) == 0 {
                visit(self, target);
            } else {
                self.stray(target, here, offset);
            }
        }
    }

    /// An access that is misaligned, or reaches outside its array. nvcc loads from shared and local
    /// memory before it knows whether it may, so such a load is a bug only if its value is used.
    #[cold]
    fn stray(&mut self, target: Target<'a>, here: Path, offset: u64) {
        let Target { access, point, array, lane, .. } = target;
        let inside = (array.bytes as u64).saturating_sub(offset);
        match &access.action {
            Action::Load(dsts)
                if self.launch.code.is_cuda()
                    && matches!(array.space, Space::Shared | Space::Local)
                    && target.byte.is_multiple_of(point.size) =>
            {
                let count = (inside / u64::from(access.ty.size())) as usize;
                self.load(target, dsts, here, count);
                let origin = Origin { form: Form::Outside, lane: lane as u8, pc: Some(here.pc) };
                for &dst in &dsts[count..] {
                    let value = Value { bits: 0, undefined: access.ty.mask() };
                    self.warp.registers.set(dst, lane, value, origin);
                }
                self.warp.strays.insert((here.pc, origin.lane), (point.array, offset));
            }
            _ => self.bad_address(point, lane, (point.array, offset), 1 << lane),
        }
    }

    /// One lane's load of the first `count` of some registers.
    fn load(&mut self, target: Target<'a>, dsts: &[Register], here: Path, count: usize) {
        let (ty, size) = (target.access.ty, target.access.ty.size() as usize);
        let unused = self.discarded_bytes(target) | u32::MAX << (count * size);
        let mut undefined = 0;
        for (n, &dst) in dsts.iter().enumerate().take(count) {
            let value = target.memory(self.launch, self.block).load(target.byte + n * size, size);
            self.warp.registers.load(dst, target.lane, value, ty, Origin::at(here.pc));
            undefined |= value.undefined;
        }
        self.watch(target, 0, unused);
        if target.point.asynchronous {
            self.start_reading(target);
        } else if undefined != 0 {
            // What a copy has yet to write is undefined.
            self.watch_pending(target, 0, unused, false);
        }
        self.track_load(target, dsts, count);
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
        self.watch(target, written, 0);
        if target.array.space != Space::Local {
            target
                .words(&mut self.block.words, &mut self.machine.words)
                .overwrite(|| target.place());
        }
        if target.array.asynchronous && !target.point.asynchronous {
            self.watch_pending(target, written, 0, false);
        }
    }

    #[inline(always)]
    pub(super) fn store(&mut self, target: Target<'_>, offset: usize, value: Value) {
        if target.array.space == Space::Global {
            self.machine.copy_on_write[target.array.buffer].before_write(target.byte + offset);
        }
        let (memory, size) = (target.memory(self.launch, self.block), target.access.ty.size());
        let changed = memory.store(target.byte + offset, size as usize, value);
        self.machine.changes += u64::from(changed);
        self.machine.control_writes += u64::from(changed & target.array.controls);
    }
}
