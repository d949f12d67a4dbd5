//! A buffer from the pool, and whether its contents can be trusted.

use std::sync::Arc;

use parking_lot::Mutex;

use super::{Purpose, Runtime};
use crate::{Error, Report, Result, backend::Buffer};

pub(crate) struct Allocation {
    pub(crate) runtime: Arc<Runtime>,
    pub(crate) buffer: Buffer,
    pub(crate) capacity: usize,
    purpose: Purpose,
    /// Apart from the allocation, so that the ledger does not keep memory from the pool.
    pub(crate) health: Arc<Mutex<Health>>,
}

#[derive(Clone, Default)]
pub(crate) struct Health {
    /// The slots of the queued launches whose faults would spoil the contents.
    pub(crate) pending: u64,
    /// The fault that did.
    pub(crate) mark: Option<Report>,
}

impl Health {
    pub(crate) fn check(&self) -> Result<()> {
        self.mark.clone().map_or(Ok(()), |report| Err(Error::Kernel(report)))
    }

    /// Takes on the doubts about something that the contents were made from.
    pub(crate) fn inherit(&mut self, source: &Self) {
        self.pending |= source.pending;
        self.mark = self.mark.take().or_else(|| source.mark.clone());
    }
}

impl Allocation {
    pub(crate) fn new(runtime: &Arc<Runtime>, bytes: u128, purpose: Purpose) -> Result<Self> {
        let out_of_memory = || Error::OutOfMemory { bytes, device: runtime.name() };
        let (buffer, capacity) = match isize::try_from(bytes).map_err(|_| out_of_memory())? {
            0 => (Buffer(0), 0),
            bytes => match runtime.pool.take(&*runtime.backend, bytes as usize, purpose) {
                Err(Error::OutOfMemory { .. }) => Err(out_of_memory()),
                result => result,
            }?,
        };
        Ok(Self { runtime: runtime.clone(), buffer, capacity, purpose, health: Arc::default() })
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if self.capacity > 0 {
            self.runtime.pool.give(self.buffer, self.capacity, self.purpose);
        }
    }
}
