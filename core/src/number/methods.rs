//! Rust's methods on numbers, listed once for generic code on the host and for `Val`.
//!
//! A method is one instruction or a `#[device_fn]`, so both sides give the same bits. The traits
//! are supertraits that no user imports: they serve `T: Number` without making `1.max(2)`
//! ambiguous.

use std::cmp::Ordering;

use warpsafe_macros::prefixed;

use super::{
    Float, Integer, Number, arc, checked, exponential, float, hyperbolic, integer, logarithm,
    operators, roots, shared, sigmoid, trigonometric,
};
use crate::{
    IntoVal, Scalar, Val,
    ir::{BinaryOp, Type, UnaryOp, eval},
    lang::{
        body::{input, outlined},
        methods::probes,
        places::self_by_value,
    },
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
        $each!(Integer, checked_add(other: $T) -> Option<$T> = call checked::add);
        $each!(Integer, checked_sub(other: $T) -> Option<$T> = call checked::sub);
        $each!(Integer, checked_mul(other: $T) -> Option<$T> = call checked::mul);
        $each!(Integer, checked_div(divisor: $T) -> Option<$T> = call checked::div);
        $each!(Integer, checked_rem(divisor: $T) -> Option<$T> = call checked::rem);
        $each!(Integer, checked_div_euclid(divisor: $T) -> Option<$T> = call checked::div_euclid);
        $each!(Integer, checked_rem_euclid(divisor: $T) -> Option<$T> = call checked::rem_euclid);
        $each!(Integer, checked_neg() -> Option<$T> = call checked::neg);
        $each!(Integer, checked_abs() -> Option<$T> = call checked::abs);
        $each!(Integer, checked_shl(count: u32) -> Option<$T> = call checked::shl);
        $each!(Integer, checked_shr(count: u32) -> Option<$T> = call checked::shr);
        $each!(Integer, checked_pow(exponent: u32) -> Option<$T> = call checked::pow);
        $each!(Integer, checked_next_power_of_two() -> Option<$T> = call checked::next_power_of_two);
        $each!(Integer, checked_next_multiple_of(factor: $T) -> Option<$T> = call checked::next_multiple_of);
        $each!(Integer, checked_isqrt() -> Option<$T> = call checked::isqrt);
        $each!(Integer, checked_ilog2() -> Option<u32> = call checked::ilog2);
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
        $each!(Float, exp() -> $T = wide exponential::exp);
        $each!(Float, exp2() -> $T = wide exponential::exp2);
        $each!(Float, ln() -> $T = wide logarithm::ln);
        $each!(Float, log2() -> $T = wide logarithm::log2);
        $each!(Float, powf(exponent: $T) -> $T = wide exponential::powf);
        $each!(Float, sin() -> $T = wide trigonometric::sin);
        $each!(Float, cos() -> $T = wide trigonometric::cos);
        $each!(Float, tan() -> $T = wide trigonometric::tan);
        $each!(Float, asin() -> $T = wide arc::asin);
        $each!(Float, acos() -> $T = wide arc::acos);
        $each!(Float, atan() -> $T = wide arc::atan);
        $each!(Float, atan2(x: $T) -> $T = wide arc::atan2);
        $each!(Float, tanh() -> $T = wide sigmoid::tanh);
        $each!(Float, erf() -> $T = call sigmoid::erf);
        $each!(Float, sin_cos() -> ($T, $T) = call float::sin_cos);
        $each!(Float, to_degrees() -> $T = wide float::to_degrees);
        $each!(Float, to_radians() -> $T = wide float::to_radians);
        $each!(Float, hypot(other: $T) -> $T = wide roots::hypot);
        $each!(Float, cbrt() -> $T = wide roots::cbrt);
        $each!(Float, exp_m1() -> $T = wide hyperbolic::exp_m1);
        $each!(Float, ln_1p() -> $T = wide hyperbolic::ln_1p);
        $each!(Float, log10() -> $T = wide hyperbolic::log10);
        $each!(Float, sinh() -> $T = wide hyperbolic::sinh);
        $each!(Float, cosh() -> $T = wide hyperbolic::cosh);
        $each!(Float, asinh() -> $T = wide hyperbolic::asinh);
        $each!(Float, acosh() -> $T = wide hyperbolic::acosh);
        $each!(Float, atanh() -> $T = wide hyperbolic::atanh);
        $each!(Float, log(base: $T) -> $T = wide hyperbolic::log);
    };
}
pub(super) use float_methods;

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
        NumberMethods::from_wide(eval::unary(UnaryOp::$op, Self::WIDE, $this.wide()))
    };
    (@[binary $op:ident] $this:ident $arg:ident) => {
        NumberMethods::from_wide(eval::binary(BinaryOp::$op, Self::WIDE, $this.wide(), $arg.wide()))
    };
    (@[call $module:ident::$function:ident] $($arg:ident)*) => { $module::$function($($arg),*) };
    (@[wide $module:ident::$function:ident] $($arg:ident)*) => {
        $module::$function::<Self::Wide>($($arg.cast()),*).cast()
    };
}

