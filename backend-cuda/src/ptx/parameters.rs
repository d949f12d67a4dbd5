//! The bytes that a launch passes to its kernel.

use std::{cmp::Reverse, ops::Range};

use warpsafe_core::{backend::Dispatch, ir::Kernel};

use crate::ptx::FaultAddresses;

/// The layout of an entry's one parameter: a header, the buffers' addresses, then the scalars.
///
/// Scalars go widest first, so that none needs padding.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameters {
    scalars: Vec<Range<usize>>,
    bytes: usize,
}

impl Parameters {
    /// The most bytes that every driver accepts.
    pub(crate) const MAX_BYTES: usize = 4096;

    /// The address of the word of faulted slots.
    pub(crate) const FAULTED: usize = 0;
    /// The address of this launch's record, or in a graph of its [header](super::ReplayHeader).
    pub(crate) const RECORD: usize = 8;
    /// This launch's bit in the word, or 0 in a graph.
    pub(crate) const SLOT_BIT: usize = 16;
    /// The bits that keep this launch from starting, or in a graph all that might.
    pub(crate) const UPSTREAM: usize = 24;
    /// The size of the dynamic shared array.
    pub(crate) const DYNAMIC_SHARED_BYTES: usize = 32;
    /// The kernel's place among those of its graph.
    pub(crate) const PLACE: usize = 36;
    const HEADER_BYTES: usize = 40;

    pub(crate) fn new(kernel: &Kernel) -> Self {
        let mut scalars = vec![0..0; kernel.scalars.len()];
        let mut widest_first: Vec<_> = kernel.scalars.iter().zip(&mut scalars).collect();
        widest_first.sort_by_key(|(ty, _)| Reverse(ty.size()));
        let mut end = Self::buffer(kernel.buffers as usize);
        for (ty, place) in widest_first {
            *place = end..end + ty.size() as usize;
            end = place.end;
        }
        Self { scalars, bytes: end.next_multiple_of(8) }
    }

    pub(crate) fn buffer(index: usize) -> usize {
        Self::HEADER_BYTES + 8 * index
    }

    pub(crate) fn scalar(&self, index: usize) -> usize {
        self.scalars[index].start
    }

    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    /// The parameter of a launch whose arguments match the kernel, and whose buffers are named by
    /// their device addresses.
    pub fn pack(&self, dispatch: &Dispatch<'_>, faults: FaultAddresses) -> Vec<u8> {
        let Dispatch { slot, upstream, .. } = *dispatch;
        self.pack_after([faults.faulted, faults.record(slot), slot.bit(), upstream], 0, dispatch)
    }

    /// The same for the kernel at this `place` of a graph, whose header lies at `header`.
    pub fn pack_for_replay(
        &self,
        dispatch: &Dispatch<'_>,
        faults: FaultAddresses,
        header: u64,
        place: u32,
    ) -> Vec<u8> {
        self.pack_after([faults.faulted, header, 0, u64::MAX], place, dispatch)
    }

    fn pack_after(&self, first: [u64; 4], place: u32, dispatch: &Dispatch<'_>) -> Vec<u8> {
        let last = u64::from(place) << 32 | u64::from(dispatch.dynamic_shared_bytes);
        let buffers = dispatch.buffers.iter().map(|it| it.buffer.0.wrapping_add(it.offset as u64));
        let mut packed = vec![0; self.bytes];
        let words = first.into_iter().chain([last]).chain(buffers);
        packed
            .as_chunks_mut()
            .0
            .iter_mut()
            .zip(words)
            .for_each(|(to, word)| *to = word.to_le_bytes());
        for (place, value) in self.scalars.iter().cloned().zip(dispatch.scalars) {
            packed[place.clone()].copy_from_slice(&value.to_le_bytes()[..place.len()]);
        }
        packed
    }
}
