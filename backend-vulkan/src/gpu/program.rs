//! A kernel that the driver has compiled.

use std::{mem::MaybeUninit, sync::Arc};

use ash::vk;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use warpsafe_core::{
    Error, Result,
    backend::{Dispatch, Outcome, Program},
    ir::{Address, Builder, InstBuilder, Kernel, Op, Operand, Site, Storage, Type, eval},
};

use super::{
    backend::Gpu,
    context::failed,
    memory::{DEVICE, HOST, Memory},
};
use crate::spirv::{FIRST_BLOCK, Shader, Target};

/// Each size of dynamic shared memory needs its own pipeline, so it is rounded up to this.
const SHARED_STEP: u32 = 1024;

pub(super) struct VulkanProgram {
    kernel: Arc<Kernel>,
    target: Target,
    shader: Shader,
    constants: Option<Memory>,
    /// By the length of the dynamic shared array.
    pipelines: Mutex<FxHashMap<u32, vk::Pipeline>>,
    gpu: Arc<Gpu>,
}

fn bytes_of(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_ne_bytes()).collect()
}

impl VulkanProgram {
    pub(super) fn compile(gpu: &Arc<Gpu>, kernel: Arc<Kernel>) -> Result<Self> {
        let mut target = gpu.context.adapter.target.clone();
        for (ty, floats) in
            [(Type::F32, Some(&mut target.single)), (Type::F64, target.double.as_mut())]
        {
            let is_used = |op: &Op| matches!(*op, Op::MulAdd { a, .. } if kernel.type_of(a) == ty);
            if let Some(floats) = floats.filter(|_| kernel.insts().any(|inst| is_used(&inst.op))) {
                let known = &gpu.fuses[usize::from(ty == Type::F64)];
                floats.fuses = known.get().copied().map_or_else(|| Self::fuses(gpu, ty), Ok)?;
                _ = known.set(floats.fuses);
            }
        }
        Self::new(gpu, kernel, target)
    }

    fn new(gpu: &Arc<Gpu>, kernel: Arc<Kernel>, target: Target) -> Result<Self> {
        let shader = crate::spirv::emit(&kernel, &target)?;
        let (pipelines, gpu) = (Mutex::default(), gpu.clone());
        let mut this = Self { kernel, target, shader, constants: None, pipelines, gpu };
        let Self { shader: Shader { constants: bytes, .. }, constants, gpu, .. } = &mut this;
        if !bytes.is_empty() {
            gpu.upload(
                (constants.insert(Memory::new(&gpu.context, DEVICE, bytes.len())?), 0),
                bytes,
            )?;
        }
        if this.shader.dynamic_unit.is_none() {
            this.pipeline(0)?;
        }
        Ok(this)
    }

    /// Whether the device's own multiply-add rounds once, which only a try can tell.
    fn fuses(gpu: &Arc<Gpu>, ty: Type) -> Result<bool> {
        let mut code = Builder::new(Kernel::new("mul_add", [1; 3]));
        code.kernel.sites.push(Site {
            file: file!().into(),
            line: line!(),
            column: 1,
            caller: None,
        });
        code.kernel.buffers = 1;
        let [a, b, c] = [(); 3].map(|()| code.argument(ty));
        let sum = code.compute(ty, |dst| Op::MulAdd { dst, a, b, c });
        let array =
            code.array("sum", 0, Storage::Global { argument: 0, align: 8, read_only: false });
        code.store_number(
            Address { array, index: Operand::constant(Type::U32, 0), stride: 0, offset: 0 },
            sum,
        );

        let mut target = gpu.context.adapter.target.clone();
        target.double.iter_mut().chain([&mut target.single]).for_each(|floats| floats.fuses = true);
        let result = Memory::new(&gpu.context, HOST, 8)?;
        let program = Self::new(gpu, Arc::new(code.kernel), target)?;
        // The result is what a rounded product loses.
        let [one, minus_one] = [1f64, -1.0].map(|it| eval::cast(Type::F64, ty, it.to_bits()));
        let scalars = [one + 1, one + 1, minus_one + 2];
        program.run(&Dispatch::new([1; 3], &scalars, &[]), vec![result.address])?;
        let mut bytes = [MaybeUninit::new(0); 8];
        gpu.download((&result, 0), &mut bytes[..ty.size() as usize])?;
        // SAFETY: they started as zeros.
        let found = u64::from_le_bytes(bytes.map(|byte| unsafe { byte.assume_init() }));
        Ok(found == eval::mul_add(ty, scalars[0], scalars[1], scalars[2]))
    }

