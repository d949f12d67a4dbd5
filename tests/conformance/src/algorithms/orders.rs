//! Merge sort, merging, searching and sets.

use warpsafe::{Result, prelude::*};
use warpsafe_algorithms::prelude::*;

use super::{
    assert_same,
    inputs::{lengths, random, tabulate},
    sorts::{Key, assert_same_bits, mixed},
};
use crate::Subject;

fn sorted(len: usize, seed: usize) -> Vec<i16> {
    let mut values =
        Vec::from_iter((0..len).map(|i| (random(i + seed) % (len as u64 / 3 + 2)) as i16));
    values.sort();
    values
}

/// Enough for none to three passes after the tiles are sorted, in small tiles and in large ones.
fn short_lengths(device: &Subject<impl Backend>) -> Vec<usize> {
    let long = if device.is_simulated() { 31_003 } else { 1_000_003 };
    vec![0, 1, 2, 3, 8, 9, 33, 1024, 2048, 2305, 4999, 9000, long]
}

fn merge_sort_is_stable<B: Backend>(device: &Subject<B>) -> Result<()> {
    for len in short_lengths(device) {
        let (mut host, mut values) = tabulate(device, len, |i| (random(i) as u8 / 4, i as u32))?;
        let order = values.map(op!(|(key, _)| key)).argsort()?.to_vec()?;
        values.sort_by(op!(|a, b| a.0 < b.0))?;
        host.sort_by_key(|pair| pair.0);
        assert_same(&values.to_vec()?, &host, "the sorted pairs");
        assert_same(&order, &Vec::from_iter(host.iter().map(|pair| pair.1 as usize)), "the order");
    }
    Ok(())
}

fn a_comparator_that_lies_loses_nothing<B: Backend>(device: &Subject<B>) -> Result<()> {
    for (len, mask) in
        short_lengths(device).into_iter().flat_map(|len| [(len, 0u32), (len, 1 << 20)])
    {
        let mut values = device.counting(0u32, len).to_device_vec()?;
        values.sort_by(op!(|a, b| (a * 0x9e37_79b9 + b * 0x85eb_ca6b) & mask == 0))?;
        let mut found = values.to_vec()?;
        found.sort();
        assert_same(&found, &Vec::from_iter(0..len as u32), "the elements");
    }
    Ok(())
}

fn a_comparator_that_faults_changes_nothing<B: Backend>(device: &Subject<B>) -> Result<()> {
    let (host, mut values) = tabulate(device, 500, |i| 499 - i as u32)?;
    let error = values.sort_by(op!(|a, b| 1000 / a < 1000 / b)).unwrap_err();
    assert!(!error.findings().is_empty(), "{error}");
    assert_eq!(values.to_vec()?, host);
    Ok(())
}

/// The two values meet first in the pass that merges runs of `gap` or so.
fn a_comparator_that_fails_in_any_pass_loses_nothing<B: Backend>(
    device: &Subject<B>,
) -> Result<()> {
    let len = 40_000;
    for gap in [1_000, 5_000, 10_000, 20_000, 35_000] {
        // The two largest elements are always compared with each other.
        let (mut host, mut values) =
            tabulate(device, len, |i| if i % gap == 0 && i <= gap { 1 << 20 } else { i as u32 })?;
        let error = values.slice_mut(..len - 1).sort_by(op!(|a, b| {
            assert!(a != b);
            a < b
        }));
        assert!(!error.unwrap_err().findings().is_empty());
        let mut found = values.to_vec()?;
        found.sort();
        host.sort();
        assert_same(&found, &host, "the elements");
    }
    Ok(())
}

fn a_merge_of_unsorted_runs_loses_nothing<B: Backend>(device: &Subject<B>) -> Result<()> {
    for len in [100, 20_000] {
        let (mut host, values) = tabulate(device, len, |i| random(i) as u32)?;
        let mut found = values.slice(..len / 3).merge(values.slice(len / 3..))?.to_vec()?;
        found.sort();
        host.sort();
        assert_same(&found, &host, "the elements");
    }
    Ok(())
}

fn large_elements_are_merged<B: Backend>(device: &Subject<B>) -> Result<()> {
    let (mut host, mut values) = tabulate(device, 700, |i| [random(i); 64])?;
    values.sort_by(op!(|a, b| a[63] < b[63]))?;
    host.sort();
    assert_same(&values.to_vec()?, &host, "the sorted arrays");
    Ok(())
}

