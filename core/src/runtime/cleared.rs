//! A buffer of zeros that is lent out part by part, so that one fill serves many calls.

use parking_lot::Mutex;

use crate::{
    Backend, Result,
    backend::{BUFFER_ALIGN, Buffer, Region},
};

const BYTES: usize = 256 << 10;

/// A larger part would seldom spare a fill.
const LARGEST_PART: usize = BYTES / 3;

#[derive(Default)]
pub(super) struct Cleared(Mutex<State>);

#[derive(Default)]
struct State {
    buffer: Option<Buffer>,
    /// The bytes at its end that are still zero.
    left: usize,
    /// The parts that have not come back. It is filled again only when there is none.
    lent: usize,
}

impl Cleared {
    /// At least `bytes` of zeros, unless there is no room for them here.
    pub(super) fn lend(
        &self,
        backend: &dyn Backend,
        bytes: usize,
        allocate: impl FnOnce(usize) -> Result<Buffer>,
    ) -> Option<Region> {
        let bytes =
            (1..=LARGEST_PART).contains(&bytes).then(|| bytes.next_multiple_of(BUFFER_ALIGN))?;
        let state = &mut *self.0.lock();
        let buffer = *state.buffer.insert(state.buffer.or_else(|| allocate(BYTES).ok())?);
        if state.left < bytes {
            if state.lent > 0 {
                return None;
            }
            // SAFETY: the buffer is live, and no part of it is lent. Work runs in order, so the fill
            // comes after the launches that used the parts.
            unsafe { backend.fill(Region { buffer, offset: 0, bytes: BYTES }, 0) }.ok()?;
            state.left = BYTES;
        }
        let offset = BYTES - state.left;
        (state.left, state.lent) = (state.left - bytes, state.lent + 1);
        Some(Region { buffer, offset, bytes })
    }

    /// Says that a part is no longer used.
    pub(super) fn give(&self) {
        self.0.lock().lent -= 1;
    }

    /// Frees the buffer if it is idle, and says whether it did. It does not wait for the lock, since
    /// `lend` holds that while it allocates, which may come here.
    pub(super) fn free(&self, backend: &dyn Backend) -> bool {
        let idle = self.0.try_lock().filter(|state| state.lent == 0);
        let Some(buffer) = idle.and_then(|mut state| std::mem::take(&mut *state).buffer) else {
            return false;
        };
        // SAFETY: it was allocated with this size, and this was the only handle.
        unsafe { backend.free(buffer, BYTES) };
        true
    }

    /// Its live bytes and its idle bytes.
    pub(super) fn usage(&self) -> (usize, usize) {
        match *self.0.lock() {
            State { buffer: None, .. } => (0, 0),
            State { lent: 0, .. } => (0, BYTES),
            _ => (BYTES, 0),
        }
    }
}
