//! Where the elements of a tensor lie in its storage.

use std::ops::RangeBounds;

use warpsafe::{Error, Result, prelude::*, resolve_range};

/// The most dimensions of a tensor.
const MAX_RANK: usize = 8;

/// Element `[i, j, ..]` is at `offset + i * strides[0] + j * strides[1] + ..`. The number of
/// elements and the last place fit a `usize`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Layout {
    pub(crate) shape: Vec<usize>,
    pub(crate) strides: Vec<usize>,
    pub(crate) offset: usize,
}

impl Layout {
    /// A layout whose places are all below `room`.
    pub(super) fn new(
        shape: &[usize],
        strides: &[usize],
        offset: usize,
        room: usize,
    ) -> Result<Self> {
        element_count(shape)?;
        if strides.len() != shape.len() {
            let (expected, found) = (shape.len(), strides.len());
            return Err(Error::RankMismatch { argument: "strides", expected, found });
        }
        let (shape, strides) = (shape.to_vec(), strides.to_vec());
        let layout = Self { shape, strides, offset };
        if layout.len() == 0 {
            return Ok(Self { offset: 0, ..layout });
        }
        if offset.saturating_add(layout.extent()) > room || layout.extent() == usize::MAX {
            let Self { shape, strides, offset } = layout;
            return Err(Error::TensorOutOfBounds { shape, strides, offset, len: room });
        }
        Ok(layout)
    }

    /// Row-major, with no gaps.
    pub(crate) fn contiguous(shape: &[usize]) -> Self {
        let mut strides = vec![1usize; shape.len()];
        for dim in (1..shape.len()).rev() {
            strides[dim - 1] = strides[dim].saturating_mul(shape[dim].max(1));
        }
        Self { shape: shape.to_vec(), strides, offset: 0 }
    }

    /// The number of elements.
    pub(crate) fn len(&self) -> usize {
        self.shape.iter().fold(1, |len, &size| len.saturating_mul(size))
    }

    /// The places from the first element to the last, gaps included.
    pub(crate) fn extent(&self) -> usize {
        let reach = self.axes().map(|(size, stride)| (size - 1).saturating_mul(stride));
        if self.len() == 0 { 0 } else { reach.fold(1, usize::saturating_add) }
    }

    /// The size and the stride of each dimension that has more than one element.
    fn axes(&self) -> impl DoubleEndedIterator<Item = (usize, usize)> {
        self.shape.iter().copied().zip(self.strides.iter().copied()).filter(|axis| axis.0 > 1)
    }

    /// A dimension's number, where −1 is the last. A tensor with none counts as having one.
    pub(crate) fn dim(&self, dim: isize) -> Result<usize> {
        let rank = self.shape.len().max(1);
        let from_start = if dim < 0 { rank.checked_add_signed(dim) } else { Some(dim as usize) };
        from_start.filter(|&dim| dim < rank).ok_or(Error::DimOutOfRange { dim, rank })
    }

    /// The same elements, with one dimension if it has none.
    pub(crate) fn at_least_1d(&self) -> Self {
        match self.shape.is_empty() {
            true => Self { offset: self.offset, ..Self::contiguous(&[1]) },
            false => self.clone(),
        }
    }

    /// The same strides over another shape, from place 0.
    pub(crate) fn over(&self, shape: &[usize]) -> Self {
        Self { shape: shape.to_vec(), strides: self.strides.clone(), offset: 0 }
    }

    /// With no step along one dimension.
    pub(crate) fn ignoring(mut self, dim: usize) -> Self {
        self.strides[dim] = 0;
        self
    }

    pub(super) fn transpose(mut self, a: isize, b: isize) -> Result<Self> {
        let (a, b) = (self.dim(a)?, self.dim(b)?);
        if a != b {
            self.shape.swap(a, b);
            self.strides.swap(a, b);
        }
        Ok(self)
    }

    pub(super) fn narrow(&self, dim: isize, range: impl RangeBounds<usize>) -> Result<Self> {
        let (dim, mut part) = (self.dim(dim)?, self.at_least_1d());
        let range = resolve_range(range, part.shape[dim])?;
        part.shape[dim] = range.len();
        part.offset =
            if part.len() == 0 { 0 } else { part.offset + range.start * part.strides[dim] };
        Ok(part)
    }

    pub(super) fn broadcast(&self, shape: &[usize]) -> Result<Self> {
        element_count(shape)?;
        let refusal = || Error::CannotBroadcast { from: self.shape.clone(), to: shape.to_vec() };
        let added = shape.len().checked_sub(self.shape.len()).ok_or_else(refusal)?;
        let mut strides = vec![0; shape.len()];
        for (dim, (&size, &stride)) in self.shape.iter().zip(&self.strides).enumerate() {
            match size {
                _ if size == shape[added + dim] => strides[added + dim] = stride,
                1 => {}
                _ => return Err(refusal()),
            }
        }
        Ok(Self { shape: shape.to_vec(), strides, offset: self.offset })
    }

