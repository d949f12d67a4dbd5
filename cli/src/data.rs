//! The bytes of a buffer, a variable or a struct, on the host.

use anyhow::{Context, Result, bail, ensure};
use rand::{Rng, SeedableRng, rngs::SmallRng};

use crate::{
    dtype::DType,
    limits::{Budget, allocate},
    npy,
    spec::{Fill, Spec},
};

const POINTER: DType = DType::Unsigned(8);

/// An element of one of a job's buffers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pointer {
    pub(crate) buffer: usize,
    pub(crate) element: usize,
}

/// An array in row-major order. A struct is an array of whatever its alignment allows.
#[derive(Debug)]
pub(crate) struct Data {
    pub(crate) dtype: DType,
    pub(crate) shape: Vec<u64>,
    /// Little-endian, or `None` for memory that nothing has written.
    pub(crate) bytes: Option<Vec<u8>>,
    /// Where the bytes are to hold a pointer, once its address is known.
    pub(crate) pointers: Vec<(usize, Pointer)>,
    /// Whether its type says only how large it is, as that of a struct or of blank integers does.
    pub(crate) is_untyped: bool,
    align: usize,
}

/// A generator for each name, so that a new buffer leaves the values of the others as they are.
pub(crate) fn generator(seed: u64, name: &str) -> SmallRng {
    let mix = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    SmallRng::seed_from_u64(seed.to_le_bytes().into_iter().chain(name.bytes()).fold(1, mix))
}

fn element(dtype: DType, fill: Fill, index: u64, random: &mut SmallRng) -> u64 {
    match fill {
        Fill::Bits(bits) => bits,
        Fill::Iota => dtype.nth(index),
        Fill::Integers(first, last) => random.random_range(first..=last) as u64,
        Fill::Floats(low, high) => {
            let part: f64 = random.random();
            let bits = dtype.round(low * (1.0 - part) + high * part);
            // Rounding may reach the end, which the range leaves out.
            if (low..high).contains(&dtype.widen(bits)) { bits } else { dtype.round(low) }
        }
        Fill::Uninit => 0,
    }
}

impl Data {
    pub(crate) fn new(dtype: DType, shape: Vec<u64>, bytes: Option<Vec<u8>>) -> Self {
        Self { dtype, shape, bytes, pointers: Vec::new(), is_untyped: false, align: dtype.size() }
    }

    fn scalar(dtype: DType, bits: u64) -> Self {
        Self::new(dtype, vec![1], Some(bits.to_le_bytes()[..dtype.size()].to_vec()))
    }

    pub(crate) fn pointer(to: Pointer) -> Self {
        Self { pointers: vec![(0, to)], ..Self::scalar(POINTER, 0) }
    }

    pub(crate) fn of(spec: &Spec, random: &mut SmallRng, budget: &mut Budget) -> Result<Self> {
        let (dtype, shape, fill) = match *spec {
            Spec::Null => return Ok(Self::scalar(POINTER, 0)),
            Spec::Scalar(dtype, bits) => return Ok(Self::scalar(dtype, bits)),
            Spec::File(ref path) => {
                let (dtype, shape, bytes) =
                    npy::read(path, budget).with_context(|| path.display().to_string())?;
                return Ok(Self::new(dtype, shape, Some(bytes)));
            }
            Spec::Viewed(..) => bail!("only a whole argument can have a `;`"),
            Spec::Array { dtype, ref shape, fill } => (dtype, shape.clone(), fill),
        };
        let size = budget.take_array(dtype, &shape)?;
        let is_untyped = dtype.integers().is_some() && matches!(fill, Fill::Bits(0) | Fill::Uninit);
        if fill == Fill::Uninit {
            return Ok(Self { is_untyped, ..Self::new(dtype, shape, None) });
        }
        let mut bytes = allocate(size)?;
        for index in 0..(size / dtype.size()) as u64 {
            let bits = element(dtype, fill, index, random);
            bytes.extend_from_slice(&bits.to_le_bytes()[..dtype.size()]);
        }
        Ok(Self { is_untyped, ..Self::new(dtype, shape, Some(bytes)) })
    }

    /// Lays out fields as C does, in a struct that is aligned to at least `align`.
    pub(crate) fn record(fields: Vec<Self>, align: usize) -> Result<Self> {
        ensure!(!fields.is_empty(), "a list needs at least one field");
        let align = fields.iter().fold(align, |align, field| align.max(field.align));
        let is_untyped = fields.iter().any(|it| it.dtype != fields[0].dtype || it.is_untyped);
        let dtype = match fields.iter().all(|field| field.dtype == fields[0].dtype) {
            true => fields[0].dtype,
            false => DType::Unsigned(align.min(8)),
        };
        let (mut bytes, mut pointers) = (Vec::new(), Vec::new());
        for field in fields {
            let start = bytes.len().next_multiple_of(field.align);
            bytes.resize(start, 0);
            bytes.extend(field.bytes.context("only a whole buffer can be `uninit`")?);
            pointers.extend(field.pointers.into_iter().map(|(at, to)| (start + at, to)));
        }
        bytes.resize(bytes.len().next_multiple_of(align), 0);
        let shape = vec![(bytes.len() / dtype.size()) as u64];
        Ok(Self { dtype, shape, bytes: Some(bytes), pointers, is_untyped, align })
    }

    pub(crate) fn elements(&self) -> usize {
        self.shape.iter().product::<u64>() as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn data(spec: &str, seed: u64, name: &str) -> Data {
        Data::of(&spec.parse().unwrap(), &mut generator(seed, name), &mut Budget::new(1)).unwrap()
    }

    #[test]
    fn random_values_fill_their_range_and_stay_in_it() {
        let mut bytes = data("i8[999]=random(-2..3)", 0, "x").bytes.unwrap();
        bytes.sort_unstable();
        bytes.dedup();
        assert_eq!(bytes, [0, 1, 2, 254, 255]);

        let halves = data("bf16[9999]=random", 0, "x").bytes.unwrap();
        let bits = halves.chunks(2).map(|it| u16::from_le_bytes([it[0], it[1]]));
        assert_eq!(bits.max(), Some(0x3f7f), "the last value below 1");
    }

    #[test]
    fn random_values_depend_on_the_seed_and_the_name() {
        let of = |seed, name| data("u32[8]=random", seed, name).bytes;
        assert_eq!(of(1, "x"), of(1, "x"));
        assert_ne!(of(1, "x"), of(2, "x"));
        assert_ne!(of(1, "x"), of(1, "y"));
    }

    #[test]
    fn structs_are_padded_as_in_c() {
        let field = |spec| data(spec, 0, "");
        let inner = Data::record(vec![field("u16=2"), field("u8=3")], 1).unwrap();
        let pointer = Data::pointer(Pointer { buffer: 0, element: 0 });
        let outer =
            Data::record(vec![field("u8=1"), inner, field("u8=4"), pointer, field("u8[2]=5")], 16);
        let outer = outer.unwrap();
        assert_eq!(outer.pointers[0].0, 8);
        let bytes = outer.bytes.unwrap();
        assert_eq!((&bytes[..8], &bytes[16..19]), (&[1, 0, 2, 0, 3, 0, 4, 0][..], &[5, 5, 0][..]));
        assert_eq!(bytes.len(), 32);
    }
}
