//! Bytes, which are counted by value, and narrow elements that become wide ones on the way.

use warpsafe::{Result, prelude::*};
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

topic!(algorithms::narrow:
    bytes_are_sorted, bytes_fall_into_bins, sums_and_counts_widen,
    a_scan_in_place_undoes_differences,
);
