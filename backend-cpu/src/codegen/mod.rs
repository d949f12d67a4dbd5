//! From a plan to machine code, through Cranelift.

mod access;
mod anchors;
mod arithmetic;
mod bundles;
mod choices;
mod clif;
mod extremes;
mod flow;
mod group;
mod host;
mod instruction;
mod loops;
mod piece;
mod reductions;
mod schedule;
mod stores;

use std::{
    mem::{self, ManuallyDrop},
    panic::{self, AssertUnwindSafe},
};

use cranelift_codegen::{
    Context,
    ir::{AbiParam, InstBuilder, Signature, types},
    isa::{CallConv, OwnedTargetIsa},
};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{FuncId, Module, ModuleError};
#[cfg(test)]
pub(crate) use host::isa;
pub(crate) use host::{PREFETCH, native_isa};
use warpsafe_core::{
    Error, Result,
    ir::{CheckKind, SiteId, Storage},
};

use crate::{
    abi::Entry,
    memory::Allocation,
    plan::{Plan, Route},
};

/// A way in which generated code can end its block.
pub(crate) enum Failure {
    Check(SiteId, CheckKind),
    /// The only thread of a block is missing from the mask of its warp operation.
    OutsideMask(SiteId),
}

/// The code that starts at one cut.
#[derive(Clone, Copy)]
pub(crate) struct Piece {
    pub(crate) entry: Entry,
    /// The same for groups of so many threads, a power of two that divides both ends of the range.
    /// It gives the first thread of the group that gave up, or the end.
    pub(crate) groups: Option<(Entry, usize)>,
}

/// A kernel's machine code, which is freed with this value.
pub(crate) struct Code {
    /// The piece that starts at each cut.
    pub(crate) pieces: Vec<Piece>,
    /// Whether the only piece loops over blocks as well as threads.
    pub(crate) is_over_blocks: bool,
    pub(crate) failures: Vec<Failure>,
    /// For each array, its contents if it is constant. The code holds their addresses.
    tables: Vec<Option<Allocation>>,
    module: ManuallyDrop<JITModule>,
    /// Optimises each function, which the module then only lowers.
    isa: OwnedTargetIsa,
    /// What Cranelift was given.
    #[cfg(test)]
    pub(crate) functions: Vec<cranelift_codegen::ir::Function>,
}

// SAFETY: the module is touched only through `&mut self`; the other fields are `Sync`.
unsafe impl Sync for Code {}

impl Code {
    pub(crate) fn new(plan: &Plan, isa: OwnedTargetIsa) -> Result<Self> {
        let tables = plan.kernel.arrays.iter().map(|array| table(&array.storage));
        let tables = tables.collect::<Result<_>>()?;
        let lowering = host::unoptimising(&*isa)?;
        let mut builder = JITBuilder::with_isa(lowering, cranelift_module::default_libcall_names());
        builder.symbols(host::libcalls());
        let module = ManuallyDrop::new(JITModule::new(builder));
        let mut code = Self {
            pieces: Vec::new(),
            is_over_blocks: false,
            failures: Vec::new(),
            tables,
            module,
            isa,
            #[cfg(test)]
            functions: Vec::new(),
        };
        // Cranelift panics on code that it cannot handle, where we owe an error.
        let log = match panic::catch_unwind(AssertUnwindSafe(|| code.generate(plan))) {
            Ok(Ok(())) => return Ok(code),
            Ok(Err(error)) => format!("{error:?}"),
            Err(panic) => (panic.downcast_ref::<String>().map(String::as_str))
                .or(panic.downcast_ref::<&str>().copied())
                .unwrap_or("Cranelift panicked")
                .into(),
        };
        Err(Error::Compile { kernel: plan.kernel.name.to_string(), log })
    }

