//! What a backend provides: buffers, atomics, barriers and launches.
//!
//! [`Device`](crate::Device) sits on top and does what is the same everywhere: it pools memory,
//! caches programs, checks limits, lowers atomics that are not native, and marks the buffers of a
//! launch that faulted.

mod capabilities;
mod dispatch;
#[doc(hidden)]
pub mod host;
mod streams;

use std::{any::Any, mem::MaybeUninit, sync::Arc};

pub use capabilities::{Capabilities, Limits, TileShape};
pub use dispatch::{Dispatch, LateFault, Outcome, Slot};
pub use streams::{Event, Graph, StreamId, Streams, Work};

use crate::{Result, ir::Kernel};

/// The alignment of every buffer, and a divisor of the size of each that is allocated.
pub const BUFFER_ALIGN: usize = 256;

/// A backend's name for an allocation, such as its address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Buffer(pub u64);

/// Some bytes of a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Region {
    /// The buffer.
    pub buffer: Buffer,
    /// The first byte.
    pub offset: usize,
    /// The number of bytes.
    pub bytes: usize,
}

/// Where a pointer points.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum AddressSpace {
    /// The memory of this process.
    Host,
    /// The memory of a CUDA context.
    Cuda,
}

/// Something that runs kernels.
///
/// Any thread may call any method at any time. Work takes effect in the order of the calls.
///
/// A backend that wraps another should forward the provided methods too. Without them it works,
/// but with more copies and fewer checks.
///
/// # Safety
///
/// An implementation must run the IR as [`ir`](crate::ir) describes it, barriers, fences and the
/// atomics that it calls native included, and must touch no memory but what it is given. A block
/// that has started must keep making progress, unless blocks are said to
/// [starve](Capabilities::starves_blocks).
pub unsafe trait Backend: Any + Send + Sync {
    /// What the backend can do and what it prefers. It never changes.
    fn capabilities(&self) -> &Capabilities;

    /// Allocates `bytes`, a positive multiple of [`BUFFER_ALIGN`], with unspecified contents.
    ///
    /// # Errors
    ///
    /// [`Error::OutOfMemory`](crate::Error::OutOfMemory), however large the request is.
    fn allocate(&self, bytes: usize) -> Result<Buffer>;

    /// Like `allocate(BUFFER_ALIGN)`, for a kernel's answer to the host. A backend may choose memory
    /// that is slow for kernels and quick to download.
    fn allocate_mailbox(&self) -> Result<Buffer> {
        self.allocate(BUFFER_ALIGN)
    }

    /// Frees a buffer, once the work that was queued on it is done.
    ///
    /// # Safety
    ///
    /// The buffer came from this backend with this size, and is not used again.
    unsafe fn free(&self, buffer: Buffer, bytes: usize);

    /// Says that a buffer starts a new life, so that a checker can treat it as unwritten.
    ///
    /// # Safety
    ///
    /// The buffer is live, and no other thread uses it.
    unsafe fn recycle(&self, _buffer: Buffer) {}

    /// The space in which each [`Buffer`] is an address, if there is one. A backend that has one
    /// must also work on memory there that it did not allocate, once it has
    /// [admitted](Self::admit) it.
    fn address_space(&self) -> Option<AddressSpace> {
        None
    }

    /// Prepares to use memory that someone else allocated, which then counts as a live buffer but is
    /// never freed. The region is not empty. Only its own bytes need exist, so nothing around it
    /// may be changed.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidPointer`](crate::Error::InvalidPointer), if kernels cannot reach it.
    fn admit(&self, _region: Region) -> Result<()> {
        Ok(())
    }

    /// Copies from the host. It is done with `from` when it returns.
    ///
    /// # Safety
    ///
    /// The region is inside a live buffer, is as long as `from`, and no other thread uses it.
    unsafe fn upload(&self, to: Region, from: &[u8]) -> Result<()>;

    /// Waits for earlier work and copies to the host. On success all of `to` is initialised.
    ///
    /// # Safety
    ///
    /// The region is inside a live buffer, is as long as `to`, and no other thread writes it.
    unsafe fn download(&self, from: Region, to: &mut [MaybeUninit<u8>]) -> Result<()>;

    /// Comes before the download of a vector's elements, so that a checker can refuse it.
    ///
    /// # Errors
    ///
    /// [`Error::Kernel`](crate::Error::Kernel), if nothing has written one of them.
    fn check_written(&self, _region: Region, _element_size: usize) -> Result<()> {
        Ok(())
    }

    /// Copies between buffers.
    ///
    /// # Safety
    ///
    /// The regions are inside live buffers, are equally long and do not overlap. No other thread
    /// writes `from` or uses `to`.
    unsafe fn copy(&self, from: Region, to: Region) -> Result<()>;

    /// Sets every byte of a region.
    ///
    /// # Safety
    ///
    /// The region is inside a live buffer, and no other thread uses it.
    unsafe fn fill(&self, to: Region, byte: u8) -> Result<()>;

    /// Compiles a kernel that has passed the verifier and is within the [`Limits`].
    fn compile(&self, kernel: Arc<Kernel>) -> Result<Box<dyn Program>>;

    /// Waits for all queued work, gives the faults of the launches that were
    /// [queued](Outcome::Queued) since the last call, and frees their slots.
    ///
    /// Only the [`Device`](crate::Device) should call it, since it marks the vectors that each fault
    /// spoiled, and cannot mark any for one that another caller took.
    fn take_faults(&self) -> Result<Vec<LateFault>>;

    /// What a backend that [queues](Capabilities::queues) has beside its one queue. It never changes.
    /// Without it all work runs in turn, and a replay is its launches one by one.
    fn streams(&self) -> Option<&(dyn Streams + 'static)> {
        None
    }
}

/// A compiled kernel. It may be dropped on any thread, with its launches still queued.
pub trait Program: Any + Send + Sync {
    /// Whether a launch can fault. One that cannot needs no [`Slot`] of its own.
    fn can_fault(&self) -> bool {
        true
    }

    /// How many blocks are sure to run at the same time, with this much dynamic shared memory.
    fn resident_blocks(&self, dynamic_shared_bytes: u32) -> Result<u64>;

    /// The most blocks that can meet at a barrier of the grid, even if slowly.
    fn most_resident_blocks(&self, dynamic_shared_bytes: u32) -> Result<u64> {
        self.resident_blocks(dynamic_shared_bytes)
    }

    /// Runs the kernel or queues it.
    ///
    /// # Errors
    ///
    /// A checker gives its findings here, as [`Error::Kernel`](crate::Error::Kernel). Any other
    /// error means that nothing ran.
    ///
    /// # Safety
    ///
    /// The arguments match the kernel and lie in live buffers, the grid is not empty and is within
    /// the [`Limits`], and every access that the kernel's checks let through is in bounds and
    /// aligned. No other thread writes these buffers, or reads those that the kernel writes.
    unsafe fn launch(&self, dispatch: &Dispatch<'_>) -> Result<Outcome>;
}
