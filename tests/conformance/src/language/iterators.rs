//! Iterator adaptors and consumers.

use warpsafe::{Result, prelude::*};

use crate::Subject;

#[device_fn]
fn square<T: Number>(x: T) -> T {
    x * x
}

#[device_fn]
fn statistics(values: &[i32], n: usize) -> ([i32; 6], usize, [bool; 2], u32) {
    let mut digits = 0;
    for digit in values.iter().skip(n).take(4).map(|x| x.abs()).filter(|&x| x < 9) {
        digits = digits * 10 + digit;
    }
    let mut calls = 0;
    let found = values.iter().any(|&x| {
        calls += 1;
        x == n as i32
    });
    let dot = values.iter().zip(&values[n.min(values.len())..]).map(|(a, b)| a * b);
    let sums = [
        values.iter().cloned().map(square).sum(),
        dot.sum::<i32>(),
        (1..=n as i32).product(),
        values.iter().step_by(2).skip(1).rev().fold(digits, |hash, x| hash * 3 + x),
        values.iter().copied().take(n).fold(i32::MIN, i32::max),
        calls,
    ];
    let nothing: f32 = (0..n / 9).map(|i| i as f32).sum();
    (sums, (0..n).filter(|i| i % 3 == 1).count(), [found, (2..n).all(|i| i < 5)], nothing.to_bits())
}

fn adaptors_and_consumers<B: Backend>(device: &Subject<B>) -> Result<()> {
    let on_host = [3, -1, 4, 1, -5, 9, 2];
    let values = device.upload(&on_host)?;
    let lengths = Vec::from_iter(0..10);
    super::agree(device, &lengths, op!(|n| statistics(&values[..], n)), |n| {
        statistics(&on_host, n)
    });
    agree!(device, 0..10, |n: usize| {
        let mut own = [n as i32, 2, -7, 30];
        own.iter_mut().skip(1).for_each(|x| *x -= n as i32);
        (statistics(&own, n), statistics(&[], n), own.map(self::square))
    });
    agree!(device, 0..4, |n: usize| {
        let (mut range, mut sum) = (0..n, 0);
        range.end += 2;
        for x in [1, 2, 3].iter_mut() {
            *x += n;
            sum += *x;
        }
        (range.clone().any(|i| i == 3), range.sum::<usize>(), sum)
    });
    Ok(())
}

fn a_function_by_name_is_an_op<B: Backend>(device: &Subject<B>) -> Result<()> {
    assert_eq!(super::map(device, &[3u8, 5], op!(square))?, [9, 25]);
    assert_eq!(super::map(device, &[4.0, 0.25], op!(f32::sqrt))?, [2.0, 0.5]);
    Ok(())
}

fn chunks_and_windows<B: Backend>(device: &Subject<B>) -> Result<()> {
    let sizes = [1, 2, 3, 7, 8, usize::MAX];
    agree!(device, sizes.into_iter().flat_map(|n| (0..=7).map(move |len| (n, len))), |(n, len)| {
        let (mut all, mut hash) = ([3, 1, 4, 1, 5, 9, 2], [0usize; 4]);
        let own = &mut all[..len];
        for (k, part) in own.chunks_mut(n).enumerate() {
            part[part.len() - 1] += 10 * k;
        }
        for part in own.chunks_exact_mut(n).rev().skip(1) {
            part.swap(0, n - 1);
        }
        for part in own.chunks(n).rev() {
            hash[0] = hash[0] * 31 + part.len() + part[0];
        }
        for (row, x) in own.chunks_exact(n).zip(own.iter()) {
            hash[1] = hash[1] * 31 + row.iter().sum::<usize>() * x;
        }
        hash[2] = own.windows(n).step_by(2).map(|window| window[n - 1]).sum();
        hash[3] = all.windows(2).filter(|pair| pair[0] < pair[1]).count();
        (all, hash)
    });

    let (sizes, mut out) = (device.upload(&[0usize])?, device.zeros(1)?);
    let count = super::apply(&sizes, &mut out, op!(|n| [1, 2].chunks(n).count()));
    let report = device.report(count.launch(device, Grid::new(1, 1)));
    assert!(report.findings()[0].message.contains("cannot be empty"), "{report}");
    Ok(())
}

topic!(language::iterators: chunks_and_windows, adaptors_and_consumers, a_function_by_name_is_an_op);
