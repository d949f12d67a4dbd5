//! A scatter of single values in their order, on a device that has few cores to sort them with.

use warpsafe::{Result, Summable, prelude::*};

use super::{
    Scatter, Storage,
    arithmetic::{combine, identity, result},
    geometry::{Geometry, is_bucket},
    work::{Source, Target},
};
use crate::{
    kernels::bucket_trees::Trees,
    prelude::*,
    view::{Reading, input, reader},
};

/// The geometry has one lane, and the trees were made for it. Where an index is no bucket, `check` fails.
pub(super) fn scatter<T: Summable, B: Backend, I: Storage<Item: Integer, Backend = B>>(
    (geometry, trees): (&Geometry, &mut Trees<T::Total, B>),
    (mut target, index, src): (Target<'_, T, B>, &Tensor<I>, &Source<'_, T, B>),
    Scatter { reduction, include_self, .. }: Scatter,
    check: &mut dyn FnMut() -> Result<()>,
) -> Result<()> {
    let (keys, size) = (geometry.keys(), geometry.buckets);
    let inside = |number, bucket| geometry.place_in(&keys, &geometry.entries, number, bucket);
    let key = op!(|(number, bucket): (usize, I::Item)| {
        if is_bucket(bucket, size) { (inside)(number, bucket.cast::<usize>()) } else { usize::MAX }
    });
    let values = src.corner(&geometry.entries).map(T::widen);
    let pairs = index.corner(&geometry.entries).enumerate().map(key).zip(values);

    let (to, out) = (target.layout().at_least_1d(), target.span_mut());
    let (olds, place) = (Reading(&out), |key| to.over(&keys.shape).place(key));
    // SAFETY: it is asked only for the places of buckets, which are elements of the target.
    let (old, nothing) = (unsafe { reader(&olds) }, identity::<T::Total>(reduction));
    let start = |key| if include_self { T::widen(old(place(key))) } else { op!(|| nothing)() };
    let op = &|a, b| combine(reduction, a, b);
    if !trees.fill(input!(&pairs), (&start, nothing), op)? {
        check()?;
    }
    trees.finish(op, &|total, count, key| {
        let result = result(reduction, total, count + usize::from(include_self));
        // SAFETY: as above, and the target is borrowed exclusively.
        unsafe { out.traced_store(place(key), T::narrow(result)) }
    })
}
