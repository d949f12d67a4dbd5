//! `scatter_reduce` against a plain loop, and the faults that other libraries have had in it.

use std::collections::BTreeMap;

use rand::{Rng, SeedableRng, rngs::SmallRng};
use warpsafe::{Error, Result, bf16, f16, prelude::*};
use warpsafe_algorithms::prelude::{
    Reduction::{Max, Mean, Min, Product, Replace, Sum},
    *,
};

use super::{
    assert_same,
    inputs::random,
    scatter_model::{Host, REDUCTIONS, Value, named, reduced, shapes, value},
};
use crate::Subject;

/// Each reduction in both modes. The whole storage is compared, so the gaps must stay as they are.
fn random_cases<T: Value, I: Integer, B: Backend>(device: &Device<B>, seed: u64) -> Result<()> {
    let rng = &mut SmallRng::seed_from_u64(seed);
    for case in 0..2 * REDUCTIONS.len() {
        let (reduction, deterministic) = (REDUCTIONS[case / 2], case % 2 == 1);
        let (rank, include_self) = ((case + seed as usize) % 9, rng.random());
        let ([target, index, src], dim) = shapes(rng, rank);
        let buckets = target.get(dim).copied().unwrap_or(1);
        let target = Host::random(rng, &target, false, |rng| value::<T>(rng, reduction));
        let index = Host::random(rng, &index, true, |rng| rng.random_range(0..buckets).cast::<I>());
        let src = Host::random(rng, &src, true, |rng| value::<T>(rng, reduction));

        let mut arrivals = BTreeMap::<usize, Vec<T>>::new();
        for position in index.positions() {
            let place = target.place(&named(&index, dim, &position));
            arrivals.entry(place).or_default().push(src.at(&position));
        }

        let options =
            Scatter::new(reduction).include_self(include_self).deterministic(deterministic);
        let signed = dim as isize - if rng.random() { rank.max(1) as isize } else { 0 };
        let mut found = target.upload(device)?;
        found.scatter_reduce(signed, &index.upload(device)?, &src.upload(device)?, options)?;
        for (place, (found, old)) in
            found.into_storage().to_vec()?.into_iter().zip(&target.data).enumerate()
        {
            let allowed = match arrivals.get(&place) {
                None => vec![*old],
                Some(values) if reduction == Replace && !deterministic => values.clone(),
                Some(values) => vec![reduced(reduction, include_self.then_some(*old), values)],
            };
            assert!(
                allowed.iter().any(|it| it.bits() == found.bits()),
                "{options:?} along {dim} of {:?} gave {found:?} at {place}, not {allowed:?}",
                index.shape
            );
        }
    }
    Ok(())
}

fn of_narrow_integers<B: Backend>(device: &Subject<B>) -> Result<()> {
    random_cases::<u8, i64, B>(device, 0)?;
    random_cases::<i8, i32, B>(device, 1)?;
    random_cases::<u16, u32, B>(device, 2)?;
    random_cases::<i16, i64, B>(device, 3)
}

fn of_wide_integers<B: Backend>(device: &Subject<B>) -> Result<()> {
    random_cases::<u32, i32, B>(device, 4)?;
    random_cases::<i32, i64, B>(device, 5)?;
    random_cases::<u64, i64, B>(device, 6)?;
    random_cases::<i64, i64, B>(device, 7)
}

fn of_floats<B: Backend>(device: &Subject<B>) -> Result<()> {
    random_cases::<f16, i64, B>(device, 8)?;
    random_cases::<bf16, i32, B>(device, 9)?;
    random_cases::<f32, i64, B>(device, 10)?;
    random_cases::<f64, u32, B>(device, 11)
}

pub(super) fn vector<T: Element, B: Backend>(
    device: &Device<B>,
    values: &[T],
) -> Result<Tensor<DeviceVec<T, B>>> {
    Tensor::new(device.upload(values)?, &[values.len()])
}

