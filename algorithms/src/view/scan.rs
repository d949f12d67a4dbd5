//! Scans: over a whole view, and over its runs of equal keys.

use warpsafe::{Comparable, Result, backend::TileShape, prelude::*};

use crate::{
    check::same_len,
    kernels::{
        by_key, restarting,
        scan::{Source, scan},
    },
    prelude::*,
    seal::Private,
    size_of,
    tuning::MOST_UNCOUNTED_BYTES,
    view::{
        Sink, Strided, VecOf, output, reader, reduce::of_neighbours, sink::overwrite, write_out,
    },
};

/// Two equally long vectors.
pub(super) type Columns<A, B, D> = (DeviceVec<A, D>, DeviceVec<B, D>);

/// Scans of any [`View`], each in one pass. To scan in place, see [`ViewMut`].
///
/// Every view has this trait, and nothing else can.
pub trait Scan: View {
    /// A new vector whose element `i` combines the elements up to and including `i`.
    #[doc = example!("assert_eq!(device.upload(&[3, 1, 4])?.inclusive_scan(Sum)?.to_vec()?, [3, 4, 8]);")]
    #[doc = errors!()]
    fn inclusive_scan(
        self,
        op: impl Fn(Val<Self::Item>, Val<Self::Item>) -> Val<Self::Item>,
    ) -> Result<DeviceVec<Self::Item, Self::Backend>> {
        let mut out = self.device().scratch(self.checked_len()?)?;
        self.inclusive_scan_into(&mut out, op)?;
        Ok(out)
    }

    /// A new vector whose element `i` combines `init` and the elements before `i`.
    #[doc = example!("assert_eq!(device.upload(&[3, 1, 4])?.exclusive_scan(10, Sum)?.to_vec()?, [10, 13, 14]);")]
    #[doc = errors!()]
    fn exclusive_scan(
        self,
        init: Self::Item,
        op: impl Fn(Val<Self::Item>, Val<Self::Item>) -> Val<Self::Item>,
    ) -> Result<DeviceVec<Self::Item, Self::Backend>> {
        let mut out = self.device().scratch(self.checked_len()?)?;
        self.exclusive_scan_into(&mut out, init, op)?;
        Ok(out)
    }

