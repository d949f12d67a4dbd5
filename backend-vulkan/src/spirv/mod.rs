//! Turns the IR into SPIR-V. The crate's README says how.

mod arguments;
mod arithmetic;
mod exact;
mod faults;
mod flow;
mod hints;
mod memory;
mod module;
mod narrow;
mod plan;
mod target;
mod warp;
mod wide;

pub(crate) use arguments::{Arguments, FIRST_BLOCK};
pub(crate) use faults::{FaultRecord, Status};
use module::{Id, Module};
use plan::Plan;
use spirv::{Capability, ExecutionMode, Op as Code};
pub use target::{Floats, Target};
use warpsafe_core::{
    Error, Result,
    ir::{Inst, InstBuilder, Kernel, Op, Operand, Reg, Type, analysis::FlowGraph},
};

/// A kernel as SPIR-V.
#[derive(Debug)]
pub struct Shader {
    /// The module.
    pub words: Vec<u32>,
    /// The constant arrays, whose address follows those of the buffers.
    pub(crate) constants: Vec<u8>,
    /// The bytes of an element of the dynamic shared array, whose length is specialisation constant 0.
    pub(crate) dynamic_unit: Option<u32>,
    pub(crate) arguments: Arguments,
    pub(crate) can_fault: bool,
}

/// Translates a kernel that was traced for the target's [capabilities](Target::capabilities).
///
/// # Errors
///
/// [`Error::MissingCapability`] if it needs what the target lacks.
pub fn emit(kernel: &Kernel, target: &Target) -> Result<Shader> {
    kernel.refuse_foreign()?;
    let plan = Plan::new(kernel);
    let mut emitter = Emitter::new(kernel, target, &plan);
    emitter.kernel()?;
    let Emitter { mut module, arrays, arguments, faults, .. } = emitter;

    let needs = |capability| module.capabilities.contains(&capability);
    let has_doubles = needs(Capability::Float64);
    let missing = match target.double {
        None if has_doubles => Some("arithmetic on `f64`"),
        _ if needs(Capability::Int64Atomics) && !target.wide_atomics[0] => Some("64-bit atomics"),
        _ if arrays.has_wide_shared_atomics && !target.wide_atomics[1] => {
            Some("64-bit atomics in shared memory")
        }
        _ => None,
    };
    if let Some(capability) = missing {
        let (kernel, device) = (kernel.name.to_string(), target.name.clone());
        return Err(Error::MissingCapability { kernel, capability, device });
    }
    for (bits, floats) in [(32, Some(target.single)), (64, target.double.filter(|_| has_doubles))] {
        for (capability, mode) in floats.into_iter().flat_map(Floats::controls) {
            module.require(capability);
            module.mode(mode, &[bits]);
        }
    }
    let memory::Arrays { constants, dynamic_unit, .. } = arrays;
    Ok(Shader {
        words: module.finish(),
        constants,
        dynamic_unit,
        arguments,
        can_fault: faults.are_possible,
    })
}

/// Whether it has one of its own, or a local array, which a loop may zero.
fn has_loops(kernel: &Kernel) -> bool {
    let graph = FlowGraph::of(&kernel.blocks);
    (0..graph.nodes()).any(|block| graph.is_header(block)) || kernel.local_bytes() > 0
}

const TRUE: Operand = Operand::constant(Type::Bool, 1);

const fn word(value: u32) -> Operand {
    Operand::constant(Type::U32, value as u64)
}

const fn long(value: u64) -> Operand {
    Operand::constant(Type::U64, value)
}

/// A variable of the function, which starts as zero.
#[derive(Clone, Copy)]
struct Variable(Id, Type);

/// It is an [`InstBuilder`] too, so what SPIR-V lacks is written in the IR's own instructions.
struct Emitter<'a> {
    kernel: &'a Kernel,
    target: &'a Target,
    plan: &'a Plan,
    module: Module,
    /// The kernel's registers, and then our own, which are written once.
    registers: Vec<Type>,
    /// What each holds now, if this piece has read or written it.
    values: Vec<Option<Id>>,
    /// Those of the kernel's that have a value.
    seen: Vec<Reg>,
    /// Where a register lives that outlasts a piece.
    variables: Vec<Option<Variable>>,
    /// Whether this thread really runs the instruction. One that has ended may come along.
    alive: Operand,
    /// What this piece has prefetched, as one word.
    prefetched: Operand,
    /// See [`wide::may_saturate`].
    may_saturate: bool,
    arguments: Arguments,
    inputs: arguments::Inputs,
    arrays: memory::Arrays,
    faults: faults::Faults,
    flow: flow::Flow,
}

impl<'a> Emitter<'a> {
    fn new(kernel: &'a Kernel, target: &'a Target, plan: &'a Plan) -> Self {
        use Capability::*;
        let mut module = Module::default();
        module.capabilities.extend([Shader, Int8, Int16, Int64, VulkanMemoryModel]);
        module.capabilities.extend([StorageBuffer8BitAccess, StorageBuffer16BitAccess]);
        module.capabilities.extend([GroupNonUniformBallot, GroupNonUniformShuffle]);
        module.require(PhysicalStorageBufferAddresses);
        let threads = kernel.threads().next_multiple_of(target.subgroup);
        module.mode(ExecutionMode::LocalSize, &[threads, 1, 1]);
        module.mode(ExecutionMode::MaximallyReconvergesKHR, &[]);
        let first = module.id();
        module.label(first);
        let count = kernel.registers.len();
        Self {
            kernel,
            target,
            plan,
            registers: kernel.registers.clone(),
            values: vec![None; count],
            seen: Vec::new(),
            variables: vec![None; count],
            alive: TRUE,
            prefetched: word(0),
            may_saturate: wide::may_saturate(kernel),
            arguments: Arguments::new(kernel, target),
            inputs: arguments::Inputs::new(&mut module, target),
            arrays: memory::Arrays::default(),
            faults: faults::Faults::new(
                &mut module,
                kernel,
                target.is_lavapipe && has_loops(kernel),
            ),
            flow: flow::Flow::new(&mut module),
            module,
        }
    }

