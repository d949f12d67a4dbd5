//! Lengths that only the device knows: the selections that leave one, and the views that take one.

use warpsafe::{
    __private::AnySlice, AnyBackend, Comparable, DeviceSlice, Result, SliceArg, SliceMutArg,
    Summable, prelude::*,
};

use super::{
    Map, Reading, Sink, checked_reader,
    into::{below_any_maximum, last},
    output,
    reduce::empty_sum,
    write_out,
};
use crate::{
    check::same_len,
    kernels::{
        input::Relation,
        select::{Selection, select_counting},
    },
    prelude::*,
    seal::Private,
};

/// Selections that leave their length on the device, and so do not wait for it.
///
/// Each writes to the front of an equally long view, and the number of elements to `len`, a view of
/// one element. Every view has this trait, and nothing else can.
pub trait Counted: View {
    /// The first `len[0]` elements, or all if there are fewer. `len` has one element.
    #[doc = example!(
        "let (values, len) = (device.upload(&[3, 1, 4])?, device.upload(&[2])?);",
        "assert_eq!(values.take(&len).to_vec()?, [3, 1]);"
    )]
    fn take<'a>(
        self,
        len: impl Into<DeviceSlice<'a, usize, Self::Backend>>,
    ) -> Taken<'a, Self, Self::Backend> {
        Taken { view: self, len: len.into() }
    }

    /// [`filter_into`](Select::filter_into).
    #[doc = counted!("device.upload(&[3, 1, 4])?.filter_counted(&mut out, &mut len, op!(|x| x > 2))?", "[3, 4]")]
    fn filter_counted(
        self,
        out: impl ViewMut<Item = Self::Item, Backend = Self::Backend>,
        len: impl ViewMut<Item = usize, Backend = Self::Backend>,
        keep: impl Fn(Val<Self::Item>) -> Val<bool>,
    ) -> Result<()> {
        flagged_counted(self.map(op!(|item| ((keep)(item), item))), out, len, None)
    }

    /// [`select_into`](Select::select_into).
    #[doc = counted!("device.counting(1, 3).select_counted(&device.upload(&[true, false, true])?, &mut out, &mut len)?", "[1, 3]")]
    fn select_counted(
        self,
        flags: impl View<Item = bool, Backend = Self::Backend>,
        out: impl ViewMut<Item = Self::Item, Backend = Self::Backend>,
        len: impl ViewMut<Item = usize, Backend = Self::Backend>,
    ) -> Result<()> {
        same_len(self.checked_len()?, "flags", flags.checked_len()?)?;
        flagged_counted(flags.zip(self), out, len, None)
    }

    /// [`unique_into`](Select::unique_into).
    #[doc = counted!("device.upload(&[1, 1, 2])?.unique_counted(&mut out, &mut len)?", "[1, 2]")]
    fn unique_counted(
        self,
        out: impl ViewMut<Item = Self::Item, Backend = Self::Backend>,
        len: impl ViewMut<Item = usize, Backend = Self::Backend>,
    ) -> Result<()>
    where
        Self::Item: Comparable,
    {
        flagged_counted(self.map(op!(|item| (true, item))), out, len, Some(&Val::ties_with))
    }
}

impl<V: View> Counted for V {}

/// Writable views with a length on the device. Every writable view has this trait, and nothing else can.
pub trait CountedMut: ViewMut {
    /// [`take`](Counted::take), to write.
    #[doc = taken!("values.take_mut(&len).update(|x| x * 2)?;", "values.to_vec()?", "[6, 2, 8, 0]")]
    fn take_mut<'a>(
        &'a mut self,
        len: impl Into<DeviceSlice<'a, usize, Self::Backend>>,
    ) -> Taken<'a, &'a mut Self, Self::Backend> {
        Taken { view: self, len: len.into() }
    }
}

impl<V: ViewMut> CountedMut for V {}

