//! How each register differs between the lanes of a group: adjacent threads of one row of a block.
//!
//! A shape is a guess, made as if the lanes parted only in [regions](super::Region).
//! Group code tests whatever a shape assumes.

use super::{Definitions, ranges};
use crate::{
    Axis, BinaryOp, Block, Comparison, Kernel, Op, Operand, Reg, ShuffleMode, Space, Special, Type,
    UnaryOp, eval,
};

/// A group seldom lies across a multiple of a number from this one on.
const LEAST_DIVISOR: u64 = 16;
/// With steps up to this, a group covers a small part of any type's range.
const MAX_STEP: u64 = 1 << 20;

/// A linear number that stays below this counts the threads of a warp or a block, and not of a grid.
const LEAST_GLOBAL: u64 = 2048;

/// How the lanes of a register differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// Each lane has this much more than the one before, in wrapping arithmetic. Only integers of
    /// 32 and 64 bits have a step other than 0.
    Linear(i64),
    /// In any other way.
    Varying,
}

const UNIFORM: Shape = Shape::Linear(0);

/// The shape of each register.
pub struct Shapes<'k> {
    kernel: &'k Kernel,
    /// `None` only while they are being found.
    shapes: Vec<Option<Shape>>,
    is_only_checked: Vec<bool>,
    readers: Vec<Vec<&'k Op>>,
    /// A bound on each register, if lanes may part.
    maxima: Option<Vec<u64>>,
}

impl<'k> Shapes<'k> {
    /// Those of a kernel. If lanes `may_part`, no comparison that many groups would lie across is
    /// taken to be uniform.
    pub fn new(kernel: &'k Kernel, may_part: bool) -> Self {
        let count = kernel.registers.len();
        let (mut readers, mut is_only_checked) = (vec![Vec::new(); count], vec![true; count]);
        for op in kernel.insts().map(|inst| &inst.op) {
            op.visit_reads(|Reg(reg)| {
                readers[reg as usize].push(op);
                is_only_checked[reg as usize] &= matches!(op, Op::Check { .. });
            });
        }
        for reg in kernel.blocks.iter().filter_map(Block::condition) {
            is_only_checked[reg.0 as usize] = false;
        }
        let maxima = may_part
            .then(|| ranges::of_registers(kernel, &Definitions::new(kernel), [u32::MAX; 3]));
        let mut this = Self { kernel, shapes: vec![None; count], is_only_checked, readers, maxima };
        this.settle(kernel.insts().map(|inst| &inst.op).collect());
        // What is left is never written, or only from such registers.
        this.vary(Vec::from_iter(
            (0..count as u32).map(Reg).filter(|it| this.shapes[it.0 as usize].is_none()),
        ));
        this
    }

    /// Makes these registers `Varying`, and says whether any was not.
    pub(super) fn vary(&mut self, registers: impl IntoIterator<Item = Reg>) -> bool {
        let (mut pending, mut changed) = (Vec::new(), false);
        for Reg(reg) in registers {
            if self.shapes[reg as usize].replace(Shape::Varying) != Some(Shape::Varying) {
                pending.extend(&self.readers[reg as usize]);
                changed = true;
            }
        }
        self.settle(pending);
        changed
    }

    /// Goes on until each register is `Varying` or has the shape of all its writes.
    fn settle(&mut self, mut pending: Vec<&'k Op>) {
        pending.reverse();
        while let Some(op) = pending.pop() {
            let mut is_ready = !op.results().is_empty();
            op.visit_reads(|reg| is_ready &= self.shapes[reg.0 as usize].is_some());
            if !is_ready {
                continue;
            }
            let written = self.of_result(op);
            for &Reg(reg) in op.results() {
                let shape = &mut self.shapes[reg as usize];
                let met =
                    if shape.is_none_or(|it| it == written) { written } else { Shape::Varying };
                if shape.replace(met) != Some(met) {
                    pending.extend(&self.readers[reg as usize]);
                }
            }
        }
    }

    /// The shape of an operand.
    pub fn of(&self, operand: impl Into<Operand>) -> Shape {
        match operand.into() {
            Operand::Reg(reg) => self.shapes[reg.0 as usize].unwrap_or(Shape::Varying),
            Operand::Const(_) => UNIFORM,
        }
    }

