//! Tidies the code that the tracer emits, in time about linear in its size.
//!
//! Registers are mutable, so what a pass learns of one holds until its next write or the end of
//! the block. Only facts about [stable](crate::analysis::Definitions::is_stable) registers go further.

mod absent;
mod addresses;
mod blocks;
mod coalesce;
mod compact;
mod dead;
mod decided;
mod flatten;
mod gathers;
mod matrices;
mod merge;
mod narrow;
mod promote;
mod propagate;
mod repeats;
mod shortcuts;
mod thread;
mod unroll;
mod vectorize;
mod widen;

pub use absent::guard_shuffles;
pub use gathers::overlap_gathers;
pub use matrices::guard_matrices;
pub use narrow::{pack_narrow_warps, source_lane};
pub use shortcuts::take_shortcuts;
pub use unroll::{ShortLoop, unroll};
pub use vectorize::{Vectors, vectorize};

use crate::{Inst, InstBuilder, Kernel, Op, Operand, Reg, SiteId, Type};

/// Promotion and folding feed each other. This bounds how often, to keep the time linear.
const ROUNDS: usize = 4;

/// Makes a verified kernel shorter and its accesses wider. It computes the same bits.
/// If it `speculates`, short branches become selects.
pub fn optimize(kernel: &mut Kernel, speculates: bool) {
    blocks::run(kernel);
    promote::run(kernel);
    for _ in 0..ROUNDS {
        let reshaped = simplify(kernel);
        if !promote::run(kernel) && !reshaped {
            break;
        }
    }
    matrices::run(kernel);
    if speculates {
        flatten_branches(kernel);
        // The sides of `if a && b` have one entry each only after this.
        thread::run(kernel);
        blocks::run(kernel);
        if merge::run(kernel, true) {
            blocks::run(kernel);
            flatten_branches(kernel);
        }
        if decided::run(kernel) | repeats::run(kernel) {
            simplify(kernel);
        }
    }
    addresses::run(kernel);
    dead::run(kernel);
    vectorize(kernel, Vectors::Aligned);
    simplify(kernel);
    coalesce::run(kernel);
    thread::run(kernel);
    blocks::run(kernel);
    merge::run(kernel, false);
    blocks::run(kernel);
    compact::run(kernel);
}

/// Turns short branches over arithmetic into selects, the innermost first.
pub fn flatten_branches(kernel: &mut Kernel) {
    for _ in 0..ROUNDS {
        if !flatten::run(kernel) {
            break;
        }
        blocks::run(kernel);
        simplify(kernel);
    }
}

/// Removes needless moves, jumps and arithmetic, and leaves every access as it is.
pub fn tidy(kernel: &mut Kernel) {
    simplify(kernel);
    coalesce::run(kernel);
}

/// Returns whether blocks went away, after which there may be more to propagate.
fn simplify(kernel: &mut Kernel) -> bool {
    let before = kernel.blocks.len();
    propagate::run(kernel);
    blocks::run(kernel);
    dead::run(kernel);
    kernel.blocks.len() < before
}

fn new_register(registers: &mut Vec<Type>, ty: Type) -> Reg {
    registers.push(ty);
    Reg(registers.len() as u32 - 1)
}

/// The instructions that replace one.
struct Expansion<'a> {
    ops: Vec<Op>,
    registers: &'a mut Vec<Type>,
}

impl<'a> Expansion<'a> {
    fn new(registers: &'a mut Vec<Type>) -> Self {
        Self { ops: Vec::new(), registers }
    }

    fn take(&mut self, site: SiteId) -> impl Iterator<Item = Inst> {
        self.ops.drain(..).map(move |op| Inst { op, site })
    }
}

impl InstBuilder for Expansion<'_> {
    fn register(&mut self, ty: Type) -> Reg {
        new_register(self.registers, ty)
    }

    fn type_of(&self, operand: Operand) -> Type {
        operand.ty(self.registers)
    }

    fn emit(&mut self, op: Op) {
        self.ops.push(op);
    }
}
