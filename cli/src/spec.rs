//! The text that describes one argument, such as `f32[1024]=random`.

use std::{path::PathBuf, str::FromStr};

use anyhow::{Context, Error, Result, bail, ensure};
use warpsafe_npy::DIMENSIONS;

use crate::{
    dtype::{DType, integer},
    view::View,
};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Spec {
    Null,
    Scalar(DType, u64),
    Array {
        dtype: DType,
        shape: Vec<u64>,
        fill: Fill,
    },
    File(PathBuf),
    /// A buffer, and what the kernel gets for it.
    Viewed(Box<Spec>, View),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Fill {
    Bits(u64),
    Iota,
    /// Random, from the first to the second inclusive.
    Integers(i128, i128),
    /// Random, from the first up to the second, which is greater. Both are values of the type.
    Floats(f64, f64),
    Uninit,
}

impl FromStr for Spec {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        // A path may have a `;` of its own.
        let from = if text.starts_with('@') {
            text.to_ascii_lowercase().rfind(".npy").unwrap_or(text.len())
        } else {
            0
        };
        if let Some((rest, view)) = text[from..].split_once(';') {
            let buffer = text[..from + rest.len()].trim_end().parse()?;
            ensure!(
                matches!(buffer, Self::Array { .. } | Self::File(_)),
                "a `;` must follow a buffer"
            );
            return Ok(Self::Viewed(Box::new(buffer), view.parse()?));
        }
        if let Some(path) = text.strip_prefix('@') {
            ensure!(!path.is_empty(), "`@` needs the path of a .npy file after it");
            return Ok(Self::File(path.into()));
        }
        let (head, value) = match text.split_once('=') {
            Some((head, value)) => (head.trim(), Some(value.trim())),
            None => (text.trim(), None),
        };
        let Some((dtype, sizes)) = head.split_once('[') else {
            return match value {
                None if head == "null" => Ok(Self::Null),
                None => bail!("write a scalar as `i32=100`, and a buffer as `f32[1024]`"),
                Some(value) => {
                    let dtype: DType = head.parse()?;
                    Ok(Self::Scalar(dtype, dtype.parse(value)?))
                }
            };
        };
        let dtype: DType = dtype.trim().parse()?;
        let sizes = sizes.strip_suffix(']').context("the length needs a `]` after it")?;
        let size = |size: &str| {
            let number = integer(size.trim()).ok().and_then(|size| u64::try_from(size).ok());
            number.with_context(|| format!("`{size}` is not a length"))
        };
        let shape = sizes.split(',').map(size).collect::<Result<Vec<_>>>()?;
        ensure!(shape.len() <= DIMENSIONS, "a buffer has at most {DIMENSIONS} dimensions");
        let fill = value.map_or(Ok(Fill::Bits(0)), |value| Fill::parse(dtype, value))?;
        Ok(Self::Array { dtype, shape, fill })
    }
}

impl Fill {
    fn parse(dtype: DType, text: &str) -> Result<Self> {
        Ok(match (text, dtype.integers()) {
            ("iota", _) => Self::Iota,
            ("uninit", _) => Self::Uninit,
            ("random", Some(all)) => Self::Integers(*all.start(), *all.end()),
            ("random", None) => Self::Floats(0.0, 1.0),
            _ => match text.strip_prefix("random") {
                Some(range) => Self::random(dtype, range.trim())?,
                None => Self::Bits(dtype.parse(text).map_err(|error| {
                    let words = "a buffer takes a value, `iota`, `random` or `uninit`";
                    if text.starts_with(char::is_alphabetic) { error.context(words) } else { error }
                })?),
            },
        })
    }

    fn random(dtype: DType, range: &str) -> Result<Self> {
        let bounds = || range.strip_prefix('(')?.strip_suffix(')')?.split_once("..");
        let (low, high) = bounds().context("write a range as `random(0..50)`")?;
        let inclusive = high.strip_prefix('=');
        let (low, high) = (low.trim(), inclusive.unwrap_or(high).trim());
        let Some(all) = dtype.integers() else {
            ensure!(inclusive.is_none(), "a range of floats leaves out its end: use `..`");
            let (low, high) = (dtype.widen(dtype.parse(low)?), dtype.widen(dtype.parse(high)?));
            ensure!(low.is_finite() && high.is_finite(), "the range {range} is not finite");
            ensure!(low < high, "the range {range} holds no value of {dtype}");
            return Ok(Self::Floats(low, high));
        };
        let (first, end) = (integer(low)?, integer(high)?);
        let last = end - i128::from(inclusive.is_none());
        ensure!(first <= last, "the range {range} is empty");
        let fits = all.contains(&first) && all.contains(&last);
        ensure!(fits, "the range {range} is outside {all:?}, the range of {dtype}");
        Ok(Self::Integers(first, last))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scalars_have_the_bits_of_their_type() {
        for (text, bits) in [
            ("u64=18446744073709551615", u64::MAX),
            ("i64=-0x8000000000000000", 1 << 63),
            ("u8 = 0xff", 255),
            ("bool=true", 1),
            ("f16=-2", 0xc000),
            ("bf16=1.5", 0x3fc0),
            ("f32=-inf", 0xff80_0000),
            ("f32=1.00000005960464477539062501", 0x3f80_0001),
            ("f64=0.5", 0x3fe << 52),
        ] {
            assert!(matches!(text.parse(), Ok(Spec::Scalar(_, got)) if got == bits), "{text}");
        }
    }

    #[test]
    fn mistakes_are_named() {
        for (text, words) in [
            ("u8=256", "outside 0..=255"),
            ("i8[4]=-129", "outside -128..=127"),
            ("u32=-1", "outside 0..="),
            ("u64=999999999999999999999999999999999999999999", "outside"),
            ("i32=1.5", "not an integer"),
            ("i32=--1", "not an integer"),
            ("f16=70000", "outside the range of f16"),
            ("f64=1e999", "outside the range of f64"),
            ("bool=2", "outside 0..=1"),
            ("float=1", "not a type"),
            ("100", "`i32=100`"),
            ("f32[-1]", "not a length"),
            ("f32[4", "`]`"),
            ("f32[4]=ones", "`iota`"),
            ("u8[4]=random(0..257)", "outside 0..=255"),
            ("u8[4]=random(3..3)", "empty"),
            ("f16[4]=random(1..1.0001)", "no value"),
            ("f32[4]=random(0..inf)", "not finite"),
            ("f32[4]=random(5)", "`random(0..50)`"),
            ("@", "path"),
        ] {
            let error = format!("{:#}", text.parse::<Spec>().unwrap_err());
            assert!(error.contains(words), "{text}: {error}");
        }
    }
}
