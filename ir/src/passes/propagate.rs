//! Propagates copies and constants, folds constants, and reuses a block's pure results.

use rustc_hash::FxHashMap;

use crate::{Kernel, Op, Operand, Reg, Terminator, Type, analysis::Definitions, eval};

/// A pure instruction without its `dst`, the type of its result, and its operands' versions.
type Expression = (Op, Type, [u32; 3]);

/// What a `Move` last put in a register.
#[derive(Clone, Copy)]
struct Origin {
    src: Operand,
    version: u32,
    block: usize,
}

struct Copies {
    definitions: Definitions,
    /// How many writes of each register have been passed.
    versions: Vec<u32>,
    origins: Vec<Option<Origin>>,
}

impl Copies {
    fn version(&self, operand: Operand) -> u32 {
        operand.reg().map_or(0, |reg| self.versions[reg.0 as usize])
    }

    /// Replaces a copy with its original, if that still holds the value.
    fn resolve(&self, operand: &mut Operand, block: usize) {
        let Operand::Reg(reg) = *operand else { return };
        let Some(origin) = self.origins[reg.0 as usize] else { return };
        let stable = |reg| self.definitions.is_stable(reg);
        if (origin.block == block && self.version(origin.src) == origin.version)
            || (stable(reg) && origin.src.reg().is_none_or(stable))
        {
            *operand = origin.src;
        }
    }

    fn record(&mut self, op: &Op, block: usize) {
        let origin = match *op {
            Op::Move { src, .. } => Some(Origin { src, version: self.version(src), block }),
            _ => None,
        };
        for reg in op.results() {
            self.versions[reg.0 as usize] += 1;
            self.origins[reg.0 as usize] = origin;
        }
    }

    fn expression(&self, op: &Op, ty: Type) -> Expression {
        let (mut versions, mut next) = ([0; 3], 0);
        op.visit_reads(|reg| {
            versions[next] = self.versions[reg.0 as usize];
            next += 1;
        });
        let mut op = op.clone();
        op.results_mut()[0] = Reg(0);
        (op, ty, versions)
    }
}

pub(super) fn run(kernel: &mut Kernel) {
    let registers = &kernel.registers;
    let mut copies = Copies {
        definitions: Definitions::new(kernel),
        versions: vec![0; registers.len()],
        origins: vec![None; registers.len()],
    };
    for (id, block) in kernel.blocks.iter_mut().enumerate() {
        let mut holders: FxHashMap<Expression, Option<(Reg, u32)>> = FxHashMap::default();
        holders.reserve(block.insts.len());
        for inst in &mut block.insts {
            let op = &mut inst.op;
            op.visit_operands_mut(|operand| copies.resolve(operand, id));
            if op.is_pure() {
                let dst = op.results()[0];
                let ty = registers[dst.0 as usize];
                if let Some(src) = fold(op, ty, registers) {
                    *op = Op::Move { dst, src };
                } else {
                    let holder = holders.entry(copies.expression(op, ty)).or_default();
                    match *holder {
                        Some((reg, version)) if copies.version(reg.into()) == version => {
                            *op = Op::Move { dst, src: reg.into() };
                        }
                        _ => *holder = Some((dst, copies.version(dst.into()) + 1)),
                    }
                }
            }
            copies.record(op, id);
        }
        if let Terminator::Branch { condition, .. } = &mut block.terminator {
            copies.resolve(condition, id);
        }
    }
}

/// The constant or operand that equals the instruction's result, of type `ty`.
fn fold(op: &Op, ty: Type, registers: &[Type]) -> Option<Operand> {
    match *op {
        Op::Move { src, .. } => Some(src),
        Op::Binary { op, lhs, rhs, .. } if let Some(kept) = eval::identity(op, ty, lhs, rhs) => {
            Some(kept)
        }
        _ => eval::fold(op, ty, |operand| operand.ty(registers)),
    }
}
