//! Keeps freed buffers for reuse, so that repeated calls allocate nothing.

use std::{collections::VecDeque, mem};

use parking_lot::{Mutex, MutexGuard};
use rustc_hash::FxHashMap;

use super::cleared::Cleared;
use crate::{
    Backend, Error, Result,
    backend::{BUFFER_ALIGN, Buffer, Region, StreamId},
};

/// Sizes are rounded up to one of `2^STEP_BITS` steps between powers of two: by at most 3%.
const STEP_BITS: u32 = 5;

/// The pool may always hold this much, however little was ever live at once.
const ALWAYS_KEPT: usize = 256 << 20;

/// What a buffer is for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Purpose {
    Data,
    /// See [`Backend::allocate_mailbox`]. One that is too large for that is data.
    Mailbox,
}

/// The buffers that can stand in for each other.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Class {
    pub(super) capacity: usize,
    purpose: Purpose,
    /// The stream that they come back to, so that one stream never waits for another's memory.
    pub(super) stream: StreamId,
}

impl Class {
    /// The one that serves a request of `bytes`, which is positive and at most `isize::MAX`.
    pub(super) fn new(bytes: usize, purpose: Purpose, stream: StreamId) -> Self {
        let capacity = bytes.next_multiple_of(BUFFER_ALIGN.max(1 << bytes.ilog2() >> STEP_BITS));
        let purpose = if capacity == BUFFER_ALIGN { purpose } else { Purpose::Data };
        Self { capacity, purpose, stream }
    }
}

#[derive(Default)]
pub(crate) struct Pool {
    stock: Mutex<Stock>,
    pub(super) cleared: Cleared,
    /// Held while the backend allocates or frees, so that no thread takes the room that another made.
    resizing: Mutex<()>,
}

#[derive(Default)]
struct Stock {
    free: FxHashMap<Class, VecDeque<Buffer>>,
    live: usize,
    peak: usize,
    pooled: usize,
    allocations: u64,
}

impl Pool {
    pub(super) fn take(&self, backend: &dyn Backend, class: Class) -> Result<Buffer> {
        let mut stock = self.stock.lock();
        let buffer = match stock.free.get_mut(&class).and_then(VecDeque::pop_front) {
            Some(buffer) => {
                stock.pooled -= class.capacity;
                // SAFETY: the buffer is live, and the pool had the only handle.
                unsafe { backend.recycle(buffer) };
                buffer
            }
            None => MutexGuard::unlocked(&mut stock, || self.allocate(backend, class))?,
        };
        stock.live += class.capacity;
        stock.peak = stock.peak.max(stock.live);
        Ok(buffer)
    }

    fn allocate(&self, backend: &dyn Backend, class: Class) -> Result<Buffer> {
        let (_resizing, mut stock) = (self.resizing.lock(), self.stock.lock());
        stock.allocations += 1;
        // A program whose sizes keep changing would otherwise hoard a buffer of each.
        let hoards = stock.pooled > stock.peak.saturating_mul(2).max(ALWAYS_KEPT);
        drop(stock);
        if hoards {
            self.free_all(backend);
        }
        loop {
            let result = match class.purpose {
                Purpose::Mailbox => backend.allocate_mailbox(),
                Purpose::Data => backend.allocate(class.capacity),
            };
            // Other threads may give more back meanwhile, but only what they already have.
            if !matches!(result, Err(Error::OutOfMemory { .. })) || !self.free_all(backend) {
                return result;
            }
        }
    }

    /// A few bytes that need no fill to be zero, if there is room for them.
    pub(super) fn take_cleared(&self, backend: &dyn Backend, bytes: usize) -> Option<Region> {
        let class = |all| Class::new(all, Purpose::Data, StreamId::MAIN);
        self.cleared.lend(backend, bytes, |all| self.allocate(backend, class(all)))
    }

    /// Calls `attempt`, which may use rayon and so holds no lock, and again with an empty pool if it
    /// runs out of memory.
    pub(crate) fn making_room<R>(
        &self,
        backend: &dyn Backend,
        attempt: impl Fn() -> Result<R>,
    ) -> Result<R> {
        match attempt() {
            Err(Error::OutOfMemory { .. }) => {
                self.trim(backend);
                attempt()
            }
            result => result,
        }
    }

    /// Takes back what [`take`](Self::take) gave. The class's stream is after the buffer's uses, so
    /// the next owner cannot overtake one.
    pub(super) fn give(&self, buffer: Buffer, class: Class) {
        let mut stock = self.stock.lock();
        (stock.live, stock.pooled) = (stock.live - class.capacity, stock.pooled + class.capacity);
        stock.free.entry(class).or_default().push_back(buffer);
    }

    pub(crate) fn trim(&self, backend: &dyn Backend) {
        let _resizing = self.resizing.lock();
        self.free_all(backend);
    }

    /// Says whether there was anything to free.
    fn free_all(&self, backend: &dyn Backend) -> bool {
        let mut freed = self.cleared.free(backend);
        let mut stock = self.stock.lock();
        stock.pooled = 0;
        let free = mem::take(&mut stock.free);
        drop(stock);
        for (class, buffers) in free {
            freed |= !buffers.is_empty();
            // SAFETY: each was allocated with its class's size, and the pool had the only handle.
            buffers.into_iter().for_each(|buffer| unsafe { backend.free(buffer, class.capacity) });
        }
        freed
    }

    /// The live bytes, the pooled bytes and the number of allocations.
    pub(crate) fn usage(&self) -> (usize, usize, u64) {
        let ((live, pooled), stock) = (self.cleared.usage(), self.stock.lock());
        (live + stock.live, pooled + stock.pooled, stock.allocations)
    }
}
