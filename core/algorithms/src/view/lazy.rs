//! Views that compute their elements from another view's.

use std::ops::{Range, RangeBounds};

use warpsafe::{Result, prelude::*, resolve_range};

use super::{Private, View};

/// The view from [`View::map`].
#[derive(Clone, Copy, Debug)]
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

impl<V: View, U: Element, F: Fn(Val<V::Item>) -> Val<U>> View for Map<V, F> {
    type Item = U;
    type Backend = V::Backend;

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

/// The view from [`View::slice`].
#[derive(Clone, Debug)]
#[must_use = "a view does nothing until an algorithm reads it"]
pub struct Slice<V> {
    view: V,
    range: Result<Range<usize>>,
}

impl<V: View> Slice<V> {
    pub(super) fn new(view: V, range: impl RangeBounds<usize>) -> Self {
        Self { range: view.checked_len().and_then(|len| resolve_range(range, len)), view }
    }
}

impl<V: View> View for Slice<V> {
    type Item = V::Item;
    type Backend = V::Backend;

    fn device(&self) -> &Device<V::Backend> {
        self.view.device()
    }

    fn checked_len(&self) -> Result<usize> {
        self.range.clone().map(|range| range.len())
    }

    unsafe fn item(&self, index: Val<usize>, private: Private) -> Val<V::Item> {
        let start = self.range.as_ref().map_or(0, |range| range.start);
        // SAFETY: the range lies inside the view.
        unsafe { self.view.item(index + start, private) }
    }
}
