//! Turns one kernel, and all that it calls, into IR.

mod arithmetic;
mod atomics;
mod barriers;
mod builder;
mod bulk;
mod calls;
mod cancellation;
mod clusters;
mod control;
mod copies;
mod features;
mod form;
mod heap;
mod layout;
mod locals;
mod matrices;
mod memory;
mod objects;
mod operands;
mod parameters;
mod phases;
mod pointers;
mod printf;
mod provenance;
mod recursion;
mod sites;
mod specials;
mod textures;
mod toolkit;
mod warp;

use std::{collections::BTreeSet, rc::Rc, sync::Arc};

use rustc_hash::{FxHashMap, FxHashSet};
use warpsafe_core::{
    Error, Result, SourceSite,
    ir::{
        Builder, Foreign, InstBuilder, Kernel, Language, Operand, Reg, Site, SiteId, Terminator,
        Type, passes,
    },
};

use self::{calls::Frame, form::Form, locals::Locals, objects::Objects};
use crate::{
    entry::Entry,
    module::{BufferInfo, Module, Setup},
    syntax::{Body, Instruction, Mistake, Term},
};

/// The most instructions of a kernel, once its calls are inlined.
const MAX_INSTRUCTIONS: usize = 4 << 20;

/// Why a kernel cannot be lowered.
enum Refusal {
    /// Something about the instruction at hand.
    Here(String),
    Placed(Box<Error>),
}

type Outcome<T = ()> = Result<T, Refusal>;

fn refuse<T>(reason: impl Into<String>) -> Outcome<T> {
    Err(Refusal::Here(reason.into()))
}

/// The state of one lowering. Each file here adds the methods for its job.
struct Lowering<'a> {
    module: &'a Module,
    entry: &'a Entry,
    setup: &'a Setup,
    code: Builder,
    /// The predicate of the arithmetic instruction at hand, under which its results are assigned.
    guard: Option<Operand>,
    /// The scope of the instruction at hand, in the last frame.
    scope: usize,
    frames: Vec<Frame<'a>>,
    bodies: FxHashMap<usize, (Rc<Body<'a>>, Rc<Locals>)>,
    sites: FxHashMap<Site, SiteId>,
    objects: Objects,
    /// The registers that outlive an instruction, in the order of their first use.
    lasting: Vec<Reg>,
    /// Those of the toolkit's functions in a debug build.
    toolkit_registers: BTreeSet<Reg>,
    /// The functions that are under way at some recursive call.
    reentered: FxHashSet<usize>,
    /// The start of each variable's initial bytes, once a `printf` needs them.
    texts: Option<Arc<[Option<Vec<u8>>]>>,
    /// The bytes that `alloca` has given.
    stack_used: Reg,
    /// The carry flag, the number of recursive calls under way, and the time.
    carry: Reg,
    level: Reg,
    clock: Reg,
    /// Counts towards [`MAX_INSTRUCTIONS`].
    work: usize,
}

impl Module {
    /// The IR of the kernel with this index in [`entries`](Self::entries), for the simulator.
    ///
    /// Its scalars are the bytes of the parameters, as `U64` words. Its buffers are all the
    /// [`variables`](Self::variables), and then those of the setup. One that it cannot reach is no
    /// array of the IR.
    ///
    /// # Errors
    ///
    /// [`Error::Unsupported`], with the name and the line of what we lack, or [`Error::InvalidPtx`].
    /// A debug build keeps code that never runs, so there a feature that we lack refuses only a
    /// launch that comes to it.
    pub fn lower(&self, entry: usize, setup: &Setup) -> Result<Kernel> {
        let (index, len) = (entry, self.entries().len());
        lower(self, self.entries().get(index).ok_or(Error::IndexOutOfBounds { index, len })?, setup)
    }
}

