//! What a kernel gets in place of a plain pointer to a buffer: the text after the `;` of a spec.

use std::str::FromStr;

use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use warpsafe::ptx::{
    tensor_map::{RANKS, TYPES, TensorMap},
    texture::{EDGES, FLOAT, SIGNED, Sampling, Texture, UNSIGNED},
};

use crate::{
    data::{Data, Pointer},
    dtype::DType,
    job::{Argument, Buffer, Job},
};

const WORD: DType = DType::Unsigned(8);

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum View {
    /// A tensor map, with the sizes of its box from the outermost.
    Map {
        sizes: Vec<u32>,
        swizzle: u32,
        /// Whether the tensor's sizes and strides follow it, as in Triton.
        is_tritons: bool,
    },
    Texture(Sampling),
    /// The parameters of one of Numba's arrays.
    Numba,
}

impl FromStr for View {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut options = text
            .split(';')
            .map(|it| it.split_once('=').unwrap_or((it, "")))
            .map(|it| (it.0.trim(), it.1.trim()));
        let mut view = match options.next() {
            Some(("box", sizes)) => {
                let sizes =
                    sizes.split(',').map(|it| it.trim().parse().ok()).collect::<Option<_>>();
                Self::Map {
                    sizes: sizes.context("write a box as `box=64,32`")?,
                    swizzle: 0,
                    is_tritons: false,
                }
            }
            Some(("texture" | "surface", "")) => {
                Self::Texture(Sampling { channels: 1, edges: [1; 3], ..Sampling::default() })
            }
            Some(("numba", "")) => Self::Numba,
            _ => bail!("after `;` comes `box=64,32`, `texture`, `surface` or `numba`"),
        };
        for option in options {
            match (&mut view, option) {
                (Self::Map { swizzle, .. }, ("swizzle", bytes)) => {
                    let mode = ["0", "32", "64", "128"].iter().position(|it| *it == bytes);
                    *swizzle = mode.context("a swizzle has 0, 32, 64 or 128 bytes")? as u32;
                }
                (Self::Map { is_tritons, .. }, ("triton", "")) => *is_tritons = true,
                (Self::Texture(it), ("channels", count @ ("1" | "2" | "4"))) => {
                    it.channels = count.parse()?
                }
                (Self::Texture(it), ("linear", "")) => it.is_linear = true,
                (Self::Texture(it), ("normalized", "")) => it.is_normalised = true,
                (Self::Texture(it), ("fractions", "")) => it.gives_fractions = true,
                (Self::Texture(it), (name, ""))
                    if let Some(edge) = EDGES.iter().position(|it| *it == name) =>
                {
                    it.edges = [edge as u8; 3]
                }
                (_, (name, _)) => bail!("`{name}` is no option here, or has a wrong value"),
            }
        }
        Ok(view)
    }
}

/// Words of which the first is a pointer.
fn described(words: &[u64], to: Pointer) -> Data {
    let mut data = Data::new(
        WORD,
        vec![words.len() as u64],
        Some(words.iter().flat_map(|it| it.to_le_bytes()).collect()),
    );
    (data.pointers, data.is_untyped) = (vec![(0, to)], true);
    data
}

impl View {
    /// The arguments that stand for one of a job's buffers.
    pub(crate) fn arguments(&self, job: &mut Job, to: Pointer) -> Result<Vec<Argument>> {
        ensure!(to.element == 0, "a `;` must follow a whole buffer");
        let Buffer { data: Data { dtype, shape, .. }, is_global, name } =
            &mut job.buffers[to.buffer];
        let size = dtype.size() as u64;
        // From the innermost dimension.
        let strides = Vec::from_iter(
            shape
                .iter()
                .rev()
                .scan(size, |next, &len| Some(std::mem::replace(next, next.saturating_mul(len)))),
        );
        *is_global |= *self != Self::Numba;
        Ok(match *self {
            Self::Numba => {
                let head =
                    [0, 0, shape.iter().product(), size].map(|it| Argument::Scalar(WORD, it));
                let tail =
                    shape.iter().chain(strides.iter().rev()).map(|&it| Argument::Scalar(WORD, it));
                head.into_iter().chain([Argument::Pointer(to)]).chain(tail).collect()
            }
            Self::Map { ref sizes, swizzle, is_tritons } => {
                ensure!(
                    sizes.len() == shape.len() && sizes.len() <= RANKS,
                    "the box needs a size for each of at most {RANKS} dimensions of its buffer"
                );
                let named = TYPES.iter().position(|it| it.0 == dtype.to_string().replace('i', "s"));
                let element =
                    named.or(TYPES.iter().position(|it| it.1 == size)).unwrap_or(0) as u32;
                let mut map = TensorMap {
                    rank: sizes.len() as u32,
                    element,
                    swizzle,
                    steps: [1; RANKS],
                    ..TensorMap::default()
                };
                for (axis, (&len, &part)) in shape.iter().zip(sizes).rev().enumerate() {
                    (map.sizes[axis], map.box_sizes[axis]) =
                        (u32::try_from(len).context("a size is beyond 32 bits")?, part);
                }
                map.strides[..strides.len() - 1].copy_from_slice(&strides[1..]);
                map.check().map_err(|reason| anyhow!("that is no tensor map: {reason}"))?;
                let sizes = shape.iter().map(|&it| Argument::Scalar(DType::Unsigned(4), it));
                let rest =
                    sizes.chain(strides.iter().rev().map(|it| Argument::Scalar(WORD, it / size)));
                [Argument::Struct(described(&map.words(), to))]
                    .into_iter()
                    .chain(rest.filter(|_| is_tritons))
                    .collect()
            }
            Self::Texture(sampling) => {
                let kind = dtype
                    .integers()
                    .map_or(FLOAT, |all| if *all.start() < 0 { SIGNED } else { UNSIGNED });
                let (mut sizes, channels) = (
                    [0, 1, 2].map(|axis| shape.iter().rev().nth(axis).copied().unwrap_or(1)),
                    u64::from(sampling.channels),
                );
                ensure!(size <= 4 && *dtype != DType::Bf16, "a texture has no elements of {dtype}");
                ensure!(
                    shape.len() <= 3 && sizes[0] % channels == 0,
                    "a texture has at most three dimensions, and rows of whole texels"
                );
                ensure!(
                    !sampling.is_linear || kind == FLOAT || sampling.gives_fractions,
                    "`linear` needs floats or `fractions`"
                );
                let (pitch, sampling) =
                    (sizes[0] * size, Sampling { bytes: size as u8, kind, ..sampling });
                sizes[0] /= channels;
                let (name, data) = (
                    format!("{name}-object"),
                    described(
                        &Texture { sizes, pitch, sampling, ..Texture::default() }.words(),
                        to,
                    ),
                );
                job.buffers.push(Buffer { name, data, is_global: false });
                vec![Argument::Pointer(Pointer { buffer: job.buffers.len() - 1, element: 0 })]
            }
        })
    }
}