fn flagged_counted<T: Element, V: View<Item = (bool, T)>>(
    view: V,
    mut out: impl ViewMut<Item = T, Backend = V::Backend>,
    mut len: impl ViewMut<Item = usize, Backend = V::Backend>,
    same: Option<Relation<'_, T>>,
) -> Result<()> {
    same_len(1, "len", len.sink(Private).room()?)?;
    let (sink, mut count) = (out.sink(Private), view.device().scratch(1)?);
    // SAFETY: a rank is below the view's length.
    let keep = unsafe { output(&sink, "out", view.checked_len()?)? };
    select_counting(input!(&view), Selection { same, ..Selection::keeping(&keep) }, &mut count)?;
    write_out(count.map(op!(|[kept, _]| kept)), len)
}

/// The front of a view, up to a length on the device, from [`Counted::take`] and
/// [`CountedMut::take_mut`].
///
/// That of a vector or a slice is a kernel's `&[T]` or `&mut [T]` with that length; launch enough
/// threads for the whole vector. Its own methods do not wait, except [`to_vec`](Self::to_vec) and a
/// long sort, and never read past the length. Their time follows the whole view's length, which is
/// all that the host knows.
#[derive(Clone, Copy, Debug)]
#[must_use = "a view does nothing until an algorithm reads it"]
pub struct Taken<'a, V, B = AnyBackend> {
    view: V,
    len: DeviceSlice<'a, usize, B>,
}

impl<'a, V, B: Backend> Taken<'a, V, B> {
    fn limit(&self) -> Result<DeviceSlice<'a, usize, B>> {
        same_len(1, "len", self.len.checked_len()?).map(|_| self.len)
    }
}

/// Zeros, for a place that holds no element.
fn nothing<T: Element>() -> T {
    // SAFETY: zeros are a valid element.
    unsafe { std::mem::zeroed() }
}

