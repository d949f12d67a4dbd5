//! The algorithms that give every rank the same answer: each shard's, combined.

use std::any::type_name;

use warpsafe::{__private::blaming, Comparable, Result, Summable, prelude::*};
use warpsafe_algorithms::prelude::*;

use crate::{
    Sharded, ShardedView,
    link::Call,
    shards::{bits, even_starts, operator, parts, starts_of},
    view::get,
};

/// The methods of [`Reduce`] for any [`ShardedView`]. All are [collective](crate).
pub trait ShardedReduce: ShardedView {
    /// [`Reduce::reduce`].
    fn reduce(
        self,
        init: Self::Item,
        op: impl Fn(Val<Self::Item>, Val<Self::Item>) -> Val<Self::Item>,
    ) -> Result<Self::Item> {
        let Sharded { local, shards } = self.open();
        shards.then(format_args!("reduce({}, {})", bits(&init), operator(&op))).call(|call| {
            if call.is_alone() {
                return local.reduce(init, &op);
            }
            let totals = call.share(total(&local, &op)?.as_slice())?.concat();
            // Another backend may group floats differently, so one rank decides.
            let all =
                (call.link.rank == 0).then(|| local.device().upload(&totals)?.reduce(init, &op));
            Ok(call.share(all.transpose()?.as_slice())?[0][0])
        })
    }

    /// [`Reduce::sum`].
    fn sum(self) -> Result<<Self::Item as Summable>::Total>
    where
        Self::Item: Summable,
    {
        Ok(fold(self, "sum", |it| it.sum().map(Some), Sum)?.unwrap_or_default())
    }

    /// [`Reduce::sum_as`].
    fn sum_as<U: Number>(self) -> Result<U>
    where
        Self::Item: Summable,
    {
        Ok(fold(self, "sum_as", |it| it.sum_as().map(Some), Sum)?.unwrap_or_default())
    }

    /// [`Reduce::product`].
    fn product(self) -> Result<Self::Item>
    where
        Self::Item: Number,
    {
        Ok(fold(self, "product", |it| it.product().map(Some), Product)?.unwrap_or_default())
    }

    /// [`Reduce::dot`], with a view that has the same shards.
    fn dot(self, other: impl ShardedView<Item = Self::Item>) -> Result<Self::Item>
    where
        Self::Item: Number,
    {
        dot(self, other)
    }

    /// [`Reduce::min`].
    fn min(self) -> Result<Option<Self::Item>>
    where
        Self::Item: Number,
    {
        fold(self, "min", Reduce::min, Min)
    }

    /// [`Reduce::max`].
    fn max(self) -> Result<Option<Self::Item>>
    where
        Self::Item: Number,
    {
        fold(self, "max", Reduce::max, Max)
    }

    /// [`Reduce::minmax`].
    fn minmax(self) -> Result<Option<(Self::Item, Self::Item)>>
    where
        Self::Item: Number,
    {
        fold(self, "minmax", Reduce::minmax, |a, b| (Min(a.0, b.0), Max(a.1, b.1)))
    }

    /// [`Reduce::argmin`].
    fn argmin(self) -> Result<Option<usize>>
    where
        Self::Item: Number,
    {
        extreme(self, "argmin", |it| it.argmin(), Min)
    }

    /// [`Reduce::argmax`].
    fn argmax(self) -> Result<Option<usize>>
    where
        Self::Item: Number,
    {
        extreme(self, "argmax", |it| it.argmax(), Max)
    }

    /// [`Reduce::count`].
    fn count(self, test: impl Fn(Val<Self::Item>) -> Val<bool>) -> Result<usize> {
        Ok(fold(self, "count", |it| it.count(test).map(Some), Sum)?.unwrap_or(0))
    }

    /// [`Reduce::any`].
    fn any(self, test: impl Fn(Val<Self::Item>) -> Val<bool>) -> Result<bool> {
        Ok(fold(self, "any", |it| it.any(test).map(Some), |a, b| a | b)? == Some(true))
    }

    /// [`Reduce::all`].
    fn all(self, test: impl Fn(Val<Self::Item>) -> Val<bool>) -> Result<bool> {
        Ok(fold(self, "all", |it| it.all(test).map(Some), |a, b| a & b)? == Some(true))
    }

    /// [`Reduce::position`].
    fn position(self, test: impl Fn(Val<Self::Item>) -> Val<bool>) -> Result<Option<usize>> {
        let view = self.open();
        let start = view.shards.range().start;
        fold(view, "position", |it| Ok(it.position(test)?.map(|at| start + at)), Min)
    }

    /// [`Reduce::find`].
    fn find(self, test: impl Fn(Val<Self::Item>) -> Val<bool>) -> Result<Option<Self::Item>> {
        fold(self, "find", |it| it.find(test), |first, _| first)
    }

