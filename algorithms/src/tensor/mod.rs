//! A shape and strides over device memory, and scatters into it.

mod arithmetic;
mod geometry;
mod in_turn;
mod layout;
mod options;
mod order;
mod plan;
mod scatter;
mod staging;
mod storage;
mod work;

use std::{fmt, ops::RangeBounds};

pub(crate) use layout::{Layout, scaled};
pub use storage::{Storage, StorageMut};
use warpsafe::{DeviceSlice, DeviceSliceMut, Result, prelude::*};

pub use self::{
    options::{Reduction, Scatter},
    plan::{ScatterPlan, SortedScatterPlan},
};
use crate::{check::same_len, prelude::*, seal::Private, view::reader};

/// Device memory seen as an array of 0 to 8 dimensions, for [`scatter_reduce`](Self::scatter_reduce)
/// and [`gather`](Self::gather).
///
/// It owns or borrows its [`Storage`]. Transposing, narrowing and broadcasting move no data. A
/// dimension's number may be negative: −1 is the last.
#[doc = example!(
    "let values = device.upload(&[1, 2, 3, 4, 5, 6])?;",
    "let columns = Tensor::new(&values, &[2, 3])?.transpose(0, 1)?.narrow(0, 1..)?;",
    "assert_eq!((columns.shape(), columns.to_vec()?), (&[2, 2][..], vec![2, 5, 3, 6]));"
)]
#[derive(Clone)]
pub struct Tensor<S> {
    storage: S,
    /// Its places are inside the storage.
    layout: Layout,
}

impl<S: Storage> Tensor<S> {
    /// All of the storage, in row-major order.
    #[doc = example!("assert_eq!(Tensor::new(device.zeros::<f32>(6)?, &[2, 3])?.strides(), [3, 1]);")]
    ///
    /// # Errors
    ///
    /// - [`LengthMismatch`](warpsafe::Error::LengthMismatch) unless the storage has just the shape's
    ///   number of elements.
    /// - [`TooManyDimensions`](warpsafe::Error::TooManyDimensions) for more than 8.
    /// - [`InvalidOption`](warpsafe::Error::InvalidOption) for a shape of 2^64 elements or more.
    pub fn new(storage: S, shape: &[usize]) -> Result<Self> {
        same_len(layout::element_count(shape)?, "storage", storage.whole(Private).checked_len()?)?;
        Ok(Self { storage, layout: Layout::contiguous(shape) })
    }

