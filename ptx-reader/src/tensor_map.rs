//! A tensor map, which says how a bulk copy cuts boxes from a tensor. NVIDIA's 128 bytes are opaque,
//! so these are our own.

use warpsafe_core::ir::{Run, Shape};

/// The most dimensions.
pub const RANKS: usize = 5;

/// The types of elements with their bytes, as `tensormap.replace` numbers them.
pub const TYPES: [(&str, u64); 13] = [
    ("u8", 1),
    ("u16", 2),
    ("u32", 4),
    ("s32", 4),
    ("u64", 8),
    ("s64", 8),
    ("f16", 2),
    ("f32", 4),
    ("f32", 4),
    ("f64", 8),
    ("bf16", 2),
    ("f32", 4),
    ("f32", 4),
];

/// The first byte of each field, by its name in `tensormap.replace`. The second word is left free,
/// since libraries clear a bit there to mend old drivers.
pub(crate) const FIELDS: [(&str, usize); 10] = [
    ("global_address", 0),
    ("global_stride", 16),
    ("global_dim", 48),
    ("box_dim", 68),
    ("element_stride", 88),
    ("rank", 108),
    ("elemtype", 112),
    ("interleave_layout", 116),
    ("swizzle_mode", 120),
    ("fill_mode", 124),
];

/// The lists start with the innermost dimension, and the other fields are numbered as in PTX.
#[derive(Clone, Copy, Debug, Default)]
#[allow(missing_docs, reason = "each is an argument of `cuTensorMapEncodeTiled`")]
pub struct TensorMap {
    pub address: u64,
    pub strides: [u64; RANKS - 1],
    pub sizes: [u32; RANKS],
    pub box_sizes: [u32; RANKS],
    pub steps: [u32; RANKS],
    pub rank: u32,
    pub element: u32,
    pub interleave: u32,
    pub swizzle: u32,
    pub fill: u32,
}

/// Where a swizzle over rows of some bytes puts an address of shared memory.
pub(crate) fn swizzled(address: u64, width: u64) -> u64 {
    address ^ address >> 3 & (width - 1) & !15
}

pub(crate) fn element_bytes(element: u64) -> u64 {
    TYPES.get(element as usize).map_or(0, |it| it.1)
}

impl TensorMap {
    /// Its 128 bytes.
    pub fn words(&self) -> [u64; 16] {
        let last =
            [self.rank.wrapping_sub(1), self.element, self.interleave, self.swizzle, self.fill];
        let halves = [self.sizes, self.box_sizes, self.steps, last];
        let pairs =
            halves.as_flattened().chunks(2).map(|it| u64::from(it[0]) | u64::from(it[1]) << 32);
        let mut all = [self.address, 0].into_iter().chain(self.strides).chain(pairs);
        std::array::from_fn(|_| all.next().unwrap_or(0))
    }

    /// From at least 16 words.
    pub(crate) fn of(words: &[u64]) -> Self {
        let list = |first: usize| {
            std::array::from_fn(|n| (words[(first + n) / 2] >> ((first + n) % 2 * 32)) as u32)
        };
        let ([rank, element, interleave, swizzle, fill], strides) =
            (list(27), std::array::from_fn(|n| words[2 + n]));
        let (sizes, box_sizes, steps, rank) = (list(12), list(17), list(22), rank.wrapping_add(1));
        Self {
            address: words[0],
            strides,
            sizes,
            box_sizes,
            steps,
            rank,
            element,
            interleave,
            swizzle,
            fill,
        }
    }

    /// Checks the rules of `cuTensorMapEncodeTiled`.
    ///
    /// # Errors
    ///
    /// The first that it breaks.
    pub fn check(&self) -> Result<(), String> {
        let (rank, size) = (self.rank as usize, element_bytes(self.element.into()));
        if !(1..=RANKS).contains(&rank)
            || size == 0
            || self.swizzle > 3
            || self.interleave > 2
            || self.fill > 1
        {
            return Err("its rank, its type or one of its modes is not valid".into());
        }
        let (boxes, strides) = (&self.box_sizes[..rank], &self.strides[..rank - 1]);
        let (row, bytes) = (
            size * u64::from(boxes[0]),
            self.counts().iter().fold(size, |all, &it| all.saturating_mul(it)),
        );
        Err(if !self.address.is_multiple_of(16) {
            "its address is no multiple of 16".into()
        } else if strides.iter().any(|it| it % 16 != 0 || it >> 40 != 0) {
            format!("its strides of {strides:?} bytes are not multiples of 16 below 2^40")
        } else if self.sizes[..rank].contains(&0) {
            "one of its sizes is 0".into()
        } else if boxes.iter().any(|it| !(1..=256).contains(it)) {
            format!("the sizes of its box, {boxes:?}, are outside 1..=256")
        } else if self.steps[..rank].iter().any(|it| !(1..=8).contains(it)) {
            "one of its element strides is outside 1..=8".into()
        } else if self.interleave == 0 && (row % 16 != 0 || self.swizzle != 0 && row > self.width())
        {
            format!(
                "a row of its box has {row} bytes, which is no multiple of 16 or is wider than its swizzle"
            )
        } else if bytes > 256 << 10 {
            format!("its box of {bytes} bytes does not fit in shared memory")
        } else {
            return Ok(());
        })
    }

