//! An instruction's modifiers and operands, as its lowering takes them.

use warpsafe_core::ir::Type;

use super::{Outcome, refuse};
use crate::syntax::{Instruction, Scalar, Term};

/// A modifier that nothing takes refuses the kernel, so none is ever ignored.
pub(super) struct Form<'i, 'a> {
    pub(super) opcode: &'a str,
    modifiers: Vec<&'a str>,
    operands: &'i Result<Vec<Term<'a>>, String>,
}

impl<'i, 'a> Form<'i, 'a> {
    pub(super) fn new(instruction: &'i Instruction<'a>) -> Self {
        let Instruction { opcode, modifiers, operands, .. } = instruction;
        Self { opcode, modifiers: modifiers.clone(), operands }
    }

    /// Takes the first modifier that `read` makes something of.
    pub(super) fn take_with<T>(&mut self, read: impl Fn(&'a str) -> Option<T>) -> Option<T> {
        let (at, value) =
            self.modifiers.iter().enumerate().find_map(|(at, it)| Some((at, read(it)?)))?;
        self.modifiers.remove(at);
        Some(value)
    }

    /// Takes the first modifier that is one of these.
    pub(super) fn take_any(&mut self, choices: &[&str]) -> Option<&'a str> {
        self.take_with(|modifier| choices.contains(&modifier).then_some(modifier))
    }

    pub(super) fn has(&self, modifier: &str) -> bool {
        self.modifiers.contains(&modifier)
    }

    pub(super) fn take(&mut self, modifier: &str) -> bool {
        self.take_any(&[modifier]).is_some()
    }

    /// Takes the first modifier that is a type, and gives its name too.
    pub(super) fn take_named_type(&mut self) -> Outcome<(&'a str, Type)> {
        let found = self.take_with(|name| Some((name, Scalar::named(name)?.0)));
        found.map_or_else(|| refuse("it has no type that is supported"), Ok)
    }

    pub(super) fn take_type(&mut self) -> Outcome<Type> {
        Ok(self.take_named_type()?.1)
    }

    pub(super) fn all_operands(&self) -> Outcome<&'i [Term<'a>]> {
        self.operands.as_deref().or_else(refuse)
    }

    pub(super) fn operands<const N: usize>(&self) -> Outcome<&'i [Term<'a>; N]> {
        let all = self.all_operands()?;
        all.try_into().or_else(|_| refuse(format!("it has {} operands, not {N}", all.len())))
    }

    /// The first `N` operands, and at most `optional` more.
    pub(super) fn operands_and_up_to<const N: usize>(
        &self,
        optional: usize,
    ) -> Outcome<(&'i [Term<'a>; N], &'i [Term<'a>])> {
        let all = self.all_operands()?;
        let split = all.split_first_chunk().filter(|(_, rest)| rest.len() <= optional);
        split.map_or_else(|| refuse(format!("it cannot have {} operands", all.len())), Ok)
    }

    pub(super) fn finish(&self) -> Outcome {
        match self.modifiers.first() {
            Some(modifier) => refuse(format!("`.{modifier:.60}` is not supported here")),
            None => Ok(()),
        }
    }
}

/// The refusal of an instruction that we lack.
pub(super) fn unsupported<T>() -> Outcome<T> {
    refuse("this instruction is not supported")
}
