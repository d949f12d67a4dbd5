//! From a call of a kernel to a launch: bind the arguments, find or build the program, run it.

mod arguments;
mod binder;
mod bindings;
pub mod foreign;
mod grid;
mod limits;

use std::sync::Arc;

pub use arguments::{Arguments, Const, SliceArg, SliceMutArg, ValueArg};
use binder::Binder;
pub(crate) use bindings::{Bindings, Signature};
pub use grid::{Dim3, Grid, IntoDim3};

use crate::{
    Backend, Device, Result,
    device::{Compiled, Key, Runtime},
    trace::{Target, Tracer, record},
};

type Bind<'a> = Box<dyn FnOnce(&mut Binder) -> Result<()> + 'a>;

/// A kernel with its arguments, from calling a [`kernel`](crate::kernel) function.
#[must_use = "a kernel does nothing until it is launched"]
pub struct Launch<'a> {
    name: &'static str,
    twin: fn(&Arguments<'_>),
    bind: Bind<'a>,
    hints: Hints,
}

/// What a launch tells the backend about its kernel. It changes no result.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct Hints {
    pub(crate) schedule_tested: bool,
    pub(crate) occupancy: u32,
}

/// What the function that `#[kernel]` writes returns.
pub fn launch<'a>(
    name: &'static str,
    twin: fn(&Arguments<'_>),
    bind: impl FnOnce(&mut Binder) -> Result<()> + 'a,
) -> Launch<'a> {
    Launch { name, twin, bind: Box::new(bind), hints: Hints::default() }
}

impl Launch<'_> {
    /// Runs the kernel on a grid, after the device's earlier work. An empty grid does nothing.
    ///
    /// The first launch with new types, constants or block size compiles the kernel.
    ///
    /// # Errors
    ///
    /// Bad arguments and exceeded limits are reported here, and nothing runs. The simulator
    /// reports its findings here too. On other backends a fault is reported by whatever next
    /// reads a vector that the kernel may have written, and by [`Device::synchronize`].
    pub fn launch<B: Backend>(self, device: &Device<B>, grid: Grid) -> Result<()> {
        match self.prepare(device.runtime(), grid)? {
            Some((compiled, bindings)) => device.runtime().run(&compiled, &bindings, grid),
            None => Ok(()),
        }
    }

    /// How many blocks of the grid's shape are sure to run at the same time. Only that many may
    /// wait for each other in any order.
    pub fn resident_blocks<B: Backend>(self, device: &Device<B>, grid: Grid) -> Result<u64> {
        match self.prepare(device.runtime(), grid)? {
            Some((compiled, _)) => compiled.program.resident_blocks(grid.shared_bytes as u32),
            None => Ok(0),
        }
    }

    /// Says that the kernel's own tests try many schedules, so that the simulator need not when
    /// it runs as part of someone else's tests. For libraries.
    pub fn schedule_tested(self) -> Self {
        Self { hints: Hints { schedule_tested: true, ..self.hints }, ..self }
    }

    /// Asks a GPU's compiler to use so few registers that this many blocks fit on a
    /// multiprocessor, like the second argument of CUDA's `__launch_bounds__`. It is only a hint.
    pub fn occupancy(self, blocks: u32) -> Self {
        Self { hints: Hints { occupancy: blocks, ..self.hints }, ..self }
    }

    fn prepare(
        self,
        runtime: &Arc<Runtime>,
        grid: Grid,
    ) -> Result<Option<(Arc<Compiled>, Bindings)>> {
        let Self { name, twin, bind, hints } = self;
        let capabilities = runtime.backend.capabilities();
        let target = Target::new(capabilities, grid.block_size(), grid.is_flat());
        let mut binder = Binder::new(target, Bindings::new(runtime.clone()));
        bind(&mut binder)?;
        let (bindings, arguments) = binder.finish();
        if grid.is_empty() {
            return Ok(None);
        }
        limits::check_grid(name, &capabilities.limits, grid)?;
        limits::check_arguments(name, &capabilities.limits, &bindings)?;

        let key = Key {
            twin: twin as usize,
            name,
            block_size: target.block_size,
            flat_grid: target.flat_grid,
            hints,
            signature: bindings.signature(arguments),
        };
        let compiled = match runtime.programs.find(&key) {
            Some(compiled) => compiled,
            None => {
                let tracer = Tracer::new(target, bindings.clone());
                let (tracer, ()) = record(tracer, || twin(&Arguments(&key.signature.arguments)));
                let kernel = tracer.finish(name, hints)?;
                limits::check_kernel(&capabilities.limits, &kernel)?;
                runtime.programs.insert(key, Compiled::new(&*runtime.backend, kernel)?)
            }
        };
        limits::check_shared(name, &capabilities.limits, compiled.shared_bytes, grid.shared_bytes)?;
        Ok(Some((compiled, bindings)))
    }
}
