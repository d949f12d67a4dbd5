//! Elements of a vector, without their type.

use std::{ops::Range, sync::Arc};

use super::{Allocation, Purpose, Runtime, order::Access};
use crate::{Element, Result, backend::Region, layout::Layout};

/// Some elements of a live buffer, whatever their type.
#[derive(Clone)]
pub struct Span {
    pub(crate) allocation: Arc<Allocation>,
    pub(crate) region: Region,
    pub(crate) len: usize,
    pub(crate) element_size: usize,
    pub(crate) element_align: usize,
    /// The bytes of the whole vector.
    pub(crate) vector_bytes: usize,
}

impl Span {
    /// A range of a vector that has `vector_len` elements.
    #[inline]
    pub(crate) fn new(
        item: &Layout,
        allocation: Arc<Allocation>,
        range: Range<usize>,
        vector_len: usize,
    ) -> Self {
        let (element_size, element_align, whole) = (item.size, item.align, allocation.region);
        let (offset, bytes) =
            (whole.offset + range.start * element_size, range.len() * element_size);
        let (region, vector_bytes) = (Region { offset, bytes, ..whole }, vector_len * element_size);
        Self { allocation, region, len: range.len(), element_size, element_align, vector_bytes }
    }

    /// So many new bytes.
    pub(super) fn of_bytes(runtime: &Arc<Runtime>, len: usize) -> Result<Self> {
        Ok(Self::new(
            u8::LAYOUT,
            Allocation::new(runtime, len as u128, Purpose::Data)?,
            0..len,
            len,
        ))
    }

    /// Some of its bytes.
    pub(super) fn bytes(&self, start: usize, len: usize) -> Self {
        let start = self.region.offset - self.allocation.region.offset + start;
        Self::new(u8::LAYOUT, self.allocation.clone(), start..start + len, self.vector_bytes)
    }

    #[inline]
    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.allocation, &other.allocation)
            && (self.region, self.len) == (other.region, other.len)
    }

    pub(super) fn access(&self, writes: bool) -> Access<'_> {
        let Region { offset, bytes, .. } = self.region;
        self.allocation.uses.part(offset..offset + bytes, writes)
    }

    /// The bytes of its last word that lie past the vector's end, if it has any and they are ours.
    pub(super) fn slack(&self, word: usize) -> Option<Region> {
        let whole = self.allocation.region;
        let offset = whole.offset + self.vector_bytes;
        let end = (self.region.offset + self.region.bytes).next_multiple_of(word);
        let bytes = end.min(whole.offset + whole.bytes).saturating_sub(offset);
        let is_ours = !self.allocation.is_outside();
        (bytes > 0 && self.len > 0 && is_ours).then_some(Region { offset, bytes, ..whole })
    }
}
