//! Propagates copies and constants, folds constants and reads of tables, and reuses pure results
//! in their block, or floats also in the blocks that only it leads to.

use rustc_hash::FxHashMap;

use crate::{
    Array, BinaryOp, Constant, Kernel, Op, Operand, Reg, Storage, Terminator, Type,
    analysis::{Definitions, FlowGraph},
    eval,
};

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
    let graph = FlowGraph::of(&kernel.blocks);
    let mut holders: FxHashMap<Expression, Option<(Reg, u32, usize)>> = FxHashMap::default();
    for (id, block) in kernel.blocks.iter_mut().enumerate() {
        if id == 0 || graph.predecessors(id) != [id - 1] {
            holders = FxHashMap::default();
        }
        holders.reserve(block.insts.len());
        for inst in &mut block.insts {
            let op = &mut inst.op;
            op.visit_operands_mut(|operand| copies.resolve(operand, id));
            if let Some(known) = look_up(op, &kernel.arrays, registers) {
                *op = known;
            } else if op.is_pure() {
                multiply_if_exact(op);
                let dst = op.results()[0];
                let ty = registers[dst.0 as usize];
                if let Some(src) = fold(op, ty, registers) {
                    *op = Op::Move { dst, src };
                } else {
                    let holder = holders.entry(copies.expression(op, ty)).or_default();
                    match *holder {
                        // An index is cheap to compute again, and later passes follow it within a block.
                        Some((reg, version, at))
                            if copies.version(reg.into()) == version
                                && (at == id || ty.is_float()) =>
                        {
                            *op = Op::Move { dst, src: reg.into() };
                        }
                        _ => *holder = Some((dst, copies.version(dst.into()) + 1, id)),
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

/// A load of one number from a constant place in a constant table, as a move.
fn look_up(op: &Op, arrays: &[Array], registers: &[Type]) -> Option<Op> {
    let Op::Load { dsts, at } = op else { return None };
    let (&[dst], Storage::Constant(table)) = (&dsts[..], &arrays[at.array.0 as usize].storage)
    else {
        return None;
    };
    let ty = registers[dst.0 as usize];
    let start = at.constant_byte().filter(|byte| byte.is_multiple_of(ty.size().into()))?;
    let bytes = table.get(start as usize..)?.get(..ty.size() as usize)?;
    let bits = bytes.iter().rfold(0, |high, &low| high << 8 | u64::from(low));
    Some(Op::Move { dst, src: Operand::constant(ty, bits) })
}

/// Makes a product of a division of floats by a power of two, whose reciprocal is one too.
fn multiply_if_exact(op: &mut Op) {
    if let Op::Binary {
        op: op @ BinaryOp::Div, rhs: Operand::Const(Constant { ty, bits }), ..
    } = op
    {
        let inverse = eval::binary(BinaryOp::Div, *ty, eval::cast(Type::U8, *ty, 1), *bits);
        let is_power = |bits| {
            let value = f64::from_bits(eval::cast(*ty, Type::F64, bits));
            // A device may take a subnormal factor for zero.
            let is_normal = value.is_normal() && (*ty == Type::F64 || (value as f32).is_normal());
            is_normal && value.to_bits() << 12 == 0
        };
        if ty.is_float() && is_power(*bits) && is_power(inverse) {
            (*op, *bits) = (BinaryOp::Mul, inverse);
        }
    }
}
