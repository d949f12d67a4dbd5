//! The toolkit's headers build some atomics, such as `atomicAdd` on bfloat16 before `sm_90`, from a
//! plain load and a loop of compare-and-swap. The loop corrects whatever the load gave, and the
//! user asked for an atomic, so that load counts as a relaxed one.

use rustc_hash::FxHashSet;

use super::Lowering;
use crate::read::{
    names::is_toolkit,
    syntax::{Body, Instruction, Statement, Term},
};

/// What a load or an atomic update accesses.
fn address<'a>(instruction: &Instruction<'a>) -> Option<(&'a str, u64)> {
    match *instruction.operands.as_ref().ok()?.get(1)? {
        Term::Memory(base, offset) => Some((base?, offset)),
        _ => None,
    }
}

impl<'a> Lowering<'a> {
    fn is_from_toolkit(&self, body: &Body<'_>, instruction: &Instruction<'_>) -> bool {
        let file = instruction.location.map(|location| body.locations[location].place[0]);
        file.and_then(|file| self.module.syntax.files.get(&file)).is_some_and(|it| is_toolkit(it))
    }

    pub(super) fn swapped_addresses(&self, body: &Body<'a>) -> FxHashSet<(&'a str, u64)> {
        let swapped = body.statements.iter().filter_map(|statement| match statement {
            Statement::Instruction(it) if it.opcode == "atom" && it.modifiers.contains(&"cas") => {
                address(it).filter(|_| self.is_from_toolkit(body, it))
            }
            _ => None,
        });
        swapped.collect()
    }

    pub(super) fn is_first_guess(&self, load: &Instruction<'a>) -> bool {
        let frame = self.frame();
        address(load).is_some_and(|at| frame.swapped.contains(&at))
            && self.is_from_toolkit(&frame.body, load)
    }
}
