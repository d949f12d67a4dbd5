//! Copies and fills.

use std::{mem::MaybeUninit, sync::Arc};

use ash::vk;
use warpsafe_core::Result;

use super::{
    backend::Gpu,
    memory::{HOST, Memory},
    queue::Fill,
};

/// The host copies one piece of this size while the device copies another.
const PIECE: usize = 8 << 20;

/// A byte of a buffer, which outlives the work that is queued on it.
pub(super) type Place<'a> = (&'a Memory, usize);

impl Gpu {
    pub(super) fn copy(
        &self,
        from: Place<'_>,
        to: Place<'_>,
        bytes: usize,
        kept: Option<Arc<Memory>>,
    ) -> Result<u64> {
        let region = vk::BufferCopy {
            src_offset: from.1 as u64,
            dst_offset: to.1 as u64,
            size: bytes as u64,
        };
        // SAFETY: both ranges lie in live buffers, and are apart.
        self.queue.submit(kept, |device, commands| unsafe {
            device.cmd_copy_buffer(commands, from.0.buffer, to.0.buffer, &[region]);
        })
    }

    pub(super) fn upload(&self, (memory, offset): Place<'_>, from: &[u8]) -> Result<()> {
        let mut last = None;
        for (offset, piece) in (offset..).step_by(PIECE).zip(from.chunks(PIECE)) {
            let staged = Arc::new(Memory::holding(&self.context, piece)?);
            let own =
                self.copy((&staged, 0), (memory, offset), piece.len(), Some(staged.clone()))?;
            last.replace(own).map_or(Ok(()), |last| self.queue.wait(last))?;
        }
        Ok(())
    }

    pub(super) fn download(
        &self,
        (memory, offset): Place<'_>,
        to: &mut [MaybeUninit<u8>],
    ) -> Result<()> {
        let receive = |number, (from, offset): Place<'_>, to: &mut [MaybeUninit<u8>]| {
            // SAFETY: the memory is the host's and this long, and what wrote it has run.
            let copy = |()| unsafe {
                from.start().add(offset).copy_to_nonoverlapping(to.as_mut_ptr().cast(), to.len())
            };
            self.queue.wait(number).map(copy)
        };
        if !memory.start().is_null() {
            return receive(self.queue.latest()?, (memory, offset), to);
        }
        let mut last = None;
        for (offset, piece) in (offset..).step_by(PIECE).zip(to.chunks_mut(PIECE)) {
            let staged = Arc::new(Memory::new(&self.context, HOST, piece.len())?);
            let number =
                self.copy((memory, offset), (&staged, 0), piece.len(), Some(staged.clone()))?;
            if let Some((number, staged, piece)) = last.replace((number, staged, piece)) {
                receive(number, (&staged, 0), piece)?;
            }
        }
        last.map_or(Ok(()), |(number, staged, piece)| receive(number, (&staged, 0), piece))
    }

    /// Vulkan fills only whole words, so the bytes at either end are uploaded.
    pub(super) fn fill(&self, (memory, offset): Place<'_>, bytes: usize, byte: u8) -> Result<()> {
        let end = offset + bytes;
        let first = offset.next_multiple_of(4).min(end);
        let last = first + (end - first) / 4 * 4;
        for edge in [offset..first, last..end] {
            self.upload((memory, edge.start), &[byte; 3][..edge.len()])?;
        }
        if first < last {
            let (offset, bytes) = (first as u64, (last - first) as u64);
            let fill =
                Fill { buffer: memory.buffer, offset, bytes, word: u32::from_ne_bytes([byte; 4]) };
            // SAFETY: the range lies in a live buffer, and to free that waits for the queue.
            unsafe { self.queue.fill(fill) }?;
        }
        Ok(())
    }
}
