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
    device::{Compiled, Runtime},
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
#[derive(Clone, Copy, Default, PartialEq, Eq)]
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
        self.run(device.runtime(), grid)
    }

    /// How many blocks of the grid's shape are sure to run at the same time. Only that many may
    /// wait for each other in any order.
    pub fn resident_blocks<B: Backend>(self, device: &Device<B>, grid: Grid) -> Result<u64> {
        self.with_program(device.runtime(), grid, |compiled, _| {
            compiled.program.resident_blocks(grid.shared_bytes as u32)
        })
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

    fn run(self, runtime: &Arc<Runtime>, grid: Grid) -> Result<()> {
        self.with_program(runtime, grid, |compiled, bindings| runtime.run(compiled, bindings, grid))
    }

    /// Calls `work` with the program and its arguments. An empty grid gives the default.
    fn with_program<R: Default>(
        self,
        runtime: &Arc<Runtime>,
        grid: Grid,
        work: impl FnOnce(&Compiled, &Bindings) -> Result<R>,
    ) -> Result<R> {
        let target = Target::new(runtime.backend.capabilities(), grid.block_size(), grid.is_flat());
        Binder::lend(runtime, target, |binder| match self.prepare(runtime, grid, binder)? {
            Some(compiled) => work(&compiled, &binder.bindings),
            None => Ok(R::default()),
        })
    }

    fn prepare(
        self,
        runtime: &Runtime,
        grid: Grid,
        binder: &mut Binder,
    ) -> Result<Option<Arc<Compiled>>> {
        let Self { name, twin, bind, hints } = self;
        bind(binder)?;
        if grid.is_empty() {
            return Ok(None);
        }
        let Binder { target, bindings, key, .. } = binder;
        let limits = &runtime.backend.capabilities().limits;
        limits::check_grid(name, limits, grid)?;
        limits::check_arguments(name, limits, bindings)?;

        (key.twin, key.name, key.hints) = (twin as usize, name, hints);
        (key.block_size, key.flat_grid) = (target.block_size, target.flat_grid);
        bindings.describe(&mut key.signature);
        let compiled = match runtime.programs.find(key) {
            Some(compiled) => compiled,
            None => {
                let tracer = Tracer::new(*target, bindings.clone());
                let (tracer, ()) = record(tracer, || twin(&Arguments(&key.signature)));
                let kernel = tracer.finish(name, hints)?;
                limits::check_kernel(limits, &kernel)?;
                runtime.programs.insert(key.clone(), Compiled::new(&*runtime.backend, kernel)?)
            }
        };
        limits::check_shared(name, limits, compiled.shared_bytes, grid.shared_bytes)?;
        Ok(Some(compiled))
    }
}
