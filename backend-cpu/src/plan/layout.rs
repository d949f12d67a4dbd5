//! A block's scratch memory: the frame, the spills, a record of each thread's local arrays, and the
//! shared arrays.

use warpsafe_core::ir::{Kernel, Storage};

use crate::abi::Frame;

const CACHE_LINE: u64 = 64;

pub(crate) struct Layout {
    /// Where each spill array starts. It has an element for each thread.
    pub(crate) spills: Vec<u64>,
    /// From one thread's record to the next; 0 if each thread ends before the next starts.
    pub(crate) record_stride: u64,
    /// Where each array starts in scratch memory; for a local one, the first thread's.
    pub(crate) arrays: Vec<u64>,
    /// The size without the dynamic shared array, which comes last.
    pub(crate) bytes: u64,
}

impl Layout {
    pub(super) fn new(kernel: &Kernel, spill_sizes: &[u32], is_cut: bool) -> Self {
        let mut end = size_of::<Frame>() as u64;
        let mut spills = Vec::new();
        for size in spill_sizes {
            spills.push(end);
            end += spread(u64::from(size * kernel.threads()).next_multiple_of(16));
        }
        let (records, mut arrays) = (end, vec![0; kernel.arrays.len()]);
        for (array, start) in kernel.arrays.iter().zip(&mut arrays) {
            if let Storage::Local { bytes } = array.storage {
                *start = end;
                end += bytes.next_multiple_of(16);
            }
        }
        let record_stride = if is_cut { spread(end - records) } else { 0 };
        let last_record = record_stride * u64::from(kernel.threads() - 1);
        let shared_start = (end + last_record).next_multiple_of(CACHE_LINE);
        let shared = kernel.shared_layout();
        for ((array, start), offset) in kernel.arrays.iter().zip(&mut arrays).zip(shared.offsets) {
            if let Storage::Shared { .. } | Storage::DynamicShared = array.storage {
                *start = shared_start + offset;
            }
        }
        Self { spills, record_stride, arrays, bytes: shared_start + shared.static_bytes }
    }
}

/// A stride of at least `bytes` that does not crowd its elements into a few cache sets.
fn spread(bytes: u64) -> u64 {
    if bytes > 0 && bytes.is_multiple_of(4 * CACHE_LINE) { bytes + CACHE_LINE } else { bytes }
}
