//! Radix sorts that wide blocks finish in shared memory, after the passes over the first digits.

use std::any::type_name;

use warpsafe::{Comparable, Random, Result, prelude::*};
use warpsafe_algorithms::prelude::*;

use super::inputs::{random, tabulate};
use crate::Subject;

/// Enough keys of more than four bytes. Behind a queue, fewer are sorted with no look at them.
fn len(subject: &Subject<impl Backend>) -> usize {
    if subject.capabilities().queues { (1 << 22) + 77 } else { 20_011 }
}

/// Sorts indices by the keys, and the keys alone, each of which must keep its `bits`.
fn check<K: Comparable, B: Backend, Bits: PartialEq>(
    device: &Device<B>,
    (len, descending): (usize, bool),
    make: impl Fn(usize) -> K,
    bits: fn(K) -> Bits,
) -> Result<()> {
    let (host, mut keys) = tabulate(device, len, make)?;
    let (mut alone, mut order) = (keys.try_clone()?, device.counting(0u32, len).to_device_vec()?);
    match descending {
        false => keys.sort_by_key(&mut order).and_then(|()| alone.sort())?,
        true => keys.sort_by_key_descending(&mut order).and_then(|()| alone.sort_descending())?,
    }
    let (keys, alone, order) = (keys.to_vec()?, alone.to_vec()?, order.to_vec()?);
    let what = format!("{len} of {}, descending: {descending}", type_name::<K>());
    for (at, &from) in order.iter().enumerate() {
        let expected = bits(host[from as usize]);
        assert!(bits(keys[at]) == expected && bits(alone[at]) == expected, "key {at} of {what}");
        if at > 0 {
            // So no index is there twice.
            let by_key = keys[at - 1].sort_order(&keys[at]);
            let by_key = if descending { by_key.reverse() } else { by_key };
            assert!(by_key.then(order[at - 1].cmp(&from)).is_lt(), "the order at {at} of {what}");
        }
    }
    Ok(())
}

fn spread_keys<B: Backend>(subject: &Subject<B>) -> Result<()> {
    let (len, bell) = (len(subject), |i: usize| random(i) / 2 + random(!i) / 2);
    check(subject, (len, false), random, |key| key)?;
    check(subject, (len, true), |i| bell(i) as i64 >> 20, |key| key)?;
    check(subject, (len, false), |i| random(random(i) as usize % (len / 3)), |key| key)?;
    // Their digits leave an odd number of passes, or an even one, and some are shared.
    check(subject, (len, false), |i| (random(i) % 3) << 56 | random(!i) >> 24, |key| key)?;
    check(subject, (len, true), |i| (random(i) as i16, random(!i) as u32), |key| key)
}

/// The tiles about zero span most codes, and have keys that are equal but differ in their bits.
fn floats_on_both_sides_of_zero<B: Backend>(subject: &Subject<B>) -> Result<()> {
    let len = len(subject);
    let make = |i: usize| match i % (len / 40) {
        7 => [0.0, -0.0, f64::NAN, -f64::NAN][random(i) as usize % 4],
        _ => random(i) as i64 as f64,
    };
    check(subject, (len, false), make, f64::to_bits)?;
    check(
        subject,
        (len, true),
        |i| (make(i) as f32, random(i) as u8),
        |key| (key.0.to_bits(), key.1),
    )
}

/// A run that nearly fills a tile or several that are longer, and a key that crowds its bin. None is where the sample
/// looks, and the counts of digits show no more than three such runs.
fn runs_that_a_sample_misses<B: Backend>(subject: &Subject<B>) -> Result<()> {
    let len = len(subject) + 7_000;
    let mut is_drawn = vec![false; len];
    (0..len.isqrt() as u64).for_each(|number| is_drawn[Random::mix(number) as usize % len] = true);
    for (runs, run, descending) in [(1, 3_500, false), (4, 5_200, true)] {
        let make = |i: usize| match random(!i) as usize % len {
            _ if is_drawn[i] => random(i),
            chance if chance < runs * run => {
                ((1 + chance / run) as u64 * 0x3030) << 48 | random(i) >> 16
            }
            chance if chance < runs * run + 400 => 0xe0e0_1234 << 32,
            _ => random(i),
        };
        check(subject, (len, descending), make, |key| key)?;
        if descending {
            check(subject, (len, false), |i| (make(i), random(i + len) as u16), |key| key)?;
        }
    }
    Ok(())
}

/// Where the first words tie, the later ones decide. Keys whose first words are mostly alike are merged.
fn keys_of_two_words<B: Backend>(subject: &Subject<B>) -> Result<()> {
    let len = len(subject);
    let first = |i: usize| random(random(i) as usize % (len / 3));
    check(subject, (len, false), |i| (first(i), random(!i) % 3 * (u64::MAX / 2)), |key| key)?;
    check(subject, (len, true), |i| (random(i) % 3, random(!i)), |key| key)?;
    let zero = |i: usize| [0.0, -0.0, f32::NAN, 1.0][random(!i) as usize % 4];
    check(subject, (len, true), |i| (first(i) as i64, zero(i)), |key| (key.0, key.1.to_bits()))
}

fn keys_of_four_bytes<B: Backend>(subject: &Subject<B>) -> Result<()> {
    let len = if subject.capabilities().queues { (1 << 25) + 77 } else { len(subject) };
    check(subject, (len, true), |i| random(i) as i32, |key| key)?;
    // Every value is there, so that a tile spans no more codes than it has keys.
    check(subject, (len, false), |i| (i as u64 * 2_147_483_659 % len as u64) as u32, |key| key)
}

topic!(algorithms::local_sorts:
    spread_keys,
    floats_on_both_sides_of_zero,
    runs_that_a_sample_misses,
    keys_of_two_words,
    keys_of_four_bytes,
);