fn lower(module: &Module, entry: &Entry, setup: &Setup) -> Result<Kernel> {
    let mut kernel = Kernel::new(entry.name.clone(), setup.block_size);
    (kernel.language, kernel.of_toolkit) = (Language::Cuda, entry.from_toolkit);
    let unplaced = setup.buffers.iter().filter(|it| it.address == BufferInfo::AT_LAUNCH).count();
    kernel.scalars = vec![Type::U64; entry.parameter_bytes().div_ceil(8) + 2 * unplaced];
    kernel.scalars.extend(setup.has_grid_barrier.then_some(Type::U64));
    kernel.buffers = (module.variables.len() + setup.buffers.len()) as u32;
    kernel.registers = vec![Type::Bool, Type::U64, Type::U64, Type::U64];
    kernel.cluster_size = entry.cluster_for(setup)?;
    let mut lowering = Lowering {
        module,
        entry,
        setup,
        code: Builder::new(kernel),
        guard: None,
        scope: 0,
        frames: Vec::new(),
        bodies: FxHashMap::default(),
        sites: FxHashMap::default(),
        objects: Objects::new(module, setup),
        lasting: Vec::new(),
        toolkit_registers: BTreeSet::new(),
        reentered: FxHashSet::default(),
        texts: None,
        stack_used: Reg(3),
        carry: Reg(0),
        level: Reg(1),
        clock: Reg(2),
        work: 0,
    };
    let line = module.syntax.functions[entry.function].body.map_or(1, |body| body.1);
    // The first site tells the kernel's own file.
    if let Some(file) = module.syntax.file_of(&module.syntax.functions[entry.function]) {
        lowering.intern(file, 1, 1, None);
    }
    lowering.code.site = lowering.ptx_site(line);
    match lowering.whole_kernel() {
        Ok(()) => Ok(lowering.code.kernel),
        Err(Refusal::Placed(error)) => Err(*error),
        Err(Refusal::Here(reason)) => Err(lowering.refusal(reason)),
    }
}

impl<'a> Lowering<'a> {
    fn whole_kernel(&mut self) -> Outcome {
        // The first block is filled last, when it is known what needs a value from the start.
        let (prologue, start) = (self.code.block, self.code.new_block());
        self.code.block = start;
        self.inline(self.entry.function, &[])?;
        self.end(Terminator::Exit);
        (self.code.block, self.code.site) =
            (prologue, self.code.kernel.blocks[start.0 as usize].site);
        for counter in [self.level, self.clock, self.stack_used] {
            self.assign(counter, Operand::constant(Type::U64, 0));
        }
        self.set_strides();
        self.clear_toolkit_variables();
        self.end(Terminator::Jump(start));

        self.resolve_pointers()?;
        layout::order_blocks(&mut self.code.kernel);
        self.code.kernel.verify().map_err(|invalid| Refusal::Placed(Box::new(invalid.into())))?;
        passes::tidy(&mut self.code.kernel);
        if self.module.syntax.is_debug {
            // It branches for each `?:` and `&&`, which would use a value that is then discarded.
            passes::flatten_branches(&mut self.code.kernel);
        }
        cancellation::mark(&mut self.code.kernel);
        Ok(())
    }

    fn instruction(&mut self, instruction: &Instruction<'a>) -> Outcome {
        (self.code.site, self.scope) = (self.site_of(instruction), instruction.scope);
        let start = self.code.block;
        let reason = match self.guarded(instruction) {
            Err(Refusal::Here(reason)) => reason,
            other => return other,
        };
        let name = [&[instruction.opcode], &instruction.modifiers[..]].concat().join(".");
        let place = format!("`{name:.100}` ({}:{})", self.module.file, instruction.line);
        let message = match features::lacking(instruction) {
            Some(feature) if self.module.syntax.is_debug => {
                self.code.block = start;
                let guard = instruction.guard.as_ref().map(|it| self.read(it, Type::Bool));
                return self.when(guard.unwrap_or(Ok(builder::truth(true)))?, |this| {
                    this.refuse_if_reached(feature)
                });
            }
            Some(feature) => format!("{}: {place}", features::lacks(feature)),
            None => format!("{place}: {reason}"),
        };
        Err(Refusal::Placed(Box::new(self.refusal(message))))
    }