impl<'a, V: View<Backend = B>, B: Backend> Taken<'a, V, B> {
    /// `f` of each element.
    #[doc = taken!("", "values.take(&len).map(|x| x * 2).to_vec()?", "[6, 2, 8]")]
    pub fn map<U: Element, F: Fn(Val<V::Item>) -> Val<U>>(self, f: F) -> Taken<'a, Map<V, F>, B> {
        Taken { view: self.view.map(f), len: self.len }
    }

    /// An ordinary view, for any algorithm. It is as long as the whole one, with `filler` past the length.
    #[doc = taken!("", "values.take(&len).padded(9)?.argmin()?", "Some(1)")]
    #[doc = errors!(LengthMismatch: "unless `len` has one element")]
    pub fn padded(&self, filler: V::Item) -> Result<impl View<Item = V::Item, Backend = B>> {
        let (len, item, room) =
            (self.limit()?, checked_reader(&self.view)?, self.view.checked_len()?);
        Ok(self
            .view
            .device()
            .generate(room, op!(move |i| if i < len[0] { (item)(i) } else { filler })))
    }

    /// Each place of the whole view, with whether it holds an element that passes a test.
    fn flagged(
        &self,
        test: impl Fn(Val<V::Item>) -> Val<bool>,
    ) -> Result<impl View<Item = (bool, V::Item), Backend = B>> {
        let (len, padded) = (self.limit()?, self.padded(nothing())?);
        Ok(padded.enumerate().map(op!(move |(i, item)| (i < len[0] && (test)(item), item))))
    }

    /// The elements on the host. It waits for the device.
    #[doc = taken!("", "values.take(&len).to_vec()?", "[3, 1, 4]")]
    #[doc = errors!(LengthMismatch: "unless `len` has one element")]
    pub fn to_vec(&self) -> Result<Vec<V::Item>> {
        View::slice(&self.view, ..self.limit()?.get(0)?.min(self.view.checked_len()?)).to_vec()
    }

    /// [`View::for_each`].
    #[doc = taken!("values.take(&len).for_each(op!(|x| assert!(x > 0)))?;", "device.synchronize()?", "()")]
    #[doc = errors!(LengthMismatch: "unless `len` has one element")]
    pub fn for_each(&self, f: impl Fn(Val<V::Item>) -> Val<()>) -> Result<()> {
        self.flagged(op!(|_| true))?.for_each(op!(|(is_there, item)| {
            if is_there {
                (f)(item);
            }
        }))
    }

    /// [`ReduceInto::reduce_into`].
    #[doc = taken!(answer "values.take(&len).reduce_into(&mut out, 1, Product)?;", "12")]
    pub fn reduce_into(
        &self,
        out: impl ViewMut<Item = V::Item, Backend = B>,
        init: V::Item,
        op: impl Fn(Val<V::Item>, Val<V::Item>) -> Val<V::Item>,
    ) -> Result<()> {
        let mut total = self.view.device().scratch(1)?;
        self.flagged(op!(|_| true))?.reduce_into(&mut total, (true, init), skipping(op))?;
        write_out(total.map(op!(|(_, total)| total)), out)
    }

    /// [`ReduceInto::sum_into`].
    #[doc = taken!(answer "values.take(&len).sum_into(&mut out)?;", "8")]
    pub fn sum_into(
        &self,
        out: impl ViewMut<Item = <V::Item as Summable>::Total, Backend = B>,
    ) -> Result<()>
    where
        V::Item: Summable,
    {
        (&self.view).take(self.len).map(Summable::widen).padded(empty_sum())?.sum_into(out)
    }

    /// [`ReduceInto::min_into`].
    #[doc = taken!(answer "values.take(&len).min_into(&mut out)?;", "1")]
    pub fn min_into(&self, out: impl ViewMut<Item = V::Item, Backend = B>) -> Result<()>
    where
        V::Item: Number,
    {
        self.padded(last())?.min_into(out)
    }

    /// [`ReduceInto::max_into`].
    #[doc = taken!(answer "values.take(&len).max_into(&mut out)?;", "4")]
    pub fn max_into(&self, out: impl ViewMut<Item = V::Item, Backend = B>) -> Result<()>
    where
        V::Item: Number,
    {
        self.padded(below_any_maximum())?.max_into(out)
    }

    /// [`Scan::inclusive_scan_into`], for a view that is as long as the whole one. Past the length
    /// it gets the last result, or zeros if there is none.
    #[doc = taken!("let mut out = device.zeros(4)?;\nvalues.take(&len).inclusive_scan_into(&mut out, Sum)?;", "out.to_vec()?", "[3, 4, 8, 8]")]
    #[doc = errors!(out)]
    pub fn inclusive_scan_into(
        &self,
        out: impl ViewMut<Item = V::Item, Backend = B>,
        op: impl Fn(Val<V::Item>, Val<V::Item>) -> Val<V::Item>,
    ) -> Result<()> {
        let scanned = self.flagged(op!(|_| true))?.inclusive_scan(skipping(op))?;
        write_out(scanned.map(op!(|(_, result)| result)), out)
    }

    /// [`Counted::filter_counted`].
    #[doc = counted!("device.counting(1, 3).take(&device.upload(&[2])?).filter_counted(&mut out, &mut len, op!(|x| x > 1))?", "[2]")]
    pub fn filter_counted(
        &self,
        out: impl ViewMut<Item = V::Item, Backend = B>,
        len: impl ViewMut<Item = usize, Backend = B>,
        keep: impl Fn(Val<V::Item>) -> Val<bool>,
    ) -> Result<()> {
        flagged_counted(self.flagged(keep)?, out, len, None)
    }

    /// [`Counted::unique_counted`].
    #[doc = counted!("device.upload(&[1, 1, 2])?.take(&device.upload(&[2])?).unique_counted(&mut out, &mut len)?", "[1]")]
    pub fn unique_counted(
        &self,
        out: impl ViewMut<Item = V::Item, Backend = B>,
        len: impl ViewMut<Item = usize, Backend = B>,
    ) -> Result<()>
    where
        V::Item: Comparable,
    {
        flagged_counted(self.flagged(op!(|_| true))?, out, len, Some(&Val::ties_with))
    }
}

