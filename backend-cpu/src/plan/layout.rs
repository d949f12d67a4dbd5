//! A block's scratch memory: the frame, a record for each thread, then the shared arrays.

use warpsafe_core::ir::{Kernel, Storage};

use crate::abi::Frame;

const SLOT_BYTES: u64 = 8;
const CACHE_LINE: u64 = 64;

pub(crate) struct Layout {
    /// From one thread's record to the next; 0 if each thread ends before the next starts.
    pub(crate) record_stride: u64,
    /// Where each array starts in scratch memory; for a local one, the first thread's.
    pub(crate) arrays: Vec<u64>,
    /// The size without the dynamic shared array, which comes last.
    pub(crate) bytes: u64,
}

impl Layout {
    pub(super) fn new(kernel: &Kernel, slots: usize, is_cut: bool) -> Self {
        let records = Self::slot(0);
        let mut arrays = vec![0; kernel.arrays.len()];
        let mut end = Self::slot(slots).next_multiple_of(16);
        for (array, start) in kernel.arrays.iter().zip(&mut arrays) {
            if let Storage::Local { bytes } = array.storage {
                *start = end;
                end += bytes.next_multiple_of(16);
            }
        }
        let record = end - records;
        let record_stride = match record {
            _ if !is_cut => 0,
            // Such a stride would crowd the threads' copies of a slot into a few cache sets.
            1.. if record.is_multiple_of(4 * CACHE_LINE) => record + CACHE_LINE,
            _ => record,
        };
        let last_record = record_stride * u64::from(kernel.threads() - 1);
        let shared_start = (end + last_record).next_multiple_of(CACHE_LINE);
        let shared = kernel.shared_layout();
        for ((array, start), offset) in kernel.arrays.iter().zip(&mut arrays).zip(shared.offsets) {
            if let Storage::Shared { .. } | Storage::DynamicShared = array.storage {
                *start = shared_start + offset;
            }
        }
        Self { record_stride, arrays, bytes: shared_start + shared.static_bytes }
    }

    /// Where a slot of the first thread lies.
    pub(crate) fn slot(slot: usize) -> u64 {
        size_of::<Frame>() as u64 + slot as u64 * SLOT_BYTES
    }
}
