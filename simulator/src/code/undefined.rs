//! Which bits of a result depend on undefined bits of the operands.

use warpsafe_core::ir::{BinaryOp, Comparison, Type, UnaryOp};

use crate::memory::Value;

/// How undefined bits spread through an operation.
#[derive(Clone, Copy)]
pub(crate) enum Spread {
    /// To every bit.
    All,
    /// Each stays where it is.
    InPlace,
    /// They move as the first operand's bits do, provided that the second operand is defined.
    Along,
    /// To the higher bits, as carries do.
    Upward,
    /// Upward, but a product with zero is zero.
    Product,
    /// Upward, but nowhere if the second operand has any.
    Cancel,
    /// To the one bit of `==` or `!=`, unless the defined bits already differ.
    Equality,
    And,
    Or,
    Select,
}

impl Spread {
    pub(super) fn of_unary(op: UnaryOp) -> Self {
        match op {
            UnaryOp::Not => Self::InPlace,
            UnaryOp::ReverseBits => Self::Along,
            _ => Self::All,
        }
    }

    pub(super) fn of_comparison(op: Comparison, ty: Type) -> Self {
        match op {
            Comparison::Eq | Comparison::Ne if !ty.is_float() => Self::Equality,
            _ => Self::All,
        }
    }

    pub(crate) fn of_binary(op: BinaryOp, ty: Type) -> Self {
        match op {
            _ if ty.is_float() => Self::All,
            BinaryOp::Add | BinaryOp::Sub => Self::Upward,
            BinaryOp::Mul => Self::Product,
            BinaryOp::And => Self::And,
            BinaryOp::Or => Self::Or,
            BinaryOp::Xor => Self::InPlace,
            BinaryOp::Shl | BinaryOp::Shr => Self::Along,
            BinaryOp::Div | BinaryOp::Rem | BinaryOp::Min | BinaryOp::Max => Self::All,
        }
    }

    /// The undefined bits of the result of `function`, not yet cut to the result's width.
    pub(crate) fn apply(self, [a, b, c]: [Value; 3], function: impl Fn(u64, u64) -> u64) -> u64 {
        let any = a.undefined | b.undefined | c.undefined;
        match self {
            _ if any == 0 => 0,
            Self::InPlace => any,
            Self::Along if b.undefined == 0 => function(a.undefined, b.bits),
            Self::Product if [a, b].contains(&Value::defined(0)) => 0,
            Self::Cancel if b.undefined != 0 => 0,
            Self::Upward | Self::Product | Self::Cancel => any | any.wrapping_neg(),
            Self::Equality if (a.bits ^ b.bits) & !any != 0 => 0,
            Self::And => any & (a.bits | a.undefined) & (b.bits | b.undefined),
            Self::Or => any & (!a.bits | a.undefined) & (!b.bits | b.undefined),
            Self::Select if a.undefined == 0 => {
                if a.bits == 0 {
                    c.undefined
                } else {
                    b.undefined
                }
            }
            Self::All | Self::Equality | Self::Along | Self::Select => u64::MAX,
        }
    }
}