/// Scatters in one dimension, by default and deterministically, which must agree.
fn both_ways<T: Value, B: Backend>(
    device: &Device<B>,
    target: &[T],
    index: &[i64],
    src: &[T],
    options: impl Into<Scatter>,
) -> Result<Vec<T>> {
    let (index, src, options) = (vector(device, index)?, vector(device, src)?, options.into());
    let run = |options| {
        let mut target = vector(device, target)?;
        target.scatter_reduce(0, &index, &src, options)?;
        target.into_storage().to_vec()
    };
    let (quick, deterministic) = (run(options)?, run(options.deterministic(true))?);
    let bits = |values: &[T]| Vec::from_iter(values.iter().map(|value| value.bits()));
    assert_same(&bits(&quick), &bits(&deterministic), "the default mode's result");
    Ok(quick)
}

fn subnormal_sums_are_kept<B: Backend>(device: &Subject<B>) -> Result<()> {
    if !device.keeps_subnormals() {
        return Ok(());
    }
    let (tiny, least) = (f32::from_bits(3), f32::MIN_POSITIVE);
    for (buckets, each) in [(3, 2), (5000, 2), (3, 4000)] {
        let index = Vec::from_iter((0..buckets * each).map(|i| i % buckets));
        let found = both_ways(
            device,
            &vec![tiny; buckets as usize],
            &index,
            &vec![tiny; index.len()],
            Sum,
        )?;
        assert_eq!(found, vec![f32::from_bits(3 + 3 * each as u32); buckets as usize]);
    }
    assert_eq!(both_ways(device, &[1.5 * least], &[0], &[-least], Sum)?, [least / 2.0]);
    assert_eq!(both_ways(device, &[tiny], &[0], &[0.0], Sum)?, [tiny]);
    Ok(())
}

fn many_zeros_change_only_negative_zero<B: Backend>(device: &Subject<B>) -> Result<()> {
    let index = Vec::from_iter((0..1 << 16).map(|i| if i % 2 == 0 { 0 } else { i / 2 % 9000 }));
    let term = |&bucket| [0.0f32, -0.0, 0.0, 1.0, 0.0][bucket as usize % 5];
    let terms = Vec::from_iter(index.iter().map(term));
    for zero in [0.0, -0.0] {
        let tiny = if device.keeps_subnormals() { f32::from_bits(3) } else { f32::MIN_POSITIVE };
        let before = [zero, tiny, 2.0].repeat(3000);
        let mut sums = before.clone();
        index.iter().zip(&terms).for_each(|(&bucket, term)| sums[bucket as usize] += term);
        let found = both_ways(device, &before, &index, &terms, Sum)?;
        assert!(found.iter().map(|x| x.to_bits()).eq(sums.iter().map(|x| x.to_bits())));
    }
    Ok(())
}

fn without_self(reduction: Reduction) -> Scatter {
    Scatter::new(reduction).include_self(false)
}

fn no_value_stands_for_an_empty_bucket<B: Backend>(device: &Subject<B>) -> Result<()> {
    let index = [0, 0, 1];
    let maxima = both_ways(device, &[7; 3], &index, &[-5, -3, i32::MIN], without_self(Max))?;
    assert_eq!(maxima, [-3, i32::MIN, 7]);
    let minima = both_ways(device, &[7; 3], &index, &[9, 8, i32::MAX], without_self(Min))?;
    assert_eq!(minima, [8, i32::MAX, 7]);
    let src = [-0.5, f32::MIN, f32::NEG_INFINITY];
    assert_eq!(both_ways(device, &[7.0; 3], &index, &src, without_self(Max))?, [-0.5, src[2], 7.0]);
    let products = both_ways(device, &[0, 0, 0], &index, &[0, 3, 5], without_self(Product))?;
    assert_eq!(products, [0, 5, 0]);
    assert_eq!(both_ways(device, &[2, 0, 4], &index, &[3, 5, 7], Product)?, [30, 0, 4]);
    Ok(())
}

fn a_mean_never_wraps<B: Backend>(device: &Subject<B>) -> Result<()> {
    let index = [0; 3000];
    assert_eq!(both_ways(device, &[0u8], &index, &[255; 3000], Mean)?, [254]);
    let ones = both_ways(device, &[f16::ZERO], &index, &[f16::ONE; 3000], without_self(Mean))?;
    assert_eq!(ones, [f16::ONE]);
    assert_eq!(
        both_ways(device, &[f16::ZERO], &index, &[f16::ONE; 3000], Sum)?[0].to_f32(),
        3000.0
    );
    assert_eq!(
        both_ways(device, &[u64::MAX - 1], &index, &[u64::MAX; 3000], Mean)?,
        [u64::MAX - 1]
    );
    assert_eq!(both_ways(device, &[i64::MIN + 1], &index, &[i64::MIN; 3000], Mean)?, [i64::MIN]);
    assert_eq!(both_ways(device, &[0i64], &[0], &[-1], Mean)?, [-1]);
    Ok(())
}

