//! The backend itself.

use std::{
    fmt,
    mem::MaybeUninit,
    sync::{Arc, OnceLock},
};

use ash::vk::{self, PhysicalDeviceType};
use parking_lot::RwLock;
use rustc_hash::FxHashMap;
use warpsafe_core::{
    Backend, Error, Result,
    backend::{BUFFER_ALIGN, Buffer, Capabilities, LateFault, Program, Region, Streams},
    ir::Kernel,
};

use super::{
    adapter::{self, Adapter, unavailable},
    context::Context,
    faults::Faults,
    memory::{DEVICE, HOST, Memory, MemoryLocation},
    program::VulkanProgram,
    queue::Queue,
    transfer::Place,
};
use crate::spirv::Target;

/// A device with a driver for Vulkan 1.3. Each value has its own queue, memory and faults.
///
/// ```
/// use warpsafe_core::Backend;
/// use warpsafe_vulkan::Vulkan;
///
/// match Vulkan::new() {
///     Ok(vulkan) => println!("{}", vulkan.capabilities().name),
///     Err(error) => println!("{error}"),
/// }
/// ```
pub struct Vulkan(pub(super) Arc<Gpu>);

/// What a backend shares with its programs.
pub(super) struct Gpu {
    /// First, because dropping it waits for the work that uses the fields below.
    pub(super) queue: Queue,
    pub(super) faults: Faults,
    buffers: RwLock<FxHashMap<Buffer, Arc<Memory>>>,
    pub(super) capabilities: Capabilities,
    /// Whether its multiply-add of `f32` and of `f64` is fused, once a kernel has needed to know.
    pub(super) fuses: [OnceLock<bool>; 2],
    pub(super) streams: std::sync::atomic::AtomicUsize,
    pub(super) context: Arc<Context>,
}

impl Vulkan {
    /// Opens the first device that has what the backend needs: a discrete GPU, another GPU, or else a
    /// driver in software.
    ///
    /// # Errors
    ///
    /// [`Error::BackendUnavailable`], which says what is missing: the loader, a driver or a feature.
    pub fn new() -> Result<Self> {
        Self::first(adapter::all()?, |_| ())
    }

    /// Like [`new`](Self::new), but it takes no driver in software, which is slower than the CPU backend.
    ///
    /// # Errors
    ///
    /// As for [`new`](Self::new).
    pub fn in_hardware() -> Result<Self> {
        Self::in_turn(0)
    }

    /// The same for the process with this number on its node. They take the best kind of GPU in turn.
    #[doc(hidden)]
    pub fn in_turn(number: usize) -> Result<Self> {
        let mut gpus = adapter::all()?;
        gpus.retain(|it| it.1 != PhysicalDeviceType::CPU);
        let best = gpus.iter().take_while(|it| it.1 == gpus[0].1).count();
        gpus[..best].rotate_left(number % best.max(1));
        Self::first(gpus, |_| ())
    }

    /// Opens the device with this number, counting from 0 in the order that [`new`](Self::new) tries.
    ///
    /// # Errors
    ///
    /// As for [`new`](Self::new).
    pub fn with_ordinal(ordinal: u32) -> Result<Self> {
        let all = adapter::all()?;
        let absent =
            || unavailable(format!("there is no device {ordinal}, of {} in all", all.len()));
        Self::open(all.get(ordinal as usize).ok_or_else(absent)?.0, |_| ())
    }

    /// The number of devices, usable or not. Without a loader or a driver it is 0.
    pub fn count() -> u32 {
        adapter::all().map_or(0, |all| all.len() as u32)
    }

    /// Whether its driver runs kernels on the CPU.
    pub fn is_software(&self) -> bool {
        self.0.context.adapter.is_software
    }

    /// For tests: like [`new`](Self::new), as a device that can do less.
    ///
    /// # Safety
    ///
    /// The device has all that the changed target says.
    #[doc(hidden)]
    pub unsafe fn posing(change: impl Fn(&mut Target)) -> Result<Self> {
        Self::first(adapter::all()?, change)
    }

    fn first(
        all: Vec<(vk::PhysicalDevice, PhysicalDeviceType)>,
        change: impl Fn(&mut Target),
    ) -> Result<Self> {
        let mut tries = all.into_iter().map(|(physical, _)| Self::open(physical, &change));
        let first = tries.next().unwrap_or_else(|| Err(unavailable("there is no GPU")));
        first.or_else(|error| tries.find_map(Result::ok).ok_or(error))
    }

