//! Branches, ends of threads, and pauses.

use warpsafe_core::ir::{
    BlockId, CheckKind, Comparison, Foreign, InstBuilder, Op, Operand, Terminator, Type,
};

use super::{
    Form, Lowering, Outcome,
    builder::{long, truth, word},
    form::unsupported,
    operands::Bound,
    refuse,
};
use crate::syntax::{Item, Term};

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
        let next = self.code.new_block();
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

    /// Instructions that change only how fast a kernel runs, or how soon.
    pub(super) fn hint(&mut self, form: &mut Form<'_, 'a>) -> Outcome {
        if form.opcode == "griddepcontrol" && form.take("wait") {
            self.emit(Foreign::AwaitPrimary.into());
        }
        while form.take_with(Some).is_some() {}
        match (form.opcode, form.all_operands()?) {
            ("nanosleep", _) => self.emit(Op::Sleep { nanoseconds: 0 }),
            ("createpolicy", [policy, ..]) => self.write(policy, long(0))?,
            _ => {}
        }
        Ok(())
    }
}
