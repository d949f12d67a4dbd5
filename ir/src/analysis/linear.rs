//! Follows indices as sums of values times constants, in wrapping 64-bit arithmetic.
//!
//! A `U32` is a value of its own, zero-extended: its arithmetic wraps elsewhere.

use super::Definitions;
use crate::{Address, BinaryOp, Op, Operand, Reg, Type};

/// A longer sum counts as one opaque value, which keeps the time linear.
const MAX_TERMS: usize = 8;

/// What a register holds between two writes. Unless it is stable, this means one block only.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Value {
    pub(crate) reg: Reg,
    version: u32,
}

/// Distinct values in order, each with a factor that is not 0.
pub(crate) type Terms = Vec<(Value, u64)>;

#[derive(Clone)]
pub(crate) struct Form {
    pub(crate) terms: Terms,
    pub(crate) constant: u64,
}

impl Form {
    fn times(mut self, factor: u64) -> Self {
        self.constant = self.constant.wrapping_mul(factor);
        self.terms.retain_mut(|term| {
            term.1 = term.1.wrapping_mul(factor);
            term.1 != 0
        });
        self
    }

    fn plus(mut self, other: Self) -> Self {
        self.constant = self.constant.wrapping_add(other.constant);
        for (value, factor) in other.terms {
            match self.terms.binary_search_by_key(&value, |term| term.0) {
                Ok(at) if self.terms[at].1 == factor.wrapping_neg() => _ = self.terms.remove(at),
                Ok(at) => self.terms[at].1 = self.terms[at].1.wrapping_add(factor),
                Err(at) => self.terms.insert(at, (value, factor)),
            }
        }
        self
    }
}

/// The form of each register at one point of a walk through the code, in order.
pub(crate) struct Forms<'a> {
    definitions: &'a Definitions,
    versions: Vec<u32>,
    /// Each form, and the block to which it is confined, if any.
    known: Vec<Option<(Form, Option<usize>)>>,
    block: usize,
}

impl<'a> Forms<'a> {
    pub(crate) fn new(definitions: &'a Definitions, registers: usize) -> Self {
        Self { definitions, versions: vec![0; registers], known: vec![None; registers], block: 0 }
    }

    pub(crate) fn enter(&mut self, block: usize) {
        self.block = block;
    }

    pub(crate) fn value(&self, reg: Reg) -> Value {
        Value { reg, version: self.versions[reg.0 as usize] }
    }

    /// Whether `reg` equals these terms plus a constant wherever its write dominates.
    pub(crate) fn lasts(&self, reg: Reg, terms: &Terms) -> bool {
        let stable = |reg| self.definitions.is_stable(reg);
        stable(reg) && terms.iter().all(|term| stable(term.0.reg))
    }

    pub(crate) fn of(&self, operand: Operand) -> Form {
        match operand {
            Operand::Const(constant) => Form { terms: Terms::new(), constant: constant.bits },
            Operand::Reg(reg) => match &self.known[reg.0 as usize] {
                Some((form, block)) if block.is_none_or(|id| id == self.block) => form.clone(),
                _ => Form { terms: vec![(self.value(reg), 1)], constant: 0 },
            },
        }
    }

    /// The byte that an address names.
    pub(crate) fn byte(&self, at: &Address) -> Form {
        let mut form = self.of(at.index).times(at.stride);
        form.constant = form.constant.wrapping_add_signed(at.offset);
        form
    }

    /// Moves past an instruction, and returns whether its result is a known sum.
    pub(crate) fn step(&mut self, op: &Op, registers: &[Type]) -> bool {
        let mut form = match op.results() {
            [dst] if registers[dst.0 as usize] == Type::U64 => self.result(op, registers),
            _ => None,
        };
        let found = form.is_some();
        for &reg in op.results() {
            self.versions[reg.0 as usize] += 1;
            self.known[reg.0 as usize] = form.take().map(|form| {
                let confined = !self.lasts(reg, &form.terms);
                (form, confined.then_some(self.block))
            });
        }
        found
    }

    fn result(&self, op: &Op, registers: &[Type]) -> Option<Form> {
        let form = match *op {
            Op::Move { src, .. } => self.of(src),
            Op::Cast { src, .. } if src.ty(registers) == Type::U32 => self.of(src),
            Op::Binary { op, lhs, rhs, .. } => match (op, lhs.bits(), rhs.bits()) {
                (BinaryOp::Add, ..) => self.of(lhs).plus(self.of(rhs)),
                (BinaryOp::Sub, ..) => self.of(lhs).plus(self.of(rhs).times(u64::MAX)),
                (BinaryOp::Mul, _, Some(factor)) => self.of(lhs).times(factor),
                (BinaryOp::Mul, Some(factor), _) => self.of(rhs).times(factor),
                (BinaryOp::Shl, _, Some(count)) => self.of(lhs).times(1 << (count % 64)),
                _ => return None,
            },
            _ => return None,
        };
        (form.terms.len() <= MAX_TERMS).then_some(form)
    }
}
