//! The devices that the loader shows, and what each can do.

use std::{ffi::CStr, sync::LazyLock};

use ash::{Entry, Instance, khr, nv, vk};
use warpsafe_core::{Error, Result, backend::Limits, ir::WARP_SIZE};

use crate::spirv::{Floats, Target};

/// Vulkan has no limit on a thread's local arrays, but NVIDIA's driver compiles no kernel in which
/// they and the spilled registers come near 16 KiB.
const LOCAL_BYTES: u32 = 12 << 10;
/// More push constants would only take longer to set.
const MOST_PUSHED_BYTES: u32 = 256;
/// Mesa's software driver compiles each access for each lane, so its time goes by a thread's elements.
const LAVAPIPE_HELD_BYTES: usize = 16;
/// Vulkan does not tell how many multiprocessors a device has. This guides only the size of tiles.
const USUAL_PROCESSORS: u32 = 16;

pub(super) fn unavailable(reason: impl ToString) -> Error {
    Error::BackendUnavailable { backend: "vulkan".into(), reason: reason.to_string() }
}

/// It lasts as long as the process, since drivers do not all survive being unloaded.
pub(super) fn instance() -> Result<&'static Instance> {
    static LOADED: LazyLock<Result<(Entry, Instance)>> = LazyLock::new(|| {
        // SAFETY: this is the system's Vulkan loader, which is never unloaded.
        let entry = unsafe { Entry::load() }
            .map_err(|error| unavailable(format!("its loader is missing ({error})")))?;
        let offered = |name| {
            // SAFETY: no layer is named.
            has(
                &unsafe { entry.enumerate_instance_extension_properties(None) }.unwrap_or_default(),
                name,
            )
        };
        let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3);
        let mut info = vk::InstanceCreateInfo::default().application_info(&application);
        let portability = [khr::portability_enumeration::NAME.as_ptr()];
        if offered(khr::portability_enumeration::NAME) {
            info = info.enabled_extension_names(&portability);
            info.flags = vk::InstanceCreateFlags::ENUMERATE_PORTABILITY_KHR;
        }
        // SAFETY: the description is valid.
        let instance = unsafe { entry.create_instance(&info, None) };
        Ok((
            entry,
            instance.map_err(|error| unavailable(format!("no driver answers ({error:?})")))?,
        ))
    });
    LOADED.as_ref().map(|loaded| &loaded.1).map_err(Error::clone)
}

fn has(extensions: &[vk::ExtensionProperties], name: &CStr) -> bool {
    extensions.iter().any(|it| it.extension_name_as_c_str() == Ok(name))
}

/// Every device with its kind: discrete GPUs first, and drivers in software last.
pub(super) fn all() -> Result<Vec<(vk::PhysicalDevice, vk::PhysicalDeviceType)>> {
    use vk::PhysicalDeviceType as Kind;
    let instance = instance()?;
    // SAFETY: the instance is live, and the devices are its own.
    let mut all = unsafe {
        let devices = instance.enumerate_physical_devices().map_err(unavailable)?.into_iter();
        Vec::from_iter(
            devices.map(|it| (it, instance.get_physical_device_properties(it).device_type)),
        )
    };
    all.sort_by_key(|it| (it.1 == Kind::CPU, it.1 != Kind::DISCRETE_GPU));
    Ok(all)
}

/// A device that has what every kernel needs.
pub(super) struct Adapter {
    pub(super) physical: vk::PhysicalDevice,
    pub(super) family: u32,
    pub(super) extensions: Vec<&'static CStr>,
    pub(super) target: Target,
    pub(super) limits: Limits,
    pub(super) processors: u32,
    pub(super) is_software: bool,
    /// Whether a pipeline has to ask for its size of subgroups.
    pub(super) chooses_subgroup: bool,
    /// The blocks of one dispatch along x.
    pub(super) most_blocks: u32,
    pub(super) largest_buffer: u64,
}