    fn refuse_if_reached(&mut self, feature: &str) -> Outcome {
        if let Error::Unsupported { message, .. } = self.refusal(features::lacks(feature)) {
            self.emit(Foreign::Refuse { message }.into());
        }
        Ok(())
    }

    fn guarded(&mut self, instruction: &Instruction<'a>) -> Outcome {
        let (form, guard) = (&mut Form::new(instruction), instruction.guard.as_ref());
        let guard = guard.map(|guard| self.read(guard, Type::Bool)).transpose()?;
        let effect: fn(&mut Self, &mut Form<'_, 'a>) -> Outcome = match form.opcode {
            "bra" => {
                let is_trusted = self.is_toolkits(instruction);
                let guard = guard.map(|guard| if is_trusted { self.trusted(guard) } else { guard });
                return self.branch(form, guard).and_then(|()| form.finish());
            }
            "brx" | "ret" | "exit" | "trap" => Self::control,
            "call" => Self::call,
            "st" | "red" if form.has("async") => Self::signalled_store,
            "barrier" if form.has("cluster") => Self::cluster_barrier,
            "tex" | "txq" | "suq" | "suld" | "sust" => Self::texture,
            "mbarrier" if self.is_toolkits(instruction) => |this, form| this.mbarrier(form, true),
            "mbarrier" => |this, form| this.mbarrier(form, false),
            "tensormap" => Self::tensor_map,
            "mma" | "wmma" | "wgmma" | "ldmatrix" | "stmatrix" | "movmatrix" => Self::matrix,
            "alloca" | "stacksave" | "stackrestore" => Self::stack_operation,
            "ld" | "ldu" | "st" => Self::load_or_store,
            "atom" | "red" => Self::atomic,
            "membar" | "fence" => Self::fence,
            "cp" => Self::asynchronous_copy,
            "bar" | "barrier" => Self::barrier,
            "shfl" | "vote" | "match" | "redux" | "activemask" | "elect" => Self::warp_operation,
            "nanosleep" | "prefetch" | "prefetchu" | "createpolicy" | "griddepcontrol"
            | "setmaxnreg" | "applypriority" => Self::hint,
            "cvta" | "isspacep" => Self::address_space,
            _ => {
                self.guard = guard;
                let lowered = match self.address_of_local(form) {
                    Ok(false)
                        if form.opcode == "sub"
                            && self.module.syntax.is_debug
                            && self.is_toolkits(instruction) =>
                    {
                        self.cancel(form)
                    }
                    Ok(false) => self.calculate(form),
                    other => other.map(drop),
                };
                self.guard = None;
                return lowered.and_then(|()| form.finish()).and_then(|()| self.spend(0));
            }
        };
        match guard {
            Some(guard) => self.when(guard, |this| effect(this, form))?,
            None => effect(self, form)?,
        }
        form.finish().and_then(|()| self.spend(0))
    }

    /// Counts work that emits no instruction, and refuses a kernel that has taken too much.
    fn spend(&mut self, work: usize) -> Outcome {
        self.work += work;
        match self.work > MAX_INSTRUCTIONS {
            true => refuse(format!(
                "with its calls inlined it has over {MAX_INSTRUCTIONS} instructions"
            )),
            false => Ok(()),
        }
    }

    fn refusal(&self, reason: String) -> Error {
        let message = format!("kernel `{}` cannot be checked: {reason}", self.entry.name);
        Error::Unsupported {
            message,
            site: SourceSite::resolve(&self.code.kernel.sites, self.code.site),
        }
    }

    fn invalid(&self, Mistake { line, message }: Mistake) -> Refusal {
        Refusal::Placed(Box::new(Error::InvalidPtx {
            file: self.module.file.clone(),
            line,
            message,
        }))
    }
}

/// The elements of a vector operand, or the operand itself.
fn elements<'t, 'a>(term: &'t Term<'a>) -> &'t [Term<'a>] {
    match term {
        Term::Vector(elements) => elements,
        single => std::slice::from_ref(single),
    }
}
