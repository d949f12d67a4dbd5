//! From a call of a kernel to a launch: bind the arguments, find or build the program, run it.

mod arguments;
mod binder;
#[doc(hidden)]
pub mod foreign;
mod limits;
mod structs;

use std::{fmt, sync::Arc, time::Duration};

pub use arguments::{Arguments, Const, SliceArg, SliceMutArg, ValueArg};
use binder::Binder;
pub use structs::{Fields, StructArg};

use crate::{
    Backend, Device, Error, Grid, Result,
    backend::{Capabilities, Limits},
    device::State,
    ir::{BinaryOp, Kernel, Op, Type},
    runtime::{Bindings, Compiled, Runtime, grid_barrier, print},
    trace::{Bound, Fragment, Hints, Recording, Target, Tracer},
};

type Bind<'a> = Box<dyn FnOnce(&mut Binder) -> Result<()> + 'a>;

/// A kernel with its arguments, from calling a [`kernel`](crate::kernel) function.
#[must_use = "a kernel does nothing until it is launched"]
pub struct Launch<'a> {
    name: &'static str,
    twin: fn(&Arguments<'_>),
    bind: Bind<'a>,
    hints: Hints,
    output: Option<&'a mut String>,
}

/// What the function that `#[kernel]` writes returns.
pub fn launch<'a>(
    name: &'static str,
    twin: fn(&Arguments<'_>),
    bind: impl FnOnce(&mut Binder) -> Result<()> + 'a,
) -> Launch<'a> {
    Launch { name, twin, bind: Box::new(bind), hints: Hints::default(), output: None }
}

