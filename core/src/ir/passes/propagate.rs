//! Propagates copies and constants, folds constants, and reuses a block's pure results.

use rustc_hash::FxHashMap;

use super::{definitions::Definitions, each_read, type_of};
use crate::ir::{BinaryOp, Kernel, Op, Operand, Reg, Terminator, Type, eval};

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
        each_read(op, |reg| {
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
    let bits = match *op {
        Op::Move { src, .. } => return Some(src),
        Op::Select { condition, yes, no, .. } => {
            return Some(if condition.bits()? == 0 { no } else { yes });
        }
        Op::Binary { op, lhs, rhs, .. } => match (lhs.bits(), rhs.bits()) {
            (Some(a), Some(b)) => eval::binary(op, ty, a, b),
            (_, b) if b.is_some() && b == identity(op, ty) => return Some(lhs),
            (a, _) if a.is_some() && a == identity(op, ty) && commutes(op) => return Some(rhs),
            _ => return None,
        },
        Op::Unary { op, src, .. } => eval::unary(op, ty, src.bits()?),
        Op::MulAdd { a, b, c, .. } => eval::mul_add(ty, a.bits()?, b.bits()?, c.bits()?),
        Op::Compare { op, lhs, rhs, .. } => {
            eval::compare(op, type_of(registers, lhs), lhs.bits()?, rhs.bits()?).into()
        }
        Op::Cast { src, .. } | Op::Bitcast { src, .. } if type_of(registers, src) == ty => {
            return Some(src);
        }
        Op::Cast { src, .. } => eval::cast(type_of(registers, src), ty, src.bits()?),
        Op::Bitcast { src, .. } => src.bits()?,
        _ => return None,
    };
    Some(Operand::constant(ty, bits))
}

/// The right operand that leaves every bit of the left one as it is.
fn identity(op: BinaryOp, ty: Type) -> Option<u64> {
    use BinaryOp::*;
    match op {
        _ if ty.is_float() => None,
        Add | Sub | Or | Xor | Shl | Shr => Some(0),
        Mul | Div => Some(1),
        And => Some(ty.mask()),
        Rem | Min | Max => None,
    }
}

fn commutes(op: BinaryOp) -> bool {
    matches!(op, BinaryOp::Add | BinaryOp::Mul | BinaryOp::And | BinaryOp::Or | BinaryOp::Xor)
}
