//! Tuples, arrays, structs, references and slices.

use std::fmt::Debug;

use warpsafe::{Result, prelude::*};

use crate::Subject;

#[derive(Clone, Copy, Debug, Element, PartialEq)]
struct Padded {
    flag: bool,
    wide: u64,
    short: i16,
}

#[derive(Clone, Copy, Debug, Element, PartialEq)]
struct Pair<T>(T, T);

#[derive(Clone, Copy, Debug, Element, PartialEq)]
#[repr(C)]
struct Nested<T, const N: usize> {
    tag: u8,
    items: [Pair<T>; N],
    inner: (Padded, f32),
}

#[derive(Clone, Copy, Debug, Element, PartialEq)]
#[repr(C, align(32))]
struct Aligned(u8);

#[derive(Clone, Copy, Debug, Element, PartialEq)]
struct Unit;

#[device_fn]
fn padded(i: usize) -> Padded {
    Padded { short: -(i as i16), flag: i & 1 == 1, wide: (i as u64) << 40 | 5 }
}

#[device_fn]
fn nested(i: usize) -> Nested<i8, 3> {
    let items = std::array::from_fn(|j| Pair(i as i8, -(j as i8)));
    Nested { tag: i as u8, items, inner: (padded(i), i as f32 / 4.0) }
}

#[kernel]
fn rotate<T: Element>(t: Thread, input: &[T], last: T, output: &mut [T]) {
    let mut staged = t.shared::<T, 8>();
    let i = t.index();
    let own = [if i + 1 < input.len() { input[i + 1] } else { last }; 2];
    staged[7 - i] = own[i % 2];
    t.sync_block();
    output[7 - i] = staged[i];
}

/// Takes values through arguments and global, local and shared memory, from an odd offset.
pub(super) fn travel<T: Element + Debug + PartialEq, B: Backend>(
    device: &Device<B>,
    make: fn(usize) -> T,
) -> Result<()> {
    let values: Vec<T> = (0..10).map(make).collect();
    let (input, mut output) = (device.upload(&values)?, device.upload(&values)?);
    rotate(input.slice(1..9), values[9], output.slice_mut(1..9)).launch(device, Grid::new(1, 8))?;
    assert_eq!(output.to_vec()?, [&values[..1], &values[2..], &values[9..]].concat());
    output.fill(values[3])?;
    assert_eq!(output.to_vec()?, [values[3]; 10]);
    Ok(())
}

fn elements_of_every_layout<B: Backend>(device: &Subject<B>) -> Result<()> {
    travel(device, |i| i % 3 == 0)?;
    travel(device, |i| (i as u8, -(i as f64), (i > 4, i as u16)))?;
    travel(device, |i| [i as u8, 1, 2])?;
    travel(device, |i| [[i as f32, 0.5], [1.5, -(i as f32)]])?;
    travel(device, |i| [i as u16; 16])?;
    travel(device, padded)?;
    travel(device, nested)?;
    travel(device, |i| Aligned(i as u8))?;
    travel(device, |_| Unit)?;
    travel(device, |i| ((), [0u64; 0], i as u8))
}

fn structs_and_tuples_as_locals<B: Backend>(device: &Subject<B>) -> Result<()> {
    agree!(device, 0..9, |i: usize| {
        let (original, mut copy) = (nested(i), nested(i + 1));
        let before = copy;
        copy.items[i % 3].1 = 9;
        copy.inner.0 = Padded { wide: 1, ..original.inner.0 };
        copy.inner.1 *= 2.0;
        if i > 5 {
            copy = Nested { tag: 0, ..original };
        }
        let Nested { items: [Pair(first, _), .., last], inner: (Padded { flag, .. }, _), .. } =
            copy;
        let chosen = if flag { padded(3) } else { Padded { flag, wide: 2, short: 1 } };
        (before, copy, first, last, chosen, Unit)
    });
    agree!(device, 0..16, |i: u8| {
        let (a, b) = ((i & 1, [i & 2, 1]), (i >> 2 & 1, [i >> 2 & 2, 1]));
        [a == b, a != b, a < b, a <= b, a > b, a >= b]
    });
    Ok(())
}

