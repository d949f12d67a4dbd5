//! Views that name memory, and the algorithms that overwrite them.

use warpsafe::{Comparable, DeviceSliceMut, Result, prelude::*};

use super::{Gather, Private, Strided, Zip, same_len};
use crate::{
    kernels::{scan::scan, transfer::transfer},
    prelude::*,
};

mod sealed {
    use super::*;

    /// Memory that kernels write through closures. Its names differ from those of [`View`], which
    /// the same types implement.
    pub trait Sink {
        /// The elements.
        type Item: Element;
        /// The backend of the device.
        type Backend: Backend;

        /// The device that it lives on.
        fn home(&self) -> &Device<Self::Backend>;

        /// The number of elements, or what is wrong with the view.
        fn room(&self) -> Result<usize>;

        /// Finds on the device whatever would make a write fault, before anything is written.
        fn validate(&self) -> Result<()> {
            Ok(())
        }

        /// It as a slice, if it is one.
        fn contiguous(&mut self) -> Option<DeviceSliceMut<'_, Self::Item, Self::Backend>> {
            None
        }

        /// Traces the read of one element.
        ///
        /// # Safety
        ///
        /// On the device, `index` is below the length.
        unsafe fn load(&self, index: Val<usize>) -> Val<Self::Item>;

        /// Traces the write of one element.
        ///
        /// # Safety
        ///
        /// On the device, `index` is below the length. No other host thread has this view.
        unsafe fn store(&self, index: Val<usize>, value: Val<Self::Item>) -> Val<()>;
    }

    /// Cannot be named outside.
    pub trait Sealed {}
}
pub(crate) use sealed::Sink;

/// Device memory that an algorithm may change: a [`DeviceVec`], a mutable slice of one, or a lazy
/// view of those. For a part of a vector, start from [`DeviceVec::slice_mut`].
///
/// An algorithm's `_into` form writes to one. It must have exactly the result's length. Where that
/// depends on the elements, it must have the most that the result could have, which each method
/// states; the result goes to the front, the rest is untouched, and the call gives the count.
///
/// If a length, a range or an index is refused, nothing has changed. This trait is sealed.
pub trait ViewMut: sealed::Sealed {
    /// The elements.
    type Item: Element;
    /// The backend of the device.
    type Backend: Backend;

