//! Scans. Each rank scans its shard, and then puts in front what the ranks before it reached.
//!
//! That prefix is the very result at the end of the last shard, so a scan of floats never falls at a
//! border either. An exclusive scan is the inclusive one of the elements moved back by one.

use warpsafe::{AnyBackend, Comparable, Result, prelude::*};
use warpsafe_algorithms::prelude::*;

use crate::{
    Sharded, ShardedVec, ShardedView,
    link::Call,
    shards::{bits, operator},
    view::get,
};

/// The methods of [`Scan`] for any [`ShardedView`]. All are [collective](crate), and a result has the
/// shards of its input.
pub trait ShardedScan: ShardedView {
    /// [`Scan::inclusive_scan`].
    fn inclusive_scan(
        self,
        op: impl Fn(Val<Self::Item>, Val<Self::Item>) -> Val<Self::Item>,
    ) -> Result<ShardedVec<Self::Item>> {
        let Sharded { local, shards } = self.open();
        shards.then(format_args!("inclusive_scan({})", operator(&op))).produce(|call| {
            let continued = if shards.range().start > 0 { shards.range().len() } else { 0 };
            call.carry(local.inclusive_scan(&op)?, continued, &op)
        })
    }

    /// [`Scan::exclusive_scan`].
    fn exclusive_scan(
        self,
        init: Self::Item,
        op: impl Fn(Val<Self::Item>, Val<Self::Item>) -> Val<Self::Item>,
    ) -> Result<ShardedVec<Self::Item>> {
        let Sharded { local, shards } = self.open();
        shards.then(format_args!("exclusive_scan({}, {})", bits(&init), operator(&op))).produce(
            |call| {
                let previous = call.previous(&local)?;
                let continued = previous.map_or(0, |_| shards.range().len());
                call.carry(local.exclusive_scan(previous.unwrap_or(init), &op)?, continued, &op)
            },
        )
    }

    /// [`Scan::inclusive_scan_by_key`], of values with the same shards.
    fn inclusive_scan_by_key<W: ShardedView>(
        self,
        values: W,
        op: impl Fn(Val<W::Item>, Val<W::Item>) -> Val<W::Item>,
    ) -> Result<ShardedVec<W::Item>>
    where
        Self::Item: Comparable,
    {
        let (keys, values) = (self.open(), values.open());
        let method = format!("inclusive_scan_by_key::<{}>", operator(&op));
        keys.shards.with(&method, "values", &values.shards).produce(|call| {
            let continued = call.continued(&keys.local)?;
            call.carry(keys.local.inclusive_scan_by_key(values.local, &op)?, continued, &op)
        })
    }

    /// [`Scan::exclusive_scan_by_key`], of values with the same shards.
    fn exclusive_scan_by_key<W: ShardedView>(
        self,
        values: W,
        init: W::Item,
        op: impl Fn(Val<W::Item>, Val<W::Item>) -> Val<W::Item>,
    ) -> Result<ShardedVec<W::Item>>
    where
        Self::Item: Comparable,
    {
        let (keys, values) = (self.open(), values.open());
        let method = format!("exclusive_scan_by_key::<{}, {}>", bits(&init), operator(&op));
        keys.shards.with(&method, "values", &values.shards).produce(|call| {
            let (keys, values) = (&keys.local, &values.local);
            let mut out = values.device().scratch(values.checked_len()?)?;
            let (continued, previous) = (call.continued(keys)?, call.previous(values)?);
            let (head, rest) = out.split_at_mut(continued);
            values.slice(..continued).exclusive_scan_into(head, previous.unwrap_or(init), &op)?;
            keys.slice(continued..).exclusive_scan_by_key_into(
                values.slice(continued..),
                rest,
                init,
                &op,
            )?;
            call.carry(out, continued, &op)
        })
    }

    /// [`Scan::adjacent_difference`].
    fn adjacent_difference(self) -> Result<ShardedVec<Self::Item>>
    where
        Self::Item: Number,
    {
        let Sharded { local, shards } = self.open();
        shards.then(format_args!("adjacent_difference()")).produce(|call| {
            let previous = call.previous(&local)?;
            let mut out = local.adjacent_difference()?;
            previous
                .map(|previous| out.slice_mut(..1).update(|first| first - previous))
                .transpose()?;
            Ok(out)
        })
    }
}

impl<V: ShardedView> ShardedScan for V {}

/// Combines values strictly from left to right.
#[device_fn]
pub(crate) fn from_left<T: Element>(values: &[T], op: impl Fn(T, T) -> T) -> T {
    let mut total = values[0];
    for &value in &values[1..] {
        total = op(total, value);
    }
    total
}

impl Call<'_> {
    /// The element before this shard's first, if there are both.
    pub(crate) fn previous<V: View>(&self, shard: &V) -> Result<Option<V::Item>> {
        let len = shard.checked_len()?;
        let is_wanted = len > 0 && self.link.rank + 1 < self.link.size;
        let lasts = self.share(is_wanted.then(|| get(shard, len - 1)).transpose()?.as_slice())?;
        Ok(lasts[..self.link.rank].iter().flatten().last().copied().filter(|_| len > 0))
    }

    /// How many of this shard's first keys belong to a run that began on an earlier rank.
    pub(crate) fn continued<K: Comparable>(
        &self,
        keys: &impl View<Item = K, Backend = AnyBackend>,
    ) -> Result<usize> {
        let Some(previous) = self.previous(keys)? else { return Ok(0) };
        let differs = |key: Val<K>| !key.ties_with(warpsafe::IntoVal::<K>::into_val(previous));
        keys.position(differs)?.map_or_else(|| keys.checked_len(), Ok)
    }

    /// Finishes a shard's scan, whose first results are `continued` from earlier ranks.
    fn carry<T: Element>(
        &self,
        mut out: DeviceVec<T>,
        continued: usize,
        op: impl Fn(Val<T>, Val<T>) -> Val<T>,
    ) -> Result<DeviceVec<T>> {
        if self.is_alone() {
            return Ok(out);
        }
        let last = out.len().checked_sub(1).map(|last| out.get(last)).transpose()?;
        let lasts = self.share(last.map(|last| (continued < out.len(), last)).as_slice())?;
        let lasts = lasts[..self.link.rank].concat();
        if let Some(began) = lasts.iter().rposition(|it| it.0).filter(|_| continued > 0) {
            let lasts =
                &out.device().upload(&Vec::from_iter(lasts[began..].iter().map(|it| it.1)))?;
            let prefix = op!(|_| from_left(lasts, |a, b| (op)(a, b)));
            let prefix = get(&out.device().generate(1, prefix), 0)?;
            out.slice_mut(..continued).update(op!(|own: T| (op)(prefix, own)))?;
        }
        Ok(out)
    }
}
