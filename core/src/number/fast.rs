//! Arithmetic that gives up the last bits, and their being the same everywhere, for speed.
//!
//! On a GPU each function of an `f32` is one to five instructions, with the error that it states. It
//! takes a subnormal argument for zero, and may give zero for a subnormal result. For an `f64`, on
//! other backends and on the host, it is the accurate function.
//!
//! ```
//! # extern crate warpsafe_core as warpsafe;
//! use warpsafe::prelude::*;
//!
//! #[kernel]
//! fn bell(t: Thread, mean: f32, scale: f32, values: &mut [f32]) {
//!     let x = values[t.index()] - mean;
//!     values[t.index()] = fast::fused(|| scale * fast::exp(-x * x) + 1.0);
//! }
//! ```

use std::f64::consts::{LN_2, LOG2_E};

use super::elementary::number;
use crate::{Float, Val, device_fn, trace::with};

/// What the device may have, as functions that the kernel language can call.
#[allow(non_camel_case_types, reason = "a function's twin is found by its name")]
mod hardware {
    use crate::{
        Float, Val,
        ir::{Approximation, InstBuilder, Op, Type},
        trace::Tracer,
        val::step,
    };

    /// Whether it has the instructions below for a `T`.
    pub(super) fn takes<T: Float>(_: T) -> bool {
        false
    }

    pub(super) struct takes {}

    impl takes {
        pub(super) fn twin<T: Float>(_: Val<T>) -> Val<bool> {
            step!([tracer; ty: Type = T::TYPE] Tracer::bool(tracer.target.approximates && ty == Type::F32))
        }
    }

    fn approximate<T: Float>(function: Approximation, x: Val<T>) -> Val<T> {
        step!([tracer, x; function: Approximation = function] {
            let src = x.scalar(tracer, Type::F32);
            tracer.compute(Type::F32, |dst| Op::Approximate { dst, function, src })
        })
    }

    macro_rules! instructions {
        ($($name:ident $function:ident),*) => {$(
            pub(super) fn $name<T>(_: T) -> T {
                unreachable!("the host takes no type")
            }

            pub(super) struct $name {}

            impl $name {
                pub(super) fn twin<T: Float>(x: Val<T>) -> Val<T> {
                    approximate(Approximation::$function, x)
                }
            }
        )*};
    }

    instructions!(recip Recip, sqrt Sqrt, rsqrt Rsqrt, exp2 Exp2, log2 Log2, sin Sin, cos Cos);
}

/// `1 / √x`, within 2 ULP.
#[device_fn(builtin)]
pub fn rsqrt<T: Float>(x: T) -> T {
    if hardware::takes(x) { hardware::rsqrt(x) } else { T::ONE / x.sqrt() }
}

/// `√x`, within 2 ULP.
#[device_fn(builtin)]
pub fn sqrt<T: Float>(x: T) -> T {
    if hardware::takes(x) { hardware::sqrt(x) } else { x.sqrt() }
}

/// `x / y`, within 2.5 ULP. A divisor beyond 2^126 counts as infinite.
#[device_fn(builtin)]
pub fn div<T: Float>(x: T, y: T) -> T {
    if hardware::takes(x) { x * hardware::recip(y) } else { x / y }
}

/// `e^x`, within `2.5 + 1.2 |x|` ULP.
#[device_fn(builtin)]
pub fn exp<T: Float>(x: T) -> T {
    if hardware::takes(x) { hardware::exp2(x * number::<T>(LOG2_E)) } else { x.exp() }
}

/// The natural logarithm, within 2^-21 for `x` from 0.5 to 2, and elsewhere within 3.5 ULP.
#[device_fn(builtin)]
pub fn ln<T: Float>(x: T) -> T {
    if hardware::takes(x) { hardware::log2(x) * number::<T>(LN_2) } else { x.ln() }
}

/// The sine, within `2^-21 + 2^-22 |x|`.
#[device_fn(builtin)]
pub fn sin<T: Float>(x: T) -> T {
    if hardware::takes(x) { hardware::sin(x) } else { x.sin() }
}

/// The cosine, within `2^-21 + 2^-22 |x|`.
#[device_fn(builtin)]
pub fn cos<T: Float>(x: T) -> T {
    if hardware::takes(x) { hardware::cos(x) } else { x.cos() }
}

/// The hyperbolic tangent, within 2^-21.
#[device_fn(builtin)]
pub fn tanh<T: Float>(x: T) -> T {
    if !hardware::takes(x) {
        return x.tanh();
    }
    let square_of_exp = hardware::exp2(x * number::<T>(2.0 * LOG2_E));
    hardware::recip(square_of_exp + T::ONE).mul_add(number::<T>(-2.0), T::ONE)
}

/// Runs `code`, in which a product that is added or subtracted may become a `mul_add`, as nvcc has it
/// by default. That holds in the device functions that it calls too, and on every backend, but not on
/// the host. Methods such as `sin`, and collectives, keep their bits.
pub fn fused<R>(code: impl FnOnce() -> R) -> R {
    code()
}

#[doc(hidden)]
#[allow(non_camel_case_types, reason = "a function's twin is found by its name")]
pub struct fused {}

#[doc(hidden)]
impl fused {
    pub fn twin<R>(code: impl FnOnce() -> Val<R>) -> Val<R> {
        #[inline(never)]
        fn allow(fuses: bool) -> bool {
            with(|tracer| std::mem::replace(&mut tracer.fuses, fuses))
        }
        let outer = allow(true);
        let result = code();
        allow(outer);
        result
    }
}
