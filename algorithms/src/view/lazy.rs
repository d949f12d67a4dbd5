//! Views that find their elements in other views. Those that name memory can be written too.

use std::{
    fmt,
    ops::{Bound, RangeBounds},
    panic::Location,
};

use warpsafe::{__private::blaming, Error, Result, prelude::*, resolve_range};

use super::{Sink, get, sink::overwrite};
use crate::{
    check::{at_least_one, same_len},
    kernels::{
        checked_transfer::transfer_unless, find::first_match, input::Reads, transfer::transfer,
    },
    prelude::*,
    seal::Private,
};

/// The view from [`View::map`] and [`Generate::generate`].
#[derive(Clone, Copy)]
#[must_use = "a view does nothing until an algorithm reads it"]
pub struct Map<V, F> {
    view: V,
    f: F,
}

impl<V, F> Map<V, F> {
    pub(super) fn new(view: V, f: F) -> Self {
        Self { view, f }
    }
}

impl<V: fmt::Debug, F> fmt::Debug for Map<V, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Map").field("view", &self.view).finish_non_exhaustive()
    }
}

impl<V: View, U: Element, F: Fn(Val<V::Item>) -> Val<U>> View for Map<V, F> {
    type Item = U;
    type Backend = V::Backend;

    fn reads(&self, private: Private) -> Reads {
        self.view.reads(private)
    }

    fn device(&self) -> &Device<V::Backend> {
        self.view.device()
    }

    fn checked_len(&self) -> Result<usize> {
        self.view.checked_len()
    }

    unsafe fn item(&self, index: Val<usize>, private: Private) -> Val<U> {
        // SAFETY: the length is the same.
        (self.f)(unsafe { self.view.item(index, private) })
    }
}

/// Evenly spaced elements: the view from [`View::slice`], [`View::step_by`] and [`View::rev`].
#[derive(Clone, Debug)]
#[must_use = "a view does nothing until an algorithm reads it"]
pub struct Strided<V> {
    view: V,
    len: Result<usize>,
    /// There is none where the range names none, so that a kernel knows how the elements are aligned.
    start: Option<usize>,
    /// It wraps, so that `usize::MAX` goes backwards.
    step: usize,
}

impl<V> Strided<V> {
    pub(super) fn slice(len: Result<usize>, view: V, range: impl RangeBounds<usize>) -> Self {
        let has_start = range.start_bound() != Bound::Unbounded;
        let range = len.and_then(|len| resolve_range(range, len));
        let start = range.as_ref().ok().filter(|_| has_start).map(|range| range.start);
        Self { view, len: range.map(|range| range.len()), start, step: 1 }
    }

    pub(super) fn step_by(len: Result<usize>, view: V, step: usize) -> Self {
        let len = len.and_then(|len| Ok(len.div_ceil(at_least_one("the step", step)?)));
        Self { view, len, start: None, step }
    }

    pub(super) fn rev(len: Result<usize>, view: V) -> Self {
        let start = len.as_ref().ok().map(|len| len.saturating_sub(1));
        Self { view, len, start, step: usize::MAX }
    }

    /// An index below this view's length, as one below the inner view's.
    fn inner(&self, index: Val<usize>) -> Val<usize> {
        match (self.step, self.start) {
            (1, None) => index,
            (1, Some(start)) => index + start,
            (usize::MAX, Some(start)) => start - index,
            (step, _) => index * step,
        }
    }
}

impl<V: View> View for Strided<V> {
    type Item = V::Item;
    type Backend = V::Backend;

    fn reads(&self, private: Private) -> Reads {
        self.view.reads(private).apart_if(self.step != 1)
    }

    fn device(&self) -> &Device<V::Backend> {
        self.view.device()
    }

    fn checked_len(&self) -> Result<usize> {
        self.len.clone()
    }

    unsafe fn item(&self, index: Val<usize>, private: Private) -> Val<V::Item> {
        // SAFETY: the inner index is inside.
        unsafe { self.view.item(self.inner(index), private) }
    }
}

impl<V: Sink> Sink for Strided<V> {
    type Item = V::Item;
    type Backend = V::Backend;

    fn home(&self) -> &Device<V::Backend> {
        self.view.home()
    }

    fn room(&self) -> Result<usize> {
        self.len.clone()
    }

    fn collides_among(&self) -> Option<usize> {
        self.view.collides_among()
    }