    fn generate(&mut self, plan: &Plan) -> Result<(), Box<ModuleError>> {
        let mut context = self.module.make_context();
        let mut builder_context = FunctionBuilderContext::new();
        let yield_core = self.define_yield(&mut context, &mut builder_context)?;
        let (target, mut functions) = (self.module.target_config(), Vec::new());
        for cut in 0..plan.graph.cuts.len() {
            let mut groups = None;
            for route in Route::all(plan, cut) {
                let (mut builder, links) =
                    self.begin(&mut context, &mut builder_context, yield_core);
                let is_fit = group::emit(&mut builder, plan, &route, cut, links);
                builder.finalize(target);
                if is_fit {
                    extremes::lower(&mut context.func);
                    // Over a tile in shared memory, the vectors' chains would run one after another.
                    if !plan.graph.is_cut() {
                        schedule::sink_loads(&mut context.func);
                    }
                    anchors::insert(&mut context.func, true);
                    groups = Some((self.define(&mut context)?, route.width));
                    break;
                }
                self.module.clear_context(&mut context);
            }
            let over_blocks = !plan.graph.is_cut() && groups.is_none();
            self.is_over_blocks = over_blocks;
            let (mut builder, links) = self.begin(&mut context, &mut builder_context, yield_core);
            let vectors = piece::emit(&mut builder, plan, cut, links, over_blocks);
            builder.finalize(target);
            reductions::vectorize(&mut context.func, &vectors);
            stores::vectorize(&mut context.func, &vectors);
            extremes::lower(&mut context.func);
            schedule::sink_loads(&mut context.func);
            anchors::insert(&mut context.func, false);
            functions.push((self.define(&mut context)?, groups));
        }

        self.module.finalize_definitions()?;
        // SAFETY: each function has the signature of an entry, in the platform's convention.
        let address = |function| unsafe {
            mem::transmute::<*const u8, Entry>(self.module.get_finalized_function(function))
        };
        for (function, groups) in functions {
            let groups = groups.map(|(function, width)| (address(function), width));
            self.pieces.push(Piece { entry: address(function), groups });
        }
        Ok(())
    }

    /// Starts a function with the signature of an entry.
    fn begin<'a>(
        &'a mut self,
        context: &'a mut Context,
        builder_context: &'a mut FunctionBuilderContext,
        yield_core: FuncId,
    ) -> (FunctionBuilder<'a>, piece::Links<'a>) {
        context.func.signature = self.module.make_signature();
        context.func.signature.params = vec![AbiParam::new(types::I64); 4];
        context.func.signature.returns.push(AbiParam::new(types::I64));
        let yield_core = self.module.declare_func_in_func(yield_core, &mut context.func);
        // Two functions of a module may lie too far apart for a relative call.
        context.func.dfg.ext_funcs[yield_core].colocated = false;
        let links = piece::Links { yield_core, tables: &self.tables, failures: &mut self.failures };
        (FunctionBuilder::new(&mut context.func, builder_context), links)
    }

    /// Wraps [`host::yield_core`] to preserve every register, so that a loop spills nothing for it.
    fn define_yield(
        &mut self,
        context: &mut Context,
        builder_context: &mut FunctionBuilderContext,
    ) -> Result<FuncId, Box<ModuleError>> {
        context.func.signature = Signature::new(CallConv::PreserveAll);
        let mut builder = FunctionBuilder::new(&mut context.func, builder_context);
        let start = builder.create_block();
        flow::enter(&mut builder, start);
        let signature = builder.import_signature(self.module.make_signature());
        let callee = builder.ins().iconst(types::I64, host::yield_core as *const () as i64);
        builder.ins().call_indirect(signature, callee, &[]);
        builder.ins().return_(&[]);
        builder.finalize(self.module.target_config());
        self.define(context)
    }

    fn define(&mut self, context: &mut Context) -> Result<FuncId, Box<ModuleError>> {
        context.optimize(&*self.isa, &mut Default::default()).map_err(ModuleError::from)?;
        choices::gather(&mut context.func);
        loops::tidy(context);
        #[cfg(test)]
        self.functions.push(context.func.clone());
        let function = self.module.declare_anonymous_function(&context.func.signature)?;
        self.module.define_function(function, context)?;
        self.module.clear_context(context);
        Ok(function)
    }
}

impl Drop for Code {
    fn drop(&mut self) {
        // SAFETY: the module is not used again, and a piece is only called while `self` is borrowed.
        unsafe { ManuallyDrop::take(&mut self.module).free_memory() };
    }
}

/// An aligned copy of a constant array.
fn table(storage: &Storage) -> Result<Option<Allocation>> {
    let Storage::Constant(bytes) = storage else { return Ok(None) };
    let copy = Allocation::zeroed(bytes.len())?;
    // SAFETY: the allocation is new and as long as the array.
    unsafe { copy.start().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
    Ok(Some(copy))
}
