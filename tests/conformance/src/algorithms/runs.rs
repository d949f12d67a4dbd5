//! Scans in place, by key and over segments. Most use an operator that asserts that it gets
//! neighbours in order.

use warpsafe::{Error, Result, prelude::*};
use warpsafe_algorithms::prelude::*;

use super::{
    assert_same,
    inputs::{around_edges, lengths, random, tabulate},
};
use crate::Subject;

type Span = (u32, u32);

/// `START` may come only before a span, and only once.
const START: Span = (u32::MAX, u32::MAX);

#[device_fn]
fn join(a: Span, b: Span) -> Span {
    assert!(b.0 != START.0 && (a == START || a.1 == b.0), "not neighbours");
    (a.0, b.1)
}

fn spans<B: Backend>(device: &Device<B>, len: usize) -> impl View<Item = Span, Backend = B> {
    device.generate(len, op!(|i| (i as u32, i as u32 + 1)))
}

/// Offsets of empty, short and very long segments.
fn offsets(len: usize) -> Vec<usize> {
    let mut offsets = vec![0, 0];
    while offsets[offsets.len() - 1] < len {
        let bits = random(offsets.len());
        let step = if offsets.len() == 200 { len / 2 } else { [0, 1, 2, 5, 70][bits as usize % 5] };
        offsets.push((offsets[offsets.len() - 1] + step).min(len));
    }
    offsets.push(len);
    offsets
}

/// What an inclusive and an exclusive scan of [`spans`] give.
fn scanned(offsets: &[usize]) -> (Vec<Span>, Vec<Span>) {
    let places =
        offsets.windows(2).flat_map(|ends| (ends[0]..ends[1]).map(|i| (ends[0] as u32, i as u32)));
    places.map(|(start, i)| ((start, i + 1), if i == start { START } else { (START.0, i) })).unzip()
}

fn scans_in_place_and_into_views<B: Backend>(device: &Subject<B>) -> Result<()> {
    for len in lengths(device) {
        let (inclusive, exclusive) = scanned(&[0, len]);
        let mut values = spans(device, len).to_device_vec()?;
        values.inclusive_scan_in_place(op!(|a, b| join(a, b)))?;
        assert_same(&values.to_vec()?, &inclusive, "an inclusive scan in place");
        values.assign(spans(device, len))?;
        values.exclusive_scan_in_place(START, op!(join))?;
        assert_same(&values.to_vec()?, &exclusive, "an exclusive scan in place");
        spans(device, len).inclusive_scan_into(values.rev_mut(), op!(join))?;
        assert_same(&values.rev().to_vec()?, &inclusive, "a scan into a view");

        let (host, mut numbers) = tabulate(device, len, |i| random(i) as u16)?;
        numbers.inclusive_scan_in_place(Sum)?;
        assert_same(&numbers.adjacent_difference()?.to_vec()?, &host, "the differences");
    }
    Ok(())
}

fn runs_of_keys<B: Backend>(device: &Subject<B>) -> Result<()> {
    for len in lengths(device) {
        let mut offsets = offsets(len);
        offsets.dedup();
        let runs = || offsets.windows(2).zip([7u8, 3].into_iter().cycle());
        let keys = device
            .upload(&Vec::from_iter(runs().flat_map(|(ends, key)| vec![key; ends[1] - ends[0]])))?;
        let (inclusive, exclusive) = scanned(&offsets);
        assert_same(
            &keys.inclusive_scan_by_key(spans(device, len), op!(join))?.to_vec()?,
            &inclusive,
            "inclusive",
        );
        assert_same(
            &keys.exclusive_scan_by_key(spans(device, len), START, op!(join))?.to_vec()?,
            &exclusive,
            "exclusive",
        );

        let (firsts, totals) = keys.reduce_by_key(spans(device, len), op!(join))?;
        let expected =
            Vec::from_iter(runs().map(|(ends, key)| (key, (ends[0] as u32, ends[1] as u32))));
        assert_same(&firsts.zip(&totals).to_vec()?, &expected, "the totals");
        let expected = Vec::from_iter(runs().map(|(ends, _)| ends[1] - ends[0]));
        assert_same(&keys.run_lengths()?.1.to_vec()?, &expected, "the lengths");
    }
    Ok(())
}

