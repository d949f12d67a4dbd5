//! The peers on a CPU: for each row a plain loop or a call of `std`, and rayon where it has the work.

use std::{cmp::Ordering, hint::black_box};

use rand::{SeedableRng, rngs::SmallRng, seq::SliceRandom};
use rayon::prelude::*;
use warpsafe::prelude::Number;

use crate::{
    case::{Case, Front, InBoth, InM, One, Output, TOP, Unordered},
    common::{self, Result, Sample},
    items::Item,
    median,
    rows::Row,
};

/// A [`Case`] in the host's memory.
pub(crate) struct Host<T> {
    a: Vec<T>,
    b: Vec<T>,
    m: Vec<T>,
    n: Vec<T>,
    indices: Vec<u32>,
    flags: Vec<bool>,
    offsets: Vec<u32>,
    edges: Vec<T>,
    half: usize,
}

pub(crate) type Work<T> = fn(&mut Host<T>) -> Box<dyn Output<Host<T>>>;

impl<T: Item> Host<T> {
    pub(crate) fn of(case: &Case<T>) -> Result<Self> {
        // The peers' results then reuse their memory, as ours do from the pool.
        #[cfg(target_env = "gnu")]
        // SAFETY: it only changes where later allocations come from.
        unsafe {
            libc::mallopt(libc::M_MMAP_MAX, 0);
            libc::mallopt(libc::M_TRIM_THRESHOLD, i32::MAX);
        }
        let (a, b, edges) = (case.a.to_vec()?, case.b.to_vec()?, case.edges.to_vec()?);
        let (indices, flags, offsets) =
            (case.indices.to_vec()?, case.flags.to_vec()?, case.offsets.to_vec()?);
        Ok(Self {
            m: a.clone(),
            n: b.clone(),
            a,
            b,
            indices,
            flags,
            offsets,
            edges,
            half: case.half,
        })
    }

    /// The seconds and the checksum of a row's fastest peer.
    pub(crate) fn best(&mut self, row: &Row<T>) -> Result<(f64, u64)> {
        let time = |work| median(|calls| self.time(work, row.overwrites, calls));
        let all = (row.on_host)(row.name()).into_iter().map(time).collect::<Result<Vec<_>>>()?;
        if all.windows(2).any(|pair| pair[0].1 != pair[1].1) {
            return Err("its peers differ".into());
        }
        Ok(all.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).ok_or("it has no peer")?)
    }

    fn time(&mut self, work: Work<T>, overwrites: bool, calls: u64) -> Result<Sample> {
        let mut state = (self, None);
        let prepare = |(host, made): &mut (&mut Self, _)| {
            *made = None;
            if overwrites {
                host.m.clone_from(&host.a);
                host.n.clone_from(&host.b);
            }
            Ok(())
        };
        let time = common::time(calls, &mut state, prepare, |(host, made)| {
            *made = Some(black_box(work(black_box(host))));
            Ok(())
        })?;
        Ok(Sample { time, checksum: state.1.ok_or("no call was made")?.checksum(state.0)? })
    }

    fn segments(&self) -> impl IndexedParallelIterator<Item = std::ops::Range<usize>> {
        self.offsets.par_windows(2).map(range)
    }
}

fn range(ends: &[u32]) -> std::ops::Range<usize> {
    ends[0] as usize..ends[1] as usize
}

fn checksum<T: Item>(items: &[T]) -> warpsafe::Result<u64> {
    Ok(items
        .iter()
        .zip(1..)
        .fold(0, |sum: u64, (item, i)| sum.wrapping_add(item.host_word().wrapping_mul(i))))
}

impl<T: Item> Output<Host<T>> for InM {
    fn checksum(&self, host: &Host<T>) -> warpsafe::Result<u64> {
        checksum(&host.m)
    }
}

impl<T: Item> Output<Host<T>> for InBoth {
    fn checksum(&self, host: &Host<T>) -> warpsafe::Result<u64> {
        Ok(checksum(&host.m)?.wrapping_add(checksum(&host.n)?))
    }
}

