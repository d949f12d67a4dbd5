//! A backend that emits PTX as for a GPU, reads it back, and simulates what it read. So the code
//! generator and the reader test each other, with no GPU.

use std::{
    collections::HashMap,
    mem::MaybeUninit,
    sync::{Arc, Mutex},
};

use warpsafe::{
    Backend, Device, Error, Result, Simulator,
    backend::{BUFFER_ALIGN, Buffer, Dispatch, Outcome, Program, Region},
    ir::{Kernel, Op},
};
use warpsafe_cuda::ptx::{FaultAddresses, FaultRecord, Ptx, Target};
use warpsafe_ptx_reader::{BufferInfo, Module, Setup};

use crate::watched::Watched;

pub(crate) fn device() -> Device {
    device_for::<90>()
}

fn target(sm: u32) -> Target {
    Target::new(sm / 10, sm % 10).unwrap()
}

pub(crate) fn device_for<const SM: u32>() -> Device {
    let mut backend = Watched::new(Simulator::default().try_fixes(false));
    backend.capabilities = target(SM).capabilities("simulator");
    backend.compile = |simulator, kernel| {
        let ptx = warpsafe_cuda::ptx::emit(&kernel, target(SM))?;
        let module = Module::parse("emitted.ptx", ptx.text.as_bytes())?;
        Ok(Box::new(ReadBack {
            simulator: simulator.clone(),
            kernel,
            ptx,
            module,
            lowered: Mutex::default(),
        }))
    };
    backend.device()
}

struct ReadBack {
    simulator: Arc<Simulator>,
    kernel: Arc<Kernel>,
    ptx: Ptx,
    module: Module,
    lowered: Mutex<HashMap<Setup, Arc<dyn Program>>>,
}

impl ReadBack {
    fn upload(&self, start: &[u8], bytes: usize) -> Result<Region> {
        let buffer =
            self.simulator.allocate(bytes.next_multiple_of(BUFFER_ALIGN).max(BUFFER_ALIGN))?;
        let (region, mut all) = (Region { buffer, offset: 0, bytes }, start.to_vec());
        all.resize(bytes, 0);
        // SAFETY: the buffer is new, and long enough.
        unsafe { self.simulator.upload(region, &all) }.map(|()| region)
    }

    fn program(&self, setup: &Setup) -> Result<Arc<dyn Program>> {
        let mut lowered = self.lowered.lock().unwrap();
        if !lowered.contains_key(setup) {
            let mut kernel = self.module.lower(0, setup)?;
            kernel.of_library = true;
            lowered.insert(setup.clone(), self.simulator.compile(Arc::new(kernel))?.into());
        }
        Ok(lowered[setup].clone())
    }

    /// A narrow atomic goes through the word that holds it, which may reach past its slice.
    fn with_whole_words(&self, region: Region) -> Region {
        let is_atomic = |op: &Op| matches!(op, Op::CompareExchange { .. } | Op::AtomicLoad { .. });
        if region.bytes == 0 || !self.kernel.insts().any(|inst| is_atomic(&inst.op)) {
            return region;
        }
        let (offset, end) = (region.offset / 4 * 4, region.offset + region.bytes);
        Region { offset, bytes: end.next_multiple_of(4) - offset, ..region }
    }

    fn download<const N: usize>(&self, region: Region) -> Result<[u8; N]> {
        let mut bytes = [MaybeUninit::new(0); N];
        // SAFETY: the simulator checks the region, and the bytes were initialised.
        unsafe {
            self.simulator.download(region, &mut bytes).map(|()| bytes.map(|it| it.assume_init()))
        }
    }

    fn record(&self, region: Region) -> Result<FaultRecord> {
        let bytes = self.download::<{ size_of::<FaultRecord>() }>(region)?;
        let word = |n: usize| u64::from_le_bytes(bytes.as_chunks().0[n]);
        let (instruction, values) = (word(0), std::array::from_fn(|n| word(1 + n)));
        Ok(FaultRecord { instruction, values })
    }
}

impl Program for ReadBack {
    fn resident_blocks(&self, shared_bytes: u32) -> Result<u64> {
        self.program(&Setup::new(self.kernel.block_size))?.resident_blocks(shared_bytes)
    }

    unsafe fn launch(&self, dispatch: &Dispatch<'_>) -> Result<Outcome> {
        let tables = self.module.variables().iter().enumerate();
        let tables =
            tables.map(|(index, table)| self.upload(self.module.initial_bytes(index), table.size));
        let mut own = tables.collect::<Result<Vec<_>>>()?;
        own.extend([self.upload(&[], 8)?, self.upload(&[], size_of::<FaultRecord>())?]);
        let mut regions = own.clone();
        regions.extend(dispatch.buffers.iter().map(|&region| self.with_whole_words(region)));

        let mut setup = Setup::new(self.kernel.block_size);
        for (number, region) in regions[own.len() - 2..].iter().enumerate() {
            let address = self.module.buffer_address(number) + (region.offset % 16) as u64;
            setup.buffers.push(BufferInfo::new(format!("buffer {number}"), 1, address));
        }
        let faults =
            FaultAddresses { faulted: setup.buffers[0].address, records: setup.buffers[1].address };
        let addressed =
            Vec::from_iter((2..).zip(dispatch.buffers).map(|(number, region)| Region {
                buffer: Buffer(self.module.buffer_address(number)),
                offset: region.offset % 16,
                bytes: region.bytes,
            }));
        let mut as_on_gpu = Dispatch::new(dispatch.grid, dispatch.scalars, &addressed);
        as_on_gpu.dynamic_shared_bytes = dispatch.dynamic_shared_bytes;
        let packed = self.ptx.parameters.pack(&as_on_gpu, faults);
        let words =
            Vec::from_iter(packed.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)));
        for (number, buffer) in setup.buffers.iter().enumerate() {
            let word = words.iter().position(|word| word.wrapping_sub(buffer.address) < 4);
            setup.pointers.extend(word.map(|word| (word * 8, number)));
        }

        let mut simulated = Dispatch::new(dispatch.grid, &words, &regions);
        simulated.dynamic_shared_bytes =
            dispatch.dynamic_shared_bytes + self.ptx.extra_shared_bytes;
        // SAFETY: the simulator checks every access.
        let outcome = unsafe { self.program(&setup)?.launch(&simulated) };
        let record = self.record(own[own.len() - 1])?;
        // SAFETY: they were made for this launch, and the simulator ignores the size.
        own.into_iter().for_each(|region| unsafe { self.simulator.free(region.buffer, 0) });
        let Some(report) = record.report(&self.kernel) else { return outcome };
        // Whatever else was found follows from the thread that left.
        let outcome = outcome
            .err()
            .into_iter()
            .chain(self.simulator.take_warnings().into_iter().map(Error::Kernel));
        outcome.for_each(|error| _ = error.findings());
        Err(Error::Kernel(report))
    }
}
