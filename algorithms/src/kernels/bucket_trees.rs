//! The trees of [`run_tree`](super::run_tree) with no sort, by one thread that takes the values in turn.
//!
//! Each bucket has its count and its open group on every level. A group that is full joins the one above.

use warpsafe::{Result, backend::TileShape, prelude::*};

use super::{
    input::{Get, Input, Operator},
    private_scatter::into_cells,
    run_tree::FAN_IN,
    transfer::transfer,
};
use crate::{
    size_of,
    tuning::{CELLS_PER_VALUE, CORES_PER_SORT},
};

const LEVEL_BITS: u32 = FAN_IN.ilog2();

pub(crate) struct Trees<A, B> {
    /// The count and the lowest group of each bucket.
    leaves: DeviceVec<(u32, A), B>,
    /// The other groups, level by level.
    branches: DeviceVec<A, B>,
    /// Whether a bucket was out of bounds.
    is_outside: DeviceVec<u32, B>,
}

impl<A: Number, B: Backend> Trees<A, B> {
    /// The memory, if this is sooner than a sort of `len` values, of which there is at least one.
    pub(crate) fn new(device: &Device<B>, len: usize, buckets: usize) -> Result<Option<Self>> {
        let (capabilities, levels) = (device.capabilities(), (len.ilog2() / LEVEL_BITS) as usize);
        if capabilities.tile_shape != TileShape::Deep
            || capabilities.processors > CORES_PER_SORT
            || u32::try_from(len).is_err()
            || buckets.saturating_mul(levels + 2) > CELLS_PER_VALUE * len
        {
            return Ok(None);
        }
        let (leaves, branches) = (device.scratch(buckets)?, device.scratch(levels * buckets)?);
        Ok(Some(Self { leaves, branches, is_outside: device.scratch(1)? }))
    }

    pub(crate) fn bytes(&self) -> usize {
        self.leaves.len() * size_of::<(u32, A)>()
            + self.branches.len() * size_of::<A>()
            + size_of::<u32>()
    }

    /// Combines each value into the bucket beside it, after what that `starts` with. `op` of
    /// the `identity` and a value is that value.
    pub(crate) fn fill(
        &mut self,
        Input { device, len, item, .. }: Input<'_, (usize, A), B>,
        (start, identity): (Get<'_, A>, A),
        op: Operator<'_, A>,
    ) -> Result<()> {
        let Self { leaves, branches, is_outside } = self;
        leaves.clear_fault();
        branches.clear_fault();
        is_outside.clear_fault();
        let launch = grow(item, len, start, identity, op, leaves, branches, &mut *is_outside);
        // SAFETY: it has no barrier.
        unsafe { launch.of_library() }.launch(device, Grid::new(1, 1))
    }

    /// Whether the last [`fill`](Self::fill) met a bucket that was out of bounds. It waits for the device.
    pub(crate) fn met_outsider(&self) -> Result<bool> {
        Ok(self.is_outside.get(0)? != 0)
    }

    /// Calls `put` with the total, the count and the number of each bucket that has values.
    pub(crate) fn finish(
        &self,
        op: Operator<'_, A>,
        put: &dyn Fn(Val<A>, Val<usize>, Val<usize>) -> Val<()>,
    ) -> Result<()> {
        let (Self { leaves, branches, .. }, buckets) = (self, self.leaves.len());
        let finish = op!(|bucket: usize, (count, leaf): (u32, A)| {
            if count > 0 {
                let group = |level: u32| branches[(level as usize - 1) * buckets + bucket];
                (put)(total(count, leaf, group, |a, b| (op)(a, b)), count as usize, bucket);
            }
        });
        transfer(Input::stored(leaves.device(), buckets, &op!(|i| leaves[i])), &finish, None)
    }
}

/// How many items a bucket's open group has on a level.
#[device_fn]
fn open_items(count: u32, level: u32) -> u32 {
    (count >> (level * LEVEL_BITS)) % FAN_IN as u32
}

/// Closes the open groups of a bucket that has values, from the lowest up.
#[device_fn]
fn total<A: Element>(count: u32, leaf: A, group: impl Fn(u32) -> A, op: impl Fn(A, A) -> A) -> A {
    let lowest = count.trailing_zeros() / LEVEL_BITS;
    let mut total = if lowest == 0 { leaf } else { group(lowest) };
    for level in lowest + 1..=count.ilog2() / LEVEL_BITS {
        if open_items(count, level) > 0 {
            total = op(group(level), total);
        }
    }
    total
}

#[kernel(precompiled(A = [u8, u16, u32, u64, i8, i16, i32, i64, f32, f64]))]
fn grow<A: Number>(
    t: Thread,
    item: impl Fn(usize) -> (usize, A),
    len: usize,
    start: impl Fn(usize) -> A,
    identity: A,
    op: impl Fn(A, A) -> A,
    leaves: &mut [(u32, A)],
    branches: &mut [A],
    is_outside: &mut [u32],
) {
    let buckets = leaves.len();
    for (bucket, leaf) in leaves.iter_mut().enumerate() {
        *leaf = (0, start(bucket));
    }
    let add = |bucket: usize, leaf: &mut (u32, A), value: A| {
        let (count, mut total) = (leaf.0 + 1, op(leaf.1, value));
        *leaf = (count, total);
        if open_items(count, 0) == 0 {
            t.rarely();
            leaf.1 = identity;
            #[unroll(1)]
            for level in 1..=u32::BITS / LEVEL_BITS {
                let group = &mut branches[(level as usize - 1) * buckets + bucket];
                let items = open_items(count, level);
                total = if items == 1 { total } else { op(*group, total) };
                *group = total;
                if items > 0 {
                    break;
                }
            }
        }
    };
    is_outside[0] = !into_cells(t, leaves, len, item, add) as u32;
}
