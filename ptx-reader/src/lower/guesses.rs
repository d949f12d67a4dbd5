//! The toolkit's headers build some atomics, such as `atomicAdd` on bfloat16 before `sm_90`, from a
//! plain load and a loop of compare-and-swap. The loop corrects whatever the load gave, and the
//! user asked for an atomic, so a load in such a function counts as a relaxed one.

use rustc_hash::FxHashSet;

use super::Lowering;
use crate::{
    names::is_toolkit,
    syntax::{Body, Instruction, Statement},
};

/// An inlined function, by the number of its file and the place of its call.
pub(super) type Inlined = (u32, [u32; 3]);

fn inlined(body: &Body<'_>, location: usize) -> Option<Inlined> {
    let location = body.locations[location];
    Some((location.place[0], body.locations[location.inlined_at?].place))
}

impl Lowering<'_> {
    /// The toolkit's functions that have a compare-and-swap inlined into them.
    pub(super) fn swapping_functions(&self, body: &Body<'_>) -> FxHashSet<Inlined> {
        let callers = body.statements.iter().filter_map(|statement| match statement {
            Statement::Instruction(it) if it.opcode == "atom" && it.modifiers.contains(&"cas") => {
                inlined(body, body.locations[it.location?].inlined_at?)
            }
            _ => None,
        });
        let files = &self.module.syntax.files;
        callers.filter(|(file, _)| files.get(file).is_some_and(|path| is_toolkit(path))).collect()
    }

    pub(super) fn is_first_guess(&self, load: &Instruction<'_>) -> bool {
        let frame = self.frame();
        let function = load.location.and_then(|location| inlined(&frame.body, location));
        function.is_some_and(|function| frame.swapping.contains(&function))
    }
}
