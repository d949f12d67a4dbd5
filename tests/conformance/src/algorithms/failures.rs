//! Faults inside an algorithm, and arguments that it refuses.

use std::fmt::Debug;

use warpsafe::{Error, Fault, Result, prelude::*};
use warpsafe_algorithms::{prelude::*, tile_sizes};

use super::{
    inputs::{several_tiles, tabulate},
    operators::{Interval, join, unit},
};
use crate::Subject;

/// Checks that a call failed with this fault alone, in this suite's code, and that the device works.
#[track_caller]
pub(super) fn assert_fault<B: Backend>(
    subject: &Subject<B>,
    result: Result<impl Debug>,
    expected: impl Fn(&Fault) -> bool,
) -> Result<()> {
    let Err(error) = result else { panic!("the fault was not reported") };
    assert!(!error.findings().is_empty(), "{error}");
    for finding in error.findings() {
        assert!(finding.fault.as_ref().is_some_and(&expected), "{error}");
        assert!(finding.sites[0].file.contains("conformance"), "{error}");
    }
    subject.synchronize()?;
    assert_eq!(subject.upload(&[1, 2, 3])?.inclusive_scan(Sum)?.to_vec()?, [1, 3, 6]);
    subject.synchronize()
}

pub(super) fn is_gap(fault: &Fault) -> bool {
    matches!(fault, Fault::Assertion { message } if message.contains("not neighbours"))
}

fn a_closure_that_faults<B: Backend>(subject: &Subject<B>) -> Result<()> {
    let len = several_tiles::<u32>(subject);
    let (_, values) = tabulate(subject, len, |i| i as u32)?;
    let is_division = |fault: &Fault| *fault == Fault::DivisionByZero;
    for bad in [0, len as u32 / 2, len as u32 - 1] {
        let view = values.map(|x| x / (x ^ bad));
        assert_fault(subject, (&view).sum(), is_division)?;
        assert_fault(subject, (&view).to_vec().map(drop), is_division)?;
        assert_fault(subject, view.inclusive_scan(Sum).and_then(|it| it.get(0)), is_division)?;
        let kept = values.filter(op!(|x| x / (x ^ bad) > 0));
        assert_fault(subject, kept.and_then(|it| it.get(0)), is_division)?;
    }
    assert_eq!(values.reduce(0, Max)?, len as u32 - 1);
    Ok(())
}

/// A gap at each edge faults at each level: in a thread, a warp, a block, and between tiles.
fn an_operator_that_faults<B: Backend>(subject: &Subject<B>) -> Result<()> {
    let op = op!(|a, b| join(a, b));
    for gap in tile_sizes(subject, size_of::<Interval>()) {
        let (_, values) = tabulate(subject, 2 * gap + 2, |i| unit(1 + i + usize::from(i >= gap)))?;
        assert_fault(subject, values.reduce(unit(0), &op), is_gap)?;
        assert_fault(subject, values.inclusive_scan(&op).and_then(|it| it.get(0)), is_gap)?;
        let scanned = values.exclusive_scan(unit(0), &op);
        assert_fault(subject, scanned.and_then(|it| it.get(0)), is_gap)?;
    }
    Ok(())
}

fn a_sort_of_spoiled_keys_gives_their_fault<B: Backend>(subject: &Subject<B>) -> Result<()> {
    let (_, values) = tabulate(subject, several_tiles::<u32>(subject), |i| i as u32)?;
    let first = values.map(|x| x / (x ^ 1000)).to_device_vec().and_then(|mut keys| {
        keys.sort()?;
        keys.get(0)
    });
    assert_fault(subject, first, |fault| *fault == Fault::DivisionByZero)?;
    let mut keys = subject.zeros::<u32>(values.len())?;
    let spoiled = keys.assign(values.map(|x| x / (x ^ 1000)));
    let sorted = keys.sort_by(op!(|a, b| a < b));
    assert!(sorted.is_err() && keys.get(0).is_err());
    assert_fault(subject, spoiled.and(sorted), |fault| *fault == Fault::DivisionByZero)
}

/// Keys of one byte take one pass, so their result has to be moved back.
fn a_sort_of_spoiled_keys_leaves_the_values<B: Backend>(subject: &Subject<B>) -> Result<()> {
    let (before, mut values) = tabulate(subject, several_tiles::<u32>(subject), |i| i as u32)?;
    let mut keys = subject.zeros::<u8>(before.len())?;
    let spoiled = keys.assign((&values).map(|x| (x / (x ^ 1000)).cast::<u8>()));
    let sorted = keys.sort_by_key(&mut values).and_then(|()| keys.get(0));
    assert!(sorted.is_err());
    assert_fault(subject, spoiled.and(sorted), |fault| *fault == Fault::DivisionByZero)?;
    values.clear_fault();
    assert!(values.to_vec()? == before);
    Ok(())
}

