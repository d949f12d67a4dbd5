//! The first few elements of a sort, with one pass over the rest.
//!
//! A sample gives a bound that the wanted elements very likely reach and few others do (Floyd and
//! Rivest, 1975). Only those that reach it are sorted. If they are too few, all are.

use warpsafe::{Comparable, Result, prelude::*};

use super::{scan::Columns, sort::sort_pairs};
use crate::{
    prelude::*,
    tuning::{SAMPLES, WORTH_A_SAMPLE},
};

/// The first `k` elements of a stable sort, and what each carries by its index.
pub(super) fn leading<V: View<Item: Comparable>, C: Element>(
    view: &V,
    k: usize,
    descending: bool,
    carried: impl Fn(Val<usize>) -> Val<C>,
) -> Result<Columns<V::Item, C, V::Backend>> {
    let (device, len) = (view.device(), view.checked_len()?);
    let (k, pairs) = (k.min(len), view.zip(device.generate(len, carried)));
    // Four standard deviations beyond where the last wanted element is expected in the sample.
    let expected = k as f64 * SAMPLES as f64 / len as f64;
    let rank = (expected + 4.0 * expected.sqrt()) as usize + 3;
    let (mut keys, mut values, mut count) = (device.scratch(len)?, device.scratch(len)?, 0);
    if len >= WORTH_A_SAMPLE && rank < SAMPLES / 2 {
        let mut sample =
            view.gather(device.random::<usize>(0, SAMPLES).map(|i| i % len)).to_device_vec()?;
        sort_pairs(sample.slice_mut(..), device.scratch::<()>(SAMPLES)?.slice_mut(..), descending)?;
        let (bound, less) =
            (
                sample.slice(rank..),
                |a: Val<V::Item>, b| if descending { Val::precedes(b, a) } else { a.precedes(b) },
            );
        // SAFETY: the rank is one of the sample's.
        let bound = op!(|| unsafe { *bound.get_unchecked(0) });
        let reaches = op!(|(key, _): (V::Item, C)| !(less)((bound)(), key));
        count = (&pairs).filter_into(keys.zip_mut(&mut values), reaches)?;
    }
    if count < k {
        keys.zip_mut(&mut values).assign(pairs)?;
        count = len;
    }
    sort_pairs(keys.slice_mut(..count), values.slice_mut(..count), descending)?;
    if k == len {
        return Ok((keys, values));
    }
    // The result should not keep room for the whole input.
    let mut first = (device.scratch(k)?, device.scratch(k)?);
    first.0.zip_mut(&mut first.1).assign(keys.slice(..k).zip(values.slice(..k)))?;
    Ok(first)
}
