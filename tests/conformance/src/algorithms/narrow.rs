//! Bytes, which are counted by value, and narrow elements that become wide ones on the way.

use std::fmt::Debug;

use warpsafe::{Result, bf16, f16, prelude::*};
use warpsafe_algorithms::prelude::*;

use super::{
    assert_same,
    inputs::{random, tabulate},
    ranks::check_top,
    sorts::{check_keys, mixed},
};
use crate::Subject;

const LENGTHS: [usize; 4] = [255, 256, 3001, 66_003];

fn bytes_are_sorted<B: Backend>(device: &Subject<B>) -> Result<()> {
    let cases = (&LENGTHS[..], &[(0, false), (3, true)][..]);
    check_keys(device, cases, mixed::<i8>)?;
    check_keys(device, cases, |i| if i % 1000 == 7 { i as u8 } else { 200 })?;
    check_top(device, 3001, &[1, 257, 3000], mixed::<i8>)?;

    let (mut host, mut flags) = tabulate(device, 3001, |i| i % 3 == 0)?;
    flags.sort_descending()?;
    host.sort_by(|a, b| b.cmp(a));
    assert_same(&flags.to_vec()?, &host, "the sorted flags");
    Ok(())
}

fn bytes_fall_into_bins<B: Backend>(device: &Subject<B>) -> Result<()> {
    let edges = [-100i8, -3, -3, 0, 1, 127];
    for len in LENGTHS {
        let (host, bytes) = tabulate(device, len, mixed::<i8>)?;
        let between = |ends: &[f64]| {
            let count = |bin: &[f64]| {
                host.iter().filter(|&&x| (bin[0]..bin[1]).contains(&x.into())).count()
            };
            Vec::from_iter(ends.windows(2).map(count))
        };
        let by_edges = bytes.histogram_by_edges(&device.upload(&edges)?)?;
        assert_eq!(by_edges.to_vec()?, between(&edges.map(f64::from)));
        for (bins, start, width) in [(7, -20.0, 3.0), (600, -130.5, 0.5)] {
            let ends = Vec::from_iter((0..=bins).map(|bin| start + width * bin as f64));
            assert_eq!(bytes.histogram_even(bins, start..ends[bins])?.to_vec()?, between(&ends));
        }
        // The values that have no bin do not occur.
        let few = bytes.map(op!(|x: i8| x & 3)).histogram(4)?;
        let count = |bin| host.iter().filter(|&&x| x & 3 == bin).count();
        assert_eq!(few.to_vec()?, [0, 1, 2, 3].map(count));
    }
    Ok(())
}

/// With extremes throughout, a partial sum that stayed narrow would wrap.
fn sums_and_counts_widen<B: Backend>(device: &Subject<B>) -> Result<()> {
    macro_rules! check {
        ($($narrow:ident => $wide:ident),*) => {$(
            let makers: [fn(usize) -> $narrow; 3] = [mixed, |_| $narrow::MAX, |_| $narrow::MIN];
            for make in makers {
                let (host, values) = tabulate(device, 20_011, make)?;
                let (wide, sum) = (values.map(op!(|x| x as $wide)), |a: $wide, &x| a.wrapping_add(x as $wide));
                assert_eq!(wide.sum()?, host.iter().fold(0, sum));
                assert_eq!(wide.max()?, host.iter().map(|&x| x as $wide).max());
                assert_eq!(values.count(op!(|x| x > 1))?, host.iter().filter(|&&x| x > 1).count());
            }
        )*};
    }
    check!(u8 => u32, i8 => i64, u16 => u64, i16 => u32, i32 => i64, u32 => u64);
    Ok(())
}

fn a_scan_in_place_undoes_differences<B: Backend>(device: &Subject<B>) -> Result<()> {
    let (host, mut bytes) = tabulate(device, 20_011, |i| random(i) as u8)?;
    let differences = bytes.adjacent_difference()?;
    let expected =
        (0..host.len()).map(|i| host[i].wrapping_sub(i.checked_sub(1).map_or(0, |it| host[it])));
    assert_same(&differences.to_vec()?, &Vec::from_iter(expected), "the differences");
    bytes.assign(&differences)?;
    bytes.inclusive_scan_in_place(Sum)?;
    assert_same(&bytes.to_vec()?, &host, "the scan of the differences");
    Ok(())
}

