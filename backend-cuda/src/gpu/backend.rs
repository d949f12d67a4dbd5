//! The backend itself.

use std::{fmt, mem::MaybeUninit, ptr, sync::Arc};

use parking_lot::Mutex;
use warpsafe_core::{
    Backend, Error, Result,
    backend::{
        AddressSpace, BUFFER_ALIGN, Buffer, Capabilities, LateFault, Program, Region, StreamId,
        Streams,
    },
    ir::Kernel,
};

use super::{
    driver::{Attribute::*, Context, DriverResult, Event, Failure, Kind, Stream},
    faults::Faults,
    mailboxes::Mailboxes,
    program::CudaProgram,
    staging::Staging,
};
use crate::ptx::Target;

/// An NVIDIA GPU of compute capability 7.0 or later.
///
/// Each value has faults of its own. Unless it is [given one](Self::from_raw) it has its own
/// main stream too, in the device's primary context. A thread's current context is the same after a
/// call as before; a thread that had none is left with this one.
///
/// ```
/// use warpsafe_core::Backend;
/// use warpsafe_cuda::Cuda;
///
/// match Cuda::new() {
///     Ok(cuda) => println!("{}", cuda.capabilities().name),
///     Err(error) => println!("{error}"),
/// }
/// ```
pub struct Cuda(pub(crate) Arc<Gpu>);

/// What a backend shares with its programs.
pub(crate) struct Gpu {
    /// First, because dropping them waits for the work that uses the fields below.
    pub(crate) stream: Stream,
    pub(crate) others: Mutex<Vec<Arc<Stream>>>,
    pub(crate) spare_events: Mutex<Vec<Event>>,
    pub(crate) faults: Faults,
    staging: Staging,
    mailboxes: Mailboxes,
    pub(crate) context: Arc<Context>,
    pub(crate) capabilities: Capabilities,
    pub(crate) target: Target,
    pub(crate) resident_threads: u32,
    pub(crate) launches_cooperatively: bool,
    total_memory: usize,
}

impl Cuda {
    /// Opens the first GPU.
    ///
    /// # Errors
    ///
    /// [`Error::BackendUnavailable`] if there is none, it is too old, or its driver is missing.
    pub fn new() -> Result<Self> {
        Self::with_ordinal(0)
    }

    /// Opens the GPU with this number, counting from 0 among those that the driver shows.
    ///
    /// # Errors
    ///
    /// As for [`new`](Self::new).
    pub fn with_ordinal(ordinal: u32) -> Result<Self> {
        let count = Context::device_count().map_err(unavailable)?;
        if ordinal >= count {
            return Err(unavailable(format!("there is no device {ordinal}, of {count} in all")));
        }
        Self::open(Context::new(ordinal).map_err(unavailable)?, None)
    }

    /// Works on `stream`, or else on a new one.
    pub(crate) fn open(context: Arc<Context>, stream: Option<Stream>) -> Result<Self> {
        let attribute = |which| context.attribute(which).map_err(unavailable);
        let major = attribute(Major)?;
        let minor = attribute(Minor)?;
        let too_old =
            || format!("the GPU has compute capability {major}.{minor}, but 7.0 is needed");
        let target = Target::new(major, minor).ok_or_else(|| unavailable(too_old()))?;
        Ok(Self(Arc::new(Gpu::new(context, stream, target).map_err(unavailable)?)))
    }
}

impl fmt::Debug for Cuda {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Cuda").field(&self.0.capabilities.name).finish()
    }
}

pub(crate) fn unavailable(reason: impl ToString) -> Error {
    Error::BackendUnavailable { backend: "cuda".into(), reason: reason.to_string() }
}

impl Gpu {
    fn new(context: Arc<Context>, stream: Option<Stream>, target: Target) -> DriverResult<Self> {
        let stream = stream.map_or_else(|| Stream::new(&context), Ok)?;
        let multiprocessors = context.attribute(Multiprocessors)?;
        let threads = context.attribute(MultiprocessorThreads)?;
        Ok(Self {
            faults: Faults::new(&context, &stream)?,
            staging: Staging::new(&context)?,
            mailboxes: Mailboxes::new(&context)?,
            capabilities: capabilities(&context, target, multiprocessors)?,
            total_memory: context.total_memory()?,
            resident_threads: multiprocessors * threads,
            launches_cooperatively: context.attribute(CooperativeLaunch)? != 0,
            others: Mutex::default(),
            spare_events: Mutex::default(),
            target,
            stream,
            context,
        })
    }

    /// The error of a call that needed so much memory.
    pub(crate) fn failed(&self, failure: Failure, bytes: u128) -> Error {
        if failure.is_out_of_memory() { self.out_of_memory(bytes) } else { failure.into() }
    }

