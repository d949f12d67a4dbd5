//! The operators of a bare closure.

use std::{cmp::Ordering, ops::*};

use super::refusals::Compares;
use crate::{
    Integer, Number, bf16, f16,
    number::operators::{self, Bitwise},
    val::{IntoVal, Val, builtin},
};

/// Implements operators and their assigning forms for `Val<T>`, and for a host number on the left.
macro_rules! overload {
    ($bound:ident $hosts:tt: $($trait:ident $name:ident $assign_trait:ident $assign:ident),*) => {
        $(overload!($trait $name $assign_trait $assign, $bound $hosts);)*
    };
    ($trait:ident $name:ident $assign_trait:ident $assign:ident, $bound:ident [$($host:ty)*]) => {
        impl<T: $bound, R: IntoVal<T>> $trait<R> for Val<T> {
            type Output = Self;

            #[track_caller]
            fn $name(self, rhs: R) -> Self {
                builtin(|| operators::$name(self, rhs.into_val()))
            }
        }

        impl<T: $bound, R: IntoVal<T>> $assign_trait<R> for Val<T> {
            #[track_caller]
            fn $assign(&mut self, rhs: R) {
                *self = $trait::$name(*self, rhs);
            }
        }

        $(impl $trait<Val<$host>> for $host {
            type Output = Val<$host>;

            #[track_caller]
            fn $name(self, rhs: Val<$host>) -> Val<$host> {
                $trait::$name(IntoVal::<$host>::into_val(self), rhs)
            }
        })*
    };
}

overload!(Number [u8 u16 u32 u64 usize i8 i16 i32 i64 isize f16 bf16 f32 f64]:
    Add add AddAssign add_assign, Sub sub SubAssign sub_assign, Mul mul MulAssign mul_assign,
    Div div DivAssign div_assign, Rem rem RemAssign rem_assign
);
overload!(Bitwise [bool u8 u16 u32 u64 usize i8 i16 i32 i64 isize]:
    BitAnd bitand BitAndAssign bitand_assign, BitOr bitor BitOrAssign bitor_assign,
    BitXor bitxor BitXorAssign bitxor_assign
);

/// A shift count has any integer type.
macro_rules! shift {
    ($trait:ident $name:ident $assign_trait:ident $assign:ident) => {
        impl<T: Integer, U: Integer> $trait<Val<U>> for Val<T> {
            type Output = Self;

            fn $name(self, count: Val<U>) -> Self {
                operators::$name(self, count)
            }
        }

        impl<T: Integer, U: Integer> $trait<U> for Val<T> {
            type Output = Self;

            fn $name(self, count: U) -> Self {
                operators::$name(self, IntoVal::<U>::into_val(count))
            }
        }

        impl<T: Integer, R> $assign_trait<R> for Val<T>
        where
            Self: $trait<R, Output = Self>,
        {
            fn $assign(&mut self, count: R) {
                *self = $trait::$name(*self, count);
            }
        }

        shift!($trait $name: u8 u16 u32 u64 usize i8 i16 i32 i64 isize);
    };
    ($trait:ident $name:ident: $($host:ty)*) => {$(
        impl<U: Integer> $trait<Val<U>> for $host {
            type Output = Val<$host>;

            fn $name(self, count: Val<U>) -> Val<$host> {
                operators::$name(IntoVal::<$host>::into_val(self), count)
            }
        }
    )*};
}

shift!(Shl shl ShlAssign shl_assign);
shift!(Shr shr ShrAssign shr_assign);

impl<T: Number + Neg> Neg for Val<T> {
    type Output = Self;

    fn neg(self) -> Self {
        operators::neg(self)
    }
}

impl<T: Bitwise> Not for Val<T> {
    type Output = Self;

    fn not(self) -> Self {
        operators::not(self)
    }
}

/// Never applies. It is here so that rustc's error for `==` says what to write instead.
impl<T, R> PartialEq<R> for Val<T>
where
    (): Compares<R>,
{
    fn eq(&self, right: &R) -> bool {
        <()>::never(right)
    }
}

/// Never applies. It is here so that rustc's error for `<` says what to write instead.
impl<T, R> PartialOrd<R> for Val<T>
where
    (): Compares<R>,
{
    fn partial_cmp(&self, right: &R) -> Option<Ordering> {
        <()>::never(right)
    }
}
