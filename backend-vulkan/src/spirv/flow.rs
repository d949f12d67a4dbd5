//! Structured control flow. Each thread has the number of its next piece, and the code sweeps over
//! the pieces in order, so lanes meet again as early as they can and barriers are never in a branch.

use std::ops::Range;

use spirv::Op as Code;
use warpsafe_core::{
    Result,
    ir::{BinaryOp, BlockId, Comparison, InstBuilder, Operand, Terminator, Type},
};

use super::{
    Emitter, Module, TRUE, Variable,
    plan::{ANYWHERE, Gate, Piece},
    word,
};

/// The next piece of a thread that has ended.
const ENDED: u32 = u32::MAX;
/// This bit is in the number of a piece that starts with a barrier.
const PARKED: u32 = 1 << 31;
/// Branches nest no deeper than this, since drivers have limits of their own.
const DEEPEST: usize = 20;
/// The turns of a waiting loop, after which the others have theirs.
const PATIENCE: u32 = 8;

pub(super) struct Flow {
    next: Variable,
    /// Whether threads that have ended may have come along.
    has_ended: bool,
    depth: usize,
    /// The threads that came to the last barrier that counts them.
    pub(super) arrivals: Operand,
}

impl Flow {
    pub(super) fn new(module: &mut Module) -> Self {
        Self {
            next: Variable::new(module, Type::U32),
            has_ended: false,
            depth: 0,
            arrivals: word(0),
        }
    }
}

