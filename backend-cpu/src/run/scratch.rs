//! The memory of a running block, which each OS thread keeps between launches.

use std::{cell::Cell, hash::BuildHasher, mem::ManuallyDrop, slice};

use rustc_hash::FxBuildHasher;

use warpsafe_core::Result;

use crate::{abi::Frame, memory::Allocation};

/// Larger scratch memory goes back to the system after its launch.
const MAX_KEPT_BYTES: usize = 16 << 20;

thread_local! {
    /// Empty while in use, so that a launch nested on the same thread gets memory of its own.
    static SPARE: Cell<Option<Allocation>> = const { Cell::new(None) };
}

/// A [`Frame`] and the bytes after it, with how many of them all are in use.
pub(crate) struct Scratch(ManuallyDrop<Allocation>, usize);

impl Scratch {
    pub(crate) fn take(bytes: usize) -> Result<Self> {
        let bytes = bytes.max(size_of::<Frame>());
        let spare = SPARE.try_with(Cell::take).ok().flatten();
        let memory = match spare.filter(|spare| spare.bytes() >= bytes) {
            Some(spare) => spare,
            None => Allocation::zeroed(bytes)?,
        };
        Ok(Self(ManuallyDrop::new(memory), bytes))
    }

    /// The frame, as a pointer that is good for the bytes after it too.
    pub(super) fn start(&mut self) -> *mut Frame {
        self.0.start().cast()
    }

    /// A hash of all the state of the block's threads.
    pub(super) fn hash(&self) -> u64 {
        // SAFETY: the memory is ours, and initialised.
        FxBuildHasher.hash_one(unsafe { slice::from_raw_parts(self.0.start(), self.1) })
    }

    pub(super) fn frame(&mut self) -> &mut Frame {
        // SAFETY: the memory is ours, initialised, and large and aligned enough. Any bits will do.
        unsafe { &mut *self.start() }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let memory = unsafe { ManuallyDrop::take(&mut self.0) };
        if memory.bytes() <= MAX_KEPT_BYTES {
            // A thread that is ending has nowhere to keep it, and frees it.
            let _ = SPARE.try_with(|spare| spare.set(Some(memory)));
        }
    }
}
