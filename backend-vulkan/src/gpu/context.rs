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

/// The devices that nothing uses, with what they were opened for. NVIDIA's driver seems to hang in closing one
/// while other threads work, so its own are kept for the next context, unless they are lost.
///
/// The lock is also held to open or close a device. Vulkan lets threads do that at once, but its loader does
/// not always survive it.
static IDLE: Mutex<Vec<(Features, ash::Device)>> = Mutex::new(Vec::new());

/// A physical device, and which of the optional features are on.
type Features = (vk::PhysicalDevice, [bool; 4]);

fn features(Adapter { physical, target, .. }: &Adapter) -> Features {
    let [in_buffers, in_shared] = target.wide_atomics;
    (*physical, [target.double.is_some(), in_buffers, in_shared, target.has_clock])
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
        let mut idle = IDLE.lock();
        let device = match idle.iter().position(|it| target.is_nvidia && it.0 == features(&adapter))
        {
            Some(kept) => idle.swap_remove(kept).1,
            // SAFETY: the adapter has all of this.
            None => unsafe { instance.create_device(adapter.physical, &info, None) }
                .map_err(unavailable)?,
        };
        drop(idle);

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
            let is_kept = self.adapter.target.is_nvidia && self.device.device_wait_idle().is_ok();
            let mut idle = IDLE.lock();
            if is_kept {
                idle.push((features(&self.adapter), self.device.clone()));
            } else {
                self.device.destroy_device(None);
            }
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

#[test]
fn a_device_of_nvidia_is_kept_for_one_context_with_its_features() {
    let open = |has_doubles: bool| {
        let mut adapter =
            super::adapter::all().ok()?.iter().find_map(|it| Adapter::new(it.0).ok())?;
        adapter.target.is_nvidia = true;
        adapter.target.double = Some(adapter.target.double?).filter(|_| has_doubles);
        Some(Context::new(adapter).unwrap())
    };
    let Some(first) = open(true).map(|it| it.device.handle()) else {
        assert_ne!(
            std::env::var("WARPSAFE_BACKEND").as_deref(),
            Ok("vulkan"),
            "no device has `f64`"
        );
        // The harness would hide `eprintln!`.
        _ = std::io::Write::write_all(
            &mut std::io::stderr(),
            b"NOT RUN: it needs Vulkan with `f64`\n",
        );
        return;
    };
    assert_eq!(IDLE.lock().len(), 1);
    let contexts = [false, true, true].map(|has_doubles| open(has_doubles).unwrap());
    assert_eq!(contexts.each_ref().map(|it| it.device.handle() == first), [false, true, false]);
    assert!(IDLE.lock().is_empty());
}
