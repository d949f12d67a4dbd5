//! The streams beside the main one, their events, and pinned memory.

use std::{any::Any, mem::ManuallyDrop, sync::Arc};

use warpsafe_core::{
    Error, Result,
    backend::{self, Buffer, Graph, Region, StreamId, Streams, Work},
};

use super::{
    Cuda,
    backend::{Gpu, address},
    driver::{DriverResult, Event, Kind, Stream},
    graph::CudaGraph,
};

impl Gpu {
    /// Queues work on a stream.
    pub(crate) fn on<R>(&self, id: StreamId, work: impl FnOnce(&Stream) -> Result<R>) -> Result<R> {
        let Some(other) = id.0.checked_sub(1) else { return work(&self.stream) };
        let stream = self.others.lock().get(other).cloned();
        let (name, expected) = ("the stream", "one that the backend has opened");
        work(&*stream.ok_or_else(|| Error::InvalidOption {
            name,
            value: id.0.to_string(),
            expected,
        })?)
    }

    /// Waits for every stream.
    pub(crate) fn synchronize(&self) -> DriverResult {
        let others = self.others.lock().clone();
        others.iter().map(|it| &**it).chain([&self.stream]).try_for_each(Stream::synchronize)
    }
}

/// An event that is used again once it is dropped, which spares two calls.
struct Place {
    event: ManuallyDrop<Event>,
    gpu: Arc<Gpu>,
}

impl backend::Event for Place {
    fn wait(&self) -> Result<()> {
        Ok(self.event.synchronize()?)
    }

    fn is_done(&self) -> Result<bool> {
        Ok(self.event.is_done()?)
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        self.gpu.spare_events.lock().push(unsafe { ManuallyDrop::take(&mut self.event) });
    }
}

// SAFETY: these are the driver's streams and events.
unsafe impl Streams for Cuda {
    fn open(&self) -> Result<StreamId> {
        let mut others = self.0.others.lock();
        others.push(Arc::new(Stream::new(&self.0.context)?));
        Ok(StreamId(others.len()))
    }

    unsafe fn fill_on(&self, stream: StreamId, to: Region, byte: u8) -> Result<()> {
        self.0.on(stream, |stream| match to.bytes {
            0 => Ok(()),
            // SAFETY: the region is live, and `free` waits for the stream.
            bytes => Ok(unsafe { stream.fill(address(to), byte, bytes) }?),
        })
    }

    unsafe fn copy_on(&self, stream: StreamId, from: Region, to: Region) -> Result<()> {
        self.0.on(stream, |stream| match to.bytes {
            0 => Ok(()),
            // SAFETY: the regions are apart, and live until the copy has run.
            bytes => Ok(unsafe { stream.copy(address(to), address(from), bytes) }?),
        })
    }

    fn event(&self, stream: StreamId) -> Result<Arc<dyn backend::Event>> {
        let spare = self.0.spare_events.lock().pop();
        let event = spare.map_or_else(|| Event::new(&self.0.context), Ok)?;
        self.0.on(stream, |stream| Ok(stream.record(&event)?))?;
        Ok(Arc::new(Place { event: ManuallyDrop::new(event), gpu: Arc::clone(&self.0) }))
    }

    fn follow(&self, stream: StreamId, event: &dyn backend::Event) -> Result<()> {
        match (event as &dyn Any).downcast_ref::<Place>() {
            Some(place) => self.0.on(stream, |stream| Ok(stream.follow(&place.event)?)),
            None => event.wait(),
        }
    }

    fn allocate_pinned(&self, bytes: usize) -> Result<Buffer> {
        self.0.context.allocate(Kind::Pinned, bytes).map(Buffer).map_err(|failure| {
            match failure.is_out_of_memory() {
                true => {
                    Error::OutOfMemory { bytes: bytes as u128, device: "the host, pinned".into() }
                }
                false => failure.into(),
            }
        })
    }

    unsafe fn free_pinned(&self, buffer: Buffer, _bytes: usize) {
        // SAFETY: the caller's promise.
        unsafe { self.0.context.free(Kind::Pinned, buffer.0) };
    }

    fn has_faulted(&self, slots: u64) -> bool {
        self.0.faults.any_of(slots)
    }

    fn graph(&self, work: &[Work<'_>]) -> Result<Option<Box<dyn Graph>>> {
        Ok(CudaGraph::new(&self.0, work)?.map(|graph| Box::new(graph) as _))
    }
}
