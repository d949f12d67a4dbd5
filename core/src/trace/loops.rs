//! Loops: decides how often a body is traced, and wires up what lies between the copies.

use super::{Iter, LabelId, Node, Tracer};
use crate::ir::{
    AtomicOp, BlockId, Comparison, InstBuilder, Op, Operand, Reg, Terminator, Type,
    passes::ShortLoop,
};

/// `#[unroll]` refuses a loop that may take more turns.
const MOST_UNROLLED_TURNS: u64 = 1 << 16;

/// A `for` loop that may take this many turns can wait for another thread, as a `while` does.
const FEWEST_WAITING_TURNS: u64 = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Unroll {
    Fully,
    /// This many copies of the body.
    By(u64),
    /// One copy, which is repeated afterwards if it and the turns prove to be few.
    IfShort,
}

/// Hands out the item for each copy of a loop's body.
pub(crate) struct Turns {
    /// Where `break` goes. The caller places it.
    pub(crate) exit: LabelId,
    /// Where `continue` goes.
    pub(crate) again: LabelId,
    plan: Plan,
    copies: u64,
    traced: u64,
    /// Whether it may be [unrolled afterwards](crate::ir::passes::unroll).
    short: bool,
    /// How often [variables](super::variables) had grown when the body began.
    grown: usize,
}

enum Plan {
    /// `loop` and `while`, with the first of the conditions inside.
    Endless { header: Option<BlockId>, conditions: usize },
    /// One copy for each turn.
    Unrolled { iter: Iter, step: u64 },
    /// `exact` says that the loop can end only after the last copy.
    Counted { iter: Iter, header: Option<BlockId>, counter: Reg, exact: bool, conditions: usize },
}

/// The first of the conditions that decide when a loop ends.
#[derive(Clone, Copy)]
pub(super) enum Deciders {
    Any(usize),
    /// That of its counter alone.
    Count(usize),
}

/// The poll at the end of a loop, which [`finish`](Tracer::finish) drops where it proves needless.
pub(crate) struct Poll {
    pub(super) latch: BlockId,
    pub(super) deciders: std::ops::Range<usize>,
    pub(super) is_counted: bool,
}

impl Turns {
    pub(crate) fn endless(tracer: &mut Tracer) -> Self {
        let (exit, again) = (tracer.label(), tracer.label());
        let plan =
            Plan::Endless { header: tracer.open_header(), conditions: tracer.conditions.len() };
        Self { exit, again, plan, copies: 1, traced: 0, short: false, grown: tracer.grown.len() }
    }

    pub(crate) fn over(tracer: &mut Tracer, iter: Iter, unroll: Unroll) -> Self {
        let (exit, again) = (tracer.label(), tracer.label());
        tracer.jump_unless(exit, iter.any);
        let step = iter.step.bits().filter(|&step| step > 0);
        let most = step.map(|step| (tracer.max(iter.last) / step).saturating_add(1));
        let wanted = match unroll {
            Unroll::Fully => MOST_UNROLLED_TURNS,
            Unroll::By(copies) => copies.clamp(1, MOST_UNROLLED_TURNS),
            Unroll::IfShort => 1,
        };
        if let (Some(step), Some(copies)) = (step, most.filter(|&most| most <= wanted)) {
            let plan = Plan::Unrolled { iter, step };
            return Self {
                exit,
                again,
                plan,
                copies,
                traced: 0,
                short: false,
                grown: tracer.grown.len(),
            };
        }
        if unroll == Unroll::Fully {
            tracer.refuse(
                "`#[unroll]` needs bounds that are known before the launch and at most 65536 \
                 turns; write `#[unroll(4)]` to unroll by a factor",
            );
        }
        let small = tracer.max(iter.last).max(tracer.max(iter.step)) <= u32::MAX.into();
        let ty = if small { Type::U32 } else { Type::U64 };
        let counter = tracer.register(ty);
        tracer.emit(Op::Move { dst: counter, src: Operand::constant(ty, 0) });
        let exact = iter.last.bits().and(most).is_some_and(|turns| turns % wanted == 0);
        let (header, conditions) = (tracer.open_header(), tracer.conditions.len());
        let short = unroll == Unroll::IfShort && tracer.target.reshapes;
        let plan = Plan::Counted { iter, header, counter, exact, conditions };
        Self { exit, again, plan, copies: wanted, traced: 0, short, grown: tracer.grown.len() }
    }

