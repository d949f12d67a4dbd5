//! The inputs of a row and the checksum of its result, which `cuda/case.cuh` makes alike.

use warpsafe::{Result, prelude::*};

use crate::{common::ours::key, items::Item};

/// How the elements are spread.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Data {
    Uniform,
    /// The AND of four uniform values.
    Skewed,
    /// A quarter of the elements repeat the one before.
    Sorted,
    Reversed,
    /// Runs of about 10 equal elements.
    Runs,
    /// One in 256 is 1 and the rest 0, so that a sum of floats is exact in any order.
    Sparse,
    /// Uniform below 256.
    Bytes,
    /// Zeros, but for a 1 after a hundredth of them.
    Early,
    /// Zeros, but for a 1 at the end.
    Late,
}

impl Data {
    pub(crate) const ALL: [Self; 9] = {
        use Data::*;
        [Uniform, Skewed, Sorted, Reversed, Runs, Sparse, Bytes, Early, Late]
    };
}

/// The bits of element `i` of `len`, for the `Data` of this number. What rises is divided by `scale`.
#[device_fn]
fn bits(data: u32, i: usize, len: usize, seed: usize, scale: u64) -> u64 {
    let own = if data == 3 { len - 1 - i } else { i };
    let random = key(own + seed);
    match data {
        0 => random,
        1 => {
            random
                & key(own + seed + (1 << 40))
                & key(own + seed + (2 << 40))
                & key(own + seed + (3 << 40))
        }
        2 | 3 => (3 * own as u64 + random % 3) / 4 / scale,
        4 => (i as u64 + key(i / 10 + seed) % 10) / 10,
        5 => (random & 255 == 0) as u64,
        6 => random & 255,
        7 => (i == len / 100) as u64,
        _ => (i == len - 1) as u64,
    }
}

/// The mean length of a segment.
pub(crate) const SEGMENT: usize = 100;
/// How many elements `top_k` gives.
pub(crate) const TOP: usize = 100;
/// It shares no factor with any length, so that its multiples are a permutation.
const STRIDE: usize = 2_147_483_659;

pub(crate) struct Case<T> {
    pub(crate) a: DeviceVec<T>,
    pub(crate) b: DeviceVec<T>,
    /// Copies of those, to overwrite.
    pub(crate) m: DeviceVec<T>,
    pub(crate) n: DeviceVec<T>,
    pub(crate) indices: DeviceVec<u32>,
    pub(crate) flags: DeviceVec<bool>,
    pub(crate) offsets: DeviceVec<u32>,
    /// The squares below 256.
    pub(crate) edges: DeviceVec<T>,
    pub(crate) half: usize,
}

impl<T: Item> Case<T> {
    pub(crate) fn new(device: &Device, len: usize, data: Data) -> Result<Self> {
        let (data, scale) =
            (data as u32, if size_of::<T>() == 1 { len as u64 / 256 + 1 } else { 1 });
        let elements = |seed: usize| {
            device
                .generate(len, op!(|i| bits(data, i, len, seed, scale)))
                .map(T::of_bits)
                .to_device_vec()
        };
        let (a, b, segments) = (elements(0)?, elements(len)?, len / SEGMENT);
        let offset = op!(|i| match i {
            0 => 0,
            _ if i == segments => len as u32,
            _ => (i * SEGMENT - key(i) as usize % SEGMENT) as u32,
        });
        Ok(Self {
            m: a.try_clone()?,
            n: b.try_clone()?,
            indices: device.generate(len, op!(|i| (i * STRIDE % len) as u32)).to_device_vec()?,
            flags: device.generate(len, op!(|i| key(i) >> 63 == 1)).to_device_vec()?,
            offsets: device.generate(segments + 1, offset).to_device_vec()?,
            edges: device.counting(0u64, 16).map(|i| T::of_bits(i * i)).to_device_vec()?,
            half: len / 2,
            a,
            b,
        })
    }

    pub(crate) fn restore(&mut self) -> Result<()> {
        self.m.assign(&self.a).and_then(|()| self.n.assign(&self.b))
    }
}

/// A row's result.
pub(crate) trait Output<C> {
    /// The wrapping sum of each element's word times its place, counted from 1, over all its vectors.
    fn checksum(&self, case: &C) -> Result<u64>;
}

/// The result is `m`, or `m` and `n`.
pub(crate) struct InM;
pub(crate) struct InBoth;
/// The result is so many elements at the front of `m`.
pub(crate) struct Front(pub(crate) usize);
/// The result is a vector whose order the peer leaves open, so each place counts as 1.
pub(crate) struct Unordered<V>(pub(crate) V);
/// The result is one element.
pub(crate) struct One<T>(pub(crate) T);

fn checksum<T: Item>(view: impl View<Item = T>) -> Result<u64> {
    view.map(T::word).enumerate().map(op!(|(i, word)| word * (i as u64 + 1))).sum()
}

macro_rules! outputs {
    ($([$($generics:tt)*] $output:ty: |$this:pat_param, $case:pat_param| $checksum:expr;)*) => {$(
        impl<T: Item, $($generics)*> Output<Case<T>> for $output {
            fn checksum(&self, $case: &Case<T>) -> Result<u64> {
                let $this = self;
                $checksum
            }
        }
    )*};
}

outputs! {
    [] InM: |_, case| checksum(&case.m);
    [] InBoth: |_, case| Ok(checksum(&case.m)?.wrapping_add(checksum(&case.n)?));
    [] Front: |front, case| checksum(case.m.slice(..front.0));
    [U: Item] DeviceVec<U>: |vector, _| checksum(vector);
    [] Unordered<DeviceVec<T>>: |vector, _| (&vector.0).map(T::word).sum();
}

impl<C, T: Item> Output<C> for One<T> {
    fn checksum(&self, _: &C) -> Result<u64> {
        Ok(self.0.host_word())
    }
}

impl<C, A: Output<C>, B: Output<C>> Output<C> for (A, B) {
    fn checksum(&self, case: &C) -> Result<u64> {
        Ok(self.0.checksum(case)?.wrapping_add(self.1.checksum(case)?))
    }
}
