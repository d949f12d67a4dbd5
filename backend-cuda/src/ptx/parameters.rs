//! The bytes that a launch passes to its kernel.

use std::{cmp::Reverse, ops::Range};

use warpsafe_core::{backend::Dispatch, ir::Kernel};

use crate::ptx::{FaultAddresses, FaultRecord};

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
    /// The address of this launch's record.
    pub(crate) const RECORD: usize = 8;
    /// This launch's bit in the word.
    pub(crate) const SLOT_BIT: usize = 16;
    /// The bits that keep this launch from starting.
    pub(crate) const UPSTREAM: usize = 24;
    /// The size of the dynamic shared array.
    pub(crate) const DYNAMIC_SHARED_BYTES: usize = 32;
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
        let record = u64::from(dispatch.slot.0) * size_of::<FaultRecord>() as u64;
        let header = [
            (Self::FAULTED, faults.faulted),
            (Self::RECORD, faults.records.wrapping_add(record)),
            (Self::SLOT_BIT, dispatch.slot.bit()),
            (Self::UPSTREAM, dispatch.upstream),
            (Self::DYNAMIC_SHARED_BYTES, dispatch.dynamic_shared_bytes.into()),
        ];
        let buffers = dispatch.buffers.iter().enumerate().map(|(index, region)| {
            (Self::buffer(index), region.buffer.0.wrapping_add(region.offset as u64))
        });
        let words = header.into_iter().chain(buffers).map(|(at, word)| (at..at + 8, word));
        let scalars = self.scalars.iter().cloned().zip(dispatch.scalars.iter().copied());

        let mut packed = vec![0; self.bytes];
        for (place, value) in words.chain(scalars) {
            if let Some(place) = packed.get_mut(place) {
                place.copy_from_slice(&value.to_le_bytes()[..place.len()]);
            }
        }
        packed
    }
}
