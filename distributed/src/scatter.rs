//! `scatter_reduce`. Each value goes to the rank that has its bucket, in their order, and that rank
//! scatters as one device does. Where the grouping cannot show, a rank first combines its own values.

use warpsafe::{DeviceSlice, Error, Result, prelude::*};
use warpsafe_algorithms::prelude::*;

use crate::{ShardedVec, shards::parts};

impl<T: Number> ShardedVec<T> {
    /// [`Tensor::scatter_reduce`] in one dimension: combines each element of `src` into the bucket of
    /// this vector that `index` names, on whichever rank that is. It is [collective](crate), and
    /// `index` and `src` have the same shards. After an error this vector is unchanged.
    pub fn scatter_reduce<I: Integer>(
        &mut self,
        index: &ShardedVec<I>,
        src: &ShardedVec<T>,
        options: impl Into<Scatter>,
    ) -> Result<()> {
        let (options, Self { local: buckets, shards }) = (options.into(), self);
        let pairs = index.shards.with("zip", "src", &src.shards);
        let shards = shards.beside(&format!("scatter_reduce::<{options:?}>"), &pairs);
        shards.call(|call| {
            if call.is_alone() {
                return scatter(buckets, &index.local, &src.local, options, || Ok(()));
            }
            check_index(index, shards.len())?;
            let (index, values) = by_bucket(&index.local, &src.local, shards.len(), options)?;
            let starts = index.device().upload(&shards.starts)?;
            let cuts = index.map(|it| it.cast::<usize>()).lower_bound(&starts)?.to_vec()?;
            let (sends, runs, start) = (parts(&cuts), call.arrivals(&cuts)?, shards.range().start);
            let mut places = call.exchange(&index, &sends, &runs)?;
            drop(index);
            let values = call.exchange(&{ values }, &sends, &runs)?;
            places.update(|it| (it.cast::<usize>() - start).cast::<I>())?;
            buckets.slice(..).check()?;
            scatter(buckets, &places, &values, options, || call.agree())
        })
    }
}

fn check_index<I: Integer>(index: &ShardedVec<I>, len: usize) -> Result<()> {
    let Some(at) = index.local.position(op!(|it: I| it.cast::<usize>() >= len))? else {
        return Ok(());
    };
    let (wrong, position) = (index.local.get(at)?, vec![index.local_range().start + at]);
    let index = if I::IS_SIGNED { wrong.cast::<i64>().into() } else { wrong.cast::<u64>().into() };
    Err(Error::InvalidIndex { index, position, len, dim: 0 })
}

/// Scatters on this device. It has all its memory, and has written nothing, when it asks `may_start`.
fn scatter<T: Number>(
    buckets: &mut DeviceVec<T>,
    index: &DeviceVec<impl Integer>,
    values: &DeviceVec<T>,
    options: Scatter,
    may_start: impl FnOnce() -> Result<()>,
) -> Result<()> {
    fn flat<T: Element>(vector: &DeviceVec<T>) -> Result<Tensor<DeviceSlice<'_, T>>> {
        Tensor::new(vector.slice(..), &[vector.len()])
    }
    let (index, values, shape) = (flat(index)?, flat(values)?, [buckets.len()]);
    let mut target = Tensor::new(&mut *buckets, &shape)?;
    let mut plan = ScatterPlan::new(&target, 0, &index, &values, options)?;
    may_start()?;
    plan.run(&mut target, &index, &values)?;
    buckets.slice(..).check()
}

/// The values of each of so many buckets, combined.
fn combined<T: Number>(
    buckets: usize,
    index: &DeviceVec<impl Integer>,
    values: &DeviceVec<T>,
    options: Scatter,
) -> Result<DeviceVec<T>> {
    let mut totals = values.device().zeros(buckets)?;
    scatter(&mut totals, index, values, options.include_self(false), || Ok(())).map(|()| totals)
}

/// A rank's indices and values, sorted by bucket. If it may, it leaves one value for each.
fn by_bucket<I: Integer, T: Number>(
    index: &DeviceVec<I>,
    values: &DeviceVec<T>,
    buckets: usize,
    options: Scatter,
) -> Result<(DeviceVec<I>, DeviceVec<T>)> {
    let (device, combines) = (index.device(), may_combine::<T>(options));
    if combines && buckets <= index.len() {
        let totals = combined(buckets, index, values, options)?;
        let counts = index.histogram(buckets)?;
        let is_named = || counts.map(op!(|count: usize| count > 0));
        return Ok((
            device.counting(I::ZERO, buckets).select(is_named())?,
            totals.select(is_named())?,
        ));
    }
    let (mut index, mut values) = (index.try_clone()?, values.try_clone()?);
    index.sort_by_key(&mut values)?;
    if combines {
        let named = index.unique()?;
        if named.len() <= index.len() / 2 {
            let runs = named.lower_bound(&index)?;
            let totals = combined(named.len(), &runs, &values, options)?;
            return Ok((named, totals));
        }
    }
    Ok((index, values))
}

/// Whether to reduce each rank's values and then those results is a reduction that the options allow.
fn may_combine<T: Number>(options: Scatter) -> bool {
    let is = |reduction| options.include_self(true).deterministic(false) == Scatter::new(reduction);
    // Narrow floats are combined in `f32`, and rounded only once.
    let may_regroup = !T::IS_FLOAT || (T::BITS >= 32 && options == options.deterministic(false));
    [Reduction::Replace, Reduction::Max, Reduction::Min].into_iter().any(is)
        || (may_regroup && [Reduction::Sum, Reduction::Product].into_iter().any(is))
}
