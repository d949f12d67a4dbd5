//! `f16` and `bf16`. A kernel holds them as 16 bits, and rounds the result of each operation in `f32`,
//! as the `half` crate does.

use half::{bf16, f16};

use super::methods::{self, float_methods};
use crate::{
    DeviceSliceMut, Element, Number, Scalar, Val, device_fn,
    element::Sealed,
    ir::Type,
    lang::{body::outlined, places::self_by_value},
    layout::{Layout, Narrow},
    val::{Untyped, builtin, lit},
};

const INFINITY: u32 = 0x7f80_0000;
/// The bit that makes an `f32` NaN quiet.
const QUIET: u32 = 0x40_0000;
/// The difference between the exponent biases of `f32` and `f16`, in an `f32`'s exponent field.
const REBIAS: u32 = (127 - 15) << 23;
/// How many of the smallest `f16` make one.
const STEPS: f32 = 16_777_216.0;

/// `bits >> count`, to nearest with ties to even.
#[device_fn]
fn shift_rounding(bits: u32, count: u32) -> u32 {
    (bits + ((1 << (count - 1)) - 1) + ((bits >> count) & 1)) >> count
}

#[device_fn]
fn widen_f16(bits: u16) -> f32 {
    let size = bits as u32 & 0x7fff;
    // All cases are computed, so that lanes stay together.
    let (small, normal) = (size as i32 as f32 * (1.0 / STEPS), (size << 13) + REBIAS);
    let special = (size << 13) | if size > 0x7c00 { INFINITY | QUIET } else { INFINITY };
    let large = if size < 0x7c00 { normal } else { special };
    let wide = if size < 0x400 { small.to_bits() } else { large };
    f32::from_bits(((bits as u32 & 0x8000) << 16) | wide)
}

#[device_fn]
fn narrow_f16(x: f32) -> u16 {
    let size = x.to_bits() & 0x7fff_ffff;
    // The last place of one half is the smallest `f16`, so the sum rounds to a whole number of those.
    let small = (x.abs() + 0.5).to_bits().wrapping_sub(0.5f32.to_bits());
    let normal = shift_rounding(size.wrapping_sub(REBIAS) & 0x7fff_ffff, 13).min(0x7c00);
    let large = if size <= INFINITY { normal } else { ((size | QUIET) >> 13) & 0x7fff };
    let narrow = if size < REBIAS + (1 << 23) { small } else { large };
    (((x.to_bits() >> 16) & 0x8000) | narrow) as u16
}

#[device_fn]
fn widen_bf16(bits: u16) -> f32 {
    let wide = (bits as u32) << 16;
    f32::from_bits(if wide & 0x7fff_ffff > INFINITY { wide | QUIET } else { wide })
}

#[device_fn]
fn narrow_bf16(x: f32) -> u16 {
    let bits = x.to_bits();
    (if bits & 0x7fff_ffff > INFINITY { (bits | QUIET) >> 16 } else { shift_rounding(bits, 16) })
        as u16
}

/// The lesser of two, or the greater, by their bits. A NaN loses, and −0 is below +0.
#[device_fn]
#[allow(dead_code, reason = "the host has no use for it")]
fn extreme(a: u16, b: u16, infinity: u16, is_max: bool) -> u16 {
    let rank = |bits: u16| (bits ^ ((bits as i16 >> 15) as u16 >> 1)) as i16;
    let wins = if is_max { rank(b) > rank(a) } else { rank(b) < rank(a) };
    if (a & 0x7fff > infinity) | (wins & (b & 0x7fff <= infinity)) { b } else { a }
}

impl Narrow {
    /// `Min` or `Max`, which round nothing and so need no `f32`.
    pub(crate) fn extreme(self, is_max: bool, sides: [Untyped; 2]) -> Untyped {
        let infinity = self.bits_of(f32::INFINITY) as u16;
        let twin = |is_max| {
            let [a, b] = sides.map(|side| self_by_value(side).retyped());
            extreme::twin(a, b, lit(infinity), lit(is_max))
        };
        // Each closure is another body to an outline.
        builtin(|| match (self, is_max) {
            (Self::F16, false) => outlined(&sides, || twin(false)),
            (Self::F16, true) => outlined(&sides, || twin(true)),
            (Self::Bf16, false) => outlined(&sides, || twin(false)),
            (Self::Bf16, true) => outlined(&sides, || twin(true)),
        })
        .retyped()
    }

    pub(crate) fn widen(self, value: Untyped) -> Val<f32> {
        let bits = || self_by_value(value).retyped();
        builtin(|| match self {
            Self::F16 => outlined(&[value], || widen_f16::twin(bits())),
            Self::Bf16 => outlined(&[value], || widen_bf16::twin(bits())),
        })
    }

    pub(crate) fn narrow(self, value: Val<f32>) -> Untyped {
        builtin(|| match self {
            Self::F16 => outlined(&[value.retyped()], || narrow_f16::twin(value)),
            Self::Bf16 => outlined(&[value.retyped()], || narrow_bf16::twin(value)),
        })
        .retyped()
    }