    fn lies_apart(&self) -> bool {
        self.step != 1 || self.view.lies_apart()
    }

    fn probe(&self) -> Result<()> {
        self.view.probe()
    }

    fn validate(&self) -> Result<()> {
        self.view.validate()
    }

    unsafe fn load(&self, index: Val<usize>) -> Val<V::Item> {
        // SAFETY: the inner index is inside.
        unsafe { self.view.load(self.inner(index)) }
    }

    unsafe fn store(&self, index: Val<usize>, value: Val<V::Item>) -> Val<()> {
        // SAFETY: the inner index is inside.
        unsafe { self.view.store(self.inner(index), value) }
    }
}

/// The view from [`View::zip`] and [`View::enumerate`].
#[derive(Clone, Copy, Debug)]
#[must_use = "a view does nothing until an algorithm reads it"]
pub struct Zip<A, B>(A, B);

impl<A, B> Zip<A, B> {
    pub(super) fn new(first: A, second: B) -> Self {
        Self(first, second)
    }
}

fn pair<A: Element, B: Element>(a: Val<A>, b: Val<B>) -> Val<(A, B)> {
    let pair = op!(|a: A, b: B| (a, b));
    pair(a, b)
}

impl<A: View, B: View<Backend = A::Backend>> View for Zip<A, B> {
    type Item = (A::Item, B::Item);
    type Backend = A::Backend;

    fn reads(&self, _: Private) -> Reads {
        self.0.reads(Private).and(self.1.reads(Private))
    }

    fn device(&self) -> &Device<A::Backend> {
        self.0.device()
    }

    fn checked_len(&self) -> Result<usize> {
        same_len(self.0.checked_len()?, "other", self.1.checked_len()?)
    }

    unsafe fn item(&self, index: Val<usize>, _: Private) -> Val<Self::Item> {
        // SAFETY: the lengths are the same.
        unsafe { pair(self.0.item(index, Private), self.1.item(index, Private)) }
    }
}

impl<A: Sink, B: Sink<Backend = A::Backend>> Sink for Zip<A, B> {
    type Item = (A::Item, B::Item);
    type Backend = A::Backend;

    fn home(&self) -> &Device<A::Backend> {
        self.0.home()
    }

    fn room(&self) -> Result<usize> {
        same_len(self.0.room()?, "other", self.1.room()?)
    }

    fn collides_among(&self) -> Option<usize> {
        self.0.collides_among().max(self.1.collides_among())
    }

    fn lies_apart(&self) -> bool {
        self.0.lies_apart() || self.1.lies_apart()
    }

    fn probe(&self) -> Result<()> {
        self.0.probe().and_then(|()| self.1.probe())
    }

    fn validate(&self) -> Result<()> {
        self.0.validate().and_then(|()| self.1.validate())
    }

    unsafe fn load(&self, index: Val<usize>) -> Val<Self::Item> {
        // SAFETY: the lengths are the same.
        unsafe { pair(self.0.load(index), self.1.load(index)) }
    }

    unsafe fn store(&self, index: Val<usize>, value: Val<Self::Item>) -> Val<()> {
        let (first, second) = (op!(|(a, _): Self::Item| a), op!(|(_, b): Self::Item| b));
        // SAFETY: the lengths are the same.
        unsafe {
            self.0.store(index, first(value));
            self.1.store(index, second(value))
        }
    }
}

/// The view from [`View::gather`].
#[derive(Clone, Copy, Debug)]
#[must_use = "a view does nothing until an algorithm reads it"]
pub struct Gather<V, I> {
    view: V,
    indices: I,
    /// The user's line, at which a bad index is reported.
    line: &'static Location<'static>,
}

impl<V, I: View<Item: Integer>> Gather<V, I> {
    #[track_caller]
    pub(super) fn new(view: V, indices: I) -> Self {
        Self { view, indices, line: Location::caller() }
    }

    /// The index at `index`, which has been checked against the inner view's `len`.
    ///
    /// # Safety
    ///
    /// On the device, `index` is below the number of indices.
    unsafe fn inner(&self, index: Val<usize>, len: Result<usize>) -> Val<usize> {
        // SAFETY: the caller promises it.
        let inner = unsafe { self.indices.item(index, Private) }.cast::<usize>();
        blaming(self.line, || inner.checked_index(len.unwrap_or(0)))
    }
}

