//! The memory of a vector, and whether its contents can be trusted.

use std::{
    alloc::{self, Layout},
    ops::Deref,
    sync::{
        Arc,
        atomic::{
            AtomicBool,
            Ordering::{Relaxed, Release},
        },
    },
};

use parking_lot::{Mutex, RwLock, RwLockReadGuard};

use super::{Purpose, Runtime, on_host, order::Uses, pool::Class};
use crate::{
    Error, Report, Result,
    backend::{BUFFER_ALIGN, Buffer, Region, StreamId, host},
};

pub(crate) struct Allocation {
    pub(crate) runtime: Arc<Runtime>,
    /// All that the vector may use.
    pub(crate) region: Region,
    origin: Origin,
    /// Apart from the allocation, so that the ledger does not keep memory from the pool.
    pub(super) health: Arc<Mutex<Health>>,
    pub(super) uses: Uses,
    /// Whether a vector has it, and whether a recording ever had.
    pub(super) is_owned: AtomicBool,
    pub(super) is_recorded: AtomicBool,
    /// Stands in for the borrow of its vector, once only recordings have it.
    pub(super) claim: RwLock<bool>,
}

enum Origin {
    Empty,
    Pool(Class),
    /// A part of the pool's buffer of zeros.
    Cleared,
    /// A part of a recording's, which was allocated on this stream.
    Part(StreamId, #[expect(dead_code, reason = "it keeps the memory")] Arc<Allocation>),
    Outside {
        returned: RwLock<bool>,
    },
    /// The host's memory. It is ordinary if the backend has no streams.
    Pinned(Layout),
}

#[derive(Clone, Default)]
pub(super) struct Health {
    /// The slots of the queued launches whose faults would spoil the contents.
    pub(super) pending: u64,
    /// The fault that did.
    pub(super) mark: Option<Report>,
    /// Whether the contents should come from a replay that has not run to its end.
    pub(super) awaits_replay: bool,
}

impl Health {
    pub(super) fn is_sure(&self) -> bool {
        self.pending == 0 && self.mark.is_none() && !self.awaits_replay
    }

    pub(super) fn check(&self) -> Result<()> {
        match &self.mark {
            Some(report) => Err(Error::Kernel(report.clone().returned())),
            None if self.awaits_replay => Err(Error::NotReplayed),
            None => Ok(()),
        }
    }

    /// Takes on the doubts about something that the contents were made from.
    pub(super) fn inherit(&mut self, source: &Self) {
        self.pending |= source.pending;
        self.awaits_replay |= source.awaits_replay;
        if self.mark.is_none() && source.mark.is_some() {
            self.mark.clone_from(&source.mark);
        }
    }
}

impl Allocation {
    pub(crate) fn new(runtime: &Arc<Runtime>, bytes: u128, purpose: Purpose) -> Result<Arc<Self>> {
        let out_of_memory = || Error::OutOfMemory { bytes, device: runtime.name() };
        let class = match isize::try_from(bytes).map_err(|_| out_of_memory())? {
            0 => {
                return Ok(Self::of(
                    runtime,
                    Region { buffer: Buffer(0), offset: 0, bytes: 0 },
                    Origin::Empty,
                ));
            }
            bytes => Class::new(bytes as usize, purpose, runtime.stream()),
        };
        let recorded = runtime.with_recorder(|recorder| recorder.allocate(runtime, class));
        match recorded.unwrap_or_else(|| Self::pooled(runtime, class)) {
            Err(Error::OutOfMemory { .. }) => Err(out_of_memory()),
            result => result,
        }
    }

    pub(super) fn pooled(runtime: &Arc<Runtime>, class: Class) -> Result<Arc<Self>> {
        let buffer = runtime.pool.take(&*runtime.backend, class)?;
        Ok(Self::of(
            runtime,
            Region { buffer, offset: 0, bytes: class.capacity },
            Origin::Pool(class),
        ))
    }

    /// A few bytes that are zero already, if there are such.
    pub(crate) fn cleared(runtime: &Arc<Runtime>, bytes: usize) -> Option<Arc<Self>> {
        runtime.with_recorder(|recorder| recorder.cleared(runtime, bytes)).unwrap_or_else(|| {
            let is_main = runtime.stream() == StreamId::MAIN;
            let region = is_main.then(|| runtime.pool.take_cleared(&*runtime.backend, bytes))??;
            Some(Self::of(runtime, region, Origin::Cleared))
        })
    }

    pub(super) fn part(whole: &Arc<Self>, offset: usize, bytes: usize) -> Arc<Self> {
        let origin = Origin::Part(whole.origin.stream(), whole.clone());
        Self::of(&whole.runtime, Region { offset, bytes, ..whole.region }, origin)
    }

