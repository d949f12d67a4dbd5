//! Our side of each row. A row's name lists the algorithms that it stands for: the one that it times,
//! and those that are the same kernel with another closure. `tests.rs` finds any that no row names.

use std::time::Duration;

use warpsafe::prelude::*;

use crate::{
    case::{Case, Data, Data::*, Front, InBoth, InM, One, Output, TOP, Unordered},
    common::{self, Result, Sample},
    items::Item,
};

pub(crate) struct Row<T> {
    names: &'static str,
    pub(crate) data: &'static [Data],
    /// Whether it needs `m` and `n` as they were.
    pub(crate) overwrites: bool,
    work: fn(&mut Case<T>) -> warpsafe::Result<Made<T>>,
    /// The peers that take numbers, which a row of any element cannot name.
    #[cfg(feature = "cpu")]
    pub(crate) on_host: fn(&str) -> Vec<crate::host::Work<T>>,
}

type Made<T> = Box<dyn Output<Case<T>>>;

impl<T: Item> Row<T> {
    pub(crate) fn name(&self) -> &'static str {
        self.names.split(' ').next().unwrap_or_default()
    }

    pub(crate) fn time(&self, case: &mut Case<T>, calls: u64) -> Result<Sample> {
        let (device, mut state) = (case.a.device().clone(), (case, None));
        let time: Duration = common::time(
            calls,
            &mut state,
            |(case, made)| {
                // The last result goes back to the pool first.
                *made = None;
                if self.overwrites {
                    case.restore()?;
                }
                Ok(device.synchronize()?)
            },
            |(case, made)| {
                *made = Some((self.work)(case)?);
                Ok(device.synchronize()?)
            },
        )?;
        Ok(Sample { time, checksum: state.1.ok_or("no call was made")?.checksum(state.0)? })
    }
}

macro_rules! rows {
    ($peers:ident, $c:ident; $($names:literal $data:tt $($overwrites:ident)?: $work:expr;)*) => {
        vec![$(Row {
            names: $names,
            data: &$data,
            overwrites: stringify!($($overwrites)?) == "overwrites",
            work: |$c| Ok(Box::new($work)),
            #[cfg(feature = "cpu")]
            on_host: crate::host::$peers,
        }),*]
    };
}

fn is_odd<T: Item>(item: Val<T>) -> Val<bool> {
    op!(|word: u64| word & 1 == 1)(T::word(item))
}

fn is_second<T: Item>(item: Val<T>) -> Val<bool> {
    op!(|word: u64| word & 2 == 2)(T::word(item))
}

/// Those that floats have too.
fn of_any_or_float<T: Item>(sums: &'static [Data]) -> Vec<Row<T>> {
    let mut rows = rows! { of_any, c;
        "reduce" []: One(c.a.reduce(T::default(), T::add)?);
        "inclusive_scan exclusive_scan" []: c.a.inclusive_scan(T::add)?;
        "reproducible_reduce" []: One(c.a.reproducible().reduce(T::default(), T::add)?);
        "reproducible_scan" []: c.a.reproducible().inclusive_scan(T::add)?;
    };
    rows.iter_mut().for_each(|row| row.data = sums);
    rows.extend(rows! { of_any, c;
        "sort sort_descending" [Uniform, Skewed, Sorted, Reversed] overwrites: c.m.sort().map(|()| InM)?;
        "top_k bottom_k arg_top_k arg_bottom_k" [Uniform, Sorted]: Unordered(c.a.top_k(TOP)?);
    });
    rows
}

