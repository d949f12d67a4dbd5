//! The meaning of the arithmetic instructions, on zero-extended bits.
//!
//! The tracer folds constants with these functions. They are total: a combination that the
//! verifier refuses, or a division that a check rules out, gives some value and never panics.

use num_traits::Float;

use super::{BinaryOp, Comparison, Op, Operand, Type, UnaryOp};

/// An instruction's result, of type `ty`, if its constant operands or its types alone decide it.
#[inline]
pub fn fold(op: &Op, ty: Type, type_of: impl Fn(Operand) -> Type) -> Option<Operand> {
    let bits = match *op {
        Op::Select { condition, yes, no, .. } => {
            return Some(if condition.bits()? == 0 { no } else { yes });
        }
        Op::Binary { op, lhs, rhs, .. } => binary(op, ty, lhs.bits()?, rhs.bits()?),
        Op::Unary { op, src, .. } => unary(op, ty, src.bits()?),
        Op::MulAdd { a, b, c, .. } => mul_add(ty, a.bits()?, b.bits()?, c.bits()?),
        Op::Compare { op, lhs, rhs, .. } => {
            compare(op, type_of(lhs), lhs.bits()?, rhs.bits()?).into()
        }
        Op::Cast { src, .. } | Op::Bitcast { src, .. } if type_of(src) == ty => return Some(src),
        Op::Cast { src, .. } => cast(type_of(src), ty, src.bits()?),
        Op::Bitcast { src, .. } => src.bits()?,
        _ => return None,
    };
    Some(Operand::constant(ty, bits))
}

/// A factor and a shift that divide unsigned numbers of so many bits by 2 or more (Granlund and
/// Montgomery, 1994). With `high` the upper half of `n * factor`, that is `(high + (n - high) / 2) >> shift`.
pub fn reciprocal(divisor: u64, bits: u32) -> (u64, u32) {
    let (shift, divisor) = ((divisor - 1).ilog2(), u128::from(divisor));
    (((((2 << shift) - divisor) << bits) / divisor + 1) as u64, shift)
}

/// The operand whose bits a binary operation leaves as they are, since the other is its identity.
#[inline]
pub fn identity(op: BinaryOp, ty: Type, lhs: Operand, rhs: Operand) -> Option<Operand> {
    use BinaryOp::*;
    let (identity, commutes) = match op {
        _ if ty.is_float() => return None,
        Add | Or | Xor => (0, true),
        Sub | Shl | Shr => (0, false),
        Mul | Div => (1, op == Mul),
        And => (ty.mask(), true),
        Rem | Min | Max => return None,
    };
    let left = (rhs.bits() == Some(identity)).then_some(lhs);
    left.or((commutes && lhs.bits() == Some(identity)).then_some(rhs))
}

/// The bits of an integer of type `ty`, sign-extended.
#[inline(always)]
pub fn signed(ty: Type, bits: u64) -> i64 {
    let unused = 64 - ty.bits();
    ((bits << unused) as i64) >> unused
}

#[inline(always)]
fn single(bits: u64) -> f32 {
    f32::from_bits(bits as u32)
}

/// [`Op::Unary`].
#[inline(always)]
pub fn unary(op: UnaryOp, ty: Type, a: u64) -> u64 {
    let unused = 64 - ty.bits();
    let result = match (ty, op) {
        (Type::F32, _) => float_unary(op, single(a), f32::round_ties_even).to_bits().into(),
        (Type::F64, _) => float_unary(op, f64::from_bits(a), f64::round_ties_even).to_bits(),
        (_, UnaryOp::Neg) => a.wrapping_neg(),
        (_, UnaryOp::Not) => !a,
        (_, UnaryOp::CountOnes) => a.count_ones().into(),
        (_, UnaryOp::LeadingZeros) => a.leading_zeros().wrapping_sub(unused).into(),
        (_, UnaryOp::TrailingZeros) => a.trailing_zeros().min(ty.bits()).into(),
        (_, UnaryOp::ReverseBits) => a.reverse_bits() >> unused,
        _ => a,
    };
    result & ty.mask()
}

#[inline(always)]
fn float_unary<F: Float>(op: UnaryOp, a: F, round_even: fn(F) -> F) -> F {
    match op {
        UnaryOp::Neg => -a,
        UnaryOp::Abs => a.abs(),
        UnaryOp::Sqrt => a.sqrt(),
        UnaryOp::Floor => a.floor(),
        UnaryOp::Ceil => a.ceil(),
        UnaryOp::Trunc => a.trunc(),
        UnaryOp::RoundEven => round_even(a),
        _ => a,
    }
}

