//! The first few elements of a sort, with one pass over the rest.
//!
//! A sample gives a bound that the wanted elements very likely reach and few others do (Floyd and
//! Rivest, 1975). Only those that reach it are sorted. If they are too few, all are.

use warpsafe::{Comparable, Result, backend::TileShape, prelude::*};

use super::{output, scan::Columns, sort::sort_pairs};
use crate::{
    kernels::{
        counting_sort,
        input::Relation,
        merge::Sorter,
        radix::{self, Sorting},
        sample::least_of_each,
        select::{Selection, select_counting},
    },
    prelude::*,
    seal::Private,
    size_of,
    tuning::{FEW_DRAWS, INPUT_PER_DRAW, MOST_DRAWS, SAMPLES, WANTED_IN_SAMPLE, WORTH_A_SAMPLE},
};

/// How to find a bound for `k` of `len` elements.
struct Sampling {
    /// Each element of the sample is the first of so many, which gives a closer bound.
    draws: usize,
    /// The bound's place in the sorted sample.
    rank: usize,
    /// More than this many elements will seldom reach it.
    likely: usize,
}

impl Sampling {
    fn new(k: usize, len: usize, most_draws: usize) -> Option<Self> {
        let draws = (len / k.max(1) / (SAMPLES / WANTED_IN_SAMPLE)).clamp(1, most_draws);
        let each = len as f64 / (SAMPLES * draws) as f64;
        // Four standard deviations beyond.
        let beyond = |expected: f64| expected + 4.0 * expected.sqrt();
        let rank = beyond(k as f64 / each) as usize + 3;
        let likely = len.min((beyond(rank as f64 + 1.0) * each) as usize + 1);
        (len >= WORTH_A_SAMPLE && rank < SAMPLES / 2).then_some(Self { draws, rank, likely })
    }
}

/// The first `k` elements of a stable sort, and what each carries by its index.
pub(super) fn leading<V: View<Item: Comparable>, C: Element>(
    view: &V,
    k: usize,
    descending: bool,
    carried: impl Fn(Val<usize>) -> Val<C>,
) -> Result<Columns<V::Item, C, V::Backend>> {
    let (device, len) = (view.device(), view.checked_len()?);
    let (k, pairs) = (k.min(len), view.zip(device.generate(len, carried)));
    let less: Relation<'_, V::Item> =
        &|a, b| if descending { b.precedes(a) } else { a.precedes(b) };
    // The result should not keep room for the whole input.
    let room = if k < len { k } else { 0 };
    let mut first = (device.scratch(room)?, device.scratch(room)?);
    if const { size_of::<V::Item>() == 1 } && counting_sort::serves::<V::Item, C>(len) && k < len {
        let counts = counting_sort::count(input!(view))?;
        counting_sort::write(&counts, first.0.slice_mut(..), descending)?;
        return Ok(first);
    } else if let Some(sorter) = Sorter::of_pairs::<V::Item, C, _>(device, len).filter(|_| k < len)
    {
        keep_front(&mut first, |put| sorter.sort(input!(&pairs), less, put))?;
        return Ok(first);
    }

    let (mut keys, mut values, mut count) = (device.scratch(len)?, device.scratch(len)?, 0);
    let (most_draws, lanes) = match device.capabilities().tile_shape {
        TileShape::Deep => (1, 1),
        _ => (
            (len / SAMPLES / INPUT_PER_DRAW).clamp(FEW_DRAWS, MOST_DRAWS),
            device.capabilities().warp_size as usize,
        ),
    };
    // A recording cannot wait to learn how many reach the bound.
    let sorts_all =
        device.is_recording() || radix::is_brief::<V::Item, C>(device.capabilities(), len);
    let sampling = Sampling::new(k, len, most_draws).filter(|_| !sorts_all);
    let sorting = match sampling {
        Some(_) => Sorting::new(descending).without_a_wait(),
        None => Sorting::new(descending),
    };
    if let Some(Sampling { draws, rank, likely }) = sampling {
        let drawn = view.gather(device.random::<usize>(0, SAMPLES * draws).map(|i| i % len));
        let mut sample = least_of_each(input!(&drawn), (draws, lanes), less)?;
        sort_pairs(sample.slice_mut(..), device.scratch::<()>(SAMPLES)?.slice_mut(..), sorting)?;
        let bound = sample.slice(rank..);
        // SAFETY: the rank is one of the sample's.
        let bound = op!(|| unsafe { *bound.get_unchecked(0) });
        let flagged = (&pairs).map(op!(|pair: (V::Item, C)| (!(less)((bound)(), pair.0), pair)));
        let mut counts = device.mailbox(1)?;
        {
            let mut both = keys.zip_mut(&mut values);
            let sink = both.sink(Private);
            // SAFETY: a rank is below the length.
            let keep = unsafe { output(&sink, "out", len)? };
            select_counting(input!(&flagged), Selection::keeping(&keep), &mut counts)?;
        }
        // A queue need not stop to learn that they are as few as is likely.
        let early =
            Sorter::new::<(V::Item, C), _>(device, likely).filter(|_| device.capabilities().queues);
        if let Some(sorter) = early {
            let reached = keys.slice(..likely).zip(values.slice(..likely));
            let count = &op!(|| counts[0][0]);
            keep_front(&mut first, |put| sorter.sort_front(input!(&reached), count, less, put))?;
        }
        [count, _] = counts.get(0)?;
        if early.is_some() && (k..=likely).contains(&count) {
            return Ok(first);
        }
    }
    if count < k {
        keys.zip_mut(&mut values).assign(pairs)?;
        count = len;
    }
    sort_pairs(keys.slice_mut(..count), values.slice_mut(..count), sorting)?;
    if k == len {
        return Ok((keys, values));
    }
    first.0.zip_mut(&mut first.1).assign(keys.slice(..k).zip(values.slice(..k)))?;
    Ok(first)
}

/// Gives `sort` a closure that keeps what the columns have room for.
fn keep_front<K: Element, C: Element, B: Backend>(
    (keys, values): &mut Columns<K, C, B>,
    sort: impl FnOnce(&dyn Fn(Val<usize>, Val<(K, C)>) -> Val<()>) -> Result<()>,
) -> Result<()> {
    let (room, mut both) = (keys.len(), keys.zip_mut(values));
    let sink = both.sink(Private);
    // SAFETY: the index is tested below.
    let put = unsafe { output(&sink, "out", room)? };
    sort(&op!(|i: usize, pair: (K, C)| {
        if i < room {
            (put)(i, pair);
        }
    }))
}
