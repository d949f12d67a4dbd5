//! Memory that ends as a borrowed slice may: at a page that cannot be touched.

use memmap2::MmapMut;
use warpsafe_core::backend::{Buffer, Region};

/// A multiple of every system's page.
const FENCE: usize = 64 << 10;

/// Whole pages between two fences. Only on Unix does an access to a fence end the process.
pub(super) struct Fenced {
    pages: MmapMut,
    len: usize,
}

impl Fenced {
    /// At least this many bytes.
    pub(super) fn zeroed(bytes: usize) -> Self {
        let len = bytes.next_multiple_of(page_size());
        let this = Self { pages: MmapMut::map_anon(len + 2 * FENCE).unwrap(), len };
        #[cfg(unix)]
        for start in [0, FENCE + len] {
            this.protect(start, FENCE, libc::PROT_NONE);
        }
        this
    }

    /// Read-only, and filled with a pattern whose length is a power of two.
    pub(super) fn repeating(pattern: &[u8], bytes: usize) -> Self {
        let mut this = Self::zeroed(bytes);
        let inside = this.pages[FENCE..][..this.len].iter_mut();
        inside.zip(pattern.iter().cycle()).for_each(|(byte, &value)| *byte = value);
        #[cfg(unix)]
        this.protect(FENCE, this.len, libc::PROT_READ);
        this
    }

    pub(super) fn bytes(&self) -> &[u8] {
        &self.pages[FENCE..][..self.len]
    }

    pub(super) fn region(&self, offset: usize, bytes: usize) -> Region {
        Region { buffer: Buffer(self.bytes().as_ptr().expose_provenance() as u64), offset, bytes }
    }

    pub(super) fn last(&self, bytes: usize) -> Region {
        self.region(self.len - bytes, bytes)
    }

    #[cfg(unix)]
    fn protect(&self, start: usize, len: usize, access: libc::c_int) {
        let start = self.pages.as_ptr().wrapping_add(start).cast_mut();
        // SAFETY: these are whole pages of the mapping, and Rust does not go on to write them.
        assert_eq!(unsafe { libc::mprotect(start.cast(), len, access) }, 0);
    }
}

fn page_size() -> usize {
    #[cfg(unix)]
    // SAFETY: `sysconf` has no precondition.
    return unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    #[cfg(not(unix))]
    FENCE
}
