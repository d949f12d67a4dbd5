//! The reductions that answer a question, and the selections.

use warpsafe::{Error, Result, prelude::*};
use warpsafe_algorithms::prelude::*;

use super::{
    assert_same,
    inputs::{lengths, random, tabulate},
};
use crate::Subject;

fn questions<B: Backend>(device: &Subject<B>) -> Result<()> {
    for len in lengths(device) {
        // All negative and full of ties, so that neither a zero nor a later extreme can win.
        let (host, values) = tabulate(device, len, |i| -1 - (random(i) % 100) as i8)?;
        let (min, max) = (host.iter().copied().min(), host.iter().copied().max());
        let first = |wanted| host.iter().position(|&x| Some(x) == wanted);
        assert_eq!((values.min()?, values.max()?, values.minmax()?), (min, max, min.zip(max)));
        assert_eq!((values.argmin()?, values.argmax()?), (first(min), first(max)));
        assert_eq!(values.sum_as::<i64>()?, host.iter().map(|&x| x as i64).sum());
        assert_eq!(
            values.map(|x| x | 1).product()?,
            host.iter().fold(1i8, |a, x| a.wrapping_mul(x | 1))
        );
        let dot = host
            .iter()
            .zip(host.iter().rev())
            .fold(0i8, |sum, (a, b)| sum.wrapping_add(a.wrapping_mul(*b)));
        assert_eq!(values.dot(values.rev())?, dot);
        for limit in [-101, -100, -50, 0] {
            let (test, there) = (|x: &i8| *x <= limit, op!(|x| x <= limit));
            assert_eq!(values.count(there)?, host.iter().copied().filter(test).count());
            assert_eq!(
                (values.any(there)?, values.all(there)?),
                (host.iter().any(test), host.iter().all(test))
            );
            assert_eq!(values.position(there)?, host.iter().position(test));
            assert_eq!(values.find(there)?, host.iter().copied().find(test));
        }

        let mut rising = device.generate(len, |i| i / 2).to_device_vec()?;
        let same = rising.clone();
        assert!(rising.is_sorted()? && rising.equal(&same)?);
        if len > 2 {
            rising.set(len - 2, len)?;
            assert!(!rising.is_sorted()? && !rising.equal(&same)? && !same.equal(same.slice(1..))?);
        }
    }
    Ok(())
}

/// The one that is sought lies in each tile in turn, and has equals after it.
fn the_first_of_several_is_found<B: Backend>(device: &Subject<B>) -> Result<()> {
    let len = if device.is_simulated() { 70_001 } else { 30_000_001 };
    for at in [0, 33, len / 7, len / 2 + 1, len - 2, len - 1] {
        let values = device
            .generate(len, op!(|i| if i >= at && (i - at) % 3001 < 2 { 2.0f32 } else { -1.0 }));
        let values = values.to_device_vec()?;
        assert_eq!((values.position(op!(|x| x > 0.0))?, values.argmax()?), (Some(at), Some(at)));
    }
    Ok(())
}

/// Few edges are searched in shared memory, padded to a power of two.
fn any_number_of_edges<B: Backend>(device: &Subject<B>) -> Result<()> {
    let (edges, values) =
        (Vec::from_iter((0..1025u32).map(|i| 3 * i + 2)), Vec::from_iter(0..3100));
    let (edges, values) = (device.upload(&edges)?, device.upload(&values)?);
    let pair = op!(|x: u32| (x as u64 / 7, x % 7));
    for len in [1, 2, 3, 16, 17, 31, 32, 33, 257, 1023, 1024, 1025] {
        let expected = vec![3; len - 1];
        assert_eq!(values.histogram_by_edges(edges.slice(..len))?.to_vec()?, expected);
        let counts = values.map(pair).histogram_by_edges(edges.slice(..len).map(pair))?;
        assert_eq!(counts.to_vec()?, expected);
    }
    Ok(())
}

fn histograms_by_edges<B: Backend>(device: &Subject<B>) -> Result<()> {
    let (host, values) = tabulate(device, 5001, |i| random(i) as i16)?;
    for edges in
        [vec![0], vec![-9000, 5, 5, 6, 20_000], Vec::from_iter((-4500..4500).map(|i| i * 7))]
    {
        let mut expected = vec![0; edges.len() + 1];
        host.iter().for_each(|x| expected[edges.partition_point(|edge| edge <= x)] += 1);
        let counts = values.histogram_by_edges(&device.upload(&edges)?)?;
        assert_same(&counts.to_vec()?, &expected[1..edges.len()], "the counts");
    }
    for edges in [&[][..], &[1, 3, 2]] {
        assert!(matches!(
            values.histogram_by_edges(&device.upload(edges)?),
            Err(Error::InvalidOption { .. })
        ));
    }
    Ok(())
}

