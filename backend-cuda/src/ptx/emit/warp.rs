//! Barriers and warp operations.
//!
//! None of them waits for a thread that has exited, so a fault cannot leave the others hanging.

use warpsafe_core::ir::{Operand, Reg, ShuffleMode, VoteMode, WARP_SIZE};

use super::{Emitter, registers::Class};

impl Emitter<'_> {
    /// An aligned barrier tells the compiler that the warp has converged, which spares the code
    /// after it a test and a slow twin. But it is undefined if lanes wait at different barriers, so
    /// it is only for kernels that are known not to do that.
    pub(super) fn block_barrier(&mut self) {
        let aligned = if self.kernel.aligned_barriers { ".aligned" } else { "" };
        put!(self, "barrier.sync{aligned} 0");
    }

    pub(super) fn counting_barrier(&mut self, dst: Reg) {
        let ((_, dst), yes) =
            (self.result(dst), self.compute(Class::Predicate, "setp.eq.u32", "0, 0"));
        put!(self, "barrier.red.popc.u32 {dst}, 0, {yes}");
    }

    pub(super) fn warp_barrier(&mut self, mask: Operand) {
        let mask = self.value(mask);
        put!(self, "bar.warp.sync {mask}");
    }

    pub(super) fn shuffle(
        &mut self,
        dst: Reg,
        mode: ShuffleMode,
        [mask, value, lane]: [Operand; 3],
    ) {
        const LAST: u32 = WARP_SIZE - 1;
        let (mode, bound) = match mode {
            ShuffleMode::Index => ("idx", LAST),
            ShuffleMode::Up => ("up", 0),
            ShuffleMode::Down => ("down", LAST),
            ShuffleMode::Xor => ("bfly", LAST),
        };
        // The instruction reads only the low five bits of a register.
        let lane = if lane.reg().is_some() { self.value(lane) } else { self.low_bits(lane, LAST) };
        let ((_, dst), value, mask) = (self.result(dst), self.register(value), self.value(mask));
        put!(self, "shfl.sync.{mode}.b32 {dst}, {value}, {lane}, {bound}, {mask}");
    }

    pub(super) fn vote(&mut self, dst: Reg, mode: VoteMode, mask: Operand, value: Operand) {
        let mode = match mode {
            VoteMode::Ballot => "ballot.b32",
            VoteMode::Any => "any.pred",
            VoteMode::All => "all.pred",
        };
        let ((_, dst), value, mask) = (self.result(dst), self.value(value), self.value(mask));
        put!(self, "vote.sync.{mode} {dst}, {value}, {mask}");
    }

    pub(super) fn match_any(&mut self, dst: Reg, mask: Operand, value: Operand) {
        let class = Class::of(self.kernel.type_of(value));
        let ((_, dst), value, mask) = (self.result(dst), self.register(value), self.value(mask));
        put!(self, "match.any.sync.{class} {dst}, {value}, {mask}");
    }
}