    /// All of it.
    #[doc(hidden)]
    fn sink(&mut self) -> impl Sink<Item = Self::Item, Backend = Self::Backend>;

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
        let sink = self.sink();
        Writable(Strided::step_by(sink.room(), sink, step))
    }

    /// The elements from last to first.
    #[doc = example!(
        "let mut values = device.upload(&[1, 2, 3])?;",
        "values.rev_mut().inclusive_scan_in_place(Sum)?;",
        "assert_eq!(values.to_vec()?, [6, 5, 3]);"
    )]
    fn rev_mut(&mut self) -> impl ViewMut<Item = Self::Item, Backend = Self::Backend> {
        let sink = self.sink();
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
        Writable(Zip::new(self.sink(), other.sink()))
    }

    /// The elements at these indices, which an algorithm checks before it writes. Writing through
    /// a repeated index is a race, which the simulator reports.
    #[doc = example!(
        "let mut values = device.zeros::<u8>(3)?;",
        "values.gather_mut(&device.upload(&[2, 0])?).update(|x| x + 1)?;",
        "assert_eq!(values.to_vec()?, [1, 0, 1]);"
    )]
    fn gather_mut(
        &mut self,
        indices: impl View<Item: Integer, Backend = Self::Backend>,
    ) -> impl ViewMut<Item = Self::Item, Backend = Self::Backend> {
        Writable(Gather::new(self.sink(), indices))
    }

    /// Overwrites the elements with those of an equally long view. With [`View::map`] this is a
    /// transform, and with [`Generate`] a sequence or random numbers.
    #[doc = example!(
        "let mut values = device.zeros::<u32>(4)?;",
        "values.slice_mut(1..).assign(device.counting(10, 3))?;",
        "assert_eq!(values.to_vec()?, [0, 10, 11, 12]);"
    )]
    fn assign(
        &mut self,
        source: impl View<Item = Self::Item, Backend = Self::Backend>,
    ) -> Result<()> {
        let sink = self.sink();
        // SAFETY: the kernel puts only indices below the source's length.
        transfer(&source, unsafe { writer(&sink, "source", &source)? })
    }

    /// Writes each of `values` at the index beside it, as [`gather_mut`](Self::gather_mut) does.
    #[doc = example!(
        "let mut values = device.zeros::<u32>(3)?;",
        "values.scatter(&device.upload(&[2, 0])?, device.counting(7, 2))?;",
        "assert_eq!(values.to_vec()?, [8, 0, 7]);"
    )]
    fn scatter(
        &mut self,
        indices: impl View<Item: Integer, Backend = Self::Backend>,
        values: impl View<Item = Self::Item, Backend = Self::Backend>,
    ) -> Result<()> {
        self.gather_mut(indices).assign(values)
    }

    /// Sets every element.
    #[doc = example!(
        "let mut values = device.zeros::<u8>(3)?;",
        "values.step_by_mut(2).fill(1)?;",
        "assert_eq!(values.to_vec()?, [1, 0, 1]);"
    )]
    fn fill(&mut self, value: Self::Item) -> Result<()> {
        let (device, len) = extent(self)?;
        self.assign(device.constant(value, len))
    }

    /// Makes the elements `start`, `start + 1`, and so on.
    #[doc = example!(
        "let mut values = device.zeros::<u8>(3)?;",
        "values.sequence(10)?;",
        "assert_eq!(values.to_vec()?, [10, 11, 12]);"
    )]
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
    fn update(&mut self, f: impl Fn(Val<Self::Item>) -> Val<Self::Item>) -> Result<()> {
        let sink = self.sink();
        let source = Reading(&sink).map(f);
        // SAFETY: the kernel puts only indices below the source's length.
        transfer(&source, unsafe { writer(&sink, "source", &source)? })
    }

    /// Replaces each element that equals `old`.
    #[doc = example!(
        "let mut values = device.upload(&[1, 2, 1])?;",
        "values.replace(1, 9)?;",
        "assert_eq!(values.to_vec()?, [9, 2, 9]);"
    )]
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
    fn reverse(&mut self) -> Result<()> {
        let sink = self.sink();
        let len = sink.room()?;
        let front = Strided::slice(Ok(len), &sink, ..len / 2);
        let back = Strided::slice(Ok(len), Strided::rev(Ok(len), &sink), ..len / 2);
        Writable(Zip::new(front, back)).update(op!(|(a, b)| (b, a)))
    }

    /// [`Scan::inclusive_scan`] with no second vector.
    #[doc = example!(
        "let mut values = device.upload(&[3, 1, 4])?;",
        "values.inclusive_scan_in_place(Sum)?;",
        "assert_eq!(values.to_vec()?, [3, 4, 8]);"
    )]
    fn inclusive_scan_in_place(
        &mut self,
        op: impl Fn(Val<Self::Item>, Val<Self::Item>) -> Val<Self::Item>,
    ) -> Result<()> {
        scan_in_place(&self.sink(), None, op)
    }

    /// [`Scan::exclusive_scan`] with no second vector.
    #[doc = example!(
        "let mut values = device.upload(&[3, 1, 4])?;",
        "values.exclusive_scan_in_place(0, Sum)?;",
        "assert_eq!(values.to_vec()?, [0, 3, 4]);"
    )]
    fn exclusive_scan_in_place(
        &mut self,
        init: Self::Item,
        op: impl Fn(Val<Self::Item>, Val<Self::Item>) -> Val<Self::Item>,
    ) -> Result<()> {
        scan_in_place(&self.sink(), Some(init), op)
    }
}

fn extent<V: ViewMut + ?Sized>(view: &mut V) -> Result<(Device<V::Backend>, usize)> {
    let sink = view.sink();
    Ok((sink.home().clone(), sink.room()?))
}

fn scan_in_place<S: Sink>(
    sink: &S,
    init: Option<S::Item>,
    op: impl Fn(Val<S::Item>, Val<S::Item>) -> Val<S::Item>,
) -> Result<()> {
    // SAFETY: the kernel puts only indices below the view's length.
    scan(&Reading(sink), init, op, unsafe { writer(sink, "input", &Reading(sink))? })
}

/// A sink as a kernel's closure, once it is known to be valid and as long as `source`.
///
/// # Safety
///
/// The kernel calls it only with indices below that length, and no other host thread has the sink.
unsafe fn writer<'a, S: Sink, V: View>(
    sink: &'a S,
    argument: &'static str,
    source: &V,
) -> Result<impl Fn(Val<usize>, Val<S::Item>) -> Val<()> + use<'a, S, V>> {
    let len = same_len(sink.room()?, argument, source.checked_len()?)?;
    // SAFETY: the caller promises it.
    unsafe { output(sink, argument, len) }
}

