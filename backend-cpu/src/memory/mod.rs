//! Zeroed, aligned memory, within what the machine really has.

mod budget;

use std::{
    alloc::{self, Layout},
    ptr::NonNull,
    sync::{LazyLock, atomic},
};

use budget::Budget;
use memmap2::MmapMut;
use warpsafe_core::{Error, Result, backend::BUFFER_ALIGN};

/// From this size, memory comes as pages that the system zeroes when they are first touched.
const MAPPED_BYTES: usize = 128 << 10;
const HUGE_PAGE: usize = 2 << 20;

/// The bytes of all live allocations of this process.
static BUDGET: LazyLock<Budget> =
    LazyLock::new(|| Budget::new(warpsafe_core::backend::host::usable_bytes()));

/// Initialised bytes that start on a multiple of [`BUFFER_ALIGN`].
pub(crate) struct Allocation {
    start: NonNull<u8>,
    bytes: usize,
    /// Without these, it is on the heap.
    pages: Option<MmapMut>,
}

// SAFETY: an allocation owns its bytes, and hands them out only as a raw pointer.
unsafe impl Send for Allocation {}
// SAFETY: as above.
unsafe impl Sync for Allocation {}

impl Allocation {
    pub(crate) fn zeroed(bytes: usize) -> Result<Self> {
        let refused = || Error::OutOfMemory { bytes: bytes as u128, device: crate::NAME.into() };
        if !BUDGET.take(bytes) {
            return Err(refused());
        }
        let found = if bytes < MAPPED_BYTES { from_heap(bytes) } else { from_pages(bytes) };
        let Some((start, pages)) = found else {
            BUDGET.give_back(bytes);
            return Err(refused());
        };
        Ok(Self { start, bytes, pages })
    }

    pub(crate) fn start(&self) -> *mut u8 {
        self.start.as_ptr()
    }

    /// The address of the first byte, for generated code.
    pub(crate) fn address(&self) -> u64 {
        self.start().expose_provenance() as u64
    }

    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if let (None, Some(layout)) = (&self.pages, layout(self.bytes)) {
            // SAFETY: `from_heap` allocated this pointer with this layout.
            unsafe { alloc::dealloc(self.start(), layout) };
        }
        BUDGET.give_back(self.bytes);
    }
}

fn layout(bytes: usize) -> Option<Layout> {
    Layout::from_size_align(bytes.max(1), BUFFER_ALIGN).ok()
}

fn from_heap(bytes: usize) -> Option<(NonNull<u8>, Option<MmapMut>)> {
    // SAFETY: the size is not zero.
    Some((NonNull::new(unsafe { alloc::alloc_zeroed(layout(bytes)?) })?, None))
}

fn from_pages(bytes: usize) -> Option<(NonNull<u8>, Option<MmapMut>)> {
    // A huge page can back only a range that is aligned to its size.
    let huge = cfg!(target_os = "linux") && bytes >= 2 * HUGE_PAGE;
    let align = if huge { HUGE_PAGE } else { BUFFER_ALIGN };
    let mut pages = MmapMut::map_anon(bytes.checked_add(align)?).ok()?;
    #[cfg(target_os = "linux")]
    if huge {
        // Small pages serve as well where the kernel has no huge ones.
        let _ = pages.advise(memmap2::Advice::HugePage);
    }
    let start = pages.as_mut_ptr().map_addr(|address| address.next_multiple_of(align));
    Some((NonNull::new(start)?, Some(pages)))
}
