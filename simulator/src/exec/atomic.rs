//! Atomic and volatile accesses, and fences.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use warpsafe_core::ir::{Combine, MemoryOrder, Scope, Space, Type, eval};

use super::{
    access::Target,
    registers::Origin,
    turn::Turn,
    undefined::{Stored, Use},
    warp::Path,
};
use crate::{
    code::{Atomic, Pc, Spread},
    lanes,
    memory::Value,
};

pub(super) fn update(with: &Combine, ty: Type, old: Value, operand: Value) -> Value {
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

impl Turn<'_, '_> {
    pub(super) fn fence(&mut self, active: u32, order: MemoryOrder, scope: Scope) {
        self.block.order.fence((self.warp.index, active), order, scope);
        lanes::each(active).for_each(|lane| self.catch_up(lane, order, scope));
    }

    fn catch_up(&mut self, lane: usize, order: MemoryOrder, scope: Scope) {
        if self.machine.schedule.weak && order != MemoryOrder::Relaxed {
            let thread = self.warp.thread(lane);
            self.block.order.catch_up(thread, order, scope, &mut self.machine.fenced);
        }
    }

    #[inline(always)]
    pub(super) fn atomic(
        &mut self,
        atomic: &Atomic,
        target: Target<'_>,
        (pc, is_watched): (Pc, bool),
    ) {
        let Target { lane, point, .. } = target;
        let (ty, place, thread) = (target.access.ty, target.place(), self.warp.thread(lane));
        let mut old = target.memory(self.launch, self.block).load(target.byte, point.size);
        let expected = atomic.expected.map(|source| self.warp.registers.value(source, lane));
        let mut new = (atomic.write.as_ref())
            .filter(|_| expected.is_none_or(|expected| expected.bits == old.bits))
            .map(|(with, source)| update(with, ty, old, self.warp.registers.value(*source, lane)));
        let undefined = |value: Option<Value>| value.map_or(0, |it| it.undefined);
        if old.undefined | undefined(expected) | undefined(new) != 0
            && self.check_atomic(atomic, target, pc, old, &mut new)
        {
            return;
        }

        let versioned = self.machine.schedule.weak && target.array.lags;
        self.machine.note_atomic(place, atomic.lags);
        self.catch_up(lane, atomic.order, atomic.scope);
        let (order, schedule) = (&mut self.block.order, &mut self.machine.schedule);
        let words = target.words(&mut self.block.words, &mut self.machine.words);
        if point.polls
            && target.array.volatile
            && words.polled.insert(place)
            && words.raced.contains(&place)
        {
            self.machine
                .learnt
                .polled
                .insert((place.buffer.is_none().then_some(self.block.index), place));
        }

        // The access itself comes after its acquire and before its release.
        let (ordering, ordered) = ((atomic.order, atomic.scope), order.has_clocks());
        if atomic.dst.is_some() {
            let lags = versioned && atomic.lags && !order.lagged.contains(&(thread, place));
            let lag = |most| if lags { schedule.lag(most) } else { 0 };
            let stale =
                versioned.then(|| words.versions.read(place, (order, thread), lag)).flatten();
            if ordered {
                let ticket =
                    self.launch.code.has_tickets && atomic.write.is_some() && expected.is_none();
                order.observe(thread, (place, &words.releases, stale), ordering, ticket);
            }
            if let Some(version) = stale {
                order.lagged.insert((thread, place));
                (old, self.machine.stale) = (version.value, self.machine.stale.or(Some(pc)));
                self.machine.control_writes += 1;
            }
        }
        let written = new.filter(|_| point.stores()).map_or(0, |new| new.bits.into());
        let unused = if point.writes() { 0 } else { self.discarded_bytes(target) };
        if !is_watched {
            self.watch(target, written, unused);
        }
        if target.array.asynchronous {
            self.watch_pending(target, written, unused, false);
        }
        if let Some(new) = new {
            self.store(target, 0, new);
            let order = &mut self.block.order;
            let record = order.record(0, thread);
            let words = target.words(&mut self.block.words, &mut self.machine.words);
            if ordered {
                order.publish(thread, (place, &mut words.releases), ordering, !point.stores());
            }
            if versioned {
                words.versions.write((place, &words.releases), [old, new], (record, order.home()));
            }
        }
        if let Some(dst) = atomic.dst {
            let read = FxBuildHasher.hash_one((self.block.index, thread, pc, old.bits));
            self.machine.outcome = self.machine.outcome.wrapping_add(read ^ read >> 29);
            self.set_loaded(target, 0, (dst, old), pc);
            self.track_load(target, &[dst], usize::from(!point.writes()));
            if atomic.order.acquires() {
                self.catch_up(lane, MemoryOrder::Acquire, atomic.scope);
            }
        }
    }

    /// Reports an atomic's use of undefined bits, and says whether that has ended the lane.
    #[cold]
    fn check_atomic(
        &mut self,
        atomic: &Atomic,
        target: Target<'_>,
        pc: Pc,
        old: Value,
        new: &mut Option<Value>,
    ) -> bool {
        let (lane, registers) = (target.lane, &self.warp.registers);
        let (here, mut used) = (Path { pc, lanes: 1 << lane }, None);
        if let Some(source) = atomic.expected {
            let (expected, origin) =
                (registers.value(source, lane), registers.origin(source, lane));
            let open = expected.undefined | old.undefined;
            // A loop that tries again expects what it has seen, whatever that was.
            if atomic.retries && open == expected.undefined {
                new.iter_mut().for_each(|new| new.undefined &= !open | old.undefined);
            } else if open != 0 && (expected.bits ^ old.bits) & !open == 0 {
                used = Some((origin.unwrap_or(Origin::at(pc)), Use::Branch));
            }
        }
        if let (Some((with, source)), Some(1..), Space::Global) =
            (&atomic.write, new.map(|new| new.undefined), target.array.space)
        {
            let origin = registers.origin(*source, lane);
            let carries = match with {
                Combine::Op(op) => {
                    match op.binary().map(|op| Spread::of_binary(op, target.access.ty)) {
                        None => self.stored(target.point, *source, lane) == Stored::Written,
                        Some(spread) => {
                            origin.is_none()
                                && matches!(spread, Spread::And | Spread::Or | Spread::InPlace)
                        }
                    }
                }
                Combine::Function(_) => false,
            };
            used = used.or((!carries).then(|| (origin.unwrap_or(Origin::at(pc)), Use::Store)));
        }
        let Some((origin, usage)) = used else { return false };
        // Once is enough.
        new.iter_mut().for_each(|new| new.undefined = 0);
        self.use_undefined(origin, here, usage)
    }
}
