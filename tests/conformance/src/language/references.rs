//! References that are chosen at run time, and types that hold them.

use std::ops::{Index, IndexMut};

use warpsafe::{Fault, Result, prelude::*};

use crate::Subject;

#[derive(Clone, Copy, Debug, PartialEq, Element)]
struct Account {
    limit: Option<u32>,
    entries: [u32; 2],
}

fn references_choose_among_variables<B: Backend>(device: &Subject<B>) -> Result<()> {
    agree!(device, 0..24, |i: usize| {
        let (mut a, mut b, mut many) = (1u32, 2, [3, 4, 5]);
        *match i % 3 {
            0 => &mut a,
            1 => &mut b,
            _ => &mut many[i % 2],
        } += 10;
        let mut accounts = [Account { limit: None, entries: [a, b] }; 2];
        let mut own = Account { limit: Some(5), entries: [6, 7] };
        let chosen = if i % 4 < 2 { &mut accounts[i % 2] } else { &mut own };
        chosen.entries[i / 4 % 2] += chosen.entries.iter().sum::<u32>();
        *chosen.limit.get_or_insert(40) += 1;
        let mut least = &99;
        for candidate in many.iter().chain(&own.entries).take(i % 6) {
            least = least.min(candidate).max(&b);
        }
        (a, b, many, accounts, own, *least, *many.get(i).unwrap_or(&0))
    });
    Ok(())
}

/// Adds neighbours, from one array into the other and back.
#[kernel]
fn ping_pong(t: Thread, values: &mut [u32], turns: usize, counters: &[Atomic<u32>]) {
    let (mut tile, own) = (t.shared::<u32, 8>(), t.shared::<Atomic<u32>, 1>());
    let (mut from, mut to) = (&mut values[1..], &mut tile[..]);
    own[0].store(0, Ordering::Relaxed);
    for _ in 0..turns {
        to[t.index()] = from[t.index()] + from[(t.index() + 1) % from.len()];
        t.sync_block();
        std::mem::swap(&mut from, &mut to);
    }
    let counter = if t.index() < 3 { &own[0] } else { &counters[0] };
    counter.fetch_add(from[t.index()], Ordering::Relaxed);
}

fn references_choose_among_arrays<B: Backend>(device: &Subject<B>) -> Result<()> {
    let mut expected = [1, 0, 0, 5, 0, 0, 0, 2];
    for turns in 1..4 {
        let (mut values, mut counter) =
            (device.upload(&[9, 1, 0, 0, 5, 0, 0, 0, 2])?, device.zeros(1)?);
        ping_pong(&mut values, turns, &mut counter).launch(device, Grid::new(1, 8))?;
        expected = std::array::from_fn(|i| expected[i] + expected[(i + 1) % 8]);
        assert_eq!(counter.get(0)?, expected[3..].iter().sum());
    }
    Ok(())
}

#[derive(Clone, Copy, Borrowing)]
struct Sparse<'a, T> {
    starts: &'a [usize],
    entries: &'a [(usize, T)],
}

#[device_fn]
impl<T: Number> Sparse<'_, T> {
    fn row(&self, i: usize) -> &[(usize, T)] {
        let range = self.starts[i]..self.starts[i + 1];
        &self.entries[range]
    }
}

#[derive(Borrowing)]
struct Matrix<'a>(&'a mut [f32], usize);

#[device_fn]
impl Index<(usize, usize)> for Matrix<'_> {
    type Output = f32;

    fn index(&self, (row, column): (usize, usize)) -> &f32 {
        &self.0[row * self.1 + column]
    }
}

#[device_fn]
impl IndexMut<(usize, usize)> for Matrix<'_> {
    fn index_mut(&mut self, (row, column): (usize, usize)) -> &mut f32 {
        &mut self.0[row * self.1 + column]
    }
}

#[derive(Borrowing)]
struct Job<'a, T> {
    sparse: &'a Sparse<'a, T>,
    dense: Matrix<'a>,
    count: &'a [Atomic<u32>],
    scale: Option<f32>,
}

#[kernel]
fn densify<T: Number>(t: Thread, mut job: Job<'_, T>) {
    for &(column, value) in job.sparse.row(t.index()) {
        job.dense[(t.index(), column)] += value.cast::<f32>() * job.scale.unwrap_or(1.0);
        job.count[0].fetch_add(1, Ordering::Relaxed);
    }
}