impl Adapter {
    pub(super) fn new(physical: vk::PhysicalDevice) -> Result<Self> {
        let instance = instance()?;
        // SAFETY: the device is the instance's.
        let (basics, offered, families) = unsafe {
            (
                instance.get_physical_device_properties(physical),
                instance.enumerate_device_extension_properties(physical).map_err(unavailable)?,
                instance.get_physical_device_queue_family_properties(physical),
            )
        };
        let name = basics.device_name_as_c_str().unwrap_or_default().to_string_lossy();
        let lacks = |what: &str| unavailable(format!("{name} lacks {what}"));
        if basics.api_version < vk::API_VERSION_1_3 {
            return Err(lacks("Vulkan 1.3"));
        }

        let (mut p11, mut p12, mut p13, mut nvidia) = Default::default();
        let mut properties = vk::PhysicalDeviceProperties2::default()
            .push_next::<vk::PhysicalDeviceVulkan11Properties<'_>>(&mut p11)
            .push_next::<vk::PhysicalDeviceVulkan12Properties<'_>>(&mut p12)
            .push_next::<vk::PhysicalDeviceVulkan13Properties<'_>>(&mut p13);
        if has(&offered, nv::shader_sm_builtins::NAME) {
            properties = properties
                .push_next::<vk::PhysicalDeviceShaderSMBuiltinsPropertiesNV<'_>>(&mut nvidia);
        }
        let (mut f11, mut f12, mut clock) = Default::default();
        let mut features = vk::PhysicalDeviceFeatures2::default()
            .push_next::<vk::PhysicalDeviceVulkan11Features<'_>>(&mut f11)
            .push_next::<vk::PhysicalDeviceVulkan12Features<'_>>(&mut f12);
        if has(&offered, khr::shader_clock::NAME) {
            features =
                features.push_next::<vk::PhysicalDeviceShaderClockFeaturesKHR<'_>>(&mut clock);
        }
        // SAFETY: the device knows each of these structures.
        unsafe {
            instance.get_physical_device_properties2(physical, &mut properties);
            instance.get_physical_device_features2(physical, &mut features);
        }
        let f10 = features.features;

        let reconvergence = khr::shader_maximal_reconvergence::NAME;
        let chooses_subgroup = p13.min_subgroup_size != p13.max_subgroup_size;
        let subgroup = WARP_SIZE.max(p13.min_subgroup_size).min(p13.max_subgroup_size);
        let operations = vk::SubgroupFeatureFlags::BALLOT | vk::SubgroupFeatureFlags::SHUFFLE;
        let can_choose = p13.required_subgroup_size_stages.contains(vk::ShaderStageFlags::COMPUTE);
        // NVIDIA's queue for graphics keeps fewer blocks on a multiprocessor, and starts them later.
        let can = |family: usize, flag| families[family].queue_flags.contains(flag);
        let family = (0..families.len())
            .filter(|&it| can(it, vk::QueueFlags::COMPUTE))
            .min_by_key(|&it| can(it, vk::QueueFlags::GRAPHICS));
        let needs = [
            ("a queue for computing", family.is_some()),
            ("VK_KHR_shader_maximal_reconvergence", has(&offered, reconvergence)),
            (
                "integers of 8, 16 and 64 bits",
                f12.shader_int8 & f10.shader_int16 & f10.shader_int64 != 0,
            ),
            (
                "buffers of 8 and 16 bits",
                f12.storage_buffer8_bit_access & f11.storage_buffer16_bit_access != 0,
            ),
            ("ballots and shuffles", p11.subgroup_supported_operations.contains(operations)),
            (
                "subgroups of a fixed size, from 4 lanes on",
                subgroup >= 4 && (can_choose || !chooses_subgroup),
            ),
        ];
        if let Some((what, _)) = needs.into_iter().find(|need| !need.1) {
            return Err(lacks(what));
        }

        // Where the sizes of float cannot be set apart, only what both have is asked for.
        let floats = |size: usize| {
            let is_offered = |both: [vk::Bool32; 2], apart| {
                let is_apart = apart != vk::ShaderFloatControlsIndependence::NONE;
                both[size] != 0 && (is_apart || both == [vk::TRUE; 2])
            };
            let subnormals =
                [p12.shader_denorm_preserve_float32, p12.shader_denorm_preserve_float64];
            let rounding =
                [p12.shader_rounding_mode_rte_float32, p12.shader_rounding_mode_rte_float64];
            let specials = [
                p12.shader_signed_zero_inf_nan_preserve_float32,
                p12.shader_signed_zero_inf_nan_preserve_float64,
            ];
            Floats {
                keeps_subnormals: is_offered(subnormals, p12.denorm_behavior_independence),
                keeps_specials: specials[size] != 0,
                rounds_to_even: is_offered(rounding, p12.rounding_mode_independence),
                fuses: false,
            }
        };
        let (most, is_lavapipe) = (basics.limits, p12.driver_id == vk::DriverId::MESA_LLVMPIPE);
        let is_nvidia = p12.driver_id == vk::DriverId::NVIDIA_PROPRIETARY;
        let target = Target {
            pushed_words: most.max_push_constants_size.min(MOST_PUSHED_BYTES) / 4,
            single: floats(0),
            double: (f10.shader_float64 != 0).then(|| floats(1)),
            wide_atomics: [f12.shader_buffer_int64_atomics, f12.shader_shared_int64_atomics]
                .map(|it| it != 0),
            // NVIDIA promises progress of the same hardware under CUDA. Nobody else promises any.
            starves_blocks: !is_nvidia,
            has_clock: clock.shader_subgroup_clock != 0,
            held_bytes: if is_lavapipe { LAVAPIPE_HELD_BYTES } else { usize::MAX },
            is_lavapipe,
            is_nvidia,
            ..Target::new(format!("vulkan ({name})"), subgroup)
        };

        let mut limits = Limits::default();
        let subgroups =
            if chooses_subgroup { p13.max_compute_workgroup_subgroups } else { u32::MAX };
        let threads =
            most.max_compute_work_group_invocations.min(most.max_compute_work_group_size[0]);
        limits.block_threads =
            (threads.min(limits.block_threads) / subgroup).min(subgroups) * subgroup;
        limits.block_size = limits.block_size.map(|size| size.min(limits.block_threads));
        limits.shared_bytes = most.max_compute_shared_memory_size - Target::RESERVED_SHARED_BYTES;
        limits.local_bytes = LOCAL_BYTES;
        let wanted = [reconvergence, khr::portability_subset::NAME, khr::shader_clock::NAME];
        Ok(Self {
            physical,
            family: family.unwrap_or(0) as u32,
            extensions: wanted.into_iter().filter(|name| has(&offered, name)).collect(),
            target,
            limits,
            processors: if nvidia.shader_sm_count > 0 {
                nvidia.shader_sm_count
            } else {
                USUAL_PROCESSORS
            },
            is_software: basics.device_type == vk::PhysicalDeviceType::CPU,
            chooses_subgroup,
            most_blocks: most.max_compute_work_group_count[0],
            largest_buffer: p13.max_buffer_size.min(p11.max_memory_allocation_size),
        })
    }
}
