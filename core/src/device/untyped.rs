//! What slices of all types do alike. It is compiled once, and not again in each user's crate.

use std::{
    ops::{Bound, Range, RangeBounds},
    slice,
    sync::Arc,
};

use crate::{
    Error, Result,
    element::normalize,
    layout::Layout,
    runtime::{Owned, Span},
};

/// The start and the end, or those and the length that they did not fit.
pub(super) type Bounds = Result<(usize, usize), [usize; 3]>;

#[inline]
pub(super) fn bounds_of(range: impl RangeBounds<usize>, within: Bounds) -> Bounds {
    let (first, end) = within?;
    let len = end - first;
    let start = match range.start_bound() {
        Bound::Included(&start) => Some(start),
        Bound::Excluded(&start) => start.checked_add(1),
        Bound::Unbounded => Some(0),
    };
    let end = match range.end_bound() {
        Bound::Included(&last) => last.checked_add(1),
        Bound::Excluded(&end) => Some(end),
        Bound::Unbounded => Some(len),
    };
    match (start, end) {
        (Some(start), Some(end)) if start <= end && end <= len => Ok((first + start, first + end)),
        _ => Err([start.unwrap_or(usize::MAX), end.unwrap_or(usize::MAX), len]),
    }
}

#[inline]
pub(super) fn range_of(bounds: Bounds) -> Result<Range<usize>> {
    match bounds {
        Ok((start, end)) => Ok(start..end),
        Err([start, end, len]) => Err(Error::RangeOutOfBounds { start, end, len }),
    }
}

/// The elements that `range` picks out of `len`, for anything that can be sliced.
///
/// # Errors
///
/// [`Error::RangeOutOfBounds`].
#[doc(hidden)]
pub fn resolve_range(range: impl RangeBounds<usize>, len: usize) -> Result<Range<usize>> {
    range_of(bounds_of(range, Ok((0, len))))
}

/// A slice of any type.
pub struct AnySlice<'a> {
    pub(super) allocation: &'a Result<Owned>,
    pub(super) bounds: Bounds,
    pub(super) vector_len: usize,
    pub(super) item: &'static Layout,
}

impl AnySlice<'_> {
    pub(crate) fn to_span(&self) -> Result<Span> {
        self.with_span(Ok)
    }

    /// A span that never lies in a `Result` stays in registers.
    #[inline(always)]
    pub(crate) fn with_span<R>(&self, work: impl FnOnce(Span) -> Result<R>) -> Result<R> {
        let (range, allocation) = (range_of(self.bounds)?, self.allocation.as_ref());
        let allocation = Arc::clone(allocation.map_err(Error::clone)?);
        work(Span::new(self.item, allocation, range, self.vector_len))
    }

    /// The span, if it has `len` elements.
    pub(super) fn span_of(&self, argument: &'static str, len: usize) -> Result<Span> {
        match self.to_span()? {
            span if span.len == len => Ok(span),
            span => Err(Error::LengthMismatch { argument, expected: span.len, found: len }),
        }
    }

    /// Downloads the elements to what `room` gives for their number, with each `bool` as 0 or 1.
    ///
    /// # Safety
    ///
    /// That may be written with the device's bytes of so many, and this slice borrows its vector.
    pub(super) unsafe fn download(
        &self,
        room: &mut dyn FnMut(usize) -> Option<*mut u8>,
    ) -> Result<usize> {
        self.with_span(|span| {
            let bytes = span.region.bytes;
            let no_room = || Error::OutOfMemory { bytes: bytes as u128, device: "the host".into() };
            let start = room(span.len).ok_or_else(no_room)?;
            // SAFETY: the caller promises the room, and the download writes every byte.
            unsafe {
                span.allocation
                    .runtime
                    .download(&span, slice::from_raw_parts_mut(start.cast(), bytes))?;
                normalize(self.item, slice::from_raw_parts_mut(start, bytes));
            }
            Ok(span.len)
        })
    }

    /// # Safety
    ///
    /// This slice borrows its vector exclusively.
    pub(super) unsafe fn fill_bytes(&self, byte: u8) -> Result<()> {
        // SAFETY: the caller promises it.
        self.with_span(|span| unsafe { span.allocation.runtime.fill(&span, byte) })
    }

    pub(super) fn overwrite(&self, write: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        self.with_span(|span| span.allocation.runtime.overwrite(&span, write))
    }
}
