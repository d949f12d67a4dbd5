//! The algorithms that make one answer out of a view.

use std::panic::Location;

use warpsafe::{
    __private::blaming, Comparable, DeviceSliceMut, Error, Result, Summable, prelude::*,
};

use crate::{
    check::{if_checked, same_len},
    kernels::{
        edge_bins::between_edges,
        extreme::locate_extreme,
        find::first_match,
        histogram::histogram,
        reduce::{Operands, reduce},
    },
    prelude::*,
    seal::Private,
    view::{Sink, as_slice, checked_reader, even_bins::EvenBins, reader, write_out},
};

/// Reductions of any [`View`]. All but `histogram` and `histogram_even` wait for the device. Those that look for an element stop soon after
/// the first, so a closure may or may not see the later ones.
///
/// Every view has this trait, and nothing else can.
pub trait Reduce: View {
    /// `init` and the elements, combined in order. `init` is used once, and need not be an identity.
    #[doc = example!(
        "let values = device.upload(&[3, 9, 4])?;",
        "assert_eq!(values.reduce(0, Max)?, 9);",
        "assert_eq!(values.reduce(1, |a, b| a ^ b)?, 15);"
    )]
    #[doc = errors!()]
    fn reduce(
        self,
        init: Self::Item,
        op: impl Fn(Val<Self::Item>, Val<Self::Item>) -> Val<Self::Item>,
    ) -> Result<Self::Item> {
        Ok(reduce(input!(&self), Some(init), &op, Operands::InOrder)?.unwrap_or(init))
    }

    /// The sum. Integers wrap. Floats are added as a tree of partial sums, which loses far less
    /// than a loop does. The sum of `f16` or `bf16` is an `f32`.
    #[doc = example!("assert_eq!(device.upload(&[200u8, 100])?.sum()?, 44);")]
    #[doc = errors!()]
    fn sum(self) -> Result<<Self::Item as Summable>::Total>
    where
        Self::Item: Summable,
    {
        total(self.map(Summable::widen))
    }

    /// The sum in another type, to which each element is cast first.
    #[doc = example!("assert_eq!(device.upload(&[200u8, 100])?.sum_as::<u64>()?, 300);")]
    #[doc = errors!()]
    fn sum_as<U: Number>(self) -> Result<U>
    where
        Self::Item: Summable,
    {
        total(self.map(|item| Summable::widen(item).cast::<U>()))
    }

    /// The product. Integers wrap.
    #[doc = example!("assert_eq!(device.counting(1, 5).product()?, 120);")]
    #[doc = errors!()]
    fn product(self) -> Result<Self::Item>
    where
        Self::Item: Number,
    {
        Ok(reduce(input!(&self), None, &Product, Operands::Commute)?.unwrap_or(1.cast()))
    }

    /// The sum of the products of two equally long views.
    #[doc = example!("assert_eq!(device.counting(1, 3).dot(device.constant(2, 3))?, 12);")]
    #[doc = errors!(LengthMismatch: "if `other` has another length")]
    fn dot(self, other: impl View<Item = Self::Item, Backend = Self::Backend>) -> Result<Self::Item>
    where
        Self::Item: Number,
    {
        let terms = self.zip(other).map(op!(|pair: (Self::Item, Self::Item)| wide_product(pair)));
        Ok(total(terms)?.cast())
    }

    /// The smallest element, unless there is none. It is NaN only if all are.
    #[doc = example!("assert_eq!(device.upload(&[2.0, f32::NAN, -1.0])?.min()?, Some(-1.0));")]
    #[doc = errors!()]
    fn min(self) -> Result<Option<Self::Item>>
    where
        Self::Item: Number,
    {
        reduce(input!(&self), None, &Min, Operands::Commute)
    }

    /// The largest element, unless there is none. It is NaN only if all are.
    #[doc = example!("assert_eq!(device.upload(&[-5, -2])?.max()?, Some(-2));")]
    #[doc = errors!()]
    fn max(self) -> Result<Option<Self::Item>>
    where
        Self::Item: Number,
    {
        reduce(input!(&self), None, &Max, Operands::Commute)
    }

    /// Both [`min`](Self::min) and [`max`](Self::max), in one pass.
    #[doc = example!("assert_eq!(device.upload(&[3, 9, 1])?.minmax()?, Some((1, 9)));")]
    #[doc = errors!()]
    fn minmax(self) -> Result<Option<(Self::Item, Self::Item)>>
    where
        Self::Item: Number,
    {
        let pairs = self.map(op!(|item| (item, item)));
        reduce(input!(&pairs), None, &op!(|a, b| wider(a, b)), Operands::Commute)
    }

    /// The index of the first element that has the bits of [`min`](Self::min), or 0 if all are NaN.
    #[doc = example!("assert_eq!(device.upload(&[4, 1, 1])?.argmin()?, Some(1));")]
    #[doc = errors!()]
    fn argmin(self) -> Result<Option<usize>>
    where
        Self::Item: Number,
    {
        position_of_extreme(self, Min)
    }

    /// The index of the first element that has the bits of [`max`](Self::max), or 0 if all are NaN.
    #[doc = example!("assert_eq!(device.upload(&[4, 9, 9])?.argmax()?, Some(1));")]
    #[doc = errors!()]
    fn argmax(self) -> Result<Option<usize>>
    where
        Self::Item: Number,
    {
        position_of_extreme(self, Max)
    }

    /// How many elements `test` accepts.
    #[doc = example!("assert_eq!(device.counting(0, 10).count(op!(|x| x % 3 == 0))?, 4);")]
    #[doc = errors!()]
    fn count(self, test: impl Fn(Val<Self::Item>) -> Val<bool>) -> Result<usize> {
        match u32::try_from(self.checked_len()?) {
            Ok(_) => self.map(op!(|item| (test)(item) as u32)).sum().map(|count| count as usize),
            Err(_) => self.map(op!(|item| (test)(item) as usize)).sum(),
        }
    }

    /// Whether `test` accepts an element.
    #[doc = example!("assert!(device.counting(0, 10).any(op!(|x| x == 9))?);")]
    #[doc = errors!()]
    fn any(self, test: impl Fn(Val<Self::Item>) -> Val<bool>) -> Result<bool> {
        Ok(self.position(test)?.is_some())
    }

    /// Whether `test` accepts every element.
    #[doc = example!("assert!(device.counting(0, 10).all(op!(|x| x < 10))?);")]
    #[doc = errors!()]
    fn all(self, test: impl Fn(Val<Self::Item>) -> Val<bool>) -> Result<bool> {
        Ok(!self.any(|item| !test(item))?)
    }

    /// The index of the first element that `test` accepts.
    #[doc = example!("assert_eq!(device.counting(5, 10).position(op!(|x| x % 4 == 0))?, Some(3));")]
    #[doc = errors!()]
    fn position(self, test: impl Fn(Val<Self::Item>) -> Val<bool>) -> Result<Option<usize>> {
        let matches = self.map(test);
        first_match(input!(&matches))
    }

    /// The first element that `test` accepts.
    #[doc = example!("assert_eq!(device.counting(5, 10).find(op!(|x| x % 4 == 0))?, Some(8));")]
    #[doc = errors!()]
    fn find(self, test: impl Fn(Val<Self::Item>) -> Val<bool>) -> Result<Option<Self::Item>> {
        let (len, item) = (self.checked_len()?, checked_reader(&self)?);
        if len == 0 {
            return Ok(None);
        }
        let (mut index, mut found) = (self.device().scratch(1)?, self.device().mailbox(1)?);
        (&self).position_into(&mut index, test)?;
        found.assign(index.map(op!(|index: usize| (index < len, (item)(index.min(len - 1))))))?;
        found.get(0).map(|(is_there, item)| is_there.then_some(item))
    }

    /// Whether two views are equally long and have equal elements, as `==` says of slices.
    #[doc = example!("assert!(device.upload(&[1, 2])?.equal(device.counting(1, 2))?);")]
    #[doc = errors!()]
    fn equal(self, other: impl View<Item = Self::Item, Backend = Self::Backend>) -> Result<bool>
    where
        Self::Item: Comparable,
    {
        Ok(self.checked_len()? == other.checked_len()?
            && self.zip(other).all(op!(|(a, b)| a == b))?)
    }

    /// Whether the elements are in the [order of a sort](Sort::sort).
    #[doc = example!("assert!(device.upload(&[1, 1, 2])?.is_sorted()?);")]
    #[doc = errors!()]
    #[allow(clippy::wrong_self_convention, reason = "as `Iterator::is_sorted`")]
    fn is_sorted(self) -> Result<bool>
    where
        Self::Item: Comparable,
    {
        Ok(!falls(&self)?.any(|falls| falls)?)
    }

    /// How often each of the numbers below `bins` occurs. Any other element is a fault, which
    /// reading the result reports.
    #[doc = example!("assert_eq!(device.upload(&[2u8, 0, 2])?.histogram(3)?.to_vec()?, [1, 0, 2]);")]
    #[doc = errors!()]
    #[track_caller]
    fn histogram(self, bins: usize) -> Result<DeviceVec<usize, Self::Backend>>
    where
        Self::Item: Integer,
    {
        let mut out = self.device().scratch(bins)?;
        self.histogram_into(&mut out)?;
        Ok(out)
    }

    /// [`histogram`](Self::histogram) into a view with one element for each bin, which is overwritten.
    #[doc = example!(
        "let mut counts = device.upload(&[9; 4])?;",
        "device.upload(&[2u8, 0, 2])?.histogram_into(counts.slice_mut(1..))?;",
        "assert_eq!(counts.to_vec()?, [9, 1, 0, 2]);"
    )]
    #[doc = errors!()]
    #[track_caller]
    fn histogram_into(
        self,
        mut out: impl ViewMut<Item = usize, Backend = Self::Backend>,
    ) -> Result<()>
    where
        Self::Item: Integer,
    {
        let (line, bins) = (Location::caller(), out.sink(Private).room()?);
        let has_all = !Self::Item::IS_SIGNED && bins.unbounded_shr(Self::Item::BITS) > 0;
        let bin = |item: Val<Self::Item>| match has_all {
            true => item.cast(),
            false => blaming(line, || item.cast::<usize>().checked_index(bins)),
        };

        as_slice(&mut out, |counts| {
            let input = input!(&self);
            // SAFETY: each bin is checked, unless every element has one.
            unsafe { histogram(input, (&bin, true), counts) }
        })
    }

    /// How many elements lie in each of `bins` equal parts of `range`. Elements outside it, and NaN,
    /// are not counted. A part starts at the `f64` nearest to its exact edge; for integers from 2^53 on,
    /// at the exact edge.
    #[doc = example!(
        "let values = device.upload(&[0.1, 0.7, 0.9, 1.0])?;",
        "assert_eq!(values.histogram_even(2, 0.0..1.0)?.to_vec()?, [1, 2]);"
    )]
    #[doc = errors!(InvalidOption: "if the range is empty or not finite")]
    fn histogram_even(
        self,
        bins: usize,
        range: std::ops::Range<f64>,
    ) -> Result<DeviceVec<usize, Self::Backend>>
    where
        Self::Item: Number,
    {
        let mut out = self.device().scratch(bins)?;
        self.histogram_even_into(&mut out, range)?;
        Ok(out)
    }

    /// [`histogram_even`](Self::histogram_even) into a view with one element for each bin, which is
    /// overwritten.
    #[doc = example!(
        "let mut counts = device.upload(&[9; 3])?;",
        "device.upload(&[0.1, 0.7, 0.9])?.histogram_even_into(counts.slice_mut(1..), 0.0..1.0)?;",
        "assert_eq!(counts.to_vec()?, [9, 1, 2]);"
    )]
    #[doc = errors!(InvalidOption: "if the range is empty or not finite")]
    fn histogram_even_into(
        self,
        mut out: impl ViewMut<Item = usize, Backend = Self::Backend>,
        range: std::ops::Range<f64>,
    ) -> Result<()>
    where
        Self::Item: Number,
    {
        let bins = out.sink(Private).room()?;
        let even = EvenBins::new(bins, range)?;
        as_slice(&mut out, |counts| even.count(&self, counts))
    }

    /// How many elements lie from each of the `edges` up to the next, in the [order of a sort](Sort::sort).
    /// Those before the first edge, or from the last on, are not counted.
    #[doc = example!(
        "let (values, edges) = (device.upload(&[0, 5, 9, 10, 99])?, device.upload(&[1, 10, 100])?);",
        "assert_eq!(values.histogram_by_edges(&edges)?.to_vec()?, [2, 2]);"
    )]
    #[doc = errors!(InvalidOption: "if there is no edge, or one is less than the one before it")]
    fn histogram_by_edges(
        self,
        edges: impl View<Item = Self::Item, Backend = Self::Backend>,
    ) -> Result<DeviceVec<usize, Self::Backend>>
    where
        Self::Item: Comparable,
    {
        let bins = bins_between(&edges)?;
        let (mut out, mut fall) = (self.device().scratch(bins)?, self.device().mailbox(1)?);
        // A new vector has nothing to lose, so the counting need not wait for the check.
        let falls = falls(&edges)?;
        // SAFETY: it is asked only for the edges of the counts.
        let edge = unsafe { reader(&edges) };
        let check = (input!(&falls), fall.slice_mut(..));
        between_edges(input!(&self), &edge, &is_below, out.slice_mut(..), check)?;
        let checked = fall
            .get(0)
            .and_then(|at| if at < bins { Err(bad_edges("out of order")) } else { Ok(()) });
        if_checked(checked, out)
    }

    /// [`histogram_by_edges`](Self::histogram_by_edges) into a view with one element fewer than there
    /// are edges, which is overwritten.
    #[doc = example!(
        "let mut counts = device.upload(&[9; 2])?;",
        "device.upload(&[0.5, 2.5, 2.0])?.histogram_by_edges_into(device.counting(1.0, 3), &mut counts)?;",
        "assert_eq!(counts.to_vec()?, [0, 2]);"
    )]
    #[doc = errors!(
        InvalidOption: "if there is no edge, or one is less than the one before it",
        LengthMismatch: "if `out` has another length"
    )]
    fn histogram_by_edges_into(
        self,
        edges: impl View<Item = Self::Item, Backend = Self::Backend>,
        mut out: impl ViewMut<Item = usize, Backend = Self::Backend>,
    ) -> Result<()>
    where
        Self::Item: Comparable,
    {
        same_len(bins_between(&edges)?, "out", out.sink(Private).room()?)?;
        write_out(&self.histogram_by_edges(edges)?, out)
    }
}

