//! An open device, which outlives all that is made from it.

use std::{mem::ManuallyDrop, sync::Arc};

use ash::vk;
use gpu_allocator::{
    AllocationSizes,
    vulkan::{Allocator, AllocatorCreateDesc},
};
use parking_lot::Mutex;
use warpsafe_core::{Error, Result};

use super::adapter::{Adapter, instance, unavailable};

/// Smaller buffers are cut from blocks of this size, since a driver may allow only 4096 allocations.
const BLOCK_BYTES: u64 = 32 << 20;

/// Vulkan lets threads open and close devices at once, but its loader and NVIDIA's driver do not all survive it.
fn one_at_a_time<R>(call: impl FnOnce() -> R) -> R {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock();
    call()
}

/// Makes the error of a call.
pub(super) fn failed(call: &'static str) -> impl Fn(vk::Result) -> Error {
    move |result| match result {
        vk::Result::ERROR_DEVICE_LOST => Error::DeviceLost {
            kernel: String::new(),
            message: format!(
                "{call} found it lost, perhaps since a launch ran too long; open it again"
            ),
        },
        _ => Error::Driver { call, message: format!("{result:?}") },
    }
}

pub(super) struct Context {
    pub(super) adapter: Adapter,
    pub(super) device: ash::Device,
    pub(super) allocator: ManuallyDrop<Mutex<Allocator>>,
    /// That of every pipeline: only push constants.
    pub(super) layout: vk::PipelineLayout,
}

impl Context {
    pub(super) fn new(adapter: Adapter) -> Result<Arc<Self>> {
        let (instance, target) = (instance()?, &adapter.target);
        let f10 = vk::PhysicalDeviceFeatures::default()
            .shader_int16(true)
            .shader_int64(true)
            .shader_float64(target.double.is_some());
        let mut f11 =
            vk::PhysicalDeviceVulkan11Features::default().storage_buffer16_bit_access(true);
        let mut f12 = vk::PhysicalDeviceVulkan12Features::default()
            .shader_int8(true)
            .storage_buffer8_bit_access(true)
            .shader_buffer_int64_atomics(target.wide_atomics[0])
            .shader_shared_int64_atomics(target.wide_atomics[1])
            .buffer_device_address(true)
            .timeline_semaphore(true)
            .vulkan_memory_model(true);
        let mut f13 = vk::PhysicalDeviceVulkan13Features::default()
            .subgroup_size_control(true)
            .compute_full_subgroups(true);
        let mut reconvergence = vk::PhysicalDeviceShaderMaximalReconvergenceFeaturesKHR::default()
            .shader_maximal_reconvergence(true);
        let queues = [vk::DeviceQueueCreateInfo::default()
            .queue_family_index(adapter.family)
            .queue_priorities(&[1.0])];
        let extensions = Vec::from_iter(adapter.extensions.iter().map(|name| name.as_ptr()));
        let mut clock =
            vk::PhysicalDeviceShaderClockFeaturesKHR::default().shader_subgroup_clock(true);
        let mut info = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queues)
            .enabled_extension_names(&extensions)
            .enabled_features(&f10)
            .push_next(&mut f11)
            .push_next(&mut f12)
            .push_next(&mut f13)
            .push_next(&mut reconvergence);
        if target.has_clock {
            info = info.push_next(&mut clock);
        }
        // SAFETY: the adapter has all of this.
        let device =
            one_at_a_time(|| unsafe { instance.create_device(adapter.physical, &info, None) });
        let device = device.map_err(unavailable)?;

        let allocator = Allocator::new(&AllocatorCreateDesc {
            instance: instance.clone(),
            device: device.clone(),
            physical_device: adapter.physical,
            debug_settings: Default::default(),
            buffer_device_address: true,
            allocation_sizes: AllocationSizes::new(BLOCK_BYTES, BLOCK_BYTES),
        });
        let pushed = [vk::PushConstantRange::default()
            .stage_flags(vk::ShaderStageFlags::COMPUTE)
            .size(4 * target.pushed_words)];
        // It fails only for a null device.
        let allocator = ManuallyDrop::new(Mutex::new(allocator.map_err(unavailable)?));
        let mut context = Self { adapter, device, allocator, layout: vk::PipelineLayout::null() };
        let info = vk::PipelineLayoutCreateInfo::default().push_constant_ranges(&pushed);
        // SAFETY: the range is within the device's limit.
        context.layout =
            unsafe { context.device.create_pipeline_layout(&info, None) }.map_err(unavailable)?;
        Ok(Arc::new(context))
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: whatever was made from the device held this context, and is gone.
        unsafe {
            ManuallyDrop::drop(&mut self.allocator);
            self.device.destroy_pipeline_layout(self.layout, None);
            one_at_a_time(|| self.device.destroy_device(None));
        }
    }
}

#[test]
fn a_lost_device_has_its_own_error() {
    let [lost, other] =
        [vk::Result::ERROR_DEVICE_LOST, vk::Result::ERROR_UNKNOWN].map(failed("vkQueueSubmit"));
    assert!(
        matches!(lost, Error::DeviceLost { .. }) && !lost.to_string().contains("CUDA"),
        "{lost}"
    );
    assert!(matches!(other, Error::Driver { call: "vkQueueSubmit", .. }), "{other}");
}
