//! `reduce`, `sum` and both scans.

use std::{any::type_name, fmt::Debug};

use warpsafe::{Result, bf16, f16, prelude::*};
use warpsafe_algorithms::prelude::*;

use super::{
    assert_same,
    inputs::{around_edges, few, long, random, surrounded, tabulate},
    operators::{Interval, Matrix, join, matrix, multiply, unit},
};
use crate::Subject;

/// Checks a reduction and both scans of `make(1), make(2), …`, with `make(0)` as `init` and as the
/// neighbours of the slice.
pub(super) fn check<T: Element + PartialEq + Debug, B: Backend>(
    device: &Device<B>,
    (lengths, offsets): (&[usize], &[usize]),
    make: impl Fn(usize) -> T,
    op: impl Fn(Val<T>, Val<T>) -> Val<T>,
    on_host: impl Fn(T, T) -> T,
) -> Result<()> {
    let (init, longest) = (make(0), *lengths.iter().max().unwrap());
    let values: Vec<T> = (1..=longest).map(make).collect();
    let prefixes = |first: T, rest: &[T]| {
        let mut prefixes = vec![first];
        prefixes.extend(rest.iter().scan(first, |total, &value| {
            *total = on_host(*total, value);
            Some(*total)
        }));
        prefixes
    };
    let (inclusive, exclusive) = (prefixes(values[0], &values[1..]), prefixes(init, &values));

    for (&len, &offset) in lengths.iter().flat_map(|len| offsets.iter().map(move |at| (len, at))) {
        let what = |name| format!("the {name} of {len} {} from {offset}", type_name::<T>());
        let vector = device.upload(&surrounded(&values[..len], offset, init))?;
        let input = vector.slice(offset..offset + len);
        assert_eq!(input.reduce(init, &op)?, exclusive[len], "{}", what("reduction"));
        let found = input.inclusive_scan(&op)?.to_vec()?;
        assert_same(&found, &inclusive[..len], &what("inclusive scan"));
        let found = input.exclusive_scan(init, &op)?.to_vec()?;
        assert_same(&found, &exclusive[..len], &what("exclusive scan"));
    }
    Ok(())
}

fn sums_around_every_edge<B: Backend>(subject: &Subject<B>) -> Result<()> {
    let lengths = around_edges::<u32>(subject);
    check(subject, (&lengths, &[0, 1]), |i| random(i) as u32, Sum, u32::wrapping_add)
}

fn sums_of_a_long_input<B: Backend>(subject: &Subject<B>) -> Result<()> {
    check(subject, (&[long(subject)], &[0, 3]), |i| random(i) as u32, Sum, u32::wrapping_add)
}

fn sums_of_every_number_type<B: Backend>(subject: &Subject<B>) -> Result<()> {
    fn of<T: Number, B: Backend>(
        device: &Device<B>,
        make: fn(usize) -> T,
        add: fn(T, T) -> T,
    ) -> Result<()> {
        let lengths = few::<T>(device);
        for &len in &lengths {
            let (values, vector) = tabulate(device, len, make)?;
            let expected = values.into_iter().fold(T::ZERO, add);
            assert_eq!(
                vector.sum()?.cast::<T>(),
                expected,
                "the sum of {len} {}",
                type_name::<T>()
            );
        }
        check(device, (&lengths, &[0]), make, Sum, add)
    }
    macro_rules! integers {
        ($($t:ty),*) => {$(of(subject, |i| random(i) as $t, <$t>::wrapping_add)?;)*};
    }
    integers!(u8, u16, u32, u64, usize, i8, i16, i32, i64, isize);
    // Small whole numbers add up exactly in any grouping.
    of(subject, |i| (random(i) % 16) as f32 - 7.0, |a, b| a + b)?;
    of(subject, |i| (random(i) % 4096) as f64 - 2000.0, |a, b| a + b)
}

fn narrow_elements_at_odd_offsets<B: Backend>(subject: &Subject<B>) -> Result<()> {
    check(subject, (&few::<u8>(subject), &[1, 2, 7]), |i| random(i) as u8, Sum, u8::wrapping_add)
}

fn named_operators<B: Backend>(subject: &Subject<B>) -> Result<()> {
    let cases = (&few::<u32>(subject)[..], &[0][..]);
    check(subject, cases, |i| random(i) as i32, Min, Ord::min)?;
    check(subject, cases, |i| random(i) as i32 as f32, Max, f32::max)?;
    check(subject, cases, |i| random(i) as u32 | 1, Product, u32::wrapping_mul)
}

