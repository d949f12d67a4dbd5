//! The algorithms whose blocks wait for each other. A simulator runs these under many schedules.
//!
//! It keeps the output of one schedule only, so the scan's operator does its own checking.

use warpsafe::{Result, prelude::*};
use warpsafe_algorithms::prelude::*;

use super::{
    failures::{assert_fault, is_gap},
    folds,
    inputs::{several_tiles, tabulate},
    operators::{Interval, join, unit},
    sorts::{check_keys, check_pairs, mixed},
};
use crate::Subject;

fn scans<B: Backend>(subject: &Subject<B>) -> Result<()> {
    let lengths = [2 * several_tiles::<Interval>(subject)];
    folds::check(subject, (&lengths, &[0]), unit, op!(|a, b| join(a, b)), join)
}

fn a_sort<B: Backend>(subject: &Subject<B>) -> Result<()> {
    let lengths = [2 * several_tiles::<(u16, u32)>(subject)];
    check_pairs(subject, (&lengths, &[(0, false)]), mixed::<u16>, |i| i as u32)
}

/// A sort corrects a tile whose lanes took their ranks out of order. Here rows share few digits, one
/// of which is ranked by ballots.
fn a_sort_of_crowded_digits<B: Backend>(subject: &Subject<B>) -> Result<()> {
    let (cases, key) = ((&[9003][..], &[(0, false)][..]), |i| mixed::<u16>(i) & 0x010f | 0xfe00);
    check_keys(subject, cases, key)?;
    check_pairs(subject, cases, key, |i| i as u32)
}

fn a_partition_and_segments<B: Backend>(subject: &Subject<B>) -> Result<()> {
    let (host, values) = tabulate(subject, several_tiles::<u32>(subject), |i| i as u32)?;
    let (thirds, rest): (Vec<u32>, Vec<u32>) = host.iter().partition(|x| x.is_multiple_of(3));
    let (accepted, others) = values.partition(op!(|x| x % 3 == 0))?;
    assert!(accepted.to_vec()? == thirds && others.to_vec()? == rest);
    let largest = Vec::from_iter(host.chunks(9999).map(|chunk| chunk[chunk.len() - 1]));
    assert_eq!(values.chunks(9999).reduce(0, Max)?.to_vec()?, largest);
    Ok(())
}

fn sets_and_selections_in_place<B: Backend>(subject: &Subject<B>) -> Result<()> {
    let len = several_tiles::<u32>(subject).max(30_077);
    let mut values =
        subject.counting(0u32, len).map(|i| (i + 1).max(20_000) / 2).to_device_vec()?;
    let (count, expected) = (values.unique_in_place()?, subject.counting(10_000, len / 2 - 9999));
    assert!(values.slice(..count).equal(&expected)?);
    let evens = subject.counting(5000u32, len / 4).map(|i| i * 2);
    assert_eq!((&expected).intersection(evens)?.len(), count.div_ceil(2));
    Ok(())
}

fn waiting_tiles_end_after_a_fault<B: Backend>(subject: &Subject<B>) -> Result<()> {
    let len = several_tiles::<Interval>(subject);
    for gap in [1, len / 3] {
        let (_, values) = tabulate(subject, len, |i| unit(i + usize::from(i >= gap)))?;
        let scanned = values.inclusive_scan(op!(|a, b| join(a, b)));
        assert_fault(subject, scanned.and_then(|it| it.get(0)), is_gap)?;
    }
    Ok(())
}

topic!(algorithms::look_back:
    scans, a_sort, a_sort_of_crowded_digits, a_partition_and_segments,
    sets_and_selections_in_place, waiting_tiles_end_after_a_fault,
);
