//! Sharded sequences that algorithms read, and the views of them that need no communication.

use std::{any::type_name, fmt, ops::RangeBounds, rc::Rc};

use warpsafe::{AnyBackend, Result, prelude::*, resolve_range};
use warpsafe_algorithms::{
    prelude::*,
    view::{Counting, Map, Strided, Zip},
};

use crate::{
    Reproducible, ShardedVec,
    link::Call,
    ranks::with_len,
    shards::{Shards, overlap, starts_of},
};

/// A lazy view of each rank's device, which together are one sequence.
#[derive(Clone)]
#[must_use = "a view does nothing until an algorithm reads it"]
pub struct Sharded<V> {
    pub(crate) local: V,
    pub(crate) shards: Shards,
}

impl<V> Sharded<V> {
    /// This rank's part.
    pub fn local(&self) -> &V {
        &self.local
    }
}

impl<V> fmt::Debug for Sharded<V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {:?}", self.shards.name, self.shards.ranks)
    }
}

/// A sharded sequence: a `&ShardedVec` or a lazy view. Its methods are those of [`View`], and
/// indices count from the start of the whole sequence. Making a view is local and never fails.
///
/// This trait is sealed.
pub trait ShardedView: Sized {
    /// The elements.
    type Item: Element;
    /// This rank's part.
    type Local: View<Item = Self::Item, Backend = AnyBackend>;

    /// Only this crate can make the result.
    #[doc(hidden)]
    fn open(self) -> Sharded<Self::Local>;

    /// [`View::map`].
    fn map<U: Element, F: Fn(Val<Self::Item>) -> Val<U>>(
        self,
        f: F,
    ) -> Sharded<Map<Self::Local, F>> {
        let Sharded { local, shards } = self.open();
        Sharded {
            local: local.map(f),
            shards: shards.then(format_args!("map::<{}>()", type_name::<U>())),
        }
    }

    /// [`View::zip`]. The two must be equally long on every rank; see [`ShardedVec::rebalance_like`].
    fn zip<W: ShardedView>(self, other: W) -> Sharded<Zip<Self::Local, W::Local>> {
        let (this, other) = (self.open(), other.open());
        Sharded {
            local: this.local.zip(other.local),
            shards: this.shards.with("zip", "other", &other.shards),
        }
    }

    /// [`View::enumerate`].
    fn enumerate(self) -> Sharded<Zip<Counting<usize>, Self::Local>> {
        let Sharded { local, shards } = self.open();
        let local = local.device().counting(shards.range().start, shards.range().len()).zip(local);
        Sharded { local, shards: shards.then(format_args!("enumerate()")) }
    }

    /// [`View::slice`]. Each element stays on its rank.
    fn slice(self, range: impl RangeBounds<usize>) -> Sharded<Strided<Self::Local>> {
        let Sharded { local, mut shards } = self.open();
        let range = resolve_range(range, shards.len()).unwrap_or_else(|error| {
            shards.problem.get_or_insert(Rc::new(error));
            0..0
        });
        let local = local.slice(overlap(shards.range(), range.clone()));
        let starts = shards
            .starts
            .iter()
            .map(|&it| it.clamp(range.start, range.end) - range.start)
            .collect();
        Sharded {
            local,
            shards: Shards { starts, ..shards.then(format_args!("slice({range:?})")) },
        }
    }

    /// [`View::step_by`].
    fn step_by(self, step: usize) -> Sharded<Strided<Strided<Self::Local>>> {
        let (Sharded { local, shards }, every) = (self.open(), step.max(1));
        let first = ((every - shards.range().start % every) % every).min(shards.range().len());
        let starts = shards.starts.iter().map(|it| it.div_ceil(every)).collect();
        let shards = Shards { starts, ..shards.then(format_args!("step_by({step})")) };
        Sharded { local: local.slice(first..).step_by(step), shards }
    }

    /// [`View::reproducible`]: the bits of one device, however the elements are sharded.
    fn reproducible(self) -> Reproducible<Self::Local> {
        let Sharded { local, shards } = self.open();
        Reproducible(Sharded { local, shards: shards.then(format_args!("reproducible()")) })
    }

    /// The elements in a new vector, each on the rank that has it.
    fn to_sharded_vec(self) -> Result<ShardedVec<Self::Item>> {
        let Sharded { local, shards } = self.open();
        shards.then(format_args!("to_sharded_vec()")).produce(|_| local.to_device_vec())
    }

    /// All elements, on the host of every rank.
    fn to_vec(self) -> Result<Vec<Self::Item>> {
        let Sharded { local, shards } = self.open();
        shards
            .then(format_args!("to_vec()"))
            .call(|call| shards.download(call, &local.to_device_vec()?))
    }
}

impl<V: View<Backend = AnyBackend>> ShardedView for Sharded<V> {
    type Item = V::Item;
    type Local = V;

    fn open(self) -> Self {
        self
    }
}

impl<'a, V: View<Backend = AnyBackend>> ShardedView for &'a Sharded<V> {
    type Item = V::Item;
    type Local = &'a V;

    fn open(self) -> Sharded<&'a V> {
        Sharded { local: &self.local, shards: self.shards.clone() }
    }
}

impl<'a, T: Element> ShardedView for &'a ShardedVec<T> {
    type Item = T;
    type Local = &'a DeviceVec<T>;

    fn open(self) -> Sharded<Self::Local> {
        Sharded { local: &self.local, shards: self.shards.clone() }
    }
}

impl Shards {
    /// The elements of all ranks, of which this one has the `local` ones.
    pub(crate) fn download<T: Element>(&self, call: &Call, local: &DeviceVec<T>) -> Result<Vec<T>> {
        match call.is_alone() {
            true => local.to_vec(),
            false => call.fetch(local, &self.starts, |_| 0..self.len())?.to_vec(),
        }
    }

    /// A call in which each rank makes a shard of a new vector.
    pub(crate) fn produce<T: Element>(
        &self,
        body: impl FnOnce(&Call) -> Result<DeviceVec<T>>,
    ) -> Result<ShardedVec<T>> {
        let (local, lens) = self.ask(|call| with_len(body(call)?))?;
        Ok(self.ranks.vector(local, starts_of(lens.concat()).into()))
    }
}

/// Downloads one element.
pub(crate) fn get<V: View>(view: &V, index: usize) -> Result<V::Item> {
    view.slice(index..=index).to_device_vec()?.get(0)
}
