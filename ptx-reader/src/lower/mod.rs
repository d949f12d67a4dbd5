//! Turns one kernel, and all that it calls, into IR.

mod arithmetic;
mod atomics;
mod barriers;
mod builder;
mod calls;
mod cancellation;
mod control;
mod copies;
mod form;
mod guesses;
mod layout;
mod memory;
mod moves;
mod objects;
mod operands;
mod parameters;
mod pointers;
mod printf;
mod provenance;
mod recursion;
mod sites;
mod specials;
mod warp;

use std::{rc::Rc, sync::Arc};

use rustc_hash::{FxHashMap, FxHashSet};
use warpsafe_core::{
    Error, Result, SourceSite,
    ir::{BlockId, Kernel, Language, Operand, Reg, Site, SiteId, Terminator, Type},
};

use self::{calls::Frame, form::Form, objects::Objects};
use super::{
    Entry, Module, Setup,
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
    kernel: Kernel,
    /// Where instructions go, and their site.
    block: BlockId,
    site: SiteId,
    /// The predicate of the arithmetic instruction at hand, under which its results are assigned.
    guard: Option<Operand>,
    /// The scope of the instruction at hand, in the last frame.
    scope: usize,
    frames: Vec<Frame<'a>>,
    bodies: FxHashMap<usize, Rc<Body<'a>>>,
    sites: FxHashMap<Site, SiteId>,
    objects: Objects,
    /// The registers that outlive an instruction, in the order of their first use.
    lasting: Vec<Reg>,
    /// The functions that are under way at some recursive call.
    reentered: FxHashSet<usize>,
    /// The start of each variable's initial bytes, once a `printf` needs them.
    texts: Option<Arc<[Option<Vec<u8>>]>>,
    /// The carry flag, the number of recursive calls under way, and the time.
    carry: Reg,
    level: Reg,
    clock: Reg,
    /// Counts towards [`MAX_INSTRUCTIONS`].
    work: usize,
}

pub(crate) fn lower(module: &Module, entry: &Entry, setup: &Setup) -> Result<Kernel> {
    let mut kernel = Kernel::new(entry.name.clone(), setup.block_size);
    kernel.language = Language::Cuda;
    kernel.scalars = vec![Type::U64; entry.parameter_bytes().div_ceil(8)];
    kernel.buffers = (module.variables.len() + setup.buffers.len()) as u32;
    kernel.registers = vec![Type::Bool, Type::U64, Type::U64];
    let mut lowering = Lowering {
        module,
        entry,
        setup,
        kernel,
        block: BlockId(0),
        site: SiteId(0),
        guard: None,
        scope: 0,
        frames: Vec::new(),
        bodies: FxHashMap::default(),
        sites: FxHashMap::default(),
        objects: Objects::new(module, setup),
        lasting: Vec::new(),
        reentered: FxHashSet::default(),
        texts: None,
        carry: Reg(0),
        level: Reg(1),
        clock: Reg(2),
        work: 0,
    };
    let line = module.syntax.functions[entry.function].body.map_or(1, |body| body.1);
    let syntax = &module.syntax;
    // The first site tells the kernel's own file.
    if let Some(file) = syntax.functions[entry.function].file.and_then(|it| syntax.files.get(&it)) {
        lowering.intern(file, 1, 1, None);
    }
    lowering.site = lowering.ptx_site(line);
    match lowering.whole_kernel() {
        Ok(()) => Ok(lowering.kernel.verify().map(|()| lowering.kernel)?),
        Err(Refusal::Placed(error)) => Err(*error),
        Err(Refusal::Here(reason)) => Err(lowering.refusal(reason)),
    }
}

impl<'a> Lowering<'a> {
    fn whole_kernel(&mut self) -> Outcome {
        // The first block is filled last, when it is known what needs a value from the start.
        let (prologue, start) = (self.new_block(), self.new_block());
        self.block = start;
        self.inline(self.entry.function, &[])?;
        self.end(Terminator::Exit);
        (self.block, self.site) = (prologue, self.kernel.blocks[start.0 as usize].site);
        for counter in [self.level, self.clock] {
            self.assign(counter, Operand::constant(Type::U64, 0));
        }
        self.set_strides();
        self.end(Terminator::Jump(start));

        self.resolve_pointers()?;
        layout::order_blocks(&mut self.kernel);
        moves::merge(&mut self.kernel);
        Ok(())
    }

    fn instruction(&mut self, instruction: &Instruction<'a>) -> Outcome {
        (self.site, self.scope) = (self.site_of(instruction), instruction.scope);
        self.guarded(instruction).map_err(|refusal| match refusal {
            Refusal::Here(reason) => {
                let name = [&[instruction.opcode], &instruction.modifiers[..]].concat().join(".");
                let (file, line) = (&self.module.file, instruction.line);
                let message = format!("`{name:.100}` ({file}:{line}): {reason}");
                Refusal::Placed(Box::new(self.refusal(message)))
            }
            placed => placed,
        })
    }

    fn guarded(&mut self, instruction: &Instruction<'a>) -> Outcome {
        let (form, guard) = (&mut Form::new(instruction), instruction.guard.as_ref());
        let guard = guard.map(|guard| self.read(guard, Type::Bool)).transpose()?;
        let effect: fn(&mut Self, &mut Form<'_, 'a>) -> Outcome = match form.opcode {
            "bra" => return self.branch(form, guard).and_then(|()| form.finish()),
            "brx" | "ret" | "exit" | "trap" => Self::control,
            "call" => Self::call,
            "ld" if self.is_first_guess(instruction) => Self::first_guess,
            "sub" if self.is_cancellation(instruction) => Self::cancellation,
            "ld" | "ldu" | "st" => Self::load_or_store,
            "atom" | "red" => Self::atomic,
            "membar" | "fence" => Self::fence,
            "cp" => Self::asynchronous_copy,
            "bar" | "barrier" => Self::barrier,
            "shfl" | "vote" | "match" | "redux" | "activemask" | "elect" => Self::warp_operation,
            "nanosleep" | "prefetch" | "prefetchu" | "createpolicy" => Self::hint,
            "cvta" | "isspacep" => Self::address_space,
            _ => {
                self.guard = guard;
                let lowered = self.arithmetic(form);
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
        Error::Unsupported { message, site: SourceSite::resolve(&self.kernel.sites, self.site) }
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
