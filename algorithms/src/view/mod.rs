//! Sequences that algorithms read and write.
//!
//! A [`View`] is read, and a [`ViewMut`] is written. The algorithms are their methods, and those of
//! [`Reduce`](crate::prelude::Reduce), [`Scan`](crate::prelude::Scan),
//! [`Select`](crate::prelude::Select), [`Search`](crate::prelude::Search) and
//! [`Sort`](crate::prelude::Sort).
//!
//! # Errors
//!
//! Making a view never fails. Every algorithm can, with these beside its own:
//!
//! | Error | Cause |
//! |---|---|
//! | [`RangeOutOfBounds`](warpsafe::Error::RangeOutOfBounds) | A slice is not a part of its view |
//! | [`LengthMismatch`](warpsafe::Error::LengthMismatch) | The two sides of a zip differ in length |
//! | [`InvalidOption`](warpsafe::Error::InvalidOption) | A step is 0 |
//! | [`IndexOutOfBounds`](warpsafe::Error::IndexOutOfBounds) | An index of [`gather_mut`](ViewMut::gather_mut) is outside its view |
//! | [`DeviceMismatch`](warpsafe::Error::DeviceMismatch) | A view or a captured vector lives on another device |
//! | [`OutOfMemory`](warpsafe::Error::OutOfMemory) | The result or the workspace does not fit |
//! | [`Unsupported`](warpsafe::Error::Unsupported), [`LimitExceeded`](warpsafe::Error::LimitExceeded) | A closure or an element is more than a kernel can have |
//! | [`Kernel`](warpsafe::Error::Kernel) | A closure or a [`gather`](View::gather) faults, or an input has an earlier fault |
//!
//! An algorithm that does not wait for the device may leave a fault to whatever reads its result.

/// A view as a kernel's [`Input`](crate::kernels::input::Input), for the length of a statement.
macro_rules! input {
    ($view:expr) => {
        $crate::kernels::input::Input {
            device: $crate::view::View::device($view),
            len: $crate::view::View::checked_len($view)?,
            // SAFETY: a kernel asks its input only for elements below that length.
            item: &unsafe { $crate::view::reader($view) },
            reads: $crate::view::View::reads($view, $crate::seal::Private),
        }
    };
}
pub(crate) use input;

mod even_bins;
mod generate;
pub(crate) mod into;
mod lazy;
mod memory;
mod ranges;
pub(crate) mod reduce;
mod reproducible;
pub(crate) mod scan;
pub(crate) mod search;
mod segment_sorts;
mod segments;
pub(crate) mod select;
mod sets;
mod shuffle;
mod sink;
pub(crate) mod sort;
pub(crate) mod taken;
mod top;
mod writable;

use std::ops::RangeBounds;

pub use generate::{Counting, Generate};
pub use lazy::{Gather, Map, Strided, Zip};
pub(crate) use sink::{Reading, Sink, as_slice, output, write_out};
use warpsafe::{Result, prelude::*};
pub use writable::ViewMut;

use self::ranges::Ranges;
pub use self::{reproducible::Reproducible, segments::Segments, taken::Taken};
use crate::{
    kernels::{input::Reads, transfer::transfer},
    seal::Private,
};

/// A vector of a view's elements on its device.
pub(crate) type VecOf<V> = DeviceVec<<V as View>::Item, <V as View>::Backend>;

/// A sequence on a device: a `&DeviceVec`, a slice of one, or a lazy view.
///
/// A lazy view allocates and computes nothing by itself; its work is fused into the algorithm that
/// reads it. If it is out of bounds, or its parts differ in length, that algorithm gives the error.
/// A view is used up by an algorithm; pass `&view` to keep it.
///
/// An operator is [`Sum`], [`Product`], [`Min`], [`Max`], a closure that does arithmetic, or any
/// closure inside [`op!`]. It must be associative; it need not be commutative. The grouping of a
/// float reduction or scan is the same on every run, and depends on the backend unless the view is
/// [`reproducible`](Self::reproducible).
///
/// This trait is sealed, because the algorithms trust a view's length.
#[must_use = "a view does nothing until an algorithm reads it"]
pub trait View: Sized {
    /// The elements.
    type Item: Element;
    /// The backend of the device.
    type Backend: Backend;

