//! Types, registers and constants.

/// The type of a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "named after Rust's types")]
pub enum Type {
    /// A predicate. It is never loaded or stored: memory holds a `U8`.
    Bool,
    U8,
    U16,
    U32,
    U64,
    I8,
    I16,
    I32,
    I64,
    F32,
    F64,
}

impl Type {
    /// The size in bytes.
    #[inline]
    pub const fn size(self) -> u32 {
        match self {
            Self::Bool | Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 => 8,
        }
    }

    /// The number of bits that carry the value.
    #[inline]
    pub const fn bits(self) -> u32 {
        if matches!(self, Self::Bool) { 1 } else { self.size() * 8 }
    }

    /// All the bits that carry the value, set.
    #[inline]
    pub const fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    /// Whether this is `F32` or `F64`.
    #[inline]
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// Whether this is a signed integer.
    #[inline]
    pub const fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// Whether this is an unsigned integer.
    #[inline]
    pub const fn is_unsigned(self) -> bool {
        matches!(self, Self::U8 | Self::U16 | Self::U32 | Self::U64)
    }

    /// Whether this is an integer.
    #[inline]
    pub const fn is_integer(self) -> bool {
        self.is_signed() || self.is_unsigned()
    }

    /// The unsigned integer of the same size.
    #[inline]
    pub const fn unsigned(self) -> Self {
        match self.size() {
            1 => Self::U8,
            2 => Self::U16,
            4 => Self::U32,
            _ => Self::U64,
        }
    }
}

/// A mutable virtual register of one thread: an index into [`Kernel::registers`].
///
/// Until it is written it holds an unspecified value of its type.
///
/// [`Kernel::registers`]: super::Kernel::registers
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Reg(pub u32);

/// A value that is known before the launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Constant {
    /// Its type.
    pub ty: Type,
    /// Its bits, zero-extended whatever the type's sign.
    pub bits: u64,
}

/// What an instruction reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    /// The current value of a register.
    Reg(Reg),
    /// A constant.
    Const(Constant),
}

impl Operand {
    /// The constant of type `ty` that has the low bits of `bits`.
    #[inline]
    pub const fn constant(ty: Type, bits: u64) -> Self {
        Self::Const(Constant { ty, bits: bits & ty.mask() })
    }

    /// Its type, given that of each register.
    #[inline]
    pub fn ty(self, registers: &[Type]) -> Type {
        match self {
            Self::Reg(reg) => registers[reg.0 as usize],
            Self::Const(constant) => constant.ty,
        }
    }

    /// The register, if this is one.
    #[inline]
    pub const fn reg(self) -> Option<Reg> {
        match self {
            Self::Reg(reg) => Some(reg),
            Self::Const(_) => None,
        }
    }

    /// The zero-extended bits, if this is a constant.
    #[inline]
    pub const fn bits(self) -> Option<u64> {
        match self {
            Self::Reg(_) => None,
            Self::Const(constant) => Some(constant.bits),
        }
    }
}

impl From<Reg> for Operand {
    fn from(reg: Reg) -> Self {
        Self::Reg(reg)
    }
}