impl<V: View> Reduce for V {}

fn bad_edges(value: &str) -> Error {
    let expected = "at least one edge, and none that falls";
    Error::InvalidOption { name: "the list of edges", value: value.into(), expected }
}

fn bins_between(edges: &impl View) -> Result<usize> {
    edges.checked_len()?.checked_sub(1).ok_or_else(|| bad_edges("empty"))
}

/// Whether an element comes before an edge. A NaN lies in no bin, so here it may as well come first,
/// which takes one comparison.
fn is_below<T: Comparable>(item: Val<T>, edge: Val<T>) -> Val<bool> {
    match T::LAYOUT.scalar_type() {
        Some(_) => op!(|item: T, edge: T| !edge.le(&item))(item, edge),
        None => item.precedes(edge),
    }
}

/// As in `std`, a float sum starts from −0, which keeps the sign of a sum of negative zeros.
pub(crate) fn empty_sum<T: Number>() -> T {
    (-0.0f32).cast()
}

fn total<T: Number>(view: impl View<Item = T>) -> Result<T> {
    Ok(reduce(input!(&view), None, &Sum, Operands::Commute)?.unwrap_or(empty_sum()))
}

#[device_fn]
pub(super) fn wider<T: Number>(a: (T, T), b: (T, T)) -> (T, T) {
    (a.0.min(b.0), a.1.max(b.1))
}

