//! NumPy files.

use std::{fs::File, io, path::Path};

use anyhow::{Result, bail};
use npyz::{Endianness, Order};
use warpsafe::f16;
use warpsafe_npy::{read_data, read_header, save};

use crate::{
    dtype::DType,
    limits::{Budget, allocate},
};

/// Reads an array of either order and endianness.
pub(crate) fn read(path: &Path, budget: &mut Budget) -> Result<(DType, Vec<u64>, Vec<u8>)> {
    let mut file = File::open(path)?;
    let header = read_header(&mut file)?;
    let npyz::DType::Plain(plain) = header.dtype() else { bail!("it holds records, not numbers") };
    let dtype = match (plain.type_char().to_str(), plain.size_field() as usize) {
        ("b", 1) => DType::Bool,
        ("u", bytes @ (1 | 2 | 4 | 8)) => DType::Unsigned(bytes),
        ("i", bytes @ (1 | 2 | 4 | 8)) => DType::Signed(bytes),
        ("f", 2) => DType::F16,
        ("f", 4) => DType::F32,
        ("f", 8) => DType::F64,
        _ => bail!(
            "its dtype is {plain}, but must be a bool, an integer or a float of up to 64 bits"
        ),
    };
    let (shape, there) = (header.shape(), file.metadata()?.len());
    let mut bytes = allocate(budget.take_array(dtype, shape)?.min(there as usize))?;
    read_data(file, dtype.size() as u64, shape, &mut bytes)?;
    if plain.endianness() == Endianness::Big {
        bytes.chunks_exact_mut(dtype.size()).for_each(<[u8]>::reverse);
    }
    if header.order() == Order::Fortran {
        bytes = row_major(&bytes, dtype.size(), shape, header.strides())?;
    }
    Ok((dtype, shape.to_vec(), bytes))
}

fn row_major(bytes: &[u8], size: usize, shape: &[u64], strides: &[u64]) -> Result<Vec<u8>> {
    let element = |index: u64| {
        let step = |(rest, at), (len, stride)| (rest / len, at + rest % len * stride);
        let axes = shape.iter().copied().zip(strides.iter().copied());
        let (_, at): (u64, u64) = axes.rev().fold((index, 0), step);
        &bytes[at as usize * size..][..size]
    };
    let mut ordered = allocate(bytes.len())?;
    ordered.extend((0..(bytes.len() / size) as u64).flat_map(element));
    Ok(ordered)
}

/// NumPy has no `bf16`, which becomes `f32`.
pub(crate) fn write(path: &Path, dtype: DType, shape: &[u64], bytes: &[u8]) -> io::Result<()> {
    let bits = |element: &[u8]| element.iter().rev().fold(0, |all, &it| all << 8 | u64::from(it));
    let bits = bytes.chunks_exact(dtype.size()).map(bits);
    match dtype {
        DType::Bool => save(path, shape, bits.map(|bits| bits != 0)),
        DType::Unsigned(1) => save(path, shape, bits.map(|bits| bits as u8)),
        DType::Unsigned(2) => save(path, shape, bits.map(|bits| bits as u16)),
        DType::Unsigned(4) => save(path, shape, bits.map(|bits| bits as u32)),
        DType::Unsigned(_) => save(path, shape, bits),
        DType::Signed(1) => save(path, shape, bits.map(|bits| bits as i8)),
        DType::Signed(2) => save(path, shape, bits.map(|bits| bits as i16)),
        DType::Signed(4) => save(path, shape, bits.map(|bits| bits as i32)),
        DType::Signed(_) => save(path, shape, bits.map(|bits| bits as i64)),
        DType::F16 => save(path, shape, bits.map(|bits| f16::from_bits(bits as u16))),
        DType::Bf16 => save(path, shape, bits.map(|bits| f32::from_bits((bits as u32) << 16))),
        DType::F32 => save(path, shape, bits.map(|bits| f32::from_bits(bits as u32))),
        DType::F64 => save(path, shape, bits.map(f64::from_bits)),
    }
}
