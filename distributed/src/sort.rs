//! Sorts. Each rank sorts its shard, the ranks find the exact borders, each element goes straight to
//! its rank, and that merges what it gets.

use std::mem::swap;

use warpsafe::{Comparable, DeviceSliceMut, Error, Result, backend::TileShape, prelude::*};
use warpsafe_algorithms::prelude::*;

use crate::{
    ShardedVec,
    borders::find_cuts,
    link::{Call, catching},
    shards::{Shards, part, parts},
};

/// Each pair of runs takes its own launches, so with more passes than this they are sorted again.
const MOST_MERGES: usize = 6;

/// The methods of [`Sort`]. All are stable and [collective](crate), and keep the length of every shard.
///
/// After an error no element is lost, and each key still has its value. If a rank has no room for a
/// second shard, nothing has changed.
impl<T: Element> ShardedVec<T> {
    /// [`Sort::sort`].
    pub fn sort(&mut self) -> Result<()>
    where
        T: Comparable,
    {
        self.sort_alone("sort", &ByKey { descending: false })
    }

    /// [`Sort::sort_descending`].
    pub fn sort_descending(&mut self) -> Result<()>
    where
        T: Comparable,
    {
        self.sort_alone("sort_descending", &ByKey { descending: true })
    }

    /// [`Sort::sort_by`].
    pub fn sort_by(&mut self, less: impl Fn(Val<T>, Val<T>) -> Val<bool>) -> Result<()> {
        self.sort_alone("sort_by", &ByComparator(less))
    }

    /// [`Sort::sort_by_key`], of values with the same shards.
    pub fn sort_by_key<V: Element>(&mut self, values: &mut ShardedVec<V>) -> Result<()>
    where
        T: Comparable,
    {
        self.sort_with("sort_by_key", values, false)
    }

    /// [`Sort::sort_by_key_descending`], of values with the same shards.
    pub fn sort_by_key_descending<V: Element>(&mut self, values: &mut ShardedVec<V>) -> Result<()>
    where
        T: Comparable,
    {
        self.sort_with("sort_by_key_descending", values, true)
    }

    /// [`Sort::sort_on`].
    pub fn sort_on<K: Comparable>(&mut self, key: impl Fn(Val<T>) -> Val<K>) -> Result<()> {
        self.sort_mapped("sort_on", key, false)
    }

    /// [`Sort::sort_on_descending`].
    pub fn sort_on_descending<K: Comparable>(
        &mut self,
        key: impl Fn(Val<T>) -> Val<K>,
    ) -> Result<()> {
        self.sort_mapped("sort_on_descending", key, true)
    }

    fn sort_alone(&mut self, method: &str, order: &impl Order<T, ()>) -> Result<()> {
        let Self { local, shards } = self;
        shards.then(format_args!("{method}()")).call(|call| {
            let mut nothing = local.device().scratch(local.len())?;
            sort(call, shards, (local, &mut nothing), order)
        })
    }

    fn sort_with<V: Element>(
        &mut self,
        method: &str,
        values: &mut ShardedVec<V>,
        descending: bool,
    ) -> Result<()>
    where
        T: Comparable,
    {
        let shards = self.shards.with(method, "values", &values.shards);
        shards.call(|call| {
            sort(call, &shards, (&mut self.local, &mut values.local), &ByKey { descending })
        })
    }

    fn sort_mapped<K: Comparable>(
        &mut self,
        method: &str,
        key: impl Fn(Val<T>) -> Val<K>,
        descending: bool,
    ) -> Result<()> {
        let Self { local, shards } = self;
        shards.then(format_args!("{method}::<{}>()", std::any::type_name::<K>())).call(|call| {
            let mut keys = (&*local).map(key).to_device_vec()?;
            sort(call, shards, (&mut keys, local), &ByKey { descending })
        })
    }
}

/// Keys, and as many values.
type Pairs<'a, K, V> = (&'a mut DeviceVec<K>, &'a mut DeviceVec<V>);

