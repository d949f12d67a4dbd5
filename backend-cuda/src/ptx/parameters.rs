//! The bytes that a launch passes to its kernel.

use std::cmp::Reverse;

use smallvec::SmallVec;
use warpsafe_core::{backend::Dispatch, ir::Kernel};

use crate::ptx::FaultAddresses;

/// The bytes of a parameter. Most need no allocation.
pub type Packed = SmallVec<[u8; 192]>;

/// The layout of an entry's one parameter: a header, the buffers' addresses, then the scalars.
///
/// Scalars go widest first, so that none needs padding.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameters {
    /// The offset of each scalar, and the scalars with their offsets from first to last.
    scalars: Vec<usize>,
    in_order: Vec<(usize, usize)>,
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
        let mut in_order = Vec::from_iter((0..kernel.scalars.len()).map(|index| (index, 0)));
        in_order.sort_by_key(|it| Reverse(kernel.scalars[it.0].size()));
        let (mut scalars, mut end) =
            (vec![0; in_order.len()], Self::buffer(kernel.buffers as usize));
        for (index, offset) in &mut in_order {
            (scalars[*index], *offset) = (end, end);
            end += kernel.scalars[*index].size() as usize;
        }
        Self { scalars, in_order, bytes: end.next_multiple_of(8) }
    }

    pub(crate) fn buffer(index: usize) -> usize {
        Self::HEADER_BYTES + 8 * index
    }

    pub(crate) fn scalar(&self, index: usize) -> usize {
        self.scalars[index]
    }

    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    /// The parameter of a launch whose arguments match the kernel, and whose buffers are named by
    /// their device addresses.
    pub fn pack(&self, dispatch: &Dispatch<'_>, faults: FaultAddresses) -> Packed {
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
    ) -> Packed {
        self.pack_after([faults.faulted, header, 0, u64::MAX], place, dispatch)
    }

    fn pack_after(&self, first: [u64; 4], place: u32, dispatch: &Dispatch<'_>) -> Packed {
        let last = u64::from(place) << 32 | u64::from(dispatch.dynamic_shared_bytes);
        let buffers = dispatch.buffers.iter().map(|it| it.buffer.0.wrapping_add(it.offset as u64));
        let mut packed = Packed::from_elem(0, self.bytes + size_of::<u64>());
        let bytes = &mut packed[..];
        let mut put = |at: usize, word: u64| bytes[at..][..8].copy_from_slice(&word.to_le_bytes());
        (0..).step_by(8).zip(first.into_iter().chain([last])).for_each(|(at, word)| put(at, word));
        buffers.enumerate().for_each(|(index, word)| put(Self::buffer(index), word));
        // Each is written as a word, whose upper bytes the next one overwrites.
        self.in_order.iter().for_each(|&(index, at)| put(at, dispatch.scalars[index]));
        packed.truncate(self.bytes);
        packed
    }
}
