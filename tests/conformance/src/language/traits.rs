//! Traits, operators, and the choice among methods of one name.

use std::{cmp::Ordering, ops::*};

use warpsafe::{Random, Result, ops::DeviceAdd, prelude::*};

use super::map;
use crate::Subject;

#[derive(Clone, Copy, Debug, Default, PartialEq, Element)]
struct Lanes<T>(T, T);

macro_rules! lanewise {
    ($($trait:ident $name:ident $assigning:ident $assign:ident),*) => {$(
        #[device_fn]
        impl<T: $trait<Output = T>> $trait for Lanes<T> {
            type Output = Self;

            fn $name(self, other: Self) -> Self {
                Self(self.0.$name(other.1), $trait::$name(self.1, other.0))
            }
        }

        #[device_fn]
        impl<T: $assigning + Copy> $assigning<T> for Lanes<T> {
            fn $assign(&mut self, other: T) {
                self.1.$assign(other);
            }
        }
    )*};
}

lanewise!(
    Add add AddAssign add_assign, Sub sub SubAssign sub_assign, Mul mul MulAssign mul_assign,
    Div div DivAssign div_assign, Rem rem RemAssign rem_assign, Shl shl ShlAssign shl_assign,
    Shr shr ShrAssign shr_assign, BitAnd bitand BitAndAssign bitand_assign,
    BitOr bitor BitOrAssign bitor_assign, BitXor bitxor BitXorAssign bitxor_assign
);

#[device_fn]
impl<T: Not> Not for &Lanes<T>
where
    T: Copy,
{
    type Output = T::Output;

    fn not(self) -> T::Output {
        !self.0
    }
}

#[device_fn]
fn twice<T: Add<Output = T> + Copy>(x: T) -> T {
    x + x
}

fn doubled<T: Element + Add<Output = T> + DeviceAdd<Traced = T>, B: Backend>(
    device: &Device<B>,
    x: T,
) -> Result<T> {
    Ok(map(device, &[x], op!(twice))?[0])
}

fn every_operator_on_a_generic_type<B: Backend>(device: &Subject<B>) -> Result<()> {
    agree!(device, 1..9, |x: i32| {
        let (a, b) = (Lanes(x + 9, x), Lanes(3, 2 * x));
        let mut all = [a + b, a - b, a * b, a / b, a % b, a << b, a >> b, a & b, a | b, a ^ b];
        all[0] += x;
        all[1] -= x;
        all[2] *= x;
        all[3] /= x;
        all[4] %= x;
        all[5] <<= x;
        all[6] >>= x;
        all[7] &= x;
        all[8] |= x;
        all[x as usize] ^= x;
        (all, !&a, twice(Lanes(a, b)), twice(x as f32), a == Lanes::default())
    });
    assert_eq!(doubled(device, Lanes(1u8, 2))?, Lanes(3, 3));
    Ok(())
}

/// Only its key counts.
#[derive(Clone, Copy, Debug, Element)]
struct Keyed(u32, u32);

#[device_fn]
impl PartialEq for Keyed {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl Eq for Keyed {}

#[device_fn]
impl PartialOrd for Keyed {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[device_fn]
impl Ord for Keyed {
    fn cmp(&self, other: &Self) -> Ordering {
        other.0.cmp(&self.0)
    }
}

impl Default for Keyed {
    fn default() -> Self {
        Self(1, 77)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Element)]
struct Outer {
    keyed: Keyed,
    rest: [f32; 2],
}

fn handwritten_traits_are_honoured<B: Backend>(device: &Subject<B>) -> Result<()> {
    agree!(device, 0..36, |i: u32| {
        let (a, b) = (Keyed(i % 3, i), Keyed(i / 3 % 3, 0));
        let outer =
            Outer { keyed: a, rest: [(i / 9 % 2) as f32, [0.0, f32::NAN][i as usize / 18]] };
        let flags = [
            a == b,
            a < b,
            Some(a) == Some(b),
            (a, 1) >= (b, 2),
            [a; 40] == [b; 40],
            outer == Outer::default(),
        ];
        (
            flags,
            outer.partial_cmp(&Outer::default()),
            a.max(b).1,
            a.min(b).1,
            std::mem::take(&mut { a }).1,
            Keyed::default().1,
        )
    });
    Ok(())
}

mod rings {
    use std::ops::{Add, Mul};