/// One order, in each of the forms that a sort needs.
pub(crate) trait Order<K: Element, V: Element> {
    fn less(&self, a: Val<K>, b: Val<K>) -> Val<bool>;
    fn sort(&self, keys: DeviceSliceMut<'_, K>, values: DeviceSliceMut<'_, V>) -> Result<()>;
    fn arrange(&self, device: &Device, samples: &mut Vec<(K, u32)>) -> Result<()>;

    /// How many passes of merging are faster than to sort again.
    fn merges(&self, _: &Device) -> usize {
        MOST_MERGES
    }
}

pub(crate) struct ByKey {
    pub(crate) descending: bool,
}

impl<K: Comparable, V: Element> Order<K, V> for ByKey {
    fn less(&self, a: Val<K>, b: Val<K>) -> Val<bool> {
        if self.descending { b.precedes(a) } else { a.precedes(b) }
    }

    fn sort(&self, mut keys: DeviceSliceMut<'_, K>, values: DeviceSliceMut<'_, V>) -> Result<()> {
        if self.descending { keys.sort_by_key_descending(values) } else { keys.sort_by_key(values) }
    }

    fn arrange(&self, _: &Device, samples: &mut Vec<(K, u32)>) -> Result<()> {
        samples.sort_by(
            |a, b| if self.descending { b.0.sort_order(&a.0) } else { a.0.sort_order(&b.0) },
        );
        Ok(())
    }

    /// A radix sort makes a pass for each byte. On a CPU a merge costs a little more than one.
    fn merges(&self, device: &Device) -> usize {
        match (K::DEVICE_SIZE, device.capabilities().tile_shape) {
            (bytes @ ..=8, TileShape::Deep) => bytes * 3 / 4,
            (bytes, _) => bytes.min(MOST_MERGES),
        }
    }
}

struct ByComparator<F>(F);

impl<K: Element, F: Fn(Val<K>, Val<K>) -> Val<bool>> Order<K, ()> for ByComparator<F> {
    fn less(&self, a: Val<K>, b: Val<K>) -> Val<bool> {
        self.0(a, b)
    }

    fn sort(&self, mut keys: DeviceSliceMut<'_, K>, _: DeviceSliceMut<'_, ()>) -> Result<()> {
        keys.sort_by(&self.0)
    }

    fn arrange(&self, device: &Device, samples: &mut Vec<(K, u32)>) -> Result<()> {
        let (mut sorted, less) = (device.upload(samples)?, &self.0);
        sorted.sort_by(op!(|a: (K, u32), b: (K, u32)| (less)(a.0, b.0)))?;
        sorted.copy_to_host(samples)
    }
}

fn sort<K: Element, V: Element>(
    call: &Call,
    shards: &Shards,
    (keys, values): Pairs<K, V>,
    order: &impl Order<K, V>,
) -> Result<()> {
    check_both((keys, values))?;
    if call.is_alone() {
        return match order.sort(keys.slice_mut(..), values.slice_mut(..)) {
            Err(Error::OutOfMemory { .. }) => sort_shard((keys, values), order),
            outcome => outcome.and_then(|()| check_both((keys, values))),
        };
    }
    // The pool keeps this for the steps below.
    drop(room::<K, V>(keys)?);
    call.agree()?;
    sort_shard((keys, values), order)?;
    finish_sort(call, &shards.starts, (keys, values), order)
}

fn check_both<K: Element, V: Element>((keys, values): Pairs<K, V>) -> Result<()> {
    keys.slice(..).check().and(values.slice(..).check())
}

fn room<K: Element, V: Element>(like: &DeviceVec<K>) -> Result<(DeviceVec<K>, DeviceVec<V>)> {
    Ok((like.device().scratch(like.len())?, like.device().scratch(like.len())?))
}