/// Like [`writer`], for the `argument` of an `_into` form, which is blamed unless it is `len` long.
///
/// # Safety
///
/// The kernel calls it only with indices below `len`, and no other host thread has the sink.
pub(crate) unsafe fn output<'a, S: Sink>(
    sink: &'a S,
    argument: &'static str,
    len: usize,
) -> Result<impl Fn(Val<usize>, Val<S::Item>) -> Val<()> + use<'a, S>> {
    same_len(len, argument, sink.room()?)?;
    sink.validate()?;
    // SAFETY: the caller promises it.
    Ok(move |index, value| unsafe { sink.store(index, value) })
}

/// [`ViewMut::assign`] for an `_into` form, which blames `out` for another length.
pub(crate) fn write_out<V: View>(
    view: V,
    mut out: impl ViewMut<Item = V::Item, Backend = V::Backend>,
) -> Result<()> {
    let sink = out.sink();
    // SAFETY: the kernel puts only indices below the view's length.
    transfer(&view, unsafe { output(&sink, "out", view.checked_len()?)? })
}

/// Lets `work` change a view as a slice, through a copy if it is not one.
pub(crate) fn as_slice<V: ViewMut + ?Sized>(
    view: &mut V,
    work: impl FnOnce(DeviceSliceMut<'_, V::Item, V::Backend>) -> Result<()>,
) -> Result<()> {
    let mut copy = {
        let mut sink = view.sink();
        if let Some(slice) = sink.contiguous() {
            return work(slice);
        }
        sink.validate()?;
        Reading(&sink).to_device_vec()?
    };
    work(copy.slice_mut(..))?;
    view.assign(&copy)
}

/// A sink's elements as a view.
pub(crate) struct Reading<'a, S>(pub(crate) &'a S);

impl<S: Sink> View for Reading<'_, S> {
    type Item = S::Item;
    type Backend = S::Backend;

    fn device(&self) -> &Device<S::Backend> {
        self.0.home()
    }

    fn checked_len(&self) -> Result<usize> {
        self.0.room()
    }

    unsafe fn item(&self, index: Val<usize>, _: Private) -> Val<S::Item> {
        // SAFETY: the length is the same.
        unsafe { self.0.load(index) }
    }
}

impl<S: Sink> Sink for &S {
    type Item = S::Item;
    type Backend = S::Backend;

    fn home(&self) -> &Device<S::Backend> {
        S::home(self)
    }

    fn room(&self) -> Result<usize> {
        S::room(self)
    }

    fn validate(&self) -> Result<()> {
        S::validate(self)
    }

    unsafe fn load(&self, index: Val<usize>) -> Val<S::Item> {
        // SAFETY: the caller owes what the inner method asks.
        unsafe { S::load(self, index) }
    }

    unsafe fn store(&self, index: Val<usize>, value: Val<S::Item>) -> Val<()> {
        // SAFETY: the caller owes what the inner method asks.
        unsafe { S::store(self, index, value) }
    }
}

/// A lazy view of memory that it has borrowed exclusively.
struct Writable<S>(S);

impl<S: Sink> sealed::Sealed for Writable<S> {}

impl<S: Sink> ViewMut for Writable<S> {
    type Item = S::Item;
    type Backend = S::Backend;

    fn sink(&mut self) -> impl Sink<Item = S::Item, Backend = S::Backend> {
        &self.0
    }
}

macro_rules! writable {
    ($($memory:ty),*) => {$(
        impl<T: Element, B: Backend> sealed::Sealed for $memory {}

        impl<T: Element, B: Backend> ViewMut for $memory {
            type Item = T;
            type Backend = B;

            fn sink(&mut self) -> impl Sink<Item = T, Backend = B> {
                self.slice_mut(..)
            }
        }
    )*};
}

writable!(DeviceVec<T, B>, DeviceSliceMut<'_, T, B>);

impl<V: ViewMut> sealed::Sealed for &mut V {}

impl<V: ViewMut> ViewMut for &mut V {
    type Item = V::Item;
    type Backend = V::Backend;

    fn sink(&mut self) -> impl Sink<Item = V::Item, Backend = V::Backend> {
        V::sink(self)
    }
}
