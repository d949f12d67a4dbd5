//! Rust's methods on numbers, listed once for generic code on the host and for `Val`.
//!
//! A method is one instruction or a `#[device_fn]`, so both sides give the same bits. The traits
//! are supertraits that no user imports: they serve `T: Number` without making `1.max(2)`
//! ambiguous.

use super::{
    Float, Integer, Number, arc, exponential, float, integer, logarithm, operators, shared,
    sigmoid, trigonometric,
};
use crate::{
    IntoVal, Scalar, Val,
    ir::{BinaryOp, Type, UnaryOp, eval},
    val::{builtin, lit, step},
};

macro_rules! number_methods {
    ($each:ident, $T:ty) => {
        $each!(Number, min(other: $T) -> $T = binary Min);
        $each!(Number, max(other: $T) -> $T = binary Max);
        $each!(Number, clamp(low: $T, high: $T) -> $T = call shared::clamp);
        $each!(Number, signum() -> $T = call shared::signum);
        $each!(Number, div_euclid(divisor: $T) -> $T = call shared::div_euclid);
        $each!(Number, rem_euclid(divisor: $T) -> $T = call shared::rem_euclid);
    };
}

macro_rules! integer_methods {
    ($each:ident, $T:ty) => {
        $each!(Integer, wrapping_add(other: $T) -> $T = binary Add);
        $each!(Integer, wrapping_sub(other: $T) -> $T = binary Sub);
        $each!(Integer, wrapping_mul(other: $T) -> $T = binary Mul);
        $each!(Integer, wrapping_shl(count: u32) -> $T = binary Shl);
        $each!(Integer, wrapping_shr(count: u32) -> $T = binary Shr);
        $each!(Integer, wrapping_neg() -> $T = unary Neg);
        $each!(Integer, count_ones() -> u32 = unary CountOnes);
        $each!(Integer, leading_zeros() -> u32 = unary LeadingZeros);
        $each!(Integer, trailing_zeros() -> u32 = unary TrailingZeros);
        $each!(Integer, reverse_bits() -> $T = unary ReverseBits);
        $each!(Integer, count_zeros() -> u32 = call integer::count_zeros);
        $each!(Integer, leading_ones() -> u32 = call integer::leading_ones);
        $each!(Integer, trailing_ones() -> u32 = call integer::trailing_ones);
        $each!(Integer, swap_bytes() -> $T = call integer::swap_bytes);
        $each!(Integer, rotate_left(count: u32) -> $T = call integer::rotate_left);
        $each!(Integer, rotate_right(count: u32) -> $T = call integer::rotate_right);
        $each!(Integer, overflowing_add(other: $T) -> ($T, bool) = call integer::overflowing_add);
        $each!(Integer, overflowing_sub(other: $T) -> ($T, bool) = call integer::overflowing_sub);
        $each!(Integer, overflowing_mul(other: $T) -> ($T, bool) = call integer::overflowing_mul);
        $each!(Integer, saturating_add(other: $T) -> $T = call integer::saturating_add);
        $each!(Integer, saturating_sub(other: $T) -> $T = call integer::saturating_sub);
        $each!(Integer, saturating_mul(other: $T) -> $T = call integer::saturating_mul);
        $each!(Integer, pow(exponent: u32) -> $T = call integer::pow);
        $each!(Integer, wrapping_pow(exponent: u32) -> $T = call integer::pow);
        $each!(Integer, wrapping_abs() -> $T = call integer::abs);
        $each!(Integer, unsigned_abs() -> <$T as Number>::Bits = call integer::unsigned_abs);
        $each!(Integer, abs_diff(other: $T) -> <$T as Number>::Bits = call integer::abs_diff);
        $each!(Integer, div_ceil(divisor: $T) -> $T = call integer::div_ceil);
        $each!(Integer, next_multiple_of(factor: $T) -> $T = call integer::next_multiple_of);
        $each!(Integer, is_multiple_of(factor: $T) -> bool = call integer::is_multiple_of);
        $each!(Integer, is_power_of_two() -> bool = call integer::is_power_of_two);
        $each!(Integer, next_power_of_two() -> $T = call integer::next_power_of_two);
        $each!(Integer, is_negative() -> bool = call integer::is_negative);
        $each!(Integer, is_positive() -> bool = call integer::is_positive);
        $each!(Integer, midpoint(other: $T) -> $T = call integer::midpoint);
        $each!(Integer, ilog2() -> u32 = call integer::ilog2);
        $each!(Integer, isqrt() -> $T = call integer::isqrt);
    };
}

