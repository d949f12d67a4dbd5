//! How each register differs between the lanes of a group: adjacent threads of one row of a block.
//!
//! A shape is a guess, made as if the lanes never parted. Group code tests whatever a shape assumes.

use crate::{Axis, BinaryOp, Block, Kernel, Op, Operand, Reg, Space, Special, Type, UnaryOp, eval};

/// A group seldom lies across a multiple of a number from this one on.
const LEAST_DIVISOR: u64 = 16;
/// With steps up to this, a group covers a small part of any type's range.
const MAX_STEP: u64 = 1 << 20;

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
}

impl<'k> Shapes<'k> {
    /// Those of a kernel.
    pub fn new(kernel: &'k Kernel) -> Self {
        let count = kernel.registers.len();
        let mut this =
            Self { kernel, shapes: vec![None; count], is_only_checked: vec![true; count] };
        let mut readers = vec![Vec::new(); count];
        for op in kernel.insts().map(|inst| &inst.op) {
            op.visit_reads(|Reg(reg)| {
                readers[reg as usize].push(op);
                this.is_only_checked[reg as usize] &= matches!(op, Op::Check { .. });
            });
        }
        for reg in kernel.blocks.iter().filter_map(Block::condition) {
            this.is_only_checked[reg.0 as usize] = false;
        }
        this.settle(&readers);
        // What is left is never written, or only from such registers.
        if this.shapes.contains(&None) {
            this.shapes.iter_mut().for_each(|shape| *shape = shape.or(Some(Shape::Varying)));
            this.settle(&readers);
        }
        this
    }

    /// Goes on until each register is `Varying` or has the shape of all its writes.
    fn settle(&mut self, readers: &[Vec<&'k Op>]) {
        let mut pending: Vec<&Op> = self.kernel.insts().map(|inst| &inst.op).collect();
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
                    pending.extend(&readers[reg as usize]);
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
            // Few groups lie across the bound.
            Op::Compare { lhs, rhs, .. } => [step(lhs)?, step(rhs)?].contains(&0).then_some(0),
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