    /// [`inclusive_scan`](Self::inclusive_scan) into an equally long view.
    #[doc = example!(
        "let mut offsets = device.zeros::<u32>(3)?;",
        "device.upload(&[3, 4])?.inclusive_scan_into(offsets.slice_mut(1..), Sum)?;",
        "assert_eq!(offsets.to_vec()?, [0, 3, 7]);"
    )]
    #[doc = errors!(out)]
    fn inclusive_scan_into(
        self,
        mut out: impl ViewMut<Item = Self::Item, Backend = Self::Backend>,
        op: impl Fn(Val<Self::Item>, Val<Self::Item>) -> Val<Self::Item>,
    ) -> Result<()> {
        let sink = out.sink(Private);
        // SAFETY: the kernel puts only indices below the view's length.
        let put = unsafe { output(&sink, "out", self.checked_len()?)? };
        scan(input!(&self), source::<Self>(), None, &op, &put)
    }

    /// [`exclusive_scan`](Self::exclusive_scan) into an equally long view.
    #[doc = example!(
        "let mut starts = device.zeros::<u32>(2)?;",
        "device.upload(&[3, 4])?.exclusive_scan_into(&mut starts, 1, Sum)?;",
        "assert_eq!(starts.to_vec()?, [1, 4]);"
    )]
    #[doc = errors!(out)]
    fn exclusive_scan_into(
        self,
        mut out: impl ViewMut<Item = Self::Item, Backend = Self::Backend>,
        init: Self::Item,
        op: impl Fn(Val<Self::Item>, Val<Self::Item>) -> Val<Self::Item>,
    ) -> Result<()> {
        let sink = out.sink(Private);
        // SAFETY: the kernel puts only indices below the view's length.
        let put = unsafe { output(&sink, "out", self.checked_len()?)? };
        scan(input!(&self), source::<Self>(), Some(init), &op, &put)
    }

    /// The first element, and then each minus the one before it. Integers wrap.
    #[doc = example!("assert_eq!(device.upload(&[3, 4, 8])?.adjacent_difference()?.to_vec()?, [3, 1, 4]);")]
    #[doc = errors!()]
    fn adjacent_difference(self) -> Result<DeviceVec<Self::Item, Self::Backend>>
    where
        Self::Item: Number,
    {
        let mut out = self.device().scratch(self.checked_len()?)?;
        self.adjacent_difference_into(&mut out)?;
        Ok(out)
    }

    /// [`adjacent_difference`](Self::adjacent_difference) into an equally long view.
    #[doc = example!(
        "let mut out = device.zeros::<u32>(3)?;",
        "device.upload(&[3, 4, 8])?.adjacent_difference_into(out.rev_mut())?;",
        "assert_eq!(out.to_vec()?, [4, 1, 3]);"
    )]
    #[doc = errors!(out)]
    fn adjacent_difference_into(
        self,
        mut out: impl ViewMut<Item = Self::Item, Backend = Self::Backend>,
    ) -> Result<()>
    where
        Self::Item: Number,
    {
        let len = same_len(self.checked_len()?, "out", out.sink(Private).room()?)?;
        let is_deep = self.device().capabilities().tile_shape == TileShape::Deep;
        if const { size_of::<Self::Item>() < size_of::<u32>() } && is_deep && len > 1 {
            // A thread that is alone packs narrow elements only where all are computed alike.
            let (sink, part) = (out.sink(Private), |range| View::slice(&self, range));
            let differences =
                part(1..len).zip(part(0..len - 1)).map(op!(|(own, before)| own - before));
            overwrite(&Strided::slice(Ok(len), &sink, ..1), "out", &part(0..1))?;
            return overwrite(&Strided::slice(Ok(len), &sink, 1..), "out", &differences);
        }
        // SAFETY: it reads only the index before one of the view's, or that index itself.
        let item = unsafe { reader(&self) };
        let difference = op!(|(i, own): (usize, Self::Item)| {
            let before = (item)(i.max(1) - 1);
            if i == 0 { own } else { own - before }
        });
        write_out((&self).enumerate().map(difference), out)
    }

    /// An inclusive scan of `values` that starts again wherever this view's key changes.
    #[doc = example!(
        "let (keys, values) = (device.upload(b\"aabb\")?, device.counting(1, 4));",
        "assert_eq!(keys.inclusive_scan_by_key(values, Sum)?.to_vec()?, [1, 3, 3, 7]);"
    )]
    #[doc = errors!(LengthMismatch: "if `values` has another length")]
    fn inclusive_scan_by_key<W: View<Backend = Self::Backend>>(
        self,
        values: W,
        op: impl Fn(Val<W::Item>, Val<W::Item>) -> Val<W::Item>,
    ) -> Result<DeviceVec<W::Item, Self::Backend>>
    where
        Self::Item: Comparable,
    {
        scan_runs(run_starts(&self)?, values, None, op)
    }

    /// [`inclusive_scan_by_key`](Self::inclusive_scan_by_key) into an equally long view.
    #[doc = example!(
        "let (keys, mut out) = (device.upload(b\"aabb\")?, device.zeros::<u32>(4)?);",
        "keys.inclusive_scan_by_key_into(device.counting(1, 4), &mut out, Sum)?;",
        "assert_eq!(out.to_vec()?, [1, 3, 3, 7]);"
    )]
    #[doc = errors!(LengthMismatch: "if `values` or an output has another length")]
    fn inclusive_scan_by_key_into<W: View<Backend = Self::Backend>>(
        self,
        values: W,
        out: impl ViewMut<Item = W::Item, Backend = Self::Backend>,
        op: impl Fn(Val<W::Item>, Val<W::Item>) -> Val<W::Item>,
    ) -> Result<()>
    where
        Self::Item: Comparable,
    {
        scan_runs_into(run_starts(&self)?, values, out, None, op)
    }

    /// An exclusive scan of `values` that starts again from `init` wherever this view's key changes.
    #[doc = example!(
        "let (keys, values) = (device.upload(b\"aabb\")?, device.counting(1, 4));",
        "assert_eq!(keys.exclusive_scan_by_key(values, 0, Sum)?.to_vec()?, [0, 1, 0, 3]);"
    )]
    #[doc = errors!(LengthMismatch: "if `values` has another length")]
    fn exclusive_scan_by_key<W: View<Backend = Self::Backend>>(
        self,
        values: W,
        init: W::Item,
        op: impl Fn(Val<W::Item>, Val<W::Item>) -> Val<W::Item>,
    ) -> Result<DeviceVec<W::Item, Self::Backend>>
    where
        Self::Item: Comparable,
    {
        scan_runs(run_starts(&self)?, values, Some(init), op)
    }

    /// [`exclusive_scan_by_key`](Self::exclusive_scan_by_key) into an equally long view.
    #[doc = example!(
        "let (keys, mut out) = (device.upload(b\"aabb\")?, device.zeros::<u32>(4)?);",
        "keys.exclusive_scan_by_key_into(device.counting(1, 4), &mut out, 0, Sum)?;",
        "assert_eq!(out.to_vec()?, [0, 1, 0, 3]);"
    )]
    #[doc = errors!(LengthMismatch: "if `values` or an output has another length")]
    fn exclusive_scan_by_key_into<W: View<Backend = Self::Backend>>(
        self,
        values: W,
        out: impl ViewMut<Item = W::Item, Backend = Self::Backend>,
        init: W::Item,
        op: impl Fn(Val<W::Item>, Val<W::Item>) -> Val<W::Item>,
    ) -> Result<()>
    where
        Self::Item: Comparable,
    {
        scan_runs_into(run_starts(&self)?, values, out, Some(init), op)
    }

    /// For each run of equal keys in this view, its first key, and its `values` combined in order.
    #[doc = example!(
        "let (keys, sums) = device.upload(b\"aaba\")?.reduce_by_key(device.counting(1, 4), Sum)?;",
        "assert_eq!((keys.to_vec()?, sums.to_vec()?), (b\"aba\".to_vec(), vec![3, 3, 4]));"
    )]
    #[doc = errors!(LengthMismatch: "if `values` has another length")]
    fn reduce_by_key<W: View<Backend = Self::Backend>>(
        self,
        values: W,
        op: impl Fn(Val<W::Item>, Val<W::Item>) -> Val<W::Item>,
    ) -> Result<Columns<Self::Item, W::Item, Self::Backend>>
    where
        Self::Item: Comparable,
    {
        totals_of_runs(&self, &values, op, |total| total)
    }

    /// [`reduce_by_key`](Self::reduce_by_key) into the fronts of two views, each as long as this
    /// one. Gives the number of runs.
    #[doc = example!(
        "let (mut keys, mut sums) = (device.zeros::<u8>(3)?, device.zeros::<u32>(3)?);",
        "let runs = device.upload(&[7, 7, 5])?.reduce_by_key_into(device.counting(1, 3), &mut keys, &mut sums, Sum)?;",
        "assert_eq!((runs, keys.to_vec()?, sums.to_vec()?), (2, vec![7, 5, 0], vec![3, 3, 0]));"
    )]
    #[doc = errors!(LengthMismatch: "if `values` or an output has another length")]
    fn reduce_by_key_into<W: View<Backend = Self::Backend>>(
        self,
        values: W,
        mut out: impl ViewMut<Item = Self::Item, Backend = Self::Backend>,
        mut totals: impl ViewMut<Item = W::Item, Backend = Self::Backend>,
        op: impl Fn(Val<W::Item>, Val<W::Item>) -> Val<W::Item>,
    ) -> Result<usize>
    where
        Self::Item: Comparable,
    {
        let len = same_len(self.checked_len()?, "values", values.checked_len()?)?;
        let (out, totals) = (out.sink(Private), totals.sink(Private));
        // SAFETY: only runs below the length are put.
        let (put_key, put_total) =
            unsafe { (output(&out, "out", len)?, output(&totals, "totals", len)?) };
        reduce_runs(&self, &values, op, put_key, put_total)?.map_or(Ok(0), |count| count.get(0))
    }

    /// For each run of equal elements, its first one and its length.
    #[doc = example!(
        "let (letters, lengths) = device.upload(b\"aaba\")?.run_lengths()?;",
        "assert_eq!((letters.to_vec()?, lengths.to_vec()?), (b\"aba\".to_vec(), vec![2, 1, 1]));"
    )]
    #[doc = errors!()]
    fn run_lengths(self) -> Result<Columns<Self::Item, usize, Self::Backend>>
    where
        Self::Item: Comparable,
    {
        let (device, len) = (self.device(), self.checked_len()?);
        // Narrow lengths are less to stage and to shuffle.
        match u32::try_from(len) {
            Ok(_) => {
                totals_of_runs(&self, &device.constant(1u32, len), Sum, |length| length.cast())
            }
            Err(_) => totals_of_runs(&self, &device.constant(1, len), Sum, |length| length),
        }
    }

    /// [`run_lengths`](Self::run_lengths) into the fronts of two views, each as long as this one.
    /// Gives the number of runs.
    #[doc = example!(
        "let (mut firsts, mut lengths) = (device.zeros::<u8>(3)?, device.zeros::<usize>(3)?);",
        "assert_eq!(device.upload(&[7, 7, 5])?.run_lengths_into(&mut firsts, &mut lengths)?, 2);",
        "assert_eq!((firsts.to_vec()?, lengths.to_vec()?), (vec![7, 5, 0], vec![2, 1, 0]));"
    )]
    #[doc = errors!(out)]
    fn run_lengths_into(
        self,
        out: impl ViewMut<Item = Self::Item, Backend = Self::Backend>,
        totals: impl ViewMut<Item = usize, Backend = Self::Backend>,
    ) -> Result<usize>
    where
        Self::Item: Comparable,
    {
        let ones = self.device().constant(1, self.checked_len()?);
        self.reduce_by_key_into(ones, out, totals, Sum)
    }
}