    /// Checks the rules for a box's coordinates, which a GPU enforces as an illegal instruction.
    pub(crate) fn check_corner(&self, corner: &[u64], is_store: bool) -> Result<(), String> {
        let (first, size) = (corner[0] as i32, element_bytes(self.element.into()) as i32);
        match corner.iter().map(|&it| it as i32).find(|&it| is_store && it < 0) {
            Some(at) => Err(format!("a box is stored at the negative coordinate {at}")),
            None if first.wrapping_mul(size) % 16 != 0 => Err(format!(
                "a box starts at element {first} of a row, which is no multiple of 16 bytes"
            )),
            None => Ok(()),
        }
    }

    /// Whether a load rounds its floats to `tf32`.
    pub(crate) fn rounds(&self) -> bool {
        self.element >= 11
    }

    /// The bytes over which its swizzle repeats in a row.
    fn width(&self) -> u64 {
        16 << self.swizzle
    }

    /// The elements that a copy moves along each dimension. The innermost has no step.
    fn counts(&self) -> [u64; RANKS] {
        std::array::from_fn(|axis| match axis {
            0 => self.box_sizes[0].into(),
            _ if axis < self.rank as usize => {
                self.box_sizes[axis].div_ceil(self.steps[axis].max(1)).into()
            }
            _ => 1,
        })
    }

    fn box_bytes(&self) -> usize {
        (self.counts().iter().product::<u64>() * element_bytes(self.element.into())) as usize
    }

    /// The part of a box that lies in the tensor, and what a load gives for the rest. A store goes on to
    /// the next multiple of 16 bytes in each row, as a GPU's does.
    pub(crate) fn in_global(&self, corner: &[u64], is_store: bool) -> Shape {
        let (size, counts) = (element_bytes(self.element.into()) as i64, self.counts());
        let start = |axis: usize| i64::from(corner[axis] as i32);
        let width =
            u64::from(self.sizes[0]).next_multiple_of(if is_store { 16 / size as u64 } else { 1 });
        let (first, end) = (start(0).max(0), (start(0) + counts[0] as i64).min(width as i64));
        let rows =
            (0..counts[1..].iter().product()).filter(|_| first < end).filter_map(|row: u64| {
                let (mut rest, mut offset) = (row, (first * size) as u64);
                for (axis, &count) in counts.iter().enumerate().take(corner.len()).skip(1) {
                    let index = start(axis) + (rest % count) as i64 * i64::from(self.steps[axis]);
                    (0..self.sizes[axis].into()).contains(&index).then_some(())?;
                    (rest, offset) = (
                        rest / count,
                        offset.wrapping_add(self.strides[axis - 1].wrapping_mul(index as u64)),
                    );
                }
                let staged = ((row * counts[0]) as i64 + first - start(0)) * size;
                Some(Run {
                    offset,
                    staged: staged as usize,
                    bytes: ((end - first) * size) as usize,
                })
            });
        // These bytes are a NaN of every type.
        let filler = if self.fill == 0 { [0; 2] } else { [0xf7, 0x7f] };
        Shape { stage: filler.repeat(self.box_bytes() / 2), runs: rows.collect(), update: None }
    }

    /// A box at an address of shared memory. With a swizzle, each row takes its whole width.
    pub(crate) fn in_shared(&self, start: u64) -> Shape {
        let all = self.box_bytes();
        let row = self.box_sizes[0] as usize * element_bytes(self.element.into()) as usize;
        let bytes = if self.swizzle == 0 { all } else { 16 };
        let offset = |staged: usize| {
            let plain = (staged / row) as u64 * self.width() + (staged % row) as u64;
            swizzled(start.wrapping_add(plain), self.width()).wrapping_sub(start)
        };
        let runs =
            (0..all).step_by(bytes).map(|staged| Run { offset: offset(staged), staged, bytes });
        Shape { stage: vec![0; all], runs: runs.collect(), update: None }
    }
}