fn segments_by_offsets<B: Backend>(device: &Subject<B>) -> Result<()> {
    // Few segments get a warp each, up to some length. So here are such lengths, and too many segments for that.
    let around = |longest: usize| {
        let lengths = [127, 128, 129, longest, 31, 32, 33].into_iter().chain([3; 9]);
        Vec::from_iter(
            [0].into_iter()
                .chain(lengths.scan(0, |end, len| Some(*end + len).inspect(|&it| *end = it))),
        )
    };
    let many = [vec![0; 5_000], offsets(5_000)].concat();
    for offsets in
        lengths(device).into_iter().map(offsets).chain([around(1024), around(1025), many])
    {
        let len = offsets[offsets.len() - 1];
        let there = device.upload(&Vec::from_iter(offsets.iter().map(|&offset| offset as i32)))?;
        let (segments, (inclusive, exclusive)) =
            (spans(device, len).segments(&there), scanned(&offsets));
        let totals = offsets
            .windows(2)
            .map(|ends| if ends[0] == ends[1] { START } else { (START.0, ends[1] as u32) });
        assert_same(
            &segments.reduce(START, op!(join))?.to_vec()?,
            &Vec::from_iter(totals),
            "the totals",
        );
        assert_same(&segments.inclusive_scan(op!(join))?.to_vec()?, &inclusive, "inclusive");
        assert_same(&segments.exclusive_scan(START, op!(join))?.to_vec()?, &exclusive, "exclusive");

        let (mut host, values) = tabulate(device, len, |i| random(i) as i8)?;
        offsets.windows(2).for_each(|ends| host[ends[0]..ends[1]].sort());
        assert_same(&values.segments(&there).sorted()?.to_vec()?, &host, "the sorted segments");
    }
    Ok(())
}

fn chunks_nest<B: Backend>(device: &Subject<B>) -> Result<()> {
    for len in lengths(device) {
        let (host, values) = tabulate(device, len, |i| random(i) % 1000)?;
        let sums =
            |chunk| Vec::from_iter(host.chunks(chunk).map(|chunk| chunk.iter().sum::<u64>()));
        for chunk in [1, 100, usize::MAX] {
            assert_same(&values.chunks(chunk).sum()?.to_vec()?, &sums(chunk), "the sums");
        }
        assert_same(
            &values.chunks(10).sum()?.chunks(10).sum()?.to_vec()?,
            &sums(100),
            "nested sums",
        );
    }
    Ok(())
}

fn segments_around_every_edge<B: Backend>(device: &Subject<B>) -> Result<()> {
    let longest = lengths(device).pop().unwrap();
    for chunk in
        around_edges::<Span>(device).into_iter().filter(|chunk| (1..longest / 3).contains(chunk))
    {
        for len in [3 * chunk, 2 * chunk + 1] {
            let totals =
                (0..len).step_by(chunk).map(|start| (START.0, len.min(start + chunk) as u32));
            let found = spans(device, len).chunks(chunk).reduce(START, op!(join))?;
            assert_same(&found.to_vec()?, &Vec::from_iter(totals), "the totals");
        }
    }
    Ok(())
}

/// More tiles than a warp has lanes, so that each lane combines several.
fn a_segment_across_many_tiles<B: Backend>(device: &Subject<B>) -> Result<()> {
    let len = 300_000;
    let offsets = device.upload(&[0, 7, len - 2, len])?;
    let found = spans(device, len as usize).segments(&offsets).reduce(START, op!(join))?;
    assert_eq!(found.to_vec()?, [7, len - 2, len].map(|end| (START.0, end)));
    Ok(())
}

fn halves_are_summed_in_f32_into_a_view<B: Backend>(device: &Subject<B>) -> Result<()> {
    let (ones, mut sums) = (device.constant(warpsafe::f16::ONE, 4099), device.zeros::<f32>(5)?);
    (&ones).chunks(4097).sum_into(sums.slice_mut(1..).step_by_mut(2))?;
    assert_eq!(sums.to_vec()?, [0.0, 4097.0, 0.0, 2.0, 0.0]);
    let refused = ones.chunks(4097).sum_into(&mut sums);
    assert!(matches!(refused, Err(Error::LengthMismatch { expected: 2, found: 5, .. })));
    Ok(())
}

fn group_totals(values: &[f32]) -> Vec<f32> {
    Vec::from_iter(values.chunks(16).map(|group| group.iter().sum::<f32>()))
}

/// The grouping that the docs promise.
fn scan_by_groups(values: &[f32]) -> Vec<f32> {
    let (mut results, mut part) = (values.to_vec(), 1);
    while part < values.len() {
        for group in results.chunks_mut(16 * part) {
            for at in part..group.len() {
                group[at] += group[at / part * part - 1];
            }
        }
        part *= 16;
    }
    results
}

