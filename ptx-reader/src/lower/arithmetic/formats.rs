//! PTX's floating-point formats, on zero-extended bits.

use warpsafe_core::ir::Type;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::lower) enum Format {
    E4M3,
    E5M2,
    Half,
    Brain,
    Single,
    Double,
}

/// A type of one float, or of two side by side.
#[derive(Clone, Copy)]
pub(super) struct Floats {
    pub(super) format: Format,
    pub(super) is_packed: bool,
}

impl Floats {
    /// The types that have arithmetic.
    pub(super) fn named(name: &str) -> Option<Self> {
        let format = match name {
            "f16" | "f16x2" => Format::Half,
            "bf16" | "bf16x2" => Format::Brain,
            "f32" | "f32x2" => Format::Single,
            "f64" => Format::Double,
            _ => return None,
        };
        Some(Self { format, is_packed: name.ends_with("x2") })
    }

    /// What the IR holds it in.
    pub(super) fn ty(self) -> Type {
        match (self.is_packed, self.format.ty()) {
            (false, ty) => ty,
            (true, Type::U8) => Type::U16,
            (true, Type::F32) => Type::U64,
            (true, _) => Type::U32,
        }
    }
}

impl Format {
    /// What the IR holds it in.
    pub(in crate::lower) fn ty(self) -> Type {
        match self {
            Self::E4M3 | Self::E5M2 => Type::U8,
            Self::Half | Self::Brain => Type::U16,
            Self::Single => Type::F32,
            Self::Double => Type::F64,
        }
    }

    pub(super) fn fraction_bits(self) -> u32 {
        match self {
            Self::E4M3 => 3,
            Self::E5M2 => 2,
            Self::Half => 10,
            Self::Brain => 7,
            Self::Single => 23,
            Self::Double => 52,
        }
    }

    pub(super) fn sign(self) -> u64 {
        1 << (self.ty().bits() - 1)
    }

    /// The bits of the exponent.
    fn exponent(self) -> u64 {
        self.sign() - (1 << self.fraction_bits())
    }

    /// The NaN that PTX calls canonical.
    pub(super) fn nan(self) -> u64 {
        self.sign() - 1
    }

    pub(super) fn one(self) -> u64 {
        self.exponent() & self.exponent() >> 1
    }

    /// The greatest finite number. `E4M3` has no infinity, and only one NaN of each sign.
    pub(super) fn largest(self) -> u64 {
        if self == Self::E4M3 { self.nan() - 1 } else { self.exponent() - 1 }
    }

    /// With `flushes`, a subnormal number becomes the zero of its sign.
    pub(super) fn flushed(self, bits: u64, flushes: bool) -> u64 {
        if flushes && bits & self.exponent() == 0 { bits & self.sign() } else { bits }
    }

    /// The number itself, since an `f64` holds every one.
    pub(in crate::lower) fn value(self, bits: u64) -> f64 {
        match self {
            Self::E4M3 if bits & self.nan() == self.nan() => f64::NAN,
            // In the place of an `f16`'s fields, its exponent has a bias that is 8 too great.
            Self::E4M3 => Self::Half.value((bits & 0x80) << 8 | (bits & 0x7f) << 7) * 256.0,
            Self::E5M2 => Self::Half.value(bits << 8),
            Self::Half => half::f16::from_bits(bits as u16).into(),
            Self::Brain => Self::Single.value(bits << 16),
            Self::Single => f32::from_bits(bits as u32).into(),
            Self::Double => f64::from_bits(bits),
        }
    }
}
