//! Prefetches and pauses, which SPIR-V lacks.

use std::mem::offset_of;

use spirv::{Capability, Op as Code, Scope};
use warpsafe_core::ir::{Address, BinaryOp, Comparison, InstBuilder, Operand, Type};

use super::{Emitter, Status, long, word};

/// A shorter pause than so many nanoseconds is over before a look at memory would be.
const SHORTEST_PAUSE: u32 = 100;

impl Emitter<'_> {
    /// A load. A user's prefetch may lie outside its buffer, and would make a busy thread wait.
    pub(super) fn prefetch(&mut self, at: Address) {
        if self.kernel.of_library {
            let (own, harmless) = (self.address(at), self.status(offset_of!(Status, harmless)));
            let own = self.binary(BinaryOp::And, own, long(!3));
            let address = self.select(self.alive, own, harmless);
            let value = self.relaxed(Code::AtomicLoad, address, &[]);
            self.prefetched = self.binary(BinaryOp::Or, self.prefetched, value);
        }
    }

    /// Ends a piece. A driver drops even a volatile load unless its value seems to matter.
    pub(super) fn await_prefetches(&mut self) {
        let values = std::mem::replace(&mut self.prefetched, word(0));
        if values != word(0) {
            let zero = self.unknown_zero();
            let none = self.binary(BinaryOp::And, values, zero);
            let never = self.compare(Comparison::Ne, none, word(0));
            self.when(never, |it| {
                let at = it.status(offset_of!(Status, harmless));
                it.store_global(at, &[none]);
            });
        }
    }

    /// Watches the clock, which on NVIDIA's GPUs ticks about three times in two nanoseconds.
    pub(super) fn sleep(&mut self, nanoseconds: u32) {
        if nanoseconds < SHORTEST_PAUSE || !(self.target.is_nvidia && self.target.has_clock) {
            return;
        }
        self.module.require(Capability::ShaderClockKHR);
        let now = |it: &mut Self| -> Operand {
            let ticks = it.apply(Code::ReadClockKHR, Type::U64, &[word(Scope::Subgroup as u32)]);
            it.cast(ticks, Type::U32)
        };
        // As on CUDA, no pause is longer than a millisecond.
        let (start, ticks) = (now(self), word(nanoseconds.min(1_000_000) / 2 * 3));
        self.repeat(|it| {
            let now = now(it);
            let passed = it.binary(BinaryOp::Sub, now, start);
            let is_early = it.compare(Comparison::Lt, passed, ticks);
            it.binary(BinaryOp::And, is_early, it.alive)
        });
    }
}