fn matrix_products<B: Backend>(subject: &Subject<B>) -> Result<()> {
    assert_ne!(multiply(matrix(0), matrix(1)), multiply(matrix(1), matrix(0)));
    let lengths = around_edges::<Matrix>(subject);
    check(subject, (&lengths, &[1]), matrix, op!(|a, b| multiply(a, b)), multiply)
}

fn operators_see_only_neighbours_in_order<B: Backend>(subject: &Subject<B>) -> Result<()> {
    let lengths = around_edges::<Interval>(subject);
    check(subject, (&lengths, &[0, 1]), unit, op!(|a, b| join(a, b)), join)
}

fn booleans<B: Backend>(subject: &Subject<B>) -> Result<()> {
    let lengths = few::<bool>(subject);
    check(subject, (&lengths, &[1]), |i| random(i) % 2 == 1, op!(|a, b| a != b), |a, b| a != b)
}

/// A segmented sum, whose element has padding.
fn tuples<B: Backend>(subject: &Subject<B>) -> Result<()> {
    #[device_fn]
    fn add(left: (bool, u64), right: (bool, u64)) -> (bool, u64) {
        (left.0 || right.0, if right.0 { right.1 } else { left.1 + right.1 })
    }
    let make = |i| (random(i).is_multiple_of(5000), random(i) >> 32);
    check(subject, (&few::<(bool, u64)>(subject), &[0]), make, op!(|a, b| add(a, b)), add)
}

/// Elements of 3 bytes, and of more than a cache line.
fn odd_and_wide_elements<B: Backend>(subject: &Subject<B>) -> Result<()> {
    #[device_fn]
    fn add<T: Integer, const N: usize>(mut left: [T; N], right: [T; N]) -> [T; N] {
        #[unroll]
        for i in 0..N {
            left[i] = left[i].wrapping_add(right[i]);
        }
        left
    }
    let odd = |i| std::array::from_fn::<_, 3, _>(|k| random(3 * i + k) as u8);
    check(subject, (&few::<[u8; 3]>(subject), &[1]), odd, op!(|a, b| add(a, b)), add)?;
    let wide = |i| std::array::from_fn::<_, 9, _>(|k| random(9 * i + k));
    check(subject, (&few::<[u64; 9]>(subject), &[1]), wide, op!(|a, b| add(a, b)), add)
}

/// A loop would stop growing at 2^24. A simulator gets there with fewer and larger numbers.
fn a_float_sum_is_a_tree<B: Backend>(subject: &Subject<B>) -> Result<()> {
    let (len, value) = if subject.is_simulated() { (1 << 18, 257.0) } else { (1 << 26, 1.0) };
    let mut values = subject.scratch::<f32>(len)?;
    values.fill(value)?;
    assert_eq!(values.sum()?, len as f32 * value);
    Ok(())
}

fn float_sums_keep_special_values<B: Backend>(subject: &Subject<B>) -> Result<()> {
    let cases: [&[f32]; 4] = [&[], &[-0.0; 40], &[-0.0, 0.0], &[1.0, f32::NEG_INFINITY]];
    for values in cases {
        let expected: f32 = values.iter().sum();
        assert_eq!(subject.upload(values)?.sum()?.to_bits(), expected.to_bits(), "{values:?}");
    }
    assert!(subject.upload(&[1.0, f32::NAN, 2.0])?.sum()?.is_nan());
    Ok(())
}

/// In their own types, a running sum of ones would stop at 2,048 and at 256.
fn narrow_floats_are_summed_in_f32<B: Backend>(subject: &Subject<B>) -> Result<()> {
    let ones = subject.upload(&[f16::ONE; 5001])?;
    assert_eq!(ones.sum()?, 5001f32);
    assert_eq!(ones.slice(1..4098).sum_as::<f64>()?, 4097.0);
    assert_eq!(subject.upload(&[bf16::ONE; 5001])?.sum()?, 5001f32);
    assert_eq!(subject.upload(&[f16::MAX; 3])?.sum()?, 196_512f32);
    Ok(())
}

topic!(algorithms::folds:
    sums_around_every_edge,
    sums_of_a_long_input,
    sums_of_every_number_type,
    narrow_elements_at_odd_offsets,
    named_operators,
    matrix_products,
    operators_see_only_neighbours_in_order,
    booleans,
    tuples,
    odd_and_wide_elements,
    a_float_sum_is_a_tree,
    float_sums_keep_special_values,
    narrow_floats_are_summed_in_f32,
);
