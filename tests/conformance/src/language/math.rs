//! The elementary functions give the host's bits, and `f16` and `bf16` convert as `half` does.

use std::f64::consts::FRAC_PI_2;

use rand::{Rng, SeedableRng, rngs::SmallRng};
use warpsafe::{Result, bf16, erf, f16, prelude::*};

use super::{bits, map};
use crate::Subject;

/// Being generic, this runs our functions on the host too, and not those of `std`.
#[device_fn]
fn every_function<T: Float>(x: T, y: T) -> [u64; 26] {
    [
        x.exp(),
        x.exp2(),
        x.ln(),
        x.log2(),
        x.powf(y),
        x.sin(),
        x.cos(),
        x.tan(),
        x.asin(),
        x.acos(),
        x.atan(),
        x.atan2(y),
        x.tanh(),
        x.erf(),
        x.sin_cos().1,
        x.hypot(y),
        x.cbrt(),
        x.exp_m1(),
        x.ln_1p(),
        x.log10(),
        x.log(y),
        x.sinh(),
        x.cosh(),
        x.asinh(),
        x.acosh(),
        x.atanh(),
    ]
    .map(|value| bits(value))
}

fn pairs<T: Float>(device: &Subject<impl Backend>, count: usize) -> Vec<(T, T)> {
    let sizes = [0.0, 0.5, 0.75, 1.0, 3.0, FRAC_PI_2, 88.8, 100.0, 709.9, 740.0, 32768.0, 1e30];
    let limits = [T::from_bits(1.cast()), T::MAX, T::INFINITY, T::NAN];
    let edges: Vec<T> =
        sizes.map(f64::cast).into_iter().chain(limits).flat_map(|x| [x, -x]).collect();
    let mut rng = SmallRng::seed_from_u64(1);
    let mut draw = || match rng.random_range(0..3) {
        0 => T::from_bits(rng.random::<u64>().cast()),
        1 => rng.random_range(-1.5..1.5f64).cast(),
        _ => rng.random_range(-40.0..40.0f64).cast(),
    };
    let seeded = (0..count).map(|_| (draw(), draw()));
    let all = edges.iter().flat_map(|&x| edges.iter().map(move |&y| (x, y))).chain(seeded);
    // Of these, no function comes near a subnormal.
    let is_tame =
        |x: T| !x.is_finite() || x == T::ZERO || (0.01..8.0).contains(&x.abs().cast::<f64>());
    all.filter(|&(x, y)| device.keeps_subnormals() || (is_tame(x) && is_tame(y))).collect()
}

fn functions_give_the_hosts_bits<B: Backend>(device: &Subject<B>) -> Result<()> {
    let count = if device.is_simulated() { 1000 } else { 20_000 };
    agree!(device, pairs::<f32>(device, count), |(x, y)| every_function::<f32>(x, y));
    agree!(device, pairs::<f64>(device, count), |(x, y)| every_function::<f64>(x, y));
    Ok(())
}

fn functions_have_every_spelling<B: Backend>(device: &Subject<B>) -> Result<()> {
    fn on_host<T: Float>(x: T) -> T {
        x.sin().powf(2.cast()) + x.erf() + T::ONE.exp()
    }
    let inputs = [-2.5f32, 0.3, 1e20];
    let expected = inputs.map(on_host);
    let bare = map(device, &inputs, |x| x.sin().powf(2.0) + x.erf() + std::f32::consts::E)?;
    let traced = map(device, &inputs, op!(|x: f32| f32::sin(x).powf(2.0) + erf(x) + 1f32.exp()))?;
    assert_eq!(bare, expected);
    assert_eq!(traced, expected);
    Ok(())
}

