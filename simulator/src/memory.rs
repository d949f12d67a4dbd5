//! Bytes that know which of their bits have been written.

use std::{
    alloc::{Layout, alloc_zeroed},
    mem::MaybeUninit,
    ops::Range,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use warpsafe_core::{Error, Result};

use crate::snapshot::Snapshots;

/// The backend's name in messages.
pub(crate) const NAME: &str = "simulator";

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

/// Memory of any space. Blocks that race on it get wrong values, and nothing worse.
///
/// Each word holds four bytes in its low half, and in its high half which of their bits are
/// defined. So zeroed pages are unwritten memory, and cost nothing until they are touched.
pub(crate) struct Memory {
    words: Box<[AtomicU64]>,
    pub(crate) snapshots: Snapshots,
}

pub(crate) fn out_of_memory(bytes: usize) -> Error {
    Error::OutOfMemory { bytes: bytes as u128, device: NAME.into() }
}

/// Zeroed words, or an error where `vec!` would abort.
fn zeroed(len: usize) -> Option<Box<[AtomicU64]>> {
    if len == 0 {
        return Some(Box::default());
    }
    let layout = Layout::array::<AtomicU64>(len).ok()?;
    // SAFETY: the layout's size is not zero.
    let start = unsafe { alloc_zeroed(layout) }.cast::<AtomicU64>();
    // SAFETY: the global allocator gave this slice's layout, and zero is a valid `AtomicU64`.
    (!start.is_null())
        .then(|| unsafe { Box::from_raw(std::ptr::slice_from_raw_parts_mut(start, len)) })
}

const LOW: u64 = u32::MAX as u64;

#[inline(always)]
fn pack(value: Value) -> u64 {
    value.bits & LOW | !value.undefined << 32
}

/// Splits some bytes into pieces of 4 where `aligned` allows it, and of 1 elsewhere.
fn pieces(start: usize, len: usize, aligned: bool) -> impl Iterator<Item = (usize, usize)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let whole = aligned && (start + done).is_multiple_of(4) && done + 4 <= len;
        let piece = (done < len).then_some((done, if whole { 4 } else { 1 }))?;
        done += piece.1;
        Some(piece)
    })
}

impl Memory {
    /// Unwritten memory.
    pub(crate) fn new(bytes: usize) -> Result<Self> {
        let words = zeroed(bytes.div_ceil(4)).ok_or_else(|| out_of_memory(bytes))?;
        Ok(Self { words, snapshots: Snapshots::default() })
    }

    pub(crate) fn len(&self) -> usize {
        self.words.len() * 4
    }

    /// Makes all of it unwritten.
    pub(crate) fn forget(&self) {
        // Reading first leaves the pages that were never written unmapped.
        for word in self.words.iter().filter(|word| word.load(Relaxed) != 0) {
            word.store(0, Relaxed);
        }
    }

    /// Reads 1, 2, 4 or 8 aligned bytes.
    #[inline(always)]
    pub(crate) fn load(&self, byte: usize, size: usize) -> Value {
        let low = self.words[byte / 4].load(Relaxed);
        if size == 8 {
            let high = self.words[byte / 4 + 1].load(Relaxed);
            return Value { bits: low & LOW | high << 32, undefined: !(low >> 32 | high & !LOW) };
        }
        let (word, mask) = (low >> (byte % 4 * 8), LOW >> (32 - size * 8));
        Value { bits: word & mask, undefined: !word >> 32 & mask }
    }

    /// Writes 1, 2, 4 or 8 aligned bytes, and says whether that changed them.
    #[inline(always)]
    pub(crate) fn store(&self, byte: usize, size: usize, value: Value) -> bool {
        let replace = |word: &AtomicU64, new: u64| {
            let old = word.load(Relaxed);
            word.store(new, Relaxed);
            old != new
        };
        let word = &self.words[byte / 4];
        match size {
            4 => replace(word, pack(value)),
            8 => {
                let high = Value { bits: value.bits >> 32, undefined: value.undefined >> 32 };
                replace(word, pack(value)) | replace(&self.words[byte / 4 + 1], pack(high))
            }
            _ => {
                // Another host thread may own the word's other bytes, so flip only these.
                let shift = byte % 4 * 8;
                let mask = (LOW >> (32 - size * 8) << shift) * (1 << 32 | 1);
                let flips = (word.load(Relaxed) ^ pack(value) << shift) & mask;
                flips != 0 && {
                    word.fetch_xor(flips, Relaxed);
                    true
                }
            }
        }
    }

    pub(crate) fn write(&self, start: usize, from: &[u8]) {
        for (done, size) in pieces(start, from.len(), true) {
            let bytes = from[done..].first_chunk().filter(|_| size == 4);
            let bits = bytes.map_or(from[done].into(), |bytes| u32::from_le_bytes(*bytes));
            self.store(start + done, size, Value::defined(bits.into()));
        }
    }

    pub(crate) fn read(&self, start: usize, to: &mut [MaybeUninit<u8>]) {
        for (done, size) in pieces(start, to.len(), true) {
            let bytes = self.load(start + done, size).bits.to_le_bytes();
            for (to, byte) in to[done..done + size].iter_mut().zip(bytes) {
                to.write(byte);
            }
        }
    }

    pub(crate) fn fill(&self, bytes: Range<usize>, byte: u8) {
        let value = Value::defined(u64::from_le_bytes([byte; 8]));
        for (done, size) in pieces(bytes.start, bytes.len(), true) {
            self.store(bytes.start + done, size, value);
        }
    }

    /// Copies bytes along with whether they were written.
    pub(crate) fn copy(&self, start: usize, from: &Self, bytes: Range<usize>) {
        for (done, size) in pieces(start, bytes.len(), start % 4 == bytes.start % 4) {
            self.store(start + done, size, from.load(bytes.start + done, size));
        }
    }
}