    fn kernel(&mut self) -> Result<()> {
        for &reg in &self.plan.lasting {
            let variable = Variable::new(&mut self.module, self.kernel.type_of(reg.into()));
            self.variables[reg.0 as usize] = Some(variable);
        }
        self.read_inputs();
        self.return_if_spoiled();
        self.declare_arrays();
        self.pieces()?;
        if self.target.is_lavapipe && has_loops(self.kernel) {
            self.check_loops();
        }
        Ok(())
    }

    /// Translates the instruction that has this `number` among all, from 1.
    fn inst(&mut self, inst: &Inst, number: u32) -> Result<()> {
        // What is first loaded in a branch of the translation could not be used after it.
        inst.op.visit_reads(|reg| _ = self.id(reg.into()));
        match inst.op {
            Op::Argument { dst, index } => {
                let value = self.scalar(index);
                self.set(dst, value);
            }
            Op::Special { dst, which } => {
                let value = self.special(which);
                self.set(dst, value);
            }
            Op::Check { ok, ref kind, ref values } => self.check(ok, kind.reported(values), number),
            Op::Poll => self.poll(),
            // A piece's gate has waited.
            Op::CountingBarrier { dst } => self.set(dst, self.flow.arrivals),
            Op::BlockBarrier | Op::Rare => {}
            Op::Sleep { nanoseconds } => self.sleep(nanoseconds),
            Op::Prefetch { at } => self.prefetch(at),
            ref op => {
                let is_known = self.wide(op).or_else(|| self.pure(op)).or_else(|| self.access(op));
                if is_known.or_else(|| self.collective(op)).is_none() {
                    return Err(self.kernel.unsupported(inst));
                }
            }
        }
        if let Op::Binary { dst, .. } | Op::Compare { dst, .. } | Op::Select { dst, .. } = inst.op
            && self.target.hides_values
        {
            let hidden = self.hidden_from_nvidia(dst.into());
            self.set(dst, hidden);
        }
        Ok(())
    }

    fn id(&mut self, operand: Operand) -> Id {
        let reg = match operand {
            Operand::Const(constant) => return self.module.constant(constant),
            Operand::Reg(reg) => reg,
        };
        if let Some(id) = self.values[reg.0 as usize] {
            return id;
        }
        let value = self.read(self.variables[reg.0 as usize].expect("it is read before a write"));
        self.seen.push(reg);
        self.values[reg.0 as usize] = Some(self.id(value));
        self.id(value)
    }

    fn set(&mut self, dst: Reg, value: Operand) {
        self.values[dst.0 as usize] = Some(self.id(value));
        if let Some(&variable) = self.variables.get(dst.0 as usize) {
            self.seen.push(dst);
            variable.into_iter().for_each(|variable| self.write(variable, value));
        }
    }

    /// A result of SPIR-V as an operand.
    fn wrap(&mut self, ty: Type, id: Id) -> Operand {
        let reg = self.register(ty);
        self.values[reg.0 as usize] = Some(id);
        reg.into()
    }

    /// An instruction whose operands are raw words.
    fn raw(&mut self, code: Code, ty: Type, operands: &[u32]) -> Operand {
        let bits = self.module.bits(ty);
        let id = self.module.value(code, bits, operands);
        self.wrap(ty, id)
    }

    fn apply(&mut self, code: Code, ty: Type, operands: &[Operand]) -> Operand {
        let ids = Vec::from_iter(operands.iter().map(|&it| self.id(it)));
        self.raw(code, ty, &ids)
    }

    fn read(&mut self, Variable(id, ty): Variable) -> Operand {
        self.raw(Code::Load, ty, &[id])
    }

    fn write(&mut self, Variable(id, _): Variable, value: Operand) {
        let value = self.id(value);
        self.module.effect(Code::Store, &[id, value]);
    }
}

impl Variable {
    fn new(module: &mut Module, ty: Type) -> Self {
        let bits = module.bits(ty);
        Self(module.local(bits, true), ty)
    }
}

impl InstBuilder for Emitter<'_> {
    fn register(&mut self, ty: Type) -> Reg {
        self.registers.push(ty);
        self.values.push(None);
        Reg(self.registers.len() as u32 - 1)
    }

    fn type_of(&self, operand: Operand) -> Type {
        operand.ty(&self.registers)
    }

    fn emit(&mut self, op: Op) {
        self.pure(&op).expect("a translation is made of arithmetic");
    }

    fn arithmetic(&mut self, ty: Type, op: impl Fn(Reg) -> Op) -> Operand {
        if let Op::Binary { op, lhs, rhs, .. } = op(Reg(0))
            && let Some(same) = warpsafe_core::ir::eval::identity(op, ty, lhs, rhs)
        {
            // The kernel may write its register again.
            return if same.reg().is_some() { self.copy(same) } else { same };
        }
        self.folded(ty, op)
    }
}