macro_rules! on_device {
    ($bound:ident, $name:ident($($arg:ident: $ty:ty),*) -> $result:ty = $($how:tt)*) => {
        #[doc = concat!("Rust's `", stringify!($name), "`.")]
        #[track_caller]
        pub fn $name(self $(, $arg: impl IntoVal<$ty>)*) -> Val<$result> {
            $(let $arg = $arg.into_val();)*
            builtin(|| {
                outlined(&[input(self) $(, input($arg))*], || {
                    let this = self_by_value(self);
                    on_device!(@[$($how)*] this $($arg)*)
                })
            })
        }
    };
    (@[unary $op:ident] $this:ident) => { operators::cast(operators::unary(UnaryOp::$op, $this)) };
    (@[binary $op:ident] $this:ident $arg:ident) => { operators::binary(BinaryOp::$op, $this, $arg) };
    (@[call $module:ident::$function:ident] $($arg:ident)*) => { $module::$function::twin($($arg),*) };
    (@[wide $module:ident::$function:ident] $($arg:ident)*) => {
        $module::$function::twin::<T::Wide>($($arg.cast()),*).cast()
    };
}

/// The twin of `T::name` for a type parameter, which might as well be a function of the user's trait.
macro_rules! by_path {
    ($bound:ident, $name:ident($($arg:ident: $ty:ty),*) -> $result:ty $(= $($how:tt)*)?) => {
        prefixed! { device_fn_
            fn $name(this: Val<Self> $(, $arg: Val<$ty>)*) -> Val<$result> {
                this.$name($($arg),*)
            }
        }
    };
}

macro_rules! probe {
    ($bound:ident, $name:ident $($signature:tt)*) => {
        probes!([T: $bound] T: $name);
    };
}

number_methods!(probe, T);
integer_methods!(probe, T);
float_methods!(probe, T);
probes!([T: Number] T: abs to_bits);
probes!([T: Float] T: mul_add total_cmp);

/// See `by_path!`.
#[allow(missing_docs, reason = "the twins of `std`'s functions")]
pub trait NumberPaths: Number {
    number_methods!(by_path, Self);
    by_path!(Number, abs() -> Self);
    by_path!(Number, to_bits() -> Self::Bits);

    fn device_fn_cast<U: Number>(this: Val<Self>) -> Val<U> {
        this.cast()
    }

    fn device_fn_from_bits(bits: Val<Self::Bits>) -> Val<Self> {
        bitcast(bits)
    }

    fn device_fn_zero() -> Val<Self> {
        Val::zero()
    }

    fn device_fn_one() -> Val<Self> {
        Val::one()
    }
}

/// See `by_path!`.
#[allow(missing_docs, reason = "the twins of `std`'s functions")]
pub trait IntegerPaths: Integer {
    integer_methods!(by_path, Self);
}

