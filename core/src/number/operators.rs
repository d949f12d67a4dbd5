//! Rust's operators, as the twin writes them.

use std::cmp::Ordering;

use super::float;
use crate::{
    Element, Integer, Number, Scalar,
    element::{Sealed, for_tuples},
    ir::{BinaryOp, Comparison, InstBuilder, Type, UnaryOp},
    lang::body::outlined,
    layout::Layout,
    ops::{DevicePartialEq, DevicePartialOrd},
    trace::{Tracer, with},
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
pub trait Comparable: Element + PartialOrd + DevicePartialEq + DevicePartialOrd + Sealed {
    /// The order of the library's sorts, on the host.
    #[doc(hidden)]
    fn sort_order(&self, other: &Self) -> Ordering;
}

#[diagnostic::do_not_recommend]
impl<T: Scalar> Comparable for T {
    fn sort_order(&self, other: &Self) -> Ordering {
        let is_nan = |it: &Self| it.partial_cmp(it).is_none();
        self.partial_cmp(other).unwrap_or_else(|| is_nan(self).cmp(&is_nan(other)))
    }
}

#[diagnostic::do_not_recommend]
impl<T: Comparable, const N: usize> Comparable for [T; N] {
    fn sort_order(&self, other: &Self) -> Ordering {
        self.iter().zip(other).fold(Ordering::Equal, |order, (a, b)| order.then(a.sort_order(b)))
    }
}

macro_rules! comparable_tuple {
    ($($name:ident $index:tt),*) => {
        #[diagnostic::do_not_recommend]
        impl<$($name: Comparable),*> Comparable for ($($name,)*) {
            fn sort_order(&self, _other: &Self) -> Ordering {
                Ordering::Equal$(.then(self.$index.sort_order(&_other.$index)))*
            }
        }
    };
}

for_tuples!(comparable_tuple);

pub(crate) fn unary<T: Scalar>(op: UnaryOp, value: Val<T>) -> Val<T> {
    if let Some(it) = const { T::LAYOUT.narrow } {
        return it.narrow(unary(op, it.widen(value.retyped()))).retyped();
    }
    step!(noted [tracer, value; op: UnaryOp = op, ty: Type = T::TYPE] {
        let value = value.scalar(tracer, ty);
        tracer.unary(op, value)
    })
}

pub(crate) fn binary<T: Scalar, U: Scalar>(op: BinaryOp, lhs: Val<T>, rhs: Val<U>) -> Val<T> {
    if let Some(it) = const { T::LAYOUT.narrow } {
        if let BinaryOp::Min | BinaryOp::Max = op {
            return it.extreme(op == BinaryOp::Max, [lhs.retyped(), rhs.retyped()]).retyped();
        }
        return it.narrow(binary(op, it.widen(lhs.retyped()), it.widen(rhs.retyped()))).retyped();
    }
    step!(noted [tracer, lhs, rhs; op: BinaryOp = op, ty: Type = T::TYPE] {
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
        pub(crate) fn $name<T: $bound>(lhs: Val<T>, rhs: Val<T>) -> Val<T> {
            binary(BinaryOp::$op, lhs, rhs)
        }
    )*};
}

binary_operators!(Number: add Add, sub Sub, mul Mul, div Div);
binary_operators!(Bitwise: bitand And, bitor Or, bitxor Xor);

/// `lhs % rhs`.
pub(crate) fn rem<T: Number>(lhs: Val<T>, rhs: Val<T>) -> Val<T> {
    #[inline(never)]
    fn untyped(ty: Type, lhs: Untyped, rhs: Untyped) -> Untyped {
        builtin(|| match ty {
            Type::F32 => float::remainder::twin::<f32>(lhs.retyped(), rhs.retyped()).retyped(),
            _ => float::remainder::twin::<f64>(lhs.retyped(), rhs.retyped()).retyped(),
        })
    }
    match T::IS_FLOAT {
        true if const { T::LAYOUT.narrow.is_some() } => cast(rem::<f32>(cast(lhs), cast(rhs))),
        true => untyped(T::TYPE, lhs.retyped(), rhs.retyped()).retyped(),
        false => binary(BinaryOp::Rem, lhs, rhs),
    }
}

/// `lhs << rhs`.
pub(crate) fn shl<T: Integer, U: Integer>(lhs: Val<T>, rhs: Val<U>) -> Val<T> {
    binary(BinaryOp::Shl, lhs, rhs)
}

/// `lhs >> rhs`.
pub(crate) fn shr<T: Integer, U: Integer>(lhs: Val<T>, rhs: Val<U>) -> Val<T> {
    binary(BinaryOp::Shr, lhs, rhs)
}

/// `-value`.
pub(crate) fn neg<T: Number>(value: Val<T>) -> Val<T> {
    unary(UnaryOp::Neg, value)
}

/// `!value`.
pub(crate) fn not<T: Bitwise>(value: Val<T>) -> Val<T> {
    unary(UnaryOp::Not, value)
}

/// What `as` works on: a number, a `bool`, or an enum with no fields.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot cast `{Self}`",
    note = "cast numbers, `bool`, or an enum with `#[derive(Element)]`"
)]
pub trait Cast {
    /// The variants, if it is an enum.
    const DISCRIMINANTS: &'static [(&'static str, i128)] = &[];
    /// The layout, if it is a number.
    const NUMBER: &'static Layout = bool::LAYOUT;
}