pub(crate) fn of_any<T: Item>() -> Vec<Row<T>> {
    let mut rows = of_any_or_float::<T>(&[Uniform]);
    rows.extend(rows! { of_any, c;
        "assign to_device_vec" [Uniform]: c.m.assign(c.a.map(|x| T::add(x, x))).map(|()| InM)?;
        "update replace" [Uniform] overwrites: c.m.update(|x| T::add(x, x)).map(|()| InM)?;
        "update_with" [Uniform] overwrites: c.m.update_with(&c.b, T::add).map(|()| InM)?;
        "fill sequence" [Uniform]: ViewMut::fill(&mut c.m, T::default()).map(|()| InM)?;
        "reverse" [Uniform] overwrites: c.m.reverse().map(|()| InM)?;
        "gather" [Uniform]: c.m.assign(c.a.gather(&c.indices)).map(|()| InM)?;
        "scatter" [Uniform]: c.m.scatter(&c.indices, &c.a).map(|()| InM)?;
        "shuffle" [Uniform]: Unordered(c.a.shuffled(1).to_device_vec()?);
        "for_each" [Late]: c.a.map(T::word).for_each(op!(|word| assert!(word < 9))).map(|()| One(0u8))?;
        "gather_ranges segments_between" [Uniform]: {
            let (starts, ends) = (c.offsets.slice(..c.offsets.len() - 1), c.offsets.slice(1..));
            c.a.gather_ranges(starts, ends.zip(starts).map(op!(|(end, start)| end - start)))?
        };

        "count" [Uniform]: One(c.a.count(is_odd)?);
        "position any all find" [Early, Late]: One(c.a.position(is_odd)?.unwrap_or(0));
        "equal" [Late]: One(u8::from(c.a.equal(&c.b)?));
        "is_sorted" [Sorted, Uniform]: One(u8::from(c.a.is_sorted()?));

        "exclusive_scan_in_place inclusive_scan_in_place" [Uniform] overwrites:
            c.m.exclusive_scan_in_place(T::default(), T::add).map(|()| InM)?;
        "inclusive_scan_by_key exclusive_scan_by_key" [Runs]: c.a.inclusive_scan_by_key(&c.b, T::add)?;
        "reduce_by_key" [Runs]: c.a.reduce_by_key(&c.b, T::add)?;
        "run_lengths" [Runs]: c.a.run_lengths()?;

        "filter remove_if filter_counted" [Uniform, Skewed]: c.a.filter(is_odd)?;
        "select select_counted" [Uniform]: c.a.select(&c.flags)?;
        "unique unique_counted" [Runs, Sorted]: c.a.unique()?;
        "partition" [Uniform]: c.a.partition(is_odd)?;
        "partition3" [Uniform]: { let [x, y, z] = c.a.partition3(is_odd, is_second)?; (x, (y, z)) };
        "filter_in_place unique_in_place" [Uniform] overwrites: Front(c.m.filter_in_place(is_odd)?);

        "sort_by_key sort_by_key_descending" [Uniform, Skewed] overwrites: c.m.sort_by_key(&mut c.n).map(|()| InBoth)?;
        "sort_on sort_on_descending" [Uniform] overwrites: c.m.sort_on(|x| T::word(x).cast::<u32>()).map(|()| InM)?;
        "sort_by" [Uniform, Sorted] overwrites: c.m.sort_by(op!(|a: T, b: T| a < b)).map(|()| InM)?;
        "argsort" [Uniform]: c.a.argsort()?;

        "lower_bound upper_bound equal_range" [Sorted]: c.a.lower_bound(c.b.gather(c.indices.slice(..c.half / 4)))?;
        "merge merge_by" [Sorted]: c.a.slice(..c.half).merge(c.b.slice(..c.half))?;
        "intersection difference" [Sorted]: c.a.slice(..c.half).intersection(c.b.slice(..c.half))?;
        "union symmetric_difference" [Sorted]: c.a.slice(..c.half).union(c.b.slice(..c.half))?;
        "union_by_key intersection_by_key difference_by_key symmetric_difference_by_key" [Sorted]: {
            let (a, b) = (c.a.slice(..c.half), c.b.slice(..c.half));
            a.union_by_key(c.b.slice(c.half..2 * c.half), b, c.a.slice(c.half..2 * c.half))?
        };

        "segment_reduce" [Uniform]: c.a.segments(&c.offsets).reduce(T::default(), T::add)?;
        "segment_scan" [Uniform]: c.a.segments(&c.offsets).inclusive_scan(T::add)?;
    });
    rows
}

/// Those that take only numbers, and floats among them.
fn of_number_or_float<T: Item + Number>(sums: &'static [Data]) -> Vec<Row<T>> {
    let mut rows = rows! { of_number, c;
        "sum sum_as product" []: One(Number::cast::<T>(c.a.sum()?));
        "dot" []: One(c.a.dot(&c.b)?);
    };
    rows.iter_mut().for_each(|row| row.data = sums);
    rows.extend(rows! { of_number, c;
        "max min" [Uniform]: One(c.a.max()?.unwrap_or_default());
        "minmax" [Uniform]: { let (min, max) = c.a.minmax()?.unwrap_or_default(); (One(min), One(max)) };
        "argmax argmin" [Uniform]: One(c.a.argmax()?.unwrap_or(0));
        "histogram_even histogram" [Bytes]: c.a.histogram_even(64, 0.0..256.0)?;
        "histogram_by_edges" [Bytes]: c.a.histogram_by_edges(&c.edges)?;
        "sorted sorted_descending" [Uniform]: c.a.segments(&c.offsets).sorted()?;
    });
    rows
}

pub(crate) fn of_number<T: Item + Number>() -> Vec<Row<T>> {
    let mut rows = of_any::<T>();
    rows.extend(of_number_or_float::<T>(&[Uniform]));
    rows.extend(rows! { of_number, c;
        "adjacent_difference" [Uniform]: c.a.adjacent_difference()?;
        "segment_argmax" [Uniform]: c.a.segments(&c.offsets).argmax()?;
        "sorted_by_key sorted_by_key_descending" [Uniform]: c.a.segments(&c.offsets).sorted_by_key(&c.b)?;
    });
    rows
}

pub(crate) fn of_float() -> Vec<Row<f32>> {
    let mut rows = of_any_or_float(&[Sparse]);
    rows.extend(of_number_or_float(&[Sparse]));
    rows
}
