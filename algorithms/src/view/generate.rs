//! Views that read no memory.

use std::fmt;

use warpsafe::{AnyBackend, IntoVal, Random, Result, prelude::*};

use super::View;
use crate::{kernels::input::Reads, seal::Private};

/// The view from [`Generate::counting`].
#[must_use = "a view does nothing until an algorithm reads it"]
pub struct Counting<T, B = AnyBackend> {
    device: Device<B>,
    /// Without one they are the indices, of which a kernel knows how they are aligned.
    start: Option<T>,
    len: usize,
}

impl<T, B> Counting<T, B> {
    pub(crate) fn indices(device: &Device<B>, len: usize) -> Self {
        Self { device: device.clone(), start: None, len }
    }
}

impl<T: Copy, B> Clone for Counting<T, B> {
    fn clone(&self) -> Self {
        Self { device: self.device.clone(), ..*self }
    }
}

impl<T: fmt::Debug, B> fmt::Debug for Counting<T, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let start: &dyn fmt::Debug = self.start.as_ref().map_or(&0, |start| start);
        write!(f, "{} numbers from {start:?} on {:?}", self.len, self.device)
    }
}

impl<T: Number, B: Backend> View for Counting<T, B> {
    type Item = T;
    type Backend = B;

    fn reads(&self, _: Private) -> Reads {
        Reads::of::<()>()
    }

    fn device(&self) -> &Device<B> {
        &self.device
    }

    fn checked_len(&self) -> Result<usize> {
        Ok(self.len)
    }

    unsafe fn item(&self, index: Val<usize>, _: Private) -> Val<T> {
        let number = index.cast::<T>();
        self.start.map_or(number, |start| number + start)
    }
}

/// The views that a [`Device`] makes from nothing. This trait is sealed.
pub trait Generate<B: Backend> {
    /// The device itself.
    #[doc(hidden)]
    fn as_device(&self, _: Private) -> &Device<B>;

    /// `len` numbers from `start` on, one apart. Integers wrap.
    #[doc = example!("assert_eq!(device.counting(10, 3).to_vec()?, [10, 11, 12]);")]
    fn counting<T: Number>(&self, start: T, len: usize) -> Counting<T, B> {
        Counting { device: self.as_device(Private).clone(), start: Some(start), len }
    }

    /// `len` times the same value.
    #[doc = example!("assert_eq!(device.constant(0.5, 4).sum()?, 2.0);")]
    fn constant<T: Element>(
        &self,
        value: T,
        len: usize,
    ) -> impl View<Item = T, Backend = B> + use<Self, T, B> {
        self.generate(len, move |_| IntoVal::<T>::into_val(value))
    }

    /// `f` of each index below `len`.
    #[doc = example!("assert_eq!(device.generate(4, |i| i * i).to_vec()?, [0, 1, 4, 9]);")]
    fn generate<T: Element, F: Fn(Val<usize>) -> Val<T>>(
        &self,
        len: usize,
        f: F,
    ) -> super::Map<Counting<usize, B>, F> {
        Counting::indices(self.as_device(Private), len).map(f)
    }

    /// Uniform pseudo-random numbers: any integer, or a float in `0.0..1.0`. An element depends
    /// only on the seed and its index, on every backend. They are SplitMix64's, not for secrets.
    #[doc = example!(
        "let mean = device.random::<f64>(7, 10_000).sum()? / 10_000.0;",
        "assert!((mean - 0.5).abs() < 0.01);"
    )]
    fn random<T: Number>(
        &self,
        seed: u64,
        len: usize,
    ) -> impl View<Item = T, Backend = B> + use<Self, T, B> {
        // Mixed, so that neighbouring seeds do not give shifted copies of one sequence.
        let start = Random::mix(seed);
        self.generate(len, op!(move |index| uniform::<T>(start, index)))
    }

    /// Like [`random`](Self::random), for floats that are normal with mean 0 and variance 1.
    #[doc = example!(
        "let variance = device.random_normal::<f32>(7, 10_000).map(|x| x * x).sum()? / 10_000.0;",
        "assert!((variance - 1.0).abs() < 0.05);"
    )]
    fn random_normal<T: Float>(
        &self,
        seed: u64,
        len: usize,
    ) -> impl View<Item = T, Backend = B> + use<Self, T, B> {
        let start = Random::mix(seed);
        self.generate(len, op!(move |index| normal::<T>(start, index)))
    }
}

impl<B: Backend> Generate<B> for Device<B> {
    fn as_device(&self, _: Private) -> &Self {
        self
    }
}

#[device_fn]
fn bits_at(start: u64, index: usize) -> u64 {
    Random::mix(start.wrapping_add((index as u64 + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15)))
}

/// By Box and Muller's method. The radius gets 40 bits for an `f32`, since its least values make the tails.
#[device_fn]
fn normal<T: Float>(start: u64, index: usize) -> T {
    let bits = bits_at(start, index);
    if T::BITS == 64 {
        let (area, turns) = ((bits | 1) as f64 / u64::MAX as f64, uniform::<f64>(!start, index));
        return ((-2.0 * area.ln()).sqrt() * (turns * std::f64::consts::PI).cos()).cast();
    }
    let (area, turns) = (
        (bits >> 24 | 1) as f32 / (1u64 << 40) as f32,
        (bits as u32 & 0xff_ffff) as f32 / (1 << 24) as f32,
    );
    ((-2.0 * area.ln()).sqrt() * (turns * std::f32::consts::PI).cos()).cast()
}

#[device_fn]
fn uniform<T: Number>(start: u64, index: usize) -> T {
    let bits = bits_at(start, index);
    if !T::IS_FLOAT {
        return bits.cast();
    }
    let digits = T::PRECISION;
    (bits >> (64 - digits)).cast::<T>() / (1u64 << digits).cast::<T>()
}