    /// Whether it only reads memory, so that to read an element again costs little.
    #[doc(hidden)]
    fn is_stored(_: Private) -> bool {
        false
    }

    /// Whether it is known, with no wait, that reading it can neither fault nor meet a fault.
    #[doc(hidden)]
    fn is_sure(&self, _: Private) -> bool {
        false
    }

    /// What it reads from memory.
    #[doc(hidden)]
    fn reads(&self, _: Private) -> Reads {
        Reads::of::<Self::Item>()
    }

    /// The device that it lives on.
    #[doc = example!("assert_eq!(device.counting(0, 3).device().zeros::<u8>(2)?.len(), 2);")]
    fn device(&self) -> &Device<Self::Backend>;

    /// The number of elements.
    #[doc = example!(
        "assert_eq!(device.counting(0, 7).step_by(3).checked_len()?, 3);",
        "assert!(device.counting(0, 7).slice(..8).checked_len().is_err());"
    )]
    ///
    /// # Errors
    ///
    /// What is [wrong with the view](crate::view#errors): a range, a zip or a step.
    fn checked_len(&self) -> Result<usize>;

    /// Traces the read of one element.
    ///
    /// # Safety
    ///
    /// On the device, `index` is below the length.
    #[doc(hidden)]
    unsafe fn item(&self, index: Val<usize>, _: Private) -> Val<Self::Item>;

    /// The elements in a range of indices.
    #[doc = example!(
        "let values = device.upload(&[1, 2, 3, 4])?;",
        "assert_eq!(values.map(|x| x * x).slice(1..3).to_vec()?, [4, 9]);"
    )]
    fn slice(self, range: impl RangeBounds<usize>) -> Strided<Self> {
        Strided::slice(self.checked_len(), self, range)
    }

    /// Every `step`th element, from the first on. A step of 0 is an error.
    #[doc = example!("assert_eq!(device.counting(0, 7).step_by(3).to_vec()?, [0, 3, 6]);")]
    fn step_by(self, step: usize) -> Strided<Self> {
        Strided::step_by(self.checked_len(), self, step)
    }

    /// The elements from last to first.
    #[doc = example!("assert_eq!(device.counting(0, 3).rev().to_vec()?, [2, 1, 0]);")]
    fn rev(self) -> Strided<Self> {
        Strided::rev(self.checked_len(), self)
    }

    /// `f` of each element. `f` sees real elements only, but an algorithm may call it for one more
    /// than once.
    #[doc = example!(
        "let values = device.upload(&[-1.5f32, 2.0])?;",
        "assert_eq!(values.map(|x| x * 2.0).to_vec()?, [-3.0, 4.0]);",
        "assert_eq!(values.map(op!(|x| x > 0.0)).to_vec()?, [false, true]);"
    )]
    fn map<U: Element, F: Fn(Val<Self::Item>) -> Val<U>>(self, f: F) -> Map<Self, F> {
        Map::new(self, f)
    }

    /// Pairs of the elements of two equally long views.
    #[doc = example!(
        "let (a, b) = (device.upload(&[1, 2])?, device.upload(&[10, 20])?);",
        "assert_eq!(a.zip(&b).map(op!(|(a, b)| a + b)).to_vec()?, [11, 22]);"
    )]
    fn zip<W: View<Backend = Self::Backend>>(self, other: W) -> Zip<Self, W> {
        Zip::new(self, other)
    }

    /// Each element with its index before it.
    #[doc = example!("assert_eq!(device.upload(&[7, 9])?.enumerate().to_vec()?, [(0, 7), (1, 9)]);")]
    fn enumerate(self) -> Zip<Counting<usize, Self::Backend>, Self> {
        // The zip gives this view's error, if it has one.
        Zip::new(Counting::indices(self.device(), self.checked_len().unwrap_or(0)), self)
    }

    /// The elements at these indices. One that is out of bounds is a fault of the algorithm that
    /// reads it.
    #[doc = example!(
        "let (values, indices) = (device.upload(&[10, 20, 30])?, device.upload(&[2u32, 0, 2])?);",
        "assert_eq!(values.gather(&indices).to_vec()?, [30, 10, 30]);"
    )]
    #[track_caller]
    fn gather<I: View<Item: Integer, Backend = Self::Backend>>(
        self,
        indices: I,
    ) -> Gather<Self, I> {
        Gather::new(self, indices)
    }

    /// The elements in a pseudo-random order, which depends only on the seed and the length, on every
    /// backend. It is not for secrets.
    #[doc = example!(
        "let mut hand = device.counting(0, 52).shuffled(7).slice(..5).to_device_vec()?;",
        "hand.sort()?;",
        "assert_eq!(hand.unique()?.len(), 5);"
    )]
    fn shuffled(self, seed: u64) -> Gather<Self, impl View<Item = usize, Backend = Self::Backend>> {
        // The gather gives this view's error, if it has one.
        let order = shuffle::permutation(self.device(), seed, self.checked_len().unwrap_or(0));
        self.gather(order)
    }

    /// Copies ranges, each given by its start and its length, one after the other into a new vector.
    /// The work is divided by element, however long each range is.
    #[doc = example!(
        "let (values, starts) = (device.counting(0, 100), device.upload(&[50, 10])?);",
        "assert_eq!(values.gather_ranges(&starts, device.constant(2, 2))?.to_vec()?, [50, 51, 10, 11]);"
    )]
    #[doc = errors!(
        RangeOutOfBounds: "for the first range that is not a part of this view",
        LengthMismatch: "unless each start has a length"
    )]
    fn gather_ranges(
        self,
        starts: impl View<Item: Integer, Backend = Self::Backend>,
        lengths: impl View<Item: Integer, Backend = Self::Backend>,
    ) -> Result<DeviceVec<Self::Item, Self::Backend>> {
        let ranges = Ranges::new(self, starts, lengths)?;
        let mut out = ranges.device().scratch(ranges.checked_len()?)?;
        ranges.write(&mut out).map(|()| out)
    }

    /// [`gather_ranges`](Self::gather_ranges) into a view that is as long as all the ranges.
    #[doc = example!(
        "let (starts, mut out) = (device.upload(&[50, 10])?, device.zeros::<u32>(5)?);",
        "device.counting(0, 100).gather_ranges_into(&starts, device.constant(2, 2), out.slice_mut(1..))?;",
        "assert_eq!(out.to_vec()?, [0, 50, 51, 10, 11]);"
    )]
    #[doc = errors!(
        RangeOutOfBounds: "for the first range that is not a part of this view",
        LengthMismatch: "unless each start has a length, and `out` has their sum"
    )]
    fn gather_ranges_into(
        self,
        starts: impl View<Item: Integer, Backend = Self::Backend>,
        lengths: impl View<Item: Integer, Backend = Self::Backend>,
        out: impl ViewMut<Item = Self::Item, Backend = Self::Backend>,
    ) -> Result<()> {
        Ranges::new(self, starts, lengths)?.write(out)
    }

    /// Segments of `len` elements each, of which the last may be shorter.
    #[doc = example!("assert_eq!(device.counting(1, 5).chunks(2).sum()?.to_vec()?, [3, 7, 5]);")]
    fn chunks(
        self,
        len: usize,
    ) -> Segments<Self, impl View<Item = usize, Backend = Self::Backend>> {
        segments::chunks(self, len)
    }

    /// The segments between neighbouring `offsets`, which rise from 0 to this view's length.
    #[doc = example!(
        "let offsets = device.upload(&[0u32, 2, 2, 5])?;",
        "assert_eq!(device.counting(1, 5).segments(&offsets).sum()?.to_vec()?, [3, 0, 12]);"
    )]
    fn segments<O: View<Item: Integer, Backend = Self::Backend>>(
        self,
        offsets: O,
    ) -> Segments<Self, O> {
        Segments::new(self, offsets)
    }

    /// The segments from each of `begins` to the end beside it, which may overlap, leave gaps and come in
    /// any order. A scan or a sort gives them one after the other. It waits to check them.
    #[doc = example!(
        "let (begins, ends) = (device.upload(&[3, 0])?, device.upload(&[5, 4])?);",
        "assert_eq!(device.counting(1, 5).segments_between(&begins, &ends)?.sum()?.to_vec()?, [9, 10]);"
    )]
    #[doc = errors!(
        RangeOutOfBounds: "for the first segment that is not a part of this view",
        LengthMismatch: "unless each begin has an end"
    )]
    fn segments_between<
        I: View<Item: Integer, Backend = Self::Backend>,
        J: View<Item: Integer, Backend = Self::Backend>,
    >(
        self,
        begins: I,
        ends: J,
    ) -> Result<
        Segments<
            impl View<Item = Self::Item, Backend = Self::Backend>,
            impl View<Item = usize, Backend = Self::Backend>,
        >,
    > {
        Ranges::between(self, begins, ends)?.segments()
    }

    /// This view, for a float reduction or scan that must give the same bits everywhere.
    #[doc = example!("assert_eq!(device.constant(0.25f32, 100).reproducible().sum()?, 25.0);")]
    fn reproducible(self) -> Reproducible<Self> {
        Reproducible(self)
    }

    /// Calls `f` once for each element, in any order: to assert something, or to push to an
    /// [`AppendVec`](crate::AppendVec).
    #[doc = example!(
        "let mut list = AppendVec::with_capacity(&device, 4)?;",
        "device.counting(1, 4).for_each(list.pusher())?;",
        "assert_eq!(list.view()?.sum()?, 10);"
    )]
    #[doc = errors!()]
    fn for_each(self, f: impl Fn(Val<Self::Item>) -> Val<()>) -> Result<()> {
        transfer(input!(&self), &|_, item| f(item), None)
    }

    /// The elements in a new vector on the device.
    #[doc = example!(
        "let halves = device.upload(&[2, 4])?.map(|x| x / 2).to_device_vec()?;",
        "assert_eq!(halves.get(1)?, 2);"
    )]
    #[doc = errors!()]
    fn to_device_vec(self) -> Result<DeviceVec<Self::Item, Self::Backend>> {
        let mut out = self.device().scratch(self.checked_len()?)?;
        out.assign(self)?;
        Ok(out)
    }

    /// The elements on the host.
    #[doc = example!("assert_eq!(device.constant(7, 2).to_vec()?, [7, 7]);")]
    #[doc = errors!()]
    fn to_vec(self) -> Result<Vec<Self::Item>> {
        self.to_device_vec()?.to_vec()
    }
}