fn extremes_of_floats<B: Backend>(device: &Subject<B>) -> Result<()> {
    let values = device.upload(&[f32::NAN, 0.0, -0.0, f32::NAN, -0.0, 0.0])?;
    assert_eq!((values.argmin()?, values.argmax()?), (Some(2), Some(1)));
    assert_eq!(values.min()?.map(f32::to_bits), Some((-0.0f32).to_bits()));
    assert_eq!(values.step_by(3).argmax()?, Some(0));
    assert!(values.step_by(3).max()?.unwrap().is_nan());
    assert!(!values.is_sorted()? && !values.equal(&values)?);
    Ok(())
}

fn histograms<B: Backend>(device: &Subject<B>) -> Result<()> {
    for (len, bins) in
        lengths(device).into_iter().flat_map(|len| [(len, 1), (len, 4096), (len, 4097)])
    {
        let (host, values) = tabulate(device, len, |i| (random(i / 3) % bins as u64) as i16)?;
        let mut expected = vec![0; bins];
        host.iter().for_each(|&bin| expected[bin as usize] += 1);
        assert_same(&values.histogram(bins)?.to_vec()?, &expected, "the histogram");
        let inner = Vec::from_iter(expected.iter().skip(10).chain(&[0; 40]).take(40).copied());
        let coarse = Vec::from_iter(inner.chunks(8).map(|bins| bins.iter().sum::<usize>()));
        assert_eq!(values.histogram_even(5, 10.0..50.0)?.to_vec()?, coarse);
    }
    let odd = device.upload(&[f64::NAN, -0.0, 1.0f64.next_down(), f64::INFINITY])?;
    assert_eq!(odd.histogram_even(3, 0.0..1.0)?.to_vec()?, [1, 0, 1]);
    assert!(matches!(odd.histogram_even(3, 1.0..1.0), Err(Error::InvalidOption { .. })));
    let outside = device.upload(&[1u8, 3])?.histogram(3).and_then(|counts| counts.to_vec());
    assert!(outside.unwrap_err().findings()[0].message.contains('3'));
    Ok(())
}

fn selections<B: Backend>(device: &Subject<B>) -> Result<()> {
    for len in lengths(device) {
        let (host, values) = tabulate(device, len, |i| ((random(i / 2) % 5) as u8, i % 3 == 7))?;
        for limit in [0, 2, 5] {
            let (yes, no): (Vec<_>, Vec<_>) = host.iter().partition(|x| x.0 < limit);
            let test = op!(|x: (u8, bool)| x.0 < limit);
            let (accepted, others) = values.partition(test)?;
            assert_same(&accepted.to_vec()?, &yes, "the accepted");
            assert_same(&others.to_vec()?, &no, "the others");
            assert_same(&values.remove_if(test)?.to_vec()?, &no, "what is left");

            let mut own = values.try_clone()?;
            assert_eq!(own.filter_in_place(test)?, yes.len());
            assert_same(
                &own.to_vec()?,
                &[&yes, &host[yes.len()..]].concat(),
                "what was filtered in place",
            );
            let (seconds, rest): (Vec<_>, Vec<_>) = no.iter().partition(|x| x.0 == 3);
            let three = values.partition3(test, op!(|x: (u8, bool)| x.0 == 3))?;
            for (found, expected) in three.iter().zip([&yes, &seconds, &rest]) {
                assert_same(&found.to_vec()?, expected, "one of three parts");
            }

            let mut out = device.constant((9, true), len).to_device_vec()?;
            assert_eq!(values.filter_into(out.rev_mut(), test)?, yes.len());
            let expected = Vec::from_iter(yes.into_iter().chain(no.iter().map(|_| (9, true))));
            assert_same(&out.rev().to_vec()?, &expected, "the view that was filtered into");
        }
        let thirds = values.select(device.generate(len, op!(|i| i % 3 == 1)))?;
        assert_same(
            &thirds.to_vec()?,
            &Vec::from_iter(host.iter().copied().skip(1).step_by(3)),
            "thirds",
        );
        let mut unique = host;
        unique.dedup();
        assert_same(&values.unique()?.to_vec()?, &unique, "the unique ones");
        let mut own = values;
        let count = own.unique_in_place()?;
        assert_same(&own.slice(..count).to_vec()?, &unique, "the unique ones in place");
    }
    Ok(())
}

