//! `sort` and `sort_by_key`, in both directions.

use std::{any::type_name, cmp, fmt::Debug};

use warpsafe::{Error, Result, prelude::*};
use warpsafe_algorithms::prelude::*;

use super::{
    assert_same,
    inputs::{around_edges, few, long, random, several_tiles, surrounded, tabulate},
};
use crate::Subject;

/// A key, with the library's order written plainly.
pub(super) trait Key: SortKey {
    /// The values that random bits would miss.
    const SPECIAL: &[Self];
    fn of_bits(bits: u64) -> Self;
    fn order(&self, other: &Self) -> cmp::Ordering;
}

macro_rules! integer_keys {
    ($($t:ident),*) => {$(
        impl Key for $t {
            const SPECIAL: &[$t] = &[$t::MIN, $t::MAX, 0, 1, !0];
            fn of_bits(bits: u64) -> $t {
                bits as $t
            }
            fn order(&self, other: &$t) -> cmp::Ordering {
                self.cmp(other)
            }
        }
    )*};
}

macro_rules! float_keys {
    ($($t:ident),*) => {$(
        impl Key for $t {
            const SPECIAL: &[$t] = &[
                0.0, -0.0, $t::INFINITY, $t::NEG_INFINITY, $t::NAN, -$t::NAN, $t::MIN, $t::MAX,
                $t::from_bits(1), $t::from_bits(!0), $t::from_bits(!0 >> 1),
            ];
            fn of_bits(bits: u64) -> $t {
                $t::from_bits(bits as _)
            }
            fn order(&self, other: &$t) -> cmp::Ordering {
                self.partial_cmp(other).unwrap_or(self.is_nan().cmp(&other.is_nan()))
            }
        }
    )*};
}

integer_keys!(u8, u16, u32, u64, usize, i8, i16, i32, i64, isize);
float_keys!(f32, f64);

/// Random bits, with a special value in every eighth place or so.
pub(super) fn mixed<K: Key>(i: usize) -> K {
    let choice = random(!i >> 1) as usize % (8 * K::SPECIAL.len());
    K::SPECIAL.get(choice).copied().unwrap_or_else(|| K::of_bits(random(i)))
}

/// Where a slice starts, and whether it is sorted from large to small.
pub(super) type Case = (usize, bool);

/// Too many for the one block that sorts a short input.
const LONG_ENOUGH: usize = 8200;

const BOTH_WAYS: &[Case] = &[(0, false), (1, true)];

/// The indices of the keys after the standard library's stable sort.
pub(super) fn stable_order<K: Key>(keys: &[K], descending: bool) -> Vec<usize> {
    let mut order: Vec<usize> = (0..keys.len()).collect();
    match descending {
        false => order.sort_by(|&a, &b| keys[a].order(&keys[b])),
        true => order.sort_by(|&a, &b| keys[b].order(&keys[a])),
    }
    order
}

/// Calls `visit` with each length and case, and the stable order of that many of the first keys.
fn each_case<K: Key>(
    keys: &[K],
    (lengths, cases): (&[usize], &[Case]),
    mut visit: impl FnMut(Case, &[usize], &str) -> Result<()>,
) -> Result<()> {
    for &case in cases {
        let of_all = stable_order(keys, case.1);
        for &len in lengths {
            let order: Vec<usize> = of_all.iter().copied().filter(|&i| i < len).collect();
            visit(case, &order, &format!("the sort {case:?} of {len} {}", type_name::<K>()))?;
        }
    }
    Ok(())
}

/// The elements in this order, between the neighbours that they started with.
fn arranged<T: Copy>(values: &[T], order: &[usize], offset: usize, neighbour: T) -> Vec<T> {
    surrounded(&order.iter().map(|&i| values[i]).collect::<Vec<_>>(), offset, neighbour)
}

#[track_caller]
pub(super) fn assert_same_bits<K: Key>(found: &[K], expected: &[K], what: &str) {
    let bits = |keys: &[K]| keys.iter().map(|key| key.to_bits()).collect::<Vec<_>>();
    assert_same(&bits(found), &bits(expected), what);
}

pub(super) fn check_keys<K: Key, B: Backend>(
    device: &Device<B>,
    cases: (&[usize], &[Case]),
    make: fn(usize) -> K,
) -> Result<()> {
    let keys: Vec<K> = (0..*cases.0.iter().max().unwrap()).map(make).collect();
    each_case(&keys, cases, |(offset, descending), order, what| {
        let mut vector = device.upload(&surrounded(&keys[..order.len()], offset, K::ONE))?;
        let mut slice = vector.slice_mut(offset..offset + order.len());
        if descending { slice.sort_descending() } else { slice.sort() }?;
        assert_same_bits(&vector.to_vec()?, &arranged(&keys, order, offset, K::ONE), what);
        Ok(())
    })
}

