//! Typed bytes. Random ones come from a generator that is fixed here, as recorded results need.

use npyz::half::{bf16, f16};

#[derive(Clone, Debug)]
pub(crate) struct Values {
    /// As in Rust, or `f16` or `bf16`.
    pub(crate) ty: String,
    pub(crate) bytes: Vec<u8>,
}

/// SplitMix64.
fn next(state: &mut u64) -> u64 {
    *state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let z = (*state ^ *state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ z >> 31
}

/// The bits of a number, or of a random one in a range.
fn bits(ty: &str, text: &str, random: u64) -> u64 {
    let (low, high) = text.split_once("..").unwrap_or((text, text));
    if !ty.contains('f') {
        let [low, high] = [low, high].map(|it| it.parse::<i128>().unwrap());
        return (low + i128::from(random) % (high - low).max(1)) as u64;
    }
    let [low, high] = [low, high].map(|it| it.parse::<f64>().unwrap());
    let value = low + (high - low) * (random as f64 / u64::MAX as f64);
    match ty {
        "f16" => f16::from_f32(value as f32).to_bits().into(),
        "bf16" => bf16::from_f32(value as f32).to_bits().into(),
        "f32" => (value as f32).to_bits().into(),
        _ => value.to_bits(),
    }
}

impl Values {
    /// From `i32=5`, `f32[64]` for zeros, or `f32[64]=-1..1`.
    pub(crate) fn parse(spec: &str, random: &mut u64) -> Self {
        let (head, fill) = spec.split_once('=').unwrap_or((spec, "0"));
        let (ty, len) = head.trim_end_matches(']').split_once('[').unwrap_or((head, "1"));
        let mut values = Self { ty: ty.into(), bytes: Vec::new() };
        for _ in 0..len.parse().unwrap() {
            let size = values.element_size();
            values.bytes.extend(&bits(ty, fill, next(random)).to_le_bytes()[..size]);
        }
        values
    }

    pub(crate) fn element_size(&self) -> usize {
        self.ty.trim_start_matches(char::is_alphabetic).parse::<usize>().unwrap() / 8
    }

    /// The numbers, if they are floats.
    pub(crate) fn floats(&self) -> Option<Vec<f64>> {
        let widen: fn(&[u8]) -> f64 = match &*self.ty {
            "f16" => |it| f16::from_le_bytes(it.try_into().unwrap()).into(),
            "bf16" => |it| bf16::from_le_bytes(it.try_into().unwrap()).into(),
            "f32" => |it| f32::from_le_bytes(it.try_into().unwrap()).into(),
            "f64" => |it| f64::from_le_bytes(it.try_into().unwrap()),
            _ => return None,
        };
        Some(self.bytes.chunks(self.element_size()).map(widen).collect())
    }
}