    /// [`Reduce::is_sorted`].
    #[allow(clippy::wrong_self_convention, reason = "as `Iterator::is_sorted`")]
    fn is_sorted(self) -> Result<bool>
    where
        Self::Item: Comparable,
    {
        let Sharded { local, shards } = self.open();
        let (_, all) = shards.then(format_args!("is_sorted()")).ask(|call| {
            let follows = match call.previous(&local)? {
                Some(previous) => previous.sort_order(&get(&local, 0)?).is_le(),
                None => true,
            };
            Ok(((), vec![local.is_sorted()? && follows]))
        })?;
        Ok(!all.concat().contains(&false))
    }

    /// [`Reduce::histogram`]. Every rank gets all counts.
    #[track_caller]
    fn histogram(self, bins: usize) -> Result<DeviceVec<usize>>
    where
        Self::Item: Integer,
    {
        let (Sharded { local, shards }, line) = (self.open(), std::panic::Location::caller());
        shards.then(format_args!("histogram({bins})")).call(|call| {
            // A closure hides the caller's line from the device's own check, so this one comes first.
            let has_all = !Self::Item::IS_SIGNED && bins.unbounded_shr(Self::Item::BITS) > 0;
            let checked = |item: Val<Self::Item>| {
                if !has_all {
                    _ = blaming(line, || item.cast::<usize>().checked_index(bins));
                }
                item
            };
            add_up(call, local.map(checked).histogram(bins)?)
        })
    }

    /// [`Reduce::histogram_even`]. Every rank gets all counts.
    fn histogram_even(self, bins: usize, range: std::ops::Range<f64>) -> Result<DeviceVec<usize>>
    where
        Self::Item: Number,
    {
        let Sharded { local, shards } = self.open();
        shards
            .then(format_args!("histogram_even({bins}, {range:?})"))
            .call(|call| add_up(call, local.histogram_even(bins, range.clone())?))
    }

    /// [`Reduce::histogram_by_edges`], where every rank has all `edges` and gets all counts.
    fn histogram_by_edges(self, edges: &DeviceVec<Self::Item>) -> Result<DeviceVec<usize>>
    where
        Self::Item: Comparable,
    {
        let Sharded { local, shards } = self.open();
        shards
            .then(format_args!("histogram_by_edges({} edges)", edges.len()))
            .call(|call| add_up(call, local.histogram_by_edges(edges)?))
    }
}

impl<V: ShardedView> ShardedReduce for V {}

/// The answers of the shards, combined on the host.
fn fold<V: ShardedView, T: Element>(
    view: V,
    method: &str,
    answer: impl FnOnce(V::Local) -> Result<Option<T>>,
    combine: impl Fn(T, T) -> T,
) -> Result<Option<T>> {
    let Sharded { local, shards } = view.open();
    Ok(shards
        .then(format_args!("{method}() -> {}", type_name::<T>()))
        .answers(|| answer(local))?
        .reduce(combine))
}

fn dot<T: Number>(a: impl ShardedView<Item = T>, b: impl ShardedView<Item = T>) -> Result<T> {
    let products = a.zip(b).map(op!(|(a, b): (T, T)| a.cast::<T::Total>() * b.cast::<T::Total>()));
    Ok(products.sum()?.cast())
}

fn extreme<V: ShardedView<Item: Number>>(
    view: V,
    method: &str,
    locate: impl FnOnce(&V::Local) -> Result<Option<usize>>,
    extreme: impl Fn(V::Item, V::Item) -> V::Item,
) -> Result<Option<usize>> {
    let view = view.open();
    let (start, is_alone) = (view.shards.range().start, view.shards.ranks.size() == 1);
    let best = |local| {
        let value = |at| if is_alone { Ok(V::Item::ZERO) } else { get(&local, at) };
        locate(&local)?.map(|at| Ok((start + at, value(at)?))).transpose()
    };
    let better = |a: (usize, V::Item), b: (usize, V::Item)| {
        let is_number = b.1.partial_cmp(&b.1).is_some();
        if is_number && bits(&extreme(a.1, b.1)) != bits(&a.1) { b } else { a }
    };
    Ok(fold(view, method, best, better)?.map(|(index, _)| index))
}

/// The elements combined, with no `init`.
pub(crate) fn total<V: View>(
    view: &V,
    op: impl Fn(Val<V::Item>, Val<V::Item>) -> Val<V::Item>,
) -> Result<Option<V::Item>> {
    (view.checked_len()? > 0).then(|| view.slice(1..).reduce(get(view, 0)?, op)).transpose()
}

/// The sums of all ranks' `counts`. Each adds a part of them, so none needs room for all.
fn add_up(call: &Call, counts: DeviceVec<usize>) -> Result<DeviceVec<usize>> {
    if call.is_alone() {
        return counts.slice(..).check().map(|()| counts);
    }
    let (ranks, starts) = (call.link.size, even_starts(counts.len(), call.link.size));
    let bins = parts(&starts);
    let own = bins[call.link.rank].len();
    let all = &call.exchange(&counts, &bins, &starts_of(vec![own; ranks]))?;
    let sum = op!(|bin: usize| (0..ranks).map(|rank| all[rank * own + bin]).sum::<usize>());
    call.fetch(&all.device().generate(own, sum).to_device_vec()?, &starts, |_| 0..counts.len())
}