pub(super) fn check_pairs<K: Key, V: Element + PartialEq + Debug, B: Backend>(
    device: &Device<B>,
    cases: (&[usize], &[Case]),
    key: fn(usize) -> K,
    value: fn(usize) -> V,
) -> Result<()> {
    let longest = *cases.0.iter().max().unwrap();
    let (keys, values): (Vec<K>, Vec<V>) = (0..longest).map(|i| (key(i), value(i))).unzip();
    each_case(&keys, cases, |(offset, descending), order, what| {
        let (len, start, other) = (order.len(), 3 * offset, value(longest));
        let mut all_keys = device.upload(&surrounded(&keys[..len], offset, K::ONE))?;
        let mut all_values = device.upload(&surrounded(&values[..len], start, other))?;
        let mut some_keys = all_keys.slice_mut(offset..offset + len);
        let some_values = all_values.slice_mut(start..start + len);
        match descending {
            false => some_keys.sort_by_key(some_values)?,
            true => some_keys.sort_by_key_descending(some_values)?,
        }
        assert_same_bits(&all_keys.to_vec()?, &arranged(&keys, order, offset, K::ONE), what);
        let what = format!("the {} of {what}", type_name::<V>());
        assert_same(&all_values.to_vec()?, &arranged(&values, order, start, other), &what);
        Ok(())
    })
}

fn keys_around_every_edge<B: Backend>(subject: &Subject<B>) -> Result<()> {
    check_keys(subject, (&around_edges::<u32>(subject), BOTH_WAYS), mixed::<u32>)
}

/// The largest key is also the padding of the last tile.
fn pairs_around_every_edge<B: Backend>(subject: &Subject<B>) -> Result<()> {
    let lengths = around_edges::<(u32, u32)>(subject);
    check_pairs(subject, (&lengths, BOTH_WAYS), mixed::<i32>, |i| i as u32)
}

fn check_type<K: Key, B: Backend>(subject: &Subject<B>) -> Result<()> {
    check_keys(subject, (&few::<K>(subject), BOTH_WAYS), mixed::<K>)?;
    check_pairs(subject, (&[101, LONG_ENOUGH], BOTH_WAYS), mixed::<K>, |i| i as u32)
}

fn unsigned_keys<B: Backend>(subject: &Subject<B>) -> Result<()> {
    check_type::<u8, B>(subject)?;
    check_type::<u16, B>(subject)?;
    check_type::<u32, B>(subject)?;
    check_type::<u64, B>(subject)?;
    check_type::<usize, B>(subject)
}

fn signed_keys<B: Backend>(subject: &Subject<B>) -> Result<()> {
    check_type::<i8, B>(subject)?;
    check_type::<i16, B>(subject)?;
    check_type::<i32, B>(subject)?;
    check_type::<i64, B>(subject)?;
    check_type::<isize, B>(subject)
}

fn float_keys<B: Backend>(subject: &Subject<B>) -> Result<()> {
    check_type::<f32, B>(subject)?;
    check_type::<f64, B>(subject)
}

fn skewed_keys<B: Backend>(subject: &Subject<B>) -> Result<()> {
    let distributions: [fn(usize) -> u32; 5] =
        [|i| i as u32, |i| !(i as u32), |_| 7, |_| u32::MAX, |i| random(i % 7 * (i % 3)) as u32];
    let lengths = [several_tiles::<(u32, u32)>(subject)];
    distributions
        .into_iter()
        .try_for_each(|key| check_pairs(subject, (&lengths, BOTH_WAYS), key, |i| i as u32))
}

fn values_of_every_size<B: Backend>(subject: &Subject<B>) -> Result<()> {
    fn of<V: Element + PartialEq + Debug, B: Backend>(
        device: &Device<B>,
        value: fn(usize) -> V,
    ) -> Result<()> {
        // Values that are moved once have their indices sorted.
        let len = several_tiles::<(u16, V)>(device).max(several_tiles::<(u16, usize)>(device));
        check_pairs(device, (&[0, 1, 2, len], BOTH_WAYS), mixed::<u16>, value)
    }
    of(subject, |_| ())?;
    of(subject, |i| i % 3 == 0)?;
    of(subject, |i| i as u8)?;
    of(subject, |i| i as f64)?;
    of(subject, |i| [i as u32, !i as u32, 7])?;
    of(subject, |i| (i as u8, random(i)))?;
    of(subject, |i| [i as u64, random(i), !i as u64])
}

/// Checked in linear time: pairs of a key and its first index rise strictly, so none is repeated.
fn a_long_input<B: Backend>(subject: &Subject<B>) -> Result<()> {
    let (len, make) = (long(subject), |i| random(i) as u32);
    let (_, mut keys) = tabulate(subject, len, make)?;
    let (_, mut indices) = tabulate(subject, len, |i| i as u32)?;
    let mut alone = keys.try_clone()?;
    keys.sort_by_key(&mut indices)?;
    alone.sort()?;

    let (keys, indices) = (keys.to_vec()?, indices.to_vec()?);
    assert_eq!(keys.len(), len);
    let mut least = 0;
    for (at, &key) in keys.iter().enumerate() {
        let index = indices[at] as usize;
        let pair = (key as u128) << 64 | index as u128;
        assert!(pair >= least && index < len && key == make(index), "the pair at {at}");
        least = pair + 1;
    }
    assert_same(&alone.to_vec()?, &keys, "the keys sorted alone");
    Ok(())
}

