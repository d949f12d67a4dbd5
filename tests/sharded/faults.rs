//! What goes wrong on one rank is the same error on all, and they go on together.

use std::{fmt::Debug, sync::atomic::Ordering::Relaxed};

use warpsafe::{Error, Fault, FindingKind, Result, prelude::*};

use crate::{capped, random};

/// The error that a call has on `rank`.
#[track_caller]
pub(crate) fn cause(result: Result<impl Debug>, rank: usize) -> Error {
    match result {
        Err(Error::OnRank { rank: found, error }) if found == rank => *error,
        other => panic!("{other:?} is no error of rank {rank}"),
    }
}

#[track_caller]
fn assert_division(result: Result<impl Debug>, rank: usize) {
    let error = cause(result, rank);
    assert_eq!(error.findings()[0].fault, Some(Fault::DivisionByZero));
    assert!(error.findings()[0].sites[0].file.ends_with("faults.rs"));
}

pub(crate) fn all(ranks: &Ranks) {
    closures(ranks).unwrap();
    arguments(ranks).unwrap();
    disagreements(ranks).unwrap();
}

fn closures(ranks: &Ranks) -> Result<()> {
    let (last, is_last) = (ranks.size() - 1, ranks.rank() + 1 == ranks.size());
    let mut values = ranks.upload(&[7, 5, u32::from(!is_last), 3])?;
    let (before, faulty) = (values.to_vec()?, values.map(op!(|it| 8 / it)));
    assert_division((&faulty).sum(), last);
    assert_division((&faulty).to_sharded_vec(), last);
    assert_division((&faulty).inclusive_scan(Sum), last);
    assert_division((&faulty).unique(), last);
    assert_division((&faulty).reproducible().sum(), last);
    assert_division(ranks.together(|| faulty.local().to_device_vec()), last);
    assert_division(values.sort_on(op!(|it| 8 / it)), last);
    let panics = |it: Val<u32>| if is_last { panic!("on {last}") } else { it };
    let error = cause(values.map(panics).exclusive_scan(0, Sum), last);
    assert!(matches!(error, Error::Panicked { message } if message == format!("on {last}")));
    assert_eq!(values.to_vec()?, before);

    // The comparator faults on one pair of neighbours, which no shard has at first.
    let own = Vec::from_iter((0..999).map(|it| (it * ranks.size() + ranks.rank()) as u32));
    let mut values = ranks.upload(&own)?;
    assert_division(
        values.sort_by(op!(|a, b| 1 / (a.max(b) ^ 301 | a.min(b) ^ 300) < 2 && a < b)),
        0,
    );
    let mut after = values.to_vec()?;
    after.sort();
    assert!(after.into_iter().eq(0..values.len() as u32));
    Ok(())
}

fn arguments(ranks: &Ranks) -> Result<()> {
    let (last, is_last, len) =
        (ranks.size() - 1, ranks.rank() + 1 == ranks.size(), 2 * ranks.size());
    let (index, mut buckets) =
        (ranks.upload(&[1, if is_last { -4 } else { 0 }])?, ranks.zeros::<i32>(len)?);
    let error = cause(buckets.scatter_reduce(&index, &index, Reduction::Sum), last);
    assert!(
        matches!(error, Error::InvalidIndex { index: -4, position, .. } if position == [len - 1])
    );
    let error = cause(index.histogram(2), last);
    assert_eq!(error.findings()[0].kind, FindingKind::OutOfBounds);
    assert!(error.findings()[0].sites[0].file.ends_with("faults.rs"));

    assert!(matches!(cause(index.get(len), 0), Error::IndexOutOfBounds { .. }));
    assert!(matches!(cause(index.slice(..=len).sum(), 0), Error::RangeOutOfBounds { .. }));
    assert!(matches!(cause(index.step_by(0).sum(), 0), Error::InvalidOption { .. }));
    assert!(matches!(cause(index.gather_to(last + 1), 0), Error::InvalidOption { .. }));
    assert!(matches!(cause(ranks.together(|| index.sum()), 0), Error::InvalidOption { .. }));
    let error = cause(buckets.assign(index.slice(1..)), 0);
    assert!(matches!(error, Error::LengthMismatch { argument: "source", .. }));
    let other = if is_last { &warpsafe::default_device()? } else { ranks.device() };
    assert!(matches!(cause(ranks.join(other.zeros::<u8>(1)?), last), Error::DeviceMismatch { .. }));
    if last > 0 {
        let mut uneven = ranks.upload(&vec![1; if is_last { len } else { 0 }])?;
        let error = cause(buckets.sort_by_key(&mut uneven), 0);
        assert!(matches!(error, Error::ShardMismatch { rank: 0, expected: 2, found: 0 }));
    }
    assert_eq!(buckets.to_vec()?, vec![0; len]);
    Ok(())
}

