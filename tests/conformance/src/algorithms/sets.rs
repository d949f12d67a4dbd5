//! The set operations, with values that show which of equal keys were kept.

use std::cmp::Ordering;

use warpsafe::{Error, Result, prelude::*};
use warpsafe_algorithms::prelude::*;

use super::{
    assert_same,
    inputs::{random, several_tiles},
    sorts::{Key, assert_same_bits, mixed},
};
use crate::Subject;

/// The indices that an operation keeps, counted through both sets, given whether it keeps an element that
/// is alone in the first, has a partner, or is alone in the second.
fn kept<K: Key>(a: &[K], b: &[K], keeps: [bool; 3]) -> Vec<usize> {
    let (mut i, mut j, mut indices) = (0, 0, Vec::new());
    while i < a.len() || j < b.len() {
        let order = match (a.get(i), b.get(j)) {
            (Some(x), Some(y)) => x.order(y),
            (Some(_), None) => Ordering::Less,
            _ => Ordering::Greater,
        };
        if keeps[(order as i8 + 1) as usize] {
            indices.push(if order.is_le() { i } else { a.len() + j });
        }
        (i, j) = (i + usize::from(order.is_le()), j + usize::from(order.is_ge()));
    }
    indices
}

fn check<K: Key, B: Backend>(
    device: &Device<B>,
    [left, right]: [usize; 2],
    key: impl Fn(usize) -> K,
) -> Result<()> {
    let mut all = Vec::from_iter((0..left + right).map(key));
    let (a, b) = all.split_at_mut(left);
    a.sort_by(K::order);
    b.sort_by(K::order);
    let (first, second) = (device.upload(a)?, device.upload(b)?);
    let (own, others) = (device.counting(0, left), device.counting(left, right));
    for (keeps, (keys, indices)) in [
        ([false, true, false], first.intersection_by_key(&own, &second)?),
        ([true, false, false], first.difference_by_key(&own, &second)?),
        ([true, true, true], first.union_by_key(&own, &second, &others)?),
        ([true, false, true], first.symmetric_difference_by_key(&own, &second, &others)?),
    ] {
        let (expected, what) =
            (kept(&all[..left], &all[left..], keeps), format!("{keeps:?} of {left} and {right}"));
        assert_same(&indices.to_vec()?, &expected, &what);
        assert_same_bits(&keys.to_vec()?, &Vec::from_iter(expected.iter().map(|&i| all[i])), &what);
    }
    Ok(())
}

/// From no equal keys to runs of several tiles, which one set or the other has more of.
fn runs_of_every_length<B: Backend>(device: &Subject<B>) -> Result<()> {
    let len = if device.is_simulated() { 5003 } else { 500_009 };
    for (values, lengths) in [
        (1 << 30, [len, 77]),
        (len, [len, len]),
        (len / 9, [len / 2, len]),
        (3, [len, len / 3]),
        (1, [len, len]),
    ] {
        check(device, lengths, |i| (random(i) % values as u64) as u32)?;
    }
    Ok(())
}

fn short_sets<B: Backend>(device: &Subject<B>) -> Result<()> {
    for (left, right) in
        [0, 1, 2, 7, 40].into_iter().flat_map(|left| [(left, 0), (left, 1), (left, 33)])
    {
        check(device, [left, right], |i| random(i + left) as u8 % 6)?;
    }
    let keys = device.upload(&[1, 2])?;
    let refused = keys.union_by_key(&keys, &keys, keys.slice(1..)).unwrap_err();
    assert!(matches!(refused, Error::LengthMismatch { argument: "other_values", .. }), "{refused}");
    Ok(())
}

fn floats_keep_their_bits<B: Backend>(device: &Subject<B>) -> Result<()> {
    check(device, [several_tiles::<f64>(device) / 8, 999], mixed::<f64>)
}

fn ranges_of_equal_keys<B: Backend>(device: &Subject<B>) -> Result<()> {
    for len in [0, 1, 2, 255, 256] {
        let keys = Vec::from_iter((0..len).map(|i| (i / 12, i as u8 / 3 % 4)));
        let needles = Vec::from_iter((0..25).flat_map(|high| [(high, 0), (high, 3), (high, 9)]));
        let range = |x| (keys.partition_point(|key| key < x), keys.partition_point(|key| key <= x));
        let found = device.upload(&keys)?.equal_range(&device.upload(&needles)?)?;
        assert_same(&found.to_vec()?, &Vec::from_iter(needles.iter().map(range)), "the ranges");
    }
    Ok(())
}

topic!(algorithms::sets: runs_of_every_length, short_sets, floats_keep_their_bits, ranges_of_equal_keys);