const PRIMES: [u16; 6] = [2, 3, 5, 7, 11, 13];
const STEPS: &[(i8, bool)] = &[(-1, true), (4, false), (9, true)];
static WEIGHTS: [[f32; 2]; 2] = [[0.5, 1.5], [2.5, 3.5]];

fn arrays_as_locals<B: Backend>(device: &Subject<B>) -> Result<()> {
    agree!(device, 0..12, |i: usize| {
        let (mut grid, mut large) = ([[0u8; 3]; 4], [1u32; 300]);
        grid[i % 4][i % 3] = 7;
        grid[3 - i % 4] = grid[i % 4];
        grid[0].swap(0, i % 3);
        large[i * 25] += 4;
        large[290..].fill(i as u32);
        let mut tail = [0; 3];
        tail.copy_from_slice(&large[i * 25..][..3]);
        let tables = (PRIMES[i % 6], STEPS[i % STEPS.len()], WEIGHTS[i % 2][i / 6]);
        let mut rows = [0; 4];
        for (sum, row) in rows.iter_mut().zip(&grid) {
            for cell in row {
                *sum += cell;
            }
        }
        (grid, tail.map(|x| x * 2), large[299], tables, [i, 2 * i, 3][i % 3], rows)
    });
    Ok(())
}

#[device_fn]
fn larger<'a>(a: &'a mut u32, b: &'a mut u32) -> &'a mut u32 {
    if *a > *b { a } else { b }
}

fn references<B: Backend>(device: &Subject<B>) -> Result<()> {
    agree!(device, 0..9, |i: usize| {
        let (mut a, mut b, mut values) = (i as u32, padded(i), [4, i as u32, 6, 1]);
        let short = &mut b.short;
        *short -= 1;
        let Padded { wide, flag, .. } = &mut b;
        (*wide, *flag) = (*wide + 1, !*flag);
        let (left, right) = values.split_at_mut(1);
        *larger(&mut left[0], &mut right[0]) += 100;
        std::mem::swap(&mut a, &mut values[i % 4]);
        let old = std::mem::replace(&mut values[3], 9);
        let mut best = &values[0];
        for value in &values[1..] {
            if value > best {
                best = value;
            }
        }
        let twice = &&a;
        (**twice + 1, b, values, old, *best, best.min(&7) + 1)
    });
    Ok(())
}

#[device_fn]
fn total(mut values: &[u32]) -> u32 {
    let mut sum = 0;
    while !values.is_empty() {
        sum += values[0];
        values = &values[1..];
    }
    sum
}

#[device_fn]
fn row(values: &mut [u32], index: usize) -> &mut [u32] {
    &mut values[index * 5..(index + 1) * 5]
}

#[device_fn]
fn summarize(input: &[u32], i: usize, output: &mut [u32]) {
    let (low, high) = input.split_at(i);
    output[0] = total(if i & 1 == 0 { low } else { high });
    output[1] = total(&input[i..=i + 1]) + total(&[1, i as u32]);
    output[2] = match input[i.min(5)..6] {
        [] => 0,
        [only] => only,
        [first, .., last] => first * last,
    };
    for (n, slot) in output[3..].iter_mut().enumerate().rev() {
        *slot = low.len() as u32 + high[n];
    }
}

#[kernel]
fn summarize_rows(t: Thread, input: &[u32], output: &mut [u32]) {
    summarize(input, t.index(), row(output, t.index()));
}

fn sub_slices<B: Backend>(device: &Subject<B>) -> Result<()> {
    let values: Vec<u32> = (0..12).map(|i| i * i + 1).collect();
    let (input, mut output) = (device.upload(&values)?, device.zeros::<u32>(43)?);
    summarize_rows(input.slice(1..).slice(2..), output.slice_mut(3..))
        .launch(device, Grid::new(1, 8))?;
    let mut expected = [0; 43];
    (0..8).for_each(|i| summarize(&values[3..], i, row(&mut expected[3..], i)));
    assert_eq!(output.to_vec()?, expected);
    Ok(())
}