/// [`Op::Binary`].
#[inline(always)]
pub fn binary(op: BinaryOp, ty: Type, a: u64, b: u64) -> u64 {
    match ty {
        Type::F32 => float_binary(op, single(a), single(b)).to_bits().into(),
        Type::F64 => float_binary(op, f64::from_bits(a), f64::from_bits(b)).to_bits(),
        _ => integer_binary(op, ty, a, b) & ty.mask(),
    }
}

#[inline(always)]
fn integer_binary(op: BinaryOp, ty: Type, a: u64, b: u64) -> u64 {
    let count = b as u32 & (ty.bits() - 1);
    match (op, ty.is_signed()) {
        (BinaryOp::Add, _) => a.wrapping_add(b),
        (BinaryOp::Sub, _) => a.wrapping_sub(b),
        (BinaryOp::Mul, _) => a.wrapping_mul(b),
        (BinaryOp::Div, false) => a.checked_div(b).unwrap_or(0),
        (BinaryOp::Div, true) => signed(ty, a).checked_div(signed(ty, b)).unwrap_or(0) as u64,
        (BinaryOp::Rem, false) => a.checked_rem(b).unwrap_or(0),
        (BinaryOp::Rem, true) => signed(ty, a).checked_rem(signed(ty, b)).unwrap_or(0) as u64,
        (BinaryOp::Min, false) => a.min(b),
        (BinaryOp::Min, true) => signed(ty, a).min(signed(ty, b)) as u64,
        (BinaryOp::Max, false) => a.max(b),
        (BinaryOp::Max, true) => signed(ty, a).max(signed(ty, b)) as u64,
        (BinaryOp::And, _) => a & b,
        (BinaryOp::Or, _) => a | b,
        (BinaryOp::Xor, _) => a ^ b,
        (BinaryOp::Shl, _) => a << count,
        (BinaryOp::Shr, false) => a >> count,
        (BinaryOp::Shr, true) => (signed(ty, a) >> count) as u64,
    }
}

#[inline(always)]
fn float_binary<F: Float>(op: BinaryOp, a: F, b: F) -> F {
    match op {
        BinaryOp::Add => a + b,
        BinaryOp::Sub => a - b,
        BinaryOp::Mul => a * b,
        BinaryOp::Div => a / b,
        BinaryOp::Min if a.is_nan() || b < a || (a == b && b.is_sign_negative()) => b,
        BinaryOp::Max if a.is_nan() || b > a || (a == b && b.is_sign_positive()) => b,
        _ => a,
    }
}

/// [`Op::MulAdd`].
#[inline(always)]
pub fn mul_add(ty: Type, a: u64, b: u64, c: u64) -> u64 {
    match ty {
        Type::F32 => single(a).mul_add(single(b), single(c)).to_bits().into(),
        _ => f64::from_bits(a).mul_add(f64::from_bits(b), f64::from_bits(c)).to_bits(),
    }
}

/// [`Op::Compare`], where `ty` is the operands' type.
#[inline(always)]
pub fn compare(op: Comparison, ty: Type, a: u64, b: u64) -> bool {
    match ty {
        Type::F32 => holds(op, single(a), single(b)),
        Type::F64 => holds(op, f64::from_bits(a), f64::from_bits(b)),
        _ if ty.is_signed() => holds(op, signed(ty, a), signed(ty, b)),
        _ => holds(op, a, b),
    }
}

#[inline(always)]
fn holds<T: PartialOrd>(op: Comparison, a: T, b: T) -> bool {
    match op {
        Comparison::Eq => a == b,
        Comparison::Ne => a != b,
        Comparison::Lt => a < b,
        Comparison::Le => a <= b,
        Comparison::Gt => a > b,
        Comparison::Ge => a >= b,
    }
}

/// [`Op::Cast`].
#[inline(always)]
pub fn cast(from: Type, to: Type, a: u64) -> u64 {
    macro_rules! convert {
        ($value:expr) => {
            match to {
                Type::Bool | Type::U8 => $value as u8 as u64,
                Type::U16 => $value as u16 as u64,
                Type::U32 => $value as u32 as u64,
                Type::U64 => $value as u64,
                Type::I8 => $value as i8 as u64,
                Type::I16 => $value as i16 as u64,
                Type::I32 => $value as i32 as u64,
                Type::I64 => $value as i64 as u64,
                Type::F32 => ($value as f32).to_bits() as u64,
                Type::F64 => ($value as f64).to_bits(),
            }
        };
    }
    let result = match from {
        Type::F32 => convert!(single(a)),
        Type::F64 => convert!(f64::from_bits(a)),
        _ if from.is_signed() => convert!(signed(from, a)),
        _ => convert!(a),
    };
    result & to.mask()
}
