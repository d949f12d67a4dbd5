//! Barriers and warp operations. A subgroup of more than 32 lanes holds several warps.

use spirv::{Op as Code, Scope, StorageClass};
use warpsafe_core::ir::{
    BinaryOp, Comparison, InstBuilder, MemoryOrder, Op, Operand, ShuffleMode, Type, UnaryOp,
    VoteMode, passes,
};

use super::{Emitter, Id, Variable, memory::semantics, word};

/// A count of the block uses these many counters in turn, so that it needs only one barrier.
const COUNTERS: u32 = 3;

impl Emitter<'_> {
    /// Translates a warp operation, if this is one.
    pub(super) fn collective(&mut self, op: &Op) -> Option<()> {
        let (dst, result) = match *op {
            // Its lanes go in step, and it would take a subgroup's barrier for one of the block.
            Op::WarpBarrier { .. } if self.target.is_lavapipe => {
                self.fence(MemoryOrder::AcqRel, Scope::Subgroup);
                return Some(());
            }
            Op::WarpBarrier { .. } => {
                self.barrier(Scope::Subgroup);
                return Some(());
            }
            Op::Shuffle { dst, mode, value, lane, .. } => (dst, self.shuffle(mode, value, lane)),
            Op::Vote { dst, mode, mask, value } => {
                let is_all = mode == VoteMode::All;
                let value = if is_all { self.unary(UnaryOp::Not, value) } else { value };
                let lanes = self.ballot(value, mask);
                let comparison = if is_all { Comparison::Eq } else { Comparison::Ne };
                let holds = self.compare(comparison, lanes, word(0));
                (dst, if mode == VoteMode::Ballot { lanes } else { holds })
            }
            Op::Match { dst, mask, value } => {
                let words = self.split(value, Type::U32);
                let mut peers = word(0);
                for lane in 0..self.target.warp {
                    let theirs =
                        words.iter().map(|&it| self.shuffle(ShuffleMode::Index, it, word(lane)));
                    let theirs = Vec::from_iter(theirs);
                    let theirs = self.join(&theirs, self.type_of(value));
                    let is_same = self.compare(Comparison::Eq, theirs, value);
                    let bit = self.select(is_same, word(1 << lane), word(0));
                    peers = self.binary(BinaryOp::Or, peers, bit);
                }
                let present = self.ballot(super::TRUE, mask);
                (dst, self.binary(BinaryOp::And, peers, present))
            }
            _ => return None,
        };
        self.set(dst, result);
        Some(())
    }

    pub(super) fn barrier(&mut self, scope: Scope) {
        let [scope, semantics] =
            [scope as u32, semantics(MemoryOrder::AcqRel)].map(|it| self.module.word(it));
        self.module.effect(Code::ControlBarrier, &[scope, scope, semantics]);
    }

    /// The warp's first lane in the subgroup.
    fn first_lane(&mut self) -> Operand {
        match self.target.warp == self.target.subgroup {
            true => word(0),
            false => self.binary(BinaryOp::And, self.inputs.lane, word(!(self.target.warp - 1))),
        }
    }

    /// The lanes of the mask that are alive and say yes.
    pub(super) fn ballot(&mut self, vote: Operand, mask: Operand) -> Operand {
        let vote = self.binary(BinaryOp::And, vote, self.alive);
        let (ty, operands) = (
            self.module.vector(Type::U32, 4),
            [self.module.word(Scope::Subgroup as u32), self.id(vote)],
        );
        let (all, first) =
            (self.module.value(Code::GroupNonUniformBallot, ty, &operands), self.first_lane());
        let part = self.binary(BinaryOp::Div, first, word(32));
        let part = self.id(part);
        let part = self.raw(Code::VectorExtractDynamic, Type::U32, &[all, part]);
        let own = self.binary(BinaryOp::Shr, part, first);
        let mask = self.binary(BinaryOp::And, mask, word(u32::MAX >> (32 - self.target.warp)));
        self.binary(BinaryOp::And, own, mask)
    }

    fn shuffle(&mut self, mode: ShuffleMode, value: Operand, lane: Operand) -> Operand {
        let (warp, first) = (self.target.warp, self.first_lane());
        let [own, n] =
            [self.inputs.lane, lane].map(|it| self.binary(BinaryOp::And, it, word(warp - 1)));
        let source = passes::source_lane(self, mode, [own, n], warp);
        let source = self.binary(BinaryOp::Or, first, source);
        self.apply(
            Code::GroupNonUniformShuffle,
            Type::U32,
            &[word(Scope::Subgroup as u32), value, source],
        )
    }

    pub(super) fn prepare_to_count(&mut self) {
        let len = self.module.word(COUNTERS);
        let ty = self.module.array(Type::U32, len);
        let counters = self.module.global(StorageClass::Workgroup, ty);
        self.arrays.counters = Some((counters, Variable::new(&mut self.module, Type::U32)));
        (0..COUNTERS).for_each(|at| self.clear_counter(counters, word(at)));
        self.barrier(Scope::Workgroup);
    }

    fn counter(&mut self, code: Code, counters: Id, at: Operand, values: &[Operand]) -> Operand {
        let pointer = self.element(StorageClass::Workgroup, counters, Type::U32, at);
        self.atomic(code, pointer, Type::U32, (Scope::Workgroup, MemoryOrder::Relaxed), values)
    }

    fn clear_counter(&mut self, counters: Id, at: Operand) {
        let is_first = self.compare(Comparison::Eq, self.inputs.thread, word(0));
        self.when(is_first, |it| it.counter(Code::AtomicStore, counters, at, &[word(0)]));
    }

    /// A barrier that gives how many threads say yes.
    pub(super) fn count_in_block(&mut self, vote: Operand) -> Operand {
        let (counters, turn) = self.arrays.counters.expect("the kernel has prepared to count");
        let (last, now) = (self.read(turn), self.count_turn(turn, COUNTERS));
        let lanes = self.ballot(vote, word(u32::MAX));
        let count = self.unary(UnaryOp::CountOnes, lanes);
        let first = self.first_lane();
        let is_first = self.compare(Comparison::Eq, self.inputs.lane, first);
        self.when(is_first, |it| it.counter(Code::AtomicIAdd, counters, now, &[count]));
        // Orders the additions before the reads, and the last count's reads before its clearing.
        self.barrier(Scope::Workgroup);
        self.clear_counter(counters, last);
        self.counter(Code::AtomicLoad, counters, now, &[])
    }

    pub(super) fn any_of_block(&mut self, vote: Operand) -> Operand {
        let count = self.count_in_block(vote);
        self.compare(Comparison::Ne, count, word(0))
    }
}
