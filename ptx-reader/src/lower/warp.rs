//! Shuffles, votes, matches and reductions over a warp.

use warpsafe_core::ir::{
    BinaryOp::{self, *},
    Comparison, Foreign, InstBuilder, Op, Operand, ShuffleMode, Type, UnaryOp, VoteMode,
};

use super::{
    Form, Lowering, Outcome,
    builder::{truth, word},
    form::unsupported,
    refuse,
};
use crate::syntax::Term;

impl<'a> Lowering<'a> {
    pub(super) fn warp_operation(&mut self, form: &mut Form<'_, 'a>) -> Outcome {
        if form.opcode == "activemask" {
            let ([dst], _) = (form.operands()?, form.take_type()?);
            let lanes = self.compute(Type::U32, |dst| Foreign::ActiveMask { dst }.into());
            return self.write(dst, lanes);
        }
        let (Some(mask), true) = (form.all_operands()?.last(), form.take("sync")) else {
            return refuse("only the `.sync` form, with a mask, is supported");
        };
        let mask = self.read(mask, Type::U32)?;
        match form.opcode {
            "shfl" => self.shuffle(form, mask),
            "vote" => self.vote(form, mask),
            "match" => self.matching(form, mask),
            "redux" => self.reduce(form, mask),
            _ => {
                let ([dst, _], present) =
                    (form.operands()?, self.poll(VoteMode::Ballot, mask, truth(true)));
                let (leader, lane) = (self.unary(UnaryOp::TrailingZeros, present), self.lane());
                self.write_pair(dst, leader, |this| this.compare(Comparison::Eq, leader, lane))
            }
        }
    }

    fn poll(&mut self, mode: VoteMode, mask: Operand, value: Operand) -> Operand {
        let ty = if mode == VoteMode::Ballot { Type::U32 } else { Type::Bool };
        self.compute(ty, |dst| Op::Vote { dst, mode, mask, value })
    }

    fn vote(&mut self, form: &mut Form<'_, 'a>, mask: Operand) -> Outcome {
        let ([dst, value, _], _) = (form.operands()?, form.take_type()?);
        let value = self.read(value, Type::Bool)?;
        let result = match form.take_any(&["ballot", "any", "all", "uni"]) {
            Some("ballot") => self.poll(VoteMode::Ballot, mask, value),
            Some("any") => self.poll(VoteMode::Any, mask, value),
            Some("all") => self.poll(VoteMode::All, mask, value),
            Some(_) => {
                let (any, all) =
                    (self.poll(VoteMode::Any, mask, value), self.poll(VoteMode::All, mask, value));
                let differ = self.binary(Xor, any, all);
                self.unary(UnaryOp::Not, differ)
            }
            None => return unsupported(),
        };
        self.write(dst, result)
    }

    fn matching(&mut self, form: &mut Form<'_, 'a>, mask: Operand) -> Outcome {
        let [dst, value, _] = form.operands()?;
        let value =
            self.read(value, if form.take_type()?.size() == 8 { Type::U64 } else { Type::U32 })?;
        let equal = self.compute(Type::U32, |dst| Op::Match { dst, mask, value });
        if form.take_any(&["any", "all"]) == Some("any") {
            return self.write(dst, equal);
        }
        let present = self.poll(VoteMode::Ballot, mask, truth(true));
        let agree = self.compare(Comparison::Eq, equal, present);
        let lanes = self.select(agree, present, word(0));
        self.write_pair(dst, lanes, |_| agree)
    }

    fn reduce(&mut self, form: &mut Form<'_, 'a>, mask: Operand) -> Outcome {
        let ([dst, value, _], ty) = (form.operands()?, form.take_type()?);
        let operators: [(&str, BinaryOp); 6] =
            [("add", Add), ("min", Min), ("max", Max), ("and", And), ("or", Or), ("xor", Xor)];
        let op = operators.into_iter().find(|(name, _)| form.take(name));
        let (Some((_, op)), Type::U32 | Type::I32) = (op, ty) else { return unsupported() };
        let value = self.read(value, ty)?;
        let total = self.compute(ty, |dst| Foreign::WarpReduce { dst, op, mask, value }.into());
        self.write(dst, total)
    }

    fn shuffle(&mut self, form: &mut Form<'_, 'a>, mask: Operand) -> Outcome {
        let ([dst, value, lane, bounds, _], _) = (form.operands()?, form.take_type()?);
        let mode = match form.take_any(&["idx", "up", "down", "bfly"]) {
            Some("idx") => ShuffleMode::Index,
            Some("up") => ShuffleMode::Up,
            Some("down") => ShuffleMode::Down,
            Some(_) => ShuffleMode::Xor,
            None => return unsupported(),
        };
        let (value, lane) = (self.read(value, Type::U32)?, self.read(lane, Type::U32)?);
        let bounds = self.read(bounds, Type::U32)?;
        let whole_warp = word(if mode == ShuffleMode::Up { 0 } else { 31 });
        let (mode, lane, in_range) = match dst {
            Term::Name(_) if bounds == whole_warp => (mode, lane, truth(true)),
            _ => {
                let (source, in_range) = self.source_lane(mode, lane, bounds);
                (ShuffleMode::Index, source, in_range)
            }
        };
        let found = self.compute(Type::U32, |dst| Op::Shuffle { dst, mode, mask, value, lane });
        self.write_pair(dst, found, |_| in_range)
    }

    /// The lane that a shuffle reads, which is the caller if it is out of range. `bounds` has a
    /// clamp in its first byte, and in its second the bits of a lane that name its segment.
    fn source_lane(
        &mut self,
        mode: ShuffleMode,
        operand: Operand,
        bounds: Operand,
    ) -> (Operand, Operand) {
        let (lane, segment) = (self.lane(), self.binary(Shr, bounds, word(8)));
        let (operand, segment) =
            (self.binary(And, operand, word(31)), self.binary(And, segment, word(31)));
        let (first, within) =
            (self.binary(And, lane, segment), self.binary(Xor, segment, word(31)));
        let clamp = self.binary(And, bounds, within);
        let limit = self.binary(Or, first, clamp);
        let source = match mode {
            ShuffleMode::Up => self.binary(Sub, lane, operand),
            ShuffleMode::Down => self.binary(Add, lane, operand),
            ShuffleMode::Xor => self.binary(Xor, lane, operand),
            ShuffleMode::Index => {
                let place = self.binary(And, operand, within);
                self.binary(Or, first, place)
            }
        };
        let in_range = if mode == ShuffleMode::Up {
            let reach = self.binary(Add, limit, operand);
            self.compare(Comparison::Ge, lane, reach)
        } else {
            self.compare(Comparison::Le, source, limit)
        };
        (self.select(in_range, source, lane), in_range)
    }
}