impl<T: Item> Output<Host<T>> for Front {
    fn checksum(&self, host: &Host<T>) -> warpsafe::Result<u64> {
        checksum(&host.m[..self.0])
    }
}

impl<T, U: Item> Output<Host<T>> for Vec<U> {
    fn checksum(&self, _: &Host<T>) -> warpsafe::Result<u64> {
        checksum(self)
    }
}

impl<T: Item> Output<Host<T>> for Unordered<Vec<T>> {
    fn checksum(&self, _: &Host<T>) -> warpsafe::Result<u64> {
        Ok(self.0.iter().map(|item| item.host_word()).fold(0, u64::wrapping_add))
    }
}

/// The ways to do each row's work.
macro_rules! peers {
    ($name:ident, $h:ident; $($row:literal: $($work:expr),+;)*) => {
        match $name {
            $($row => vec![$((|$h| Box::new($work)) as Work<T>),+],)*
            _ => Vec::new(),
        }
    };
}

fn order<T: Item>(a: &T, b: &T) -> Ordering {
    a.partial_cmp(b).unwrap_or(Ordering::Equal)
}

fn is_odd<T: Item>(item: &T) -> bool {
    item.host_word() & 1 == 1
}

fn total<T: Item>(items: &[T]) -> T {
    items.iter().copied().fold(T::default(), T::host_add)
}

fn scan<T: Item>(items: &[T]) -> impl Iterator<Item = T> {
    let mut sum = T::default();
    items.iter().map(move |&item| {
        sum = sum.host_add(item);
        sum
    })
}

/// A filter with no branch to mispredict.
fn kept<T: Item>(items: &[T], keep: impl Fn(usize) -> bool) -> Vec<T> {
    let (mut out, mut count) = (vec![T::default(); items.len()], 0);
    for (i, &item) in items.iter().enumerate() {
        out[count] = item;
        count += usize::from(keep(i));
    }
    out.truncate(count);
    out
}

/// Goes through the first halves in order, and takes what `visit` gives for each step: the places in both
/// and which is less. Equal elements step together if they `pair`.
fn walk<T: Item, U>(
    h: &Host<T>,
    pair: bool,
    visit: impl Fn(usize, usize, Ordering) -> Option<U>,
) -> Vec<U> {
    let (mut i, mut j, mut out) = (0, 0, Vec::with_capacity(2 * h.half));
    while i < h.half && j < h.half {
        let found =
            order(&h.a[i], &h.b[j]).then(if pair { Ordering::Equal } else { Ordering::Less });
        out.extend(visit(i, j, found));
        (i, j) = (i + usize::from(found.is_le()), j + usize::from(found.is_ge()));
    }
    out.extend((i..h.half).filter_map(|i| visit(i, j, Ordering::Less)));
    out.extend((j..h.half).filter_map(|j| visit(i, j, Ordering::Greater)));
    out
}

fn sort_pairs<T: Item>(h: &mut Host<T>, sort: fn(&mut [(T, T)])) -> InBoth {
    let mut pairs = Vec::from_iter(h.m.iter().copied().zip(h.n.iter().copied()));
    sort(&mut pairs);
    pairs.into_iter().zip(h.m.iter_mut().zip(&mut h.n)).for_each(|(pair, (m, n))| (*m, *n) = pair);
    InBoth
}

fn argsort<T: Item>(items: &[T], sort: fn(&mut [(T, usize)])) -> Vec<usize> {
    let mut pairs = Vec::from_iter(items.iter().copied().zip(0..));
    sort(&mut pairs);
    Vec::from_iter(pairs.into_iter().map(|pair| pair.1))
}

/// Changes a copy, or `m` itself.
fn changed<V>(mut items: V, change: impl FnOnce(&mut V)) -> V {
    change(&mut items);
    items
}

