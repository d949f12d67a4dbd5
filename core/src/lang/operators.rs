//! Rust's operators, as the twin writes them.

use super::val::{Val, builtin};
use crate::{
    Element, Integer, Number, Scalar,
    element::{Sealed, for_tuples},
    ir::{BinaryOp, Comparison, Type, UnaryOp},
    number::float,
    trace::Tracer,
};

/// An integer or a `bool`.
#[diagnostic::on_unimplemented(
    message = "a kernel has no bitwise operators for `{Self}`",
    note = "they work on integers and `bool`; for other types write a `#[device_fn]`"
)]
pub trait Bitwise: Scalar {}

impl<T: Integer> Bitwise for T {}
impl Bitwise for bool {}

/// A type that a kernel compares as Rust does: number by number, the first difference deciding.
/// This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot compare `{Self}`",
    note = "compare numbers, tuples or arrays; for a struct, compare its fields"
)]
pub trait Comparable: Element + PartialOrd + Sealed {}

#[diagnostic::do_not_recommend]
impl<T: Scalar> Comparable for T {}
#[diagnostic::do_not_recommend]
impl<T: Comparable, const N: usize> Comparable for [T; N] {}

macro_rules! comparable_tuple {
    ($($name:ident $index:tt),*) => {
        #[diagnostic::do_not_recommend]
        impl<$($name: Comparable),*> Comparable for ($($name,)*) {}
    };
}

for_tuples!(comparable_tuple);

pub(crate) fn unary<T: Scalar>(op: UnaryOp, value: Val<T>) -> Val<T> {
    Val::computed(|tracer| {
        let value = value.operand(tracer);
        tracer.unary(op, value)
    })
}

pub(crate) fn binary<T: Scalar, U: Scalar>(op: BinaryOp, lhs: Val<T>, rhs: Val<U>) -> Val<T> {
    Val::computed(|tracer| {
        let (lhs, rhs) = (lhs.operand(tracer), rhs.operand(tracer));
        match op {
            BinaryOp::Div | BinaryOp::Rem => tracer.divide(op, lhs, rhs),
            BinaryOp::Shl | BinaryOp::Shr => {
                let count = tracer.cast(rhs, Type::U32);
                tracer.binary(op, lhs, count)
            }
            _ => tracer.binary(op, lhs, rhs),
        }
    })
}

macro_rules! binary_operators {
    ($bound:ident: $($name:ident $op:ident),*) => {$(
        #[doc = concat!("[`BinaryOp::", stringify!($op), "`].")]
        pub fn $name<T: $bound>(lhs: Val<T>, rhs: Val<T>) -> Val<T> {
            binary(BinaryOp::$op, lhs, rhs)
        }
    )*};
}

binary_operators!(Number: add Add, sub Sub, mul Mul, div Div);
binary_operators!(Bitwise: bitand And, bitor Or, bitxor Xor);

/// `lhs % rhs`.
pub fn rem<T: Number>(lhs: Val<T>, rhs: Val<T>) -> Val<T> {
    builtin(|| match T::TYPE {
        Type::F32 => float::remainder::twin::<f32>(lhs.retyped(), rhs.retyped()).retyped(),
        Type::F64 => float::remainder::twin::<f64>(lhs.retyped(), rhs.retyped()).retyped(),
        _ => binary(BinaryOp::Rem, lhs, rhs),
    })
}

/// `lhs << rhs`.
pub fn shl<T: Integer, U: Integer>(lhs: Val<T>, rhs: Val<U>) -> Val<T> {
    binary(BinaryOp::Shl, lhs, rhs)
}

/// `lhs >> rhs`.
pub fn shr<T: Integer, U: Integer>(lhs: Val<T>, rhs: Val<U>) -> Val<T> {
    binary(BinaryOp::Shr, lhs, rhs)
}

/// `-value`.
pub fn neg<T: Number>(value: Val<T>) -> Val<T> {
    unary(UnaryOp::Neg, value)
}

/// `!value`.
pub fn not<T: Bitwise>(value: Val<T>) -> Val<T> {
    unary(UnaryOp::Not, value)
}

/// `value as U`.
pub fn cast<T: Scalar, U: Scalar>(value: Val<T>) -> Val<U> {
    Val::computed(|tracer| {
        let value = value.operand(tracer);
        tracer.cast(value, U::TYPE)
    })
}

fn compare<T: Comparable>(op: Comparison, lhs: Val<T>, rhs: Val<T>) -> Val<bool> {
    use Comparison::{Eq, Ge, Gt, Le, Lt, Ne};
    Val::computed(|tracer| {
        let [left, right] = [lhs, rhs].map(|side| side.value(tracer).operands(T::LAYOUT));
        let mut pairs = left.into_iter().zip(right).rev();
        let Some((a, b)) = pairs.next() else { return Tracer::bool(matches!(op, Eq | Le | Ge)) };
        pairs.fold(tracer.compare(op, a, b), |rest, (a, b)| {
            let same = tracer.compare(Eq, a, b);
            let differing = match op {
                Eq | Ne => Tracer::bool(op == Ne),
                Lt | Le | Gt | Ge => tracer.compare(op, a, b),
            };
            tracer.select(same, rest, differing)
        })
    })
}

macro_rules! comparisons {
    ($($name:ident $op:ident),*) => {$(
        #[doc = concat!("[`Comparison::", stringify!($op), "`].")]
        pub fn $name<T: Comparable>(lhs: Val<T>, rhs: Val<T>) -> Val<bool> {
            compare(Comparison::$op, lhs, rhs)
        }
    )*};
}

comparisons!(eq Eq, ne Ne, lt Lt, le Le, gt Gt, ge Ge);
