//! The types of scalars and of the elements of buffers. A value is kept as its bits.

use std::{fmt, ops::RangeInclusive, str::FromStr};

use anyhow::{Error, Result, anyhow, bail, ensure};
use warpsafe::{bf16, f16, ptx::Arg};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DType {
    Bool,
    /// With its bytes.
    Unsigned(usize),
    Signed(usize),
    F16,
    Bf16,
    F32,
    F64,
}

use DType::{Bf16, Bool, F16, F32, F64, Signed, Unsigned};

impl DType {
    pub(crate) const ALL: [Self; 13] = [
        Unsigned(1),
        Unsigned(2),
        Unsigned(4),
        Unsigned(8),
        Signed(1),
        Signed(2),
        Signed(4),
        Signed(8),
        F16,
        Bf16,
        F32,
        F64,
        Bool,
    ];

    pub(crate) fn size(self) -> usize {
        match self {
            Bool => 1,
            Unsigned(bytes) | Signed(bytes) => bytes,
            F16 | Bf16 => 2,
            F32 => 4,
            F64 => 8,
        }
    }

    /// Its values, unless it is a float.
    pub(crate) fn integers(self) -> Option<RangeInclusive<i128>> {
        match self {
            Bool => Some(0..=1),
            Unsigned(bytes) => Some(0..=(1 << (8 * bytes)) - 1),
            Signed(bytes) => Some(-(1 << (8 * bytes - 1))..=(1 << (8 * bytes - 1)) - 1),
            _ => None,
        }
    }

    /// The nearest value of a float type, as bits.
    pub(crate) fn round(self, value: f64) -> u64 {
        match self {
            F16 => f16::from_f64(value).to_bits().into(),
            Bf16 => bf16::from_f64(value).to_bits().into(),
            F32 => (value as f32).to_bits().into(),
            _ => value.to_bits(),
        }
    }

    /// The value of a float type's bits.
    pub(crate) fn widen(self, bits: u64) -> f64 {
        match self {
            F16 => f16::from_bits(bits as u16).into(),
            Bf16 => bf16::from_bits(bits as u16).into(),
            F32 => f32::from_bits(bits as u32).into(),
            _ => f64::from_bits(bits),
        }
    }

    /// The bits of the number `index`. Integers wrap, and floats round.
    pub(crate) fn nth(self, index: u64) -> u64 {
        match self {
            Bool => index & 1,
            Unsigned(_) | Signed(_) => index,
            _ => self.round(index as f64),
        }
    }

    /// The bits of a literal.
    pub(crate) fn parse(self, text: &str) -> Result<u64> {
        if let Some(range) = self.integers() {
            let value = match (self, text) {
                (Bool, "false") => 0,
                (Bool, "true") => 1,
                _ => integer(text)?,
            };
            ensure!(range.contains(&value), "{text} is outside {range:?}, the range of {self}");
            return Ok(value as u64);
        }
        let value: f64 = text.parse().map_err(|_| anyhow!("`{text}` is not a number"))?;
        let bits = match self {
            // Going through `f64` would round twice.
            F32 => text.parse::<f32>()?.to_bits().into(),
            _ => self.round(value),
        };
        let overflows =
            self.widen(bits).is_infinite() && text.contains(|c: char| c.is_ascii_digit());
        ensure!(!overflows, "{text} is outside the range of {self}");
        Ok(bits)
    }

    /// A scalar for a kernel, which knows whether it is an integer.
    pub(crate) fn argument(self, bits: u64) -> Arg {
        match self {
            Bool => Arg::value(bits != 0),
            Unsigned(1) | Signed(1) => Arg::value(bits as u8),
            Unsigned(2) | Signed(2) => Arg::value(bits as u16),
            Unsigned(4) | Signed(4) => Arg::value(bits as u32),
            Unsigned(_) | Signed(_) => Arg::value(bits),
            // `__half` and `__nv_bfloat16` are structs.
            F16 | Bf16 => Arg::bytes((bits as u16).to_le_bytes()),
            F32 => Arg::value(f32::from_bits(bits as u32)),
            F64 => Arg::value(f64::from_bits(bits)),
        }
    }
}

/// A decimal or hexadecimal integer. One that is too large for any type saturates.
pub(crate) fn integer(text: &str) -> Result<i128> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let (digits, radix) = unsigned.strip_prefix("0x").map_or((unsigned, 10), |hex| (hex, 16));
    if digits.is_empty() || !digits.chars().all(|digit| digit.is_digit(radix)) {
        bail!("`{text}` is not an integer");
    }
    let size = i128::from_str_radix(digits, radix).unwrap_or(i128::MAX);
    Ok(if text.starts_with('-') { -size } else { size })
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bits = 8 * self.size();
        match self {
            Bool => f.write_str("bool"),
            Unsigned(_) => write!(f, "u{bits}"),
            Signed(_) => write!(f, "i{bits}"),
            Bf16 => f.write_str("bf16"),
            F16 | F32 | F64 => write!(f, "f{bits}"),
        }
    }
}

impl FromStr for DType {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::ALL.into_iter().find(|dtype| dtype.to_string() == name).ok_or_else(|| {
            let all = Self::ALL.map(|dtype| dtype.to_string()).join(", ");
            anyhow!("`{name}` is not a type; the types are {all}")
        })
    }
}
