//! PTX from another compiler, as the driver loads it.

use std::sync::Arc;

use warpsafe_core::{
    Error, Result,
    backend::{Buffer, Dispatch, Outcome, Program, Region},
};

use super::{
    Cuda,
    backend::Gpu,
    driver::{Function, Launch, Module, Start},
};

/// A module on a GPU, for `warpsafe::ptx`. It is no part of the API.
#[doc(hidden)]
pub struct Imported {
    module: Arc<Module>,
    gpu: Arc<Gpu>,
}

impl Imported {
    /// Has the driver compile the text, which errors call `name`.
    pub fn new(cuda: &Cuda, name: &str, text: &str) -> Result<Self> {
        let module = Module::new(&cuda.0.context, name, text)?;
        Ok(Self { module, gpu: Arc::clone(&cuda.0) })
    }

    /// The memory of a variable, which lives as long as this.
    pub fn variable(&self, symbol: &str) -> Result<Region> {
        let (address, bytes) = self.module.variable(symbol)?;
        Ok(Region { buffer: Buffer(address), offset: 0, bytes })
    }

    /// A kernel and its static shared memory. Its scalars are the bytes of its parameters, which
    /// start at these `offsets`, and a launch waits for its end.
    pub fn program(
        &self,
        name: &str,
        symbol: &str,
        offsets: Vec<usize>,
        block: [u32; 3],
    ) -> Result<(Box<dyn Program>, u64)> {
        let function = self.module.function(symbol)?;
        let (requested, limit) = (block.iter().product::<u32>(), function.max_threads()?);
        if requested > limit {
            return Err(Error::LimitExceeded {
                kernel: name.to_owned(),
                what: "threads in a block, each with this kernel's registers",
                requested: requested.into(),
                limit: limit.into(),
            });
        }
        let shared_bytes =
            function.allow_shared_bytes(self.gpu.capabilities.limits.shared_bytes)?;

        let (name, gpu) = (name.to_owned(), Arc::clone(&self.gpu));
        Ok((Box::new(ImportedProgram { function, name, offsets, block, gpu }), shared_bytes.into()))
    }
}

impl Drop for Imported {
    fn drop(&mut self) {
        // A copy to a variable may be queued. If this fails, it will never run.
        let _ = self.gpu.stream.synchronize();
    }
}

struct ImportedProgram {
    function: Function,
    name: String,
    offsets: Vec<usize>,
    block: [u32; 3],
    gpu: Arc<Gpu>,
}

impl Program for ImportedProgram {
    fn resident_blocks(&self, dynamic_shared_bytes: u32) -> Result<u64> {
        let each = self.function.occupancy(self.block.iter().product(), dynamic_shared_bytes)?;
        Ok(u64::from(each) * u64::from(self.gpu.capabilities.processors))
    }

    unsafe fn launch(&self, dispatch: &Dispatch<'_>) -> Result<Outcome> {
        let Self { function, gpu, block, .. } = self;
        let start = dispatch.scalars.as_ptr().cast::<u8>();
        let parameters: Vec<_> = self.offsets.iter().map(|&at| start.wrapping_add(at)).collect();
        let (grid, block, shared_bytes) = (dispatch.grid, *block, dispatch.dynamic_shared_bytes);
        let parameters = &parameters;
        let launch =
            Launch { function, grid, block, shared_bytes, parameters, start: Start::Plain };
        // SAFETY: the caller vouches for the kernel and its arguments, and this waits for its end.
        unsafe { gpu.stream.launch(&launch)? };
        match gpu.stream.synchronize().map_err(Error::from) {
            Err(Error::DeviceLost { message, .. }) => {
                Err(Error::DeviceLost { kernel: self.name.clone(), message })
            }
            other => other.map(|()| Outcome::Finished),
        }
    }
}
