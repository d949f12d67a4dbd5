//! What a scatter does with the values that meet in a bucket.

/// How the values that meet in a bucket are combined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reduction {
    /// One of the values, whole. If the scatter is deterministic, the last in row-major order.
    Replace,
    /// The sum. Integers wrap, and `f16` and `bf16` are added in `f32`.
    Sum,
    /// The product. Integers wrap, and `f16` and `bf16` are multiplied in `f32`.
    Product,
    /// The largest, or NaN if one is. +0 is larger than −0.
    Max,
    /// The smallest, or NaN if one is.
    Min,
    /// The mean. That of integers is exact, and rounded down.
    Mean,
}

/// A [`Reduction`] with its options. A bare `Reduction` includes the bucket's old value, and need not
/// be deterministic.
#[doc = example!(
    "let mut buckets = Tensor::new(device.upload(&[9, 9])?, &[2])?;",
    "let index = Tensor::new(device.upload(&[0, 0])?, &[2])?;",
    "let src = Tensor::new(device.upload(&[-3, -5])?, &[2])?;",
    "buckets.scatter_reduce(0, &index, &src, Scatter::new(Reduction::Max).include_self(false))?;",
    "assert_eq!(buckets.to_vec()?, [-3, 9]);"
)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct Scatter {
    pub(super) reduction: Reduction,
    pub(super) include_self: bool,
    pub(super) deterministic: bool,
}

impl Scatter {
    /// With the bucket's old value, and not deterministic.
    #[doc = example!("assert_eq!(Scatter::new(Reduction::Sum), Reduction::Sum.into());")]
    pub fn new(reduction: Reduction) -> Self {
        Self { reduction, include_self: true, deterministic: false }
    }

    /// Whether a bucket's old value takes part, and counts in a mean. A bucket that no index names
    /// keeps its value either way.
    #[doc = example!(
        "let mut buckets = Tensor::new(device.upload(&[90])?, &[1])?;",
        "let index = Tensor::new(device.upload(&[0, 0])?, &[2])?;",
        "let src = Tensor::new(device.upload(&[2, 4])?, &[2])?;",
        "buckets.scatter_reduce(0, &index, &src, Scatter::new(Reduction::Mean).include_self(false))?;",
        "assert_eq!(buckets.to_vec()?, [3]);"
    )]
    pub fn include_self(self, include_self: bool) -> Self {
        Self { include_self, ..self }
    }

    /// Whether the result must have the same bits on every run and every backend.
    ///
    /// A bucket's values are then combined in row-major order, 32 at a time, and so are those results
    /// in turn. So its bits depend on its own values alone, and up to 32 give what a plain loop does.
    #[doc = example!(
        "let mut buckets = Tensor::new(device.upload(&[0])?, &[1])?;",
        "let index = Tensor::new(device.upload(&[0, 0])?, &[2])?;",
        "let src = Tensor::new(device.upload(&[7, 9])?, &[2])?;",
        "buckets.scatter_reduce(0, &index, &src, Scatter::new(Reduction::Replace).deterministic(true))?;",
        "assert_eq!(buckets.to_vec()?, [9]);"
    )]
    pub fn deterministic(self, deterministic: bool) -> Self {
        Self { deterministic, ..self }
    }
}

impl From<Reduction> for Scatter {
    fn from(reduction: Reduction) -> Self {
        Self::new(reduction)
    }
}
