//! Views that name memory, and the algorithms that overwrite them.

use warpsafe::{Comparable, DeviceSliceMut, Result, backend::TileShape, prelude::*};

use super::{
    Gather, Reading, Sink, Strided, Zip, output,
    select::select_within,
    sink::{overwrite, write_valid},
};
use crate::{
    kernels::{
        reverse::reverse,
        scan::{Source, scan},
    },
    prelude::*,
    seal::Private,
};

/// Device memory that an algorithm may change: a [`DeviceVec`], a mutable slice of one, or a lazy
/// view of those. For a part of a vector, start from [`DeviceVec::slice_mut`].
///
/// An algorithm's `_into` form writes to one. It must have exactly the result's length. Where that
/// depends on the elements, it must have the most that the result could have, which each method
/// states; the result goes to the front, the rest is untouched, and the call gives the count.
///
/// If a length, a range or an index is refused, nothing has changed. This trait is sealed.
#[must_use = "a view does nothing until an algorithm writes it"]
pub trait ViewMut {
    /// The elements.
    type Item: Element;
    /// The backend of the device.
    type Backend: Backend;

    /// All of it.
    #[doc(hidden)]
    fn sink(&mut self, _: Private) -> impl Sink<Item = Self::Item, Backend = Self::Backend>;

    /// Every `step`th element, from the first on. A step of 0 is an error.
    #[doc = example!(
        "let mut values = device.zeros::<u8>(5)?;",
        "values.slice_mut(1..).step_by_mut(2).fill(9)?;",
        "assert_eq!(values.to_vec()?, [0, 9, 0, 9, 0]);"
    )]
    fn step_by_mut(
        &mut self,
        step: usize,
    ) -> impl ViewMut<Item = Self::Item, Backend = Self::Backend> {
        let sink = self.sink(Private);
        Writable(Strided::step_by(sink.room(), sink, step))
    }

    /// The elements from last to first.
    #[doc = example!(
        "let mut values = device.upload(&[1, 2, 3])?;",
        "values.rev_mut().inclusive_scan_in_place(Sum)?;",
        "assert_eq!(values.to_vec()?, [6, 5, 3]);"
    )]
    fn rev_mut(&mut self) -> impl ViewMut<Item = Self::Item, Backend = Self::Backend> {
        let sink = self.sink(Private);
        Writable(Strided::rev(sink.room(), sink))
    }

    /// Pairs of the elements of two equally long views.
    #[doc = example!(
        "let (mut a, mut b) = (device.upload(&[1, 2])?, device.upload(&[3, 4])?);",
        "a.zip_mut(&mut b).update(op!(|(a, b)| (b, a)))?;",
        "assert_eq!(a.to_vec()?, [3, 4]);"
    )]
    fn zip_mut<'a, W: ViewMut<Backend = Self::Backend>>(
        &'a mut self,
        other: &'a mut W,
    ) -> impl ViewMut<Item = (Self::Item, W::Item), Backend = Self::Backend> {
        Writable(Zip::new(self.sink(Private), other.sink(Private)))
    }

    /// The elements at these indices, which an algorithm checks before it writes. Writing through
    /// a repeated index is a race, which the simulator reports.
    #[doc = example!(
        "let mut values = device.zeros::<u8>(3)?;",
        "values.gather_mut(&device.upload(&[2, 0])?).update(|x| x + 1)?;",
        "assert_eq!(values.to_vec()?, [1, 0, 1]);"
    )]
    #[track_caller]
    fn gather_mut(
        &mut self,
        indices: impl View<Item: Integer, Backend = Self::Backend>,
    ) -> impl ViewMut<Item = Self::Item, Backend = Self::Backend> {
        Writable(Gather::new(self.sink(Private), indices))
    }

    /// Overwrites the elements with those of an equally long view. With [`View::map`] this is a
    /// transform, and with [`Generate`] a sequence or random numbers.
    #[doc = example!(
        "let mut values = device.zeros::<u32>(4)?;",
        "values.slice_mut(1..).assign(device.counting(10, 3))?;",
        "assert_eq!(values.to_vec()?, [0, 10, 11, 12]);"
    )]
    #[doc = errors!(LengthMismatch: "if `source` has another length")]
    fn assign(
        &mut self,
        source: impl View<Item = Self::Item, Backend = Self::Backend>,
    ) -> Result<()> {
        let sink = self.sink(Private);
        overwrite(&sink, "source", &source)
    }

    /// Writes each of `values` at the index beside it, as [`gather_mut`](Self::gather_mut) does.
    #[doc = example!(
        "let mut values = device.zeros::<u32>(3)?;",
        "values.scatter(&device.upload(&[2, 0])?, device.counting(7, 2))?;",
        "assert_eq!(values.to_vec()?, [8, 0, 7]);"
    )]
    #[doc = errors!(LengthMismatch: "unless there is a value for each index")]
    #[track_caller]
    fn scatter(
        &mut self,
        indices: impl View<Item: Integer, Backend = Self::Backend>,
        values: impl View<Item = Self::Item, Backend = Self::Backend>,
    ) -> Result<()> {
        Gather::new(self.sink(Private), indices).overwrite(&values)
    }

    /// Sets every element.
    #[doc = example!(
        "let mut values = device.zeros::<u8>(3)?;",
        "values.step_by_mut(2).fill(1)?;",
        "assert_eq!(values.to_vec()?, [1, 0, 1]);"
    )]
    #[doc = errors!()]
    fn fill(&mut self, value: Self::Item) -> Result<()> {
        let (device, len) = extent(self)?;
        let source = device.constant(value, len);
        if let Some(mut slice) = self.sink(Private).contiguous() {
            return match device.capabilities().tile_shape {
                // A core sets bytes sooner than it stores vectors.
                TileShape::Deep => DeviceSliceMut::fill(&mut slice, value),
                _ => slice.overwrite(|mut all| all.assign(&source)),
            };
        }
        self.assign(source)
    }

    /// Makes the elements `start`, `start + 1`, and so on.
    #[doc = example!(
        "let mut values = device.zeros::<u8>(3)?;",
        "values.sequence(10)?;",
        "assert_eq!(values.to_vec()?, [10, 11, 12]);"
    )]
    #[doc = errors!()]
    fn sequence(&mut self, start: Self::Item) -> Result<()>
    where
        Self::Item: Number,
    {
        let (device, len) = extent(self)?;
        self.assign(device.counting(start, len))
    }

    /// Replaces each element by `f` of it.
    #[doc = example!(
        "let mut values = device.upload(&[1, 2, 3])?;",
        "values.slice_mut(1..).update(|x| x * 2 + 1)?;",
        "assert_eq!(values.to_vec()?, [1, 5, 7]);"
    )]
    #[doc = errors!()]
    fn update(&mut self, f: impl Fn(Val<Self::Item>) -> Val<Self::Item>) -> Result<()> {
        let sink = self.sink(Private);
        let source = Reading(&sink).map(f);
        overwrite(&sink, "source", &source)
    }

    /// Replaces each element by `f` of it and the other view's element at the same index.
    #[doc = example!(
        "let (mut x, step) = (device.upload(&[1.0, 2.0])?, device.upload(&[4.0, -2.0])?);",
        "x.update_with(&step, |x, step| x + step * 0.5)?;",
        "assert_eq!(x.to_vec()?, [3.0, 1.0]);"
    )]
    #[doc = errors!(LengthMismatch: "if the other view has another length")]
    fn update_with<V: View<Backend = Self::Backend>>(
        &mut self,
        other: V,
        f: impl Fn(Val<Self::Item>, Val<V::Item>) -> Val<Self::Item>,
    ) -> Result<()> {
        let sink = self.sink(Private);
        let source = Reading(&sink).zip(other).map(op!(|(own, other)| (f)(own, other)));
        overwrite(&sink, "other", &source)
    }

    /// Replaces each element that equals `old`.
    #[doc = example!(
        "let mut values = device.upload(&[1, 2, 1])?;",
        "values.replace(1, 9)?;",
        "assert_eq!(values.to_vec()?, [9, 2, 9]);"
    )]
    #[doc = errors!()]
    fn replace(&mut self, old: Self::Item, new: Self::Item) -> Result<()>
    where
        Self::Item: Comparable,
    {
        self.update(op!(|item| if item == old { new } else { item }))
    }

    /// Reverses the order, in place.
    #[doc = example!(
        "let mut values = device.upload(&[1, 2, 3])?;",
        "values.reverse()?;",
        "assert_eq!(values.to_vec()?, [3, 2, 1]);"
    )]
    #[doc = errors!()]
    fn reverse(&mut self) -> Result<()> {
        let sink = self.sink(Private);
        // SAFETY: the kernel puts only indices below the length.
        let put = unsafe { output(&sink, "input", sink.room()?)? };
        let old = Reading(&sink);
        reverse(input!(&old), &put)
    }

    /// Puts the elements in the order of [`View::shuffled`], through a copy.
    #[doc = example!(
        "let mut cards = device.counting(0, 52).to_device_vec()?;",
        "cards.shuffle(7)?;",
        "assert!(cards.equal(device.counting(0, 52).shuffled(7))?);"
    )]
    #[doc = errors!()]
    fn shuffle(&mut self, seed: u64) -> Result<()> {
        let sink = self.sink(Private);
        sink.validate()?;
        write_valid(&sink, &(&Reading(&sink).to_device_vec()?).shuffled(seed))
    }

    /// [`Select::filter`] with no second vector: moves what `keep` accepts to the front, and gives its
    /// number. The elements after those are as they were.
    #[doc = example!(
        "let mut values = device.upload(&[3, 1, 4])?;",
        "let kept = values.filter_in_place(op!(|x| x > 2))?;",
        "values.truncate(kept);",
        "assert_eq!(values.to_vec()?, [3, 4]);"
    )]
    #[doc = errors!()]
    fn filter_in_place(&mut self, keep: impl Fn(Val<Self::Item>) -> Val<bool>) -> Result<usize> {
        let sink = self.sink(Private);
        select_within(Reading(&sink).map(op!(|item| ((keep)(item), item))), &sink, None)
    }

    /// [`Select::unique`] with no second vector, as [`filter_in_place`](Self::filter_in_place) is.
    #[doc = example!(
        "let mut values = device.upload(&[1, 1, 2, 2])?;",
        "assert_eq!(values.unique_in_place()?, 2);",
        "assert_eq!(values.to_vec()?, [1, 2, 2, 2]);"
    )]
    #[doc = errors!()]
    fn unique_in_place(&mut self) -> Result<usize>
    where
        Self::Item: Comparable,
    {
        let sink = self.sink(Private);
        select_within(Reading(&sink).map(op!(|item| (true, item))), &sink, Some(&Val::ties_with))
    }

    /// [`Scan::inclusive_scan`] with no second vector.
    #[doc = example!(
        "let mut values = device.upload(&[3, 1, 4])?;",
        "values.inclusive_scan_in_place(Sum)?;",
        "assert_eq!(values.to_vec()?, [3, 4, 8]);"
    )]
    #[doc = errors!()]
    fn inclusive_scan_in_place(
        &mut self,
        op: impl Fn(Val<Self::Item>, Val<Self::Item>) -> Val<Self::Item>,
    ) -> Result<()> {
        scan_in_place(&self.sink(Private), None, op)
    }

    /// [`Scan::exclusive_scan`] with no second vector.
    #[doc = example!(
        "let mut values = device.upload(&[3, 1, 4])?;",
        "values.exclusive_scan_in_place(0, Sum)?;",
        "assert_eq!(values.to_vec()?, [0, 3, 4]);"
    )]
    #[doc = errors!()]
    fn exclusive_scan_in_place(
        &mut self,
        init: Self::Item,
        op: impl Fn(Val<Self::Item>, Val<Self::Item>) -> Val<Self::Item>,
    ) -> Result<()> {
        scan_in_place(&self.sink(Private), Some(init), op)
    }
}

