//! Scattering into a tensor along a dimension, and gathering from one.
//!
//! There are two ways to scatter. Atomics are the faster, and serve where they can combine in the
//! element's own type and either the order cannot show or the caller allows any. The other way
//! sorts the index by bucket and reduces each bucket's run, which is deterministic.

use warpsafe::{Result, Summable, prelude::*};

use super::geometry::Geometry;
use crate::{
    prelude::*,
    tensor::{Storage, StorageMut},
    view::checked_reader,
};

impl<S: StorageMut<Item: Summable>> Tensor<S> {
    /// Combines each element of `src` into the bucket that `index` names along `dim`. For three
    /// dimensions and `dim = 1`, `src[i][j][k]` goes to `self[i][index[i][j][k]][k]`.
    ///
    /// The index may be smaller than `src`, whose rest is then not read. An empty one does nothing.
    /// The call waits for the device to check the index, but not for the scatter.
    #[doc = example!(
        "let mut nodes = Tensor::new(device.zeros::<f32>(4)?, &[2, 2])?;",
        "let edges = Tensor::new(device.upload(&[1i64, 0, 1])?, &[3, 1])?.broadcast(&[3, 2])?;",
        "let messages = Tensor::new(device.upload(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0])?, &[3, 2])?;",
        "nodes.scatter_reduce(0, &edges, &messages, Reduction::Max)?;",
        "assert_eq!(nodes.to_vec()?, [3.0, 4.0, 5.0, 6.0]);"
    )]
    ///
    /// # Errors
    ///
    /// After each of these this tensor is unchanged.
    ///
    /// - [`RankMismatch`](warpsafe::Error::RankMismatch) and
    ///   [`DimOutOfRange`](warpsafe::Error::DimOutOfRange).
    /// - [`IndexTooLarge`](warpsafe::Error::IndexTooLarge), if the index's shape exceeds that of
    ///   `src`, or this one outside `dim`.
    /// - [`InvalidIndex`](warpsafe::Error::InvalidIndex) for the first element that is no bucket.
    /// - [`TensorOverlaps`](warpsafe::Error::TensorOverlaps), if two elements of this tensor share
    ///   their memory.
    /// - [`DeviceMismatch`](warpsafe::Error::DeviceMismatch) and
    ///   [`OutOfMemory`](warpsafe::Error::OutOfMemory).
    pub fn scatter_reduce(
        &mut self,
        dim: isize,
        index: &Tensor<impl Storage<Item: Integer, Backend = S::Backend>>,
        src: &Tensor<impl Storage<Item = S::Item, Backend = S::Backend>>,
        options: impl Into<Scatter>,
    ) -> Result<()> {
        ScatterPlan::new(self, dim, index, src, options)?.run(self, index, src)
    }

    /// [`scatter_reduce`](Self::scatter_reduce) with [`Reduction::Replace`].
    #[doc = example!(
        "let mut buckets = Tensor::new(device.zeros::<u8>(3)?, &[3])?;",
        "let index = Tensor::new(device.upload(&[2, 0])?, &[2])?;",
        "buckets.scatter(0, &index, &Tensor::new(device.upload(&[7, 9])?, &[2])?)?;",
        "assert_eq!(buckets.to_vec()?, [9, 0, 7]);"
    )]
    ///
    /// # Errors
    ///
    /// Those of [`scatter_reduce`](Self::scatter_reduce).
    pub fn scatter(
        &mut self,
        dim: isize,
        index: &Tensor<impl Storage<Item: Integer, Backend = S::Backend>>,
        src: &Tensor<impl Storage<Item = S::Item, Backend = S::Backend>>,
    ) -> Result<()> {
        self.scatter_reduce(dim, index, src, Reduction::Replace)
    }

    /// [`scatter_reduce`](Self::scatter_reduce) with [`Reduction::Sum`].
    #[doc = example!(
        "let mut buckets = Tensor::new(device.upload(&[1, 1])?, &[2])?;",
        "let index = Tensor::new(device.upload(&[1, 1])?, &[2])?;",
        "buckets.scatter_add(-1, &index, &Tensor::new(device.upload(&[7, 9])?, &[2])?)?;",
        "assert_eq!(buckets.to_vec()?, [1, 17]);"
    )]
    ///
    /// # Errors
    ///
    /// Those of [`scatter_reduce`](Self::scatter_reduce).
    pub fn scatter_add(
        &mut self,
        dim: isize,
        index: &Tensor<impl Storage<Item: Integer, Backend = S::Backend>>,
        src: &Tensor<impl Storage<Item = S::Item, Backend = S::Backend>>,
    ) -> Result<()> {
        self.scatter_reduce(dim, index, src, Reduction::Sum)
    }
}

impl<S: Storage> Tensor<S> {
    /// [`scatter_reduce`](Self::scatter_reduce) into a row-major copy of this tensor.
    #[doc = example!(
        "let ones = Tensor::new(device.upload(&[1])?, &[])?.broadcast(&[3])?;",
        "let index = Tensor::new(device.upload(&[2, 2])?, &[2])?;",
        "let src = Tensor::new(device.upload(&[3, 5])?, &[2])?;",
        "assert_eq!(ones.scatter_reduced(0, &index, &src, Reduction::Product)?.to_vec()?, [1, 1, 15]);"
    )]
    ///
    /// # Errors
    ///
    /// Those of [`scatter_reduce`](Self::scatter_reduce).
    pub fn scatter_reduced(
        &self,
        dim: isize,
        index: &Tensor<impl Storage<Item: Integer, Backend = S::Backend>>,
        src: &Tensor<impl Storage<Item = S::Item, Backend = S::Backend>>,
        options: impl Into<Scatter>,
    ) -> Result<Tensor<DeviceVec<S::Item, S::Backend>>>
    where
        S::Item: Summable,
    {
        let mut copy = self.to_contiguous()?;
        copy.scatter_reduce(dim, index, src, options)?;
        Ok(copy)
    }

    /// The inverse of a scatter: a tensor of the index's shape. For three dimensions and `dim = 1`,
    /// its element `[i][j][k]` is `self[i][index[i][j][k]][k]`. The index is checked as for
    /// [`scatter_reduce`](Self::scatter_reduce).
    #[doc = example!(
        "let square = Tensor::new(device.upload(&[1, 2, 3, 4])?, &[2, 2])?;",
        "let index = Tensor::new(device.upload(&[1, 0])?, &[2, 1])?;",
        "assert_eq!(square.gather(1, &index)?.to_vec()?, [2, 3]);"
    )]
    ///
    /// # Errors
    ///
    /// Those of [`scatter_reduce`](Self::scatter_reduce) about the index and the dimension.
    pub fn gather(
        &self,
        dim: isize,
        index: &Tensor<impl Storage<Item: Integer, Backend = S::Backend>>,
    ) -> Result<Tensor<DeviceVec<S::Item, S::Backend>>> {
        let (device, layout, index) = (self.device(), self.layout(), index.view());
        device.check_owns("index", index.span())?;
        let Some(geometry) = Geometry::new(layout, dim, index.layout(), index.layout())? else {
            return Tensor::new(device.scratch(0)?, index.shape());
        };
        geometry.check_entries(&index, &mut device.scratch(1)?, &op!(|_, _| {}))?;
        let buckets = index.elements();
        let bucket = checked_reader(&buckets)?;
        let places = device.generate(buckets.checked_len()?, |number| {
            geometry.place_in(layout, &geometry.all, number, bucket(number).cast())
        });
        Tensor::new(self.span().gather(places).to_device_vec()?, index.shape())
    }
}
