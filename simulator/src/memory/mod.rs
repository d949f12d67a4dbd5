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

use warpsafe_core::{Error, Result, backend::host};

pub(crate) use self::{
    buffers::Buffers,
    snapshot::{CopyOnWrite, Snapshot},
    word::Value,
};
use self::{snapshot::Snapshots, word::Word};

/// The backend's name in messages.
pub(crate) const NAME: &str = "simulator";

/// How many bytes are written before the host is asked for room again.
const CHUNK: usize = 4 << 20;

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

/// Makes sure that the host has room for so many more bytes, since the failure of a small allocation
/// would abort the process. Very few are taken for granted.
pub(crate) fn reserve(bytes: usize) -> Result<()> {
    if bytes < CHUNK / 4 || host::has_room(bytes) { Ok(()) } else { Err(out_of_memory(bytes)) }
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

/// Visits some bytes in pieces of 4 where `aligned` allows it, and of 1 elsewhere, by their offset
/// and size.
#[inline(always)]
fn pieces(
    start: usize,
    len: usize,
    aligned: bool,
    mut visit: impl FnMut(usize, usize),
) -> Result<()> {
    let mut done = 0;
    while done < len {
        let end = len.min(done + CHUNK);
        // A host that overcommits has granted the memory, and may kill the process that uses it.
        reserve(2 * (end - done))?;
        while done < end {
            let size =
                if aligned && (start + done).is_multiple_of(4) && done + 4 <= len { 4 } else { 1 };
            visit(done, size);
            done += size;
        }
    }
    Ok(())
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

    pub(crate) fn write(&self, start: usize, from: &[u8]) -> Result<()> {
        pieces(start, from.len(), true, |done, size| {
            let bytes = from[done..].first_chunk().filter(|_| size == 4);
            let bits = bytes.map_or(from[done].into(), |bytes| u32::from_le_bytes(*bytes));
            self.store(start + done, size, Value::defined(bits.into()));
        })
    }

    pub(crate) fn read(&self, start: usize, to: &mut [MaybeUninit<u8>]) -> Result<()> {
        pieces(start, to.len(), true, |done, size| {
            let bytes = self.load(start + done, size).bits.to_le_bytes();
            for (to, byte) in to[done..done + size].iter_mut().zip(bytes) {
                to.write(byte);
            }
        })
    }

    pub(crate) fn fill(&self, bytes: Range<usize>, byte: u8) -> Result<()> {
        let value = Value::defined(u64::from_le_bytes([byte; 8]));
        pieces(bytes.start, bytes.len(), true, |done, size| {
            _ = self.store(bytes.start + done, size, value)
        })
    }

    /// Copies bytes along with whether they were written.
    pub(crate) fn copy(&self, start: usize, from: &Self, bytes: Range<usize>) -> Result<()> {
        pieces(start, bytes.len(), start % 4 == bytes.start % 4, |done, size| {
            self.store(start + done, size, from.load(bytes.start + done, size));
        })
    }

    /// The indices of the elements, of some size, of which nothing has written any bit.
    pub(crate) fn unwritten(
        &self,
        bytes: Range<usize>,
        size: usize,
    ) -> impl Iterator<Item = usize> {
        let is_unwritten =
            move |start| (start..start + size).all(|it| self.load(it, 1).undefined == 0xff);
        bytes.step_by(size.max(1)).enumerate().filter(move |it| is_unwritten(it.1)).map(|it| it.0)
    }

    /// Whether some bytes have been written, and are the same few again and again.
    pub(crate) fn repeats(&self, bytes: Range<usize>, period: usize) -> bool {
        let first = |byte| self.load(bytes.start + (byte - bytes.start) % period, 1).bits;
        !bytes.is_empty()
            && bytes.clone().all(|byte| self.load(byte, 1) == Value::defined(first(byte)))
    }
}
