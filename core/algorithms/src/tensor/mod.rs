//! A shape and strides over device memory.

mod layout;
mod storage;

use std::{fmt, ops::RangeBounds};

pub(crate) use layout::{Layout, scaled};
pub use storage::{Storage, StorageMut};
use warpsafe::{DeviceSlice, DeviceSliceMut, Result, prelude::*};

use crate::{
    prelude::*,
    view::{reader, same_len},
};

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
    pub fn new(storage: S, shape: &[usize]) -> Result<Self> {
        same_len(layout::element_count(shape)?, "storage", storage.whole().checked_len()?)?;
        Ok(Self { storage, layout: Layout::contiguous(shape) })
    }

    /// Element `[i, j, ..]` is `storage[offset + i * strides[0] + j * strides[1] + ..]`.
    #[doc = example!(
        "let values = device.upload(&[1, 2, 3, 4, 5])?;",
        "assert_eq!(Tensor::strided(&values, &[2, 2], &[1, 2], 1)?.to_vec()?, [2, 4, 3, 5]);"
    )]
    pub fn strided(storage: S, shape: &[usize], strides: &[usize], offset: usize) -> Result<Self> {
        let layout = Layout::new(shape, strides, offset, storage.whole().checked_len()?)?;
        Ok(Self { storage, layout })
    }

    /// The size of each dimension.
    pub fn shape(&self) -> &[usize] {
        &self.layout.shape
    }

    /// For each dimension, how many elements of the storage lie between neighbours.
    pub fn strides(&self) -> &[usize] {
        &self.layout.strides
    }

    /// Where the first element is in the storage.
    pub fn offset(&self) -> usize {
        self.layout.offset
    }

    /// The storage, whole.
    pub fn into_storage(self) -> S {
        self.storage
    }

    /// The same tensor, borrowed.
    pub fn view(&self) -> Tensor<DeviceSlice<'_, S::Item, S::Backend>> {
        Tensor { storage: self.storage.whole(), layout: self.layout.clone() }
    }

    /// The same tensor, borrowed to write.
    pub fn view_mut(&mut self) -> Tensor<DeviceSliceMut<'_, S::Item, S::Backend>>
    where
        S: StorageMut,
    {
        Tensor { storage: self.storage.whole_mut(), layout: self.layout.clone() }
    }

    /// With two dimensions swapped.
    pub fn transpose(self, a: isize, b: isize) -> Result<Self> {
        Ok(Self { layout: self.layout.transpose(a, b)?, ..self })
    }

    /// With only a range of one dimension.
    pub fn narrow(self, dim: isize, range: impl RangeBounds<usize>) -> Result<Self> {
        Ok(Self { layout: self.layout.narrow(dim, range)?, ..self })
    }

    /// Repeated to a shape, as in NumPy: dimensions of size 1 grow, and new ones come in front.
    #[doc = example!(
        "let column = Tensor::new(device.upload(&[7, 9])?, &[2, 1])?;",
        "assert_eq!(column.broadcast(&[2, 3])?.to_vec()?, [7, 7, 7, 9, 9, 9]);"
    )]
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
    pub fn to_contiguous(&self) -> Result<Tensor<DeviceVec<S::Item, S::Backend>>> {
        Tensor::new(self.elements().to_device_vec()?, self.shape())
    }

    /// The elements on the host, in row-major order.
    pub fn to_vec(&self) -> Result<Vec<S::Item>> {
        self.elements().to_vec()
    }

    pub(crate) fn layout(&self) -> &Layout {
        &self.layout
    }

    pub(crate) fn device(&self) -> &Device<S::Backend> {
        self.storage.whole().device()
    }

    /// The storage from the first element to the last.
    pub(crate) fn span(&self) -> DeviceSlice<'_, S::Item, S::Backend> {
        self.storage.whole().slice(self.layout.offset..).slice(..self.layout.extent())
    }

    /// Like `span`, to write.
    pub(crate) fn span_mut(&mut self) -> DeviceSliceMut<'_, S::Item, S::Backend>
    where
        S: StorageMut,
    {
        self.storage.whole_mut().into_slice(self.layout.offset..).into_slice(..self.layout.extent())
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
