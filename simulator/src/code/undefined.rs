//! Which bits of a result depend on undefined bits of the operands.

use warpsafe_core::ir::{BinaryOp, Comparison, Type, UnaryOp};

use crate::memory::Value;

/// What has become of undefined bits since they were read. It decides whether a store to global
/// memory only carries them along, or uses them.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Form {
    /// They lie beside bits that were written, as padding does.
    Partial,
    /// Nothing wrote any of the value, and it has only been moved.
    #[default]
    Unwritten,
    /// They have been picked out of their word, or others have been cleared in it.
    Masked,
    /// They are those of a `wgmma` that is under way, and its wait will define them.
    Pending,
    /// Arithmetic has been done on them.
    Computed,
    /// They come from a load outside its array, or from a division by zero.
    Outside,
}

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
    /// Nowhere, as from the test of a loop of compare-and-swap, which tries again until they agree.
    Nowhere,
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

    /// The form of a result, from those of the operands that have undefined bits, and the second
    /// operand's bits.
    pub(crate) fn form(self, forms: [Option<Form>; 3], second: u64) -> Form {
        let worst = forms.into_iter().flatten().max().unwrap_or_default();
        match self {
            Self::InPlace => worst,
            Self::Select if forms[0].is_none() => worst,
            Self::Along if forms[1].is_none() && second.is_multiple_of(8) => worst,
            Self::Along if forms[1].is_none() => worst.max(Form::Masked),
            Self::And => worst.max(Form::Masked),
            Self::Or if forms[..2] == [Some(Form::Unwritten); 2] => Form::Unwritten,
            Self::Or if worst == Form::Pending => worst,
            Self::Or if worst < Form::Computed => Form::Partial,
            _ => worst.max(Form::Computed),
        }
    }

    /// The undefined bits of the result of `function`, not yet cut to the result's width.
    pub(crate) fn apply(self, [a, b, c]: [Value; 3], function: impl Fn(u64, u64) -> u64) -> u64 {
        let any = a.undefined | b.undefined | c.undefined;
        match self {
            _ if any == 0 => 0,
            Self::Nowhere => 0,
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