fn extent<V: ViewMut + ?Sized>(view: &mut V) -> Result<(Device<V::Backend>, usize)> {
    let sink = view.sink(Private);
    Ok((sink.home().clone(), sink.room()?))
}

fn scan_in_place<S: Sink>(
    sink: &S,
    init: Option<S::Item>,
    op: impl Fn(Val<S::Item>, Val<S::Item>) -> Val<S::Item>,
) -> Result<()> {
    // SAFETY: the kernel puts only indices below the length.
    let put = unsafe { output(sink, "input", sink.room()?)? };
    let old = Reading(sink);
    let source = if sink.lies_apart() { Source::Computed } else { Source::Stored };
    scan(input!(&old), source, init, &op, &put)
}

/// A lazy view of memory that it has borrowed exclusively.
struct Writable<S>(S);

impl<S: Sink> ViewMut for Writable<S> {
    type Item = S::Item;
    type Backend = S::Backend;

    fn sink(&mut self, _: Private) -> impl Sink<Item = S::Item, Backend = S::Backend> {
        &self.0
    }
}

macro_rules! writable {
    ($($memory:ty),*) => {$(
        impl<T: Element, B: Backend> ViewMut for $memory {
            type Item = T;
            type Backend = B;

            fn sink(&mut self, _: Private) -> impl Sink<Item = T, Backend = B> {
                self.slice_mut(..)
            }
        }
    )*};
}

writable!(DeviceVec<T, B>, DeviceSliceMut<'_, T, B>);

impl<V: ViewMut> ViewMut for &mut V {
    type Item = V::Item;
    type Backend = V::Backend;

    fn sink(&mut self, _: Private) -> impl Sink<Item = V::Item, Backend = V::Backend> {
        V::sink(self, Private)
    }
}
