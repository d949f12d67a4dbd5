//! The first few of a sort, sorts by tuples and by key functions, and the sorts of segments.

use std::{cmp::Reverse, fmt::Debug};

use warpsafe::{Comparable, Error, Result, prelude::*};
use warpsafe_algorithms::prelude::*;

use super::{
    assert_same,
    inputs::{random, tabulate},
    sorts::{Key, assert_same_bits, mixed, stable_order},
};
use crate::Subject;

pub(super) fn check_top<K: Key, B: Backend>(
    device: &Device<B>,
    len: usize,
    ks: &[usize],
    key: impl Fn(usize) -> K,
) -> Result<()> {
    let (host, keys) = tabulate(device, len, key)?;
    let orders = [stable_order(&host, false), stable_order(&host, true)];
    for &k in ks {
        let [bottom, top] = orders.each_ref().map(|order| &order[..k.min(len)]);
        assert_same(&keys.arg_top_k(k)?.to_vec()?, top, &format!("the top {k} of {len}"));
        let smallest = Vec::from_iter(bottom.iter().map(|&i| host[i]));
        assert_same_bits(
            &keys.bottom_k(k)?.to_vec()?,
            &smallest,
            &format!("the bottom {k} of {len}"),
        );
    }
    Ok(())
}

fn the_first_few<B: Backend>(device: &Subject<B>) -> Result<()> {
    let len = if device.is_simulated() { 16_411 } else { 100_003 };
    check_top(device, 0, &[0, 3], mixed::<f32>)?;
    check_top(device, 100, &[0, 1, 100, usize::MAX], mixed::<f32>)?;
    check_top(device, 3001, &[1, 40, 333], mixed::<f32>)?;
    check_top(device, len, &[1, len / 9], mixed::<f32>)?;
    check_top(device, len, &[70], |i| i as u8 / 3)
}

fn the_first_few_are_recorded<B: Backend>(device: &Subject<B>) -> Result<()> {
    let (keys, mut top) = (device.counting(0u32, 9001), device.zeros(3)?);
    device.record(|| top.assign(&keys.top_k(3)?))?.replay(&mut top)?;
    assert_eq!(top.to_vec()?, [9000, 8999, 8998]);
    Ok(())
}

/// The sample has only the greatest and the least elements, so too few reach its bound.
fn a_sample_that_misleads<B: Backend>(device: &Subject<B>) -> Result<()> {
    let len = 16_411;
    let mut keys = vec![100u16; len];
    for (i, place) in device.random::<usize>(0, 1024).to_vec()?.into_iter().enumerate() {
        keys[place % len] = [0, 200][i % 2];
    }
    check_top(device, len, &[700], |i| keys[i])
}

fn check_tuples<K: Comparable + Ord + Debug, B: Backend>(
    device: &Device<B>,
    key: impl Fn(u64) -> K,
) -> Result<()> {
    for len in [50, 2500, 8200] {
        let (mut host, mut keys) = tabulate(device, len, |i| key(random(i / 2)))?;
        let (mut paired, mut indices) =
            (keys.try_clone()?, device.counting(0u32, len).to_device_vec()?);
        let mut order = Vec::from_iter(0..len as u32);
        order.sort_by_key(|&i| Reverse(host[i as usize]));
        paired.sort_by_key_descending(&mut indices)?;
        assert_same(&indices.to_vec()?, &order, "the order of the tuples");
        host.sort();
        keys.sort()?;
        assert_same(&keys.to_vec()?, &host, "the sorted tuples");
    }
    Ok(())
}

fn tuples_as_keys<B: Backend>(device: &Subject<B>) -> Result<()> {
    check_tuples(device, |bits| (bits as i8 / 16, (bits >> 8) as i32))?;
    check_tuples(device, |bits| [bits as u8 % 3, (bits >> 8) as u8, (bits >> 16) as u8])?;
    check_tuples(device, |bits| bits & 1 == 1)?;
    check_tuples(device, |bits| (bits as i64 % 5, (bits & 8 == 0, bits)))?;
    check_tuples(device, |_| ())
}

/// Such values stay out of the sort, and follow their indices afterwards.
fn wide_keys_with_large_values<B: Backend>(device: &Subject<B>) -> Result<()> {
    let (host, mut keys) = tabulate(device, 5003, |i| (random(i) % 5, random(i / 3) as i8))?;
    let value = |i: usize| [i as u64, random(i), 0, 1, 2];
    let mut values = tabulate(device, host.len(), value)?.1;
    keys.sort_by_key_descending(&mut values)?;
    let mut expected = Vec::from_iter(host.into_iter().zip((0..).map(value)));
    expected.sort_by_key(|pair| Reverse(pair.0));
    assert_same(&keys.zip(&values).to_vec()?, &expected, "the pairs");
    Ok(())
}

