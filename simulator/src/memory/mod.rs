//! Bytes that know which of their bits have been written.

mod buffers;
mod snapshot;
mod word;

use std::{
    alloc::{Layout, alloc_zeroed},
    mem::MaybeUninit,
    ops::Range,
    sync::atomic,
};

use warpsafe_core::{Error, Result};

pub(crate) use self::{
    buffers::Buffers,
    snapshot::{CopyOnWrite, Snapshot},
    word::Value,
};
use self::{snapshot::Snapshots, word::Word};

/// The backend's name in messages.
pub(crate) const NAME: &str = "simulator";

/// Memory of any space. Blocks that race on it get wrong values, and nothing worse.
///
/// Zeroed pages are unwritten memory, and cost nothing until they are touched.
pub(crate) struct Memory {
    words: Box<[Word]>,
    snapshots: Snapshots,
}

pub(crate) fn out_of_memory(bytes: usize) -> Error {
    Error::OutOfMemory { bytes: bytes as u128, device: NAME.into() }
}

/// Zeroed words, or an error where `vec!` would abort.
fn zeroed(len: usize) -> Option<Box<[Word]>> {
    if len == 0 {
        return Some(Box::default());
    }
    let layout = Layout::array::<Word>(len).ok()?;
    // SAFETY: the layout's size is not zero.
    let start = unsafe { alloc_zeroed(layout) }.cast::<Word>();
    // SAFETY: the global allocator gave this slice's layout, and a `Word` is an atomic integer.
    (!start.is_null())
        .then(|| unsafe { Box::from_raw(std::ptr::slice_from_raw_parts_mut(start, len)) })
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
        self.words.iter().for_each(Word::forget);
    }

    /// Reads 1, 2, 4 or 8 aligned bytes.
    #[inline(always)]
    pub(crate) fn load(&self, byte: usize, size: usize) -> Value {
        let word = &self.words[byte / 4];
        if size < 8 {
            return word.load(byte % 4, size);
        }
        let (low, high) = (word.load(0, 4), self.words[byte / 4 + 1].load(0, 4));
        Value { bits: low.bits | high.bits << 32, undefined: low.undefined | high.undefined << 32 }
    }

    /// Writes 1, 2, 4 or 8 aligned bytes, and says whether that changed them.
    #[inline(always)]
    pub(crate) fn store(&self, byte: usize, size: usize, value: Value) -> bool {
        let word = &self.words[byte / 4];
        if size < 8 {
            return word.store(byte % 4, size, value);
        }
        let high = Value { bits: value.bits >> 32, undefined: value.undefined >> 32 };
        word.store(0, 4, value) | self.words[byte / 4 + 1].store(0, 4, high)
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
