//! IR to PTX, an instruction at a time. The driver's compiler does the optimising.

/// Appends an instruction to an [`Emitter`]'s code.
macro_rules! put {
    ($emitter:expr, $($text:tt)+) => {
        $emitter.instruction(format_args!($($text)+))
    };
}

mod address;
mod arithmetic;
mod cast;
mod control;
mod copies;
mod division;
mod lines;
mod locals;
mod matrices;
mod memory;
mod narrow;
mod overlap;
mod preflight;
mod registers;
mod stretches;
mod upstream;
mod warp;

use std::fmt::{self, Write};

pub use memory::native_atomic;
use warpsafe_core::{
    Error, Result,
    ir::{Axis, Inst, Kernel, Op, Reg, Special, Type, analysis::Definitions},
};

use self::{
    address::Arrays,
    control::Faults,
    lines::Lines,
    memory::Reductions,
    narrow::Bounds,
    registers::{Class, Registers, memory_type},
    upstream::Upstream,
};
use crate::ptx::{Parameters, Target};

/// The name of the entry's one parameter.
const PARAMETER: &str = "arguments";

/// A kernel as PTX.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Ptx {
    /// The whole module, in ASCII.
    pub text: String,
    /// The name of its entry.
    pub entry: String,
    /// The layout of the entry's parameter.
    pub parameters: Parameters,
    /// Dynamic shared memory that a launch must ask for on top of the kernel's dynamic array. It
    /// holds the static arrays when they are too large to declare.
    pub extra_shared_bytes: u32,
    /// Whether it waits for the kernel before it by itself, so that its launch may be a programmatic
    /// dependent one.
    pub may_overlap: bool,
}

/// Writes a kernel as a PTX module. The kernel must have passed the verifier.
///
/// # Errors
///
/// [`Error::InvalidIr`] for an atomic that is not [native](native_atomic),
/// [`Error::Unsupported`] for an instruction of imported PTX or of a later GPU, and
/// [`Error::LimitExceeded`] for arguments or shared arrays that no GPU could hold.
pub fn emit(kernel: &Kernel, target: Target) -> Result<Ptx> {
    let parameters = Parameters::new(kernel);
    within(kernel, "bytes of arguments", parameters.bytes() as u64, Parameters::MAX_BYTES as u64)?;
    let layout = kernel.shared_layout();
    within(kernel, "bytes of shared memory", layout.static_bytes, i32::MAX as u64)?;

    let definitions = Definitions::new(kernel);
    let bounds = Bounds::new(kernel, &definitions);
    let mut emitter = Emitter {
        kernel,
        target,
        may_overlap: overlap::may_overlap(kernel, target),
        copied: None,
        parameters,
        registers: Registers::new(kernel, &bounds),
        bounds,
        definitions: &definitions,
        arrays: Arrays::new(layout),
        reductions: Reductions::new(kernel),
        faults: Faults::default(),
        upstream: Upstream::new(kernel),
        lines: Lines::default(),
        code: String::new(),
    };
    if emitter.may_overlap {
        put!(emitter, "griddepcontrol.wait");
    }
    emitter.heed_upstream();
    let variables = emitter.declare_arrays();
    emitter.blocks()?;

    let entry = entry_name(&kernel.name);
    let [x, y, z] = kernel.block_size;
    // No GPU holds more than 2048 threads or 32 blocks on a multiprocessor. For one that holds
    // fewer than are asked for, ptxas ignores the hint.
    let occupancy = match kernel.occupancy.min(2048 / kernel.threads().max(64)) {
        0 => String::new(),
        blocks => format!(".minnctapersm {blocks}\n"),
    };
    let text = format!(
        ".version {version}\n.target sm_{sm}\n.address_size 64\n\n{variables}\n\
         .visible .entry {entry}(.param .align 8 .b8 {PARAMETER}[{bytes}])\n\
         .reqntid {x}, {y}, {z}\n{occupancy}{{\n{registers}{code}}}\n{files}",
        version = target.version(),
        sm = target.sm(),
        bytes = emitter.parameters.bytes(),
        registers = emitter.registers,
        code = emitter.code,
        files = emitter.lines,
    );
    let extra_shared_bytes = emitter.arrays.extra_shared_bytes();
    let Emitter { parameters, may_overlap, .. } = emitter;
    Ok(Ptx { text, entry, parameters, extra_shared_bytes, may_overlap })
}

fn within(kernel: &Kernel, what: &'static str, requested: u64, limit: u64) -> Result<()> {
    if requested > limit {
        let kernel = kernel.name.to_string();
        return Err(Error::LimitExceeded { kernel, what, requested, limit });
    }
    Ok(())
}

/// An identifier that a profiler can show. The prefix keeps it apart from every other name.
fn entry_name(name: &str) -> String {
    let letters = name.chars().take(100).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' });
    "kernel_".chars().chain(letters).collect()
}