/// A device sorts wide pairs with two copies of them, so it gets one half at a time.
fn sort_shard<K: Element, V: Element>(
    (keys, values): Pairs<K, V>,
    order: &impl Order<K, V>,
) -> Result<()> {
    if const { V::DEVICE_SIZE == 0 || (K::DEVICE_SIZE <= 8 && V::DEVICE_SIZE <= 16) } {
        return order
            .sort(keys.slice_mut(..), values.slice_mut(..))
            .and_then(|()| check_both((keys, values)));
    }
    let halves = vec![0, keys.len() / 2, keys.len()];
    keys.device().trim();
    for half in parts(&halves) {
        order.sort(keys.slice_mut(half.clone()), values.slice_mut(half))?;
    }
    keys.device().trim();
    let mut runs = room(keys)?;
    copy((keys, values), (&mut runs.0, &mut runs.1))?;
    merge_runs(runs, halves, (keys, values), order)
}

fn copy<K: Element, V: Element>(from: Pairs<K, V>, to: Pairs<K, V>) -> Result<()> {
    to.0.copy_from(from.0).and(to.1.copy_from(from.1))
}

/// The rest of a sort whose shards are sorted, and have these `starts`.
pub(crate) fn finish_sort<K: Element, V: Element>(
    call: &Call,
    starts: &[usize],
    (keys, values): Pairs<K, V>,
    order: &impl Order<K, V>,
) -> Result<()> {
    if call.is_alone() {
        return Ok(());
    }
    let cuts = find_cuts(call, starts, keys, |samples| order.arrange(keys.device(), samples))?;
    // Under a comparator that is no order, any order will do, as on one device.
    let keeps_all = cuts[call.link.rank + 1].checked_sub(cuts[call.link.rank]) == Some(keys.len());
    let states = call.share(&[(cuts.is_sorted(), keeps_all)])?.concat();
    if states.iter().any(|it| !it.0) || states.iter().all(|it| it.1) {
        return Ok(());
    }
    let (sends, mut runs) = (parts(&cuts), call.arrivals(&cuts)?);
    let mut received = (call.exchange(keys, &sends, &runs)?, call.exchange(values, &sends, &runs)?);
    // From here on a shard's elements are those that it has received.
    call.agree()?;
    runs.dedup();
    if (runs.len() - 1).next_power_of_two().ilog2() as usize <= order.merges(keys.device()) {
        return merge_runs(received, runs, (keys, values), order);
    }
    copy((&mut received.0, &mut received.1), (keys, values))?;
    drop(received);
    sort_shard((keys, values), order)
}

/// Merges the sorted runs with these `starts` into `out`, which has every element even if that fails.
fn merge_runs<K: Element, V: Element>(
    mut runs: (DeviceVec<K>, DeviceVec<V>),
    mut starts: Vec<usize>,
    out: Pairs<K, V>,
    order: &impl Order<K, V>,
) -> Result<()> {
    let less = |a, b| order.less(a, b);
    let less = op!(|a: (K, V), b: (K, V)| (less)(a.0, b.0));
    let (mut from, mut to, mut is_out, mut outcome) =
        ((&mut runs.0, &mut runs.1), out, false, Ok(()));
    while starts.len() > 2 {
        if starts.len().is_multiple_of(2) {
            starts.push(starts[starts.len() - 1]);
        }
        let pass = || {
            for first in (0..starts.len() - 1).step_by(2) {
                let run = |at| from.0.slice(part(&starts, at)).zip(from.1.slice(part(&starts, at)));
                let both = starts[first]..starts[first + 2];
                let (mut keys, mut values) = (to.0.slice_mut(both.clone()), to.1.slice_mut(both));
                run(first).merge_by_into(run(first + 1), keys.zip_mut(&mut values), &less)?;
            }
            check_both((to.0, to.1))
        };
        outcome = catching(pass);
        if outcome.is_err() {
            break;
        }
        starts = starts.into_iter().step_by(2).collect();
        swap(&mut from, &mut to);
        is_out = !is_out;
    }
    if is_out { outcome } else { outcome.and(copy(from, to)) }
}