impl<V: View> Scan for V {}

fn source<V: View>() -> Source {
    if V::is_stored(Private) { Source::Stored } else { Source::Computed }
}

/// The first key of each run, and what `finish` makes of its total.
fn totals_of_runs<K: View<Item: Comparable>, W: View<Backend = K::Backend>, R: Element>(
    view: &K,
    values: &W,
    op: impl Fn(Val<W::Item>, Val<W::Item>) -> Val<W::Item>,
    finish: impl Fn(Val<W::Item>) -> Val<R>,
) -> Result<Columns<K::Item, R, K::Backend>> {
    let len = same_len(view.checked_len()?, "values", values.checked_len()?)?;
    // Room for a total of each key spares a pass, but not where it would dwarf the keys. Few get it
    // all the same, and their runs are then copied to vectors that fit.
    let dwarfs = size_of::<R>() > size_of::<K::Item>();
    let is_counted = dwarfs && len > MOST_UNCOUNTED_BYTES / size_of::<R>();
    let room = match is_counted {
        true => len.min(1) + of_neighbours(view, |a, b| !a.ties_with(b))?.count(|ends| ends)?,
        false => len,
    };
    let (mut keys, mut totals) = (view.device().scratch(room)?, view.device().scratch(room)?);
    let (to_keys, to_totals) = (keys.slice_mut(..), totals.slice_mut(..));
    // SAFETY: only runs below the length are put, and where there is less room they are checked.
    let (put_key, put_total) =
        unsafe { (output(&to_keys, "out", room)?, output(&to_totals, "totals", room)?) };
    let place = |run: Val<usize>| if room < len { run.checked_index(room) } else { run };
    let put_key = move |run, key| put_key(place(run), key);
    let put_total = move |run, total| put_total(place(run), finish(total));
    let count = match reduce_runs(view, values, op, put_key, put_total)? {
        Some(_) if is_counted && view.device().capabilities().queues => room,
        count => count.map_or(Ok(0), |count| count.get(0))?,
    };
    keys.truncate(count);
    totals.truncate(count);
    if !dwarfs || count == room {
        return Ok((keys, totals));
    }
    let mut fitting = (view.device().scratch(count)?, view.device().scratch(count)?);
    fitting.0.zip_mut(&mut fitting.1).assign((&keys).zip(&totals))?;
    Ok(fitting)
}

