//! Zeroed, aligned memory, within what the machine really has.

use std::{
    alloc::{self, Layout},
    ptr::NonNull,
    sync::{
        LazyLock,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use memmap2::MmapMut;
use warpsafe_core::{Error, Result, backend::BUFFER_ALIGN};

/// From this size, memory comes as pages that the system zeroes when they are first touched.
const MAPPED_BYTES: usize = 128 << 10;
const HUGE_PAGE: usize = 2 << 20;

/// The bytes of all live allocations of this process.
static LIVE_BYTES: AtomicUsize = AtomicUsize::new(0);

/// A system that overcommits grants more than this, and kills the process when it is used.
static USABLE_BYTES: LazyLock<usize> =
    LazyLock::new(|| [physical_bytes(), cgroup_limit()].into_iter().flatten().fold(!0, usize::min));

/// Initialised bytes that start on a multiple of [`BUFFER_ALIGN`].
pub(crate) struct Allocation {
    start: NonNull<u8>,
    bytes: usize,
    source: Source,
}

enum Source {
    Heap(Layout),
    Pages { _unmapped_on_drop: MmapMut },
}

// SAFETY: an allocation owns its bytes, and hands them out only as a raw pointer.
unsafe impl Send for Allocation {}
// SAFETY: as above.
unsafe impl Sync for Allocation {}

impl Allocation {
    pub(crate) fn zeroed(bytes: usize) -> Result<Self> {
        let refused = || Error::OutOfMemory { bytes: bytes as u128, device: crate::NAME.into() };
        let reserve = |live: usize| live.checked_add(bytes).filter(|&sum| sum <= *USABLE_BYTES);
        LIVE_BYTES.fetch_update(Relaxed, Relaxed, reserve).map_err(|_| refused())?;
        let found = if bytes < MAPPED_BYTES { from_heap(bytes) } else { from_pages(bytes) };
        let Some((start, source)) = found else {
            LIVE_BYTES.fetch_sub(bytes, Relaxed);
            return Err(refused());
        };
        Ok(Self { start, bytes, source })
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
        if let Source::Heap(layout) = self.source {
            // SAFETY: `from_heap` allocated this pointer with this layout.
            unsafe { alloc::dealloc(self.start(), layout) };
        }
        LIVE_BYTES.fetch_sub(self.bytes, Relaxed);
    }
}

fn from_heap(bytes: usize) -> Option<(NonNull<u8>, Source)> {
    let layout = Layout::from_size_align(bytes.max(1), BUFFER_ALIGN).ok()?;
    // SAFETY: the size is not zero.
    let start = NonNull::new(unsafe { alloc::alloc_zeroed(layout) })?;
    Some((start, Source::Heap(layout)))
}

fn from_pages(bytes: usize) -> Option<(NonNull<u8>, Source)> {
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
    Some((NonNull::new(start)?, Source::Pages { _unmapped_on_drop: pages }))
}

#[cfg(unix)]
fn physical_bytes() -> Option<usize> {
    // SAFETY: `sysconf` has no precondition.
    let setting = |name| usize::try_from(unsafe { libc::sysconf(name) }).ok();
    setting(libc::_SC_PHYS_PAGES)?.checked_mul(setting(libc::_SC_PAGESIZE)?)
}

/// Windows does not overcommit, so it refuses by itself.
#[cfg(not(unix))]
fn physical_bytes() -> Option<usize> {
    None
}

/// The tightest memory limit of this process's control group and those above it.
fn cgroup_limit() -> Option<usize> {
    if !cfg!(target_os = "linux") {
        return None;
    }
    let groups = std::fs::read_to_string("/proc/self/cgroup").ok()?;
    let limits = groups.lines().filter_map(|line| {
        let (root, file, group) = match line.split_once(':')?.1.split_once(':')? {
            ("", group) => ("/sys/fs/cgroup", "memory.max", group),
            ("memory", group) => ("/sys/fs/cgroup/memory", "memory.limit_in_bytes", group),
            _ => return None,
        };
        let limit_of = |group: &std::path::Path| {
            let text = std::fs::read_to_string(format!("{root}{}/{file}", group.display()));
            text.ok()?.trim().parse().ok()
        };
        std::path::Path::new(group).ancestors().filter_map(limit_of).min()
    });
    limits.min()
}