impl Emitter<'_> {
    /// Code that runs only if the condition holds.
    pub(super) fn when<R>(&mut self, condition: Operand, code: impl FnOnce(&mut Self) -> R) -> R {
        if condition == TRUE {
            return code(self);
        }
        let (condition, yes, merge) = (self.id(condition), self.module.id(), self.module.id());
        self.module.effect(Code::SelectionMerge, &[merge, 0]);
        self.module.effect(Code::BranchConditional, &[condition, yes, merge]);
        self.module.label(yes);
        let result = code(self);
        self.module.go_on_at(merge);
        result
    }

    /// The same for code that gives a value, which is otherwise zero.
    pub(super) fn or_zero(
        &mut self,
        condition: Operand,
        code: impl FnOnce(&mut Self) -> Operand,
    ) -> Operand {
        self.or_else(condition, None, code)
    }

    /// The same with another value than zero, which is already there.
    pub(super) fn or_else(
        &mut self,
        condition: Operand,
        other: Option<Operand>,
        code: impl FnOnce(&mut Self) -> Operand,
    ) -> Operand {
        let before = self.module.block;
        let (value, inside) = self.when(condition, |it| (code(it), it.module.block));
        if condition == TRUE {
            return value;
        }
        let ty = self.type_of(value);
        let sources =
            [self.id(value), inside, self.id(other.unwrap_or(Operand::constant(ty, 0))), before];
        self.raw(Code::Phi, ty, &sources)
    }

    /// Code that is repeated for as long as what it gives holds.
    pub(super) fn repeat(&mut self, code: impl FnOnce(&mut Self) -> Operand) {
        let [header, body, latch, merge] = [(); 4].map(|()| self.module.id());
        self.module.go_on_at(header);
        self.module.effect(Code::LoopMerge, &[merge, latch, 0]);
        self.module.go_on_at(body);
        let again = code(self);
        let again = self.id(again);
        self.module.go_on_at(latch);
        self.module.effect(Code::BranchConditional, &[again, header, merge]);
        self.module.label(merge);
    }

    fn number(&self, piece: usize) -> Operand {
        let is_parked = matches!(self.plan.pieces[piece].gate, Gate::Barrier { .. });
        word(piece as u32 | if is_parked { PARKED } else { 0 })
    }

    fn next_is(&mut self, comparison: Comparison, number: Operand) -> Operand {
        let next = self.read(self.flow.next);
        self.compare(comparison, next, number)
    }

    fn is_at(&mut self, piece: usize) -> Operand {
        self.next_is(Comparison::Eq, self.number(piece))
    }

    /// Translates all of the kernel's code.
    pub(super) fn pieces(&mut self) -> Result<()> {
        let (all, threads) = (0..self.plan.pieces.len(), self.kernel.threads());
        if !threads.is_multiple_of(self.target.subgroup) {
            let exists = self.compare(Comparison::Lt, self.inputs.thread, word(threads));
            let first = self.select(exists, word(0), word(ENDED));
            self.write(self.flow.next, first);
            self.flow.has_ended = true;
        }
        let counts = |(at, piece): (usize, &Piece)| {
            piece.gate == Gate::Barrier { counts: true }
                || piece.loop_end.is_some_and(|end| self.plan.has_stop(at..end))
        };
        if self.plan.takes_turns || self.plan.pieces.iter().enumerate().any(counts) {
            self.prepare_to_count();
        }
        if !self.plan.takes_turns {
            return self.sweep(all, 0, false);
        }
        let mut result = Ok(());
        self.repeat(|it| {
            result = it.sweep(all, ANYWHERE, false);
            let goes_on = it.next_is(Comparison::Ne, word(ENDED));
            it.any_of_block(goes_on)
        });
        result
    }

    /// Some pieces, with whole loops. No thread here is past `reach`, unless it has ended. If they are a
    /// loop's `body`, the first is its header.
    fn sweep(&mut self, range: Range<usize>, mut reach: usize, body: bool) -> Result<()> {
        let (plan, mut at) = (self.plan, range.start);
        while at < range.end {
            let heads_body = body && at == range.start;
            let is_loop = plan.pieces[at].loop_end.is_some() && !heads_body;
            let own = at..if is_loop { plan.unit_end(at) } else { at + 1 };
            let is_open = is_loop && !plan.takes_turns && plan.has_stop(own.clone());
            let run =
                |it: &mut Self| if is_loop { it.cycle(own.clone(), is_open) } else { it.piece(at) };
            let (may_pass, mut end) = (self.gate(at), own.end);
            if reach <= at || is_open {
                run(self)?;
            } else {
                if self.flow.depth < DEEPEST && !heads_body {
                    end = plan.region_end(at, range.end);
                }
                let is_here = self.is_at(at);
                let passes = self.binary(BinaryOp::And, is_here, may_pass);
                let had_ended = std::mem::take(&mut self.flow.has_ended);
                self.flow.depth += 1;
                self.when(passes, |it| {
                    run(it)?;
                    it.sweep(own.end..end, plan.reach(own.clone()), false)
                })?;
                self.flow.depth -= 1;
                self.flow.has_ended |= had_ended;
            }
            (reach, at) = (reach.max(plan.reach(at..end)), end);
        }
        Ok(())
    }

    /// A loop. All threads of the block go round one that `is_open`, until none of them has to.
    fn cycle(&mut self, range: Range<usize>, is_open: bool) -> Result<()> {
        let (header, mut result) = (range.start, Ok(()));
        let turns =
            self.plan.pieces[header].waits.then(|| Variable::new(&mut self.module, Type::U32));
        self.repeat(|it| {
            // A driver cannot see that a thread which reads these has also passed their writes, and would keep the last
            // turn's values in registers.
            for reg in &it.plan.pieces[header].fleeting {
                if let Some(variable @ Variable(_, ty)) = it.variables[reg.0 as usize] {
                    it.write(variable, Operand::constant(ty, 0));
                }
            }
            result = it.sweep(range, if is_open { ANYWHERE } else { header }, true);
            let again = it.is_at(header);
            match turns {
                Some(turns) => {
                    let phase = it.count_turn(turns, PATIENCE);
                    let is_patient = it.compare(Comparison::Ne, phase, word(0));
                    it.binary(BinaryOp::And, again, is_patient)
                }
                None if is_open => it.any_of_block(again),
                None => again,
            }
        });
        self.flow.has_ended |= self.target.is_lavapipe;
        result
    }

    /// Adds one to a count, and gives it modulo a period.
    pub(super) fn count_turn(&mut self, turns: Variable, period: u32) -> Operand {
        let before = self.read(turns);
        let now = self.binary(BinaryOp::Add, before, word(1));
        let now = self.binary(BinaryOp::Rem, now, word(period));
        self.write(turns, now);
        now
    }

    /// Waits as a piece asks, and gives whether the threads that are at it may go on.
    fn gate(&mut self, piece: usize) -> Operand {
        let runs = |it: &mut Self| it.next_is(Comparison::Lt, word(PARKED));
        match self.plan.pieces[piece].gate {
            Gate::None => TRUE,
            Gate::Barrier { counts } => {
                if counts {
                    let is_here = self.is_at(piece);
                    self.flow.arrivals = self.count_in_block(is_here);
                }
                if self.plan.takes_turns {
                    let runs = runs(self);
                    let late = self.count_in_block(runs);
                    return self.compare(Comparison::Eq, late, word(0));
                } else if !counts {
                    self.barrier(spirv::Scope::Workgroup);
                }
                TRUE
            }
            Gate::Warp(mask) => {
                self.forget_values();
                let (runs, elsewhere) =
                    (runs(self), self.next_is(Comparison::Ne, self.number(piece)));
                let is_late = self.binary(BinaryOp::And, runs, elsewhere);
                let late = self.ballot(is_late, mask);
                self.compare(Comparison::Eq, late, word(0))
            }
        }
    }

    fn forget_values(&mut self) {
        self.seen.drain(..).for_each(|reg| self.values[reg.0 as usize] = None);
    }

    fn piece(&mut self, at: usize) -> Result<()> {
        let (kernel, piece) = (self.kernel, &self.plan.pieces[at]);
        self.forget_values();
        let started = if self.flow.has_ended { self.is_at(at) } else { TRUE };
        self.alive = started;
        self.zero_locals(at);
        let insts = &kernel.blocks[piece.block].insts[piece.insts.clone()];
        insts.iter().zip(piece.number..).try_for_each(|(inst, number)| self.inst(inst, number))?;

        let number = |it: &Self, to: BlockId| it.number(to.0 as usize);
        let next = match piece.terminator {
            Terminator::Exit => word(ENDED),
            Terminator::Jump(to) => number(self, to),
            Terminator::Branch { condition, yes, no } => {
                self.select(condition, number(self, yes), number(self, no))
            }
        };
        let next = self.select(self.alive, next, word(ENDED));
        self.write(self.flow.next, next);
        self.flow.has_ended |= self.alive != started;
        self.alive = TRUE;
        self.await_prefetches();
        self.claim_fault();
        Ok(())
    }
}
