//! `scatter_reduce` as a plain loop, and random cases for it.

use std::fmt::Debug;

use rand::{Rng, rngs::SmallRng, seq::SliceRandom};
use warpsafe::{Result, Summable, bf16, f16, prelude::*};
use warpsafe_algorithms::prelude::{
    Reduction::{Max, Mean, Min, Product, Replace, Sum},
    *,
};

pub(super) const REDUCTIONS: [Reduction; 6] = [Replace, Sum, Product, Max, Min, Mean];

/// An element on the host.
pub(super) trait Value: Summable + Debug {
    fn of(total: Self::Total) -> Self;
    fn total(self) -> Self::Total;

    /// For comparing: NaNs are equal, and zeros are not.
    fn bits(self) -> u64 {
        match self.total().cast::<f64>() {
            _ if !<Self::Total>::IS_FLOAT => self.total().cast(),
            float if float.is_nan() => u64::MAX,
            float => float.to_bits(),
        }
    }
}

macro_rules! values {
    ($($value:ty: $of:expr, $total:expr;)*) => {$(
        impl Value for $value {
            fn of(total: Self::Total) -> Self {
                $of(total)
            }

            fn total(self) -> Self::Total {
                $total(self)
            }
        }
    )*};
    ($($number:ty)*) => { values!($($number: std::convert::identity, std::convert::identity;)*); };
}

values!(u8 i8 u16 i16 u32 i32 u64 i64 f32 f64);
values!(f16: f16::from_f32, f16::to_f32; bf16: bf16::from_f32, bf16::to_f32;);

fn combine<N: Number>(reduction: Reduction, a: N, b: N) -> N {
    let (x, y) = (a.cast::<f64>(), b.cast::<f64>());
    let (m, n) = (a.cast::<u64>(), b.cast::<u64>());
    let less = if N::IS_FLOAT { x.total_cmp(&y).is_lt() } else { a < b };
    match reduction {
        Replace => b,
        Sum | Mean if N::IS_FLOAT => a + b,
        Product if N::IS_FLOAT => a * b,
        Sum | Mean => m.wrapping_add(n).cast(),
        Product => m.wrapping_mul(n).cast(),
        _ if x.is_nan() || y.is_nan() => f32::NAN.cast(),
        _ if less == (reduction == Min) => a,
        _ => b,
    }
}

/// What a bucket becomes, with the grouping that the deterministic mode promises.
pub(super) fn reduced<T: Value>(reduction: Reduction, own: Option<T>, values: &[T]) -> T {
    let mut level = Vec::from_iter(values.iter().map(|value| value.total()));
    let count = level.len() + usize::from(own.is_some());
    if reduction == Mean && !<T::Total>::IS_FLOAT {
        let exact = |n: T::Total| match <T::Total>::IS_SIGNED {
            true => i128::from(n.cast::<i64>()),
            false => i128::from(n.cast::<u64>()),
        };
        let sum: i128 = level.into_iter().chain(own.map(T::total)).map(exact).sum();
        return T::of((sum.div_euclid(count as i128) as u64).cast());
    }
    let op = |a, b| combine(reduction, a, b);
    level[0] = own.map_or(level[0], |own| op(own.total(), level[0]));
    while level.len() > 1 {
        level = level.chunks(32).filter_map(|group| group.iter().copied().reduce(op)).collect();
    }
    T::of(if reduction == Mean { level[0] / count.cast::<T::Total>() } else { level[0] })
}

/// A tensor on the host.
#[derive(Clone, Debug)]
pub(super) struct Host<T> {
    pub(super) data: Vec<T>,
    pub(super) shape: Vec<usize>,
    strides: Vec<usize>,
    offset: usize,
}

impl<T: Element> Host<T> {
    /// With its dimensions in any order, gaps between rows, and if it may, some broadcast.
    pub(super) fn random(
        rng: &mut SmallRng,
        shape: &[usize],
        may_repeat: bool,
        mut value: impl FnMut(&mut SmallRng) -> T,
    ) -> Self {
        let (mut order, is_plain) = (Vec::from_iter((0..shape.len()).rev()), rng.random_bool(0.25));
        if !is_plain {
            order.shuffle(rng);
        }
        let (mut strides, mut room) = (vec![0; shape.len()], 1);
        for dim in order {
            if is_plain || !may_repeat || rng.random_bool(0.7) {
                strides[dim] = room + usize::from(!is_plain && rng.random_bool(0.3));
                room = strides[dim] * shape[dim];
            }
        }
        let offset = if is_plain { 0 } else { rng.random_range(0..4) };
        let data = (0..offset + room + 2).map(|_| value(rng)).collect();
        Self { data, shape: shape.to_vec(), strides, offset }
    }

    pub(super) fn upload<B: Backend>(&self, device: &Device<B>) -> Result<Tensor<DeviceVec<T, B>>> {
        Tensor::strided(device.upload(&self.data)?, &self.shape, &self.strides, self.offset)
    }

    pub(super) fn place(&self, position: &[usize]) -> usize {
        self.offset
            + position.iter().zip(&self.strides).map(|(i, stride)| i * stride).sum::<usize>()
    }

    pub(super) fn at(&self, position: &[usize]) -> T {
        self.data[self.place(position)]
    }

    /// Every position, in row-major order.
    pub(super) fn positions(&self) -> Vec<Vec<usize>> {
        self.shape.iter().fold(vec![vec![]], |outer, &size| {
            let longer =
                |start: &Vec<usize>| Vec::from_iter((0..size).map(|i| [start, &[i][..]].concat()));
            outer.iter().flat_map(longer).collect()
        })
    }
}

/// The position that an element of the index names.
pub(super) fn named<I: Integer>(index: &Host<I>, dim: usize, position: &[usize]) -> Vec<usize> {
    let mut bucket = position.to_vec();
    if let Some(along) = bucket.get_mut(dim) {
        *along = index.at(position).cast();
    }
    bucket
}

/// The shapes of a target, an index and a source that fit, and `dim`.
pub(super) fn shapes(rng: &mut SmallRng, rank: usize) -> ([Vec<usize>; 3], usize) {
    let (dim, most) = (rng.random_range(0..rank.max(1)), if rank > 4 { 2 } else { 4 });
    let mut index = Vec::from_iter((0..rank).map(|_| rng.random_range(1..=most)));
    if rank > 0 && rng.random_bool(0.5) {
        index[dim] = rng.random_range(30..=[1500, 200, 80, 40][(rank - 1).min(3)]);
    }
    let mut larger =
        || Vec::from_iter(index.iter().map(|size| size + usize::from(rng.random_bool(0.3))));
    let (mut target, src) = (larger(), larger());
    if rank > 0 {
        target[dim] = rng.random_range(1..=6);
    }
    ([target, index, src], dim)
}

/// Any integer, or a float whose sums and products are exact in any order.
pub(super) fn value<T: Value>(rng: &mut SmallRng, reduction: Reduction) -> T {
    let float: f32 = match (reduction, rng.random_range(0..200)) {
        (_, 0) => f32::NAN,
        (_, 1) => f32::NEG_INFINITY,
        (_, 2..=5) => [0.0, -0.0][rng.random_range(0..2)],
        (Product, _) => [1.0, -1.0, 1.0, 2.0, 0.5][rng.random_range(0..5)],
        _ => rng.random_range(-64..64) as f32 / 4.0,
    };
    let integer = rng.random::<u64>() | u64::from(reduction == Product);
    T::of(if <T::Total>::IS_FLOAT { float.cast() } else { integer.cast() })
}
