//! Four bytes that host threads share, and which of their bits have been written.

use super::atomic::{AtomicU64, Ordering::Relaxed};

/// A number, and those of its bits that come from unwritten memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Value {
    pub(crate) bits: u64,
    pub(crate) undefined: u64,
}

impl Value {
    pub(crate) fn defined(bits: u64) -> Self {
        Self { bits, undefined: 0 }
    }
}

/// The bytes in the low half, and in the high half which of their bits are defined. So a word of
/// zeros is unwritten.
///
/// Threads may use different bytes at once. Nothing orders one word with another: a run's threads
/// are joined before anything reads what another of them wrote.
#[derive(Default)]
#[repr(transparent)]
pub(super) struct Word(AtomicU64);

const LOW: u64 = u32::MAX as u64;

/// The bits of the first `size` bytes.
#[inline(always)]
fn mask(size: usize) -> u64 {
    LOW >> (32 - size * 8)
}

impl Word {
    /// Reads `size` bytes from `byte` on, which must lie within the word.
    #[inline(always)]
    pub(super) fn load(&self, byte: usize, size: usize) -> Value {
        let word = self.0.load(Relaxed) >> (byte * 8);
        Value { bits: word & mask(size), undefined: !word >> 32 & mask(size) }
    }

    /// Writes the first `size` bytes of a value from `byte` on, and says whether that changed them.
    #[inline(always)]
    pub(super) fn store(&self, byte: usize, size: usize, value: Value) -> bool {
        let (old, new) = (self.0.load(Relaxed), value.bits & LOW | !value.undefined << 32);
        if size == 4 {
            self.0.store(new, Relaxed);
            return old != new;
        }
        // Another thread may own the other bytes, so flip only these.
        let flips = (old ^ new << (byte * 8)) & (mask(size) * (1 << 32 | 1)) << (byte * 8);
        if flips != 0 {
            self.0.fetch_xor(flips, Relaxed);
        }
        flips != 0
    }

    /// Makes it unwritten. Reading first leaves a page that was never written unmapped.
    pub(super) fn forget(&self) {
        if self.0.load(Relaxed) != 0 {
            self.0.store(0, Relaxed);
        }
    }
}
