//! Device functions, methods, generics, closures and macros.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use warpsafe::{Result, prelude::*};

use super::map;
use crate::Subject;

#[device_fn]
fn horner<T: Number, const N: usize>(coefficients: [T; N], x: T) -> T {
    let mut value = T::ZERO;
    #[unroll]
    for i in (0..N).rev() {
        value = value * x + coefficients[i];
    }
    value
}

#[device_fn]
fn widen<T, U>(x: T) -> (U, usize)
where
    T: Integer,
    U: Float,
{
    ((x >> 1).max(T::ONE).cast::<U>().sqrt(), size_of::<T>() + T::BITS as usize)
}

mod elsewhere {
    use warpsafe::prelude::*;

    #[device_fn]
    pub(super) fn triple(x: i32) -> i32 {
        3 * x
    }
}

use elsewhere::triple as thrice;

fn generics_and_paths<B: Backend>(device: &Subject<B>) -> Result<()> {
    agree!(device, -4..5, |x: i32| {
        let polynomials = (horner([1, 2, 3], x), horner::<f64, 2>([0.5, 0.25], x as f64));
        let paths = elsewhere::triple(x) + thrice(1) + i32::max(x, 2) + std::cmp::min(x, 0);
        (polynomials, widen::<i32, f32>(x), widen::<_, f64>(x as u8), paths)
    });
    Ok(())
}

#[kernel]
fn window_sums<const SCALE: u32>(t: Thread, out: &mut [u32], Const(width): Const<usize>) {
    let mut window = t.local::<u32>(width);
    #[unroll]
    for i in 0..width {
        window[i] = (t.index() + i) as u32 * SCALE;
    }
    for &value in window.iter() {
        out[t.index()] += value;
    }
}

fn each_constant_compiles_once<B: Backend>(device: &Subject<B>) -> Result<()> {
    for (width, compilations, expected) in [(2, 1, [10, 30]), (3, 2, [30, 60]), (2, 2, [10, 30])] {
        let mut out = device.zeros::<u32>(2)?;
        window_sums::<10>(&mut out, Const(width)).launch(device, Grid::new(1, 2))?;
        assert_eq!((out.to_vec()?, device.usage().compilations), (expected.into(), compilations));
    }
    let mut out = device.zeros::<u32>(2)?;
    window_sums::<1>(&mut out, Const(2)).launch(device, Grid::new(1, 2))?;
    assert_eq!(out.to_vec()?, [1, 3]);
    Ok(())
}

#[derive(Clone, Copy, Debug, Element, PartialEq)]
struct Complex<T> {
    re: T,
    im: T,
}

#[device_fn]
impl<T: Float> Complex<T> {
    const I: Self = Self { re: T::ZERO, im: T::ONE };

    fn new(re: T, im: T) -> Self {
        Self { re, im }
    }

    fn times(self, other: Self) -> Self {
        Self::new(self.re * other.re - self.im * other.im, self.re * other.im + self.im * other.re)
    }

    fn abs(&self) -> T {
        (self.re * self.re + self.im * self.im).sqrt()
    }

    fn turn(&mut self) -> &mut Self {
        *self = self.times(Self::I);
        self
    }

    fn scaled<U: Number>(mut self, factor: U) -> Self {
        self.re *= factor.cast();
        self.im *= factor.cast();
        self
    }

    fn map(self, f: impl Fn(T) -> T) -> Self {
        Self::new(f(self.re), f(self.im))
    }
}

fn methods<B: Backend>(device: &Subject<B>) -> Result<()> {
    agree!(device, 0..6, |i: usize| {
        let mut z = Complex::new(i as f32, 4.0);
        let (scaled, mut many) = (z.scaled(i), [z; 3]);
        z.turn().turn();
        many[i % 3].turn();
        let product = z.times(*z.turn());
        (z, scaled, many, product, many[1].abs(), Complex::times(z, z).map(|x| x + 1.0))
    });
    Ok(())
}

#[derive(Clone, Copy, Debug, Element, PartialEq)]
struct Counters([usize; 2]);

#[device_fn]
impl Counters {
    fn plus(self, other: usize) -> usize {
        self.0[0] + other
    }

    fn step(&mut self) -> usize {
        self.0[0] += 10;
        1
    }
}

fn a_receiver_is_read_before_the_arguments<B: Backend>(device: &Subject<B>) -> Result<()> {
    agree!(device, 0..4, |i: usize| {
        let (mut one, mut many) = (Counters([i, 1]), [Counters([2, i]); 2]);
        (one.plus(one.step()), many[i % 2].plus(many[0].step()), one, many)
    });
    Ok(())
}

#[device_fn]
fn repeat<F: FnMut(u32)>(times: u32, mut body: F) {
    for turn in 0..times {
        body(turn);
    }
}

#[device_fn]
fn twice(x: u32, f: &impl Fn(u32) -> u32) -> u32 {
    f(f(x))
}