/// [`by_key::reduce_runs`] of views that are equally long.
fn reduce_runs<K: View<Item: Comparable>, W: View<Backend = K::Backend>>(
    keys: &K,
    values: &W,
    op: impl Fn(Val<W::Item>, Val<W::Item>) -> Val<W::Item>,
    put_key: impl Fn(Val<usize>, Val<K::Item>) -> Val<()>,
    put_total: impl Fn(Val<usize>, Val<W::Item>) -> Val<()>,
) -> Result<Option<DeviceVec<usize, K::Backend>>> {
    // SAFETY: the kernel reads only elements below the length.
    let value = unsafe { reader(values) };
    by_key::reduce_runs(input!(keys), &Val::ties_with, &value, &op, (&put_key, &put_total))
}

/// Whether each element differs from the one before it.
pub(crate) fn run_starts<V: View<Item: Comparable>>(
    keys: &V,
) -> Result<impl View<Item = bool, Backend = V::Backend>> {
    // SAFETY: the new view is as long, and reads only its own index and the one before.
    let (key, same) = (unsafe { reader(keys) }, Val::<V::Item>::ties_with);
    Ok(keys.device().generate(
        keys.checked_len()?,
        op!(move |i| (i == 0) | !(same)((key)(i), (key)(i.max(1) - 1))),
    ))
}