#[kernel]
fn update_fields(t: Thread, values: &mut [Nested<i8, 3>]) {
    // Each of three threads writes its own byte of an element.
    let value = &mut values[t.block_index()];
    value.items[t.index()].0 += 1;
    if t.index() == 0 {
        value.inner.0.flag ^= true;
    }
}

fn a_store_to_a_field_leaves_the_others<B: Backend>(device: &Subject<B>) -> Result<()> {
    let mut expected: Vec<_> = (0..4).map(nested).collect();
    let mut values = device.upload(&expected)?;
    update_fields(&mut values).launch(device, Grid::new(4, 3))?;
    for value in &mut expected {
        value.items.iter_mut().for_each(|item| item.0 += 1);
        value.inner.0.flag ^= true;
    }
    assert_eq!(values.to_vec()?, expected);
    Ok(())
}

#[kernel]
fn reverse_vectors<T: Element, const N: usize>(
    t: Thread,
    input: &[T],
    output: &mut [T],
    skip: usize,
) {
    let mut staged = t.shared_slice::<T>(N * t.block_size());
    let vector = input[skip..].load_vector::<N>(t.index());
    staged.store_vector::<N>(t.index(), std::array::from_fn(|i| vector[N - 1 - i]));
    t.sync_block();
    output.store_vector(t.index(), staged.load_vector::<N>(t.block_size() - 1 - t.index()));
}

fn vectors<T: Number, const N: usize, B: Backend>(device: &Device<B>) -> Result<()> {
    let (values, len) = ((1..100).map(Number::cast).collect::<Vec<T>>(), 5 * N);
    let input = device.upload(&values)?;
    for (from, skip, to) in [(0, 0, 0), (1, 0, 0), (0, 1, 3), (3, 2, 16), (16, 0, 1)] {
        let mut output = device.zeros::<T>(100)?;
        reverse_vectors::<T, N>(input.slice(from..), output.slice_mut(to..to + len), skip)
            .launch(device, Grid::new(1, 5))?;
        let mut expected = [T::ZERO; 100];
        expected[to..to + len].copy_from_slice(&values[from + skip..][..len]);
        expected[to..to + len].reverse();
        assert_eq!(output.to_vec()?, expected, "from {from} + {skip} to {to}");
    }
    Ok(())
}

fn vector_accesses_at_any_offset<B: Backend>(device: &Subject<B>) -> Result<()> {
    vectors::<u8, 16, B>(device)?;
    vectors::<i8, 4, B>(device)?;
    vectors::<i16, 8, B>(device)?;
    vectors::<u32, 3, B>(device)?;
    vectors::<f32, 4, B>(device)?;
    vectors::<f64, 4, B>(device)
}

#[kernel]
fn bytes_as_bools(t: Thread, output: &mut [(bool, u8)]) {
    let mut bytes = t.shared::<u8, 4>();
    bytes[t.index()] = t.index() as u8 * 2;
    let flag = bytes.reinterpret::<bool>()[t.index()];
    output[t.index()] = (!flag, flag as u8);
}

fn any_byte_is_a_valid_bool<B: Backend>(device: &Subject<B>) -> Result<()> {
    let mut output = device.scratch(3)?;
    bytes_as_bools(&mut output).launch(device, Grid::new(1, 3))?;
    assert_eq!(output.to_vec()?, [(true, 0), (false, 1), (false, 1)]);

    // The pool hands these bytes out again.
    drop(device.upload(&[7u8; 4096])?);
    let flags = device.scratch::<bool>(4096)?.to_vec();
    assert_eq!(flags.is_err(), device.is_strict(), "the simulator knows that nothing wrote them");
    assert!(flags.into_iter().flatten().all(|flag| std::hint::black_box(flag) as u8 <= 1));
    Ok(())
}

topic!(language::data:
    elements_of_every_layout, structs_and_tuples_as_locals, arrays_as_locals,
    references, sub_slices, a_store_to_a_field_leaves_the_others, vector_accesses_at_any_offset,
    any_byte_is_a_valid_bool,
);
