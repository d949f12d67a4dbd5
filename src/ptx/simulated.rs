//! A module in the simulator: its kernels are lowered to the IR, and its variables are vectors.

use std::collections::{BTreeSet, HashMap, hash_map};

use warpsafe_ptx_reader::{BufferInfo, Setup};

use super::{
    Module,
    image::{Call, Image, Open, Private},
};
use crate::{
    __foreign::{Identity, Memory, Runnable},
    Device, DeviceVec, Result, Simulator,
};

/// When there are this many programs, they are all dropped.
const MOST_PROGRAMS: usize = 256;

struct Simulated {
    programs: HashMap<(usize, Setup), Runnable>,
    variables: Vec<DeviceVec<u8, Simulator>>,
    set_variables: BTreeSet<usize>,
    /// The vector that has each [buffer address](warpsafe_ptx_reader::Module::buffer_address).
    numbers: Vec<Identity>,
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
        Ok(Box::new(Simulated {
            programs: HashMap::new(),
            variables: variables.collect::<Result<_>>()?,
            set_variables: BTreeSet::new(),
            numbers: Vec::new(),
            module: module.clone(),
            device: device.clone(),
        }))
    }
}

impl Simulated {
    /// A new vector takes over the number of a dropped one, and so finds its programs compiled.
    fn number(&mut self, memory: &Memory) -> usize {
        if let Some(known) = self.numbers.iter().position(|it| it.is_of(memory)) {
            return known;
        }
        let free = self.numbers.iter().position(|it| !it.is_live()).unwrap_or(self.numbers.len());
        match self.numbers.get_mut(free) {
            Some(dropped) => *dropped = memory.identity(),
            None => self.numbers.push(memory.identity()),
        }
        free
    }
}

impl Image for Simulated {
    fn address(&mut self, memory: &Memory) -> u64 {
        let number = self.number(memory);
        self.module.ptx.buffer_address(number) + memory.region().offset as u64
    }

    fn write(&mut self, variable: usize, bytes: &[u8]) -> Result<()> {
        self.variables[variable].slice_mut(..bytes.len()).copy_from_host(bytes)?;
        self.set_variables.insert(variable);
        Ok(())
    }

    fn read(&self, variable: usize) -> Result<Vec<u8>> {
        self.variables[variable].to_vec()
    }

    fn clear_faults(&mut self) {
        self.variables.iter_mut().for_each(DeviceVec::clear_fault);
    }

    unsafe fn launch(&mut self, call: Call) -> Result<()> {
        let mut setup = Setup::new(call.grid.block_size());
        setup.pointers = call.pointers;
        setup.set_variables = self.set_variables.iter().copied().collect();
        let variables = self.variables.iter().map(|variable| Memory::of(variable.slice(..)));
        let mut buffers = variables.collect::<Result<Vec<_>>>()?;
        for buffer in call.buffers {
            let (element_size, address) =
                (buffer.memory.element_size(), self.address(&buffer.memory));
            setup.buffers.push(BufferInfo::new(buffer.name, element_size, address));
            buffers.push(buffer.memory);
        }

        let key = (call.kernel, setup);
        if self.programs.len() >= MOST_PROGRAMS && !self.programs.contains_key(&key) {
            self.programs.clear();
        }
        let program = match self.programs.entry(key) {
            hash_map::Entry::Occupied(known) => known.into_mut(),
            hash_map::Entry::Vacant(new) => {
                let kernel = self.module.ptx.lower(call.kernel, &new.key().1)?;
                new.insert(Runnable::compile(&self.device, kernel)?)
            }
        };
        // SAFETY: the kernel was lowered for these arguments, and the simulator is safe code that
        // checks every access, on memory that any number of threads may share.
        unsafe { program.run(&self.device, call.grid, call.words, buffers) }
    }
}