impl<V: View, I: View<Item: Integer, Backend = V::Backend>> View for Gather<V, I> {
    type Item = V::Item;
    type Backend = V::Backend;

    fn reads(&self, _: Private) -> Reads {
        self.view
            .reads(Private)
            .and(self.indices.reads(Private))
            .and(Reads::of::<u32>())
            .apart_if(true)
    }

    fn device(&self) -> &Device<V::Backend> {
        self.view.device()
    }

    fn checked_len(&self) -> Result<usize> {
        self.view.checked_len().and_then(|_| self.indices.checked_len())
    }

    unsafe fn item(&self, index: Val<usize>, private: Private) -> Val<V::Item> {
        // SAFETY: this view is as long as the indices, and the inner index is checked.
        unsafe { self.view.item(self.inner(index, self.view.checked_len()), private) }
    }
}

impl<V: Sink, I: View<Item: Integer, Backend = V::Backend>> Gather<V, I> {
    /// Writes an equally long view. A queue need not stop between the check of the indices and the writes,
    /// unless they may have a fault, which would then spoil the target.
    pub(super) fn overwrite(
        &self,
        source: &impl View<Item = V::Item, Backend = V::Backend>,
    ) -> Result<()> {
        let (device, count) =
            (self.home(), same_len(self.room()?, "source", source.checked_len()?)?);
        if count > 0
            && device.capabilities().queues
            && !device.is_recording()
            && self.indices.is_sure(Private)
        {
            self.view.validate()?;
            let outside = self.outside()?;
            // SAFETY: the kernel puts only indices below the length, and the sink is the caller's own.
            let put = &|index, value| unsafe { self.store(index, value) };
            if transfer_unless(input!(&outside), input!(source), put, self.collides_among())? {
                return Ok(());
            }
        }
        // This also finds which index is wrong.
        overwrite(self, "source", source)
    }

    /// Whether each index is outside the inner view.
    fn outside(&self) -> Result<impl View<Item = bool, Backend = V::Backend>> {
        // In the index's own type, of which a vector holds more.
        let (len, most) = (self.view.room()?, I::Item::MAX.cast::<usize>());
        let (first, last): (I::Item, I::Item) = match len.checked_sub(1) {
            Some(last) => (Number::ZERO, last.min(most).cast()),
            None => (Number::ONE, Number::ZERO),
        };
        Ok((&self.indices).map(op!(move |index: I::Item| (index < first) | (index > last))))
    }
}

impl<V: Sink, I: View<Item: Integer, Backend = V::Backend>> Sink for Gather<V, I> {
    type Item = V::Item;
    type Backend = V::Backend;

    fn home(&self) -> &Device<V::Backend> {
        self.view.home()
    }

    fn room(&self) -> Result<usize> {
        self.view.room().and_then(|_| self.indices.checked_len())
    }

    fn collides_among(&self) -> Option<usize> {
        self.view.collides_among().or(Some(self.view.room().unwrap_or(0)))
    }

    fn lies_apart(&self) -> bool {
        true
    }

    fn probe(&self) -> Result<()> {
        let mut owners = self.home().scratch::<usize>(self.view.room()?)?;
        let owners = Gather { view: owners.slice_mut(..), indices: &self.indices, line: self.line };
        transfer(
            input!(&self.indices),
            // SAFETY: it puts only indices below the length, and the vector is this call's own.
            &|i, _| unsafe { owners.store(i, i) },
            owners.collides_among(),
        )?;
        self.view.probe()
    }

    fn validate(&self) -> Result<()> {
        let outside = self.outside()?;
        match first_match(input!(&outside))? {
            Some(position) => {
                let index = get(&self.indices, position)?.cast();
                Err(Error::IndexOutOfBounds { index, len: self.view.room()? })
            }
            None => self.view.validate(),
        }
    }

    unsafe fn load(&self, index: Val<usize>) -> Val<V::Item> {
        // SAFETY: this view is as long as the indices, and the inner index is checked.
        unsafe {
            let inner = self.inner(index, self.view.room());
            blaming(self.line, || self.view.load(inner))
        }
    }

    unsafe fn store(&self, index: Val<usize>, value: Val<V::Item>) -> Val<()> {
        // SAFETY: as for `load`.
        unsafe {
            let inner = self.inner(index, self.view.room());
            blaming(self.line, || self.view.store(inner, value))
        }
    }
}