    fn open(physical: vk::PhysicalDevice, change: impl Fn(&mut Target)) -> Result<Self> {
        let mut adapter = Adapter::new(physical)?;
        change(&mut adapter.target);
        let mut capabilities = adapter.target.capabilities();
        (capabilities.limits, capabilities.processors) = (adapter.limits, adapter.processors);
        capabilities.queues = true;
        let context = Context::new(adapter)?;
        let (queue, faults) = (Queue::new(&context)?, Faults::new(&context)?);
        let (buffers, fuses, streams) = Default::default();
        let gpu = Gpu { queue, faults, buffers, capabilities, fuses, streams, context };
        gpu.faults.clear(&gpu)?;
        Ok(Self(Arc::new(gpu)))
    }
}

impl fmt::Debug for Vulkan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Vulkan").field(&self.0.capabilities.name).finish()
    }
}

impl Gpu {
    /// The host's memory is named by its address there, and the device's by an odd number.
    pub(super) fn allocate(&self, location: MemoryLocation, bytes: usize) -> Result<Buffer> {
        let memory = Arc::new(Memory::new(&self.context, location, bytes)?);
        let name = if location == HOST {
            memory.start().expose_provenance() as u64
        } else {
            memory.address + 1
        };
        self.buffers.write().insert(Buffer(name), memory);
        Ok(Buffer(name))
    }

    pub(super) fn free(&self, buffer: Buffer) {
        // If this fails, the queued work will never run.
        _ = self.queue.finish();
        self.buffers.write().remove(&buffer);
    }

    /// Where kernels find these regions.
    pub(super) fn addresses(&self, regions: &[Region]) -> Vec<u64> {
        let buffers = self.buffers.read();
        let start = |region: &Region| buffers.get(&region.buffer).map_or(0, |it| it.address);
        regions.iter().map(|region| start(region) + region.offset as u64).collect()
    }

    /// Works on a region, unless it is empty.
    pub(super) fn at(
        &self,
        region: Region,
        work: impl FnOnce(Place<'_>) -> Result<()>,
    ) -> Result<()> {
        let memory = self.buffers.read().get(&region.buffer).cloned();
        match memory {
            _ if region.bytes == 0 => Ok(()),
            Some(memory) => work((&memory, region.offset)),
            None => Err(Error::InvalidPointer {
                address: region.buffer.0,
                bytes: region.bytes as u128,
                device: self.capabilities.name.clone(),
                reason: "it did not allocate them",
            }),
        }
    }
}

// SAFETY: the emitter keeps the IR's meaning, and the one queue orders all work. Blocks are said to
// starve unless their hardware is known to let each go on.
unsafe impl Backend for Vulkan {
    fn capabilities(&self) -> &Capabilities {
        &self.0.capabilities
    }

    fn allocate(&self, bytes: usize) -> Result<Buffer> {
        self.0.allocate(DEVICE, bytes)
    }

    fn allocate_mailbox(&self) -> Result<Buffer> {
        self.0.allocate(HOST, BUFFER_ALIGN)
    }

    unsafe fn free(&self, buffer: Buffer, _bytes: usize) {
        self.0.free(buffer);
    }

    unsafe fn upload(&self, to: Region, from: &[u8]) -> Result<()> {
        self.0.at(to, |to| self.0.upload(to, from))
    }

    unsafe fn download(&self, from: Region, to: &mut [MaybeUninit<u8>]) -> Result<()> {
        if to.is_empty() {
            return self.0.queue.finish();
        }
        self.0.at(from, |from| self.0.download(from, to))
    }

    unsafe fn copy(&self, from: Region, to: Region) -> Result<()> {
        let gpu = &self.0;
        gpu.at(from, |source| {
            gpu.at(to, |target| gpu.copy(source, target, to.bytes, None).map(drop))
        })
    }

    unsafe fn fill(&self, to: Region, byte: u8) -> Result<()> {
        self.0.at(to, |place| self.0.fill(place, to.bytes, byte))
    }

    fn compile(&self, kernel: Arc<Kernel>) -> Result<Box<dyn Program>> {
        Ok(Box::new(VulkanProgram::compile(&self.0, kernel)?))
    }

    fn take_faults(&self) -> Result<Vec<LateFault>> {
        self.0.faults.collect(&self.0)
    }

    fn streams(&self) -> Option<&(dyn Streams + 'static)> {
        Some(self)
    }
}
