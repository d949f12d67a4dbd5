//! The numbers of the kernel language.

mod arc;
mod bytes;
mod coefficients;
mod elementary;
mod exponential;
pub mod fast;
pub(crate) mod float;
mod integer;
mod logarithm;
mod methods;
mod narrow;
pub(crate) mod operators;
mod pair;
mod shared;
mod sigmoid;
mod trigonometric;

use std::{
    fmt::{Debug, Display},
    ops::*,
};

use methods::{FloatMethods, IntegerMethods, NumberMethods};
pub use narrow::Summable;
use num_traits::{ConstOne, ConstZero, NumAssign};
pub use sigmoid::erf;

use crate::{Scalar, ir::eval};

/// An integer of 8 to 64 bits, `f32` or `f64`.
///
/// Generic code has the arithmetic operators, `T::ZERO`, `T::ONE`, and the methods that all of
/// these types share: `abs`, `min`, `max`, `clamp`, `signum`, `div_euclid`, `rem_euclid`,
/// `to_bits` and `from_bits`. This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a number",
    note = "operators in a kernel work only on integers, `f32` and `f64`; give your own type methods in a `#[device_fn] impl`"
)]
pub trait Number:
    Scalar + NumberMethods + NumAssign + ConstZero + ConstOne + PartialOrd + Default + Debug + Display
{
    /// The unsigned integer of the same size.
    type Bits: Integer;
    /// The smallest finite value.
    const MIN: Self;
    /// The largest finite value.
    const MAX: Self;
    /// The size in bits.
    const BITS: u32 = Self::TYPE.bits();
    /// Whether this is `f32` or `f64`.
    const IS_FLOAT: bool = Self::TYPE.is_float();
    /// Whether there are values below zero.
    const IS_SIGNED: bool = !Self::TYPE.is_unsigned();

    /// `self as U`, for generic code and bare closures.
    ///
    /// ```
    /// # use warpsafe_core::Number;
    /// assert_eq!(300.7f32.cast::<u8>(), 255);
    /// ```
    fn cast<U: Number>(self) -> U {
        U::from_raw(eval::cast(Self::TYPE, U::TYPE, self.raw()))
    }
}

/// An integer of 8 to 64 bits, with the bitwise operators and Rust's methods on integers.
#[diagnostic::on_unimplemented(message = "`{Self}` is not an integer of 8 to 64 bits")]
pub trait Integer:
    Number
    + IntegerMethods
    + Eq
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

/// `f32` or `f64`, with Rust's methods on floats.
#[diagnostic::on_unimplemented(message = "`{Self}` is not `f32` or `f64`")]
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
    ($number:ident, $bits:ident) => {
        impl Number for $number {
            type Bits = $bits;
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
        number!($integer, $bits);
        impl Integer for $integer {}
        impl IntegerMethods for $integer {}
    )*};
}

macro_rules! floats {
    ($($float:ident $bits:ident),*) => {$(
        number!($float, $bits);
        impl FloatMethods for $float {}

        impl Float for $float {
            const INFINITY: Self = $float::INFINITY;
            const NEG_INFINITY: Self = $float::NEG_INFINITY;
            const NAN: Self = $float::NAN;
            const EPSILON: Self = $float::EPSILON;
        }
    )*};
}

integers!(u8 u8, u16 u16, u32 u32, u64 u64, usize usize, i8 u8, i16 u16, i32 u32, i64 u64, isize usize);
floats!(f32 u32, f64 u64);