    /// The same on the host, with the bits zero-extended.
    pub(crate) fn to_f32(self, bits: u64) -> f32 {
        if self == Self::F16 { widen_f16(bits as u16) } else { widen_bf16(bits as u16) }
    }

    pub(crate) fn bits_of(self, value: f32) -> u64 {
        if self == Self::F16 { narrow_f16(value) } else { narrow_bf16(value) }.into()
    }
}

/// What can be summed: every [`Number`], in its own type but for [`f16`](struct@f16) and [`bf16`],
/// which are summed in `f32`. This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be summed",
    note = "sum numbers; for other types, reduce with an operator"
)]
pub trait Summable: Element + Sealed {
    /// The type of the sum.
    type Total: Number + Summable<Total = Self::Total>;

    #[doc(hidden)]
    fn widen(value: Val<Self>) -> Val<Self::Total>;

    #[doc(hidden)]
    fn narrow(total: Val<Self::Total>) -> Val<Self>;

    /// The same slice, if the two types are one.
    #[doc(hidden)]
    fn as_totals<B>(_: DeviceSliceMut<'_, Self, B>) -> Option<DeviceSliceMut<'_, Self::Total, B>> {
        None
    }
}

/// A number whose sum has its own type. They share one `impl` of [`Summable`], so that the sum of
/// literals with no suffix has a type before the literals do.
pub trait OwnTotal: Number + Summable<Total = Self> {}

#[diagnostic::do_not_recommend]
impl<T: OwnTotal> Summable for T {
    type Total = Self;

    fn widen(value: Val<Self>) -> Val<Self> {
        value
    }

    fn narrow(total: Val<Self>) -> Val<Self> {
        total
    }

    fn as_totals<B>(slice: DeviceSliceMut<'_, Self, B>) -> Option<DeviceSliceMut<'_, Self, B>> {
        Some(slice)
    }
}

macro_rules! own_totals {
    ($($number:ident)*) => {$(
        impl OwnTotal for $number {}
    )*};
}

own_totals!(u8 u16 u32 u64 usize i8 i16 i32 i64 isize f32 f64);

macro_rules! declared {
    ($bound:ident, $name:ident($($arg:ident: $ty:ty),*) -> $result:ty $(= $($how:tt)*)?) => {
        #[doc = concat!("Rust's `", stringify!($name), "`.")]
        fn $name(self $(, $arg: $ty)*) -> $result;
    };
}

macro_rules! forwarded {
    ($bound:ident, $name:ident($($arg:ident: $ty:ty),*) -> $result:ty $(= $($how:tt)*)?) => {
        fn $name(self $(, $arg: $ty)*) -> $result {
            methods::FloatMethods::$name(self $(, $arg)*)
        }
    };
}

/// Gives `f16` and `bf16` the methods of a [`Float`](crate::Float) where their type is known. This trait is sealed.
#[allow(clippy::wrong_self_convention, reason = "they are those of `f32`")]
pub trait HalfMethods: Sized + Sealed {
    float_methods!(declared, Self);
    declared!(Float, mul_add(a: Self, b: Self) -> Self);
    declared!(Float, abs() -> Self);
}

macro_rules! narrow_float {
    ($float:ident, $kind:ident) => {
        #[diagnostic::do_not_recommend]
        // SAFETY: the type is a transparent wrapper of a `u16`, and any bits are a valid value.
        unsafe impl Element for $float {
            const LAYOUT: &'static Layout =
                &Layout { has_floats: true, narrow: Some(Narrow::$kind), ..Layout::scalar(Type::U16) };

            fn write_for_device(&self, bytes: &mut [u8]) {
                $float::to_bits(*self).write_for_device(bytes);
            }

            fn read_from_device(bytes: &[u8]) -> Self {
                Self::from_bits(u16::read_from_device(bytes))
            }
        }

        impl Sealed for $float {}

        impl HalfMethods for $float {
            float_methods!(forwarded, Self);
            forwarded!(Float, mul_add(a: Self, b: Self) -> Self);

            fn abs(self) -> Self {
                methods::NumberMethods::abs(self)
            }
        }

        #[diagnostic::do_not_recommend]
        impl Scalar for $float {
            const TYPE: Type = Type::U16;
        }

        impl Val<$float> {
            /// The same value as an `f32`.
            pub fn to_f32(self) -> Val<f32> {
                self.cast()
            }

            /// The same value as an `f64`.
            pub fn to_f64(self) -> Val<f64> {
                self.cast()
            }

            /// The nearest value, with ties to even.
            pub fn from_f32(value: Val<f32>) -> Self {
                value.cast()
            }
        }

        #[diagnostic::do_not_recommend]
        impl Summable for $float {
            type Total = f32;

            fn widen(value: Val<Self>) -> Val<f32> {
                value.cast()
            }

            fn narrow(total: Val<f32>) -> Val<Self> {
                total.cast()
            }
        }
    };
}

narrow_float!(f16, F16);
narrow_float!(bf16, Bf16);