    /// Zeros in the host's memory, for copies that do not block.
    pub(crate) fn pinned(runtime: &Arc<Runtime>, bytes: u128, align: usize) -> Result<Arc<Self>> {
        let out_of_memory = || Error::OutOfMemory { bytes, device: "the host".into() };
        let size = usize::try_from(bytes).ok().filter(|&size| size <= host::usable_bytes());
        let layout = match size.ok_or_else(out_of_memory)? {
            0 => return Self::new(runtime, 0, Purpose::Data),
            size => Layout::from_size_align(size, align).map_err(|_| out_of_memory())?,
        };
        let buffer = match runtime.backend.streams() {
            Some(_) if align > BUFFER_ALIGN => {
                let (name, value) = ("the alignment of a pinned element", align.to_string());
                return Err(Error::InvalidOption { name, value, expected: "at most 256" });
            }
            Some(streams) => {
                runtime.order.start_counting();
                streams.allocate_pinned(layout.size())?
            }
            // SAFETY: the size is not zero.
            None => match unsafe { alloc::alloc(layout) }.expose_provenance() {
                0 => return Err(out_of_memory()),
                address => Buffer(address as u64),
            },
        };
        let region = Region { buffer, offset: 0, bytes: layout.size() };
        // SAFETY: it is new, and this long.
        unsafe { on_host(region).write_bytes(0, region.bytes) };
        Ok(Self::of(runtime, region, Origin::Pinned(layout)))
    }

    /// Memory that someone else allocated, at an address that should be a multiple of `align`.
    pub(crate) fn outside(
        runtime: &Arc<Runtime>,
        address: u64,
        bytes: u128,
        align: usize,
    ) -> Result<Arc<Self>> {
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
        Ok(Self::of(runtime, region, Origin::Outside { returned: RwLock::new(false) }))
    }

    fn of(runtime: &Arc<Runtime>, region: Region, origin: Origin) -> Arc<Self> {
        let uses = match origin {
            Origin::Empty | Origin::Pinned(_) => Uses::default(),
            _ => runtime.inherited_uses(origin.stream()),
        };
        let (health, is_owned, is_recorded, claim) = Default::default();
        let runtime = runtime.clone();
        Arc::new(Self { runtime, region, origin, health, uses, is_owned, is_recorded, claim })
    }

    pub(crate) fn is_sure(&self) -> bool {
        self.health.lock().is_sure()
    }

    pub(super) fn is_pinned(&self) -> bool {
        matches!(self.origin, Origin::Pinned(_))
    }

    pub(super) fn is_outside(&self) -> bool {
        matches!(self.origin, Origin::Outside { .. })
    }

    /// Keeps outside memory from going back to its owner, while a launch is made.
    pub(super) fn hold(&self) -> Result<Option<RwLockReadGuard<'_, bool>>> {
        let Origin::Outside { returned } = &self.origin else { return Ok(None) };
        match returned.read_recursive() {
            returned if *returned => Err(Error::LoanEnded),
            returned => Ok(Some(returned)),
        }
    }

    /// Waits for the work on outside memory, and refuses any more. A lifetime is not enough for
    /// that: a loan can begin and end inside a closure, after which its launch holds the memory.
    pub(crate) fn hand_back(&self) -> Result<()> {
        let Origin::Outside { returned } = &self.origin else { return Ok(()) };
        let already = std::mem::replace(&mut *returned.write(), true);
        if already { Ok(()) } else { self.runtime.wait() }
    }
}

impl Origin {
    /// The stream in whose order the memory goes from one allocation to the next.
    fn stream(&self) -> StreamId {
        match *self {
            Self::Pool(Class { stream, .. }) | Self::Part(stream, _) => stream,
            _ => StreamId::MAIN,
        }
    }
}

/// If a wait fails, the queued work will never run.
impl Drop for Allocation {
    fn drop(&mut self) {
        let Self { runtime, region, origin, uses, .. } = &*self;
        if let (Origin::Pool(_) | Origin::Cleared | Origin::Part(..), Some(streams)) =
            (origin, runtime.counted_streams())
        {
            _ = runtime.order.before(streams, origin.stream().0, [uses.whole(true)].into_iter());
        }
        match *origin {
            Origin::Empty | Origin::Part(..) => {}
            Origin::Pool(class) => runtime.pool.give(region.buffer, class),
            Origin::Cleared => runtime.pool.cleared.give(),
            Origin::Outside { .. } => _ = self.hand_back(),
            Origin::Pinned(layout) => {
                _ = runtime.wait_for(uses.whole(true).conflicts());
                // SAFETY: `pinned` allocated it in this way, and its copies have run.
                unsafe {
                    match runtime.backend.streams() {
                        Some(streams) => streams.free_pinned(region.buffer, region.bytes),
                        None => alloc::dealloc(on_host(*region), layout),
                    }
                }
            }
        }
    }
}

/// A vector's hold on its allocation, which recordings may outlast.
pub(crate) struct Owned(Arc<Allocation>);

impl Owned {
    pub(crate) fn new(allocation: Arc<Allocation>) -> Self {
        allocation.is_owned.store(true, Relaxed);
        Self(allocation)
    }
}

impl Deref for Owned {
    type Target = Arc<Allocation>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // No recording can keep memory that someone else frees.
        if self.is_recorded.load(Relaxed) {
            _ = self.hand_back();
        }
        self.is_owned.store(false, Release);
    }
}
