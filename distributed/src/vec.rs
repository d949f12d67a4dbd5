//! A vector with a part on each rank, and the ways to move those parts.

use std::{fmt, ops::Range, rc::Rc};

use warpsafe::{DeviceSliceMut, Error, Result, prelude::*};
use warpsafe_algorithms::prelude::*;

use crate::{
    Ranks, ShardedView,
    shards::{Shards, bits, even_starts, part},
};

/// A vector whose *shards* lie on the devices of some [`Ranks`], in the order of the ranks. Shards
/// may have any lengths.
///
/// A `&ShardedVec` is a [`ShardedView`]. A method that returns a `Result` is [collective](crate).
pub struct ShardedVec<T> {
    pub(crate) local: DeviceVec<T>,
    pub(crate) shards: Shards,
}

impl<T: Element> ShardedVec<T> {
    /// The ranks that it lies on.
    pub fn ranks(&self) -> &Ranks {
        &self.shards.ranks
    }

    /// The number of elements on all ranks.
    pub fn len(&self) -> usize {
        self.shards.len()
    }

    /// Whether no rank has an element.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The indices of this rank's shard.
    pub fn local_range(&self) -> Range<usize> {
        self.shards.range()
    }

    /// The index at which each rank's shard starts, and then the length.
    pub fn starts(&self) -> &[usize] {
        &self.shards.starts
    }

    /// This rank's shard, for your own kernels and every algorithm of one device.
    pub fn local(&self) -> &DeviceVec<T> {
        &self.local
    }

    /// The same, to write.
    pub fn local_mut(&mut self) -> DeviceSliceMut<'_, T> {
        self.local.slice_mut(..)
    }

    /// The same, to keep.
    pub fn into_local(self) -> DeviceVec<T> {
        self.local
    }

    /// All elements, on the host of every rank.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.shards
            .then(format_args!("to_vec()"))
            .call(|call| self.shards.download(call, &self.local))
    }

    /// A copy with the same shards.
    pub fn try_clone(&self) -> Result<Self> {
        self.shards.then(format_args!("try_clone()")).produce(|_| self.local.try_clone())
    }

    /// One element, on every rank.
    pub fn get(&self, index: usize) -> Result<T> {
        let (own, len) = (self.local_range(), self.len());
        let missing = Error::IndexOutOfBounds { index, len };
        let mut found =
            self.shards.then(format_args!("get({index})")).answers(|| match index < len {
                true => own.contains(&index).then(|| self.local.get(index - own.start)).transpose(),
                false => Err(missing.clone()),
            })?;
        found.next().ok_or_else(|| missing.clone())
    }

    /// [`ViewMut::assign`], from a view with the same shards.
    pub fn assign(&mut self, source: impl ShardedView<Item = T>) -> Result<()> {
        let source = source.open();
        self.write(self.shards.with("assign", "source", &source.shards), |own| {
            own.assign(source.local)
        })
    }

    /// [`ViewMut::fill`].
    pub fn fill(&mut self, value: T) -> Result<()> {
        self.write(self.shards.then(format_args!("fill({})", bits(&value))), |own| own.fill(value))
    }

    /// [`ViewMut::update`].
    pub fn update(&mut self, f: impl Fn(Val<T>) -> Val<T>) -> Result<()> {
        self.write(self.shards.then(format_args!("update()")), |own| own.update(f))
    }

    /// [`ViewMut::update_with`], of a view with the same shards.
    pub fn update_with<V: ShardedView>(
        &mut self,
        other: V,
        f: impl Fn(Val<T>, Val<V::Item>) -> Val<T>,
    ) -> Result<()> {
        let other = other.open();
        self.write(self.shards.with("update_with", "other", &other.shards), |own| {
            own.update_with(other.local, f)
        })
    }

    /// No rank writes before all have come with the same call.
    fn write(
        &mut self,
        call: Shards,
        write: impl FnOnce(&mut DeviceVec<T>) -> Result<()>,
    ) -> Result<()> {
        call.call(|call| {
            call.agree()?;
            write(&mut self.local)?;
            self.local.slice(..).check()
        })
    }

    /// Moves elements so that no shard is longer than another by more than one. Their order stays.
    pub fn rebalance(&mut self) -> Result<()> {
        self.move_to(
            self.shards.then(format_args!("rebalance()")),
            even_starts(self.len(), self.ranks().size()).into(),
        )
    }

    /// Moves elements so that the shards are those of an equally long view.
    pub fn rebalance_like(&mut self, other: impl ShardedView) -> Result<()> {
        let other = other.open().shards;
        self.move_to(self.shards.beside("rebalance_like", &other), other.starts)
    }

    fn move_to(&mut self, call: Shards, starts: Rc<[usize]>) -> Result<()> {
        let (expected, found) = (self.len(), starts[starts.len() - 1]);
        let moved = call.call(|call| {
            if found != expected {
                return Err(Error::LengthMismatch { argument: "other", expected, found });
            }
            let moved = || call.fetch(&self.local, self.starts(), |rank| part(&starts, rank));
            (*starts != *self.starts()).then(moved).transpose()
        })?;
        if let Some(local) = moved {
            (self.local, self.shards.starts) = (local, starts);
        }
        Ok(())
    }

    /// All elements on the device of the rank `root`. The others get `None`.
    pub fn gather_to(&self, root: usize) -> Result<Option<DeviceVec<T>>> {
        self.shards.then(format_args!("gather_to({root})")).call(|call| {
            if root >= call.link.size {
                let (name, expected) = ("the root", "below the number of ranks");
                return Err(Error::InvalidOption { name, value: root.to_string(), expected });
            }
            let wants = |rank| 0..if rank == root { self.len() } else { 0 };
            Ok(Some(call.fetch(&self.local, self.starts(), wants)?)
                .filter(|_| call.link.rank == root))
        })
    }

    /// For a stencil: the `before` elements in front of this rank's shard and the `after` ones behind
    /// it, from however many ranks hold them. Near the vector's ends there are fewer.
    pub fn edges(&self, before: usize, after: usize) -> Result<(DeviceVec<T>, DeviceVec<T>)> {
        let (local, starts) = (&self.local, self.starts());
        self.shards.then(format_args!("edges({before}, {after})")).call(|call| {
            Ok((
                call.fetch(local, starts, |rank| {
                    starts[rank].saturating_sub(before)..starts[rank]
                })?,
                call.fetch(local, starts, |rank| {
                    starts[rank + 1]..starts[rank + 1].saturating_add(after)
                })?,
            ))
        })
    }
}

impl<T: Element> fmt::Debug for ShardedVec<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, of which {:?} has {:?}", self.shards.name, self.ranks(), self.local_range())
    }
}
