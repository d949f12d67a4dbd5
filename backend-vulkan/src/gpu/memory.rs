//! A buffer with its memory.

use std::{ptr, sync::Arc};

use ash::vk;
pub(super) use gpu_allocator::MemoryLocation::{self, GpuOnly as DEVICE, GpuToCpu as HOST};
use gpu_allocator::{
    AllocationError,
    vulkan::{Allocation, AllocationCreateDesc, AllocationScheme},
};
use warpsafe_core::{Error, Result, backend::BUFFER_ALIGN};

use super::context::{Context, failed};

/// Whoever drops it sees to it that no queued work uses it.
pub(super) struct Memory {
    pub(super) buffer: vk::Buffer,
    /// Where kernels find it.
    pub(super) address: u64,
    allocation: Allocation,
    is_on_host: bool,
    context: Arc<Context>,
}

impl Memory {
    pub(super) fn new(
        context: &Arc<Context>,
        location: MemoryLocation,
        bytes: usize,
    ) -> Result<Self> {
        use vk::BufferUsageFlags as Usage;
        let (device, name) = (&context.device, &context.adapter.target.name);
        let full = || Error::OutOfMemory { bytes: bytes as u128, device: name.clone() };
        let largest = context.adapter.largest_buffer;
        if bytes as u64 > largest {
            let device = format!("{name}, whose largest buffer has {largest}");
            return Err(Error::OutOfMemory { bytes: bytes as u128, device });
        }
        let usage = Usage::SHADER_DEVICE_ADDRESS
            | Usage::STORAGE_BUFFER
            | Usage::TRANSFER_SRC
            | Usage::TRANSFER_DST;
        let info = vk::BufferCreateInfo::default().size(bytes.max(1) as u64).usage(usage);
        // SAFETY: the size is within the limit.
        let buffer = unsafe { device.create_buffer(&info, None) }.map_err(|_| full())?;
        let (allocation, is_on_host) = (Allocation::default(), location == HOST);
        let mut memory =
            Self { buffer, address: 0, allocation, is_on_host, context: context.clone() };

        // SAFETY: the buffer is live.
        let mut requirements = unsafe { device.get_buffer_memory_requirements(buffer) };
        requirements.alignment = requirements.alignment.max(BUFFER_ALIGN as u64);
        let allocation_scheme = AllocationScheme::GpuAllocatorManaged;
        let request = AllocationCreateDesc {
            name: "",
            requirements,
            location,
            linear: true,
            allocation_scheme,
        };
        memory.allocation =
            context.allocator.lock().allocate(&request).map_err(|error| match error {
                AllocationError::OutOfMemory => full(),
                _ => Error::Driver { call: "vkAllocateMemory", message: error.to_string() },
            })?;
        // SAFETY: the memory meets the buffer's requirements, and was allocated to have an address.
        memory.address = unsafe {
            let bound = device.bind_buffer_memory(
                buffer,
                memory.allocation.memory(),
                memory.allocation.offset(),
            );
            bound.map_err(failed("vkBindBufferMemory"))?;
            device.get_buffer_device_address(&vk::BufferDeviceAddressInfo::default().buffer(buffer))
        };
        Ok(memory)
    }

    /// Host memory that holds these bytes.
    pub(super) fn holding(context: &Arc<Context>, bytes: &[u8]) -> Result<Self> {
        let memory = Self::new(context, HOST, bytes.len())?;
        // SAFETY: it is new, mapped and this long.
        unsafe { memory.start().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        Ok(memory)
    }

    /// Where the host finds it, or null if it is the device's.
    pub(super) fn start(&self) -> *mut u8 {
        let start = self.allocation.mapped_ptr().filter(|_| self.is_on_host);
        start.map_or(ptr::null_mut(), |start| start.as_ptr().cast())
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: no work uses it.
        unsafe { self.context.device.destroy_buffer(self.buffer, None) };
        _ = self.context.allocator.lock().free(std::mem::take(&mut self.allocation));
    }
}
