//! Lazy views to read and to write, and the algorithms that overwrite.

use warpsafe::{Error, Fault, Result, prelude::*};
use warpsafe_algorithms::prelude::*;

use super::{
    assert_same,
    inputs::{lengths, random, tabulate},
};
use crate::Subject;

/// A permutation of `0..len`.
fn shuffled(len: usize) -> Vec<u32> {
    let mut order = Vec::from_iter(0..len as u32);
    order.sort_by_key(|&i| random(i as usize));
    order
}

fn views_compose<B: Backend>(device: &Subject<B>) -> Result<()> {
    for len in lengths(device) {
        let (host, values) = tabulate(device, len, |i| random(i) as i16)?;
        let (order, from) = (shuffled(len), len / 3);
        let indices = device.upload(&order)?;
        let allocations = device.usage().allocations;
        let view = values.gather(&indices).rev().enumerate().slice(from..).step_by(3);
        let view = view.map(op!(|(i, x)| (x, i as u8)));
        assert_eq!(device.usage().allocations, allocations);
        let expected =
            order.iter().map(|&i| host[i as usize]).rev().enumerate().skip(from).step_by(3);
        assert_same(
            &view.to_vec()?,
            &Vec::from_iter(expected.map(|(i, x)| (x, i as u8))),
            "the view",
        );

        let made = device.counting(250u8, len).zip(device.constant((1.5, true), len)).to_vec()?;
        assert_same(
            &made,
            &Vec::from_iter((0..len).map(|i| ((250 + i) as u8, (1.5, true)))),
            "made",
        );
    }
    assert_eq!(device.counting(0, 5).step_by(usize::MAX).to_vec()?, [0]);
    assert_eq!(device.counting(0usize, usize::MAX).rev().slice(..1).to_vec()?, [usize::MAX - 1]);
    Ok(())
}

fn random_numbers_are_the_same_everywhere<B: Backend>(device: &Subject<B>) -> Result<()> {
    // Seed 0 is SplitMix64's own sequence.
    assert_same(
        &device.random::<u64>(0, 1000).to_vec()?,
        &Vec::from_iter((0..1000).map(random)),
        "seed 0",
    );
    let expected = Vec::from_iter((0..1000).map(|i| (random(i) >> 40) as f32 / 16_777_216.0));
    assert_same(&device.random::<f32>(0, 1000).to_vec()?, &expected, "floats");
    let [a, b] = [1, 2].map(|seed| device.random::<u64>(seed, 1000).to_vec().unwrap());
    assert!(a.iter().all(|number| !b.contains(number)));
    Ok(())
}

fn views_are_written<B: Backend>(device: &Subject<B>) -> Result<()> {
    for len in lengths(device) {
        let (mut host, mut values) = tabulate(device, len, |i| random(i) as u32 % 9)?;
        let (mut other_host, mut other) = tabulate(device, len, |i| i as u8)?;
        let (part, order) = (len / 5..len - len / 4, shuffled(len));

        values.slice_mut(part.clone()).update(|x| x * 2 + 1)?;
        host[part.clone()].iter_mut().for_each(|x| *x = *x * 2 + 1);
        values.replace(3, 77)?;
        host.iter_mut().filter(|x| **x == 3).for_each(|x| *x = 77);
        values.rev_mut().step_by_mut(7).sequence(1000)?;
        host.iter_mut().rev().step_by(7).zip(1000..).for_each(|(x, n)| *x = n);
        values.slice_mut(part.clone()).step_by_mut(5).fill(42)?;
        host[part.clone()].iter_mut().step_by(5).for_each(|x| *x = 42);
        values.slice_mut(part.clone()).reverse()?;
        host[part].reverse();
        values.zip_mut(&mut other).update(op!(|(a, b)| (a + b as u32, a as u8)))?;
        host.iter_mut()
            .zip(&mut other_host)
            .for_each(|(a, b)| (*a, *b) = (*a + *b as u32, *a as u8));
        assert_same(&values.to_vec()?, &host, "the values");
        assert_same(&other.to_vec()?, &other_host, "the others");

        let mut scattered = device.zeros::<u32>(len)?;
        scattered.scatter(&device.upload(&order)?, &values)?;
        let found = scattered.to_vec()?;
        assert_same(
            &Vec::from_iter(order.iter().map(|&i| found[i as usize])),
            &host,
            "the scatter",
        );

        values.rev_mut().step_by_mut(2).sort()?;
        let mut picked = Vec::from_iter(host.iter().rev().step_by(2).copied());
        picked.sort();
        host.iter_mut().rev().step_by(2).zip(picked).for_each(|(x, sorted)| *x = sorted);
        assert_same(&values.to_vec()?, &host, "a sorted view");
    }
    Ok(())
}

fn ranges_are_copied<B: Backend>(device: &Subject<B>) -> Result<()> {
    let (host, values) = tabulate(device, 5000, random)?;
    for count in [0, 1, 300] {
        let (lengths, lengths_there) =
            tabulate(device, count, |i| [0, 1, 3000, 0, 17][i * i % 5] as u16)?;
        let (starts, starts_there) = tabulate(device, count, |i| random(i) as i32 & 1023)?;
        let ranges = starts
            .iter()
            .zip(lengths)
            .flat_map(|(&start, len)| &host[start as usize..][..len as usize]);
        let found = values.gather_ranges(&starts_there, &lengths_there)?.to_vec()?;
        assert_same(&found, &Vec::from_iter(ranges.copied()), "the ranges");
    }
    let refused = values.gather_ranges(&device.upload(&[0, 4990])?, device.constant(11, 2));
    assert!(matches!(refused, Err(Error::RangeOutOfBounds { start: 4990, end: 5001, len: 5000 })));
    Ok(())
}