fn disagreements(ranks: &Ranks) -> Result<()> {
    let (last, is_last) = (ranks.size() - 1, ranks.rank() + 1 == ranks.size());
    if last == 0 {
        return Ok(());
    }
    let (mut a, b) = (ranks.upload(&[3u32, 1])?, ranks.upload(&[4u32, 2])?);
    let refused = |result: Result<()>, words: [&str; 2]| match result {
        Err(Error::RanksDisagree { rank, found, expected }) if rank == last => {
            assert!(found.contains(words[0]) && expected.contains(words[1]), "{found}, {expected}");
        }
        other => panic!("{other:?}"),
    };
    refused(if is_last { a.sum().map(drop) } else { a.sort() }, ["sum", "sort"]);
    refused(if is_last { b.sum().map(drop) } else { a.fill(0) }, ["sum", "fill"]);
    refused(if is_last { &a } else { &b }.sum().map(drop), ["sum", "sum"]);
    refused(a.top_k(1 + usize::from(is_last)).map(drop), ["top_k(2)", "top_k(1)"]);
    refused(if is_last { a.reduce(0, Max) } else { a.reduce(0, Sum) }.map(drop), ["Max", "Sum"]);
    refused(ranks.zeros::<u8>(5 + usize::from(is_last)).map(drop), ["6", "5"]);
    refused(
        if is_last { ranks.upload(&[0u32]).map(drop) } else { ranks.upload(&[0f32]).map(drop) },
        ["u32", "f32"],
    );
    assert_eq!(a.to_vec()?, [3, 1].repeat(ranks.size()));
    Ok(())
}

/// The last rank has more and more room, so that each allocation of a call fails in turn.
pub(crate) fn memory() -> Result<()> {
    let (ranks, room) = capped::ranks();
    let (last, own) = (ranks.size() - 1, random(ranks.rank() as u64, 2000, |it| it % 2000));
    let (mut keys, index) = (ranks.upload(&own)?, ranks.upload(&own)?);
    let before = keys.to_vec()?;
    let sorted = |mut values: Vec<u32>| {
        values.sort();
        values
    };
    for is_sort in [true, false] {
        for bytes in (0..).map(|step: isize| 256 * step * step) {
            keys.assign(&index)?;
            ranks.device().trim();
            room.store(if ranks.rank() == last { bytes } else { 1 << 40 }, Relaxed);
            let result = if is_sort {
                keys.sort()
            } else {
                keys.scatter_reduce(&index, &index, Reduction::Sum)
            };
            room.store(1 << 40, Relaxed);
            if result.is_ok() {
                assert!(bytes > 0 || last == 0);
                break;
            }
            assert!(matches!(cause(result, last), Error::OutOfMemory { .. }));
            let after = keys.to_vec()?;
            assert!(if is_sort && bytes >= 8192 {
                sorted(after) == sorted(before.clone())
            } else {
                after == before
            });
        }
    }
    Ok(())
}

/// The last rank goes home early.
pub(crate) fn leaving(ranks: Ranks) {
    let (values, last) = (ranks.upload(&[1]).unwrap(), ranks.size() - 1);
    for _ in 0..if ranks.rank() == last { 0 } else { 2 } {
        assert!(matches!(values.sum(), Err(Error::RanksDisagree { rank, .. }) if rank == last));
    }
}

pub(crate) fn race(ranks: &Ranks) {
    #[kernel]
    fn mark(t: Thread, values: &mut [usize], places: usize) {
        values[t.index() % places] = t.index();
    }

    let (mut values, places) =
        (ranks.upload(&[0; 4]).unwrap(), if ranks.rank() == 1 { 2 } else { 4 });
    let launch = || mark(values.local_mut(), places).launch(ranks.device(), Grid::new(1, 4));
    let error = cause(ranks.together(launch), 1);
    assert_eq!(error.findings()[0].kind, FindingKind::GlobalRace);
    assert!(error.to_string().contains("values[t.index() % places]"), "{error}");
}
