//! The numbers of the kernel language.

mod arc;
mod bytes;
mod checked;
mod coefficients;
mod elementary;
mod exponential;
pub mod fast;
pub(crate) mod float;
mod hyperbolic;
mod integer;
mod logarithm;
pub(crate) mod methods;
mod narrow;
pub(crate) mod operators;
mod pair;
mod roots;
mod shared;
mod sigmoid;
mod trigonometric;

use std::{
    fmt::{Debug, Display},
    ops::*,
};

use methods::{FloatMethods, IntegerMethods, NumberMethods};
pub use narrow::{HalfMethods, Summable};
use num_traits::NumAssign;
pub use sigmoid::erf;

use crate::{Scalar, Val, bf16, f16, ir::eval};

/// An integer of 8 to 64 bits, or a [`Float`].
///
/// Generic code has the arithmetic operators, `T::ZERO`, `T::ONE`, and the methods that all of
/// these types share: `abs`, `min`, `max`, `clamp`, `signum`, `div_euclid`, `rem_euclid`,
/// `to_bits` and `from_bits`. This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a number",
    note = "a bare closure computes only with numbers; for a type of your own, wrap it in `op!`"
)]
pub trait Number:
    Scalar
    + Summable
    + NumberMethods
    + NumAssign
    + PartialOrd
    + Default
    + Debug
    + Display
    + Add<Val<Self>, Output = Val<Self>>
    + Sub<Val<Self>, Output = Val<Self>>
    + Mul<Val<Self>, Output = Val<Self>>
    + Div<Val<Self>, Output = Val<Self>>
    + Rem<Val<Self>, Output = Val<Self>>
{
    /// The unsigned integer of the same size.
    type Bits: Integer;
    /// Zero.
    const ZERO: Self;
    /// One.
    const ONE: Self;
    /// The smallest finite value.
    const MIN: Self;
    /// The largest finite value.
    const MAX: Self;
    /// The size in bits.
    const BITS: u32 = Self::TYPE.bits();
    /// Whether this is a [`Float`].
    const IS_FLOAT: bool = Self::LAYOUT.has_floats;
    /// Whether there are values below zero.
    const IS_SIGNED: bool = Self::IS_FLOAT || Self::TYPE.is_signed();
    /// How many significant bits a value can have.
    const PRECISION: u32 = Self::BITS - Self::IS_SIGNED as u32;

    /// `self as U`, for generic code and bare closures. To `f16` and `bf16` it goes by way of `f32`.
    ///
    /// ```
    /// # use warpsafe_core::Number;
    /// assert_eq!(300.7f32.cast::<u8>(), 255);
    /// ```
    fn cast<U: Number>(self) -> U {
        U::from_wide(eval::cast(Self::WIDE, U::WIDE, self.wide()))
    }
}

/// An integer of 8 to 64 bits, with the bitwise operators and Rust's methods on integers.
#[diagnostic::on_unimplemented(message = "`{Self}` is not an integer of 8 to 64 bits")]
pub trait Integer:
    Number
    + Summable<Total = Self>
    + IntegerMethods
    + Eq
    + BitAnd<Val<Self>, Output = Val<Self>>
    + BitOr<Val<Self>, Output = Val<Self>>
    + BitXor<Val<Self>, Output = Val<Self>>
    + Not<Output = Self>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
    + Shl<u32, Output = Self>
    + Shr<u32, Output = Self>
    + BitAndAssign
    + BitOrAssign
    + BitXorAssign
    + ShlAssign<u32>
    + ShrAssign<u32>
{
}

/// `f16`, `bf16`, `f32` or `f64`, with Rust's methods on floats.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a float")]
pub trait Float: Number + FloatMethods + Neg<Output = Self> {
    /// Positive infinity.
    const INFINITY: Self;
    /// Negative infinity.
    const NEG_INFINITY: Self;
    /// Not a number.
    const NAN: Self;
    /// The distance from one to the next larger value.
    const EPSILON: Self;
}

macro_rules! number {
    ($number:ident, $bits:ident, $zero:expr, $one:expr $(, $precision:ident)?) => {
        impl Number for $number {
            type Bits = $bits;
            const ZERO: Self = $zero;
            const ONE: Self = $one;
            $(const PRECISION: u32 = $number::$precision;)?
            const MIN: Self = $number::MIN;
            const MAX: Self = $number::MAX;
        }

        impl NumberMethods for $number {
            #[inline]
            fn raw(self) -> u64 {
                $bits::from_le_bytes(self.to_le_bytes()) as u64
            }

            #[inline]
            fn from_raw(bits: u64) -> Self {
                Self::from_le_bytes((bits as $bits).to_le_bytes())
            }
        }
    };
}

macro_rules! integers {
    ($($integer:ident $bits:ident),*) => {$(
        number!($integer, $bits, 0, 1);
        impl Integer for $integer {}
        impl IntegerMethods for $integer {}
    )*};
}

macro_rules! floats {
    ($($float:ident $bits:ident $wide:ident $zero:expr, $one:expr;)*) => {$(
        number!($float, $bits, $zero, $one, MANTISSA_DIGITS);

        impl FloatMethods for $float {
            type Wide = $wide;
        }

        impl Float for $float {
            const INFINITY: Self = $float::INFINITY;
            const NEG_INFINITY: Self = $float::NEG_INFINITY;
            const NAN: Self = $float::NAN;
            const EPSILON: Self = $float::EPSILON;
        }
    )*};
}

integers!(u8 u8, u16 u16, u32 u32, u64 u64, usize usize, i8 u8, i16 u16, i32 u32, i64 u64, isize usize);
floats! {
    f16 u16 f32 f16::ZERO, f16::ONE;
    bf16 u16 f32 bf16::ZERO, bf16::ONE;
    f32 u32 f32 0.0, 1.0;
    f64 u64 f64 0.0, 1.0;
}