#[device_fn]
fn closures(x: u32) -> (u32, u32, u32, u32) {
    let mut sum = 0;
    repeat(x, |turn| sum += turn);
    let mut counter = sum;
    let mut next = move || {
        counter += 1;
        counter
    };
    let (first, second) = (next(), next());
    let mut base = 1;
    let offset = move |y: u32| y + base;
    base += 10;
    let order = |(a, b): (u32, u32)| if a < b { b - a } else { offset(a) };
    (counter + base, first * second, twice(x, &offset), twice(order((x, 3)), &|y| y * 2))
}

fn closures_inside_kernels<B: Backend>(device: &Subject<B>) -> Result<()> {
    agree!(device, 0..7, closures);
    Ok(())
}

fn bare_closures<B: Backend>(device: &Subject<B>) -> Result<()> {
    let inputs = [-7i32, 0, 3, 1000];
    for scale in [2, -5, 0] {
        let found =
            map(device, &inputs, |x| ((3 - x) * scale / 2 % 9) ^ (-x << 2).max(scale).abs())?;
        assert_eq!(found, inputs.map(|x| ((3 - x) * scale / 2 % 9) ^ (-x << 2).max(scale).abs()));
    }
    assert_eq!(device.usage().compilations, 1);
    let found = map(device, &inputs, |mut x| {
        x += 1;
        x.cast::<f32>().mul_add(0.5, 1.0).floor()
    })?;
    assert_eq!(found, [-2.0, 1.0, 3.0, 501.0]);
    Ok(())
}

fn a_closure_that_changes_its_code_gets_a_new_kernel<B: Backend>(
    device: &Subject<B>,
) -> Result<()> {
    for (square, expected) in [(true, 25), (false, 10), (true, 25)] {
        assert_eq!(map(device, &[5u32], |x| if square { x * x } else { x + x })?, [expected]);
    }
    assert_eq!(device.usage().compilations, 2);
    Ok(())
}

fn a_closure_may_launch_or_panic<B: Backend>(device: &Subject<B>) -> Result<()> {
    let launching = |x: Val<u32>| x * 2 + map(device, &[5u32], |y| y * y).unwrap()[0];
    for _ in 0..2 {
        assert_eq!(map(device, &[1], launching)?, [27]);
        let table = device.upload(&[7u32, 8])?;
        let read = op!(|x: u32| table[x as usize]);
        let panicking = |x| -> Val<u32> { resume_unwind(Box::new(format!("{:?}", read(x)))) };
        assert!(catch_unwind(AssertUnwindSafe(|| map(device, &[1], panicking))).is_err());
        assert_eq!(map(device, &[1], read)?, [8]);
    }
    assert_eq!((device.usage().compilations, device.usage().live_bytes), (3, 0));
    Ok(())
}

fn captures_are_arguments<B: Backend>(device: &Subject<B>) -> Result<()> {
    for (len, fallback) in [(3, 0.5), (0, 1.5), (5, -2.0)] {
        let values: Vec<f32> = (0..len).map(|i| i as f32 + fallback).collect();
        let (table, z) = (device.upload(&values)?, Complex::new(fallback, 2.0f32));
        let (part, options) = (table.slice(..len / 2), (len > 3, [len, 1]));
        let lookup = op!(|i: usize| {
            assert!(part.len() <= table.len());
            let found = if i < table.len() { table[i] } else { fallback };
            (found * z.re, z.abs(), options.0, options.1[i % 2] + part.len())
        });
        let expected = [0, 2, 3, 9].map(|i| {
            let found = values.get(i).unwrap_or(&fallback);
            (found * z.re, z.abs(), options.0, options.1[i % 2] + len / 2)
        });
        assert_eq!(map(device, &[0, 2, 3, 9], lookup)?, expected);
    }
    assert_eq!(device.usage().compilations, 1);
    Ok(())
}

fn an_op_calls_another<B: Backend>(device: &Subject<B>) -> Result<()> {
    let limit = 4;
    let clip = op!(|x: u32| if x > limit { limit } else { x });
    assert_eq!(map(device, &[1u32, 3, 9], op!(|x| (clip)(x) + (clip)(x * 2)))?, [3, 7, 8]);
    Ok(())
}

macro_rules! scaling {
    ($kernel:ident, $function:ident, $ty:ty, $factor:expr) => {
        #[device_fn]
        fn $function(x: $ty) -> $ty {
            assert!($factor * 2 == 6);
            x * $factor
        }

        #[kernel]
        fn $kernel(t: Thread, values: &mut [$ty]) {
            let x = values[t.index()];
            values[t.index()] = $function(x) + [x; $factor * 2].len() as $ty;
        }
    };
}

scaling!(scale_all, scale_one, i16, 1 + 2);

fn kernels_from_macros<B: Backend>(device: &Subject<B>) -> Result<()> {
    let mut values = device.upload(&[1i16, -5])?;
    scale_all(&mut values).launch(device, Grid::new(1, 2))?;
    assert_eq!((values.to_vec()?, scale_one(5)), (vec![9, -9], 15));
    Ok(())
}

topic!(language::functions:
    generics_and_paths, each_constant_compiles_once, methods, closures_inside_kernels,
    bare_closures, a_closure_that_changes_its_code_gets_a_new_kernel, captures_are_arguments,
    an_op_calls_another, kernels_from_macros, a_receiver_is_read_before_the_arguments,
    a_closure_may_launch_or_panic,
);
