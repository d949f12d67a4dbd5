//! What a backend that queues its work can offer beside one queue.

use std::{any::Any, sync::Arc};

use super::{Buffer, Dispatch, Program, Region, Slot};
use crate::Result;

/// Names one of a backend's queues.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct StreamId(pub usize);

impl StreamId {
    /// The queue that every backend has.
    pub const MAIN: Self = Self(0);
}

/// Several queues, events between them, pinned memory and graphs.
///
/// The device decides what has to wait for what. The transfers of [`Backend`](super::Backend) run on
/// the main stream, and its `free` and `take_faults` wait for every stream.
///
/// # Safety
///
/// Each stream runs its work in order, and a launch runs on the [stream](Dispatch::stream) that it
/// names. An event is done only when all that its stream held before it has run.
pub unsafe trait Streams: Send + Sync {
    /// Adds a stream, with the next number.
    fn open(&self) -> Result<StreamId>;

    /// [`Backend::fill`](super::Backend::fill) on a stream.
    ///
    /// # Safety
    ///
    /// As for that.
    unsafe fn fill_on(&self, stream: StreamId, to: Region, byte: u8) -> Result<()>;

    /// [`Backend::copy`](super::Backend::copy) on a stream. A region may also be pinned, or belong
    /// to another backend that has streams and the same [address space](super::AddressSpace).
    ///
    /// # Safety
    ///
    /// As for that, until the copy has run.
    unsafe fn copy_on(&self, stream: StreamId, from: Region, to: Region) -> Result<()>;

    /// The place after all that a stream now holds.
    fn event(&self, stream: StreamId) -> Result<Arc<dyn Event>>;

    /// Puts a stream's later work after an event, which may be another backend's.
    fn follow(&self, stream: StreamId, event: &dyn Event) -> Result<()>;

    /// Allocates host memory for copies that do not block. The buffer is its address, which is a
    /// multiple of [`BUFFER_ALIGN`](super::BUFFER_ALIGN).
    ///
    /// # Errors
    ///
    /// [`Error::OutOfMemory`](crate::Error::OutOfMemory), however large the request is.
    fn allocate_pinned(&self, bytes: usize) -> Result<Buffer>;

    /// Frees it.
    ///
    /// # Safety
    ///
    /// It came from this backend with this size, and nothing uses it now or later.
    unsafe fn free_pinned(&self, buffer: Buffer, bytes: usize);

    /// Whether a launch in one of these slots has faulted. It does not wait, and is sure only of
    /// launches that have run. The slot of one that ran well may be used again at once.
    fn has_faulted(&self, slots: u64) -> bool;

    /// Makes one launch of much work, if it can. The slots and streams of the launches are ignored.
    fn graph(&self, _work: &[Work<'_>]) -> Result<Option<Box<dyn Graph>>> {
        Ok(None)
    }
}

/// A place in a stream.
pub trait Event: Any + Send + Sync {
    /// Blocks until it is done.
    fn wait(&self) -> Result<()>;

    /// Whether it is done.
    fn is_done(&self) -> Result<bool>;
}

/// A piece of a [`Graph`].
#[derive(Clone, Copy)]
pub enum Work<'a> {
    /// A program of this backend, with its arguments.
    Launch(&'a dyn Program, Dispatch<'a>),
    /// Sets every byte of a region.
    Fill(Region, u8),
    /// Copies the first region to the second.
    Copy(Region, Region),
}

/// Work that is queued as a whole, again and again.
pub trait Graph: Send + Sync {
    /// Queues it like one [launch](Dispatch). No kernel runs after one that faults.
    ///
    /// # Safety
    ///
    /// Each piece would be sound to run now. The programs and the graph itself live until it has
    /// run, and its last launch comes before this one in the order of the streams.
    unsafe fn launch(&self, stream: StreamId, slot: Slot, upstream: u64) -> Result<()>;
}
