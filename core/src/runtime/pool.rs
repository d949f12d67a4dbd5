//! Keeps freed buffers for reuse, so that repeated calls allocate nothing.

use std::sync::{
    OnceLock,
    atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
};

use crossbeam::queue::SegQueue;
use parking_lot::Mutex;

use super::cleared::Cleared;
use crate::{
    Backend, Error, Result,
    backend::{BUFFER_ALIGN, Buffer, Region},
};

/// Sizes are rounded up to one of `2^STEP_BITS` steps between powers of two: by at most 3%.
const STEP_BITS: u32 = 5;
const CLASSES: usize = (usize::BITS as usize) << STEP_BITS;

/// The pool may always hold this much, however little was ever live at once.
const ALWAYS_KEPT: usize = 256 << 20;

/// The free buffers of one size, and that size.
type Class = (SegQueue<Buffer>, usize);

/// What a buffer is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Data,
    /// See [`Backend::allocate_mailbox`]. One that is too large for that is data.
    Mailbox,
}

pub(crate) struct Pool {
    /// The first is for mailboxes, since no size is that small.
    classes: Box<[OnceLock<Box<Class>>]>,
    cleared: Cleared,
    live: AtomicUsize,
    peak: AtomicUsize,
    pooled: AtomicUsize,
    allocations: AtomicU64,
    /// Held while the backend allocates or frees, so that no thread takes the room that another made.
    resizing: Mutex<()>,
}

/// The size that serves a request of `bytes`, which is positive and at most `isize::MAX`.
fn capacity_for(bytes: usize) -> usize {
    bytes.next_multiple_of(BUFFER_ALIGN.max(1 << bytes.ilog2() >> STEP_BITS))
}

impl Purpose {
    fn is_mailbox(self, capacity: usize) -> bool {
        self == Self::Mailbox && capacity == BUFFER_ALIGN
    }
}

impl Pool {
    pub(super) fn new() -> Self {
        Self {
            classes: (0..CLASSES).map(|_| OnceLock::new()).collect(),
            cleared: Cleared::default(),
            live: 0.into(),
            peak: 0.into(),
            pooled: 0.into(),
            allocations: 0.into(),
            resizing: Mutex::new(()),
        }
    }

    fn free_list(&self, capacity: usize, purpose: Purpose) -> &SegQueue<Buffer> {
        let power = capacity.ilog2();
        let step = (capacity >> (power - STEP_BITS)) % (1 << STEP_BITS);
        let of_size = (power as usize) << STEP_BITS | step;
        let class = &self.classes[if purpose.is_mailbox(capacity) { 0 } else { of_size }];
        &class.get_or_init(|| Box::new((SegQueue::new(), capacity))).0
    }

    /// A buffer of at least `bytes`, and its capacity.
    pub(super) fn take(
        &self,
        backend: &dyn Backend,
        bytes: usize,
        purpose: Purpose,
    ) -> Result<(Buffer, usize)> {
        let capacity = capacity_for(bytes);
        let buffer = match self.free_list(capacity, purpose).pop() {
            Some(buffer) => {
                self.pooled.fetch_sub(capacity, Relaxed);
                // SAFETY: the buffer is live, and the pool had the only handle.
                unsafe { backend.recycle(buffer) };
                buffer
            }
            None => self.allocate(backend, capacity, purpose)?,
        };
        self.peak.fetch_max(self.live.fetch_add(capacity, Relaxed) + capacity, Relaxed);
        Ok((buffer, capacity))
    }

    fn allocate(&self, backend: &dyn Backend, capacity: usize, purpose: Purpose) -> Result<Buffer> {
        let _resizing = self.resizing.lock();
        // A program whose sizes keep changing would otherwise hoard a buffer of each.
        if self.pooled.load(Relaxed) > self.peak.load(Relaxed).saturating_mul(2).max(ALWAYS_KEPT) {
            self.free_all(backend);
        }
        self.allocations.fetch_add(1, Relaxed);
        loop {
            let result = match purpose.is_mailbox(capacity) {
                true => backend.allocate_mailbox(),
                false => backend.allocate(capacity),
            };
            // Other threads may give more back meanwhile, but only what they already have.
            if !matches!(result, Err(Error::OutOfMemory { .. })) || !self.free_all(backend) {
                return result;
            }
        }
    }

    /// A few bytes that need no fill to be zero, if there is room for them.
    pub(super) fn take_cleared(&self, backend: &dyn Backend, bytes: usize) -> Option<Region> {
        self.cleared.lend(backend, bytes, |all| self.allocate(backend, all, Purpose::Data))
    }

    /// Takes back what [`take_cleared`](Self::take_cleared) gave.
    pub(super) fn give_cleared(&self) {
        self.cleared.give();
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

    /// Takes back what [`take`](Self::take) gave. Work on one device runs in order, so the next
    /// owner cannot overtake a launch that still uses the buffer.
    pub(super) fn give(&self, buffer: Buffer, capacity: usize, purpose: Purpose) {
        self.live.fetch_sub(capacity, Relaxed);
        self.pooled.fetch_add(capacity, Relaxed);
        self.free_list(capacity, purpose).push(buffer);
    }

    pub(crate) fn trim(&self, backend: &dyn Backend) {
        let _resizing = self.resizing.lock();
        self.free_all(backend);
    }

    /// Says whether there was anything to free.
    fn free_all(&self, backend: &dyn Backend) -> bool {
        let mut freed = self.cleared.free(backend);
        for (buffers, capacity) in
            self.classes.iter().filter_map(|class| class.get().map(|class| &**class))
        {
            while let Some(buffer) = buffers.pop() {
                self.pooled.fetch_sub(*capacity, Relaxed);
                // SAFETY: it was allocated with its class's size, and the pool had the only handle.
                unsafe { backend.free(buffer, *capacity) };
                freed = true;
            }
        }
        freed
    }

    /// The live bytes, the pooled bytes and the number of allocations.
    pub(crate) fn usage(&self) -> (usize, usize, u64) {
        let ((live, pooled), allocations) = (self.cleared.usage(), self.allocations.load(Relaxed));
        (live + self.live.load(Relaxed), pooled + self.pooled.load(Relaxed), allocations)
    }
}
