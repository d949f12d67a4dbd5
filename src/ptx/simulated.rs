//! A module in the simulator: its kernels are lowered to the IR, and its variables are vectors.

use std::collections::{BTreeSet, HashMap};

use warpsafe_ptx_reader::{BufferInfo, Setup};

use super::{
    Module,
    image::{Call, Image, Open, Private, Reachable},
};
use crate::{
    __foreign::{Identity, Memory, Runnable},
    Device, DeviceVec, Result, Simulator,
    ir::Storage,
};

/// When there are this many programs, they are all dropped.
const MOST_PROGRAMS: usize = 256;

/// So many buffers cost a launch next to nothing.
const FEW: usize = 32;

struct Simulated {
    /// Each with the variables, and then the buffers of its setup, that are its arguments.
    programs: HashMap<(usize, Setup), (Runnable, Vec<usize>)>,
    /// The kernels with a pointer that may lead to any held buffer.
    open: BTreeSet<usize>,
    variables: Vec<DeviceVec<u8, Simulator>>,
    set_variables: BTreeSet<usize>,
    /// Where the blocks of a cooperative grid meet, if the module asks for that.
    grid_barrier: Option<DeviceVec<u32, Simulator>>,
    /// The vectors that have a [buffer address](warpsafe_ptx_reader::Module::buffer_address), by
    /// their keys, and the numbers that dropped ones have left.
    numbers: HashMap<usize, (Identity, usize)>,
    free: BTreeSet<usize>,
    module: Module,
    device: Device<Simulator>,
}

impl Open for Simulator {
    fn open(module: &Module, device: &Device<Self>, _: Private) -> Result<Box<dyn Image>> {
        let variables = module.variables().iter().enumerate().map(|(index, variable)| {
            let (mut memory, first) =
                (device.zeros(variable.size)?, module.ptx.initial_bytes(index));
            memory.slice_mut(..first.len()).copy_from_host(first)?;
            Ok(memory)
        });
        let grid_barrier = module.ptx.has_grid_barrier().then(|| device.zeros(2)).transpose()?;
        let (variables, module, device) =
            (variables.collect::<Result<_>>()?, module.clone(), device.clone());
        let (programs, open, set_variables, numbers, free) = Default::default();
        Ok(Box::new(Simulated {
            programs,
            open,
            variables,
            set_variables,
            grid_barrier,
            numbers,
            free,
            module,
            device,
        }))
    }
}

impl Simulated {
    /// A new vector takes over the number of a dropped one, and so finds its programs compiled.
    fn number(&mut self, memory: &Memory) -> usize {
        let (identity, count) = (memory.identity(), self.numbers.len());
        if let Some(known) = self.numbers.get(&identity.key()) {
            return known.1;
        }
        if count < FEW || self.free.is_empty() && count.is_power_of_two() {
            self.free.extend(self.numbers.extract_if(|_, it| !it.0.is_live()).map(|(_, it)| it.1));
        }
        let number = self.free.pop_first().unwrap_or(count);
        self.numbers.insert(identity.key(), (identity, number));
        number
    }

    /// The key of a call's program, which is compiled if need be, if it may reach these buffers.
    fn compile(&mut self, call: &Call<'_>, buffers: &[&Reachable]) -> Result<(usize, Setup)> {
        let mut setup = Setup::new(call.grid.block_size());
        (setup.pointers, setup.cluster_size) = (call.pointers.clone(), call.cluster_size);
        setup.has_grid_barrier = self.grid_barrier.is_some();
        for Reachable { name, memory } in buffers {
            setup.buffers.push(BufferInfo::new(name, memory.element_size(), self.address(memory)));
        }
        let key = (call.kernel, setup);
        if self.programs.contains_key(&key) {
            return Ok(key);
        }
        let (mut setup, mut arguments) = (key.1.clone(), Vec::new());
        setup.set_variables = self.set_variables.clone();
        let mut kernel = self.module.ptx.lower(call.kernel, &setup)?;
        for array in &mut kernel.arrays {
            if let Storage::Global { argument, .. } = &mut array.storage {
                arguments.push(std::mem::replace(argument, arguments.len() as u32) as usize);
            }
        }
        kernel.buffers = arguments.len() as u32;
        if arguments.iter().any(|&it| it >= self.variables.len() + call.buffers.len()) {
            self.open.insert(call.kernel);
        }
        if self.programs.len() >= MOST_PROGRAMS {
            self.programs.clear();
        }
        self.programs.insert(key.clone(), (Runnable::compile(&self.device, kernel)?, arguments));
        Ok(key)
    }
}

impl Image for Simulated {
    fn address(&mut self, memory: &Memory) -> u64 {
        let number = self.number(memory);
        self.module.ptx.buffer_address(number) + memory.region().offset as u64
    }

    fn write(&mut self, variable: usize, bytes: &[u8]) -> Result<()> {
        self.variables[variable].slice_mut(..bytes.len()).copy_from_host(bytes)?;
        if self.set_variables.insert(variable) {
            self.programs.clear();
        }
        Ok(())
    }

    fn read(&self, variable: usize) -> Result<Vec<u8>> {
        Memory::of(self.variables[variable].slice(..))?.bytes()
    }

    fn clear_faults(&mut self) {
        self.variables.iter_mut().for_each(DeviceVec::clear_fault);
    }

    unsafe fn launch(&mut self, mut call: Call<'_>) -> Result<()> {
        if let Some(barrier) = &mut self.grid_barrier {
            barrier.copy_from_host(&[0; 2])?;
            let memory = Memory::of(barrier.slice(..))?;
            call.words.push(self.address(&memory));
            call.buffers.push(Reachable { name: "the grid's barrier".into(), memory });
        }
        // A few of the other buffers show whether the kernel needs them all.
        let mut buffers = Vec::from_iter(call.buffers.iter().chain(call.others().take(FEW)));
        if !self.open.contains(&call.kernel) {
            self.compile(&call, &buffers)?;
        }
        if self.open.contains(&call.kernel) {
            buffers.extend(call.others().skip(FEW));
        }
        let key = self.compile(&call, &buffers)?;
        let (program, arguments) = &self.programs[&key];
        let memory = |&number: &usize| match self.variables.get(number) {
            Some(variable) => Memory::of(variable.slice(..)),
            None => Ok(buffers[number - self.variables.len()].memory.clone()),
        };
        let memories = arguments.iter().map(memory).collect::<Result<_>>()?;
        // SAFETY: the kernel was lowered for these arguments, and the simulator is safe code that
        // checks every access, on memory that any number of threads may share.
        unsafe { program.run(&self.device, call.grid, call.words.clone(), memories) }
    }
}