fn only_the_index_says_how_much_is_read<B: Backend>(device: &Subject<B>) -> Result<()> {
    let src = Tensor::new(device.upload(&[1, 2, 4, 8, 16, 32, 64, 128, 256])?, &[3, 3])?;
    let index = Tensor::new(device.zeros::<i64>(4)?, &[2, 2])?;
    let zeros = Tensor::new(device.zeros::<i32>(3)?, &[1, 3])?;
    assert_eq!(zeros.scatter_reduced(0, &index, &src, Sum)?.to_vec()?, [9, 18, 0]);
    assert_eq!(zeros.scatter_reduced(0, &index, &src, Product)?.to_vec()?, [0; 3]);
    assert_eq!(zeros.to_vec()?, [0; 3]);
    Ok(())
}

/// So many buckets and values that they are sorted into bins, and every third bucket never named. One
/// value in `rarity` goes to a few hot buckets; if all do, their bin is crowded.
fn many_buckets<T: Value, B: Backend>(
    device: &Subject<B>,
    reduction: Reduction,
    include_self: bool,
    rarity: u64,
) -> Result<()> {
    let (buckets, len) = if rarity > 1 { (18_000, 150_001) } else { (33_000, 270_001) };
    let options = Scatter::new(reduction).include_self(include_self);
    let bucket = |bits: u64| {
        (bits >> 16) % if bits.is_multiple_of(rarity) { 4 } else { buckets / 3 } * 3
            + (bits >> 15 & 1)
    };
    let mut index = Vec::from_iter((0..len).map(|i| bucket(random(i)) as i64));
    let src = Vec::from_iter((0..len).map(|i| T::of((random(len + i) as i8).cast())));
    let (old, mut arrivals) = (T::of(99.cast()), vec![Vec::new(); buckets as usize]);
    index.iter().zip(&src).for_each(|(&bucket, &value)| arrivals[bucket as usize].push(value));

    let (mut target, src) = (vector(device, &vec![old; arrivals.len()])?, vector(device, &src)?);
    target.scatter_reduce(0, &vector(device, &index)?, &src, options)?;
    index[len - 5] = -1;
    let refused = target.scatter_reduce(0, &vector(device, &index)?, &src, options);
    assert!(matches!(refused, Err(Error::InvalidIndex { index: -1, .. })), "{refused:?}");

    let own = include_self.then_some(old);
    for (found, values) in target.into_storage().to_vec()?.into_iter().zip(arrivals) {
        let expected = if values.is_empty() { old } else { reduced(reduction, own, &values) };
        assert_eq!(found.bits(), expected.bits());
    }
    Ok(())
}

fn hot_buckets_and_their_neighbours<B: Backend>(device: &Subject<B>) -> Result<()> {
    many_buckets::<u8, B>(device, Sum, false, 50)?;
    many_buckets::<i16, B>(device, Min, false, 1)?;
    many_buckets::<f32, B>(device, Sum, true, 50)?;
    many_buckets::<f32, B>(device, Max, false, 50)
}

