//! Finds the accesses that belong together: the pieces of one copy, and a read with its write.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};
use warpsafe_core::ir::{
    Address, ArrayId, BinaryOp, BlockId, Inst, Kernel, Language, Op, Operand, Reg, Space,
    Terminator,
};

/// How many instructions before a write its read may stand.
const REACH: usize = 64;

/// How long a chain of arithmetic is followed.
const DEEPEST: usize = 24;

/// The most padding between two pieces of a copy, and the piece before it.
const WIDEST_STEP: u64 = 32;

/// Where a store stands among those that copy one value, such as a struct, to global memory.
#[derive(Clone, Copy)]
pub(crate) struct Piece {
    pub(crate) first: bool,
    pub(crate) last: bool,
}

/// Numbers values, so that two that are computed alike have one number, but for a constant.
pub(super) struct Statements<'a> {
    kernel: &'a Kernel,
    /// The instruction of each register that has just one. Filled at the first use.
    definitions: Vec<Option<&'a Op>>,
    numbers: FxHashMap<Reg, (u64, u64)>,
}

impl<'a> Statements<'a> {
    pub(super) fn new(kernel: &'a Kernel) -> Self {
        Self { kernel, definitions: Vec::new(), numbers: FxHashMap::default() }
    }

    fn definition(&mut self, reg: Reg) -> Option<&'a Op> {
        if self.definitions.is_empty() {
            let mut writes = vec![(0, None); self.kernel.registers.len()];
            for Inst { op, .. } in self.kernel.insts() {
                for reg in op.results() {
                    writes[reg.0 as usize] = (writes[reg.0 as usize].0 + 1, Some(op));
                }
            }
            self.definitions = writes.into_iter().map(|(n, op)| op.filter(|_| n == 1)).collect();
        }
        self.definitions[reg.0 as usize]
    }

    /// A number for a value's variable part, and the constant on top.
    fn number(&mut self, operand: Operand, depth: usize) -> (u64, u64) {
        let Operand::Reg(reg) = operand else { return (0, operand.bits().unwrap_or(0)) };
        if let Some(&known) = self.numbers.get(&reg) {
            return known;
        }
        let number = match self.definition(reg).filter(|op| op.is_pure() && depth < DEEPEST) {
            Some(&Op::Move { src, .. }) => self.number(src, depth + 1),
            Some(&Op::Binary { op: BinaryOp::Add, lhs, rhs, .. }) => {
                let [a, b] = [lhs, rhs].map(|it| self.number(it, depth + 1));
                (a.0.wrapping_add(b.0), a.1.wrapping_add(b.1))
            }
            Some(op) => {
                let (mut shape, mut operands) = (op.clone(), Vec::new());
                shape.results_mut()[0] = Reg(0);
                shape.visit_operands_mut(|it| {
                    operands.push(self.number(std::mem::replace(it, Reg(0).into()), depth + 1));
                });
                (FxBuildHasher.hash_one((shape, operands)), 0)
            }
            None => (FxBuildHasher.hash_one(operand), 0),
        };
        self.numbers.insert(reg, number);
        number
    }

    /// What two addresses that are computed alike have in common.
    pub(super) fn key(&mut self, at: &Address) -> (ArrayId, u64, u64) {
        let (base, constant) = self.number(at.index, 0);
        (at.array, base, constant.wrapping_mul(at.stride).wrapping_add(at.offset as u64))
    }

    /// How many bytes lie from one address to another, if that is a constant.
    fn distance(&mut self, one: &Address, other: &Address) -> Option<u64> {
        ((one.array, one.stride) == (other.array, other.stride)).then_some(())?;
        let [a, b] = [one, other].map(|at| {
            let (base, constant) =
                if one.index == other.index { (0, 0) } else { self.number(at.index, 0) };
            (base, constant.wrapping_mul(at.stride).wrapping_add(at.offset as u64))
        });
        (a.0 == b.0).then(|| (a.1.wrapping_sub(b.1) as i64).unsigned_abs())
    }

    /// Whether the last of some instructions writes what one of the others has read.
    pub(super) fn writes_back(&mut self, insts: &[Inst]) -> bool {
        let Some((Some(at), earlier)) = insts.split_last().map(|it| (it.0.op.address(), it.1))
        else {
            return false;
        };
        let reads = earlier.iter().rev().take(REACH).filter(|inst| inst.op.reads_memory());
        reads.filter_map(|inst| inst.op.address()).any(|from| self.distance(from, at) == Some(0))
    }

    /// Where a store stands in its copy, which is all of a statement's stores to adjacent bytes.
    pub(super) fn piece(&mut self, id: usize, position: usize) -> Piece {
        let (kernel, block) = (self.kernel, &self.kernel.blocks[id]);
        let Inst { op, site } = &block.insts[position];
        let is_global = |at: &&Address| kernel.array(at.array).storage.space() == Space::Global;
        let Some(at) = op.address().filter(is_global) else {
            return Piece { first: true, last: true };
        };
        let mut goes_on = |rest: &mut dyn Iterator<Item = &Inst>| {
            let next = rest.take(REACH).find(|inst| inst.op.writes_memory());
            next.is_some_and(|next| match &next.op {
                Op::Store { at: to, .. } if next.site == *site => {
                    self.distance(at, to).is_some_and(|it| (1..=WIDEST_STEP).contains(&it))
                }
                _ => false,
            })
        };
        let first = !goes_on(&mut block.insts[..position].iter().rev());
        // nvcc copies a large struct by a loop of one block, which has no site of its own.
        let in_copy_loop = kernel.language == Language::Cuda
            && block.site == *site
            && matches!(block.terminator, Terminator::Branch { yes, .. } if yes == BlockId(id as u32));
        Piece { first, last: !in_copy_loop && !goes_on(&mut block.insts[position + 1..].iter()) }
    }
}
