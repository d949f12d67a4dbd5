//! Operators by name, for algorithms and collectives.
//!
//! Each is a function of two numbers or of two traced numbers, so the host passes it where a
//! closure is wanted, and so does a kernel.

#![allow(non_snake_case, reason = "they are used as values, like unit structs")]

use crate::{
    Number, Val,
    ir::{BinaryOp, eval},
    number::operators::binary,
};

/// A number, on the host or traced.
#[diagnostic::on_unimplemented(
    message = "this operator works on numbers, not on `{Self}`",
    note = "for other types pass a closure, such as `op!(|a, b| (a.0 + b.0, a.1 + b.1))`"
)]
pub trait Operand {
    /// Applies one instruction.
    fn apply(self, op: BinaryOp, other: Self) -> Self;
}

impl<T: Number> Operand for T {
    fn apply(self, op: BinaryOp, other: T) -> T {
        T::from_wide(eval::binary(op, T::WIDE, self.wide(), other.wide()))
    }
}

impl<T: Number> Operand for Val<T> {
    fn apply(self, op: BinaryOp, other: Self) -> Self {
        binary(op, self, other)
    }
}

/// The operator `a + b`. Integers wrap.
pub fn Sum<T: Operand>(a: T, b: T) -> T {
    a.apply(BinaryOp::Add, b)
}

/// The operator `a * b`. Integers wrap.
pub fn Product<T: Operand>(a: T, b: T) -> T {
    a.apply(BinaryOp::Mul, b)
}

/// The operator `a.min(b)`. It ignores NaN, and puts −0 below +0.
pub fn Min<T: Operand>(a: T, b: T) -> T {
    a.apply(BinaryOp::Min, b)
}

/// The operator `a.max(b)`. It ignores NaN, and puts −0 below +0.
pub fn Max<T: Operand>(a: T, b: T) -> T {
    a.apply(BinaryOp::Max, b)
}