    fn pipeline(&self, dynamic_bytes: u32) -> Result<vk::Pipeline> {
        let (context, mut pipelines) = (&self.gpu.context, self.pipelines.lock());
        let len = self.shader.dynamic_unit.map_or(0, |unit| {
            let room = context
                .adapter
                .limits
                .shared_bytes
                .saturating_sub(self.kernel.shared_bytes() as u32);
            dynamic_bytes.next_multiple_of(SHARED_STEP).min(room).div_ceil(unit).max(1)
        });
        if let Some(&pipeline) = pipelines.get(&len) {
            return Ok(pipeline);
        }
        let pipeline = match self.create(&self.shader.words, len) {
            Err(Error::Compile { .. }) if self.target.is_nvidia => {
                let target = Target { hides_values: true, ..self.target.clone() };
                self.create(&crate::spirv::emit(&self.kernel, &target)?.words, len)
            }
            made => made,
        };
        Ok(*pipelines.entry(len).or_insert(pipeline?))
    }

    /// Has the driver compile a module, with this length of its dynamic shared array.
    fn create(&self, words: &[u32], len: u32) -> Result<vk::Pipeline> {
        use vk::PipelineShaderStageCreateFlags as Flags;
        let (context, code) =
            (&self.gpu.context, vk::ShaderModuleCreateInfo::default().code(words));
        // SAFETY: the module is valid, and needs only what the device was opened with.
        let module = unsafe { context.device.create_shader_module(&code, None) }
            .map_err(failed("vkCreateShaderModule"))?;
        let (entries, data) = ([vk::SpecializationMapEntry::default().size(4)], len.to_ne_bytes());
        let specialization = vk::SpecializationInfo::default().map_entries(&entries).data(&data);
        let mut stage = vk::PipelineShaderStageCreateInfo::default()
            .flags(Flags::REQUIRE_FULL_SUBGROUPS)
            .stage(vk::ShaderStageFlags::COMPUTE)
            .module(module)
            .name(c"main")
            .specialization_info(&specialization);
        let mut subgroup = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default()
            .required_subgroup_size(context.adapter.target.subgroup);
        if context.adapter.chooses_subgroup {
            stage = stage.push_next(&mut subgroup);
        }
        let info = vk::ComputePipelineCreateInfo::default().stage(stage).layout(context.layout);
        // SAFETY: the kernel is within the limits, and a pipeline does not need its module.
        let made = unsafe {
            let made =
                context.device.create_compute_pipelines(vk::PipelineCache::null(), &[info], None);
            context.device.destroy_shader_module(module, None);
            made
        };
        let refused = |(_, result)| Error::Compile {
            kernel: self.kernel.name.to_string(),
            log: format!("{result:?}"),
        };
        Ok(made.map_err(refused)?[0])
    }

    /// Queues a launch whose buffers are at these addresses.
    fn run(&self, dispatch: &Dispatch<'_>, mut addresses: Vec<u64>) -> Result<()> {
        let (Gpu { context, queue, faults, .. }, mut rest) = (&*self.gpu, None);
        let pipeline = self.pipeline(dispatch.dynamic_shared_bytes)?;
        addresses.push(self.constants.as_ref().map_or(0, |it| it.address));
        let spill = |words: &[u32]| {
            Ok::<_, Error>(
                rest.insert(Arc::new(Memory::holding(context, &bytes_of(words))?)).address,
            )
        };
        let mut words = self.shader.arguments.pack(
            dispatch,
            faults.status.address,
            addresses.into_iter(),
            spill,
        )?;
        let ([x, y, z], most) = (dispatch.grid, context.adapter.most_blocks);
        // SAFETY: the pipeline has this layout, each part is within the limits, and the caller vouches
        // for the arguments. Dropping the program or freeing a buffer waits for the queue.
        let record = |device: &ash::Device, commands| unsafe {
            device.cmd_bind_pipeline(commands, vk::PipelineBindPoint::COMPUTE, pipeline);
            for first in (0..x).step_by(most as usize) {
                words[FIRST_BLOCK] = first;
                device.cmd_push_constants(
                    commands,
                    context.layout,
                    vk::ShaderStageFlags::COMPUTE,
                    0,
                    &bytes_of(&words),
                );
                device.cmd_dispatch(commands, most.min(x - first), y, z);
            }
        };
        queue.submit(rest, record).map(drop)
    }
}

impl Program for VulkanProgram {
    fn can_fault(&self) -> bool {
        self.shader.can_fault
    }

    /// Vulkan does not tell how many fit on a multiprocessor.
    fn resident_blocks(&self, _dynamic_shared_bytes: u32) -> Result<u64> {
        let capabilities = &self.gpu.capabilities;
        Ok(if capabilities.starves_blocks { 1 } else { capabilities.processors.into() })
    }

    unsafe fn launch(&self, dispatch: &Dispatch<'_>) -> Result<Outcome> {
        let launch = || self.run(dispatch, self.gpu.addresses(dispatch.buffers));
        if self.shader.can_fault {
            self.gpu.faults.track(dispatch.slot, &self.kernel, launch)
        } else {
            launch()
        }?;
        Ok(Outcome::Queued)
    }
}

impl Drop for VulkanProgram {
    fn drop(&mut self) {
        // If this fails, the queued launches will never run.
        _ = self.gpu.queue.finish();
        for &pipeline in self.pipelines.get_mut().values() {
            // SAFETY: no work uses it.
            unsafe { self.gpu.context.device.destroy_pipeline(pipeline, None) };
        }
    }
}