/// A view as a kernel's closure.
///
/// # Safety
///
/// The kernel calls it only with indices below the view's length.
pub(crate) unsafe fn reader<V: View>(view: &V) -> impl Fn(Val<usize>) -> Val<V::Item> + Copy {
    // SAFETY: the caller promises it.
    move |index| unsafe { view.item(index, Private) }
}

/// A view as a kernel's closure that checks its index.
pub(crate) fn checked_reader<V: View>(
    view: &V,
) -> Result<impl Fn(Val<usize>) -> Val<V::Item> + Copy> {
    // SAFETY: the index is checked below.
    let (len, item) = (view.checked_len()?, unsafe { reader(view) });
    Ok(move |index: Val<usize>| item(index.checked_index(len)))
}

/// A new vector with `room`, cut to the number of elements that `write` says it wrote.
pub(crate) fn front_of<T: Element, B: Backend>(
    device: &Device<B>,
    room: usize,
    write: impl FnOnce(&mut DeviceVec<T, B>) -> Result<usize>,
) -> Result<DeviceVec<T, B>> {
    let mut out = device.scratch(room)?;
    let count = write(&mut out)?;
    out.truncate(count);
    Ok(out)
}

/// Downloads one element.
pub(crate) fn get<V: View>(view: &V, index: usize) -> Result<V::Item> {
    View::slice(view, index..=index).to_device_vec()?.get(0)
}

impl<V: View> View for &V {
    type Item = V::Item;
    type Backend = V::Backend;

    fn is_stored(private: Private) -> bool {
        V::is_stored(private)
    }

    fn is_sure(&self, private: Private) -> bool {
        V::is_sure(self, private)
    }

    fn reads(&self, private: Private) -> Reads {
        V::reads(self, private)
    }

    fn device(&self) -> &Device<V::Backend> {
        V::device(self)
    }

    fn checked_len(&self) -> Result<usize> {
        V::checked_len(self)
    }

    unsafe fn item(&self, index: Val<usize>, private: Private) -> Val<V::Item> {
        // SAFETY: the length is the same.
        unsafe { V::item(self, index, private) }
    }
}