    /// Refuses a layout in which two elements share a place.
    pub(crate) fn check_no_overlap(&self) -> Result<()> {
        let mut axes = Vec::from_iter(self.axes());
        axes.sort_unstable_by_key(|axis| axis.1);
        let mut reach = 0;
        let nests = |&(size, stride): &(usize, usize)| {
            let clears = stride > reach;
            reach += (size - 1) * stride;
            clears
        };
        // Only strides that interleave need a look at every element.
        if self.len() == 0 || axes.iter().all(nests) || self.places_differ()? {
            return Ok(());
        }
        Err(Error::TensorOverlaps { shape: self.shape.clone(), strides: self.strides.clone() })
    }

    fn places_differ(&self) -> Result<bool> {
        if self.len() > self.extent() || self.axes().any(|axis| axis.1 == 0) {
            return Ok(false);
        }
        let (mut seen, bytes) = (Vec::<u8>::new(), self.extent().div_ceil(8));
        (seen.try_reserve_exact(bytes))
            .map_err(|_| Error::OutOfMemory { bytes: bytes as u128, device: "the host".into() })?;
        seen.resize(bytes, 0);
        Ok((0..self.len()).all(|mut number| {
            let mut place = 0;
            for (size, stride) in self.axes().rev() {
                place += number % size * stride;
                number /= size;
            }
            let before = seen[place / 8];
            seen[place / 8] |= 1 << (place % 8);
            seen[place / 8] != before
        }))
    }

    /// The coordinates of the element with this number in row-major order.
    pub(crate) fn position(&self, number: usize) -> Vec<usize> {
        let steps = Self::contiguous(&self.shape).strides;
        steps.iter().zip(&self.shape).map(|(step, size)| number / step % size).collect()
    }

    /// Traces how far past the offset the element with this number in row-major order lies.
    ///
    /// Dimensions that continue each other count as one, so a contiguous tensor needs no division.
    pub(crate) fn place(&self, number: Val<usize>) -> Val<usize> {
        let mut axes: Vec<(usize, usize)> = Vec::new();
        for (size, stride) in self.axes().rev() {
            match axes.last_mut() {
                Some(inner) if inner.0.checked_mul(inner.1) == Some(stride) => {
                    inner.0 = inner.0.saturating_mul(size);
                }
                _ => axes.push((size, stride)),
            }
        }
        let (mut rest, mut place) = (number, None);
        for (level, &(size, stride)) in axes.iter().enumerate() {
            let (whole, mut coordinate) = (rest, rest);
            if level + 1 < axes.len() {
                rest = quotient(rest, size, self.len());
                coordinate = whole - rest * size;
            }
            if stride != 0 {
                let step = scaled(coordinate, stride);
                place = Some(place.map_or(step, |place| place + step));
            }
        }
        place.unwrap_or_else(|| op!(|_: usize| 0usize)(number))
    }
}

/// Traces a product. A stride of 1 stays visible, so that neighbours can be loaded together.
pub(crate) fn scaled(coordinate: Val<usize>, stride: usize) -> Val<usize> {
    if stride == 1 { coordinate } else { coordinate * stride }
}

/// Traces `number / divisor`, for a number below `bound` and a divisor from 2 to that. For 32 bits
/// it is the top of a product with the reciprocal (Lemire, Kaser and Kurz, 2019).
fn quotient(number: Val<usize>, divisor: usize, bound: usize) -> Val<usize> {
    if u32::try_from(bound).is_err() {
        return number / divisor;
    }
    let reciprocal = u64::MAX / divisor as u64 + 1;
    let (high, low) = ((reciprocal >> 32) as u32, reciprocal as u32);
    op!(|number: usize| {
        let number = number as u32 as u64;
        ((number * high as u64 + ((number * low as u64) >> 32)) >> 32) as usize
    })(number)
}

/// The number of elements of a shape that a tensor may have.
pub(super) fn element_count(shape: &[usize]) -> Result<usize> {
    if shape.len() > MAX_RANK {
        return Err(Error::TooManyDimensions { rank: shape.len(), limit: MAX_RANK });
    }
    let product = shape.iter().try_fold(1usize, |len, &size| len.checked_mul(size));
    product.or(shape.contains(&0).then_some(0)).ok_or_else(|| Error::InvalidOption {
        name: "the shape",
        value: format!("{shape:?}"),
        expected: "one of fewer than 2^64 elements",
    })
}