fn bad_views_are_refused_and_change_nothing<B: Backend>(device: &Subject<B>) -> Result<()> {
    let (host, mut values) = tabulate(device, 10, |i| i as u32)?;
    let (short, indices) = (device.counting(0u32, 9), device.upload(&[3u64, 1 << 32, 10])?);
    let is_short = |error| matches!(error, Error::LengthMismatch { expected: 10, found: 9, .. });
    assert!(is_short(values.zip(&short).to_vec().unwrap_err()));
    assert!(is_short(values.assign(&short).unwrap_err()));
    assert!(is_short(values.select(device.constant(true, 9)).unwrap_err()));
    assert!(is_short(values.reduce_by_key(&short, Sum).unwrap_err()));
    assert!(matches!(values.step_by(0).sum(), Err(Error::InvalidOption { .. })));
    let outside = values.slice(4..11).enumerate().rev().to_vec();
    assert!(matches!(outside, Err(Error::RangeOutOfBounds { start: 4, end: 11, len: 10 })));
    let outside = values.scatter(&indices, device.constant(7, 3));
    assert!(matches!(outside, Err(Error::IndexOutOfBounds { index: 0x1_0000_0000, len: 10 })));
    let foreign = device.another().zeros::<u32>(10)?;
    assert!(matches!(values.assign(&foreign), Err(Error::DeviceMismatch { .. })));

    let (error, line) = (values.gather(indices.slice(2..)).sum().unwrap_err(), line!());
    assert!(
        matches!(error.findings()[0].fault, Some(Fault::IndexOutOfBounds { index: 10, len: 10 })),
        "{error}"
    );
    assert_eq!(error.findings()[0].sites[0].line, line);
    device.synchronize()?;
    assert_eq!(values.to_vec()?, host);
    Ok(())
}

/// The first of two bad indices is reported, whether one block checks them or several do.
fn a_scatter_writes_all_or_nothing<B: Backend>(device: &Subject<B>) -> Result<()> {
    for len in [1, 1024, 1025, 20_011] {
        let (mut order, mut values) = (shuffled(len), device.zeros::<u32>(len)?);
        values.scatter(&device.upload(&order)?, &device.upload(&order)?)?;
        order[len - 1] = u32::MAX;
        order[len / 2] = len as u32;
        let refused = values.scatter(&device.upload(&order)?, device.constant(7, len));
        assert!(matches!(refused, Err(Error::IndexOutOfBounds { index, .. }) if index == len));
        assert_same(&values.to_vec()?, &Vec::from_iter(0..len as u32), "the values");
    }
    Ok(())
}

fn a_negative_index_is_shown_with_its_sign<B: Backend>(device: &Subject<B>) -> Result<()> {
    let (mut values, indices) = (device.zeros::<u32>(10)?, device.upload(&[3i8, -2])?);
    for error in [
        values.scatter(&indices, device.constant(7, 2)).unwrap_err(),
        values.gather(&indices).to_vec().unwrap_err(),
    ] {
        let expected = "index -2 (18446744073709551614 as usize) is outside 0..10";
        assert!(error.to_string().contains(expected), "{error}");
    }
    device.synchronize()
}

#[kernel]
fn push_multiples(t: Thread, step: usize, push: impl Fn((u32, bool))) {
    let mut next = t.global_index();
    while next.is_multiple_of(step) && next > 0 {
        next /= step;
        push((t.global_index() as u32, next == 1));
    }
}

fn pushes_are_kept_or_counted<B: Backend>(device: &Subject<B>) -> Result<()> {
    let mut expected = Vec::new();
    for thread in 1..1000u32 {
        let powers =
            (1..7).map(|power| 3u32.pow(power)).filter(|&power| thread.is_multiple_of(power));
        expected.extend(powers.map(|power| (thread, thread == power)));
    }
    let (mut list, grid) = (AppendVec::with_capacity(device, 100)?, Grid::new(10, 100));
    push_multiples(3, list.pusher()).launch(device, grid)?;
    let Err(Error::CapacityExceeded { needed, capacity: 100 }) = list.view() else {
        panic!("no overflow")
    };
    assert_eq!(needed, expected.len());

    list.clear()?;
    list.reserve_total(needed)?;
    push_multiples(3, list.pusher()).launch(device, grid)?;
    list.reserve_total(needed + 2)?;
    device.constant((0, true), 2).for_each(list.pusher())?;
    expected.extend([(0, true); 2]);
    let mut found = list.view()?.to_vec()?;
    found.sort();
    expected.sort();
    assert_same(&found, &expected, "the list");
    Ok(())
}

topic!(algorithms::lazy:
    views_compose, random_numbers_are_the_same_everywhere, views_are_written, ranges_are_copied,
    bad_views_are_refused_and_change_nothing, a_negative_index_is_shown_with_its_sign,
    pushes_are_kept_or_counted, a_scatter_writes_all_or_nothing,
);