macro_rules! float_methods {
    ($each:ident, $T:ty) => {
        $each!(Float, sqrt() -> $T = unary Sqrt);
        $each!(Float, floor() -> $T = unary Floor);
        $each!(Float, ceil() -> $T = unary Ceil);
        $each!(Float, trunc() -> $T = unary Trunc);
        $each!(Float, round_ties_even() -> $T = unary RoundEven);
        $each!(Float, round() -> $T = call float::round);
        $each!(Float, fract() -> $T = call float::fract);
        $each!(Float, recip() -> $T = call float::recip);
        $each!(Float, copysign(sign: $T) -> $T = call float::copysign);
        $each!(Float, powi(exponent: i32) -> $T = call float::powi);
        $each!(Float, is_nan() -> bool = call float::is_nan);
        $each!(Float, is_finite() -> bool = call float::is_finite);
        $each!(Float, is_infinite() -> bool = call float::is_infinite);
        $each!(Float, is_sign_negative() -> bool = call shared::is_sign_negative);
        $each!(Float, is_sign_positive() -> bool = call float::is_sign_positive);
        $each!(Float, exp() -> $T = call exponential::exp);
        $each!(Float, exp2() -> $T = call exponential::exp2);
        $each!(Float, ln() -> $T = call logarithm::ln);
        $each!(Float, log2() -> $T = call logarithm::log2);
        $each!(Float, powf(exponent: $T) -> $T = call exponential::powf);
        $each!(Float, sin() -> $T = call trigonometric::sin);
        $each!(Float, cos() -> $T = call trigonometric::cos);
        $each!(Float, tan() -> $T = call trigonometric::tan);
        $each!(Float, asin() -> $T = call arc::asin);
        $each!(Float, acos() -> $T = call arc::acos);
        $each!(Float, atan() -> $T = call arc::atan);
        $each!(Float, atan2(x: $T) -> $T = call arc::atan2);
        $each!(Float, tanh() -> $T = call sigmoid::tanh);
        $each!(Float, erf() -> $T = call sigmoid::erf);
    };
}

macro_rules! on_host {
    ($bound:ident, $name:ident($($arg:ident: $ty:ty),*) -> $result:ty = $($how:tt)*) => {
        #[doc = concat!("Rust's `", stringify!($name), "`.")]
        #[inline]
        fn $name(self $(, $arg: $ty)*) -> $result
        where
            Self: $bound,
        {
            on_host!(@[$($how)*] self $($arg)*)
        }
    };
    (@[unary $op:ident] $this:ident) => {
        NumberMethods::from_raw(eval::unary(UnaryOp::$op, Self::TYPE, $this.raw()))
    };
    (@[binary $op:ident] $this:ident $arg:ident) => {
        NumberMethods::from_raw(eval::binary(BinaryOp::$op, Self::TYPE, $this.raw(), $arg.raw()))
    };
    (@[call $module:ident::$function:ident] $($arg:ident)*) => { $module::$function($($arg),*) };
}

macro_rules! on_device {
    ($bound:ident, $name:ident($($arg:ident: $ty:ty),*) -> $result:ty = $($how:tt)*) => {
        #[doc = concat!("Rust's `", stringify!($name), "`.")]
        #[track_caller]
        pub fn $name(self $(, $arg: impl IntoVal<$ty>)*) -> Val<$result> {
            let this = crate::lang::places::self_by_value(self);
            $(let $arg = $arg.into_val();)*
            builtin(|| on_device!(@[$($how)*] this $($arg)*))
        }
    };
    (@[unary $op:ident] $this:ident) => { operators::cast(operators::unary(UnaryOp::$op, $this)) };
    (@[binary $op:ident] $this:ident $arg:ident) => { operators::binary(BinaryOp::$op, $this, $arg) };
    (@[call $module:ident::$function:ident] $($arg:ident)*) => { $module::$function::twin($($arg),*) };
}