pub(crate) fn of_any<T: Item>(name: &str) -> Vec<Work<T>> {
    let name = name.trim_start_matches("reproducible_");
    peers! { name, h;
        "reduce": One(total(&h.a)), One(h.a.par_chunks(1 << 14).map(total).reduce(T::default, T::host_add));
        "inclusive_scan": Vec::from_iter(scan(&h.a));
        "scan": Vec::from_iter(scan(&h.a));
        "sort": { h.m.sort_unstable_by(order); InM }, { h.m.par_sort_unstable_by(order); InM };
        "top_k": Unordered(changed(h.a.clone(), |all| {
            all.select_nth_unstable_by(TOP, |a, b| order(b, a));
            all.truncate(TOP);
        }));

        "assign": { h.m.iter_mut().zip(&h.a).for_each(|(m, &a)| *m = a.host_add(a)); InM },
            { h.m.par_iter_mut().zip(&h.a).for_each(|(m, &a)| *m = a.host_add(a)); InM };
        "update": { h.m.iter_mut().for_each(|m| *m = m.host_add(*m)); InM },
            { h.m.par_iter_mut().for_each(|m| *m = m.host_add(*m)); InM };
        "update_with": { h.m.iter_mut().zip(&h.b).for_each(|(m, &b)| *m = m.host_add(b)); InM },
            { h.m.par_iter_mut().zip(&h.b).for_each(|(m, &b)| *m = m.host_add(b)); InM };
        "fill": { h.m.fill(T::default()); InM }, { h.m.par_chunks_mut(1 << 16).for_each(|part| part.fill(T::default())); InM };
        "reverse": { h.m.reverse(); InM };
        "gather": { h.m.iter_mut().zip(&h.indices).for_each(|(m, &i)| *m = h.a[i as usize]); InM },
            { h.m.par_iter_mut().zip(&h.indices).for_each(|(m, &i)| *m = h.a[i as usize]); InM };
        "scatter": { h.indices.iter().zip(&h.a).for_each(|(&i, &a)| h.m[i as usize] = a); InM };
        "shuffle": Unordered(changed(h.a.clone(), |all| all.shuffle(&mut SmallRng::seed_from_u64(1))));
        "for_each": changed(One(0u8), |_| h.a.iter().for_each(|a| assert!(a.host_word() < 9))),
            changed(One(0u8), |_| h.a.par_iter().for_each(|a| assert!(a.host_word() < 9)));
        "gather_ranges": changed(Vec::with_capacity(h.a.len()), |out| {
            h.offsets.windows(2).for_each(|ends| out.extend_from_slice(&h.a[range(ends)]));
        });

        "count": One(h.a.iter().filter(|a| is_odd(*a)).count()), One(h.a.par_iter().filter(|a| is_odd(*a)).count());
        "position": One(h.a.iter().position(is_odd).unwrap_or(0)), One(h.a.par_iter().position_first(is_odd).unwrap_or(0));
        "equal": One(u8::from(h.a == h.b)),
            One(u8::from(h.a.par_chunks(1 << 14).zip(h.b.par_chunks(1 << 14)).all(|(a, b)| a == b)));
        "is_sorted": One(u8::from(h.a.is_sorted())), One(u8::from(h.a.par_windows(2).all(|pair| pair[0] <= pair[1])));

        "exclusive_scan_in_place": { _ = h.m.iter_mut().fold(T::default(), |sum, m| sum.host_add(std::mem::replace(m, sum))); InM };
        "inclusive_scan_by_key": {
            let (mut last, mut sum) = (h.a[0], T::default());
            Vec::from_iter(h.a.iter().zip(&h.b).map(|(&key, &value)| {
                (last, sum) = (key, if key == last { sum.host_add(value) } else { value });
                sum
            }))
        };
        "reduce_by_key": {
            let mut rest = &h.b[..];
            let sum = |run: &[T]| (run[0], total(rest.split_off(..run.len()).unwrap_or_default()));
            h.a.chunk_by(T::eq).map(sum).collect::<(Vec<_>, Vec<_>)>()
        };
        "run_lengths": h.a.chunk_by(T::eq).map(|run| (run[0], run.len())).collect::<(Vec<_>, Vec<_>)>();

        "filter": kept(&h.a, |i| is_odd(&h.a[i])), Vec::from_par_iter(h.a.par_iter().copied().filter(is_odd));
        "select": kept(&h.a, |i| h.flags[i]);
        "unique": changed(h.a.clone(), Vec::dedup), kept(&h.a, |i| i == 0 || h.a[i] != h.a[i - 1]);
        "partition": h.a.iter().copied().partition::<Vec<_>, _>(is_odd), h.a.par_iter().copied().partition::<Vec<_>, Vec<_>, _>(is_odd);
        "partition3": {
            let (odd, others) = h.a.iter().copied().partition::<Vec<_>, _>(is_odd);
            (odd, others.into_iter().partition::<Vec<_>, _>(|a| a.host_word() & 2 == 2))
        };
        "filter_in_place": { h.m.retain(is_odd); Front(h.m.len()) };

        "sort_by_key": sort_pairs(h, |all| all.sort_by(|a, b| order(&a.0, &b.0))), sort_pairs(h, |all| all.par_sort_by(|a, b| order(&a.0, &b.0)));
        "sort_on": { h.m.sort_by_key(|a| a.host_word() as u32); InM }, { h.m.par_sort_by_key(|a| a.host_word() as u32); InM };
        "sort_by": { h.m.sort_by(order); InM }, { h.m.par_sort_by(order); InM };
        "argsort": argsort(&h.a, |all| all.sort_by(|a, b| order(&a.0, &b.0))), argsort(&h.a, |all| all.par_sort_by(|a, b| order(&a.0, &b.0)));

        "lower_bound": Vec::from_iter(h.indices[..h.half / 4].iter().map(|&i| h.a.partition_point(|a| *a < h.b[i as usize]))),
            Vec::from_par_iter(h.indices[..h.half / 4].par_iter().map(|&i| h.a.partition_point(|a| *a < h.b[i as usize])));
        "merge": walk(h, false, |i, j, found| Some(if found.is_le() { h.a[i] } else { h.b[j] }));
        "intersection": walk(h, true, |i, _, found| found.is_eq().then(|| h.a[i]));
        "union": walk(h, true, |i, j, found| Some(if found.is_le() { h.a[i] } else { h.b[j] }));
        "union_by_key": {
            let pair = |i, j, found: Ordering| Some(if found.is_le() { (h.a[i], h.b[h.half + i]) } else { (h.b[j], h.a[h.half + j]) });
            walk(h, true, pair).into_iter().collect::<(Vec<_>, Vec<_>)>()
        };

        "segment_reduce": Vec::from_iter(h.offsets.windows(2).map(|ends| total(&h.a[range(ends)]))),
            Vec::from_par_iter(h.segments().map(|segment| total(&h.a[segment])));
        "segment_scan": changed(Vec::with_capacity(h.a.len()), |out| {
            h.offsets.windows(2).for_each(|ends| out.extend(scan(&h.a[range(ends)])));
        });
    }
}

