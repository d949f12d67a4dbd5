//! Stable radix sort by Onesweep (Adinets and Merrill, 2022): one read to count every digit, and
//! then one pass over the data for each that varies.

mod alone;
pub(crate) mod digits;
mod histogram;
mod in_block;
mod leading;
mod local;
mod pass;
mod plan;
mod rank;
mod space;
mod status;
mod survey;
mod write;

use std::cmp;

use warpsafe::{
    Comparable, DeviceSlice, DeviceSliceMut, Result,
    backend::{Capabilities, TileShape},
    prelude::*,
};

use self::digits::WORD;
pub(crate) use self::space::RadixSpace;
use super::{
    counting_sort::{self, sort_bytes},
    find::{Found, look_at},
    input::Relation,
    merge::Sorter,
    reverse::reverse_slice,
};
use crate::{check::same_len, size_of, tuning};

/// The bytes of two words.
pub(crate) const LARGEST_KEY: usize = 2 * WORD;

/// What a sort knows beside its keys.
#[derive(Clone, Copy)]
pub(crate) struct Sorting {
    pub(crate) descending: bool,
    /// Whether it may wait for a queue, to learn which digits vary.
    may_wait: bool,
    /// No key has more digits than this.
    digits: usize,
}

impl Sorting {
    pub(crate) fn new(descending: bool) -> Self {
        Self { descending, may_wait: true, digits: usize::MAX }
    }

    /// For a call that waits for something else, and so has no wait left.
    pub(crate) fn without_a_wait(self) -> Self {
        Self { may_wait: false, ..self }
    }

    /// Of unsigned keys that are all below `bound`, whose digits need no wait to be known.
    pub(crate) fn below(bound: usize) -> Self {
        let bits = usize::BITS - bound.saturating_sub(1).leading_zeros();
        Self { digits: bits.div_ceil(digits::BITS) as usize, ..Self::new(false).without_a_wait() }
    }
}

/// Whether [`radix_sort`] takes such keys. Two words have too many digits, unless it can sort by the first few.
pub(crate) fn takes<K: Element, B: Backend>(device: &Device<B>) -> bool {
    size_of::<K>() <= WORD || (size_of::<K>() <= LARGEST_KEY && answers_at_once(device))
}

/// Whether a device has threads that are alone, and the host hears from them with no wait.
fn answers_at_once<B: Backend>(device: &Device<B>) -> bool {
    let capabilities = device.capabilities();
    capabilities.tile_shape == TileShape::Deep && !capabilities.queues && !device.is_recording()
}

/// Sorts keys that it [`takes`], and as many values. It allocates before it moves anything. It gives `false`,
/// and has moved nothing, for keys of two words that are merged sooner.
pub(crate) fn radix_sort<K: Comparable, V: Element, B: Backend>(
    mut keys: DeviceSliceMut<'_, K, B>,
    mut values: DeviceSliceMut<'_, V, B>,
    sorting @ Sorting { descending, .. }: Sorting,
) -> Result<bool> {
    let (len, all) = (keys.slice(..).checked_len()?, K::LAYOUT.used_bytes());
    same_len(len, "values", values.slice(..).checked_len()?)?;
    keys.device().check_owns("values", values.slice(..))?;
    let less: Relation<'_, K> = &|a, b| if descending { b.precedes(a) } else { a.precedes(b) };
    if len < 2
        || all == 0
        || sort_if_easy(keys.slice_mut(..), values.slice_mut(..), less, descending)?
    {
        return Ok(true);
    }
    if const { size_of::<K>() > tuning::MOST_UNGUESSED_DIGITS }
        && all > tuning::MOST_UNGUESSED_DIGITS
        && answers_at_once(keys.device())
    {
        let guess = leading::guess(keys.slice(..))?;
        if size_of::<K>() > WORD && guess.passes > tuning::passes_like_a_merge(len) {
            return Ok(false);
        } else if guess.digits + tuning::LEAST_SPARED_DIGITS <= all {
            let (mut space, counter) =
                (RadixSpace::new(keys.device(), len)?, keys.device().counters(1)?);
            space.sort_in_place(keys.slice_mut(..), values.slice_mut(..), sorting, guess.digits)?;
            if !leading::finish(keys.slice_mut(..), values.slice_mut(..), less, counter)? {
                space.sort_in_place(keys, values, sorting, all)?;
            }
            return Ok(true);
        }
    }
    RadixSpace::new(keys.device(), len)?.sort_in_place(keys, values, sorting, all)?;
    Ok(true)
}

