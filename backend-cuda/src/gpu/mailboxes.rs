//! Small buffers in the host's memory, which kernels write directly, so that an answer needs no copy.

use std::sync::Arc;

use parking_lot::Mutex;
use warpsafe_core::backend::BUFFER_ALIGN;

use super::driver::{Context, DriverResult, Kind, Memory};

const COUNT: usize = 256;

/// It must outlive the work that uses it.
pub(crate) struct Mailboxes {
    memory: Memory,

    free: Mutex<Vec<u64>>,
}

impl Mailboxes {
    pub(crate) fn new(context: &Arc<Context>) -> DriverResult<Self> {
        let memory = Memory::new(context, Kind::Pinned, COUNT * BUFFER_ALIGN)?;
        // SAFETY: it is this long, and nothing else knows it yet.
        unsafe { memory.start().write_bytes(0, COUNT * BUFFER_ALIGN) };
        let free = Mutex::new((memory.address..).step_by(BUFFER_ALIGN).take(COUNT).collect());
        Ok(Self { memory, free })
    }

    /// The address of a free one.
    pub(crate) fn take(&self) -> Option<u64> {
        self.free.lock().pop()
    }

    /// Takes back what [`take`](Self::take) gave.
    pub(crate) fn give(&self, address: u64) {
        self.free.lock().push(address);
    }

    /// Whether an address is in a mailbox.
    pub(crate) fn holds(&self, address: u64) -> bool {
        address.wrapping_sub(self.memory.address) < (COUNT * BUFFER_ALIGN) as u64
    }
}
