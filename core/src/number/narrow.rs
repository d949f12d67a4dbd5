//! `f16` and `bf16`: elements that a kernel holds as 16 bits, and computes with as `f32`.

#![allow(dead_code, reason = "the host has `half`")]

use half::{bf16, f16};

use crate::{
    DeviceSliceMut, Element, Number, Val, device_fn, ir::Type, lang::places::self_by_value,
    layout::Layout, val::builtin,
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
    let wide = match size {
        0..0x400 => (size as f32 * (1.0 / STEPS)).to_bits(),
        0x400..0x7c00 => (size << 13) + REBIAS,
        0x7c00 => INFINITY,
        _ => (size << 13) | INFINITY | QUIET,
    };
    f32::from_bits(((bits as u32 & 0x8000) << 16) | wide)
}

#[device_fn]
fn narrow_f16(x: f32) -> u16 {
    let size = x.to_bits() & 0x7fff_ffff;
    let narrow = if size < REBIAS + (1 << 23) {
        (x.abs() * STEPS).round_ties_even() as u32
    } else if size <= INFINITY {
        shift_rounding(size - REBIAS, 13).min(0x7c00)
    } else {
        ((size | QUIET) >> 13) & 0x7fff
    };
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

/// What can be summed: every [`Number`] in its own type, and [`f16`](struct@f16) and [`bf16`] in
/// `f32`. This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be summed",
    note = "sum numbers, `f16` or `bf16`; for other types, reduce with an operator"
)]
pub trait Summable: Element + Sealed {
    /// The type of the sum.
    type Total: Number;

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

/// Keeps other crates from implementing [`Summable`].
pub trait Sealed {}

impl<T: Number> Sealed for T {}

#[diagnostic::do_not_recommend]
impl<T: Number> Summable for T {
    type Total = T;

    fn widen(value: Val<T>) -> Val<T> {
        value
    }

    fn narrow(total: Val<T>) -> Val<T> {
        total
    }

    fn as_totals<B>(slice: DeviceSliceMut<'_, T, B>) -> Option<DeviceSliceMut<'_, T, B>> {
        Some(slice)
    }
}

macro_rules! narrow_float {
    ($float:ident, $widen:ident, $narrow:ident) => {
        #[diagnostic::do_not_recommend]
        // SAFETY: the type is a transparent wrapper of a `u16`, and any bits are a valid value.
        unsafe impl Element for $float {
            const LAYOUT: &'static Layout =
                &Layout { has_floats: true, ..Layout::scalar(Type::U16) };
        }

        impl Val<$float> {
            /// The same value as an `f32`.
            #[track_caller]
            pub fn to_f32(self) -> Val<f32> {
                let bits = self_by_value(self).retyped();
                builtin(|| $widen::twin(bits))
            }

            /// The nearest value, with ties to even.
            #[track_caller]
            pub fn from_f32(value: Val<f32>) -> Self {
                builtin(|| $narrow::twin(value)).retyped()
            }
        }

        impl Sealed for $float {}

        impl Summable for $float {
            type Total = f32;

            fn widen(value: Val<Self>) -> Val<f32> {
                value.to_f32()
            }

            fn narrow(total: Val<f32>) -> Val<Self> {
                Val::<Self>::from_f32(total)
            }
        }
    };
}

narrow_float!(f16, widen_f16, narrow_f16);
narrow_float!(bf16, widen_bf16, narrow_bf16);