/// An operator on places of which only the first hold elements.
fn skipping<T: Element>(
    op: impl Fn(Val<T>, Val<T>) -> Val<T>,
) -> impl Fn(Val<(bool, T)>, Val<(bool, T)>) -> Val<(bool, T)> {
    op!(move |a: (bool, T), b: (bool, T)| if b.0 { (true, (op)(a.1, b.1)) } else { a })
}

impl<V: ViewMut<Backend = B>, B: Backend> Taken<'_, V, B> {
    /// [`ViewMut::update`].
    #[doc = taken!("values.take_mut(&len).update(|x| x + 1)?;", "values.to_vec()?", "[4, 2, 5, 0]")]
    #[doc = errors!(LengthMismatch: "unless `len` has one element")]
    pub fn update(&mut self, f: impl Fn(Val<V::Item>) -> Val<V::Item>) -> Result<()> {
        let (len, sink) = (self.limit()?, self.view.sink(Private));
        // SAFETY: each index is one of the sink's own.
        let put = unsafe { output(&sink, "self", sink.room()?)? };
        Reading(&sink).enumerate().take(len).for_each(op!(|(i, item)| (put)(i, (f)(item))))
    }

    /// Overwrites the places past the length.
    fn pad(&mut self, filler: V::Item) -> Result<()> {
        let (len, sink) = (self.limit()?, self.view.sink(Private));
        // SAFETY: each index is one of the sink's own.
        let put = unsafe { output(&sink, "self", sink.room()?)? };
        sink.home().counting(0usize, sink.room()?).for_each(op!(|i| {
            if i >= len[0] {
                (put)(i, filler);
            }
        }))
    }

    /// [`Sort::sort`]. It overwrites the elements past the length.
    #[doc = taken!("values.take_mut(&len).sort()?;", "values.take(&len).to_vec()?", "[1, 3, 4]")]
    #[doc = errors!(LengthMismatch: "unless `len` has one element")]
    pub fn sort(&mut self) -> Result<()>
    where
        V::Item: SortKey,
    {
        self.pad(last())?;
        self.view.sort()
    }

    /// [`Sort::sort_descending`]. It overwrites the elements past the length.
    #[doc = taken!("values.take_mut(&len).sort_descending()?;", "values.take(&len).to_vec()?", "[4, 3, 1]")]
    #[doc = errors!(LengthMismatch: "unless `len` has one element")]
    pub fn sort_descending(&mut self) -> Result<()>
    where
        V::Item: SortKey,
    {
        self.pad(f32::NEG_INFINITY.cast())?;
        self.view.sort_descending()
    }

    /// [`Sort::sort_by_key`], with a value for each key of the whole view. It overwrites the keys
    /// past the length, and leaves those values.
    #[doc = taken!("let mut letters = device.upload(b\"abcd\")?;\nvalues.take_mut(&len).sort_by_key(&mut letters)?;", "letters.to_vec()?", "b\"bacd\"")]
    #[doc = errors!(LengthMismatch: "if `values` has another length")]
    pub fn sort_by_key(&mut self, mut values: impl ViewMut<Backend = B>) -> Result<()>
    where
        V::Item: SortKey,
    {
        same_len(self.view.sink(Private).room()?, "values", values.sink(Private).room()?)?;
        self.pad(last())?;
        self.view.sort_by_key(values)
    }
}

#[diagnostic::do_not_recommend]
impl<T, V: SliceArg<T>, B: Backend> SliceArg<T> for Taken<'_, V, B> {
    fn untyped(&self) -> (AnySlice<'_>, bool) {
        self.view.untyped()
    }

    fn limit(&self) -> Option<AnySlice<'_>> {
        Some(SliceArg::untyped(&self.len).0)
    }
}

#[diagnostic::do_not_recommend]
impl<T, V: SliceMutArg<T>, B: Backend> SliceMutArg<T> for Taken<'_, V, B> {
    fn untyped(&self) -> AnySlice<'_> {
        self.view.untyped()
    }

    fn limit(&self) -> Option<AnySlice<'_>> {
        Some(SliceArg::untyped(&self.len).0)
    }
}
