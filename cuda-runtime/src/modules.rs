//! The PTX that a program has handed over, with its kernels and variables. It is parsed at first use.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use warpsafe_core::ir::{CheckKind, Op, Scope};
use warpsafe_ptx_reader::{Entry, Setup};
use warpsafe_simulator::direct::Prepared;

use crate::{
    call::Call,
    device::{Device, SHARED_BYTES},
    errors::{Code, Outcome, Stop, unknown},
    fatbin::{self, Ptx},
    memory::Kind,
};

/// When there are this many programs, they are all dropped.
const MOST_PROGRAMS: usize = 512;

const NO_PTX: &str = "the program's kernels have no PTX that can be read; build it with `warpsafe nvcc` in place of `nvcc`";

#[derive(Default)]
pub(crate) struct Module {
    files: Vec<Ptx>,
    parsed: Option<Arc<warpsafe_ptx_reader::Module>>,
    /// The allocation of each variable.
    pub(crate) variables: Vec<u64>,
    /// Those of the `__managed__` ones, which outlive a reset.
    managed: FxHashMap<usize, u64>,
}

/// A kernel, as the program knows it.
pub(crate) struct Function {
    pub(crate) module: u64,
    pub(crate) symbol: String,
    /// The most dynamic shared memory, if the program has said.
    pub(crate) shared_limit: Option<u64>,
    found: Option<Found>,
}

/// A kernel in its parsed module.
#[derive(Clone)]
pub(crate) struct Found {
    pub(crate) module: u64,
    pub(crate) ptx: Arc<warpsafe_ptx_reader::Module>,
    pub(crate) index: usize,
    pub(crate) name: Arc<str>,
    pub(crate) architecture: u32,
    /// Its static shared memory, and a thread's local memory.
    pub(crate) shared_bytes: u64,
    pub(crate) local_bytes: u64,
}

pub(crate) struct Program {
    pub(crate) prepared: Prepared,
    /// Whether it has a pointer of unknown origin, which may lead wherever memory points.
    pub(crate) is_open: bool,
    /// Whether it has a fence or an atomic that releases to the host.
    pub(crate) releases: bool,
}

impl Device {
    /// That of a launch with no buffers.
    pub(crate) fn setup(&self, block: [u32; 3]) -> Setup {
        let mut setup = Setup::new(block);
        (setup.multiprocessors, setup.has_grid_barrier) =
            (Some(self.multiprocessors() as u32), true);
        setup
    }
}

impl Found {
    pub(crate) fn entry(&self) -> &Entry {
        &self.ptx.entries()[self.index]
    }
}

#[derive(Default)]
pub(crate) struct Modules {
    pub(crate) all: FxHashMap<u64, Module>,
    /// By the address of the host's twin, or by a handle of the driver's.
    pub(crate) functions: FxHashMap<u64, Function>,
    /// By the address of the host's twin, the module and the symbol of each variable.
    pub(crate) symbols: FxHashMap<u64, (u64, String)>,
    /// The newest that any PTX needs.
    pub(crate) architecture: u32,
    /// Whether any are the runtime's.
    pub(crate) has_runtime: bool,
    /// How many variables have been given addresses.
    variables: usize,
    programs: FxHashMap<(u64, usize, Setup), Arc<Program>>,
}

impl Modules {
    pub(crate) fn add_function(&mut self, handle: u64, module: u64, symbol: String) {
        self.functions.insert(handle, Function { module, symbol, shared_limit: None, found: None });
    }

    /// Has the variables made anew at their next use.
    pub(crate) fn reset(&mut self) {
        self.all.values_mut().for_each(|module| module.variables.clear());
        self.functions.values_mut().for_each(|function| function.shared_limit = None);
    }
}

