//! Streams, events and pinned memory. All streams share the one queue, so their work overlaps with
//! the host's but not with each other's.

use std::{
    any::Any,
    sync::{Arc, atomic::Ordering::Relaxed},
};

use warpsafe_core::{
    Backend, Error, Result,
    backend::{BUFFER_ALIGN, Buffer, Event, Region, StreamId, Streams},
};

use super::{Vulkan, backend::Gpu, memory::HOST};

/// The end of the work with this number.
struct After(Arc<Gpu>, u64);

impl Event for After {
    fn wait(&self) -> Result<()> {
        self.0.queue.wait(self.1)
    }

    fn is_done(&self) -> Result<bool> {
        Ok(self.0.queue.done()? >= self.1)
    }
}

// SAFETY: the queue runs all work in order, and its timeline counts what has run.
unsafe impl Streams for Vulkan {
    fn open(&self) -> Result<StreamId> {
        Ok(StreamId(self.0.streams.fetch_add(1, Relaxed) + 1))
    }

    unsafe fn fill_on(&self, _: StreamId, to: Region, byte: u8) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.fill(to, byte) }
    }

    unsafe fn copy_on(&self, _: StreamId, from: Region, to: Region) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.copy(from, to) }
    }

    fn event(&self, _: StreamId) -> Result<Arc<dyn Event>> {
        Ok(Arc::new(After(self.0.clone(), self.0.queue.latest()?)))
    }

    fn follow(&self, _: StreamId, event: &dyn Event) -> Result<()> {
        match (event as &dyn Any).downcast_ref::<After>() {
            Some(own) if Arc::ptr_eq(&own.0, &self.0) => Ok(()),
            _ => event.wait(),
        }
    }

    fn allocate_pinned(&self, bytes: usize) -> Result<Buffer> {
        let buffer = self.0.allocate(HOST, bytes)?;
        if buffer.0.is_multiple_of(BUFFER_ALIGN as u64) {
            return Ok(buffer);
        }
        self.0.free(buffer);
        Err(Error::Driver {
            call: "vkMapMemory",
            message: "it aligns to less than 256 bytes".into(),
        })
    }

    unsafe fn free_pinned(&self, buffer: Buffer, _bytes: usize) {
        self.0.free(buffer);
    }

    fn has_faulted(&self, slots: u64) -> bool {
        self.0.faults.any_of(slots)
    }
}