fn dot<T: Item + Number>(a: &[T], b: &[T]) -> T {
    a.iter().zip(b).fold(T::ZERO, |sum, (&a, &b)| sum.host_add(warpsafe::prelude::Product(a, b)))
}

fn minmax<T: Item>(items: &[T]) -> (T, T) {
    items.iter().fold((items[0], items[0]), |both, &item| wider(both, (item, item)))
}

fn wider<T: Item>(a: (T, T), b: (T, T)) -> (T, T) {
    (if b.0 < a.0 { b.0 } else { a.0 }, if b.1 > a.1 { b.1 } else { a.1 })
}

fn later_if_greater<T: Item>(a: (usize, T), b: (usize, T)) -> (usize, T) {
    if b.1 > a.1 { b } else { a }
}

fn argmax<T: Item>(items: &[T]) -> usize {
    items.iter().copied().enumerate().reduce(later_if_greater).map_or(0, |best| best.0)
}

/// A histogram in parts of `part` elements, so that one part is a plain loop.
fn histogram<T: Item>(
    items: &[T],
    part: usize,
    bins: usize,
    bin: impl Fn(T) -> usize + Sync,
) -> Vec<usize> {
    let count = |items: &[T]| {
        changed(vec![0; bins + 1], |counts| {
            items.iter().for_each(|&item| counts[bin(item).min(bins)] += 1)
        })
    };
    let add =
        |a: Vec<usize>, b: Vec<usize>| Vec::from_iter(a.into_iter().zip(b).map(|(a, b)| a + b));
    changed(items.par_chunks(part).map(count).reduce_with(add).unwrap_or_default(), |counts| {
        counts.truncate(bins)
    })
}