impl<'a> Launch<'a> {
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
        self.run(device.state(), grid)
    }

    /// How many blocks of the grid's shape are sure to run at the same time. Only that many may
    /// wait for each other in any order. On CUDA, a grid that fits and whose kernel waits on an atomic
    /// is launched cooperatively, so that work on other streams cannot keep a part of it out.
    pub fn resident_blocks<B: Backend>(self, device: &Device<B>, grid: Grid) -> Result<u64> {
        self.with_program(device.state(), grid, |compiled, _| {
            compiled.program.resident_blocks(grid.shared_bytes as u32)
        })
    }

    /// Says that the kernel's own tests try many schedules, so that the simulator need not when
    /// it runs as part of someone else's tests. A GPU gets faster barriers too. For libraries.
    ///
    /// # Safety
    ///
    /// Whatever the arguments, no two threads of a block wait at different barriers.
    pub unsafe fn of_library(self) -> Self {
        Self { hints: Hints { of_library: true, ..self.hints }, ..self }
    }

    /// Asks a GPU's compiler to use so few registers that this many blocks fit on a
    /// multiprocessor, like the second argument of CUDA's `__launch_bounds__`. It is only a hint.
    pub fn occupancy(self, blocks: u32) -> Self {
        Self { hints: Hints { occupancy: blocks, ..self.hints }, ..self }
    }

    /// Adds what the kernel prints to `output`, in place of standard output.
    pub fn print_to(self, output: &'a mut String) -> Self {
        Self { output: Some(output), ..self }
    }

    /// Compiles the kernel if need be, and then [times](Device::time) one launch. On a GPU that
    /// includes some microseconds to start it and to hear of its end.
    pub fn time<B: Backend>(mut self, device: &Device<B>, grid: Grid) -> Result<Duration> {
        let (runtime, output) = (device.runtime(), self.output.take());
        self.with_program(device.state(), grid, |compiled, bindings| {
            Ok(runtime.time(|| run(runtime, compiled, bindings, grid, output))?.1)
        })
    }

    /// The kernel as this launch would give it to the device's backend. Its `Display` is for people,
    /// and may change. Nothing is compiled or run.
    ///
    /// # Errors
    ///
    /// Those that [`launch`](Self::launch) gives before it compiles, and
    /// [`Error::InvalidOption`] for an empty grid.
    pub fn ir<B: Backend>(self, device: &Device<B>, grid: Grid) -> Result<Kernel> {
        self.ir_for(device, device.capabilities(), grid)
    }

    /// Like [`ir`](Self::ir), for another backend than the one that holds the arguments.
    pub fn ir_for<B: Backend>(
        self,
        device: &Device<B>,
        capabilities: &Capabilities,
        grid: Grid,
    ) -> Result<Kernel> {
        let target = Target::new(capabilities, grid.block_size(), grid.is_flat());
        let (twin, limits) = (self.twin, &capabilities.limits);
        Binder::lend(device.runtime(), target, |binder| match self.bind(limits, grid, binder)? {
            true => Ok(trace(twin, limits, binder)?.0),
            false => Err(Error::InvalidOption {
                name: "the grid",
                value: "empty".into(),
                expected: "at least one thread",
            }),
        })
    }

    /// How many instructions of its closures `count`, each given with the type of its result. That tells a
    /// library what they are like before it chooses a grid. Nothing is compiled or run.
    #[doc(hidden)]
    pub fn weigh<B: Backend>(
        self,
        device: &Device<B>,
        count: fn(&Op, Option<Type>) -> bool,
    ) -> Result<usize> {
        let mut weight = 0;
        self.each_closure(device.runtime(), &mut |code| weight += code.weigh(count))?;
        Ok(weight)
    }

    /// The operation of its last closure, if that only applies one to its two parameters.
    #[doc(hidden)]
    pub fn operation<B: Backend>(self, device: &Device<B>) -> Result<Option<BinaryOp>> {
        let mut operation = None;
        self.each_closure(device.runtime(), &mut |code| operation = code.operation())?;
        Ok(operation)
    }

    fn each_closure(self, runtime: &Arc<Runtime>, visit: &mut dyn FnMut(&Fragment)) -> Result<()> {
        Binder::lend(runtime, Target::new(runtime.backend.capabilities(), [1; 3], true), |binder| {
            (self.bind)(binder)?;
            for argument in &binder.key.signature.arguments {
                if let Bound::Closure(code) = argument {
                    visit(code);
                }
            }
            Ok(())
        })
    }

    fn run(mut self, device: &State, grid: Grid) -> Result<()> {
        let output = self.output.take();
        self.with_program(device, grid, |compiled, bindings| {
            run(&device.runtime, compiled, bindings, grid, output)
        })
    }

    /// Calls `work` with the program and its arguments. An empty grid gives the default.
    fn with_program<R: Default>(
        self,
        device: &State,
        grid: Grid,
        work: impl FnOnce(&Arc<Compiled>, &Bindings) -> Result<R>,
    ) -> Result<R> {
        let State { programs, runtime } = device;
        let capabilities = runtime.backend.capabilities();
        let target = Target::new(capabilities, grid.block_size(), grid.is_flat());
        let (name, twin, limits) = (self.name, self.twin, &capabilities.limits);
        Binder::lend(runtime, target, |binder| {
            if !self.bind(limits, grid, binder)? {
                return Ok(R::default());
            }
            let compiled = match programs.find(&binder.key) {
                Some(compiled) => compiled,
                None => {
                    let (kernel, prints) = trace(twin, limits, binder)?;
                    programs.insert(binder.key.clone(), Compiled::new(runtime, kernel, prints)?)
                }
            };
            limits::check_shared(name, limits, compiled.shared_bytes, grid.shared_bytes)?;
            work(&compiled, &binder.bindings)
        })
    }

    /// Takes the arguments and makes the program's key, and says whether any thread will run.
    fn bind(self, limits: &Limits, grid: Grid, binder: &mut Binder) -> Result<bool> {
        let Self { name, twin, bind, hints, .. } = self;
        bind(binder)?;
        if grid.is_empty() {
            return Ok(false);
        }
        let Binder { target, bindings, key, .. } = binder;
        limits::check_grid(name, limits, grid)?;
        limits::check_arguments(name, limits, bindings)?;

        (key.twin, key.name, key.hints) = (twin as usize, name, hints);
        (key.block_size, key.flat_grid) = (target.block_size, target.flat_grid);
        key.signature.describe(bindings);
        Ok(true)
    }
}

impl fmt::Debug for Launch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Launch").field(&self.name).finish()
    }
}

/// The kernel for the arguments that are bound, and whether it prints.
fn trace(twin: fn(&Arguments<'_>), limits: &Limits, binder: &Binder) -> Result<(Kernel, bool)> {
    let Binder { target, bindings, key, .. } = binder;
    let recording =
        Recording::start(Tracer::new(*target, bindings.clone(), key.signature.types.clone()));
    twin(&Arguments(&key.signature));
    let tracer = recording.stop();
    let prints = tracer.prints();
    let kernel = tracer.finish(key.name, key.hints)?;
    limits::check_kernel(limits, &kernel)?;
    Ok((kernel, prints))
}

fn run(
    runtime: &Arc<Runtime>,
    compiled: &Arc<Compiled>,
    bindings: &Bindings,
    grid: Grid,
    output: Option<&mut String>,
) -> Result<()> {
    let with_barrier = grid_barrier::bind(runtime, compiled, bindings, grid.extent())?;
    let bindings = with_barrier.as_deref().unwrap_or(bindings);
    match compiled.prints {
        true => print::run(runtime, compiled, bindings, grid.extent(), output),
        false => runtime.run(compiled, bindings, grid.extent(), None),
    }
}
