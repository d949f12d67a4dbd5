//! The set operations, as what each keeps.

use warpsafe::{Comparable, Result, prelude::*};

use super::{checked_reader, output, scan::Columns, search::joint_len};
use crate::{
    check::same_len,
    kernels::merge::{Kept, combine_sets},
    prelude::*,
    seal::Private,
};

pub(super) const INTERSECTION: Kept = Kept { lone: [false, false], partnered: true };
pub(super) const DIFFERENCE: Kept = Kept { lone: [true, false], partnered: false };
pub(super) const UNION: Kept = Kept { lone: [true, true], partnered: true };
pub(super) const SYMMETRIC_DIFFERENCE: Kept = Kept { lone: [true, true], partnered: false };

/// The most that an operation can keep.
fn room(first: &impl View, second: &impl View, kept: Kept) -> Result<usize> {
    if kept.lone[1] { joint_len(first, second) } else { first.checked_len() }
}

/// Writes to the front of a view that has the [`room`], and gives the number of elements.
pub(super) fn combine<V: View<Item: Comparable>>(
    first: &V,
    second: &impl View<Item = V::Item, Backend = V::Backend>,
    kept: Kept,
    mut out: impl ViewMut<Item = V::Item, Backend = V::Backend>,
) -> Result<usize> {
    let (sink, room) = (out.sink(Private), room(first, second, kept)?);
    // SAFETY: the ranks stay within the room.
    let store = unsafe { output(&sink, "out", room)? };
    let put = op!(|rank, (key, _)| (store)(rank, key));
    combine_sets([input!(first), input!(second)], kept, (&put, room))
}

/// The second set has values if any of its keys can be kept.
pub(super) fn combine_by_key<K: View<Item: Comparable>, W: View<Backend = K::Backend>>(
    (first, values): (&K, &W),
    (second, other_values): (
        &impl View<Item = K::Item, Backend = K::Backend>,
        Option<&impl View<Item = W::Item, Backend = K::Backend>>,
    ),
    kept: Kept,
) -> Result<Columns<K::Item, W::Item, K::Backend>> {
    let middle = same_len(first.checked_len()?, "values", values.checked_len()?)?;
    if let Some(values) = other_values {
        same_len(second.checked_len()?, "other_values", values.checked_len()?)?;
    }
    let (own, other) = (checked_reader(values)?, other_values.map(checked_reader).transpose()?);
    let value = |index: Val<usize>| match other {
        Some(other) => {
            op!(|i: usize| if i < middle { (own)(i) } else { (other)(i - middle) })(index)
        }
        None => own(index),
    };
    let (device, room) = (first.device(), room(first, second, kept)?);
    let (mut keys, mut values) = (device.scratch(room)?, device.scratch(room)?);
    let (to_keys, to_values) = (keys.slice_mut(..), values.slice_mut(..));
    // SAFETY: the ranks stay within the room.
    let (put_key, put_value) =
        unsafe { (output(&to_keys, "out", room)?, output(&to_values, "out", room)?) };
    let put = op!(move |rank, (key, index)| {
        (put_key)(rank, key);
        (put_value)(rank, (value)(index));
    });
    let count = combine_sets([input!(first), input!(second)], kept, (&{ put }, room))?;
    keys.truncate(count);
    values.truncate(count);
    Ok((keys, values))
}
