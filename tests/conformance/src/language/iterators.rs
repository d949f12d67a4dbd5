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

#[device_fn]
fn hash(items: impl IntoIterator<Item = usize>) -> usize {
    items.into_iter().fold(1, |hash, item| hash.wrapping_mul(31).wrapping_add(item))
}

fn adaptors_come_in_any_order<B: Backend>(device: &Subject<B>) -> Result<()> {
    agree!(device, (0..9).flat_map(|n| (0..4).map(move |k| (n, k))), |(n, k): (usize, usize)| {
        let all = [3, 1, 4, 1, 5, 9, 2, 6];
        let (mapped, odd) = (|| all[..n].iter().map(|x| x + 1), || (0..n).filter(|x| x % 2 == 1));
        let mut calls = 0;
        let counted = (0..n).inspect(|x| calls = calls * 3 + x).skip(1).step_by(2).take(k);
        let forwards = [
            hash(counted),
            hash(odd().enumerate().skip(k).map(|(i, x)| i * 10 + x)),
            hash(mapped().zip(odd().chain(20..22)).map(|(a, b)| a * b)),
            hash(mapped().take_while(|&x| x != 6).skip_while(|&x| x > k + 1)),
            hash(mapped().scan(k, |sum, x| (x < 9).then(|| std::mem::replace(sum, *sum + x)))),
            hash(odd().flat_map(|x| k..x).map_while(|x| 4usize.checked_sub(x))),
            hash(all.chunks(3).flatten().filter_map(|x| x.checked_sub(n)).step_by(k + 1)),
            hash(
                std::iter::successors(Some(n), |x| x.checked_sub(k + 1)).chain(std::iter::once(k)),
            ),
        ];
        let backwards = [
            hash(mapped().enumerate().skip(k).rev().map(|(i, x)| i * 10 + x)),
            hash(mapped().take(k + 2).zip(1..6).rev().map(|(a, b)| a * b)),
            hash(mapped().step_by(k + 1).rev().skip(1)),
            hash(odd().chain(mapped()).flat_map(|x| [x, k]).rev()),
        ];
        (forwards, backwards, calls, mapped().skip(k).len())
    });
    Ok(())
}

fn consumers_find_what_rusts_do<B: Backend>(device: &Subject<B>) -> Result<()> {
    agree!(device, 0..9, |n: usize| {
        let mut all = [(3, 0), (1, 1), (4, 2), (1, 3), (5, 4), (9, 5), (5, 6), (9, 7)];
        let (own, keys) = (|| all[..n].iter(), || all[..n].iter().map(|it| it.0));
        let items = [
            own().min_by_key(|it| it.0).copied(),
            own().max_by_key(|it| it.0).copied(),
            own().max().copied(),
            own().min_by(|a, b| b.0.cmp(&a.0)).copied(),
            own().find(|it| it.0 > 4).copied(),
            own().rfind(|it| it.0 < 4).copied(),
            own().nth(3).copied(),
            own().take_while(|it| it.0 < 5).last().copied(),
        ];
        let numbers = [
            keys().min(),
            keys().reduce(|a, b| a * 2 - b),
            keys().find_map(|x| (x > 3).then_some(-x)),
        ];
        let positions = [keys().position(|x| x == 5), keys().rposition(|x| x == 1)];
        if let Some(largest) = all[..n].iter_mut().max_by_key(|it| it.0) {
            largest.1 = -1;
        }
        (items, numbers, positions, all)
    });
    Ok(())
}

#[device_fn]
fn two(items: &mut impl Iterator<Item = u8>) -> Option<u8> {
    Some(items.next()?.wrapping_add(items.next()?))
}

fn an_iterator_in_a_variable_goes_on_where_it_stopped<B: Backend>(
    device: &Subject<B>,
) -> Result<()> {
    agree!(device, 0..9, |n: u8| {
        let (mut range, mut top) = (0..n, 250 + n / 2..=u8::MAX);
        let ranges = [
            range.next(),
            range.next_back(),
            range.find(|x| x % 3 == 2),
            Some(range.start),
            two(&mut top),
            top.next_back(),
            two(&mut top),
            top.next(),
        ];
        let all = [3u8, 1, 4, 1, 5, 9, 2, 6];
        let mut items =
            all[..n as usize].iter().copied().filter(|&x| x != 4).enumerate().peekable();
        let mut sum = items.by_ref().take(2).map(|it| it.1 as usize).sum::<usize>();
        while let Some((i, x)) = items.next_if(|it| it.1 < 9) {
            sum = sum * 10 + i + x as usize + items.peek().map_or(0, |it| it.1 as usize);
        }
        let mut rest = all.iter().skip(1);
        let found = rest.any(|&x| x == n);
        (
            ranges,
            sum,
            items.clone().count(),
            items.next(),
            found,
            rest.len(),
            rest.next_back().copied(),
        )
    });
    Ok(())
}

topic!(language::iterators:
    chunks_and_windows, adaptors_and_consumers, a_function_by_name_is_an_op, adaptors_come_in_any_order,
    consumers_find_what_rusts_do, an_iterator_in_a_variable_goes_on_where_it_stopped,
);
