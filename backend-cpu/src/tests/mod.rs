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

use std::sync::Arc;

use fenced::Fenced;
use warpsafe_core::{
    Report,
    backend::{Dispatch, Outcome, Program, Region},
    ir::{Type::*, *},
};

use crate::{codegen, program::CpuProgram};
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

/// Builds a kernel. An instruction's line is what `line` was last set to.
struct Builder {
    kernel: Kernel,
    line: u32,
}

impl Builder {
    fn new(block_size: [u32; 3]) -> Self {
        let site = |line| Site { file: "test".into(), line, column: 1, caller: None };
        let mut kernel = Kernel::new("test", block_size);
        (kernel.buffers, kernel.sites) = (1, (0..4).map(site).collect());
        let mut builder = Self { kernel, line: 0 };
        builder.array(Storage::Global { argument: 0, align: 8, read_only: false });
        builder.open();
        builder
    }

    fn array(&mut self, storage: Storage) -> ArrayId {
        self.kernel.arrays.push(Array { name: "array".into(), element_size: 8, storage });
        ArrayId(self.kernel.arrays.len() as u32 - 1)
    }

    fn open(&mut self) -> BlockId {
        let block = Block { insts: Vec::new(), terminator: Terminator::Exit, site: SiteId(0) };
        self.kernel.blocks.push(block);
        self.here()
    }

    fn here(&self) -> BlockId {
        BlockId(self.kernel.blocks.len() as u32 - 1)
    }

    fn close(&mut self, block: BlockId, terminator: Terminator) {
        self.kernel.blocks[block.0 as usize].terminator = terminator;
    }

    fn push(&mut self, op: Op) {
        self.kernel.blocks.last_mut().unwrap().insts.push(Inst { op, site: SiteId(self.line) });
    }

    fn value(&mut self, ty: Type, op: impl FnOnce(Reg) -> Op) -> Operand {
        let dst = Reg(self.kernel.registers.len() as u32);
        self.kernel.registers.push(ty);
        self.push(op(dst));
        dst.into()
    }

    fn variable(&mut self, src: Operand) -> Operand {
        self.value(self.kernel.type_of(src), |dst| Op::Move { dst, src })
    }

    fn update(&mut self, lhs: Operand, op: BinaryOp, rhs: Operand) {
        self.push(Op::Binary { dst: lhs.reg().unwrap(), op, lhs, rhs });
    }

    fn special(&mut self, which: Special) -> Operand {
        self.value(U32, |dst| Op::Special { dst, which })
    }

    fn thread(&mut self) -> Operand {
        self.special(Special::ThreadIndex(Axis::X))
    }

    fn binary(&mut self, lhs: Operand, op: BinaryOp, rhs: Operand) -> Operand {
        self.value(self.kernel.type_of(lhs), |dst| Op::Binary { dst, op, lhs, rhs })
    }

    fn compare(&mut self, lhs: Operand, op: Comparison, rhs: Operand) -> Operand {
        self.value(Bool, |dst| Op::Compare { dst, op, lhs, rhs })
    }

    fn load(&mut self, ty: Type, at: Address) -> Operand {
        self.value(ty, |dst| Op::Load { dsts: [dst].into_iter().collect(), at })
    }

    fn store(&mut self, at: Address, mut value: Operand) {
        if self.kernel.type_of(value) == Bool {
            value = self.value(U8, |dst| Op::Cast { dst, src: value });
        }
        self.push(Op::Store { at, values: [value].into() });
    }

    fn atomic(&mut self, op: AtomicOp, at: Address, value: Operand) -> Operand {
        let ty = self.kernel.type_of(value);
        self.value(ty, |dst| Op::AtomicUpdate { dst, op, at, value, order: ORDER, scope: SCOPE })
    }

    fn when(&mut self, condition: Operand, body: impl FnOnce(&mut Self)) {
        let (before, yes) = (self.here(), self.open());
        body(self);
        let (last, no) = (self.here(), self.open());
        self.close(before, Terminator::Branch { condition, yes, no });
        self.close(last, Terminator::Jump(no));
    }

    /// Runs `body` until it gives `false`.
    fn repeat(&mut self, body: impl FnOnce(&mut Self) -> Operand) {
        let (before, yes) = (self.here(), self.open());
        let condition = body(self);
        let (last, no) = (self.here(), self.open());
        self.close(before, Terminator::Jump(yes));
        self.close(last, Terminator::Branch { condition, yes, no });
    }

    fn spin_until(&mut self, at: Address, wanted: Operand) {
        let order = MemoryOrder::Acquire;
        self.repeat(|k| {
            k.push(Op::Poll);
            let seen = k.value(U32, |dst| Op::AtomicLoad { dst, at, order, scope: SCOPE });
            k.compare(seen, Comparison::Ne, wanted)
        });
    }

    fn compile(&self, processor: Processor) -> CpuProgram {
        CpuProgram::compile(Arc::new(self.kernel.clone()), processor.isa()).unwrap()
    }

    /// Launches a row of blocks on this many zeroed words.
    fn run(&self, blocks: u32, words: usize) -> Result<Vec<u64>, Report> {
        launch(&self.compile(Native), [blocks, 1, 1], &[], words)
    }
}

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
