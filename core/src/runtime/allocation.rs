//! The memory of a vector, and whether its contents can be trusted.

use std::sync::Arc;

use parking_lot::{Mutex, RwLock, RwLockReadGuard};

use super::{Purpose, Runtime, pool::Class};
use crate::{
    Error, Report, Result,
    backend::{BUFFER_ALIGN, Buffer, Region},
};

pub(crate) struct Allocation {
    pub(crate) runtime: Arc<Runtime>,
    /// All that the vector may use.
    pub(crate) region: Region,
    owner: Owner,
    /// Apart from the allocation, so that the ledger does not keep memory from the pool.
    pub(crate) health: Arc<Mutex<Health>>,
}

enum Owner {
    Empty,
    Pool(Class),
    /// A part of the pool's buffer of zeros.
    Cleared,
    Outside {
        returned: RwLock<bool>,
    },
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
        self.mark.clone().map_or(Ok(()), |report| Err(Error::Kernel(report.returned())))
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
        let (buffer, bytes, owner) = match isize::try_from(bytes).map_err(|_| out_of_memory())? {
            0 => (Buffer(0), 0, Owner::Empty),
            bytes => {
                let class = Class::new(bytes as usize, purpose);
                match runtime.pool.take(&*runtime.backend, class) {
                    Err(Error::OutOfMemory { .. }) => return Err(out_of_memory()),
                    buffer => (buffer?, class.capacity, Owner::Pool(class)),
                }
            }
        };
        Ok(Self::of(runtime, Region { buffer, offset: 0, bytes }, owner))
    }

    /// A few bytes that are zero already, if the pool has such.
    pub(crate) fn cleared(runtime: &Arc<Runtime>, bytes: usize) -> Option<Self> {
        let region = runtime.pool.take_cleared(&*runtime.backend, bytes)?;
        Some(Self::of(runtime, region, Owner::Cleared))
    }

    /// Memory that someone else allocated, at an address that should be a multiple of `align`.
    pub(crate) fn outside(
        runtime: &Arc<Runtime>,
        address: u64,
        bytes: u128,
        align: usize,
    ) -> Result<Self> {
        runtime.address_space()?;
        if bytes == 0 {
            return Self::new(runtime, 0, Purpose::Data);
        }
        let refuse =
            |reason| Err(Error::InvalidPointer { address, bytes, device: runtime.name(), reason });
        if address == 0 {
            return refuse("the pointer is null");
        } else if !address.is_multiple_of(align as u64) {
            return refuse("the pointer is not aligned for its elements");
        } else if bytes > isize::MAX as u128 || address.checked_add(bytes as u64).is_none() {
            return refuse("no allocation is that long");
        }
        // Kernels learn a slice's alignment from its offset, so the buffer must be aligned.
        let offset = address as usize % BUFFER_ALIGN;
        let buffer = Buffer(address - offset as u64);
        let region = Region { buffer, offset, bytes: bytes as usize };
        runtime.backend.admit(region)?;
        Ok(Self::of(runtime, region, Owner::Outside { returned: RwLock::new(false) }))
    }

    fn of(runtime: &Arc<Runtime>, region: Region, owner: Owner) -> Self {
        Self { runtime: runtime.clone(), region, owner, health: Arc::default() }
    }

    /// Keeps outside memory from going back to its owner, while a launch is made.
    pub(crate) fn hold(&self) -> Result<Option<RwLockReadGuard<'_, bool>>> {
        let Owner::Outside { returned } = &self.owner else { return Ok(None) };
        match returned.read_recursive() {
            returned if *returned => Err(Error::LoanEnded),
            returned => Ok(Some(returned)),
        }
    }

    /// Waits for the work on outside memory, and refuses any more. A lifetime is not enough for
    /// that: a loan can begin and end inside a closure, after which its launch holds the memory.
    pub(crate) fn hand_back(&self) -> Result<()> {
        let Owner::Outside { returned } = &self.owner else { return Ok(()) };
        let already = std::mem::replace(&mut *returned.write(), true);
        if already { Ok(()) } else { self.runtime.wait() }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        match self.owner {
            Owner::Empty => {}
            Owner::Pool(class) => self.runtime.pool.give(self.region.buffer, class),
            Owner::Cleared => self.runtime.pool.cleared.give(),
            // If the wait fails, the queued work will never run.
            Owner::Outside { .. } => _ = self.hand_back(),
        }
    }
}

/// Some elements of a live buffer, whatever their type.
#[derive(Clone)]
pub struct Span {
    pub(crate) allocation: Arc<Allocation>,
    pub(crate) region: Region,
    pub(crate) len: usize,
    pub(crate) element_size: usize,
    pub(crate) element_align: usize,
    /// The bytes of the whole vector.
    pub(crate) vector_bytes: usize,
}

impl Span {
    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.allocation, &other.allocation)
            && (self.region, self.len) == (other.region, other.len)
    }

    /// The bytes of its last word that lie past the vector's end, if it has any and they are ours.
    pub(crate) fn slack(&self, word: usize) -> Option<Region> {
        let whole = self.allocation.region;
        let offset = whole.offset + self.vector_bytes;
        let end = (self.region.offset + self.region.bytes).next_multiple_of(word);
        let bytes = end.min(whole.offset + whole.bytes).saturating_sub(offset);
        let is_ours = !matches!(self.allocation.owner, Owner::Outside { .. });
        (bytes > 0 && self.len > 0 && is_ours).then_some(Region { offset, bytes, ..whole })
    }
}
