//! Tidies the code that the tracer emits, in time about linear in its size.
//!
//! Registers are mutable, so what a pass learns of one holds until its next write or the end of
//! the block. Only facts about [stable](definitions::Definitions::is_stable) registers go further.

mod addresses;
mod alignment;
mod blocks;
mod coalesce;
mod compact;
mod dead;
pub(super) mod definitions;
mod flatten;
mod linear;
mod merge;
mod promote;
mod propagate;
mod thread;
mod vectorize;
mod widen;

use super::{Block, Kernel, Op, Operand, Reg, Terminator, Type};

/// Promotion and folding feed each other. This bounds how often, to keep the time linear.
const ROUNDS: usize = 4;

/// Makes a verified kernel shorter and its accesses wider. It computes the same bits.
/// If it `speculates`, short branches become selects.
pub(crate) fn optimize(kernel: &mut Kernel, speculates: bool) {
    blocks::run(kernel);
    promote::run(kernel);
    for _ in 0..ROUNDS {
        let reshaped = simplify(kernel);
        if !promote::run(kernel) && !reshaped {
            break;
        }
    }
    for _ in 0..ROUNDS {
        if !speculates || !flatten::run(kernel) {
            break;
        }
        blocks::run(kernel);
        simplify(kernel);
    }
    addresses::run(kernel);
    dead::run(kernel);
    vectorize::run(kernel);
    simplify(kernel);
    coalesce::run(kernel);
    thread::run(kernel);
    blocks::run(kernel);
    merge::run(kernel);
    blocks::run(kernel);
    compact::run(kernel);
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

/// `Kernel::type_of`, for while the blocks are borrowed.
fn type_of(registers: &[Type], operand: Operand) -> Type {
    match operand {
        Operand::Reg(reg) => registers[reg.0 as usize],
        Operand::Const(constant) => constant.ty,
    }
}

/// The register that decides where the block goes.
fn condition(block: &Block) -> Option<Reg> {
    match block.terminator {
        Terminator::Branch { condition, .. } => condition.reg(),
        _ => None,
    }
}

/// Replaces each register that the block reads or writes.
fn rename(block: &mut Block, mut new: impl FnMut(Reg) -> Reg) {
    for inst in &mut block.insts {
        inst.op.visit_operands_mut(|operand| {
            if let Operand::Reg(reg) = operand {
                *reg = new(*reg);
            }
        });
        for reg in inst.op.results_mut() {
            *reg = new(*reg);
        }
    }
    if let Terminator::Branch { condition: Operand::Reg(reg), .. } = &mut block.terminator {
        *reg = new(*reg);
    }
}

/// Calls `visit` on each register that the instruction reads.
fn each_read(op: &Op, mut visit: impl FnMut(Reg)) {
    op.visit_operands(|operand| {
        if let Operand::Reg(reg) = *operand {
            visit(reg);
        }
    });
}