/// Each bound on the lengths suits another way to sort them.
fn segments_of_any_length_are_sorted<B: Backend>(device: &Subject<B>) -> Result<()> {
    for (len, longest) in [
        (1, 2),
        (700, 300),
        (3000, 2400),
        (3000, 4),
        (9000, 500),
        (40_000, 3000),
        (40_000, 11_000),
        (40_000, 30_000),
    ] {
        let mut offsets = vec![0, longest.min(len)];
        while let Some(&end) = offsets.last().filter(|&&end| end < len) {
            let length =
                [0, 1, longest, random(end) as usize % longest][random(offsets.len()) as usize % 4];
            offsets.push(len.min(end + length));
        }
        let (mut host, values) = tabulate(device, len, mixed::<f32>)?;
        offsets.windows(2).for_each(|ends| host[ends[0]..ends[1]].sort_by(Key::order));
        let found = values.segments(&device.upload(&offsets)?).sorted()?.to_vec()?;
        assert_same_bits(&found, &host, "the sorted segments");
    }
    Ok(())
}

/// These get the same number of pieces each.
fn segments_of_like_lengths_are_sorted<B: Backend>(device: &Subject<B>) -> Result<()> {
    for longest in [16, 100, 480, 2000] {
        let lengths = (0..40).map(|i| if i == 7 { 0 } else { longest - random(i) as usize % 3 });
        let offsets = lengths
            .fold(vec![0], |all, length| [&all[..], &[all[all.len() - 1] + length]].concat());
        let (mut host, values) = tabulate(device, offsets[40], mixed::<i64>)?;
        offsets.windows(2).for_each(|ends| host[ends[0]..ends[1]].sort());
        let found = values.segments(&device.upload(&offsets)?).sorted()?.to_vec()?;
        assert_same(&found, &host, &format!("segments of about {longest}"));
    }
    Ok(())
}

/// A network that sorts all sequences of two values sorts everything.
fn short_segments_of_two_values_are_sorted<B: Backend>(device: &Subject<B>) -> Result<()> {
    for length in if device.is_simulated() { 4..=7 } else { 1..=16 } {
        let key = |i: usize| [7, u32::MAX][(i / length) >> (i % length) & 1];
        let (mut host, values) = tabulate(device, length << length, key)?;
        host.chunks_mut(length).for_each(<[u32]>::sort);
        let found = values.chunks(length).sorted()?.to_vec()?;
        assert_same(&found, &host, &format!("segments of {length}"));
    }
    Ok(())
}

fn merges_searches_and_sets<B: Backend>(device: &Subject<B>) -> Result<()> {
    let longest = lengths(device).pop().unwrap() / 2;
    for (left, right) in [(0, 0), (0, 5), (5, 0), (1, 1), (40, 1000), (longest, longest / 3)] {
        let (a, b) = (sorted(left, 0), sorted(right, left));
        let (first, second) = (device.upload(&a)?, device.upload(&b)?);
        let bounds = |after| {
            Vec::from_iter(b.iter().map(|x| a.partition_point(|y| y < x || (after && y == x))))
        };
        assert_same(&first.lower_bound(&second)?.to_vec()?, &bounds(false), "the lower bounds");
        assert_same(&first.upper_bound(&second)?.to_vec()?, &bounds(true), "the upper bounds");

        let mut tagged =
            Vec::from_iter(a.iter().map(|&x| (x, true)).chain(b.iter().map(|&x| (x, false))));
        tagged.sort_by_key(|pair| pair.0);
        let [mine, theirs] = [(&first, true), (&second, false)]
            .map(|(it, tag)| it.zip(device.constant(tag, it.len())));
        assert_same(&mine.merge_by(theirs, op!(|a, b| a.0 < b.0))?.to_vec()?, &tagged, "the merge");

        let set = |copies: fn(usize, usize) -> usize| {
            Vec::from_iter(tagged.chunk_by(|x, y| x.0 == y.0).flat_map(|equals| {
                let mine = equals.iter().filter(|pair| pair.1).count();
                vec![equals[0].0; copies(mine, equals.len() - mine)]
            }))
        };
        assert_same(&first.union(&second)?.to_vec()?, &set(usize::max), "the union");
        assert_same(&first.intersection(&second)?.to_vec()?, &set(usize::min), "the intersection");
        assert_same(
            &first.difference(&second)?.to_vec()?,
            &set(usize::saturating_sub),
            "the difference",
        );
        assert_same(
            &first.symmetric_difference(&second)?.to_vec()?,
            &set(usize::abs_diff),
            "the symmetric difference",
        );
    }
    // Unsorted input gives some result, and no fault.
    let (_, unsorted) = tabulate(device, 3000, |i| random(i) as i16)?;
    assert!(unsorted.union(unsorted.rev())?.to_vec()?.len() <= 6000);
    assert!(unsorted.difference(unsorted.rev())?.to_vec()?.len() <= 3000);
    Ok(())
}

topic!(algorithms::orders:
    merge_sort_is_stable, a_comparator_that_lies_loses_nothing, a_comparator_that_faults_changes_nothing,
    a_comparator_that_fails_in_any_pass_loses_nothing, a_merge_of_unsorted_runs_loses_nothing,
    large_elements_are_merged, segments_of_like_lengths_are_sorted, short_segments_of_two_values_are_sorted,
    segments_of_any_length_are_sorted, merges_searches_and_sets,
);
