//! Each expected value is what Thrust's documentation says of the call in the row's first cell.

use warpsafe::prelude::*;

use crate::Row;

const NAN: f32 = f32::NAN;

/// Each body has the device `d`, `v` of 3, 1, 4, 1, 5 and `w` of 2, 2, 0, 0, 1. It ends with a view
/// and its elements, or with a value and what that must be.
macro_rules! rows {
    ($d:ident, $v:ident, $w:ident; $($start:literal: $body:expr => $how:tt $expected:expr,)*) => {
        pub(crate) const ROWS: &[Row] = &[$(($start, |$d| {
            #[allow(unused, reason = "few rows need both, or write them")]
            let (mut $v, mut $w) = ($d.upload(&[3i32, 1, 4, 1, 5])?, $d.upload(&[2i32, 2, 0, 0, 1])?);
            assert_eq!(rows!(@$how $body), $expected, $start);
            Ok(())
        })),*];
    };
    (@has $view:expr) => { $view.to_vec()? };
    (@is $value:expr) => { $value };
}

fn both<A: Element, B: Element>(pair: (DeviceVec<A>, DeviceVec<B>)) -> (Vec<A>, Vec<B>) {
    (pair.0.to_vec().unwrap(), pair.1.to_vec().unwrap())
}

rows! { d, v, w;
    "begin()": { v.slice_mut(..2).fill(0)?; v.slice(1..3) } => has [0, 4],
    "constant_iterator": d.constant(7, 2) => has [7, 7],
    "counting_iterator": d.counting(7, 2).enumerate() => has [(0, 7), (1, 8)],
    "transform_iterator": v.map(|x| -x) => has [-3, -1, -4, -1, -5],
    "permutation_iterator": {
        v.gather_mut(w.slice(3..)).update(|x| x * 10)?;
        v.gather(&w)
    } => has [4, 4, 30, 30, 10],
    "zip_iterator": v.zip(&w).zip(&v).slice(..1) => has [((3, 2), 3)],
    "reverse_iterator": { w.rev_mut().sequence(0)?; w.rev() } => has [0, 1, 2, 3, 4],
    "strided_iterator": { v.step_by_mut(4).fill(0)?; v.step_by(2) } => has [0, 4, 0],
    "discard_iterator": w.reduce_by_key(&v, Sum)?.1 => has [4, 5, 5],
    "transform_output_iterator": (&v.inclusive_scan(Sum)?).map(|x| -x) => has [-3, -4, -8, -9, -14],
    "shuffle_iterator": (v.shuffled(1).product()?, d.generate(4, |i| (3 * i + 1) % 4).to_vec()?)
        => is (60, vec![1, 0, 3, 2]),

    "copy": { w.assign(&v)?; (&w).to_device_vec()? } => has [3, 1, 4, 1, 5],
    "fill": { v.fill(9)?; v } => has [9; 5],
    "sequence": {
        v.sequence(2)?;
        w.assign(d.counting(0, 5).map(|i| 1 + 3 * i))?;
        both((v, w))
    } => is (vec![2, 3, 4, 5, 6], vec![1, 4, 7, 10, 13]),
    "tabulate": { v.assign(d.generate(5, |i| -i.cast::<i32>()))?; v } => has [0, -1, -2, -3, -4],
    "Random engines": d.random::<f32>(1, 4000).histogram_even(2, 0.0..1.0)?.to_vec()?
        .iter().map(|count| (count + 100) / 200).collect::<Vec<_>>() => is [10, 10],
    "transform": {
        v.update(|x| x * 2)?;
        v.update_with(&w, |x, y| x - y)?;
        v.zip(&w).map(op!(|(x, y)| x * y))
    } => has [8, 0, 0, 0, 9],
    "transform_if": { v.update(op!(|x| if x > 3 { -x } else { x }))?; v } => has [3, 1, -4, 1, -5],
    "replace": {
        let mut m = d.upload(&[-0.0, NAN, 1.0])?;
        m.replace(0.0, 2.0).and_then(|()| m.replace(NAN, 3.0))?;
        format!("{:?}", m.to_vec()?)
    } => is "[2.0, NaN, 1.0]",
    "for_each": v.for_each(op!(|x| assert!(x < 5))).and_then(|()| d.synchronize()).is_err() => is true,
    "adjacent_difference": v.adjacent_difference()? => has [3, -2, 3, -3, 4],
    "gather": { let mut m = d.zeros(5)?; m.assign(v.gather(&w))?; m } => has [4, 4, 3, 3, 1],
    "scatter": { v.scatter(w.slice(3..), d.counting(7, 2))?; v } => has [7, 8, 4, 1, 5],
    "gather_if": v.gather(&w.select(v.map(op!(|x| x > 3)))?) => has [3, 1],
    "reverse": { v.reverse()?; v } => has [5, 1, 4, 1, 3],
    "swap_ranges": {
        v.zip_mut(&mut w).update(op!(|(a, b)| (b, a)))?;
        both((v, w))
    } => is (vec![2, 2, 0, 0, 1], vec![3, 1, 4, 1, 5]),
    "shuffle": {
        let all = d.counting(0, 99);
        let mut m = (&all).shuffled(1).to_device_vec()?;
        m.shuffle(2)?;
        (m.equal(&all)?, m.sort().and_then(|()| m.equal(&all))?)
    } => is (false, true),

    "reduce": {
        let bytes = d.upload(&[200u8, 100])?;
        (v.reduce(9, Max)?, v.product()?, bytes.sum()?, bytes.sum_as::<i32>()?)
    } => is (9, 60, 44, 300),
    "reduce_into": { v.reduce_into(w.slice_mut(..1), 1, Sum)?; w } => has [15, 2, 0, 0, 1],
    "inner_product": v.dot(&w)? => is 13,
    "min_element": {
        let floats = d.upload(&[NAN, 0.0, -0.0, 2.0, 2.0])?;
        (v.argmin()?, floats.argmin()?, floats.argmax()?, floats.max()?)
    } => is (Some(1), Some(2), Some(3), Some(2.0)),
    "minmax_element": v.minmax()? => is Some((1, 5)),
    "count": v.count(op!(|x| x == 1))? => is 2,
    "all_of": (v.all(op!(|x| x > 1))?, v.any(op!(|x| x > 4))?, !v.any(op!(|x| x > 5))?)
        => is (false, true, true),
    "equal": {
        let floats = d.upload(&[0.0, -0.0, NAN])?;
        (v.equal(&w)?, floats.slice(..1).equal(floats.slice(1..2))?, floats.equal(&floats)?)
    } => is (false, true, false),
    "is_sorted": (v.is_sorted()?, d.upload(&[0.0, -0.0, 1.0, -NAN])?.is_sorted()?) => is (false, true),
    "is_sorted_until": v.slice(1..4).zip(v.slice(2..)).position(op!(|(a, b)| b < a))?.map(|at| at + 1)
        => is Some(2),
    "reduce_by_key": both(w.reduce_by_key(&v, Sum)?) => is (vec![2, 0, 1], vec![4, 5, 5]),
    "inclusive_scan": { v.inclusive_scan_in_place(Sum)?; v } => has [3, 4, 8, 9, 14],
    "exclusive_scan": v.exclusive_scan(1, Sum)? => has [1, 4, 5, 9, 10],
    "inclusive_scan_by_key": both((w.inclusive_scan_by_key(&v, Sum)?, w.exclusive_scan_by_key(&v, 1, Sum)?))
        => is (vec![3, 4, 4, 5, 5], vec![1, 4, 1, 5, 1]),

    "copy_if": both((v.filter(op!(|x| x > 1))?, v.select(w.map(op!(|x| x == 0)))?))
        => is (vec![3, 4, 5], vec![4, 1]),
    "remove": (v.remove_if(op!(|x| x == 1))?.to_vec()?, v.filter_in_place(op!(|x| x != 1))?)
        => is (vec![3, 4, 5], 3),
    "partition": both(v.partition(op!(|x| x > 3))?) => is (vec![4, 5], vec![3, 1, 1]),
    "unique": (w.unique()?.to_vec()?, d.upload(&[0.0, -0.0, NAN, NAN])?.unique_in_place()?)
        => is (vec![2, 0, 1], 2),
    "unique_by_key": both(w.reduce_by_key(&v, |first, _| first)?) => is (vec![2, 0, 1], vec![3, 4, 5]),

    "sort": {
        let mut m = d.upload(&[-NAN, 0.0, -0.0, -1.0])?;
        m.sort().and_then(|()| v.sort_descending())?;
        format!("{:?}", both((m, v)))
    } => is "([-1.0, 0.0, -0.0, NaN], [5, 4, 3, 1, 1])",
    "The same with a comparator": { v.sort_by(op!(|a, b| a % 2 < b % 2))?; v } => has [4, 3, 1, 1, 5],
    "sort_by_key": { w.sort_by_key(&mut v)?; v } => has [4, 1, 5, 3, 1],
    "find": (v.position(op!(|x| x == 1))?, v.find(op!(|x| x > 3))?) => is (Some(1), Some(4)),
    "find_if_not": [1, -1].map(|least| w.position(op!(|x| !(x > least))).unwrap().unwrap_or(w.len()))
        => is [2, 5],
    "mismatch": w.zip(d.constant(2, 5)).position(op!(|(a, b)| a != b))? => is Some(2),
    "lower_bound": { w.sort()?; both((w.lower_bound(&v)?, w.upper_bound(&v)?)) }
        => is (vec![5, 2, 5, 2, 5], vec![5, 3, 5, 3, 5]),
    "binary_search": {
        w.sort()?;
        w.equal_range(&v)?.map(op!(|(low, high)| low < high)).to_device_vec()?
    } => has [false, true, false, true, false],
    "merge": v.slice(1..3).merge(w.slice(2..))? => has [0, 0, 1, 1, 4],
    "merge_by_key": v.zip(&w).slice(1..3).merge_by(v.zip(&w).slice(3..), op!(|a, b| a.0 < b.0))?
        => has [(1, 2), (1, 0), (4, 0), (5, 1)],
    "set_union": {
        v.sort().and_then(|()| w.sort())?;
        let sets = [v.union(&w)?, v.intersection(&w)?, v.difference(&w)?, v.symmetric_difference(&w)?];
        format!("{:?}", sets.map(|set| set.to_vec().unwrap()))
    } => is "[[0, 0, 1, 1, 2, 2, 3, 4, 5], [1], [1, 3, 4, 5], [0, 0, 1, 2, 2, 3, 4, 5]]",
}