    /// Ends the copy before, and gives the next one's item if there is to be one.
    pub(crate) fn next(&mut self, tracer: &mut Tracer) -> Option<Node> {
        let copy = self.traced;
        self.traced += 1;
        if copy > 0 {
            tracer.arrive(self.again);
        }
        if !tracer.spend(1) {
            return None;
        }
        let done = copy == self.copies;
        if let Plan::Endless { header, conditions } | Plan::Counted { header, conditions, .. } =
            self.plan
            && let Some(header) = header.filter(|_| done)
            && tracer.grown[self.grown..].iter().any(|declared| declared.0 < header.0)
        {
            // The next turn can see values that the body was not traced for.
            tracer.start_over(header, conditions);
            (self.traced, self.grown) = (0, tracer.grown.len());
            return self.next(tracer);
        }
        match &self.plan {
            Plan::Endless { header, conditions } if done => {
                tracer.close_loop(*header, Some(Deciders::Any(*conditions)));
                None
            }
            Plan::Endless { .. } => Some(Node::unit()),
            Plan::Unrolled { .. } if done => None,
            Plan::Unrolled { iter, step } => {
                let counter = Tracer::usize(copy * step);
                let inside = tracer.compare(Comparison::Le, counter, iter.last);
                tracer.jump_unless(self.exit, inside).then(|| tracer.item(iter, counter))
            }
            Plan::Counted { iter, header, counter, exact, conditions } => {
                let ty = tracer.type_of((*counter).into());
                let first_condition = tracer.conditions.len();
                // An exact loop steps its counter once a trip, and its copies add constants.
                let lead = |copy: u64| match exact {
                    true => copy.wrapping_mul(iter.step.bits().unwrap_or(0)),
                    false => 0,
                };
                if copy > 0 && (done || !exact) {
                    let (last, step) = (tracer.cast(iter.last, ty), tracer.cast(iter.step, ty));
                    let now = tracer.copy((*counter).into());
                    let now = tracer.add(now, Operand::constant(ty, lead(copy - 1)));
                    let more = if step.bits() == Some(1) {
                        tracer.compare(Comparison::Ne, now, last)
                    } else {
                        let left = tracer.sub(last, now);
                        tracer.compare(Comparison::Ge, left, step)
                    };
                    let src = tracer.add(now, step);
                    tracer.emit(Op::Move { dst: *counter, src });
                    tracer.jump_unless(self.exit, more);
                }
                if done {
                    let varies = iter.last.bits().is_none();
                    let may_wait = tracer.max(iter.last) >= FEWEST_WAITING_TURNS
                        && (!varies || header.is_some_and(|header| tracer.watches_from(header)));
                    let deciders = match may_wait {
                        true => Some(Deciders::Any(*conditions)),
                        false => varies.then_some(Deciders::Count(first_condition)),
                    };
                    if let (true, Some(header), Some(latch)) = (self.short, *header, tracer.current)
                    {
                        let Iter { step, last, .. } = *iter;
                        let short = ShortLoop { header, latch, counter: *counter, step, last };
                        tracer.code.short_loops.push(short);
                    }
                    tracer.close_loop(*header, deciders);
                    return None;
                }
                let now = tracer.copy((*counter).into());
                let now = tracer.cast(now, Type::U64);
                let now = tracer.add(now, Tracer::usize(lead(copy)));
                let (most, step) = (tracer.max(iter.last), iter.step.bits().unwrap_or(1).max(1));
                let now = tracer.assume(now, most - most % step);
                Some(tracer.item(iter, now))
            }
        }
    }
}

impl Tracer {
    pub(crate) fn open_header(&mut self) -> Option<BlockId> {
        let header = BlockId(self.code.blocks.len() as u32);
        self.close_block(Terminator::Jump(header))?;
        Some(self.open_block())
    }

    /// Forgets the code from a loop's header on, whose conditions are those from this one on.
    fn start_over(&mut self, header: BlockId, conditions: usize) {
        self.code.blocks.truncate(header.0 as usize);
        self.code.short_loops.retain(|short| short.header.0 < header.0);
        self.polls.retain(|poll| poll.latch.0 < header.0);
        self.labels.iter_mut().for_each(|edges| edges.retain(|it| it.0.block().0 < header.0));
        self.conditions.truncate(conditions);
        self.open_block();
    }

    /// Whether the code from a block on looks at an atomic, as a spin loop does.
    fn watches_from(&self, first: BlockId) -> bool {
        let mut insts = self.code.blocks[first.0 as usize..].iter().flat_map(|block| &block.insts);
        insts.any(|inst| {
            matches!(
                inst.op,
                Op::AtomicLoad { .. }
                    | Op::CompareExchange { .. }
                    | Op::AtomicUpdate { op: AtomicOp::Swap, .. }
            )
        })
    }

    /// Jumps back to the header. If there are `deciders`, a poll comes first.
    pub(super) fn close_loop(&mut self, header: Option<BlockId>, deciders: Option<Deciders>) {
        let (Some(header), Some(latch)) = (header, self.current) else { return };
        if let Some(kind @ (Deciders::Any(first) | Deciders::Count(first))) = deciders {
            self.emit(Op::Poll);
            let is_counted = matches!(kind, Deciders::Count(_));
            self.polls.push(Poll { latch, deciders: first..self.conditions.len(), is_counted });
        }
        self.close_block(Terminator::Jump(header));
    }
}