fn tuples_of_floats_keep_their_order_and_bits<B: Backend>(device: &Subject<B>) -> Result<()> {
    let (mut host, mut keys) = tabulate(device, 8201, |i| (random(i) as i16 % 3, mixed::<f32>(i)))?;
    keys.sort_descending()?;
    host.sort_by(|a, b| b.0.cmp(&a.0).then(b.1.order(&a.1)));
    let bits =
        |pairs: &[(i16, f32)]| Vec::from_iter(pairs.iter().map(|pair| (pair.0, pair.1.to_bits())));
    assert_same(&bits(&keys.to_vec()?), &bits(&host), "the sorted pairs");
    Ok(())
}

fn key_functions<B: Backend>(device: &Subject<B>) -> Result<()> {
    let (mut host, mut records) = tabulate(device, 2500, |i| [random(i), random(i) % 7, i as u64])?;
    records.sort_on(op!(|record| (record[1] as u8, record[0] as i8 / 64)))?;
    host.sort_by_key(|record| (record[1] as u8, record[0] as i8 / 64));
    assert_same(&records.to_vec()?, &host, "the records");
    records.step_by_mut(1).sort_on_descending(op!(|record| record[2] as u16 / 9))?;
    host.sort_by_key(|record| Reverse(record[2] / 9));
    assert_same(&records.to_vec()?, &host, "the records from the greatest down");
    Ok(())
}

/// Such keys may just be turned round, but not where that would show among equal ones.
fn keys_in_reverse_order<B: Backend>(device: &Subject<B>) -> Result<()> {
    let len = (1 << 13) + 1;
    for run in [1, 3] {
        let (mut host, mut keys) = tabulate(device, len, |i| ((len - i) / run) as u16)?;
        assert_same(&keys.argsort()?.to_vec()?, &stable_order(&host, false), "the order");
        keys.sort()?;
        host.sort();
        assert_same(&keys.to_vec()?, &host, "the keys");
    }
    let (mut host, mut keys) =
        tabulate(device, len, |i| if i < len - 1 { (len - 2 - i) as f32 } else { -0.0 })?;
    keys.sort()?;
    host.sort_by(Key::order);
    assert_same_bits(&keys.to_vec()?, &host, "the floats");
    Ok(())
}

fn segments_of_pairs_and_from_the_greatest_down<B: Backend>(device: &Subject<B>) -> Result<()> {
    for (len, chunk) in [(90, 31), (1000, 7), (3000, 700), (27_000, 26_000)] {
        let (host, keys) = tabulate(device, len, |i| random(i) as i8)?;
        let order = |descending| {
            let of_chunk = |(i, keys)| {
                stable_order(keys, descending).into_iter().map(move |at| i * chunk + at)
            };
            Vec::from_iter(host.chunks(chunk).enumerate().flat_map(of_chunk))
        };
        let (segments, indices) = (keys.chunks(chunk), device.counting(0, len));
        let falling = Vec::from_iter(order(true).into_iter().map(|i| host[i]));
        assert_same(&segments.sorted_descending()?.to_vec()?, &falling, "the keys alone");
        let (sorted, carried) = segments.sorted_by_key_descending(&indices)?;
        assert_same(&sorted.to_vec()?, &falling, "the keys");
        assert_same(&carried.to_vec()?, &order(true), "their values");
        assert_same(
            &segments.sorted_by_key(&indices)?.1.to_vec()?,
            &order(false),
            "the rising values",
        );
    }
    Ok(())
}

fn extremes_of_segments_that_overlap<B: Backend>(device: &Subject<B>) -> Result<()> {
    let (host, values) =
        tabulate(device, 9001, |i| if i % 5 == 0 { f32::NAN } else { random(i) as i8 as f32 })?;
    let ranges = [(7, 9001), (5, 6), (40, 40), (0, 130), (9001, 9001), (64, 129), (10, 12)];
    let [begins, ends] = [ranges.map(|range| range.0), ranges.map(|range| range.1)]
        .map(|it| device.upload(&it).unwrap());
    let segments = values.segments_between(&begins, &ends)?;
    let (mut start, mut expected) = (0, Vec::new());
    for (begin, end) in ranges {
        let part = &host[begin..end];
        let first = |wanted: f32| match part.iter().position(|&x| x == wanted) {
            _ if part.is_empty() => usize::MAX,
            found => start + found.unwrap_or(0),
        };
        expected.push(
            [f32::min, f32::max].map(|extreme| first(part.iter().copied().fold(f32::NAN, extreme))),
        );
        start += part.len();
    }
    let found =
        segments.argmin()?.zip(&segments.argmax()?).map(op!(|(min, max)| [min, max])).to_vec()?;
    assert_eq!(found, expected);
    let refused = values.segments_between(&ends, &begins).map(drop).unwrap_err();
    assert!(
        matches!(refused, Error::RangeOutOfBounds { start: 9001, end: 7, len: 9001 }),
        "{refused}"
    );
    Ok(())
}

topic!(algorithms::ranks:
    the_first_few, a_sample_that_misleads, tuples_as_keys, tuples_of_floats_keep_their_order_and_bits,
    key_functions, keys_in_reverse_order, segments_of_pairs_and_from_the_greatest_down,
    extremes_of_segments_that_overlap, wide_keys_with_large_values, the_first_few_are_recorded,
);