/// Rough floats, so that any other grouping shows, in runs around the edge of each level.
fn deterministic_bits_depend_on_a_bucket_alone<B: Backend>(device: &Subject<B>) -> Result<()> {
    let runs = [1, 31, 32, 33, 0, 64, 1023, 2, 1024, 1025, 65, 2049, 32_769, 5, 1057];
    let mut index =
        Vec::from_iter((0..).zip(runs).flat_map(|(bucket, run)| vec![bucket as i64; run]));
    rand::seq::SliceRandom::shuffle(&mut index[..], &mut SmallRng::seed_from_u64(1));
    let rough = |i| random(i) as i32 as f32 / 7.0;
    let (len, old) = (index.len(), Vec::from_iter((0..2 * runs.len()).map(rough)));
    let src = Vec::from_iter((0..2 * len).map(|i| rough(i + 100)));
    let expected = Vec::from_iter((0..old.len()).map(|place| {
        let own = (0..len).filter(|&i| index[i] as usize == place / 2);
        let values = Vec::from_iter(own.map(|i| src[2 * i + place % 2]));
        if values.is_empty() { old[place] } else { reduced(Sum, Some(old[place]), &values) }
    }));

    let target = Tensor::new(device.upload(&old)?, &[runs.len(), 2])?;
    let src = Tensor::new(device.upload(&src)?, &[len, 2])?;
    let broadcast = Tensor::new(device.upload(&index)?, &[len, 1])?.broadcast(&[len, 2])?;
    for index in [broadcast.to_contiguous()?, broadcast] {
        let found =
            target.scatter_reduced(0, &index, &src, Scatter::new(Sum).deterministic(true))?;
        assert_same(&found.to_vec()?, &expected, "the sums");
    }

    // Single values need no sort where there are few cores.
    let first = |pairs: &[f32]| Vec::from_iter(pairs.iter().copied().step_by(2));
    let (mut single, src) =
        (vector(device, &first(&old))?, vector(device, &first(&src.to_vec()?))?);
    let options = Scatter::new(Sum).deterministic(true);
    single.scatter_reduce(0, &vector(device, &index)?, &src, options)?;
    index[len - 2] = runs.len() as i64;
    let refused = single.scatter_reduce(0, &vector(device, &index)?, &src, options);
    assert!(matches!(refused, Err(Error::InvalidIndex { index: 15, .. })), "{refused:?}");
    assert_same(&single.to_vec()?, &first(&expected), "the sums of single values");

    let opposite = vector(device, &[f32::INFINITY, f32::NEG_INFINITY])?;
    let mut sum = vector(device, &[0.0])?;
    sum.scatter_reduce(
        0,
        &vector(device, &[0i64, 0])?,
        &opposite,
        Scatter::new(Sum).deterministic(true),
    )?;
    assert_eq!(sum.to_vec()?[0].to_bits(), f32::NAN.to_bits());
    Ok(())
}

/// A thread takes several lanes of a row, and the last may have fewer.
fn long_rows<B: Backend>(device: &Subject<B>) -> Result<()> {
    let (buckets, len) = (7, 150);
    let bucket =
        |i: usize| if i.is_multiple_of(2) { 0 } else { random(i) as usize % (buckets - 1) };
    let index = Tensor::new(device.upload(&Vec::from_iter((0..len).map(bucket)))?, &[len, 1])?;
    for (lanes, reduction) in [(16, Sum), (37, Max), (128, Mean), (131, Sum), (275, Min)] {
        let src = Vec::from_iter((0..len * lanes).map(|i| random(i) as i8 as f32));
        let expected = Vec::from_iter((0..buckets * lanes).map(|place| {
            let own = (0..len).filter(|&i| bucket(i) == place / lanes);
            let values = Vec::from_iter(own.map(|i| src[i * lanes + place % lanes]));
            if values.is_empty() { 3.0 } else { reduced(reduction, Some(3.0), &values) }
        }));
        let target = Tensor::new(device.upload(&[3.0])?, &[])?.broadcast(&[buckets, lanes])?;
        let index = index.view().broadcast(&[len, lanes])?;
        let src = Tensor::new(device.upload(&src)?, &[len, lanes])?;
        for deterministic in [false, true] {
            let options = Scatter::new(reduction).deterministic(deterministic);
            let found = target.scatter_reduced(0, &index, &src, options)?;
            assert_same(&found.to_vec()?, &expected, &format!("rows of {lanes}"));
        }
    }
    Ok(())
}

topic!(algorithms::scatters:
    long_rows,
    subnormal_sums_are_kept,
    many_zeros_change_only_negative_zero,
    of_narrow_integers, of_wide_integers, of_floats, no_value_stands_for_an_empty_bucket,
    a_mean_never_wraps, only_the_index_says_how_much_is_read, hot_buckets_and_their_neighbours,
    deterministic_bits_depend_on_a_bucket_alone,
);
