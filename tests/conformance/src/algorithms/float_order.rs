//! The one order of floats, in every algorithm that orders them or looks for runs of equal ones.

use std::cmp::Ordering::{Equal, Greater, Less};

use warpsafe::{Error, Result, prelude::*};
use warpsafe_algorithms::prelude::*;

use super::{
    assert_same,
    inputs::{random, tabulate},
    sorts::{Key, assert_same_bits},
};
use crate::Subject;

/// Half are zeros, NaNs and the like, and the rest repeat often.
fn tied<K: Key>(i: usize) -> K {
    let choice = random(i) as usize % (2 * K::SPECIAL.len());
    K::SPECIAL.get(choice).copied().unwrap_or((random(!i) as i8).cast())
}

/// What a walk along both lists keeps: of the first alone, of both, and of the second alone.
fn combined<K: Key>(first: &[K], second: &[K], keeps: [bool; 3]) -> Vec<K> {
    let (mut i, mut j, mut kept) = (0, 0, Vec::new());
    loop {
        let (order, value) = match (first.get(i), second.get(j)) {
            (None, None) => return kept,
            (Some(a), Some(b)) if a.order(b) != Greater => (a.order(b), a),
            (Some(a), None) => (Less, a),
            (_, Some(b)) => (Greater, b),
        };
        kept.extend(keeps[(order as isize + 1) as usize].then_some(*value));
        (i, j) = (i + usize::from(order != Greater), j + usize::from(order != Less));
    }
}

fn check<K: Key, B: Backend>(device: &Subject<B>) -> Result<()> {
    for len in [7, 900, 9001] {
        let (mut a, mut left) = tabulate(device, len, tied::<K>)?;
        let (mut b, mut right) = tabulate(device, len / 2, |i| tied::<K>(len + i))?;
        let mut order = Vec::from_iter(0..len);
        order.sort_by(|&i, &j| a[i].order(&a[j]));
        assert_same(&left.argsort()?.to_vec()?, &order, "the order");
        assert_eq!(left.is_sorted()?, order.is_sorted());

        left.sort().and_then(|()| right.sort())?;
        a.sort_by(K::order);
        b.sort_by(K::order);
        assert!(left.is_sorted()? && right.is_sorted()?);
        let bounds = |passed: [_; 2]| {
            Vec::from_iter(b.iter().map(|b| a.partition_point(|a| passed.contains(&a.order(b)))))
        };
        assert_same(&left.lower_bound(&right)?.to_vec()?, &bounds([Less; 2]), "the lower bounds");
        assert_same(&left.upper_bound(&right)?.to_vec()?, &bounds([Less, Equal]), "the upper");

        let mut merged = [&a[..], &b].concat();
        merged.sort_by(K::order);
        assert_same_bits(&left.merge(&right)?.to_vec()?, &merged, "the merged lists");
        for (found, keeps) in [
            (left.union(&right)?, [true; 3]),
            (left.intersection(&right)?, [false, true, false]),
            (left.difference(&right)?, [true, false, false]),
            (left.symmetric_difference(&right)?, [true, false, true]),
        ] {
            assert_same_bits(&found.to_vec()?, &combined(&a, &b, keeps), &format!("{keeps:?}"));
        }

        let runs = || a.chunk_by(|x, y| x.order(y) == Equal);
        let (firsts, lengths): (Vec<K>, Vec<usize>) = runs().map(|run| (run[0], run.len())).unzip();
        assert_same_bits(&left.unique()?.to_vec()?, &firsts, "the unique ones");
        let ones = device.constant(1usize, len);
        for (keys, counts) in [left.run_lengths()?, left.reduce_by_key(&ones, Sum)?] {
            assert_same_bits(&keys.to_vec()?, &firsts, "the runs' keys");
            assert_same(&counts.to_vec()?, &lengths, "the runs' lengths");
        }
        let places = Vec::from_iter(runs().flat_map(|run| 0..run.len()));
        assert_same(&left.exclusive_scan_by_key(&ones, 0, Sum)?.to_vec()?, &places, "the places");
    }
    Ok(())
}

fn of_f32<B: Backend>(device: &Subject<B>) -> Result<()> {
    check::<f32, B>(device)
}

fn of_f64<B: Backend>(device: &Subject<B>) -> Result<()> {
    check::<f64, B>(device)
}

fn keys_with_floats_inside<B: Backend>(device: &Subject<B>) -> Result<()> {
    let pairs = [(1u8, 0.0f32), (1, -0.0), (1, f32::NAN), (1, -f32::NAN), (2, f32::NAN)];
    let pairs = device.upload(&pairs)?;
    assert_eq!(pairs.run_lengths()?.1.to_vec()?, [2, 2, 1]);
    Ok(())
}

/// Only some tiles have a key that is equal to one with other bits.
fn tuples_with_floats_are_sorted_stably<B: Backend>(device: &Subject<B>) -> Result<()> {
    let key = |i: usize| {
        let float = [0.0, 1.5, f32::NAN, -0.0, -f32::NAN]
            [random(i) as usize % if i < 20_000 { 2 } else { 5 }];
        ((random(i) >> 62) as u8, float)
    };
    let (mut host, mut keys) = tabulate(device, 24_001, key)?;
    keys.sort()?;
    host.sort_by_key(|&(first, float)| (first, float.is_nan(), float > 0.0));
    let bits =
        |keys: Vec<(u8, f32)>| Vec::from_iter(keys.into_iter().map(|key| (key.0, key.1.to_bits())));
    assert_same(&bits(keys.to_vec()?), &bits(host), "the sorted keys");
    Ok(())
}

fn a_nan_lies_in_no_bin<B: Backend>(device: &Subject<B>) -> Result<()> {
    let values = device.upload(&[f32::NAN, -0.0, 0.0, -f32::NAN, 1.0, f32::INFINITY, -1.0])?;
    let counts = |edges: &[f32]| values.histogram_by_edges(&device.upload(edges)?)?.to_vec();
    assert_eq!(counts(&[f32::NEG_INFINITY, 0.0, -0.0, f32::INFINITY])?, [1, 0, 3]);
    assert_eq!(counts(&[0.0, 1.0, -f32::NAN, f32::NAN])?, [2, 2, 0]);
    assert!(matches!(counts(&[0.0, f32::NAN, 1.0]), Err(Error::InvalidOption { .. })));
    Ok(())
}

topic!(algorithms::float_order:
    of_f32, of_f64, keys_with_floats_inside, tuples_with_floats_are_sorted_stably, a_nan_lies_in_no_bin,
);