/// Whether an element is nearer to the `extreme` than the best so far. A NaN never is.
#[device_fn]
pub(super) fn is_better<T: Number>(item: T, best: T, extreme: impl Fn(T, T) -> T) -> bool {
    match extreme(T::ZERO, T::ONE) == T::ONE {
        _ if T::IS_FLOAT => {
            (item.abs() >= T::ZERO) & (extreme(best, item).to_bits() != best.to_bits())
        }
        true => item > best,
        false => item < best,
    }
}

fn position_of_extreme<T: Number>(
    view: impl View<Item = T>,
    extreme: impl Fn(Val<T>, Val<T>) -> Val<T>,
) -> Result<Option<usize>> {
    if view.checked_len()? == 0 {
        return Ok(None);
    }
    let mut index = view.device().mailbox(1)?;
    locate(view, extreme, index.slice_mut(..))?;
    index.get(0).map(Some)
}

pub(super) fn locate<T: Number, B: Backend>(
    view: impl View<Item = T, Backend = B>,
    extreme: impl Fn(Val<T>, Val<T>) -> Val<T>,
    index: DeviceSliceMut<'_, usize, B>,
) -> Result<()> {
    let better = op!(|item: T, best: T| is_better(item, best, |a, b| (extreme)(a, b)));
    locate_extreme(input!(&view), &extreme, &better, index)
}

/// Whether each element but the first comes before the one before it.
pub(super) fn falls<V: View<Item: Comparable>>(
    view: &V,
) -> Result<impl View<Item = bool, Backend = V::Backend>> {
    of_neighbours(view, |own, next| next.precedes(own))
}

/// A test of each element but the last, and the next.
pub(super) fn of_neighbours<V: View>(
    view: &V,
    test: impl Fn(Val<V::Item>, Val<V::Item>) -> Val<bool>,
) -> Result<impl View<Item = bool, Backend = V::Backend>> {
    // SAFETY: it reads only indices below the length.
    let (item, pairs) = (unsafe { reader(view) }, view.checked_len()?.saturating_sub(1));
    let nexts = view.device().generate(pairs, move |i| item(i + 1));
    // The slice tells how wide the elements are.
    let pairs = nexts.zip(View::slice(view, ..pairs));
    Ok(pairs.map(op!(move |(next, own)| (test)(own, next))))
}

/// A term of a dot product, in the type that it is summed in.
#[device_fn]
#[allow(dead_code, reason = "the host has no use for it")]
pub(super) fn wide_product<T: Number>((a, b): (T, T)) -> T::Total {
    a.cast::<T::Total>() * b.cast::<T::Total>()
}
