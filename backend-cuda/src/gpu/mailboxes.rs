//! Small buffers in the host's memory, which kernels write directly, so that an answer needs no copy.

use std::sync::Arc;

use parking_lot::Mutex;
use warpsafe_core::backend::BUFFER_ALIGN;

use super::driver::{Context, DriverResult, PinnedMemory};

const COUNT: usize = 256;

/// It must outlive the work that uses it.
pub(crate) struct Mailboxes {
    memory: PinnedMemory,
    /// Where kernels find the first.
    first: u64,
    free: Mutex<Vec<u64>>,
}

impl Mailboxes {
    pub(crate) fn new(context: &Arc<Context>) -> DriverResult<Self> {
        let memory = PinnedMemory::new(context, COUNT * BUFFER_ALIGN)?;
        // SAFETY: it is this long, and nothing else knows it yet.
        unsafe { memory.start().write_bytes(0, COUNT * BUFFER_ALIGN) };
        let first = memory.device_address()?;
        let free = Mutex::new((first..).step_by(BUFFER_ALIGN).take(COUNT).collect());
        Ok(Self { memory, first, free })
    }

    /// The device's address of a free one.
    pub(crate) fn take(&self) -> Option<u64> {
        self.free.lock().pop()
    }

    /// Takes back what [`take`](Self::take) gave.
    pub(crate) fn give(&self, address: u64) {
        self.free.lock().push(address);
    }

    /// Where the host finds a device's address, if that is in a mailbox.
    pub(crate) fn on_host(&self, address: u64) -> Option<*const u8> {
        let offset = address.checked_sub(self.first)? as usize;
        (offset < COUNT * BUFFER_ALIGN)
            .then(|| self.memory.start().wrapping_add(offset).cast_const())
    }
}
