//! The live buffers of one simulator.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use parking_lot::RwLock;
use rustc_hash::FxHashMap;
use warpsafe_core::{
    Error, Result,
    backend::{Buffer, Region},
};

use super::Memory;

#[derive(Default)]
pub(crate) struct Buffers {
    live: RwLock<FxHashMap<Buffer, Arc<Memory>>>,
    allocations: AtomicU64,
}

impl Buffers {
    pub(crate) fn allocate(&self, bytes: usize) -> Result<Buffer> {
        let memory = Arc::new(Memory::new(bytes)?);
        let buffer = Buffer(self.allocations.fetch_add(1, Relaxed) + 1);
        self.live.write().insert(buffer, memory);
        Ok(buffer)
    }

    pub(crate) fn free(&self, buffer: Buffer) {
        self.live.write().remove(&buffer);
    }

    /// The memory that holds a region.
    pub(crate) fn get(&self, region: Region) -> Result<Arc<Memory>> {
        if region.bytes == 0 {
            return Memory::new(0).map(Arc::new);
        }
        let end = region.offset.saturating_add(region.bytes);
        let memory = self.live.read().get(&region.buffer).cloned();
        memory.filter(|memory| end <= memory.len()).ok_or_else(|| Error::Driver {
            call: "finding a buffer of the simulator",
            message: format!("{region:?} is not inside a live buffer"),
        })
    }
}
