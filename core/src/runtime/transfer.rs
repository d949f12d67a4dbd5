//! Fills and copies: within a device, to and from the host, and between two devices.

use std::{mem::MaybeUninit, ptr, slice, sync::Arc};

use super::{Runtime, Span, allocation::Health};
use crate::{
    Result,
    backend::{Region, StreamId},
};

/// A copy through the host goes in pieces of this many bytes.
const PIECE_BYTES: usize = 32 << 20;

/// Work that is no launch, and that need not block.
#[derive(Clone, Copy)]
pub(super) enum Transfer {
    Fill(Region, u8),
    Copy(Region, Region),
    /// From pinned memory.
    Upload(Region, Region),
    /// To pinned memory, in elements of this size.
    Download(Region, Region, usize),
}

/// The bytes of a region of pinned memory.
pub(crate) fn on_host(region: Region) -> *mut u8 {
    ptr::with_exposed_provenance_mut(region.buffer.0 as usize + region.offset)
}

impl Runtime {
    /// # Safety
    ///
    /// The regions are live, not empty, equally long and apart, and the stream is after every use
    /// that conflicts.
    pub(super) unsafe fn perform(&self, stream: StreamId, transfer: Transfer) -> Result<()> {
        use Transfer::{Copy, Download, Fill, Upload};
        // SAFETY: the caller's promise. Pinned memory is initialised, and only the host's own
        // elements without padding are uploaded from it.
        unsafe {
            match (self.backend.streams(), transfer) {
                (Some(streams), Fill(to, byte)) => streams.fill_on(stream, to, byte),
                (Some(streams), Copy(from, to) | Upload(from, to) | Download(from, to, _)) => {
                    streams.copy_on(stream, from, to)
                }
                (None, Fill(to, byte)) => self.backend.fill(to, byte),
                (None, Copy(from, to)) => self.backend.copy(from, to),
                (None, Upload(from, to)) => {
                    self.backend.upload(to, slice::from_raw_parts(on_host(from), from.bytes))
                }
                (None, Download(from, to, element_size)) => {
                    self.backend.check_written(from, element_size)?;
                    self.backend
                        .download(from, slice::from_raw_parts_mut(on_host(to).cast(), to.bytes))
                }
            }
        }
    }

    /// Queues or records a transfer between these spans.
    ///
    /// # Safety
    ///
    /// They are of this device, equally long and apart. No other thread writes `from` or uses `to`.
    unsafe fn transfer(&self, transfer: Transfer, from: Option<&Span>, to: &Span) -> Result<()> {
        if self.with_recorder(|recorder| recorder.transfer(transfer, from, to)).is_some() {
            return Ok(());
        }
        if to.region.bytes > 0 {
            let spans = from.map(|from| (from, false)).into_iter().chain([(to, true)]);
            let (stream, accesses) =
                (self.stream(), spans.map(|(span, writes)| span.access(writes)));
            // SAFETY: spans lie in live buffers, and the caller owes the rest.
            let (result, point) =
                self.ordered(stream, accesses, || unsafe { self.perform(stream, transfer) });
            result?;
            if let (Transfer::Upload(..) | Transfer::Download(..), Some(streams)) =
                (transfer, self.counted_streams())
            {
                // What waits for this copy should not have to wait for those behind it.
                self.order.event(streams, point)?;
            }
        }
        if let Some(from) = from {
            self.hand_on(&from.allocation.health, &to.allocation.health);
        }
        Ok(())
    }

    /// # Safety
    ///
    /// No other thread uses the span.
    pub(crate) unsafe fn fill(&self, to: &Span, byte: u8) -> Result<()> {
        // SAFETY: the caller's promise.
        self.overwrite(to, || unsafe { self.transfer(Transfer::Fill(to.region, byte), None, to) })
    }

    /// Copies a span, with its health. One of the two may be pinned.
    ///
    /// # Safety
    ///
    /// The spans are of this device, equally long and in different buffers. No other thread
    /// writes `from` or uses `to`.
    pub(crate) unsafe fn copy(&self, from: &Span, to: &Span) -> Result<()> {
        let transfer = match (from.allocation.is_pinned(), to.allocation.is_pinned()) {
            (true, _) => Transfer::Upload(from.region, to.region),
            (_, true) => Transfer::Download(from.region, to.region, from.element_size),
            _ => Transfer::Copy(from.region, to.region),
        };
        // SAFETY: the caller's promise.
        self.overwrite(to, || unsafe { self.transfer(transfer, Some(from), to) })
    }