impl Call<'_> {
    /// Gives the handle of a new module.
    pub(crate) fn add_module(&mut self, image: u64) -> Outcome<u64> {
        let (files, handle) = (fatbin::read(self.link, image)?, self.device.handle());
        let modules = &mut self.device.modules;
        modules.architecture =
            files.iter().fold(modules.architecture, |all, it| all.max(it.architecture));
        modules.all.insert(handle, Module { files, ..Module::default() });
        Ok(handle)
    }

    pub(crate) fn remove_module(&mut self, handle: u64) -> Outcome {
        let modules = &mut self.device.modules;
        let module = modules.all.remove(&handle).ok_or_else(|| unknown("module"))?;
        modules.functions.retain(|_, function| function.module != handle);
        modules.programs.retain(|key, _| key.0 != handle);
        module.variables.into_iter().try_for_each(|start| self.release(start))
    }

    /// Parses a module and makes its variables, if that is still to do.
    pub(crate) fn load(&mut self, handle: u64) -> Outcome<Arc<warpsafe_ptx_reader::Module>> {
        let (in_driver, modules) = (self.in_driver(), &mut self.device.modules);
        let module = modules.all.get_mut(&handle).ok_or_else(|| unknown("module"))?;
        let ptx = match &module.parsed {
            Some(ptx) => ptx.clone(),
            None if module.files.is_empty() => return Err(Stop::Refusal(NO_PTX.into())),
            None => {
                let text = fatbin::text(&module.files)?;
                let ptx = match warpsafe_ptx_reader::Module::parse_after(
                    "the program's PTX",
                    &text,
                    modules.variables,
                ) {
                    // What starts as PTX does may be right, and beyond us.
                    Err(error)
                        if in_driver && !text.windows(13).any(|it| it == b".address_size") =>
                    {
                        return Err(Stop::Error(Code::INVALID_PTX, error.to_string()));
                    }
                    parsed => parsed?,
                };
                modules.variables += ptx.variables().len();
                module.parsed.insert(Arc::new(ptx)).clone()
            }
        };
        if module.variables.len() < ptx.variables().len() {
            let (managed, mut starts) = (module.managed.clone(), Vec::new());
            for (index, variable) in ptx.variables().iter().enumerate() {
                let start = managed.get(&index).copied().unwrap_or(ptx.variable_address(index));
                if !managed.contains_key(&index) {
                    self.adopt(start, variable.size as u64, Kind::Variable)?;
                    self.device.memory.get(start).initialise(ptx.initial_bytes(index))?;
                }
                starts.push(start);
            }
            self.device.modules.all.entry(handle).or_default().variables = starts;
        }
        Ok(ptx)
    }

    /// The index of a variable, and its allocation.
    pub(crate) fn variable(&mut self, module: u64, symbol: &str) -> Outcome<(usize, u64)> {
        let index = self.load(module)?.variables().iter().position(|it| it.symbol == symbol);
        let index = index.ok_or_else(|| {
            Stop::Error(Code::NOT_FOUND, format!("the module has no variable `{symbol}`"))
        })?;
        Ok((index, self.device.modules.all[&module].variables[index]))
    }

    /// The start and the size of the variable whose twin on the host lies at an address.
    pub(crate) fn symbol(&mut self, twin: u64) -> Outcome<[u64; 2]> {
        let unknown = || {
            Stop::Error(
                Code::INVALID_SYMBOL,
                "it is no `__device__` or `__constant__` variable".into(),
            )
        };
        let (module, symbol) =
            self.device.modules.symbols.get(&twin).cloned().ok_or_else(unknown)?;
        let (_, start) = self.variable(module, &symbol)?;
        Ok([start, self.device.memory.get(start).bytes])
    }

    /// Moves a variable to memory that the host can address, and gives its new start.
    pub(crate) fn manage(&mut self, module: u64, symbol: &str) -> Outcome<u64> {
        let ((index, old), ptx) = (self.variable(module, symbol)?, self.load(module)?);
        let bytes = self.device.memory.get(old).bytes;
        let start = self.allocate(bytes, Kind::Managed)?;
        self.device.memory.get(start).is_variable = true;
        self.link.write(start, ptx.initial_bytes(index))?;
        let module = self.device.modules.all.entry(module).or_default();
        module.variables[index] = start;
        module.managed.insert(index, start);
        Ok(start)
    }

    pub(crate) fn function(&mut self, handle: u64) -> Outcome<Found> {
        let function =
            self.device.modules.functions.get(&handle).ok_or_else(|| unknown("kernel"))?;
        if let Some(found) = &function.found {
            return Ok(found.clone());
        }
        let (module, symbol) = (function.module, function.symbol.clone());
        let ptx = self.load(module)?;
        let index = ptx
            .entries()
            .iter()
            .position(|it| it.symbol == symbol)
            .ok_or_else(|| Stop::Refusal(NO_PTX.into()))?;
        let kernel = ptx.lower(index, &self.device.setup([1; 3]))?;
        let modules = &mut self.device.modules;
        let found = Found {
            module,
            name: (*ptx.entries()[index].name).into(),
            architecture: modules.all[&module].files[0].architecture,
            shared_bytes: kernel.shared_layout().static_bytes,
            local_bytes: kernel.local_bytes(),
            ptx,
            index,
        };
        modules.functions.entry(handle).and_modify(|it| it.found = Some(found.clone()));
        Ok(found)
    }

    /// The most dynamic shared memory that a launch of a kernel may ask for.
    pub(crate) fn shared_limit(&mut self, handle: u64) -> Outcome<u64> {
        let usual = SHARED_BYTES[0].saturating_sub(self.function(handle)?.shared_bytes);
        Ok(self.device.modules.functions[&handle].shared_limit.unwrap_or(usual))
    }

    /// A kernel for the simulator. The setup has no addresses, so other buffers need no other one.
    pub(crate) fn program(&mut self, kernel: &Found, setup: Setup) -> Outcome<Arc<Program>> {
        let (programs, key) =
            (&mut self.device.modules.programs, (kernel.module, kernel.index, setup));
        if let Some(known) = programs.get(&key) {
            return Ok(known.clone());
        }
        if programs.len() == MOST_PROGRAMS {
            programs.clear();
        }
        let lowered = kernel.ptx.lower(kernel.index, &key.2)?;
        let is_open =
            lowered.insts().any(|it| matches!(it.op, Op::Check { kind: CheckKind::Address, .. }));
        let releases = lowered.insts().any(|it| match it.op {
            Op::Fence { order, scope }
            | Op::AtomicStore { order, scope, .. }
            | Op::AtomicUpdate { order, scope, .. }
            | Op::CompareExchange { order, scope, .. } => {
                order.releases() && scope == Scope::System
            }
            _ => false,
        });
        let prepared = self.session.simulator.prepare(lowered)?;
        let program = Arc::new(Program { prepared, is_open, releases });
        programs.insert(key, program.clone());
        Ok(program)
    }
}