    /// Whether nothing but checks read this register.
    pub fn is_only_checked(&self, reg: Reg) -> bool {
        self.is_only_checked[reg.0 as usize]
    }

    /// The shape of what an instruction gives, if it gives anything.
    pub fn of_result(&self, op: &Op) -> Shape {
        let ty = self.kernel.type_of(op.results()[0].into());
        match self.step_of_result(op, ty) {
            Some(0) => UNIFORM,
            Some(step) if ty.is_integer() && ty.size() >= 4 && step.unsigned_abs() <= MAX_STEP => {
                Shape::Linear(step)
            }
            _ => Shape::Varying,
        }
    }

    fn step_of_result(&self, op: &Op, ty: Type) -> Option<i64> {
        let step = |operand| match self.of(operand) {
            Shape::Linear(step) => Some(step),
            Shape::Varying => None,
        };
        let mut is_uniform = op.is_pure() || matches!(op, Op::Load { .. });
        op.visit_operands(|&operand| is_uniform &= step(operand) == Some(0));
        match *op {
            Op::Special { which: Special::ThreadIndex(Axis::X), .. } => Some(1),
            Op::Load { at, .. } if self.kernel.space_of(at) == Space::Local => None,
            _ if is_uniform => Some(0),
            Op::Move { src, .. } | Op::Cast { src, .. } | Op::Bitcast { src, .. } => step(src),
            Op::Unary { op: UnaryOp::Neg | UnaryOp::Not, src, .. } => Some(-step(src)?),
            Op::Binary { op, lhs, rhs, .. } => {
                binary(op, ty, [step(lhs)?, step(rhs)?], [lhs.bits(), rhs.bits()])
            }
            Op::Vote { .. } => Some(0),
            Op::Shuffle { mode: ShuffleMode::Index, lane, .. } => step(lane).filter(|&it| it == 0),
            Op::Compare { dst, op, lhs, rhs } => {
                let own = match [step(lhs)?, step(rhs)?] {
                    [_, 0] => lhs,
                    [0, _] => rhs,
                    _ => return None,
                };
                let is_local = |maxima: &Vec<_>| ranges::of_operand(own, maxima) < LEAST_GLOBAL;
                let is_between_groups = matches!(op, Comparison::Lt | Comparison::Ge)
                    && rhs.bits().is_some_and(|bound| bound.is_multiple_of(LEAST_DIVISOR));
                let parts = self.maxima.as_ref().is_some_and(is_local)
                    && self.kernel.type_of(own).size() == 4
                    && !is_between_groups;
                // Otherwise few groups lie across the bound.
                (!parts || self.is_only_checked(dst)).then_some(0)
            }
            Op::Select { condition, yes, no, .. } => {
                step(yes).filter(|_| step(condition) == Some(0) && step(yes) == step(no))
            }
            _ => None,
        }
    }
}

fn binary(op: BinaryOp, ty: Type, steps: [i64; 2], constants: [Option<u64>; 2]) -> Option<i64> {
    use BinaryOp::{Add, And, Div, Max, Min, Mul, Rem, Shl, Shr, Sub};
    let signed = |bits| eval::signed(ty, bits);
    let power = |count: u64| 1u64 << (count % u64::from(ty.bits()));

    let divides = |divisor: u64| ty.is_unsigned() && divisor >= LEAST_DIVISOR;
    match (op, steps, constants) {
        (Add, [a, b], _) => Some(a + b),
        (Sub, [a, b], _) => Some(a - b),
        (Mul, [step, _], [_, Some(factor)]) | (Mul, [_, step], [Some(factor), _]) => {
            step.checked_mul(signed(factor))
        }
        (Shl, [step, _], [_, Some(count)]) => step.checked_mul(signed(power(count))),
        // A clamp seldom bites.
        (Min | Max, [step, 0] | [0, step], _) => Some(step),
        (Div, [1, 0], [_, divisor]) if divides(divisor.unwrap_or(u64::MAX)) => Some(0),
        (Rem, [1, 0], [_, divisor]) if divides(divisor.unwrap_or(u64::MAX)) => Some(1),
        (Shr, [1, 0], [_, Some(count)]) if divides(power(count)) => Some(0),
        (And, [1, 0], [_, Some(mask)]) => {
            mask.checked_add(1).filter(|&size| size.is_power_of_two() && divides(size)).map(|_| 1)
        }
        _ => None,
    }
}