    /// Copies from the host, and is done with `from` when it returns.
    ///
    /// # Safety
    ///
    /// `from` is as long as the span, which no other thread uses.
    pub(crate) unsafe fn upload(self: &Arc<Self>, to: &Span, from: &[u8]) -> Result<()> {
        // A recording keeps the bytes on the device.
        let kept = self.with_recorder(|_| {
            let kept = Span::of_bytes(self, from.len())?;
            // SAFETY: it is new, and as long.
            unsafe { self.upload(&kept, from) }.map(|()| kept)
        });
        if let Some(kept) = kept {
            // SAFETY: as above.
            return unsafe { self.copy(&kept?, to) };
        }
        self.overwrite(to, || match from.len() {
            0 => Ok(()),
            // SAFETY: a span lies in a live buffer, and the caller owes the rest.
            _ => self.on_main(to, true, || unsafe { self.backend.upload(to.region, from) }),
        })
    }

    /// Copies a span to the host, unless a fault spoiled it.
    ///
    /// # Safety
    ///
    /// `to` is as long as the span, which no other thread writes.
    pub(crate) unsafe fn download(&self, from: &Span, to: &mut [MaybeUninit<u8>]) -> Result<()> {
        self.check(from)?;
        if !to.is_empty() {
            self.backend.check_written(from.region, from.element_size)?;
        }
        // SAFETY: the caller's promise.
        unsafe { self.download_any(from, to) }
    }

    /// Copies the start of a span to the host, whatever it holds.
    ///
    /// # Safety
    ///
    /// `to` is no longer than the span, which no other thread writes.
    pub(crate) unsafe fn download_any(
        &self,
        from: &Span,
        to: &mut [MaybeUninit<u8>],
    ) -> Result<()> {
        let region = Region { bytes: to.len(), ..from.region };
        match region.bytes {
            0 => Ok(()),
            // SAFETY: a span lies in a live buffer, and the caller owes the rest.
            _ => self.on_main(from, false, || unsafe { self.backend.download(region, to) }),
        }
    }

    /// Transfers that block go through the main stream.
    fn on_main(&self, span: &Span, writes: bool, work: impl FnOnce() -> Result<()>) -> Result<()> {
        self.ordered(StreamId::MAIN, [span].into_iter().map(|it| it.access(writes)), work).0
    }

    /// Copies from another device, unless a fault spoiled the source.
    ///
    /// # Safety
    ///
    /// `to` is of this device and as long as `from`. No other thread writes `from` or uses `to`.
    pub(crate) unsafe fn copy_across(self: &Arc<Self>, from: &Span, to: &Span) -> Result<()> {
        let source = &from.allocation.runtime;
        self.refuse_in_recording("a copy between devices")?;
        source.check(from)?;
        let space = self.backend.address_space().filter(|_| to.region.bytes > 0);
        let is_direct = space.is_some() && space == source.backend.address_space();
        self.overwrite(to, || {
            let Some((ours, theirs)) =
                self.backend.streams().zip(source.backend.streams()).filter(|_| is_direct)
            else {
                // SAFETY: the caller's promise.
                return unsafe { self.copy_through_host(from, to) };
            };
            let (here, there) = (self.stream(), source.stream());
            let read = || {
                ours.follow(here, &*theirs.event(there)?)?;
                // SAFETY: the caller's promise, and the source's stream waits for the copy below.
                unsafe { self.transfer(Transfer::Copy(from.region, to.region), None, to) }?;
                theirs.follow(there, &*ours.event(here)?)
            };
            source.ordered(there, [from].into_iter().map(|it| it.access(false)), read).0
        })
    }

    /// # Safety
    ///
    /// As for [`copy_across`](Self::copy_across).
    unsafe fn copy_through_host(self: &Arc<Self>, from: &Span, to: &Span) -> Result<()> {
        let (source, bytes) = (&from.allocation.runtime, from.region.bytes);
        if bytes > 0 {
            source.backend.check_written(from.region, from.element_size)?;
        }
        let mut piece = Box::new_uninit_slice(bytes.min(PIECE_BYTES));
        for start in (0..bytes).step_by(PIECE_BYTES) {
            let piece = &mut piece[..PIECE_BYTES.min(bytes - start)];
            let (from, to) = (from.bytes(start, piece.len()), to.bytes(start, piece.len()));
            // SAFETY: all three are as long, a download writes every byte, and the caller owes the rest.
            unsafe {
                source.download_any(&from, piece)?;
                self.upload(&to, piece.assume_init_ref())?;
            }
        }
        Ok(())
    }

    /// Lets `write` overwrite a span. If that is the whole vector, earlier faults no longer matter.
    pub(crate) fn overwrite(&self, span: &Span, write: impl FnOnce() -> Result<()>) -> Result<()> {
        let health = &span.allocation.health;
        if span.region.bytes < span.vector_bytes {
            return write();
        } else if self.is_recording() {
            return write().inspect(|()| self.clear_fault(&span.allocation));
        } else if health.lock().is_sure() {
            return write();
        }
        // The doubts wait in a record of their own, in case the write fails.
        let before = Arc::default();
        self.hand_on(health, &before);
        *health.lock() = Health::default();
        write().inspect_err(|_| self.hand_on(&before, health))
    }
}