fn a_struct_of_slices_is_one_argument<B: Backend>(device: &Subject<B>) -> Result<()> {
    let (starts, entries) =
        (device.upload(&[0, 2, 2, 3])?, device.upload(&[(0, 1i8), (1, 2), (1, -3)])?);
    let (mut dense, mut count) = (device.zeros(6)?, device.zeros(1)?);
    let mut launch = |entries, scale| {
        let sparse = SparseArg { starts: &starts, entries };
        let job = JobArg { sparse, dense: MatrixArg(&mut dense, 2), count: &mut count, scale };
        densify::<i8>(job).launch(device, Grid::new(1, 3))
    };
    launch(entries.slice(..), None)?;
    launch(entries.slice(..), Some(2.0))?;
    assert_eq!(device.usage().compilations, 1);
    assert_eq!((dense.to_vec()?, count.get(0)?), (vec![3.0, 6.0, 0.0, 0.0, 0.0, -9.0], 6));

    let sparse = SparseArg { starts: &starts, entries: &entries };
    let job = JobArg {
        sparse,
        dense: MatrixArg(dense.slice_mut(..5), 2),
        count: &mut count,
        scale: None,
    };
    let report = device.report(densify::<i8>(job).launch(device, Grid::new(1, 3)));
    assert_eq!(report.findings()[0].fault, Some(Fault::IndexOutOfBounds { index: 5, len: 5 }));
    Ok(())
}

#[derive(Clone, Copy, PartialEq, Borrowing)]
enum Piece<'a> {
    Nothing,
    One(&'a u8),
    Run { items: &'a [u8], after: Option<&'a [u8]> },
}

#[device_fn]
fn piece(items: &[u8], i: usize) -> Piece<'_> {
    match items.get(i..) {
        None | Some([]) => Piece::Nothing,
        Some([only]) => Piece::One(only),
        Some(rest) => Piece::Run { items: &rest[..2], after: rest.get(3..=3) },
    }
}

fn slices_have_their_methods<B: Backend>(device: &Subject<B>) -> Result<()> {
    agree!(device, (0..9).flat_map(|i| (0..=7).map(move |len| (i, len))), |(i, len): (
        usize,
        usize
    )| {
        let mut all = [1, 3, 3, 3, 3, 6, 8];
        let (own, x) = (&all[..len], i as u8);
        let sum = match piece(own, i) {
            Piece::Nothing => 0,
            Piece::One(only) => *only,
            Piece::Run { items, after } => items[1] * 10 + after.map_or(0, |after| after[0]),
        };
        let ends =
            (own.first().copied(), own.last().copied(), own.split_last().map(|it| it.1.len()));
        let searches = (
            own.binary_search(&x),
            own.binary_search_by_key(&(x / 2), |it| it / 2),
            own.partition_point(|&it| it < x),
        );
        let flags = [
            own.contains(&x),
            own.starts_with(&[1, x]),
            own.ends_with(&[x]),
            own == [1, 3, x],
            piece(own, i) == piece(&all, 1),
            Piece::Run { items: &[3, 3], after: None } == piece(own, i),
        ];
        all[..len].reverse();
        if let Some(item) = all.get_mut(i) {
            *item = 0;
        }
        (sum, ends, searches, flags, all)
    });
    Ok(())
}

#[kernel]
fn add_into(t: Thread, from: &[u32], to: &mut [u32]) {
    to[t.index()] += from[t.index()];
}

fn a_vector_splits_in_two<B: Backend>(device: &Subject<B>) -> Result<()> {
    let (mut vector, other) = (device.zeros(7)?, device.upload(&[1, 2, 3, 4, 5, 6, 7])?);
    vector.copy_from(&other)?;
    let (front, mut back) = vector.split_at_mut(2);
    let (mut middle, mut end) = back.split_at_mut(2);
    add_into(&front, &mut middle).launch(device, Grid::new(1, 2))?;
    end.slice_mut(1..).copy_from(&middle)?;
    assert_eq!(vector.to_vec()?, [1, 2, 4, 6, 5, 4, 6]);
    let (mut front, mut back) = vector.split_at_mut(8);
    assert!(front.fill(0).is_err() && back.fill(0).is_err());
    Ok(())
}

topic!(language::references:
    references_choose_among_variables, references_choose_among_arrays,
    a_struct_of_slices_is_one_argument, slices_have_their_methods, a_vector_splits_in_two,
);
