//! Conversions between tensors and the arrays of `ndarray`.

use ndarray::{Array, ArrayBase, Data, Dimension, IxDyn};

use crate::{
    Backend, Device, DeviceVec, Element, Error, Result,
    tensor::{Storage, Tensor},
};

/// Copies an array of `ndarray` to a device. This trait is sealed.
pub trait UploadNdarray<B>: sealed::Upload<B> {
    /// A contiguous, row-major tensor with the shape and elements of an array of any layout.
    ///
    /// ```
    /// use warpsafe::{ndarray::array, prelude::*};
    ///
    /// let device = warpsafe::default_device()?;
    /// let tensor = device.upload_ndarray(&array![[1, 2, 3], [4, 5, 6]].t())?;
    /// assert_eq!((tensor.shape(), tensor.to_vec()?), (&[3, 2][..], vec![1, 4, 2, 5, 3, 6]));
    /// # Ok::<(), warpsafe::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::TooManyDimensions`] and [`Error::OutOfMemory`].
    fn upload_ndarray<T: Element, S: Data<Elem = T>, D: Dimension>(
        &self,
        array: &ArrayBase<S, D>,
    ) -> Result<Tensor<DeviceVec<T, B>>>;
}

/// Copies a tensor to an array of `ndarray`. This trait is sealed.
pub trait ToNdarray<T>: sealed::Download<T> {
    /// A row-major array with the tensor's shape and elements.
    ///
    /// ```
    /// use warpsafe::{ndarray::{Array2, array}, prelude::*};
    ///
    /// let values = warpsafe::default_device()?.upload(&[1, 2, 3, 4])?;
    /// let columns: Array2<i32> = Tensor::new(&values, &[2, 2])?.transpose(0, 1)?.to_ndarray()?;
    /// assert_eq!(columns, array![[1, 3], [2, 4]]);
    /// # Ok::<(), warpsafe::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::RankMismatch`] unless `D` has the tensor's number of dimensions or is `IxDyn`, and
    /// those of [`Tensor::to_vec`].
    fn to_ndarray<D: Dimension>(&self) -> Result<Array<T, D>>;
}

mod sealed {
    use super::{Device, Storage, Tensor};

    pub trait Upload<B> {}
    pub trait Download<T> {}

    impl<B> Upload<B> for Device<B> {}
    impl<S: Storage> Download<S::Item> for Tensor<S> {}
}

impl<B: Backend> UploadNdarray<B> for Device<B> {
    fn upload_ndarray<T: Element, S: Data<Elem = T>, D: Dimension>(
        &self,
        array: &ArrayBase<S, D>,
    ) -> Result<Tensor<DeviceVec<T, B>>> {
        const PIECE: usize = 1 << 20;
        if let Some(values) = array.as_slice() {
            return Tensor::new(self.upload(values)?, array.shape());
        }
        // A broadcast array may be far larger than the host's memory, so it goes piece by piece.
        let (mut vector, mut values) = (self.scratch(array.len())?, array.iter().copied());
        for start in (0..array.len()).step_by(PIECE) {
            let piece = Vec::from_iter(values.by_ref().take(PIECE));
            vector.slice_mut(start..start + piece.len()).copy_from_host(&piece)?;
        }
        Tensor::new(vector, array.shape())
    }
}

impl<S: Storage> ToNdarray<S::Item> for Tensor<S> {
    fn to_ndarray<D: Dimension>(&self) -> Result<Array<S::Item, D>> {
        let found = self.shape().len();
        let shape = D::from_dimension(&IxDyn(self.shape())).ok_or(Error::RankMismatch {
            argument: "the tensor",
            expected: D::NDIM.unwrap_or(found),
            found,
        })?;
        Array::from_shape_vec(shape, self.to_vec()?).map_err(|_| Error::InvalidOption {
            name: "the tensor's shape",
            value: format!("{:?}", self.shape()),
            expected: "one whose nonzero sizes multiply to at most `isize::MAX`",
        })
    }
}
