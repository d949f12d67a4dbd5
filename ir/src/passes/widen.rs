//! Replaces runs of adjacent scalar accesses with wide ones.
//!
//! The wide access goes through new registers. Each old register is still written or read where
//! it was, so nothing between the members can tell.

use super::{Expansion, new_register};
use crate::{BinaryOp, Block, InstBuilder, Op, Operand, Reg, Type};

/// Scalar loads, or scalar stores, that together are one access.
pub(super) struct Run {
    pub(super) ty: Type,
    /// Where they are in their block, from the lowest address to the highest.
    pub(super) positions: Vec<usize>,
    /// Whether there are too many elements for a vector, so that they travel in `U32` words.
    pub(super) is_packed: bool,
}

impl Run {
    /// The register of the wide access that holds an element, and the element's first bit in it.
    fn place(&self, element: usize) -> (usize, Operand) {
        let bit = element * if self.is_packed { self.ty.bits() as usize } else { 32 };
        (bit / 32, Operand::constant(Type::U32, bit as u64 % 32))
    }
}

pub(super) fn apply(block: &mut Block, runs: &[Run], registers: &mut Vec<Type>) {
    if runs.is_empty() {
        return;
    }
    let mut roles = vec![None; block.insts.len()];
    let mut carriers: Vec<Vec<Reg>> = Vec::new();
    for (id, run) in runs.iter().enumerate() {
        for (element, &position) in run.positions.iter().enumerate() {
            roles[position] = Some((id, element));
        }
        let ty = if run.is_packed { Type::U32 } else { run.ty };
        let count = run.place(run.positions.len()).0;
        carriers.push((0..count).map(|_| new_register(registers, ty)).collect());
    }
    // The stored elements so far of each packed run, shifted to their places.
    let mut parts = vec![Vec::new(); runs.len()];
    for (position, inst) in std::mem::take(&mut block.insts).into_iter().enumerate() {
        let (Some((id, element)), Some(&(mut at))) = (roles[position], inst.op.address()) else {
            block.insts.push(inst);
            continue;
        };
        let (run, carriers) = (&runs[id], &carriers[id]);
        at.offset = at.offset.wrapping_sub(element as i64 * i64::from(run.ty.size()));
        let (lane, shift) = run.place(element);
        let mut code = Expansion::new(registers);
        if let Op::Store { values, .. } = &inst.op {
            if run.is_packed {
                parts[id].push((lane, code.position(values[0], run.ty, shift)));
            } else {
                code.emit(Op::Move { dst: carriers[lane], src: values[0] });
            }
            if run.positions.iter().all(|&other| other <= position) {
                code.pack(&parts[id], carriers);
                code.emit(Op::Store { at, values: carriers.iter().map(|&r| r.into()).collect() });
            }
        } else {
            if run.positions.iter().all(|&other| other >= position) {
                code.emit(Op::Load { dsts: carriers[..].into(), at });
            }
            let (dst, src) = (inst.op.results()[0], carriers[lane].into());
            let op = match run.is_packed {
                true => Op::Cast { dst, src: code.binary(BinaryOp::Shr, src, shift) },
                false => Op::Move { dst, src },
            };
            code.emit(op);
        }
        block.insts.extend(code.take(inst.site));
    }
}

impl Expansion<'_> {
    /// A word that is zero but for the bits of `src`, from bit `shift` on.
    fn position(&mut self, mut src: Operand, ty: Type, shift: Operand) -> Operand {
        for ty in [ty.unsigned(), Type::U32] {
            src = self.cast(src, ty);
        }
        self.binary(BinaryOp::Shl, src, shift)
    }

    fn pack(&mut self, parts: &[(usize, Operand)], words: &[Reg]) {
        for (lane, &dst) in words.iter().enumerate() {
            let own = parts.iter().filter(|part| part.0 == lane).map(|part| part.1);
            if let Some(src) = own.reduce(|a, b| self.binary(BinaryOp::Or, a, b)) {
                self.emit(Op::Move { dst, src });
            }
        }
    }
}
