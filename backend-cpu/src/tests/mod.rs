//! Tests on IR that is built by hand. The conformance suite covers the kernel language.

mod arithmetic;
mod bounds;
mod cooperation;
mod cutting;
mod fenced;
mod groups;
mod launches;
mod reductions;
mod stores;

use std::{borrow::BorrowMut, sync::Arc};

use fenced::Fenced;
use warpsafe_core::{
    Report,
    backend::{Dispatch, Outcome, Program, Region},
    ir::{Type::*, *},
};

use crate::{codegen, run::CpuProgram};
use Processor::*;

const ORDER: MemoryOrder = MemoryOrder::AcqRel;
const SCOPE: Scope = Scope::Device;
/// The only buffer, of `u64` words.
const DATA: ArrayId = ArrayId(0);

/// The extensions that code may use. Cranelift has other rules for each set.
#[derive(Clone, Copy, Debug)]
enum Processor {
    Baseline,
    /// An x86 with SSE 4.2 but no AVX, whose instructions need aligned vectors.
    Nehalem,
    Native,
}

const PROCESSORS: [Processor; 3] = [Baseline, Nehalem, Native];

impl Processor {
    /// This one for half of all seeds.
    fn of_seed(seed: u64) -> Self {
        PROCESSORS[(seed % 4).min(2) as usize]
    }

    fn isa(self) -> cranelift_codegen::isa::OwnedTargetIsa {
        let builder = cranelift_native::builder_with_options(matches!(self, Native)).unwrap();
        #[cfg(target_arch = "x86_64")]
        if matches!(self, Nehalem) && is_x86_feature_detected!("sse4.2") {
            let mut builder = builder;
            cranelift_codegen::settings::Configurable::enable(&mut builder, "nehalem").unwrap();
            return codegen::isa(builder).unwrap();
        }
        codegen::isa(builder).unwrap()
    }
}

fn int(value: u32) -> Operand {
    Operand::constant(U32, value.into())
}

fn word(array: ArrayId, index: Operand) -> Address {
    Address { array, index, stride: 8, offset: 0 }
}

/// A kernel with the buffer [`DATA`], and a site for each of the lines 0 to 3.
fn builder(block_size: [u32; 3]) -> Builder {
    let site = |line| Site { file: "test".into(), line, column: 1, caller: None };
    let mut k = Builder::new(Kernel::new("test", block_size));
    (k.kernel.buffers, k.kernel.sites) = (1, (0..4).map(site).collect());
    k.words(Storage::Global { argument: 0, align: 8, read_only: false });
    k
}

trait Testing: BorrowMut<Builder> + InstBuilder {
    fn words(&mut self, storage: Storage) -> ArrayId {
        self.borrow_mut().array("array", 8, storage)
    }

    fn update(&mut self, lhs: Operand, op: BinaryOp, rhs: Operand) {
        self.emit(Op::Binary { dst: lhs.reg().unwrap(), op, lhs, rhs });
    }

    fn thread(&mut self) -> Operand {
        self.borrow_mut().special(Special::ThreadIndex(Axis::X))
    }

    fn atomic(&mut self, op: AtomicOp, at: Address, value: Operand) -> Operand {
        let ty = self.type_of(value);
        self.compute(ty, |dst| Op::AtomicUpdate { dst, op, at, value, order: ORDER, scope: SCOPE })
    }

    fn spin_until(&mut self, at: Address, wanted: Operand) {
        let order = MemoryOrder::Acquire;
        self.borrow_mut().repeat(|k| {
            k.emit(Op::Poll);
            let seen = k.compute(U32, |dst| Op::AtomicLoad { dst, at, order, scope: SCOPE });
            k.compare(Comparison::Ne, seen, wanted)
        });
    }

    /// Adds so much uniform work that groups pay, whatever their lanes do one by one.
    fn favour_groups(&mut self) {
        for _ in 0..3 * self.borrow().kernel.insts().count() {
            self.compute(U32, |dst| Op::Move { dst, src: int(0) });
        }
    }

    fn compile(&self, processor: Processor) -> CpuProgram {
        let isa = processor.isa();
        let program =
            CpuProgram::compile(Arc::new(self.borrow().kernel.clone()), isa.clone()).unwrap();
        for function in &program.code.functions {
            cranelift_codegen::verify_function(function, &*isa).unwrap();
        }
        program
    }

    /// Launches a row of blocks on this many zeroed words.
    fn run(&self, blocks: u32, words: usize) -> Result<Vec<u64>, Report> {
        launch(&self.compile(Native), [blocks, 1, 1], &[], words)
    }
}

impl Testing for Builder {}

fn launch(
    program: &CpuProgram,
    grid: [u32; 3],
    scalars: &[u64],
    words: usize,
) -> Result<Vec<u64>, Report> {
    launch_with(program, grid, scalars, words, &[])
}

/// The `inputs` are the buffers after [`DATA`], which ends where memory does.
fn launch_with(
    program: &CpuProgram,
    grid: [u32; 3],
    scalars: &[u64],
    words: usize,
    inputs: &[Region],
) -> Result<Vec<u64>, Report> {
    let data = Fenced::zeroed(words * 8);
    let regions = [&[data.last(words * 8)], inputs].concat();
    let mut dispatch = Dispatch::new(grid, scalars, &regions);
    dispatch.dynamic_shared_bytes = 8192;
    // SAFETY: each test's kernel stays inside the buffers that the test asks for.
    if let Outcome::Faulted(report) = unsafe { program.launch(&dispatch) }.unwrap() {
        return Err(report);
    }
    let (before, own) = data.bytes().split_at(regions[0].offset);
    assert!(before.iter().all(|&byte| byte == 0));
    Ok(own.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect())
}

/// How many of a program's loads and stores are of vectors.
fn vector_accesses(program: &CpuProgram) -> usize {
    let count = |func: &cranelift_codegen::ir::Function| {
        let insts = func.layout.blocks().flat_map(|block| func.layout.block_insts(block));
        let accesses = insts.filter(|&inst| func.dfg.insts[inst].load_store_offset().is_some());
        accesses.filter(|&inst| func.dfg.ctrl_typevar(inst).is_vector()).count()
    };
    program.code.functions.iter().map(count).sum()
}