    use warpsafe::prelude::*;

    #[device_fn]
    pub(super) trait Ring: Copy + Add<Output = Self> + Mul<Output = Self> {
        type Size: Number;
        const UNIT: Self;

        fn abs(self) -> Self::Size;
        fn zero() -> Self;

        fn power(self, exponent: u32) -> Self {
            (0..exponent).fold(Self::UNIT, |power, _| power * self)
        }

        fn changed<U: Ring>(&mut self, by: impl Fn(Self) -> Self, other: U) -> U::Size {
            *self = by(*self) + Self::zero();
            other.abs()
        }
    }

    #[device_fn]
    pub(super) trait Scales<F> {
        fn scaled(&self, factor: F) -> F;
    }
}

use rings::{Ring, Scales as _};

#[device_fn]
impl Ring for f32 {
    type Size = Self;
    const UNIT: Self = 1.0;

    fn abs(self) -> Self {
        self.abs() + Self::abs(-0.5)
    }

    fn zero() -> Self {
        0.0
    }
}

#[device_fn]
impl Ring for Lanes<i32> {
    type Size = u32;
    const UNIT: Self = Self(1, 2);

    fn abs(self) -> u32 {
        self.0.unsigned_abs()
    }

    fn zero() -> Self {
        Self(0, 5)
    }

    fn power(self, _: u32) -> Self {
        self
    }
}

#[device_fn]
impl<F: Float> rings::Scales<F> for Keyed {
    fn scaled(&self, factor: F) -> F {
        F::max(factor, F::zero()) * self.0.cast::<F>()
    }
}

#[device_fn]
impl Lanes<i32> {
    fn len(&self) -> i32 {
        self.first() + 2
    }
}

#[device_fn]
impl<T: Copy> Lanes<T> {
    fn first(&self) -> T {
        self.0
    }
}

#[device_fn]
fn evaluate<R: Ring>(mut x: R, other: &impl Ring<Size = f32>) -> (R, R::Size, f32) {
    let size = x.changed(|x| x + R::UNIT, *other);
    (x.power(3) + <R as Ring>::zero(), R::abs(x), size)
}

fn traits_are_bounds_and_have_defaults<B: Backend>(device: &Subject<B>) -> Result<()> {
    agree!(device, -3..4, |x: i32| {
        let (float, lanes) = (x as f32, Lanes(x, 4));
        let methods =
            (float.abs(), Ring::abs(float), lanes.abs(), lanes.len(), Keyed(3, 0).scaled(x as f64));
        (evaluate(float, &float), evaluate(lanes, &-2.0f32), methods)
    });
    Ok(())
}

fn a_generator_from_another_crate_gives_the_hosts_numbers<B: Backend>(
    device: &Subject<B>,
) -> Result<()> {
    agree!(device, 0..50, |i: u64| {
        let mut random = Random::new(i % 2, i / 2);
        (random.u32(), random.u64(), random.f32(), random.f64(), random.below(i as u32), random)
    });
    // Each of 16 pairs of first numbers from neighbouring streams comes about 256 times.
    let mut counts = [0; 16];
    let pair =
        op!(|i: u64| Random::new(9, i).below(4) * 4 + (Random::new(9, i + 1).f32() * 4.0) as u32);
    map(device, &Vec::from_iter(0..4096), pair)?
        .into_iter()
        .for_each(|it| counts[it as usize] += 1);
    assert!(counts.iter().all(|count| (200..312).contains(count)), "{counts:?}");
    Ok(())
}

fn a_generic_number_goes_on_either_side<B: Backend>(device: &Subject<B>) -> Result<()> {
    fn line<T: Number, B: Backend>(device: &Device<B>, alpha: T, x: T) -> Result<T> {
        Ok(map(device, &[x], |p| alpha - alpha * p + alpha / p)?[0])
    }
    assert_eq!((line(device, 6i8, 2)?, line(device, 1.0f32, 0.5)?), (-3, 2.5));
    Ok(())
}

topic!(language::traits:
    every_operator_on_a_generic_type, handwritten_traits_are_honoured,
    traits_are_bounds_and_have_defaults, a_generator_from_another_crate_gives_the_hosts_numbers,
    a_generic_number_goes_on_either_side,
);