/// See `by_path!`.
#[allow(missing_docs, reason = "the twins of `std`'s functions")]
pub trait FloatPaths: Float {
    float_methods!(by_path, Self);
    by_path!(Float, mul_add(a: Self, b: Self) -> Self);
    by_path!(Float, total_cmp(other: Self) -> Ordering);
}

impl<T: Number> NumberPaths for T {}
impl<T: Integer> IntegerPaths for T {}
impl<T: Float> FloatPaths for T {}

/// The methods of every [`Number`].
pub trait NumberMethods: Scalar {
    /// The bits, zero-extended.
    fn raw(self) -> u64;

    /// The number with these low bits.
    fn from_raw(bits: u64) -> Self;

    /// The type that it is computed in.
    #[doc(hidden)]
    const WIDE: Type = if Self::LAYOUT.narrow.is_some() { Type::F32 } else { Self::TYPE };

    /// The bits of its value in that type.
    #[doc(hidden)]
    fn wide(self) -> u64 {
        Self::LAYOUT.narrow.map_or(self.raw(), |it| it.to_f32(self.raw()).raw())
    }

    #[doc(hidden)]
    fn from_wide(bits: u64) -> Self {
        Self::from_raw(Self::LAYOUT.narrow.map_or(bits, |it| it.bits_of(f32::from_raw(bits))))
    }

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
        Self::from_wide(eval::unary(op, Self::WIDE, self.wide()))
    }

    number_methods!(on_host, Self);
}

/// The methods of every [`Integer`].
pub trait IntegerMethods: NumberMethods {
    integer_methods!(on_host, Self);
}

/// The methods of every [`Float`].
pub trait FloatMethods: NumberMethods {
    /// The type that it is computed in.
    #[doc(hidden)]
    type Wide: Float;

    /// Rust's `total_cmp`.
    fn total_cmp(&self, other: &Self) -> Ordering
    where
        Self: Float,
    {
        float::total_cmp(*self, *other)
    }

    /// `self * a + b`, rounded once.
    fn mul_add(self, a: Self, b: Self) -> Self {
        Self::from_wide(eval::mul_add(Self::WIDE, self.wide(), a.wide(), b.wide()))
    }

    float_methods!(on_host, Self);
}

fn bitcast<T: Scalar, U: Scalar>(value: Val<T>) -> Val<U> {
    step!(noted [tracer, value; from: Type = T::TYPE, to: Type = U::TYPE] {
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
        outlined(&[input(self)], || match (T::IS_FLOAT, T::IS_SIGNED, self_by_value(self)) {
            (true, _, this) => operators::unary(UnaryOp::Abs, this),
            (false, true, this) => this.max(operators::neg(this)),
            (false, false, this) => this,
        })
    }

    number_methods!(on_device, T);
}

#[doc(hidden)]
impl<T: Number> Val<T> {
    pub fn zero() -> Self {
        lit(T::ZERO)
    }

    pub fn one() -> Self {
        lit(T::ONE)
    }
}

impl<T: Integer> Val<T> {
    integer_methods!(on_device, T);
}

impl<T: Float> Val<T> {
    /// `self * a + b`, rounded once.
    pub fn mul_add(self, a: impl IntoVal<T>, b: impl IntoVal<T>) -> Self {
        let [this, a, b] = [self, a.into_val(), b.into_val()].map(Val::cast::<T::Wide>);
        let wide: Val<T::Wide> = step!(noted [tracer, this, a, b; ty: Type = T::WIDE] {
            let [a, b, c] = [this, a, b].map(|value| value.scalar(tracer, ty));
            tracer.mul_add(a, b, c)
        });
        wide.cast()
    }

    /// Rust's `total_cmp`.
    pub fn total_cmp(self, other: Self) -> Val<Ordering> {
        builtin(|| float::total_cmp::twin(self_by_value(self), self_by_value(other)))
    }

    float_methods!(on_device, T);
}