/// The `f64` nearest to where a bin starts, by integer arithmetic.
fn edge(bin: i32, bins: i32, start: f64, end: f64) -> f64 {
    let unit = start.abs().max(end.abs()).log2().floor().min(1023.0) - 62.0;
    let half = (unit / 2.0).floor();
    let [a, b] = [half, unit - half].map(f64::exp2);
    let [start, end] = [start, end].map(|it| (it / a / b) as i128);
    let sum = start * i128::from(bins - bin) + end * i128::from(bin);
    let shift = sum.unsigned_abs().leading_zeros().min(120) - 2;
    let sum = sum << shift;
    // The last bit stands for any remainder, so that the cast rounds as the fraction would, and a
    // tie down.
    let quotient = (sum - i128::from(sum != 0)).div_euclid(bins.into()) | i128::from(sum != 0);
    quotient as f64 / f64::from(shift).exp2() * a * b
}

fn bins_of_integers_too_long_for_a_float<B: Backend>(device: &Subject<B>) -> Result<()> {
    let half = 1 << 62;
    let signed = device.upload(&[-1, 0, half - 1, half, i64::MAX - 1, i64::MAX])?;
    assert_eq!(signed.histogram_even(2, 0.0..63f64.exp2())?.to_vec()?, [2, 3]);
    assert_eq!(signed.histogram_even(1, 1.0..half as f64)?.to_vec()?, [1]);
    let third = u64::MAX / 3;
    let unsigned = device.upload(&[third, third + 1, 2 * third, 2 * third + 1, u64::MAX])?;
    assert_eq!(unsigned.histogram_even(3, 0.0..64f64.exp2())?.to_vec()?, [1, 2, 2]);
    Ok(())
}

fn a_value_with_no_bin_is_blamed_on_the_call<B: Backend>(device: &Subject<B>) -> Result<()> {
    let values = device.upload(&[1u32, 9])?;
    let (counts, line) = (values.histogram(4), line!());
    let error = counts.and_then(|counts| counts.to_vec()).unwrap_err();
    let site = &error.findings()[0].sites[0];
    assert_eq!((&*site.file, site.line), (file!(), line));
    Ok(())
}

/// A product would put many of these in the bin below.
fn bins_of_values_at_their_edges<B: Backend>(device: &Subject<B>) -> Result<()> {
    let few = [
        (49, 0.0, 49.0),
        (12, -1.5, 3.0),
        (5, 1e9, 1e9 + 15.0),
        (10, -0.3, 0.7),
        (7, 0.0, 1e-320),
        (3, f64::MIN, f64::MAX),
    ];
    let many = [(1000, 1e15, 1.000001e15), ((1 << 20) - 1, -0.3, 0.7), ((1 << 20) + 7, 0.1, 49.0)];
    let few = few.into_iter().filter(|it| device.keeps_subnormals() || f64::is_normal(it.2));
    for (bins, start, end) in few.chain(many) {
        let edges = (-1..=bins + 1)
            .rev()
            .step_by(bins as usize / 500 + 1)
            .map(|i| edge(i, bins, start, end));
        let mut values = Vec::from_iter(edges.flat_map(|x: f64| [x.next_down(), x, x.next_up()]));
        values.extend([f64::NAN, f64::INFINITY, f64::NEG_INFINITY, start + end / 4.5]);
        let (all, mut expected) = (Vec::from_iter(0..bins), vec![0; bins as usize]);
        for x in values.iter().filter(|x| (start..end).contains(x)) {
            let after = all.partition_point(|&i| edge(i, bins, start, end) <= *x);
            expected[after - 1] += 1;
        }
        let counts = device.upload(&values)?.histogram_even(bins as usize, start..end)?;
        assert_same(&counts.to_vec()?, &expected, &format!("{bins} bins from {start} to {end}"));
    }
    Ok(())
}

topic!(algorithms::queries:
    bins_of_values_at_their_edges, bins_of_integers_too_long_for_a_float,
    the_first_of_several_is_found, histograms_by_edges, any_number_of_edges,
    a_value_with_no_bin_is_blamed_on_the_call, questions, extremes_of_floats, histograms, selections);
