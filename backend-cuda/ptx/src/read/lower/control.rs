//! Branches, ends of threads, and block barriers.

use warpsafe_core::ir::{
    BlockId, CheckKind, Comparison, Foreign, Op, Operand, Terminator, Type, UnaryOp,
};

use super::{
    Form, Lowering, Outcome,
    builder::{long, truth, word},
    form::unsupported,
    operands::Bound,
    refuse,
};
use crate::read::syntax::{Item, Term};

impl<'a> Lowering<'a> {
    pub(super) fn branch(&mut self, form: &mut Form<'_, 'a>, guard: Option<Operand>) -> Outcome {
        form.take("uni");
        let [Term::Name(label)] = form.operands()? else { return refuse("it needs a label") };
        let to = self.label(label)?;
        match guard {
            Some(guard) => self.jump_if(guard, to),
            None => self.leave(Terminator::Jump(to)),
        }
        Ok(())
    }

    fn label(&mut self, name: &str) -> Outcome<BlockId> {
        match self.lookup(name)? {
            Bound::Label(block) => Ok(block),
            _ => refuse(format!("`{name:.60}` is not a label")),
        }
    }

    /// Ends the block, and goes on in one that nothing leads to.
    pub(super) fn leave(&mut self, terminator: Terminator) {
        let next = self.new_block();
        self.end_and_enter(terminator, next);
    }

    /// Ends the thread with a fault.
    pub(super) fn fail(&mut self, kind: CheckKind, value: Operand) {
        self.check(truth(false), kind, value);
        self.leave(Terminator::Exit);
    }

    pub(super) fn control(&mut self, form: &mut Form<'_, 'a>) -> Outcome {
        form.take("uni");
        if form.opcode == "brx" && form.take("idx") {
            return self.jump_table(form);
        }
        let [] = form.operands()?;
        match form.opcode {
            "ret" => self.leave(Terminator::Jump(self.frame().exit)),
            "exit" => self.leave(Terminator::Exit),
            "trap" => {
                self.fail(CheckKind::Assertion("the thread ran into a `trap`".into()), long(0))
            }
            _ => return unsupported(),
        }
        Ok(())
    }

    fn jump_table(&mut self, form: &Form<'_, 'a>) -> Outcome {
        let ([index, table], body) = (form.operands()?, self.frame().body.clone());
        let targets = match *table {
            Term::Name(name) => body.find(self.scope, name).map(|(item, _)| &body.items[item]),
            _ => None,
        };
        let Some(Item::Targets(targets)) = targets else {
            return refuse("it needs `.branchtargets`");
        };
        let index = self.read(index, Type::U32)?;
        for (number, target) in (0..).zip(targets) {
            let (chosen, to) =
                (self.compare(Comparison::Eq, index, word(number)), self.label(target)?);
            self.jump_if(chosen, to);
        }
        self.fail(CheckKind::Assertion("a jump table has no such entry".into()), long(0));
        Ok(())
    }

    pub(super) fn barrier(&mut self, form: &mut Form<'_, 'a>) -> Outcome {
        if form.take("warp") && form.take("sync") {
            let [mask] = form.operands()?;
            let mask = self.read(mask, Type::U32)?;
            self.emit(Op::WarpBarrier { mask });
            return Ok(());
        }
        form.take("cta");
        let aligned = form.take("aligned") || form.opcode == "bar";
        let kind = form.take_any(&["sync", "arrive", "red"]).unwrap_or("sync");
        let (place, reduction) = match (kind, form.all_operands()?) {
            ("red", [result, place @ .., holds]) => (place, Some((result, holds))),
            (_, place) => (place, None),
        };
        let (number, threads) = match place {
            [number] => (self.read(number, Type::U32)?, None),
            [number, threads] => {
                (self.read(number, Type::U32)?, Some(self.read(threads, Type::U32)?))
            }
            _ => return refuse("it needs a barrier's number"),
        };
        let waits = kind != "arrive";
        let Some((result, holds)) = reduction else {
            match (number, threads) == (word(0), None) && aligned && waits {
                true => self.emit(Op::BlockBarrier),
                false => {
                    self.emit(Foreign::Barrier { number, threads, aligned, waits, count: None })
                }
            }
            return Ok(());
        };

        let (operator, _) = (form.take_any(&["popc", "and", "or"]), form.take_type()?);
        let mut holds = self.read(holds, Type::Bool)?;
        if operator == Some("and") {
            holds = self.unary(UnaryOp::Not, holds);
        }
        let count = self.result(Type::U32, |dst| Foreign::Barrier {
            number,
            threads,
            aligned,
            waits,
            count: Some((dst, holds)),
        });
        let value = match operator {
            Some("and") => self.compare(Comparison::Eq, count, word(0)),
            Some("or") => self.compare(Comparison::Ne, count, word(0)),
            _ => count,
        };
        self.write(result, value)
    }

    /// Instructions that change only how fast a kernel runs.
    pub(super) fn hint(&mut self, form: &mut Form<'_, 'a>) -> Outcome {
        while form.take_with(Some).is_some() {}
        match (form.opcode, form.all_operands()?) {
            ("nanosleep", _) => self.emit(Op::Sleep { nanoseconds: 0 }),
            ("createpolicy", [policy, ..]) => self.write(policy, long(0))?,
            _ => {}
        }
        Ok(())
    }
}