/// The state of one kernel's translation.
struct Emitter<'a> {
    kernel: &'a Kernel,
    target: Target,
    may_overlap: bool,
    copied: Option<copies::Source>,
    parameters: Parameters,
    registers: Registers,
    bounds: Bounds,
    definitions: &'a Definitions,
    arrays: Arrays,
    reductions: Reductions,
    faults: Faults,
    upstream: Upstream,
    lines: Lines<'a>,
    code: String,
}

impl Emitter<'_> {
    fn instruction(&mut self, text: fmt::Arguments<'_>) {
        // Writing to a `String` cannot fail.
        let _ = writeln!(self.code, "\t{text};");
    }

    fn label(&mut self, name: fmt::Arguments<'_>) {
        let _ = writeln!(self.code, "{name}:");
    }

    /// Translates the kernel's `number`th instruction, counting from 1.
    fn inst(&mut self, inst: &Inst, number: u64) -> Result<()> {
        let op = &inst.op;
        self.locate(inst.site);
        match *op {
            _ if self.divided(op) || self.narrowed(op) => {}
            Op::Argument { dst, index } => self.argument(dst, index),
            Op::Special { dst, which } => self.special(dst, which),
            Op::Move { dst, src } => self.copy(dst, src),
            Op::Unary { dst, op, src } => self.unary(dst, op, src),
            Op::Binary { dst, op, lhs, rhs } => self.binary(dst, op, lhs, rhs),
            Op::MulAdd { dst, a, b, c } => self.mul_add(dst, [a, b, c]),
            Op::Approximate { dst, function, src } => self.approximate(dst, function, src),
            Op::Compare { dst, op, lhs, rhs } => self.compare(dst, op, lhs, rhs),
            Op::Select { dst, condition, yes, no } => self.select(dst, condition, yes, no),
            Op::Cast { dst, src } => self.cast(dst, src),
            Op::Bitcast { dst, src } => self.bitcast(dst, src),
            Op::Load { ref dsts, at } => self.load(dsts, at),
            Op::Store { at, ref values } => self.store(at, values),
            Op::AtomicLoad { at, order, scope, .. }
            | Op::AtomicStore { at, order, scope, .. }
            | Op::AtomicUpdate { at, order, scope, .. }
            | Op::CompareExchange { at, order, scope, .. } => self.atomic(op, at, order, scope)?,
            Op::Fence { order, scope } => self.fence(order, scope),
            Op::BlockBarrier => self.block_barrier(),
            Op::CountingBarrier { dst } => self.counting_barrier(dst),
            Op::WarpBarrier { mask } => self.warp_barrier(mask),
            Op::Shuffle { dst, mode, mask, value, lane } => {
                self.shuffle(dst, mode, [mask, value, lane]);
            }
            Op::Vote { dst, mode, mask, value } => self.vote(dst, mode, mask, value),
            Op::Match { dst, mask, value } => self.match_any(dst, mask, value),
            Op::LoadMatrices { dsts, at, transposed } if !self.target.matrix_types().is_empty() => {
                self.load_matrices(dsts, at, transposed);
            }
            Op::MatrixProduct { dsts, of, ref operands }
                if self.target.matrix_types().contains(&of) =>
            {
                self.matrix_product(dsts, of, operands);
            }
            Op::RoundPair { dst, to, pair } if self.target.matrix_types().contains(&to) => {
                self.round_pair(dst, to, pair);
            }
            Op::LoadForCopy { .. } | Op::Foreign(_) if self.async_copy(op) => {}
            Op::Sleep { nanoseconds } => put!(self, "nanosleep.u32 {nanoseconds}"),
            Op::Prefetch { at } => self.prefetch(at),
            Op::Check { ok, ref kind, ref values } => self.check(ok, kind.reported(values), number),
            Op::Poll => self.poll(number),
            _ => return Err(self.kernel.unsupported(inst)),
        }
        Ok(())
    }

    fn argument(&mut self, dst: Reg, index: u32) {
        let (ty, dst) = self.result(dst);
        let offset = self.parameters.scalar(index as usize);
        if ty == Type::Bool {
            let byte = self.registers.fresh(Class::Word);
            put!(self, "ld.param.u8 {byte}, [{PARAMETER}+{offset}]");
            put!(self, "setp.ne.u32 {dst}, {byte}, 0");
        } else {
            put!(self, "ld.param.{} {dst}, [{PARAMETER}+{offset}]", memory_type(ty));
        }
    }

    fn special(&mut self, dst: Reg, which: Special) {
        let (_, dst) = self.result(dst);
        let (register, axis) = match which {
            Special::ThreadIndex(axis) => ("tid", axis),
            Special::BlockIndex(axis) => ("ctaid", axis),
            Special::GridSize(axis) => ("nctaid", axis),
            Special::DynamicSharedBytes => {
                let offset = Parameters::DYNAMIC_SHARED_BYTES;
                return put!(self, "ld.param.u32 {dst}, [{PARAMETER}+{offset}]");
            }
        };
        let axis = match axis {
            Axis::X => 'x',
            Axis::Y => 'y',
            Axis::Z => 'z',
        };
        put!(self, "mov.u32 {dst}, %{register}.{axis}");
    }
}