    /// Element `[i, j, ..]` is `storage[offset + i * strides[0] + j * strides[1] + ..]`.
    #[doc = example!(
        "let values = device.upload(&[1, 2, 3, 4, 5])?;",
        "assert_eq!(Tensor::strided(&values, &[2, 2], &[1, 2], 1)?.to_vec()?, [2, 4, 3, 5]);"
    )]
    ///
    /// # Errors
    ///
    /// - [`RankMismatch`](warpsafe::Error::RankMismatch) unless each dimension has a stride.
    /// - [`TensorOutOfBounds`](warpsafe::Error::TensorOutOfBounds) if an element lies past the
    ///   storage.
    /// - [`TooManyDimensions`](warpsafe::Error::TooManyDimensions) for more than 8.
    /// - [`InvalidOption`](warpsafe::Error::InvalidOption) for a shape of 2^64 elements or more.
    pub fn strided(storage: S, shape: &[usize], strides: &[usize], offset: usize) -> Result<Self> {
        let layout = Layout::new(shape, strides, offset, storage.whole(Private).checked_len()?)?;
        Ok(Self { storage, layout })
    }

    /// The size of each dimension.
    #[doc = example!(
        "let matrix = Tensor::new(device.upload(&[1, 2, 3, 4, 5, 6])?, &[2, 3])?;",
        "assert_eq!(matrix.transpose(0, 1)?.shape(), [3, 2]);"
    )]
    pub fn shape(&self) -> &[usize] {
        &self.layout.shape
    }

    /// For each dimension, how many elements of the storage lie between neighbours.
    #[doc = example!(
        "let matrix = Tensor::new(device.upload(&[1, 2, 3, 4, 5, 6])?, &[2, 3])?;",
        "assert_eq!(matrix.transpose(0, 1)?.strides(), [1, 3]);"
    )]
    pub fn strides(&self) -> &[usize] {
        &self.layout.strides
    }

    /// Where the first element is in the storage.
    #[doc = example!(
        "let matrix = Tensor::new(device.upload(&[1, 2, 3, 4, 5, 6])?, &[2, 3])?;",
        "assert_eq!(matrix.narrow(0, 1..)?.offset(), 3);"
    )]
    pub fn offset(&self) -> usize {
        self.layout.offset
    }

    /// The storage, whole.
    #[doc = example!(
        "let matrix = Tensor::new(device.upload(&[1, 2, 3, 4, 5, 6])?, &[2, 3])?;",
        "assert_eq!(matrix.narrow(0, 1..)?.into_storage().len(), 6);"
    )]
    pub fn into_storage(self) -> S {
        self.storage
    }

    /// All the memory that it lies in, which `op!` can capture and index.
    #[doc = example!(
        "let tensor = Tensor::new(device.upload(&[1, 2, 3, 4])?, &[2, 2])?;",
        "let all = tensor.storage();",
        "assert_eq!(device.generate(2, op!(|i| all[i * 2 + i])).to_vec()?, [1, 4]);"
    )]
    pub fn storage(&self) -> DeviceSlice<'_, S::Item, S::Backend> {
        self.storage.whole(Private)
    }

    /// The same tensor, borrowed.
    #[doc = example!(
        "let matrix = Tensor::new(device.upload(&[1, 2, 3, 4, 5, 6])?, &[2, 3])?;",
        "assert_eq!(matrix.view().narrow(1, ..1)?.to_vec()?, [1, 4]);",
        "assert_eq!(matrix.shape(), [2, 3]);"
    )]
    pub fn view(&self) -> Tensor<DeviceSlice<'_, S::Item, S::Backend>> {
        Tensor { storage: self.storage.whole(Private), layout: self.layout.clone() }
    }

    /// The same tensor, borrowed to write.
    #[doc = example!(
        "let mut buckets = Tensor::new(device.zeros::<u32>(3)?, &[3])?;",
        "let one = Tensor::new(device.upload(&[1])?, &[1])?;",
        "buckets.view_mut().narrow(0, 1..)?.scatter(0, &one, &one)?;",
        "assert_eq!(buckets.to_vec()?, [0, 0, 1]);"
    )]
    pub fn view_mut(&mut self) -> Tensor<DeviceSliceMut<'_, S::Item, S::Backend>>
    where
        S: StorageMut,
    {
        Tensor { storage: self.storage.whole_mut(Private), layout: self.layout.clone() }
    }

    /// With two dimensions swapped.
    #[doc = example!(
        "let matrix = Tensor::new(device.upload(&[1, 2, 3, 4, 5, 6])?, &[2, 3])?;",
        "assert_eq!(matrix.transpose(0, -1)?.to_vec()?, [1, 4, 2, 5, 3, 6]);"
    )]
    ///
    /// # Errors
    ///
    /// [`DimOutOfRange`](warpsafe::Error::DimOutOfRange).
    pub fn transpose(self, a: isize, b: isize) -> Result<Self> {
        Ok(Self { layout: self.layout.transpose(a, b)?, ..self })
    }

    /// With only a range of one dimension.
    #[doc = example!(
        "let matrix = Tensor::new(device.upload(&[1, 2, 3, 4, 5, 6])?, &[2, 3])?;",
        "assert_eq!(matrix.narrow(-1, 1..)?.to_vec()?, [2, 3, 5, 6]);"
    )]
    ///
    /// # Errors
    ///
    /// [`DimOutOfRange`](warpsafe::Error::DimOutOfRange) or
    /// [`RangeOutOfBounds`](warpsafe::Error::RangeOutOfBounds).
    pub fn narrow(self, dim: isize, range: impl RangeBounds<usize>) -> Result<Self> {
        Ok(Self { layout: self.layout.narrow(dim, range)?, ..self })
    }

    /// Repeated to a shape, as in NumPy: dimensions of size 1 grow, and new ones come in front.
    #[doc = example!(
        "let column = Tensor::new(device.upload(&[7, 9])?, &[2, 1])?;",
        "assert_eq!(column.broadcast(&[2, 3])?.to_vec()?, [7, 7, 7, 9, 9, 9]);"
    )]
    ///
    /// # Errors
    ///
    /// - [`CannotBroadcast`](warpsafe::Error::CannotBroadcast) if a size other than 1 would change,
    ///   or a dimension would go.
    /// - [`TooManyDimensions`](warpsafe::Error::TooManyDimensions) for more than 8.
    /// - [`InvalidOption`](warpsafe::Error::InvalidOption) for a shape of 2^64 elements or more.
    pub fn broadcast(self, shape: &[usize]) -> Result<Self> {
        Ok(Self { layout: self.layout.broadcast(shape)?, ..self })
    }

    /// The elements in row-major order, as a lazy view for any algorithm.
    #[doc = example!(
        "let square = Tensor::new(device.upload(&[1, 2, 3, 4])?, &[2, 2])?;",
        "assert_eq!(square.narrow(1, ..1)?.elements().sum()?, 4);"
    )]
    pub fn elements(&self) -> impl View<Item = S::Item, Backend = S::Backend> {
        self.walk(self.layout.clone())
    }

    /// A row-major copy on the device.
    #[doc = example!(
        "let matrix = Tensor::new(device.upload(&[1, 2, 3, 4, 5, 6])?, &[2, 3])?;",
        "let copy = matrix.transpose(0, 1)?.to_contiguous()?;",
        "assert_eq!(copy.into_storage().to_vec()?, [1, 4, 2, 5, 3, 6]);"
    )]
    #[doc = errors!()]
    pub fn to_contiguous(&self) -> Result<Tensor<DeviceVec<S::Item, S::Backend>>> {
        Tensor::new(self.elements().to_device_vec()?, self.shape())
    }

    /// The elements on the host, in row-major order.
    #[doc = example!(
        "let matrix = Tensor::new(device.upload(&[1, 2, 3, 4, 5, 6])?, &[2, 3])?;",
        "assert_eq!(matrix.narrow(0, 1..)?.to_vec()?, [4, 5, 6]);"
    )]
    #[doc = errors!()]
    pub fn to_vec(&self) -> Result<Vec<S::Item>> {
        self.elements().to_vec()
    }

    pub(crate) fn layout(&self) -> &Layout {
        &self.layout
    }

    pub(crate) fn device(&self) -> &Device<S::Backend> {
        self.storage.whole(Private).device()
    }

    /// The storage from the first element to the last.
    pub(crate) fn span(&self) -> DeviceSlice<'_, S::Item, S::Backend> {
        self.storage.whole(Private).slice(self.layout.offset..).slice(..self.layout.extent())
    }

    /// Like `span`, to write.
    pub(crate) fn span_mut(&mut self) -> DeviceSliceMut<'_, S::Item, S::Backend>
    where
        S: StorageMut,
    {
        self.storage
            .whole_mut(Private)
            .into_slice(self.layout.offset..)
            .into_slice(..self.layout.extent())
    }

    /// The elements of a part that starts where this tensor does, in row-major order.
    pub(crate) fn corner(
        &self,
        shape: &[usize],
    ) -> impl View<Item = S::Item, Backend = S::Backend> + use<'_, S> {
        let own = self.layout.at_least_1d();
        assert!(own.shape.iter().zip(shape).all(|(own, part)| part <= own));
        self.walk(own.over(shape))
    }

    /// `part` has some of this tensor's places.
    fn walk(&self, part: Layout) -> impl View<Item = S::Item, Backend = S::Backend> {
        let span = self.span();
        self.device().generate(part.len(), move |number| {
            // SAFETY: the places are in the span.
            unsafe { reader(&span)(part.place(number)) }
        })
    }
}

impl<S> fmt::Debug for Tensor<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Layout { shape, strides, offset } = &self.layout;
        write!(f, "tensor {shape:?} with strides {strides:?} from {offset}")
    }
}
