//! Loads and stores.

use warpsafe_core::{
    AccessKind,
    ir::{Scope, Space},
};

use super::{
    block::Common,
    registers::{Origin, Registers},
    turn::Turn,
    undefined::Use,
    warp::Path,
};
use crate::{
    code::{Access, Action, Atomic, Form, Point, Register, Source},
    lanes::{self, WARP},
    launch::{Binding, Launch},
    memory::{Memory, Value},
    race::{Place, Words},
    speed::Traffic,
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
        self.warp.accesses += 1;
        match &access.action {
            Action::Load(dsts) if self.is_ordinary(point) => {
                self.ordinary_loads(access, dsts, here)
            }
            Action::Load(dsts) => {
                self.each_target(access, here, |turn, target| {
                    turn.load(target, dsts, here, dsts.len());
                });
            }
            &Action::Store(ref values, piece) => {
                let (tainted, reported) = self.check_stored(point, values, piece, here);
                self.stores(access, values, (tainted, reported), here);
            }
            Action::AsyncStore(values) => {
                self.each_target(access, here, |turn, target| turn.start_copy(target, values));
            }
            Action::Atomic(atomic) => self.atomics(access, atomic, here),
            Action::Bulk(bulk) => self.bulk(access, bulk, here),
            &Action::Phase(phase, dst, value) => self.phases(access, (phase, dst, value), here),
        }
        here.lanes & self.warp.live
    }

    /// Gives one of the accesses, the lanes whose addresses are good, and their first bytes.
    #[inline(always)]
    pub(super) fn locate(
        &mut self,
        access: &'a Access,
        here: Path,
    ) -> (Target<'a>, u32, [usize; WARP]) {
        let (mut good, mut bytes) = (0, [0; WARP]);
        let target = self.each_target(access, here, |_, target| {
            (good, bytes[target.lane]) = (good | 1 << target.lane, target.byte);
        });
        (target, good, bytes)
    }

    #[inline(never)]
    fn ordinary_loads(&mut self, access: &'a Access, dsts: &[Register], here: Path) {
        let ((target, good, bytes), size) = (self.locate(access, here), access.ty.size() as usize);
        self.watch_each(target, (good, 0), |_, lane| (bytes[lane], 0));
        for (offset, &dst) in (0..).step_by(size).zip(dsts) {
            let (memory, mut undefined) = (target.memory(self.launch, self.block), 0);
            let mut bits = [0; WARP];
            for lane in lanes::each(good) {
                let value = memory.load(bytes[lane] + offset, size);
                (bits[lane], undefined) =
                    (value.bits, undefined | u32::from(value.undefined != 0) << lane);
            }
            self.warp.registers.set_each(dst, good, |lane| bits[lane]);
            for lane in lanes::each(undefined) {
                let value = target.memory(self.launch, self.block).load(bytes[lane] + offset, size);
                let from = Target { lane, byte: bytes[lane], ..target };
                self.set_loaded(from, offset, (dst, value), here.pc);
            }
        }
    }

    #[inline(never)]
    fn stores(
        &mut self,
        access: &'a Access,
        values: &[Source],
        (tainted, reported): (u32, u32),
        here: Path,
    ) {
        let here = Path { lanes: here.lanes & self.warp.live, ..here };
        let ((target, good, bytes), size) = (self.locate(access, here), access.ty.size() as usize);
        let of_lane = |lane| Target { lane, byte: bytes[lane], ..target };
        // In place, a block stores its last element again while the next block reads it.
        let mut watched =
            if self.launch.code.looks_back && target.array.is_global() { 0 } else { good };
        for (offset, &source) in (0..).step_by(size).zip(values) {
            for lane in lanes::each(good) {
                // Once is enough for what has been reported on its way in.
                let kept = u64::from(reported >> lane & 1).wrapping_sub(1);
                let mut value = self.warp.registers.value(source, lane);
                value.undefined &= kept;
                watched |= u32::from(self.store(of_lane(lane), offset, value)) << lane;
            }
        }
        let written = |registers: &Registers<'_>, lane| {
            let bits = values.iter().rev().map(|&source| u128::from(registers.bits(source, lane)));
            (bytes[lane], bits.fold(0, |all, bits| all << (8 * size) | bits))
        };
        self.watch_each(target, (watched, 0), written);
        lanes::each(good & tainted).for_each(|lane| self.note_garbage(of_lane(lane), values));
        if target.array.atomic || target.array.asynchronous || self.block.uses.is_some() {
            for lane in lanes::each(good) {
                self.after_write(of_lane(lane), written(&self.warp.registers, lane).1);
                if let Some(uses) = &mut self.block.uses {
                    uses.store(self.warp, of_lane(lane), values);
                }
            }
        }
    }

    #[inline(never)]
    fn atomics(&mut self, access: &'a Access, atomic: &Atomic, here: Path) {
        let (order, changes) = (self.machine.schedule.order(), self.machine.changes);
        let (target, good, bytes) = self.locate(access, here);
        // Updates whose results are ignored order nothing, so the detector can take them at once.
        let Target { point, array, .. } = target;
        let is_watched = point.kind == AccessKind::AtomicUpdate
            && !point.observes
            && !array.volatile
            && !self.block.order.has_clocks();
        if is_watched {
            self.watch_each(target, (good, 0), |_, lane| (bytes[lane], 0));
        }
        let lanes = (0..WARP).map(|n| n ^ order).filter(|lane| good >> lane & 1 != 0);
        for lane in lanes.take(good.count_ones() as usize) {
            let own = Target { lane, byte: bytes[lane], ..target };
            self.atomic(atomic, own, (here.pc, is_watched));
        }
        if atomic.dst.is_some() && self.machine.changes == changes {
            self.polled = Some(here.pc);
        }
    }

    /// Whether a load is no guess and has no part in a copy, and nothing asks whether it is discarded.
    fn is_ordinary(&self, point: &Point) -> bool {
        self.machine.hindsight.suspects.is_empty()
            && point.scope.is_none()
            && point.proxy.is_none()
            && !self.launch.arrays[point.array.0 as usize].asynchronous
    }

    /// Calls `visit` for each lane whose address is good, and deals with the others. Gives
    /// what their accesses have in common.
    #[inline(always)]
    fn each_target(
        &mut self,
        access: &'a Access,
        here: Path,
        mut visit: impl FnMut(&mut Self, Target<'a>),
    ) -> Target<'a> {
        let point = &self.launch.code.points[access.point as usize];
        let array = &self.launch.arrays[point.array.0 as usize];
        let room = array.bytes.checked_sub(point.size).map_or(0, |last| last as u64 + 1);
        let per_thread = if array.space == Space::Local { self.launch.local_bytes } else { 0 };
        let any = Target { access, point, array, lane: 0, lanes: here.lanes, byte: 0 };
        self.machine.steps += u64::from(here.lanes.count_ones());
        let (shift, start) =
            (access.offset.wrapping_sub(array.base), array.start + array.pitch * self.block.rank);
        if self.machine.trace.is_on() && (array.is_global() || self.launch.options.speed_advice) {
            self.trace(any, shift, room);
        }
        for lane in lanes::each(here.lanes) {
            let index = self.warp.registers.bits(access.index, lane);
            let offset = index.wrapping_mul(access.stride).wrapping_add(shift);
            let byte = start.wrapping_add(offset as usize);
            let mut byte = byte.wrapping_add(self.warp.thread(lane) * per_thread);
            if offset >= room || byte & (point.size - 1) != 0 {
                let Some(remote) = self.stray(Target { lane, byte, ..any }, here, offset) else {
                    continue;
                };
                byte = remote;
            }
            visit(self, Target { lane, byte, ..any });
        }
        any
    }

    /// Notes the accesses of those lanes whose offsets, after a `shift`, are below `room`.
    #[inline(never)]
    fn trace(
        &mut self,
        Target { access, point, array, lanes: active, .. }: Target<'_>,
        shift: u64,
        room: u64,
    ) {
        let (mut bytes, trace) = ([0; WARP], &mut self.machine.trace);
        let good = lanes::filter(active, |lane| {
            let index = self.warp.registers.bits(access.index, lane);
            let offset = index.wrapping_mul(access.stride).wrapping_add(shift);
            bytes[lane] = array.start.wrapping_add(offset as usize);
            offset < room
        });
        if let Some(set) = trace.bytes.get_mut(access.point as usize).filter(|_| array.is_global())
        {
            let (set, mut run) = (&mut set[usize::from(self.block.is_early)], 0..0);
            for byte in lanes::each(good).map(|lane| bytes[lane]) {
                if !(run.start..=run.end).contains(&byte) {
                    set.insert(std::mem::replace(&mut run, byte..byte));
                }
                run.end = run.end.max(byte + point.size);
            }
            set.insert(run);
            if let Some(&Some(id)) = self.launch.host_ids.get(array.buffer) {
                for lane in lanes::each(good).filter(|_| point.scope != Some(Scope::System)) {
                    let record = self.block.order.record(access.point, self.warp.thread(lane));
                    trace.flags.note(id, bytes[lane]..bytes[lane] + point.size, record);
                }
            }
        }
        match (trace.traffic.get_mut(access.point as usize), array.space) {
            (Some(all), Space::Global) => all.add(Traffic::of_global(good, &bytes, point.size)),
            // Atomics on one word take turns whatever its bank.
            (Some(all), Space::Shared) if point.kind != AccessKind::AtomicUpdate => {
                all.add(Traffic::of_shared(good, &bytes, point.size, point.writes()))
            }
            _ => {}
        }
    }

    /// An access that is misaligned, or reaches outside its array. nvcc loads from shared and local
    /// memory before it knows whether it may, so such a load is a bug only if its value is used.
    /// Gives the byte of one that is for another block of the cluster.
    #[cold]
    fn stray(&mut self, target: Target<'a>, here: Path, offset: u64) -> Option<usize> {
        let Target { access, point, array, lane, .. } = target;
        let (rank, offset) = self.rank_of(array, offset);
        let is_inside = offset.saturating_add(point.size as u64) <= array.bytes as u64;
        if is_inside && target.byte.is_multiple_of(point.size) {
            return self
                .visit(target, rank, here.pc)
                .then(|| array.start + rank * array.pitch + offset as usize);
        }
        let inside = (array.bytes as u64).saturating_sub(offset);
        match &access.action {
            Action::Load(dsts)
                if self.launch.code.is_cuda()
                    && matches!(array.space, Space::Shared | Space::Local)
                    && rank == self.block.rank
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
        None
    }

    /// One lane's load of the first `count` of some registers.
    fn load(&mut self, target: Target<'a>, dsts: &[Register], here: Path, count: usize) {
        let size = target.access.ty.size() as usize;
        let unused = self.discarded_bytes(target) | u32::MAX << (count * size);
        let mut undefined = 0;
        for (n, &dst) in dsts.iter().enumerate().take(count) {
            let value = target.memory(self.launch, self.block).load(target.byte + n * size, size);
            self.set_loaded(target, n * size, (dst, value), here.pc);
            undefined |= value.undefined;
        }
        if target.point.proxy.is_some() {
            self.turn_to_map(target);
        }
        self.watch(target, 0, unused);
        if target.point.asynchronous {
            self.start_reading(target);
        } else if undefined != 0 || self.block.shadow.has_overlaps {
            // What a copy has yet to write is undefined, unless another has been there since.
            self.watch_pending(target, 0, unused, false);
        }
        self.track_load(target, dsts, count);
    }

    /// One lane's plain store of `count` numbers.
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
        self.after_write(target, written);
    }

    fn after_write(&mut self, target: Target<'_>, written: u128) {
        if target.array.atomic {
            target
                .words(&mut self.block.words, &mut self.machine.words)
                .overwrite(|| target.place());
        }
        if target.array.asynchronous && !target.point.asynchronous {
            self.watch_pending(target, written, 0, false);
        }
    }

    /// Says whether that changes the memory.
    #[inline(always)]
    pub(super) fn store(&mut self, target: Target<'_>, offset: usize, value: Value) -> bool {
        if target.array.space == Space::Global {
            self.machine.copy_on_write[target.array.buffer].before_write(target.byte + offset);
        }
        let (memory, size) = (target.memory(self.launch, self.block), target.access.ty.size());
        let changed = memory.store(target.byte + offset, size as usize, value);
        self.machine.changes += u64::from(changed);
        self.machine.control_writes += u64::from(changed & target.array.controls);
        changed
    }
}
