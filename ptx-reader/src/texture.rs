//! A texture or a surface. Its object is the address of some words in global memory that describe it.

/// The kinds of numbers, as `cudaChannelFormatKind` counts them.
pub const SIGNED: u8 = 0;
#[allow(missing_docs, reason = "as above")]
pub const UNSIGNED: u8 = 1;
#[allow(missing_docs, reason = "as above")]
pub const FLOAT: u8 = 2;

/// What lies beyond the edges, as `cudaTextureAddressMode` counts it.
pub const EDGES: [&str; 4] = ["wrap", "clamp", "mirror", "border"];
const WRAP: u8 = 0;
const MIRROR: u8 = 2;
const BORDER: u8 = 3;

/// What texels are, and how they are read.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sampling {
    /// The bytes of a channel: 1, 2 or 4.
    pub bytes: u8,
    /// The channels of a texel: 1, 2 or 4.
    pub channels: u8,
    /// [`SIGNED`], [`UNSIGNED`] or [`FLOAT`].
    pub kind: u8,
    /// Whether neighbours are blended.
    pub is_linear: bool,
    /// Whether coordinates run from 0 to 1.
    pub is_normalised: bool,
    /// Whether integers are read as floats of at most 1.
    pub gives_fractions: bool,
    /// For each axis, one of the [`EDGES`].
    pub edges: [u8; 3],
}

/// Texels in rows, and rows in layers.
#[derive(Clone, Copy, Debug, Default)]
pub struct Texture {
    /// That of the first texel.
    pub address: u64,
    /// The texels along x, y and z, which are at least 1.
    pub sizes: [u64; 3],
    /// The bytes from one row to the next.
    pub pitch: u64,
    /// How they are read.
    pub sampling: Sampling,
    /// The bits of each channel beyond the edges.
    pub border: [u32; 4],
}

impl Texture {
    /// What an object points to.
    pub fn words(&self) -> [u64; 8] {
        let (Sampling { bytes, channels, kind, edges, .. }, [x, y, z]) =
            (self.sampling, self.sizes);
        let flags = u8::from(self.sampling.is_linear)
            | u8::from(self.sampling.is_normalised) << 1
            | u8::from(self.sampling.gives_fractions) << 2;
        let sampling =
            u64::from_le_bytes([bytes, channels, kind, flags, edges[0], edges[1], edges[2], 0]);
        let [low, high] =
            [0, 2].map(|at| u64::from(self.border[at]) | u64::from(self.border[at + 1]) << 32);
        [self.address, self.pitch, x, y, z, sampling, low, high]
    }
}

impl Sampling {
    pub(crate) fn of(word: u64) -> Self {
        let [bytes, channels, kind, flags, x, y, z, _] = word.to_le_bytes();
        let [is_linear, is_normalised, gives_fractions] = [1, 2, 4].map(|bit| flags & bit != 0);
        Self { bytes, channels, kind, is_linear, is_normalised, gives_fractions, edges: [x, y, z] }
    }

    /// The bytes of a texel.
    pub fn texel_bytes(self) -> u64 {
        u64::from(self.bytes) * u64::from(self.channels)
    }

    /// Along one axis, the lower or the `upper` of the texels around a coordinate, unless it is the
    /// border, and its weight. A weight has 8 bits of fraction.
    pub(crate) fn tap(
        self,
        axis: usize,
        size: u64,
        coordinate: f32,
        upper: bool,
    ) -> (Option<u64>, f32) {
        let size = size.clamp(1, 1 << 32) as i64;
        let scaled =
            f64::from(if self.is_normalised { coordinate * size as f32 } else { coordinate });
        let place =
            if self.is_linear { ((scaled - 0.5) * 256.0).round() / 256.0 } else { scaled.floor() };
        let (index, part) =
            ((place.floor() as i64).saturating_add(upper.into()), (place - place.floor()) as f32);
        let index = match self.edges[axis] {
            WRAP if self.is_normalised => Some(index.rem_euclid(size)),
            MIRROR if self.is_normalised => {
                Some(index.rem_euclid(2 * size)).map(|it| it.min(2 * size - 1 - it))
            }
            BORDER => Some(index).filter(|it| (0..size).contains(it)),
            _ => Some(index.clamp(0, size - 1)),
        };
        (index.map(|it| it as u64), if upper { part } else { 1.0 - part })
    }

    /// The 32 bits that a channel is read as.
    pub(crate) fn convert(self, bits: u64) -> u32 {
        let spare = 64 - 8 * u32::from(self.bytes.clamp(1, 4));
        let (value, most) = match self.kind {
            FLOAT if self.bytes == 2 => {
                return half::f16::from_bits(bits as u16).to_f32().to_bits();
            }
            FLOAT => return bits as u32,
            SIGNED => ((bits << spare) as i64 >> spare, i64::MAX >> spare),
            _ => (bits as i64, (u64::MAX >> spare) as i64),
        };
        if self.gives_fractions {
            (value as f32 / most as f32).max(-1.0).to_bits()
        } else {
            value as u32
        }
    }
}
