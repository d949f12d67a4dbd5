//! A module on a GPU: the driver compiles its text, and holds its variables.

use std::mem::MaybeUninit;

use warpsafe_cuda::Imported;

use super::{
    Module,
    image::{Call, Image, Open, Private},
};
use crate::{
    __foreign::{Memory, Runnable},
    Backend, Cuda, Device, Error, Result,
    backend::Region,
};

struct OnGpu {
    imported: Imported,
    module: Module,
    device: Device<Cuda>,
}

impl Open for Cuda {
    fn open(module: &Module, device: &Device<Self>, _: Private) -> Result<Box<dyn Image>> {
        let imported = Imported::new(device.backend(), &module.name, module.text())?;
        Ok(Box::new(OnGpu { imported, module: module.clone(), device: device.clone() }))
    }
}

impl OnGpu {
    /// The first bytes of a variable, if the driver too finds that it has so many.
    fn start_of(&self, variable: usize, bytes: usize) -> Result<Region> {
        let region = self.imported.variable(&self.module.variables()[variable].symbol)?;
        match bytes <= region.bytes {
            true => Ok(Region { bytes, ..region }),
            false => Err(Error::RangeOutOfBounds { start: 0, end: bytes, len: region.bytes }),
        }
    }
}

impl Image for OnGpu {
    fn address(&mut self, memory: &Memory) -> u64 {
        memory.region().buffer.0 + memory.region().offset as u64
    }

    fn write(&mut self, variable: usize, bytes: &[u8]) -> Result<()> {
        let region = self.start_of(variable, bytes.len())?;
        // SAFETY: the region is as long as the bytes, and lies in a module that this borrows.
        unsafe { self.device.backend().upload(region, bytes) }
    }

    fn read(&self, variable: usize) -> Result<Vec<u8>> {
        let region = self.start_of(variable, self.module.variables()[variable].size)?;
        let mut bytes = vec![MaybeUninit::uninit(); region.bytes];
        // SAFETY: as in `write`, and a download that succeeds writes every byte.
        unsafe {
            self.device.backend().download(region, &mut bytes)?;
            Ok(bytes.into_iter().map(|byte| byte.assume_init()).collect())
        }
    }

    unsafe fn launch(&mut self, call: Call<'_>) -> Result<()> {
        let entry = &self.module.kernels()[call.kernel];
        let offsets = entry.parameters.iter().map(|parameter| parameter.offset).collect();
        let (program, shared_bytes) =
            self.imported.program(&entry.name, &entry.symbol, offsets, call.grid.block_size())?;
        let buffers =
            Vec::from_iter(call.buffers.iter().chain(call.others()).map(|it| it.memory.clone()));
        let program = Runnable::opaque(&entry.name, program, shared_bytes, buffers.len());
        // SAFETY: the program was made for this call, and the caller vouches for the kernel.
        unsafe { program.run(&self.device, call.grid, call.words, buffers) }
    }
}