fn a_fill_of_all_ends_a_fault<B: Backend>(subject: &Subject<B>) -> Result<()> {
    for value in [0, 7] {
        let mut spoiled = subject.zeros::<u32>(9)?;
        let written = spoiled.assign(subject.counting(0, 9).map(|x| x / (x ^ 4)));
        assert_fault(subject, written.and(spoiled.get(0)), |it| *it == Fault::DivisionByZero)?;
        _ = ViewMut::fill(&mut spoiled.slice_mut(1..), value);
        assert!(spoiled.get(1).is_err());
        ViewMut::fill(&mut spoiled, value)?;
        assert_eq!(spoiled.to_vec()?, [value; 9]);
    }
    Ok(())
}

fn mismatches_change_nothing<B: Backend>(subject: &Subject<B>) -> Result<()> {
    let (mut keys, mut short) = (subject.upload(&[3, 1, 2])?, subject.upload(&[7u8, 8])?);
    let mut foreign = subject.another().upload(&[7u8, 8, 9])?;
    let mut wide = subject.another().upload(&[[7u64; 3], [8; 3], [9; 3]])?;

    let error = keys.sort_by_key(&mut short).unwrap_err();
    assert!(matches!(error, Error::LengthMismatch { expected: 3, found: 2, .. }), "{error}");
    for error in [
        keys.sort_by_key(&mut foreign).unwrap_err(),
        keys.sort_by_key_descending(&mut wide).unwrap_err(),
        keys.map(op!(|i| foreign[i as usize % 3])).sum().unwrap_err(),
    ] {
        assert!(matches!(error, Error::DeviceMismatch { .. }), "{error}");
    }
    assert_eq!(keys.to_vec()?, [3, 1, 2]);
    assert_eq!((short.to_vec()?, foreign.to_vec()?), (vec![7, 8], vec![7, 8, 9]));
    assert_eq!(wide.to_vec()?, [[7; 3], [8; 3], [9; 3]]);
    subject.synchronize()
}

fn ranges_out_of_bounds_change_nothing<B: Backend>(subject: &Subject<B>) -> Result<()> {
    let (mut keys, mut values) = (subject.upload(&[3, 1, 2])?, subject.upload(&[7, 8, 9])?);
    for error in [
        keys.slice(1..4).sum().unwrap_err(),
        keys.slice(1..4).map(|x| x + 1).slice(..0).to_vec().unwrap_err(),
        keys.map(|x| x + 1).slice(1..4).inclusive_scan(Sum).unwrap_err(),
        keys.slice(1..4).exclusive_scan(0, Sum).unwrap_err(),
        keys.slice(1..4).filter(op!(|x| x > 0)).unwrap_err(),
        keys.slice_mut(1..4).sort().unwrap_err(),
        keys.sort_by_key(values.slice_mut(1..4)).unwrap_err(),
    ] {
        assert!(matches!(error, Error::RangeOutOfBounds { start: 1, end: 4, len: 3 }), "{error}");
    }
    assert_eq!((keys.to_vec()?, values.to_vec()?), (vec![3, 1, 2], vec![7, 8, 9]));
    subject.synchronize()
}

/// On a GPU the later kernels still run, on whatever the pool's memory held, and a fault stops only
/// its own thread.
fn faulty_offsets_write_nothing_beyond_the_output<B: Backend>(subject: &Subject<B>) -> Result<()> {
    let (count, values) = (5, subject.zeros::<u32>(several_tiles::<u32>(subject))?);
    let offsets = subject.generate(count + 1, op!(|i| 1 - 1 / (i / count)));
    let mut out = subject.upload(&[7; 6])?;
    let stale = |_| subject.upload(&[0, count].repeat(16));
    drop((0..8).map(stale).collect::<Result<Vec<_>>>()?);
    let summed = values.segments(offsets).sum_into(out.slice_mut(..count));
    assert!(matches!(summed, Err(Error::Kernel(_))), "{summed:?}");
    _ = subject.synchronize();
    out.clear_fault();
    assert_eq!(out.get(count)?, 7);
    Ok(())
}

fn edges_or_offsets_with_a_fault_report_it_once<B: Backend>(subject: &Subject<B>) -> Result<()> {
    let (values, rising) = (subject.zeros::<u32>(9)?, subject.upload(&[0u32, 4, 9])?);
    let faulty = rising.gather(subject.generate(3, |i| i * 2));
    for result in [
        values.histogram_by_edges(&faulty).map(drop),
        values.segments(&faulty).inclusive_scan(Sum).map(drop),
    ] {
        assert!(matches!(result, Err(Error::Kernel(_))), "{result:?}");
    }
    let at_most_five = op!(|a: u32, b: u32| {
        assert!(a + b <= 5);
        a + b
    });
    let offsets = subject.upload(&[0u32, 10, 9])?;
    let scanned = subject.constant(1u32, 9).segments(&offsets).inclusive_scan(at_most_five);
    assert!(matches!(scanned, Err(Error::InvalidOffset { position: 1, .. })), "{scanned:?}");
    subject.synchronize()
}

topic!(algorithms::failures:
    edges_or_offsets_with_a_fault_report_it_once,
    a_closure_that_faults,
    an_operator_that_faults,
    a_sort_of_spoiled_keys_gives_their_fault,
    a_sort_of_spoiled_keys_leaves_the_values,
    faulty_offsets_write_nothing_beyond_the_output,
    mismatches_change_nothing, a_fill_of_all_ends_a_fault,
    ranges_out_of_bounds_change_nothing,
);