/// Scans each run of `values`, which begins where `starts` is true. With `init` it is exclusive.
fn scan_runs<V: View>(
    starts: impl View<Item = bool, Backend = V::Backend>,
    values: V,
    init: Option<V::Item>,
    op: impl Fn(Val<V::Item>, Val<V::Item>) -> Val<V::Item>,
) -> Result<VecOf<V>> {
    let mut out = values.device().scratch(values.checked_len()?)?;
    scan_runs_into(starts, values, &mut out, init, op)?;
    Ok(out)
}

/// [`scan_runs`] into an equally long view.
fn scan_runs_into<V: View>(
    starts: impl View<Item = bool, Backend = V::Backend>,
    values: V,
    mut out: impl ViewMut<Item = V::Item, Backend = V::Backend>,
    init: Option<V::Item>,
    op: impl Fn(Val<V::Item>, Val<V::Item>) -> Val<V::Item>,
) -> Result<()> {
    let len = same_len(starts.checked_len()?, "values", values.checked_len()?)?;
    let sink = out.sink(Private);
    // SAFETY: the kernel reads and puts only indices below the length.
    let (value, put) = unsafe { (restarting_values(&values, init), output(&sink, "out", len)?) };
    restarting::scan_runs(input!(&starts), &value, &op, &put)
}

/// The [values](restarting::Values) of a scan that starts again. An exclusive one is the inclusive one of
/// `init` and each run without its last element.
///
/// # Safety
///
/// The kernel calls it only with indices below the view's length.
pub(super) unsafe fn restarting_values<V: View>(
    view: &V,
    init: Option<V::Item>,
) -> impl Fn(Val<usize>, Val<bool>) -> Val<V::Item> {
    // SAFETY: it reads that index, or the one before.
    let value = unsafe { reader(view) };
    move |i, starts| match init {
        Some(init) => op!(|i: usize, starts: bool| {
            let before = (value)(i.max(1) - 1);
            if starts { init } else { before }
        })(i, starts),
        None => value(i),
    }
}