    fn out_of_memory(&self, bytes: u128) -> Error {
        Error::OutOfMemory { bytes, device: self.capabilities.name.clone() }
    }
}

fn capabilities(
    context: &Context,
    target: Target,
    multiprocessors: u32,
) -> DriverResult<Capabilities> {
    let mut it = target.capabilities(format!("cuda ({})", context.name()?));
    it.processors = multiprocessors;
    it.queues = true;

    // The limits on local memory and on arguments are the same on every GPU.
    let read = |which| context.attribute(which);
    it.limits.block_threads = read(BlockThreads)?;
    it.limits.shared_bytes = read(BlockSharedBytes)?;
    it.limits.block_size = [read(BlockX)?, read(BlockY)?, read(BlockZ)?];
    it.limits.grid_size = [read(GridX)?, read(GridY)?, read(GridZ)?];
    Ok(it)
}

/// A buffer is named by its device address.
pub(super) fn address(region: Region) -> u64 {
    region.buffer.0 + region.offset as u64
}

// SAFETY: The emitter keeps the IR's meaning. The main stream orders this work, and from compute
// capability 7.0 on, every thread of a resident block makes progress.
unsafe impl Backend for Cuda {
    fn capabilities(&self) -> &Capabilities {
        &self.0.capabilities
    }

    fn allocate(&self, bytes: usize) -> Result<Buffer> {
        // The driver may call an absurd size invalid, rather than too large.
        if bytes > self.0.total_memory {
            return Err(self.0.out_of_memory(bytes as u128));
        }
        let address = self.0.context.allocate(Kind::Device, bytes);
        address.map(Buffer).map_err(|failure| self.0.failed(failure, bytes as u128))
    }

    fn allocate_mailbox(&self) -> Result<Buffer> {
        self.0.mailboxes.take().map_or_else(|| self.allocate(BUFFER_ALIGN), |it| Ok(Buffer(it)))
    }

    unsafe fn free(&self, buffer: Buffer, _bytes: usize) {
        // If this fails, the queued work will never run.
        _ = self.0.synchronize();
        if self.0.mailboxes.holds(buffer.0) {
            return self.0.mailboxes.give(buffer.0);
        }
        // SAFETY: earlier work is done, and the caller promises that there is no later work.
        unsafe { self.0.context.free(Kind::Device, buffer.0) };
    }

    fn address_space(&self) -> Option<AddressSpace> {
        Some(AddressSpace::Cuda)
    }

    fn admit(&self, region: Region) -> Result<()> {
        let (first, bytes) = (address(region), region.bytes as u128);
        for byte in [first, first.wrapping_add((bytes as u64).saturating_sub(1))] {
            if !self.0.context.reaches(byte)? {
                let device = self.0.capabilities.name.clone();
                let reason = "they are not all memory that its context's kernels can address";
                return Err(Error::InvalidPointer { address: first, bytes, device, reason });
            }
        }
        Ok(self.0.stream.follow_default_stream()?)
    }

    unsafe fn upload(&self, to: Region, from: &[u8]) -> Result<()> {
        // SAFETY: the region is live, and `free` waits for the stream.
        Ok(unsafe { self.0.staging.upload(&self.0.stream, address(to), from) }?)
    }

    unsafe fn download(&self, from: Region, to: &mut [MaybeUninit<u8>]) -> Result<()> {
        if to.is_empty() {
            return Ok(self.0.stream.synchronize()?);
        }
        if self.0.mailboxes.holds(address(from)) {
            let from = ptr::with_exposed_provenance::<u8>(address(from) as usize);
            self.0.stream.synchronize()?;
            // SAFETY: the region is live and as long as `to`, and what wrote it has run.
            unsafe { from.copy_to_nonoverlapping(to.as_mut_ptr().cast(), to.len()) };
            return Ok(());
        }
        // SAFETY: the region is live.
        Ok(unsafe { self.0.staging.download(&self.0.stream, address(from), to) }?)
    }

    unsafe fn copy(&self, from: Region, to: Region) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.copy_on(StreamId::MAIN, from, to) }
    }

    unsafe fn fill(&self, to: Region, byte: u8) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.fill_on(StreamId::MAIN, to, byte) }
    }

    fn compile(&self, kernel: Arc<Kernel>) -> Result<Box<dyn Program>> {
        Ok(Box::new(CudaProgram::compile(&self.0, kernel)?))
    }

    fn take_faults(&self) -> Result<Vec<LateFault>> {
        Ok(self.0.faults.collect(&self.0)?)
    }

    fn streams(&self) -> Option<&(dyn Streams + 'static)> {
        Some(self)
    }
}
