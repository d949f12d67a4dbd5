//! Arrays, texture and surface objects, and tensor maps.
//!
//! An array is rows in the device's memory, and its handle is their address. An object is a small
//! allocation that describes it.

use warpsafe_ptx_reader::{
    tensor_map::{RANKS, TensorMap},
    texture::{FLOAT, Sampling, Texture},
};

use super::{Handled, int};
use crate::{
    call::Call,
    errors::{Code, Outcome, fail, lacks, require, unknown},
    link::bytes_of,
    memory::Kind,
    transfer::Side,
};

/// The flags of an array that is a cubemap, or sparse or deferred.
const UNUSUAL: u64 = 0xc4;

/// The driver's numbers of a tensor's types, in those of PTX.
const TYPES: [u32; 13] = [0, 1, 2, 3, 4, 5, 6, 7, 9, 10, 8, 11, 12];

impl Call<'_> {
    fn ints<const N: usize>(&self, at: u64, count: usize) -> Outcome<[u32; N]> {
        let bytes = self.link.read(at, 4 * count)?;
        Ok(std::array::from_fn(|n| {
            bytes.as_chunks().0.get(n).map_or(0, |&it| u32::from_le_bytes(it))
        }))
    }

    /// From a `cudaChannelFormatDesc`.
    fn channels(&self, at: u64) -> Outcome<Sampling> {
        let [sizes @ .., kind]: [u32; 5] = self.ints(at, 5)?;
        if kind > 3 {
            return lacks("a packed or compressed format of texels");
        }
        let (bits, channels) = (sizes[0], sizes.iter().take_while(|&&it| it == sizes[0]).count());
        let is_valid = matches!((bits, kind), (8, 0 | 1) | (16 | 32, 0..=2))
            && channels != 3
            && sizes[channels..].iter().all(|&it| it == 0);
        require(is_valid, Code::INVALID_CHANNELS, || {
            format!("no texel has channels of {sizes:?} bits of kind {kind}")
        })?;
        Ok(Sampling {
            bytes: bits as u8 / 8,
            channels: channels as u8,
            kind: kind as u8,
            ..Sampling::default()
        })
    }

    pub(super) fn array(&self, handle: u64) -> Outcome<Texture> {
        self.device.arrays.get(&handle).copied().ok_or_else(|| unknown("array"))
    }

    /// Where a box of some bytes, rows and layers starts in an array, which must hold it.
    pub(super) fn in_array(
        &self,
        handle: u64,
        corner: [u64; 3],
        extent: [u64; 3],
    ) -> Outcome<Side> {
        let Texture { pitch, sizes: [_, rows, layers], .. } = self.array(handle)?;
        let fits = (0..3)
            .all(|axis| corner[axis].saturating_add(extent[axis]) <= [pitch, rows, layers][axis]);
        require(fits, Code::INVALID_VALUE, || {
            format!(
                "it copies {extent:?} at {corner:?} of an array of {:?} bytes",
                [pitch, rows, layers]
            )
        })?;
        Ok(super::copies::pitched(handle, [pitch, rows], corner))
    }

    fn make_array(&mut self, result: u64, format: u64, sizes: [u64; 3], flags: u64) -> Outcome {
        if flags & UNUSUAL != 0 {
            return lacks("an array that is a cubemap, sparse or deferred");
        }
        require(sizes[0] != 0, Code::INVALID_VALUE, || "the array has no width".into())?;
        let (sampling, sizes) = (self.channels(format)?, sizes.map(|it| it.max(1)));
        let pitch = sizes[0].saturating_mul(sampling.texel_bytes());
        let address =
            self.allocate(pitch.saturating_mul(sizes[1]).saturating_mul(sizes[2]), Kind::Device)?;
        self.device
            .arrays
            .insert(address, Texture { address, sizes, pitch, sampling, ..Texture::default() });
        self.link.put(result, address)
    }

    /// From a `cudaResourceDesc` and, unless it is a surface, a `cudaTextureDesc`.
    fn make_object(&mut self, result: u64, resource: u64, options: Option<u64>) -> Outcome {
        let [kind, address, _, _, _, width, height, pitch] = self.link.words(resource)?;
        let mut it = match int(kind) {
            0 => self.array(address)?,
            1 => return lacks("a mipmapped array"),
            2 | 3 if options.is_some() => {
                let sampling = self.channels(resource + 16)?;
                let (sizes, pitch) = if int(kind) == 2 {
                    ([width / sampling.texel_bytes(), 1, 1], width)
                } else {
                    ([width, height, 1], pitch)
                };
                Texture { address, sizes, pitch, sampling, ..Texture::default() }
            }
            _ => return fail(Code::INVALID_VALUE, "its resource is of a wrong type"),
        };
        if let Some(options) = options {
            let [x, y, z, filter, mode, is_srgb, border @ .., is_normalised]: [u32; 11] =
                self.ints(options, 11)?;
            if is_srgb != 0 {
                return lacks("a texture in sRGB");
            }
            let (own, is_image) = (it.sampling, int(kind) != 2);
            let (is_linear, gives_fractions) =
                (is_image && filter != 0, mode != 0 && own.kind != FLOAT);
            require(
                !is_linear || gives_fractions || own.kind == FLOAT,
                Code::INVALID_FILTER,
                || "integers cannot be blended".into(),
            )?;
            let (edges, is_normalised) =
                ([x, y, z].map(|it| it as u8), is_image && is_normalised != 0);
            it.sampling = Sampling { is_linear, is_normalised, gives_fractions, edges, ..own };
            it.border = if is_image { border } else { [0; 4] };
        }
        let bytes = bytes_of(&it.words());
        let object = self.allocate(bytes.len() as u64, Kind::Variable)?;
        self.device.memory.get(object).initialise(&bytes)?;
        self.device.objects.insert(object);
        self.link.put(result, object)
    }

    fn encode_map(&mut self) -> Outcome {
        let [
            result,
            ty,
            rank,
            address,
            sizes,
            strides,
            boxes,
            steps,
            interleave,
            swizzle,
            _,
            fill,
            ..,
        ] = self.request.arguments;
        let (Some(&element), 0..=3) = (TYPES.get(int(ty) as usize), int(swizzle)) else {
            return lacks("a tensor map of packed elements, or with Blackwell's swizzles");
        };
        let [rank, interleave, swizzle, fill] =
            [rank, interleave, swizzle, fill].map(|it| it as u32);
        let count = (rank as usize).min(RANKS);
        let (sizes, strides) = (
            self.ints::<{ 2 * RANKS }>(sizes, 2 * count)?,
            self.ints::<{ 2 * RANKS }>(strides, 2 * count.saturating_sub(1))?,
        );
        let map = TensorMap {
            strides: std::array::from_fn(|n| {
                u64::from(strides[2 * n]) | u64::from(strides[2 * n + 1]) << 32
            }),
            sizes: std::array::from_fn(
                |n| if sizes[2 * n + 1] == 0 { sizes[2 * n] } else { u32::MAX },
            ),
            box_sizes: self.ints(boxes, count)?,
            steps: self.ints(steps, count)?,
            address,
            rank,
            element,
            interleave,
            swizzle,
            fill,
        };
        require(result.is_multiple_of(64), Code::INVALID_VALUE, || {
            "a tensor map must be aligned to 64 bytes".into()
        })?;
        map.check().or_else(|reason| fail(Code::INVALID_VALUE, reason))?;
        self.link.write(result, &bytes_of(&map.words()))
    }

    pub(super) fn image_call(&mut self) -> Handled {
        let [a, b, c, d, e, f, g, h, i, ..] = self.request.arguments;
        match self.name {
            "cuTensorMapEncodeTiled" => self.encode_map()?,
            "cuTensorMapReplaceAddress" => self.link.put(a, b)?,
            "cudaCreateChannelDesc" => {
                self.link
                    .write(a, [b, c, d, e, f].map(|it| (it as u32).to_le_bytes()).as_flattened())?;
                self.result = a;
            }
            "cudaMallocArray" => self.make_array(a, b, [c, d, 1], e)?,
            "cudaMalloc3DArray" => self.make_array(a, b, [g, h, i], c)?,
            "cudaCreateTextureObject" if d != 0 => return lacks("a texture with a resource view"),
            "cudaCreateTextureObject" => self.make_object(a, b, Some(c))?,
            "cudaCreateSurfaceObject" => self.make_object(a, b, None)?,
            "cudaFreeArray" | "cudaDestroyTextureObject" | "cudaDestroySurfaceObject" if a == 0 => {
            }
            "cudaFreeArray" => {
                self.array(a)?;
                self.wait(None)?;
                self.device.arrays.remove(&a);
                self.release(a)?;
            }
            "cudaDestroyTextureObject" | "cudaDestroySurfaceObject" => {
                self.device.objects.remove(&a).then_some(()).ok_or_else(|| unknown("object"))?;
                self.release(a)?;
            }
            _ => return Ok(None),
        }
        Ok(Some(()))
    }
}
