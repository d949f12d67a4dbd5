//! The IR as text, for people to read. It also prints kernels that do not verify.

use std::fmt::{Debug, Display, Formatter, Result};

use super::{
    Address, Combine, Foreign, Kernel, Op, Operand, Reg, SiteId, Storage, Terminator, Type, eval,
};

impl Display for Kernel {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let [x, y, z] = self.block_size;
        let scalars = list(self.scalars.iter().map(word));
        writeln!(f, "kernel {:?}({scalars}), block {x}x{y}x{z}", self.name)?;
        for (id, array) in self.arrays.iter().enumerate() {
            writeln!(f, "  a{id} {:?}: {}", array.name, storage(&array.storage))?;
        }
        for (id, block) in self.blocks.iter().enumerate() {
            writeln!(f, "b{id}:")?;
            let insts = block.insts.iter().map(|inst| (instruction(self, &inst.op), inst.site));
            let mut shown = None;
            for (text, site) in insts.chain([(terminator(block.terminator), block.site)]) {
                let line = source_line(self, site);
                if shown.as_ref() == Some(&line) {
                    writeln!(f, "  {text}")?;
                } else {
                    writeln!(f, "  {text:<48} // {line}")?;
                }
                shown = Some(line);
            }
        }
        Ok(())
    }
}

impl Display for Operand {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let (ty, bits) = match *self {
            Self::Reg(reg) => return write!(f, "r{}", reg.0),
            Self::Const(constant) => (constant.ty, constant.bits),
        };
        match ty {
            Type::Bool => return write!(f, "{}", bits != 0),
            Type::F32 => write!(f, "{:?}", f32::from_bits(bits as u32))?,
            Type::F64 => write!(f, "{:?}", f64::from_bits(bits))?,
            _ if ty.is_signed() => write!(f, "{}", eval::signed(ty, bits))?,
            _ => write!(f, "{bits}")?,
        }
        f.write_str(&word(ty))
    }
}

