//! The algorithms whose result is shorter than their input. Each element of it stays on the rank
//! where it, or its run, begins.

use warpsafe::{Comparable, Result, prelude::*};
use warpsafe_algorithms::prelude::*;

use crate::{
    Sharded, ShardedVec, ShardedView,
    ranks::with_len,
    reduce::total,
    shards::{operator, starts_of},
    sort::{ByKey, finish_sort},
};

/// Selections from any [`ShardedView`]. All are [collective](crate). They may leave the shards
/// uneven, which [`ShardedVec::rebalance`] mends.
pub trait ShardedSelect: ShardedView {
    /// [`Select::filter`].
    fn filter(self, keep: impl Fn(Val<Self::Item>) -> Val<bool>) -> Result<ShardedVec<Self::Item>> {
        let Sharded { local, shards } = self.open();
        shards.then(format_args!("filter()")).produce(|_| local.filter(keep))
    }

    /// [`Select::remove_if`].
    fn remove_if(
        self,
        unwanted: impl Fn(Val<Self::Item>) -> Val<bool>,
    ) -> Result<ShardedVec<Self::Item>> {
        let Sharded { local, shards } = self.open();
        shards.then(format_args!("remove_if()")).produce(|_| local.remove_if(unwanted))
    }

    /// [`Select::select`], by flags with the same shards.
    fn select(self, flags: impl ShardedView<Item = bool>) -> Result<ShardedVec<Self::Item>> {
        let (Sharded { local, shards }, flags) = (self.open(), flags.open());
        shards.with("select", "flags", &flags.shards).produce(|_| local.select(flags.local))
    }

    /// [`Select::unique`].
    fn unique(self) -> Result<ShardedVec<Self::Item>>
    where
        Self::Item: Comparable,
    {
        let Sharded { local, shards } = self.open();
        shards.then(format_args!("unique()")).produce(|call| match call.continued(&local)? {
            0 => local.unique(),
            continued => local.slice(continued..).unique(),
        })
    }

    /// [`Scan::reduce_by_key`], of values with the same shards.
    #[allow(clippy::type_complexity, reason = "two vectors")]
    fn reduce_by_key<W: ShardedView>(
        self,
        values: W,
        op: impl Fn(Val<W::Item>, Val<W::Item>) -> Val<W::Item>,
    ) -> Result<(ShardedVec<Self::Item>, ShardedVec<W::Item>)>
    where
        Self::Item: Comparable,
    {
        let (keys, values) = (self.open(), values.open());
        let shards = keys.shards.with(
            &format!("reduce_by_key::<{}>", operator(&op)),
            "values",
            &values.shards,
        );
        let ((keys, totals), lens) = shards.ask(|call| {
            let (keys, values) = (&keys.local, &values.local);
            let (len, continued) = (keys.checked_len()?, call.continued(keys)?);
            let (keys, mut totals) = match continued {
                0 => keys.reduce_by_key(values, &op)?,
                _ => keys.slice(continued..).reduce_by_key(values.slice(continued..), &op)?,
            };
            // What a shard adds to the run before it, and whether that run ends there.
            let head = (total(&values.slice(..continued), &op)?, continued < len);
            let heads = call.share(&[head])?[call.link.rank + 1..].concat();
            let reach = heads.iter().position(|it| it.1).map_or(heads.len(), |last| last + 1);
            let rest = Vec::from_iter(heads[..reach].iter().filter_map(|it| it.0));
            if let Some(last) = totals.len().checked_sub(1).filter(|_| !rest.is_empty()) {
                totals.set(last, totals.device().upload(&rest)?.reduce(totals.get(last)?, &op)?)?;
            }
            keys.slice(..).check()?;
            with_len(totals).map(|(totals, len)| ((keys, totals), len))
        })?;
        let starts: std::rc::Rc<[usize]> = starts_of(lens.concat()).into();
        Ok((shards.ranks.vector(keys, starts.clone()), shards.ranks.vector(totals, starts)))
    }

    /// [`Scan::run_lengths`].
    fn run_lengths(self) -> Result<(ShardedVec<Self::Item>, ShardedVec<usize>)>
    where
        Self::Item: Comparable,
    {
        let keys = self.open();
        let ones = keys.local.device().constant(1, keys.shards.range().len());
        let ones = Sharded { local: ones, shards: keys.shards.clone() };
        keys.reduce_by_key(ones, Sum)
    }

    /// [`Search::top_k`]. Every rank gets all of them.
    fn top_k(self, k: usize) -> Result<DeviceVec<Self::Item>>
    where
        Self::Item: Comparable,
    {
        leading(self.open(), k, true)
    }

    /// [`Search::bottom_k`]. Every rank gets all of them.
    fn bottom_k(self, k: usize) -> Result<DeviceVec<Self::Item>>
    where
        Self::Item: Comparable,
    {
        leading(self.open(), k, false)
    }

    /// [`Search::arg_top_k`]. Every rank gets all of them.
    fn arg_top_k(self, k: usize) -> Result<DeviceVec<usize>>
    where
        Self::Item: Comparable,
    {
        leading_indices(self.open(), k, true)
    }

    /// [`Search::arg_bottom_k`]. Every rank gets all of them.
    fn arg_bottom_k(self, k: usize) -> Result<DeviceVec<usize>>
    where
        Self::Item: Comparable,
    {
        leading_indices(self.open(), k, false)
    }
}

impl<V: ShardedView> ShardedSelect for V {}

/// The first `k` of a sort of each shard's first `k`.
fn leading<V: View<Item: Comparable, Backend = warpsafe::AnyBackend>>(
    Sharded { local, shards }: Sharded<V>,
    k: usize,
    descending: bool,
) -> Result<DeviceVec<V::Item>> {
    shards.then(format_args!("{}_k({k})", if descending { "top" } else { "bottom" })).call(|call| {
        let mut keys = if descending { local.top_k(k)? } else { local.bottom_k(k)? };
        let (starts, mut nothing) =
            (candidates(&shards.starts, k), keys.device().scratch::<()>(keys.len())?);
        finish_sort(call, &starts, (&mut keys, &mut nothing), &ByKey { descending })?;
        call.fetch(&keys, &starts, |_| 0..k)
    })
}

fn leading_indices<V: View<Item: Comparable, Backend = warpsafe::AnyBackend>>(
    Sharded { local, shards }: Sharded<V>,
    k: usize,
    descending: bool,
) -> Result<DeviceVec<usize>> {
    shards.then(format_args!("arg_{}_k({k})", if descending { "top" } else { "bottom" })).call(
        |call| {
            let mut indices =
                if descending { (&local).arg_top_k(k)? } else { (&local).arg_bottom_k(k)? };
            let (starts, start) = (candidates(&shards.starts, k), shards.range().start);
            if !call.is_alone() {
                let mut keys = local.gather(&indices).to_device_vec()?;
                indices.update(|index| index + start)?;
                finish_sort(call, &starts, (&mut keys, &mut indices), &ByKey { descending })?;
            }
            call.fetch(&indices, &starts, |_| 0..k)
        },
    )
}

fn candidates(starts: &[usize], k: usize) -> Vec<usize> {
    starts_of(starts.windows(2).map(|it| k.min(it[1] - it[0])))
}
