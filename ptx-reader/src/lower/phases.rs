//! `mbarrier`s.

use warpsafe_core::ir::{
    Address, Comparison, Foreign, InstBuilder, MemoryOrder, Operand, Phase, Scope, Type,
};

use super::{
    Form, Lowering, Outcome,
    atomics::{take_order, take_scope},
    builder::long,
    form::unsupported,
    refuse,
};
use crate::syntax::{Space, Term};

impl<'a> Lowering<'a> {
    pub(super) fn phase(&mut self, at: Address, action: Phase, value: Operand) -> Operand {
        let value = self.cast(value, Type::U64);
        self.compute(Type::U64, |dst| Foreign::Phase { dst: Some(dst), at, action, value }.into())
    }

    /// The address of one, which is in shared memory however it is named.
    pub(super) fn barrier_at(&mut self, term: &Term<'_>) -> Outcome<Address> {
        self.address(term, Some(Space::Shared))
    }

    pub(super) fn mbarrier(&mut self, form: &mut Form<'_, 'a>, of_toolkit: bool) -> Outcome {
        let wide = take_scope(form) > Some(Scope::Block);
        let is_ordered = take_order(form).0 != Some(MemoryOrder::Relaxed);
        let _ = (form.take_with(Space::named), form.take("b64"));
        let operands = form.all_operands()?;
        if let Some(kind) = form.take_any(&["arrive", "arrive_drop"]) {
            let (expects, _) = (form.take("expect_tx"), form.take("noComplete"));
            let ([state, place], number) = form.operands_and_up_to(1)?;
            let (at, mut count) = (
                self.barrier_at(place)?,
                number.first().map_or(Ok(long(1)), |it| self.read(it, Type::U32))?,
            );
            if expects {
                self.phase(at, Phase::Expect, std::mem::replace(&mut count, long(1)));
            }
            let before = self.phase(
                at,
                Phase::Arrive { drops: kind != "arrive", releases: is_ordered, wide },
                count,
            );
            return self.write(state, before);
        }
        let names =
            ["init", "inval", "expect_tx", "complete_tx", "test_wait", "try_wait", "pending_count"];
        let (action, place, value) = match (form.take_any(&names), operands) {
            (Some("init"), [place, count]) => (Phase::Init, place, count),
            (Some("inval"), [place]) => (
                Phase::Invalidate { of_toolkit },
                place,
                &Term::Literal(crate::syntax::Literal::Integer(0)),
            ),
            (Some("expect_tx"), [place, bytes]) => (Phase::Expect, place, bytes),
            (Some("complete_tx"), [place, bytes]) => (Phase::Complete, place, bytes),
            (Some("pending_count"), [count, state]) => {
                let pending = self.read(state, Type::U32)?;
                return self.write(count, pending);
            }
            (Some("test_wait" | "try_wait"), [result, place, which, ..]) => {
                let (parity, at) = (form.take("parity"), self.barrier_at(place)?);
                let which = self.read(which, if parity { Type::U32 } else { Type::U64 })?;
                let is_over =
                    self.phase(at, Phase::Test { parity, acquires: is_ordered, wide }, which);
                let is_over = self.compare(Comparison::Ne, is_over, long(0));
                return self.write(result, is_over);
            }
            (Some(_), _) => return refuse("it has the wrong number of operands"),
            (None, _) => return unsupported(),
        };
        let (at, value) = (self.barrier_at(place)?, self.read(value, Type::U32)?);
        self.phase(at, action, value);
        Ok(())
    }

    /// `cp.async.mbarrier.arrive`.
    pub(super) fn arrive_after_copies(&mut self, form: &mut Form<'_, 'a>) -> Outcome {
        let ([place], _) = (
            form.operands()?,
            (form.take("arrive"), form.take_with(Space::named), form.take("b64")),
        );
        let at = self.barrier_at(place)?;
        self.phase(at, Phase::AfterCopies { adds: !form.take("noinc") }, long(0));
        Ok(())
    }
}