/// Every value of the type, each tie between two of them, and the `f32` on both sides of each.
macro_rules! conversions {
    ($test:ident, $float:ident) => {
        fn $test<B: Backend>(device: &Subject<B>) -> Result<()> {
            let all: Vec<_> = (0..=u16::MAX).map($float::from_bits).collect();
            agree!(device, all.clone(), |x: $float| x.to_f32().to_bits());

            let ties = all.windows(2).map(|two| two[0].to_f32() / 2.0 + two[1].to_f32() / 2.0);
            let overflow = [65520.0, f32::from_bits(0x7f7f_8000), f32::MAX, f32::INFINITY];
            let edges =
                all.iter().map(|x| x.to_f32()).chain(ties).chain(overflow).map(f32::to_bits);
            let mut rng = SmallRng::seed_from_u64(1);
            let inputs: Vec<_> = edges
                .flat_map(|bits| [bits.wrapping_sub(1), bits, bits.wrapping_add(1)])
                .chain((0..20_000).map(|_| rng.random()))
                .map(f32::from_bits)
                .collect();
            for (&x, found) in
                inputs.iter().zip(map(device, &inputs, op!(|x| $float::from_f32(x)))?)
            {
                assert_eq!(found.to_bits(), $float::from_f32(x).to_bits(), "of {:#x}", x.to_bits());
            }
            Ok(())
        }
    };
}

conversions!(f16_converts_as_half_does, f16);
conversions!(bf16_converts_as_half_does, bf16);

/// The host has the operators of `half`, which compute in `f32` and round.
macro_rules! arithmetic {
    ($test:ident, $float:ident) => {
        fn $test<B: Backend>(device: &Subject<B>) -> Result<()> {
            agree!(device, pairs::<$float>(device, 400), |(a, b): ($float, $float)| {
                let mut sum = a;
                sum += b * $float::PI;
                let numbers = [
                    a + b,
                    a - b,
                    a * b,
                    a / b,
                    a % b,
                    -a,
                    sum,
                    a.mul_add(b, a),
                    a.abs(),
                    a.round(),
                ];
                let (wide, order) = ($float::from_f32(a.to_f32().sqrt()), a.partial_cmp(&b));
                let flags =
                    [a == b, a != b, a < b, a >= b, (a, b) <= (b, a), bits(wide) == bits(a.sqrt())];
                let others = (bits(a.powf(b)), bits(a.powi(3)), a.cast::<i8>(), bits(f64::from(a)));
                (numbers.map(|x| bits(x)), flags, order, a.total_cmp(&b), others)
            });
            let mut sum = device.upload(&[$float::ONE; 3])?;
            accumulate(&mut sum, $float::from_f32(0.25)).launch(device, Grid::new(1, 40))?;
            assert_eq!(sum.to_vec()?, [1.0, 11.0, 0.25].map($float::from_f32));
            Ok(())
        }
    };
}

#[kernel]
fn accumulate<T: Float>(_: Thread, sums: &[Atomic<T>], term: T) {
    sums[1].fetch_add(term, Ordering::Relaxed);
    sums[2].fetch_min(term, Ordering::Relaxed);
}

arithmetic!(f16_computes_as_half_does, f16);
arithmetic!(bf16_computes_as_half_does, bf16);

fn narrow_floats_are_elements<B: Backend>(device: &Subject<B>) -> Result<()> {
    #[derive(Clone, Copy, Debug, PartialEq, Element)]
    struct Weighted {
        value: f16,
        weight: bf16,
    }

    #[kernel]
    fn scale(t: Thread, items: &mut [Weighted], factor: f16) {
        let item = &mut items[t.index()];
        item.value = warpsafe::f16::from_f32(item.weight.to_f32() * factor.to_f32());
        item.weight = bf16::ONE;
    }

    let item = |x, y| Weighted { value: f16::from_f32(x), weight: bf16::from_f32(y) };
    let mut items = device.upload(&[item(0.0, 3.0), item(0.0, -0.5)])?;
    scale(&mut items, f16::from_f32(1.5)).launch(device, Grid::new(1, 2))?;
    assert_eq!(items.to_vec()?, [item(4.5, 1.0), item(-0.75, 1.0)]);
    assert_eq!(map(device, &[f16::MAX], |x| x.to_f32() * 2.0)?, [131_008.0]);
    Ok(())
}

topic!(language::math:
    functions_give_the_hosts_bits, functions_have_every_spelling, f16_converts_as_half_does,
    bf16_converts_as_half_does, f16_computes_as_half_does, bf16_computes_as_half_does,
    narrow_floats_are_elements,
);