#[diagnostic::do_not_recommend]
impl<T: Scalar> Cast for T {
    const NUMBER: &'static Layout = T::LAYOUT;
}

/// `value as U`.
pub fn cast<T, U>(value: Val<T>) -> Val<U>
where
    T: Cast,
    U: Scalar,
{
    if let Some(it) = const { T::NUMBER.narrow } {
        return cast(it.widen(value.retyped()));
    }
    if let Some(it) = const { U::LAYOUT.narrow } {
        return it.narrow(cast(value)).retyped();
    }
    step!(noted [tracer, value; variants: &[(&str, i128)] = T::DISCRIMINANTS, to: Type = U::TYPE] {
        match value.value(tracer) {
            value if !variants.is_empty() => tracer.discriminant(&value, variants, to),
            value => {
                let value = tracer.scalar(&value, to);
                tracer.cast(value, to)
            }
        }
    })
}

/// Whether a comparison holds for two numbers.
pub(crate) fn relation<T: Scalar>(op: Comparison, lhs: Val<T>, rhs: Val<T>) -> Val<bool> {
    if let Some(it) = const { T::LAYOUT.narrow } {
        return relation(op, it.widen(lhs.retyped()), it.widen(rhs.retyped()));
    }
    step!([tracer, lhs, rhs; op: Comparison = op, ty: Type = T::TYPE] {
        let (lhs, rhs) = (lhs.scalar(tracer, ty), rhs.scalar(tracer, ty));
        tracer.compare(op, lhs, rhs)
    })
}

/// `Lt` or `Eq`, in the order in which all NaNs are equal and last.
#[inline(never)]
fn compare(op: Comparison, sides: [Untyped; 2], layout: &'static Layout) -> Val<bool> {
    use Comparison::{Eq, Ge, Le, Lt, Ne};
    let numbers = |tracer: &mut Tracer, op, a, b| {
        if !tracer.type_of(a).is_float() {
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
    let [left, right] = sides.map(|side| {
        let numbers =
            with(|tracer| side.operands(tracer, layout)).into_iter().zip(layout.narrow_leaves());
        Vec::from_iter(numbers.map(|(number, narrow)| {
            let Some(narrow) = narrow else { return number };
            let wide = narrow.widen(Val::traced(|_| number.into()));
            with(|tracer| wide.operand(tracer))
        }))
    });
    Val::traced(|tracer| {
        let mut pairs = left.into_iter().zip(right).rev();
        let Some((a, b)) = pairs.next() else {
            return Tracer::bool(op == Eq).into();
        };
        let holds = pairs.fold(numbers(tracer, op, a, b), |rest, (a, b)| {
            let same = numbers(tracer, Eq, a, b);
            let differing = if op == Eq { Tracer::bool(false) } else { numbers(tracer, op, a, b) };
            tracer.select(same, rest, differing)
        });
        holds.into()
    })
}

/// The order of the library's sorts and searches: that of `<`, with all NaNs equal and last.
#[doc(hidden)]
impl<T: Comparable> Val<T> {
    pub fn precedes(self, other: Self) -> Val<bool> {
        let sides = [self.retyped(), other.retyped()];
        outlined(&sides, || compare(Comparison::Lt, sides, T::LAYOUT))
    }

    pub fn ties_with(self, other: Self) -> Val<bool> {
        let sides = [self.retyped(), other.retyped()];
        outlined(&sides, || compare(Comparison::Eq, sides, T::LAYOUT))
    }
}

macro_rules! comparisons {
    ($($name:ident $op:ident),*) => {$(
        pub(crate) fn $name<T: Scalar>(lhs: Val<T>, rhs: Val<T>) -> Val<bool> {
            relation(Comparison::$op, lhs, rhs)
        }
    )*};
}

comparisons!(eq Eq, ne Ne, lt Lt, le Le);