fn reproducible_floats<B: Backend>(device: &Subject<B>) -> Result<()> {
    // Its tiles are nodes of 16^3 elements, so the last has several levels above them.
    let longest = if device.is_simulated() { 17 << 12 } else { 17 << 16 } + 4099;
    for len in lengths(device).into_iter().chain([16, 17, 256, 257, 4096, 4097, longest]) {
        let (host, values) = tabulate(device, len, |i| random(i) as i32 as f32 / 7.0)?;
        let mut totals = group_totals(&host);
        while totals.len() > 1 {
            totals = group_totals(&totals);
        }
        assert_eq!(values.reproducible().sum()?.to_bits(), totals.iter().sum::<f32>().to_bits());
        assert_same(
            &values.reproducible().inclusive_scan(Sum)?.to_vec()?,
            &scan_by_groups(&host),
            "inclusive",
        );
        let shifted = scan_by_groups(&[&[0.3], &host[..]].concat()[..len]);
        assert_same(
            &values.reproducible().exclusive_scan(0.3, Sum)?.to_vec()?,
            &shifted,
            "exclusive",
        );
    }
    let large = device.counting(1u64, 4500).map(op!(|i| [i; 20]));
    let sums =
        large.reproducible().inclusive_scan(op!(|a: [u64; 20], b: [u64; 20]| [a[0] + b[0]; 20]))?;
    assert!(
        sums.map(op!(|sum| sum[19]))
            .equal(device.counting(1, 4500).inclusive_scan(Sum)?.slice(..))?
    );
    Ok(())
}

/// An operator whose grouping cannot show takes a quicker way. Each of these is compared with itself and
/// one more instruction, which hides that.
fn reproducible_integers<B: Backend>(device: &Subject<B>) -> Result<()> {
    let ((_, values), zero) = (tabulate(device, 777, |i| random(i) as u32 | 1)?, 0u32);
    type Operator<'a> = &'a dyn Fn(Val<u32>, Val<u32>) -> Val<u32>;
    let operators: [Operator<'_>; 4] = [&|a, b| b * a, &|a, b| a - b, &|a, _| a + a, &|a, _| a + 3];
    for op in operators {
        let (values, hidden) = (values.reproducible(), |a, b| op(a, b) ^ zero);
        assert_eq!(values.reduce(5, op)?, values.reduce(5, hidden)?);
        assert!(values.exclusive_scan(5, op)?.equal(&values.exclusive_scan(5, hidden)?)?);
    }
    Ok(())
}

/// Of few segments, all offsets are checked at once. After so many `empty` ones, each is in the tile where it falls.
fn any_offset_may_be_bad<B: Backend>(device: &Device<B>, len: usize, empty: usize) -> Result<()> {
    let good = [vec![0; empty], offsets(len)].concat();
    let mut sums = device.zeros::<u32>(good.len() - 1)?;
    for round in 0..12 {
        let at = empty + 2 + random(round) as usize % (good.len() - empty - 3);
        let mut bad = good.clone();
        bad[at] = [len + 1, usize::MAX, good[at - 1].wrapping_sub(1)][round % 3];
        if round >= 6 {
            (at + 1..bad.len() - 1).for_each(|i| bad[i] = random(i) as usize % len);
        }
        let bad = device.upload(&bad)?;
        let segments = device.constant(1u32, len).segments(&bad);
        let (scanned, sorted) =
            (segments.inclusive_scan(Sum).map(drop), segments.sorted().map(drop));
        for refused in [segments.sum().map(drop), segments.sum_into(&mut sums), scanned, sorted] {
            let found =
                matches!(refused, Err(Error::InvalidOffset { position, .. }) if position == at);
            assert!(found, "offset {at} gave {refused:?}");
        }
    }
    assert_eq!(sums.max()?, Some(0));
    Ok(())
}

fn bad_offsets_are_refused<B: Backend>(device: &Subject<B>) -> Result<()> {
    let values = device.counting(0u32, 9);
    for (offsets, expected) in [
        (&[0, 5, 4, 9][..], (2, 4, 5, 9)),
        (&[1, 9], (0, 1, 0, 0)),
        (&[0, 8], (1, 8, 9, 9)),
        (&[0, 10, 9], (1, 10, 0, 9)),
        (&[0, -1, 9], (1, -1, 0, 9)),
    ] {
        let sorted = (&values).segments(&device.upload(offsets)?).sorted().map(drop);
        assert!(
            matches!(sorted, Err(Error::InvalidOffset { position, .. }) if position == expected.0)
        );
        match (&values).segments(&device.upload(offsets)?).sum() {
            Err(Error::InvalidOffset { position, offset, least, most }) => {
                assert_eq!((position, offset, least, most), expected);
            }
            other => panic!("{offsets:?} gave {other:?}"),
        }
    }
    for (len, empty) in [(2000, 0), (2000, 5_000), (lengths(device).pop().unwrap(), 5_000)] {
        any_offset_may_be_bad(device, len, empty)?;
    }
    for too_few in [&[][..], &[0]] {
        let refused = (&values).segments(&device.upload::<i32>(too_few)?).sum();
        assert!(matches!(refused, Err(Error::InvalidOption { .. })), "{refused:?}");
    }
    assert!(matches!(values.chunks(0).sum(), Err(Error::InvalidOption { .. })));
    Ok(())
}

topic!(algorithms::runs:
    scans_in_place_and_into_views, runs_of_keys, segments_by_offsets, chunks_nest,
    segments_around_every_edge, a_segment_across_many_tiles,
    halves_are_summed_in_f32_into_a_view, reproducible_floats,
    reproducible_integers, bad_offsets_are_refused,
);