/// A CPU takes these in groups of threads or with one alone, by the length and by what they compute.
fn narrow_elements_are_mapped<B: Backend>(device: &Subject<B>) -> Result<()> {
    macro_rules! check {
        ($make:expr, |$x:ident: $ty:ty| $result:expr) => {
            for len in [1001, 20_011] {
                let (host, values) = tabulate(device, len, $make)?;
                let found = values.map(op!(|$x: $ty| $result)).to_device_vec()?.to_vec()?;
                let expected = Vec::from_iter(host.into_iter().map(|$x: $ty| $result));
                assert_same(&found, &expected, stringify!($result));
            }
        };
    }
    check!(mixed, |x: u8| (x as f32 * 1.5 - 40.0) as u8);
    check!(mixed, |x: u8| if x >= 97 && x != 127 { x - 32 } else { x.saturating_add(40) });
    check!(mixed, |x: i8| x / 10 + x % 7);
    check!(mixed, |x: i16| x as i64 * 3);
    check!(mixed, |x: i16| ((x as i32 * 77 + 128) >> 4) as i16);
    check!(|i| (random(i) as u32).to_le_bytes(), |x: [u8; 4]| [x[2], !x[1], x[0] / 3, x[3]]);
    check!(|i| [i as f32, -2.0], |x: [f32; 2]| [x[1], x[0] * x[1]]);
    Ok(())
}

fn elements_of_any_size_are_reversed<B: Backend>(device: &Subject<B>) -> Result<()> {
    fn check<T: Element + PartialEq + Debug>(
        device: &Device<impl Backend>,
        make: fn(usize) -> T,
    ) -> Result<()> {
        for len in [0, 1, 2, 63, 64, 1001, 40_002] {
            let (mut host, mut values) = tabulate(device, len + 1, make)?;
            values.slice_mut(1..).reverse()?;
            host[1..].reverse();
            assert_same(&values.to_vec()?, &host, "the reversed elements");
        }
        Ok(())
    }
    check(device, mixed::<u8>)?;
    check(device, mixed::<i16>)?;
    check(device, |i| (i as u32, i as u8))
}

#[device_fn]
#[allow(dead_code, reason = "the host has no use for it")]
fn extremes<T: Number>(a: T, b: T) -> [T; 2] {
    [a.min(b), a.max(b)]
}

fn narrow_floats_have_extremes<B: Backend>(device: &Subject<B>) -> Result<()> {
    macro_rules! check {
        ($float:ident) => {
            let edges = [0.0, 6e-8, 1.0, 3.0, f32::INFINITY, f32::NAN].map($float::from_f32);
            let edges = edges.into_iter().flat_map(|x| [x, -x]);
            let pairs =
                Vec::from_iter(edges.clone().flat_map(|a| edges.clone().map(move |b| (a, b))));
            let found = device
                .upload(&pairs)?
                .map(op!(|(a, b): ($float, $float)| extremes(a, b)))
                .to_device_vec()?;
            for ((a, b), found) in pairs.into_iter().zip(found.to_vec()?) {
                let mut numbers = Vec::from_iter([a, b].into_iter().filter(|x| !x.is_nan()));
                numbers.sort_by($float::total_cmp);
                let bits = |x: Option<&$float>| x.filter(|x| !x.is_nan()).map(|x| x.to_bits());
                let expected = [numbers.first(), numbers.last()].map(bits);
                assert_eq!(found.each_ref().map(Some).map(bits), expected, "of {a} and {b}");
            }
        };
    }
    check!(f16);
    check!(bf16);
    Ok(())
}

topic!(algorithms::narrow:
    narrow_elements_are_mapped, elements_of_any_size_are_reversed, narrow_floats_have_extremes,
    bytes_are_sorted, bytes_fall_into_bins, sums_and_counts_widen,
    a_scan_in_place_undoes_differences,
);
