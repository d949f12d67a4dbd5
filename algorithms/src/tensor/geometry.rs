//! The shapes of a scatter or a gather, checked, and which bucket each element of the index names.

use warpsafe::{Error, Result, prelude::*};

use crate::{
    check::exactly,
    kernels::transfer::transfer,
    prelude::*,
    tensor::{Layout, Storage, scaled},
    view::{get, input},
};

/// An index that is broadcast repeats itself along some dimensions, its *lanes*. Only its other
/// elements, the *entries*, need to be checked and sorted. All shapes here have at least one
/// dimension, and an entry and a lane together are one element.
#[derive(Clone, Debug)]
pub(super) struct Geometry {
    pub(super) dim: usize,
    /// The size of the indexed tensor along `dim`.
    pub(super) buckets: usize,
    /// The index's shape.
    pub(super) all: Vec<usize>,
    /// That, with 1 for the lanes.
    pub(super) entries: Vec<usize>,
    /// That, with 1 for the rest.
    pub(super) lanes: Vec<usize>,
}

impl Geometry {
    /// It is `None` for an empty index, whatever the other shapes are.
    pub(super) fn new(
        indexed: &Layout,
        dim: isize,
        index: &Layout,
        src: &Layout,
    ) -> Result<Option<Self>> {
        let dim = indexed.dim(dim)?;
        if index.len() == 0 {
            return Ok(None);
        }
        for (argument, other) in [("index", index), ("src", src)] {
            let (expected, found) = (indexed.shape.len(), other.shape.len());
            if found != expected {
                return Err(Error::RankMismatch { argument, expected, found });
            }
        }
        let [indexed, index, src] = [indexed, index, src].map(Layout::at_least_1d);
        for (argument, other, exempt) in [("src", &src, None), ("self", &indexed, Some(dim))] {
            let exceeds = |&d: &usize| Some(d) != exempt && index.shape[d] > other.shape[d];
            if let Some(dim) = (0..index.shape.len()).find(exceeds) {
                let (index_size, size) = (index.shape[dim], other.shape[dim]);
                return Err(Error::IndexTooLarge { argument, dim, index_size, size });
            }
        }
        let part = |of_lanes: bool| {
            let is_lane = |d: usize| d != dim && index.strides[d] == 0;
            let size = |d: usize| if is_lane(d) == of_lanes { index.shape[d] } else { 1 };
            (0..index.shape.len()).map(size).collect()
        };
        let (entries, lanes) = (part(false), part(true));
        Ok(Some(Self { dim, buckets: indexed.shape[dim], all: index.shape, entries, lanes }))
    }

    pub(super) fn entry_count(&self) -> usize {
        self.entries.iter().product()
    }

    pub(super) fn lane_count(&self) -> usize {
        self.lanes.iter().product()
    }

    /// The buckets that entries can name, numbered in row-major order.
    pub(super) fn keys(&self) -> Layout {
        let mut shape = self.entries.clone();
        shape[self.dim] = self.buckets;
        Layout::contiguous(&shape)
    }

    /// Traces the place in `indexed` that the element of this number in `shape` names by `index`.
    pub(super) fn place_in(
        &self,
        indexed: &Layout,
        shape: &[usize],
        number: Val<usize>,
        index: Val<usize>,
    ) -> Val<usize> {
        let indexed = indexed.at_least_1d();
        indexed.over(shape).ignoring(self.dim).place(number)
            + scaled(index, indexed.strides[self.dim])
    }

    /// Calls `put` with the number and the value of each entry that is a bucket, and then refuses the
    /// first that is not. `refused` is one number of workspace.
    pub(super) fn check_entries<I: Storage<Item: Integer>>(
        &self,
        index: &Tensor<I>,
        refused: &mut DeviceVec<usize, I::Backend>,
        put: &dyn Fn(Val<usize>, Val<usize>) -> Val<()>,
    ) -> Result<()> {
        let (entries, buckets) = (index.corner(&self.entries), self.buckets);
        refused.fill(0)?;
        let counter = refused.slice_mut(..);
        // SAFETY: the vector is borrowed exclusively.
        let count = |one| unsafe { counter.traced_fetch_add(one) };
        let visit = op!(|number: usize, entry: I::Item| {
            if is_bucket(entry, buckets) {
                (put)(number, entry.cast::<usize>());
            } else {
                (count)(1usize);
            }
        });
        transfer(input!(&entries), &visit, None)?;
        if refused.get(0)? == 0 {
            return Ok(());
        }
        let first = (&entries).position(op!(|entry| !is_bucket(entry, buckets)))?.unwrap_or(0);
        let mut position = Layout::contiguous(&self.entries).position(first);
        position.truncate(index.shape().len());
        let index = exactly(get(&entries, first)?);
        Err(Error::InvalidIndex { index, position, len: buckets, dim: self.dim })
    }
}

#[device_fn]
pub(super) fn is_bucket<I: Integer>(index: I, buckets: usize) -> bool {
    // A negative index becomes one of at least 2^63.
    index.cast::<usize>() < if I::IS_SIGNED { buckets.min(1 << (usize::BITS - 1)) } else { buckets }
}
