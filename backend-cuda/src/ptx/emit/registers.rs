//! How values are held.
//!
//! An 8- or 16-bit integer lives in a 32-bit register, *normalised*: extended by its own sign. So
//! comparisons, divisions, right shifts and widening casts need no preparation, and whatever can
//! disturb the upper bits is followed by [`Emitter::normalise`].

use std::fmt;

use warpsafe_core::ir::{Kernel, Operand, Reg, Type, eval};

use super::{Emitter, narrow::Bounds};

/// A kind of PTX register. It displays as its untyped PTX type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Class {
    Predicate,
    Word,
    Double,
}

impl Class {
    const ALL: [Self; 3] = [Self::Predicate, Self::Word, Self::Double];

    pub(super) fn of(ty: Type) -> Self {
        match ty.bits() {
            1 => Self::Predicate,
            64 => Self::Double,
            _ => Self::Word,
        }
    }

    fn prefix(self) -> &'static str {
        ["%p", "%r", "%rd"][self as usize]
    }
}

impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["pred", "b32", "b64"][*self as usize])
    }
}

/// An operand of a PTX instruction.
#[derive(Clone, Copy)]
pub(super) enum Value {
    Register(Class, u32),
    Immediate(i64),
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Register(class, number) => write!(f, "{}{number}", class.prefix()),
            Self::Immediate(value) => write!(f, "{value}"),
        }
    }
}

/// The PTX registers in use. It displays as their declarations.
pub(super) struct Registers {
    counts: [u32; 3],
    /// Each of the kernel's, with the type that it is held as.
    of_kernel: Vec<(Type, Value)>,
}

impl Registers {
    pub(super) fn new(kernel: &Kernel, bounds: &Bounds) -> Self {
        let mut this = Self { counts: [0; 3], of_kernel: Vec::new() };
        for (reg, &ty) in (0..).map(Reg).zip(&kernel.registers) {
            let ty = if bounds.is_short(reg) { Type::U32 } else { ty };
            let value = this.fresh(Class::of(ty));
            this.of_kernel.push((ty, value));
        }
        this
    }

    pub(super) fn fresh(&mut self, class: Class) -> Value {
        let count = &mut self.counts[class as usize];
        *count += 1;
        Value::Register(class, *count - 1)
    }
}

impl fmt::Display for Registers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut used = Class::ALL.into_iter().zip(self.counts).filter(|&(_, count)| count > 0);
        used.try_for_each(|(class, count)| {
            writeln!(f, "\t.reg .{class} {}<{count}>;", class.prefix())
        })
    }
}

/// The PTX type of a value in memory. A load of this type gives a normalised register.
pub(super) fn memory_type(ty: Type) -> &'static str {
    match ty {
        Type::Bool | Type::U8 => "u8",
        Type::U16 => "u16",
        Type::U32 => "u32",
        Type::U64 => "u64",
        Type::I8 => "s8",
        Type::I16 => "s16",
        Type::I32 => "s32",
        Type::I64 => "s64",
        Type::F32 => "f32",
        Type::F64 => "f64",
    }
}

/// The PTX type in which to compute with a number.
pub(super) fn register_type(ty: Type) -> &'static str {
    match ty {
        Type::U8 | Type::U16 => "u32",
        Type::I8 | Type::I16 => "s32",
        _ => memory_type(ty),
    }
}

pub(super) fn is_narrow(ty: Type) -> bool {
    ty.is_integer() && ty.bits() < 32
}

impl Emitter<'_> {
    /// Zeroes the registers that may be read before they are written. PTX leaves them undefined,
    /// so an index could be one number for its bounds check and another for the access.
    pub(super) fn define_registers(&mut self, unwritten: &[Reg]) {
        for &reg in unwritten {
            let (ty, register) = self.result(reg);
            put!(self, "mov.{} {register}, 0", Class::of(ty));
        }
    }

    /// The type that a register is held as, and its name in PTX.
    pub(super) fn result(&self, reg: Reg) -> (Type, Value) {
        self.registers.of_kernel[reg.0 as usize]
    }

    /// An operand as a register, or as an immediate if it is an integer constant.
    ///
    /// A float constant is moved in by its bits, so that no parser rounds it or changes a NaN.
    pub(super) fn value(&mut self, operand: Operand) -> Value {
        let constant = match operand {
            Operand::Reg(reg) if self.bounds.is_short(reg) => {
                return self.compute(Class::Double, "cvt.u64.u32", self.result(reg).1);
            }
            Operand::Reg(reg) => return self.result(reg).1,
            Operand::Const(constant) => constant,
        };
        let immediate = Value::Immediate(if constant.ty.is_signed() {
            eval::signed(constant.ty, constant.bits)
        } else {
            constant.bits as i64
        });
        if constant.ty.is_integer() { immediate } else { self.hold(constant.ty, immediate) }
    }

    /// An operand as a register, for the places that take no immediate.
    pub(super) fn register(&mut self, operand: Operand) -> Value {
        match self.value(operand) {
            immediate @ Value::Immediate(_) => self.hold(self.kernel.type_of(operand), immediate),
            register => register,
        }
    }

    fn hold(&mut self, ty: Type, value: Value) -> Value {
        self.compute(Class::of(ty), format_args!("mov.{}", Class::of(ty)), format_args!("{value}"))
    }

    /// Runs an instruction into a fresh register.
    pub(super) fn compute(
        &mut self,
        class: Class,
        opcode: impl fmt::Display,
        operands: impl fmt::Display,
    ) -> Value {
        let result = self.registers.fresh(class);
        put!(self, "{opcode} {result}, {operands}");
        result
    }

    /// Extends the low bits of a narrow integer over its register.
    pub(super) fn normalise(&mut self, ty: Type, register: Value) {
        if is_narrow(ty) && ty.is_unsigned() {
            put!(self, "and.b32 {register}, {register}, {}", ty.mask());
        } else if is_narrow(ty) {
            put!(self, "cvt.{}.{} {register}, {register}", register_type(ty), memory_type(ty));
        }
    }
}
