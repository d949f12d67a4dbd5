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

/// The key of each entry's bucket, or `usize::MAX` if it names none.
pub(super) fn keys<'a, I: Storage<Item: Integer>>(
    geometry: &'a Geometry,
    index: &'a Tensor<I>,
) -> impl View<Item = usize, Backend = I::Backend> {
    index.corner(&geometry.entries).enumerate().map(move |entry| {
        let (keys, size) = (geometry.keys(), geometry.buckets);
        let inside = |number, bucket| geometry.place_in(&keys, &geometry.entries, number, bucket);
        op!(|(number, bucket): (usize, I::Item)| {
            if is_bucket(bucket, size) {
                (inside)(number, bucket.cast::<usize>())
            } else {
                usize::MAX
            }
        })(entry)
    })
}

/// The geometry has one lane, and the trees were made for it. Nothing is written before the `check` of the
/// filled trees has passed.
pub(super) fn scatter<T: Summable, B: Backend>(
    (geometry, trees): (&Geometry, &mut Trees<T::Total, B>),
    (mut target, src): (Target<'_, T, B>, &Source<'_, T, B>),
    entries: impl View<Item = usize, Backend = B>,
    Scatter { reduction, include_self, .. }: Scatter,
    check: &mut dyn FnMut(&Trees<T::Total, B>) -> Result<()>,
) -> Result<()> {
    let (keys, pairs) = (geometry.keys(), entries.zip(src.corner(&geometry.entries).map(T::widen)));
    let (to, out) = (target.layout().at_least_1d(), target.span_mut());
    let (olds, place) = (Reading(&out), |key| to.over(&keys.shape).place(key));
    // SAFETY: it is asked only for the places of buckets, which are elements of the target.
    let (old, nothing) = (unsafe { reader(&olds) }, identity::<T::Total>(reduction));
    let start = |key| if include_self { T::widen(old(place(key))) } else { op!(|| nothing)() };
    let op = &|a, b| combine(reduction, a, b);
    trees.fill(input!(&pairs), (&start, nothing), op)?;
    check(trees)?;
    trees.finish(op, &|total, count, key| {
        let result = result(reduction, total, count + usize::from(include_self));
        // SAFETY: as above, and the target is borrowed exclusively.
        unsafe { out.traced_store(place(key), T::narrow(result)) }
    })
}