/// Sorts many keys of two words on wide tiles, and as many values, if their first digits tell nearly all apart. If
/// not, it gives `false` and has moved nothing.
pub(crate) fn sort_if_spread<K: Element, V: Element, B: Backend>(
    keys: DeviceSliceMut<'_, K, B>,
    values: DeviceSliceMut<'_, V, B>,
    sorting: Sorting,
) -> Result<bool> {
    let (device, len) = (keys.device(), keys.slice(..).checked_len()?);
    let shape = (len, K::LAYOUT.used_bytes());
    Ok(survey::looks(device, sorting, shape)
        && survey::samples::<K, V>(device.capabilities(), sorting, shape)
        && RadixSpace::sort_by_runs(keys, values, sorting)?)
}

/// Sorts keys that are few, in order, in reverse or of one byte, and says whether they were.
fn sort_if_easy<K: Comparable, V: Element, B: Backend>(
    keys: DeviceSliceMut<'_, K, B>,
    values: DeviceSliceMut<'_, V, B>,
    less: Relation<'_, K>,
    descending: bool,
) -> Result<bool> {
    let (device, len) = (keys.device(), keys.slice(..).checked_len()?);
    let counts = counting_sort::serves::<K, V>(len);
    let sorter = Sorter::of_pairs::<K, V, B>(device, len).filter(|_| !counts);
    // Merging does not take longer for more digits.
    let is_merged = sorter.is_some() && K::LAYOUT.used_bytes() > tuning::PASSES_BEFORE_MERGING;
    if !is_merged && let Some(tiling) = in_block::tiling::<K, V>(device.capabilities(), len) {
        return in_block::sort(tiling, keys, values, descending).map(|()| true);
    } else if sorter.is_none_or(Sorter::is_alone) && !starts_in_no_order(keys.slice(..))? {
        // Equal keys may change places only if nothing tells them apart.
        match look_at(keys.slice(..), less, size_of::<V>() > 0 || K::LAYOUT.has_floats)? {
            Found::Sorted => return Ok(true),
            Found::Reversed => {
                return reverse_slice(keys).and_then(|()| reverse_slice(values)).map(|()| true);
            }
            Found::Unknown => {}
        }
    }
    if let Some(sorter) = sorter {
        sorter.sort_in_place(keys, values, less).map(|()| true)
    } else if const { size_of::<K>() == 1 } && counts {
        sort_bytes(keys, descending).map(|()| true)
    } else {
        Ok(false)
    }
}

/// Whether the host sees the first few keys both rise and fall, which spares the launches of a closer look.
fn starts_in_no_order<K: Comparable, B: Backend>(keys: DeviceSlice<'_, K, B>) -> Result<bool> {
    if !answers_at_once(keys.device()) || keys.checked_len()? < tuning::WORTH_A_LOOK {
        return Ok(false);
    }
    let first = keys.slice(..tuning::GLANCE).to_vec()?;
    let has = |order| first.windows(2).any(|pair| pair[0].sort_order(&pair[1]) == order);
    Ok(has(cmp::Ordering::Less) && has(cmp::Ordering::Greater))
}

/// Whether one block, which they do not nearly fill, sorts so many pairs in a few passes.
pub(crate) fn is_brief<K: Element, V: Element>(device: &Capabilities, len: usize) -> bool {
    size_of::<K>() <= tuning::PASSES_BEFORE_MERGING
        && in_block::tiling::<K, V>(device, len).is_some_and(|it| len <= it.size() / 4 * 3)
}