/// The methods of every [`Number`].
pub trait NumberMethods: Scalar {
    /// The bits, zero-extended.
    fn raw(self) -> u64;

    /// The number with these low bits.
    fn from_raw(bits: u64) -> Self;

    /// The bits.
    fn to_bits(self) -> <Self as Number>::Bits
    where
        Self: Number,
    {
        NumberMethods::from_raw(self.raw())
    }

    /// The number with these bits.
    fn from_bits(bits: <Self as Number>::Bits) -> Self
    where
        Self: Number,
    {
        Self::from_raw(bits.raw())
    }

    /// The magnitude. The smallest signed integer stays as it is.
    fn abs(self) -> Self
    where
        Self: Number,
    {
        let op = if !Self::IS_FLOAT && self < Self::ZERO { UnaryOp::Neg } else { UnaryOp::Abs };
        Self::from_raw(eval::unary(op, Self::TYPE, self.raw()))
    }

    number_methods!(on_host, Self);
}

/// The methods of every [`Integer`].
pub trait IntegerMethods: NumberMethods {
    integer_methods!(on_host, Self);
}

/// The methods of every [`Float`].
pub trait FloatMethods: NumberMethods {
    /// `self * a + b`, rounded once.
    fn mul_add(self, a: Self, b: Self) -> Self {
        Self::from_raw(eval::mul_add(Self::TYPE, self.raw(), a.raw(), b.raw()))
    }

    float_methods!(on_host, Self);
}

fn bitcast<T: Scalar, U: Scalar>(value: Val<T>) -> Val<U> {
    step!([tracer, value; from: Type = T::TYPE, to: Type = U::TYPE] {
        let value = value.scalar(tracer, from);
        tracer.bitcast(value, to)
    })
}

impl<T: Number> Val<T> {
    /// `self as U`.
    pub fn cast<U: Number>(self) -> Val<U> {
        operators::cast(self)
    }

    /// Rust's `to_bits`.
    pub fn to_bits(self) -> Val<T::Bits> {
        bitcast(self)
    }

    /// Rust's `from_bits`.
    pub fn from_bits(bits: Val<T::Bits>) -> Self {
        bitcast(bits)
    }

    /// Rust's `abs`. The smallest signed integer stays as it is.
    pub fn abs(self) -> Self {
        let this = crate::lang::places::self_by_value(self);
        match (T::IS_FLOAT, T::IS_SIGNED) {
            (true, _) => operators::unary(UnaryOp::Abs, this),
            (false, true) => this.max(operators::neg(this)),
            (false, false) => this,
        }
    }

    number_methods!(on_device, T);
}

#[doc(hidden)]
#[allow(clippy::should_implement_trait, reason = "the twins of those traits' functions")]
impl<T: Number> Val<T> {
    pub fn zero() -> Self {
        lit(T::ZERO)
    }

    pub fn one() -> Self {
        lit(T::ONE)
    }

    pub fn default() -> Self {
        lit(T::ZERO)
    }

    pub fn from<U: Scalar>(value: Val<U>) -> Self {
        operators::cast(value)
    }
}

#[doc(hidden)]
impl<T: Scalar> Val<T> {
    pub fn into<U: Scalar>(self) -> Val<U> {
        operators::cast(self)
    }
}

impl<T: Integer> Val<T> {
    integer_methods!(on_device, T);
}

impl<T: Float> Val<T> {
    /// `self * a + b`, rounded once.
    pub fn mul_add(self, a: impl IntoVal<T>, b: impl IntoVal<T>) -> Self {
        step!([tracer, this = self, a = a.into_val(), b = b.into_val(); ty: Type = T::TYPE] {
            let [a, b, c] = [this, a, b].map(|value| value.scalar(tracer, ty));
            tracer.mul_add(a, b, c)
        })
    }

    float_methods!(on_device, T);
}
