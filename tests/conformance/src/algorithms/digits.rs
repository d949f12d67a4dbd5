//! The ways in which deep tiles are sorted by radix: by one thread, by several, and by the first digits of long keys.

use std::any::type_name;

use warpsafe::{Comparable, Result, f16, prelude::*};
use warpsafe_algorithms::{prelude::*, tile_sizes};

use super::{
    assert_same,
    inputs::{random, tabulate},
    sorts::{check_keys, check_pairs, mixed},
};
use crate::Subject;

/// Lengths for one thread, and for several if a simulator need not run them.
fn lengths(subject: &Subject<impl Backend>) -> &'static [usize] {
    if subject.is_simulated() { &[701] } else { &[701, 5_000, 200_003] }
}

/// Sorts indices by the keys in both directions, and the keys alone.
fn check<K: Comparable, B: Backend>(
    device: &Device<B>,
    lengths: &[usize],
    make: impl Fn(usize) -> K,
) -> Result<()> {
    for (&len, descending) in lengths.iter().flat_map(|len| [(len, false), (len, true)]) {
        let (host, mut keys) = tabulate(device, len, &make)?;
        let (mut expected, mut order) = tabulate(device, len, |i| i)?;
        let mut alone = keys.try_clone()?;
        if descending {
            keys.sort_by_key_descending(&mut order).and_then(|()| alone.sort_descending())?;
            expected.sort_by(|&a, &b| host[b].sort_order(&host[a]));
        } else {
            keys.sort_by_key(&mut order).and_then(|()| alone.sort())?;
            expected.sort_by(|&a, &b| host[a].sort_order(&host[b]));
        }
        let what = format!("{len} of {}, descending: {descending}", type_name::<K>());
        assert_same(&order.to_vec()?, &expected, &what);
        for found in [keys.to_vec()?, alone.to_vec()?] {
            assert!(
                found.iter().zip(&expected).all(|(key, &i)| key.sort_order(&host[i]).is_eq()),
                "{what}"
            );
        }
    }
    Ok(())
}

/// The first numbers take few values, so that the later ones decide, also those that lie across two words.
fn keys_of_two_words<B: Backend>(subject: &Subject<B>) -> Result<()> {
    let (lengths, few) = (lengths(subject), |i: usize| mixed::<f32>(i % 40));
    check(subject, lengths, |i| (random(i), random(!i)))?;
    check(subject, lengths, |i| (random(i) % 3, mixed::<f64>(i)))?;
    check(subject, lengths, |i| (mixed::<f64>(i), mixed::<i32>(i + 1)))?;
    check(subject, lengths, |i| (random(i) as i32 % 2, mixed::<i64>(i) % 999))?;
    check(subject, lengths, |i| (i % 3 == 0, mixed::<f64>(i % 99), f16::from_f32(few(i))))?;
    check(subject, lengths, |i| [few(i), few(i / 40), mixed(i)])?;
    check(subject, lengths, |i| std::array::from_fn::<u8, 11, _>(|k| (random(i) >> k) as u8 & 1))
}

fn long_keys_of_few_digits<B: Backend>(subject: &Subject<B>) -> Result<()> {
    let spreads: [fn(usize) -> u64; 5] = [
        |i| random(i) % 100_000,
        |i| random(i % 50),
        |i| random(i % 50) << 32 | random(i) >> 32,
        |i| (1 << 60) + i as u64 * 1_000 + random(i) % 50_000,
        |i| random(i) & random(!i) & random(i + (1 << 30)),
    ];
    spreads.into_iter().try_for_each(|make| check(subject, lengths(subject), make))
}

/// Long runs of equal keys, and a few strays that differ from a run only in their last digit. No sample
/// has those, so they must be inserted: within a tile, across a seam, or too far for that.
fn strays_that_a_sample_misses<B: Backend>(subject: &Subject<B>) -> Result<()> {
    let (lengths, runs): (&[usize], &[usize]) = match subject.is_simulated() {
        true => (&[34_001], &[11]),
        false => (&[3_001, 100_003], &[2, 3, 11, 30, 3_000]),
    };
    for (&len, &runs) in lengths.iter().flat_map(|len| runs.iter().map(move |runs| (len, runs))) {
        for strays in [1, 2, 25].into_iter().skip(if subject.is_simulated() { 2 } else { 0 }) {
            let is_stray = |i: usize| i % (len / strays) == 7;
            let last = |i| if is_stray(i) { random(i) % 2 * 0xff } else { 0x80 };
            check(subject, &[len], |i| random(random(i) as usize % runs) << 8 | last(i))?;
        }
    }
    Ok(())
}

/// One thread takes the edges of the first tiles, so these are those of later ones.
fn keys_around_later_edges<B: Backend>(subject: &Subject<B>) -> Result<()> {
    let sizes = tile_sizes(subject, size_of::<u32>());
    if subject.is_simulated() {
        return check_keys(
            subject,
            (&[2 * sizes[sizes.len() - 1] + 1], &[(1, true)]),
            mixed::<f32>,
        );
    }
    let edges = sizes.iter().rev().take(4).flat_map(|size| [2 * size, 3 * size]);
    let lengths = Vec::from_iter(edges.flat_map(|edge| [edge - 1, edge, edge + 1]));
    let cases = (&lengths[..], &[(0, false), (1, true)][..]);
    check_keys(subject, cases, mixed::<f32>)?;
    check_keys(subject, cases, mixed::<i16>)?;
    check_pairs(subject, cases, mixed::<i32>, |i| i as u32)?;
    check_pairs(subject, cases, mixed::<f64>, |i| [i as u16; 3])
}

topic!(algorithms::digits:
    keys_of_two_words,
    long_keys_of_few_digits,
    strays_that_a_sample_misses,
    keys_around_later_edges,
);
