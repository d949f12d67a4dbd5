//! Rust's operators, as the twin writes them.

use super::float;
use crate::{
    Element, Integer, Number, Scalar,
    element::{Sealed, for_tuples},
    ir::{BinaryOp, Comparison, InstBuilder, Type, UnaryOp},
    layout::Layout,
    trace::Tracer,
    val::{Untyped, Val, builtin, step},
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
    step!([tracer, value; op: UnaryOp = op, ty: Type = T::TYPE] {
        let value = value.scalar(tracer, ty);
        tracer.unary(op, value)
    })
}

pub(crate) fn binary<T: Scalar, U: Scalar>(op: BinaryOp, lhs: Val<T>, rhs: Val<U>) -> Val<T> {
    step!([tracer, lhs, rhs; op: BinaryOp = op, ty: Type = T::TYPE] {
        let (lhs, rhs) = (lhs.scalar(tracer, ty), rhs.scalar(tracer, ty));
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
    #[inline(never)]
    fn untyped(ty: Type, lhs: Untyped, rhs: Untyped) -> Untyped {
        builtin(|| match ty {
            Type::F32 => float::remainder::twin::<f32>(lhs.retyped(), rhs.retyped()).retyped(),
            _ => float::remainder::twin::<f64>(lhs.retyped(), rhs.retyped()).retyped(),
        })
    }
    match T::IS_FLOAT {
        true => untyped(T::TYPE, lhs.retyped(), rhs.retyped()).retyped(),
        false => binary(BinaryOp::Rem, lhs, rhs),
    }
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
    step!([tracer, value; from: Type = T::TYPE, to: Type = U::TYPE] {
        let value = value.scalar(tracer, from);
        tracer.cast(value, to)
    })
}

/// Rust's comparison, or if it is `total` that in which all NaNs are equal and last.
#[inline(never)]
fn compare(op: Comparison, total: bool, sides: [Untyped; 2], layout: &'static Layout) -> Val<bool> {
    use Comparison::{Eq, Ge, Gt, Le, Lt, Ne};
    let numbers = |tracer: &mut Tracer, op, a, b| {
        if !total || !tracer.type_of(a).is_float() {
            return tracer.compare(op, a, b);
        }
        if op == Lt {
            // An x86 needs two flags to test floats for equality, and one for order.
            let (is_number, reaches) = (tracer.compare(Le, a, a), tracer.compare(Ge, a, b));
            let is_below = tracer.binary(BinaryOp::Xor, reaches, Tracer::bool(true));
            return tracer.binary(BinaryOp::And, is_number, is_below);
        }
        let (equal, nans) = (tracer.compare(Eq, a, b), [a, b].map(|x| tracer.compare(Ne, x, x)));
        let both_nans = tracer.binary(BinaryOp::And, nans[0], nans[1]);
        tracer.binary(BinaryOp::Or, equal, both_nans)
    };
    Val::traced(|tracer| {
        let [left, right] = sides.map(|side| side.value(tracer).operands(tracer.resolved(layout)));
        let mut pairs = left.into_iter().zip(right).rev();
        let Some((a, b)) = pairs.next() else {
            return Tracer::bool(matches!(op, Eq | Le | Ge)).into();
        };
        let holds = pairs.fold(numbers(tracer, op, a, b), |rest, (a, b)| {
            let same = numbers(tracer, Eq, a, b);
            let differing = match op {
                Eq | Ne => Tracer::bool(op == Ne),
                Lt | Le | Gt | Ge => numbers(tracer, op, a, b),
            };
            tracer.select(same, rest, differing)
        });
        holds.into()
    })
}

/// The order of the library's sorts and searches: that of `<`, with all NaNs equal and last.
#[doc(hidden)]
impl<T: Comparable> Val<T> {
    pub fn precedes(self, other: Self) -> Val<bool> {
        compare(Comparison::Lt, true, [self.retyped(), other.retyped()], T::LAYOUT)
    }

    pub fn ties_with(self, other: Self) -> Val<bool> {
        compare(Comparison::Eq, true, [self.retyped(), other.retyped()], T::LAYOUT)
    }
}

macro_rules! comparisons {
    ($($name:ident $op:ident),*) => {$(
        #[doc = concat!("[`Comparison::", stringify!($op), "`].")]
        pub fn $name<T: Comparable>(lhs: Val<T>, rhs: Val<T>) -> Val<bool> {
            compare(Comparison::$op, false, [lhs.retyped(), rhs.retyped()], T::LAYOUT)
        }
    )*};
}

comparisons!(eq Eq, ne Ne, lt Lt, le Le, gt Gt, ge Ge);