/// The name of a variant, without its fields.
fn word(variant: impl Debug) -> String {
    format!("{variant:?}").chars().take_while(|&it| it != ' ').collect::<String>().to_lowercase()
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

fn source_line(kernel: &Kernel, site: SiteId) -> String {
    let site = kernel.sites.get(site.0 as usize);
    site.map_or("?".into(), |site| format!("{}:{}", site.file, site.line))
}

fn storage(storage: &Storage) -> String {
    match storage {
        Storage::Global { argument, align, read_only } => {
            let access = if *read_only { ", read-only" } else { "" };
            format!("buffer {argument}, align {align}{access}")
        }
        Storage::Shared { bytes } => format!("shared, {bytes} bytes"),
        Storage::DynamicShared => "shared, dynamic".into(),
        Storage::Local { bytes } => format!("local, {bytes} bytes"),
        Storage::Constant(bytes) => format!("constant, {} bytes", bytes.len()),
    }
}

fn terminator(terminator: Terminator) -> String {
    match terminator {
        Terminator::Jump(to) => format!("jump b{}", to.0),
        Terminator::Branch { condition, yes, no } => {
            format!("branch {condition}, b{}, b{}", yes.0, no.0)
        }
        Terminator::Exit => "exit".into(),
    }
}

fn address(&Address { array, index, stride, offset }: &Address) -> String {
    let offset = if offset == 0 { String::new() } else { format!("{offset:+}") };
    format!("a{}[{index}*{stride}{offset}]", array.0)
}

fn instruction(kernel: &Kernel, op: &Op) -> String {
    let mut operands = Vec::new();
    op.visit_operands(|operand| operands.push(operand.to_string()));
    if let Some(at) = op.address() {
        // The index is always visited first.
        operands[0] = address(at);
    }
    let typed = |reg: &Reg| {
        format!("r{}: {}", reg.0, kernel.registers.get(reg.0 as usize).map_or("?".into(), word))
    };
    let results = list(op.results().iter().map(typed));
    let equals = if results.is_empty() { "" } else { " = " };
    format!("{results}{equals}{} {}", mnemonic(op), operands.join(", ")).trim_end().into()
}

fn mnemonic(op: &Op) -> String {
    let ordered = |name: &str, order, scope| format!("{name}.{}.{}", word(order), word(scope));
    match op {
        Op::Argument { index, .. } => format!("argument {index}"),
        Op::Special { which, .. } => word(which),
        Op::Unary { op, .. } => word(op),
        Op::Binary { op, .. } => word(op),
        Op::Approximate { function, .. } => format!("approximate.{}", word(function)),
        Op::Compare { op, .. } => word(op),
        Op::AtomicLoad { order, scope, .. } => ordered("atomic.load", order, scope),
        Op::AtomicStore { order, scope, .. } => ordered("atomic.store", order, scope),
        Op::AtomicUpdate { op, order, scope, .. } => {
            ordered(&format!("atomic.{}", word(op)), order, scope)
        }
        Op::CompareExchange { order, scope, .. } => ordered("atomic.cas", order, scope),
        Op::Fence { order, scope } => ordered("fence", order, scope),
        Op::BlockBarrier => "barrier.block".into(),
        Op::CountingBarrier { .. } => "barrier.count".into(),
        Op::WarpBarrier { .. } => "barrier.warp".into(),
        Op::Shuffle { mode, .. } => format!("shuffle.{}", word(mode)),
        Op::Vote { mode, .. } => format!("vote.{}", word(mode)),
        Op::LoadMatrices { transposed: true, .. } => "loadmatrices.transposed".into(),
        Op::MatrixProduct { of: half, .. } | Op::RoundPair { to: half, .. } => {
            format!("{}.{}", word(op), word(half))
        }
        Op::Sleep { nanoseconds } => format!("sleep {nanoseconds}ns"),
        Op::Check { kind, .. } => format!("check {kind:?}"),
        Op::Foreign(foreign) => match &**foreign {
            Foreign::Compute { function, .. } => format!("compute {function:?}"),
            Foreign::Update { with: Combine::Op(op), order, scope, .. } => {
                ordered(&format!("update.{}", word(op)), order, scope)
            }
            Foreign::Update { with: Combine::Function(function), order, scope, .. } => {
                ordered(&format!("update.{function:?}"), order, scope)
            }
            Foreign::Load { constant, .. } => format!("load.{}", word(constant)),
            Foreign::VolatileLoad { .. } => "volatile.load".into(),
            Foreign::VolatileStore { .. } => "volatile.store".into(),
            Foreign::Barrier { aligned, waits, count, .. } => {
                let action = if *waits { "sync" } else { "arrive" };
                let count = if count.is_some() { ".count" } else { "" };
                format!("barrier.{action}{count}{}", if *aligned { ".aligned" } else { "" })
            }
            Foreign::WarpReduce { op, .. } => format!("reduce.{}", word(op)),
            Foreign::AsyncStore { .. } => "async.store".into(),
            Foreign::Forget { array, bytes, .. } => {
                format!("forget {bytes} bytes of array {}", array.0)
            }
            Foreign::Warpwide(it) => format!("warpwide {:?}", it.function),
            Foreign::Bulk(it) => format!("bulk.{} {:?}", word(it.way), it.shape),
            Foreign::Phase { action, .. } => format!("phase {action:?}"),
            Foreign::Signal(signal) => format!("signal {signal:?}"),
            Foreign::AcquireMap { .. } => "acquire.map".into(),
            Foreign::AsyncCommit => "async.commit".into(),
            Foreign::AsyncWait { pending } => format!("async.wait {pending}"),
            Foreign::Print { format, .. } => format!("print {format:?}"),
            Foreign::Refuse { message } => format!("refuse {message:?}"),
            Foreign::UnsetRead { message } => format!("unset {message:?}"),
            other => word(other),
        },
        other => word(other),
    }
}
