//! The functions of [`eval`], specialised for each operation and type.

use warpsafe_core::ir::{BinaryOp, Comparison, Type, UnaryOp, eval};

use crate::lanes::{Row, WARP};

type WarpFunction = fn(&mut Row, &Row, &Row, &Row);

/// One operation on one type.
#[derive(Clone, Copy)]
pub(crate) struct Function {
    pub(crate) lane: fn(u64, u64, u64) -> u64,
    /// The same for a whole warp, as a loop that vectorises. Rare types go without, since each
    /// such loop adds to the time that this crate takes to build.
    pub(crate) warp: Option<WarpFunction>,
}

macro_rules! function {
    (|$a:pat_param, $b:pat_param, $c:pat_param| $body:expr) => {
        function!(true, |$a, $b, $c| $body)
    };
    ($common:expr, |$a:pat_param, $b:pat_param, $c:pat_param| $body:expr) => {
        Function {
            lane: |$a, $b, $c| $body,
            warp: if const { $common } {
                Some(|results, a, b, c| {
                    for lane in 0..WARP {
                        let ($a, $b, $c) = (a[lane], b[lane], c[lane]);
                        results[lane] = $body;
                    }
                })
            } else {
                None
            },
        }
    };
}

/// Evaluates `$body` with the variant that `$value` holds as the constant `$name`.
macro_rules! specialise {
    ($name:ident: Type = $value:expr, $body:expr) => {
        specialise!($name: Type [Bool U8 U16 U32 U64 I8 I16 I32 I64 F32 F64] = $value, $body)
    };
    ($name:ident: $enum:ident [$($variant:ident)*] = $value:expr, $body:expr) => {
        match $value {
            $($enum::$variant => {
                const $name: $enum = $enum::$variant;
                $body
            })*
        }
    };
}

const fn common(ty: Type) -> bool {
    matches!(ty, Type::Bool | Type::U32 | Type::U64 | Type::I32 | Type::F32)
}

impl Function {
    pub(super) fn copy() -> Self {
        function!(|a, _, _| a)
    }

    pub(super) fn select() -> Self {
        function!(|condition, yes, no| no ^ (yes ^ no) & condition.wrapping_neg())
    }

    pub(super) fn mul_add(ty: Type) -> Self {
        match ty {
            Type::F32 => function!(|a, b, c| eval::mul_add(Type::F32, a, b, c)),
            _ => function!(|a, b, c| eval::mul_add(Type::F64, a, b, c)),
        }
    }

    pub(super) fn unary(op: UnaryOp, ty: Type) -> Self {
        specialise!(
            OP: UnaryOp [
                Neg Not Abs Sqrt Floor Ceil Trunc RoundEven
                CountOnes LeadingZeros TrailingZeros ReverseBits
            ] = op,
            specialise!(TY: Type = ty, function!(
                matches!(TY, Type::Bool | Type::U32),
                |a, _, _| eval::unary(OP, TY, a)
            ))
        )
    }

    pub(super) fn binary(op: BinaryOp, ty: Type) -> Self {
        specialise!(
            OP: BinaryOp [Add Sub Mul Div Rem Min Max And Or Xor Shl Shr] = op,
            specialise!(TY: Type = ty, function!(common(TY), |a, b, _| eval::binary(OP, TY, a, b)))
        )
    }

    pub(super) fn compare(op: Comparison, ty: Type) -> Self {
        specialise!(
            OP: Comparison [Eq Ne Lt Le Gt Ge] = op,
            specialise!(TY: Type = ty, function!(
                common(TY),
                |a, b, _| eval::compare(OP, TY, a, b).into()
            ))
        )
    }

    pub(super) fn cast(from: Type, to: Type) -> Self {
        specialise!(
            FROM: Type = from,
            specialise!(TO: Type = to, function!(
                common(FROM) && common(TO),
                |a, _, _| eval::cast(FROM, TO, a)
            ))
        )
    }
}
