//! `slice`, `map` and `filter`, and what a call costs.

use warpsafe::{Result, prelude::*};
use warpsafe_algorithms::prelude::*;

use super::{
    assert_same,
    inputs::{around_edges, few, long, random, several_tiles, surrounded, tabulate},
    operators::{Matrix, matrix},
};
use crate::Subject;

/// The elements are odd, and neither their neighbours nor zeros are.
fn closures_see_only_real_elements<B: Backend>(subject: &Subject<B>) -> Result<()> {
    let half = op!(|x: u32| {
        assert!(x % 2 == 1, "padding");
        x / 2
    });
    let lengths = around_edges::<u32>(subject);
    let values: Vec<u32> = (0..lengths[lengths.len() - 1]).map(|i| random(i) as u32 | 1).collect();
    let halves: Vec<u32> = values.iter().map(|x| x / 2).collect();
    for len in lengths {
        let vector = subject.upload(&surrounded(&values[..len], 3, 2))?;
        let (view, halves) = (vector.slice(3..3 + len).map(&half), &halves[..len]);
        assert_same(&(&view).to_vec()?, halves, &format!("a map of {len}"));
        assert_eq!((&view).sum()?, halves.iter().fold(0, |sum, x| x.wrapping_add(sum)), "{len}");
        let maxima = (&view).inclusive_scan(Max)?;
        assert_eq!(maxima.slice(len.max(1) - 1..).to_vec()?.first(), halves.iter().max(), "{len}");
        assert_eq!(view.filter(op!(|x| x < u32::MAX))?.len(), len);
    }
    Ok(())
}

fn slices_and_maps_compose<B: Backend>(subject: &Subject<B>) -> Result<()> {
    let len = several_tiles::<u8>(subject);
    let (values, vector) = tabulate(subject, len, |i| random(i) as u8)?;
    let (scale, end) = (3u64, len - 20);
    let view = vector.slice(1..).map(|x| x.cast::<u64>() * scale).slice(2..end);
    let view = view.map(op!(|x| (x % 2 == 0, x + 1))).slice(4..=end - 9);
    let expected = values[7..=end - 6].iter().map(|&x| u64::from(x) * scale);
    let expected: Vec<_> = expected.map(|x| (x % 2 == 0, x + 1)).collect();

    assert_eq!(view.checked_len()?, expected.len());
    assert_same(&(&view).to_vec()?, &expected, "the view");
    assert_eq!(view.map(op!(|pair| pair.1)).sum()?, expected.iter().map(|pair| pair.1).sum());
    Ok(())
}

fn check_filter<B: Backend>(device: &Device<B>, lengths: &[usize], bound: u64) -> Result<()> {
    let values: Vec<u32> = (0..*lengths.iter().max().unwrap()).map(|i| random(i) as u32).collect();
    for &len in lengths {
        let (offset, values) = (len % 4, &values[..len]);
        let vector = device.upload(&surrounded(values, offset, 0))?;
        let kept = vector.slice(offset..offset + len).filter(op!(|x| (x as u64) < bound))?;
        let expected: Vec<u32> = values.iter().copied().filter(|&x| (x as u64) < bound).collect();
        assert_same(&kept.to_vec()?, &expected, &format!("those of {len} below {bound}"));
    }
    Ok(())
}

fn filters_around_every_edge<B: Backend>(subject: &Subject<B>) -> Result<()> {
    let lengths = [around_edges::<u32>(subject), around_edges::<usize>(subject)].concat();
    check_filter(subject, &lengths, 1 << 31)
}

fn filters_that_keep_none_few_or_all<B: Backend>(subject: &Subject<B>) -> Result<()> {
    let lengths = few::<u32>(subject);
    [0, 1 << 18, 1 << 32].into_iter().try_for_each(|bound| check_filter(subject, &lengths, bound))
}

fn a_long_filter<B: Backend>(subject: &Subject<B>) -> Result<()> {
    check_filter(subject, &[long(subject)], 1 << 30)
}

fn a_filter_of_structs<B: Backend>(subject: &Subject<B>) -> Result<()> {
    let make = |i| (random(i).is_multiple_of(3), matrix(i));
    let (mut values, vector) = tabulate(subject, several_tiles::<(bool, Matrix)>(subject), make)?;
    values.retain(|pair| pair.0);
    assert_same(&vector.filter(op!(|pair| pair.0))?.to_vec()?, &values, "the marked matrices");
    Ok(())
}

/// A new value in a closure is an argument, so it is the same call.
fn a_repeated_call_allocates_and_compiles_nothing<B: Backend>(subject: &Subject<B>) -> Result<()> {
    let len = several_tiles::<u64>(subject);
    let (_, unsorted) = tabulate(subject, len, |i| random(i) as u16)?;
    let (mut keys, mut values) = (subject.zeros(len)?, subject.zeros::<[u64; 3]>(len)?);
    let mut work = |scale: u16| -> Result<_> {
        keys.assign(&unsorted)?;
        keys.sort_descending()?;
        keys.sort_by_key(&mut values)?;
        keys.map(|x| x * scale).sum()?;
        keys.inclusive_scan(Sum)?.exclusive_scan(scale, Max)?;
        keys.filter(op!(|x| x > 1000))?.to_vec()?;
        Ok(subject.usage())
    };
    let first = work(2)?;
    assert!(first.compilations > 0 && first.pooled_bytes > 0);
    assert_eq!(work(3)?, first);
    Ok(())
}

topic!(algorithms::views:
    closures_see_only_real_elements,
    slices_and_maps_compose,
    filters_around_every_edge,
    filters_that_keep_none_few_or_all,
    a_long_filter,
    a_filter_of_structs,
    a_repeated_call_allocates_and_compiles_nothing,
);