/// Each choice of the bytes that vary. One key differs in one more, which must not be skipped.
fn digits_that_all_keys_share<B: Backend>(device: &Subject<B>) -> Result<()> {
    for (choice, odd_one) in
        (0..16u8).flat_map(|choice| [(choice, 0), (choice, 1 << (choice % 4 * 8))])
    {
        let varying = u32::from_le_bytes([0, 1, 2, 3].map(|byte| (choice >> byte & 1) * 3));
        let key = |i: usize| {
            (0x8070_6050 | (random(i) as u32 & varying)) ^ if i == 77 { odd_one } else { 0 }
        };
        let ((host, mut keys), mut order) =
            (tabulate(device, LONG_ENOUGH, key)?, device.counting(0, LONG_ENOUGH).to_device_vec()?);
        keys.sort_by_key(&mut order)?;
        assert_same(&order.to_vec()?, &stable_order(&host, false), "the order");
        assert!(keys.is_sorted()?);
    }
    Ok(())
}

/// In a recording the host cannot look, so the device finds which two digits are zero in all keys.
fn digits_that_are_all_zero<B: Backend>(device: &Subject<B>) -> Result<()> {
    let len = LONG_ENOUGH;
    for (mask, odd_one) in
        [(0, 0), (0x0303, 0), (0x0303_0000, 0), (0x0300_0003, 0), (0x0303, 1 << 24)]
    {
        let key = |i: usize| (random(i) as u32 & mask) | if i == 77 { odd_one } else { 0 };
        let ((host, mut keys), mut order) =
            (tabulate(device, len, key)?, device.counting(0u32, len).to_device_vec()?);
        device
            .record(|| keys.sort_by_key_descending(&mut order))?
            .replay((&mut keys, &mut order))?;
        let mut expected = Vec::from_iter(0..len as u32);
        expected.sort_by_key(|&i| !host[i as usize]);
        assert_same(&order.to_vec()?, &expected, "the order");
    }
    Ok(())
}

fn keys_that_are_all_but_in_order<B: Backend>(device: &Subject<B>) -> Result<()> {
    let len = (1 << 16) + 2;
    let places = [0, 254, 255, 256, 4078, 4079, 4080, 65_262, 65_263, 65_264, len - 2];
    for at in places.into_iter().step_by(if device.is_simulated() { 10 } else { 1 }) {
        for (descending, swapped) in [(false, true), (true, true), (true, false)] {
            let rising = |i: usize| i as f32 - at as f32;
            let key = |i| if descending { -rising(i) } else { rising(i) };
            let expected = Vec::from_iter((0..len).map(key).map(f32::to_bits));
            let moved = |i| if swapped && (i == at || i == at + 1) { 2 * at + 1 - i } else { i };
            let (_, mut keys) = tabulate(device, len, |i| key(moved(i)))?;
            if descending { keys.sort_descending() } else { keys.sort() }?;
            let found = Vec::from_iter(keys.to_vec()?.into_iter().map(f32::to_bits));
            assert_same(&found, &expected, &format!("the keys with a pair at {at}"));
        }
    }
    let mut keys = device.zeros::<u32>(len)?;
    let foreign = keys.sort_by_key(&mut device.another().zeros::<u8>(len)?);
    assert!(matches!(foreign, Err(Error::DeviceMismatch { .. })), "{foreign:?}");
    Ok(())
}

/// A sort may turn falling keys round only where that cannot reorder equal ones.
fn falling_keys_keep_their_ties_in_order<B: Backend>(device: &Subject<B>) -> Result<()> {
    for repeats in [1, 3] {
        let key = |i: usize| ((700 - i) / repeats) as u64;
        let (mut pairs, mut found) = tabulate(device, 700, |i| (key(i), i as u64))?;
        pairs.sort_by_key(|pair| pair.0);
        found.sort_by(op!(|a, b| a.0 < b.0))?;
        assert_same(&found.to_vec()?, &pairs, "the pairs");

        let (mut wide, mut found) = tabulate(device, 700, |i| (key(i), 0u64))?;
        wide.sort_unstable();
        found.sort()?;
        assert_same(&found.to_vec()?, &wide, "the wide keys");
    }
    Ok(())
}

topic!(algorithms::sorts:
    falling_keys_keep_their_ties_in_order,
    keys_that_are_all_but_in_order,
    digits_that_all_keys_share,
    digits_that_are_all_zero,
    keys_around_every_edge,
    pairs_around_every_edge,
    unsigned_keys,
    signed_keys,
    float_keys,
    skewed_keys,
    values_of_every_size,
    a_long_input,
);