/// Each segment of a vector, to change.
fn pieces<'a, U>(mut items: &'a mut [U], offsets: &[u32]) -> Vec<&'a mut [U]> {
    Vec::from_iter(offsets.windows(2).filter_map(|ends| items.split_off_mut(..range(ends).len())))
}

pub(crate) fn of_number<T: Item + Number>(name: &str) -> Vec<Work<T>> {
    peers! { name, h;
        "sum": One(total(&h.a)), One(h.a.par_chunks(1 << 14).map(total).reduce(T::default, T::host_add));
        "dot": One(dot(&h.a, &h.b)),
            One(h.a.par_chunks(1 << 14).zip(h.b.par_chunks(1 << 14)).map(|(a, b)| dot(a, b)).reduce(T::default, T::host_add));
        "max": One(minmax(&h.a).1), One(h.a.par_chunks(1 << 14).map(|part| minmax(part).1).max_by(order).unwrap_or_default());
        "minmax": { let (min, max) = minmax(&h.a); (One(min), One(max)) }, {
            let (min, max) = h.a.par_chunks(1 << 14).map(minmax).reduce_with(wider).unwrap_or_default();
            (One(min), One(max))
        };
        "argmax": One(argmax(&h.a)), One(h.a.par_iter().copied().enumerate().reduce_with(later_if_greater).map_or(0, |best| best.0));
        "histogram_even": histogram(&h.a, 1 << 16, 64, |a| (a.cast::<f64>() * 0.25) as usize);
        "histogram_by_edges": histogram(&h.a, 1 << 16, 15, |a| h.edges.partition_point(|edge| *edge <= a).wrapping_sub(1));
        "sorted": changed(h.a.clone(), |all| pieces(all, &h.offsets).into_iter().for_each(|piece| piece.sort_unstable_by(order))),
            changed(h.a.clone(), |all| pieces(all, &h.offsets).into_par_iter().for_each(|piece| piece.sort_unstable_by(order)));

        "adjacent_difference": {
            let difference = |pair: &[T]| pair[1].cast::<u64>().wrapping_sub(pair[0].cast()).cast::<T>();
            changed(Vec::with_capacity(h.a.len()), |out| {
                out.push(h.a[0]);
                out.extend(h.a.windows(2).map(difference));
            })
        };
        "segment_argmax": Vec::from_iter(h.offsets.windows(2).map(|ends| ends[0] as usize + argmax(&h.a[range(ends)]))),
            Vec::from_par_iter(h.segments().map(|segment| segment.start + argmax(&h.a[segment])));
        "sorted_by_key": {
            let mut pairs = Vec::from_iter(h.a.iter().copied().zip(h.b.iter().copied()));
            pieces(&mut pairs, &h.offsets).into_par_iter().for_each(|piece| piece.sort_by(|a, b| order(&a.0, &b.0)));
            pairs.into_iter().collect::<(Vec<_>, Vec<_>)>()
        };
    }
}
