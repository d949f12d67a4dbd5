//! Sorts: by radix for keys of a few bytes, and by merging for wider ones or with a comparator.

use warpsafe::{Comparable, DeviceSliceMut, Result, backend::TileShape, prelude::*};

use crate::{
    check::same_len,
    kernels::{
        input::Relation,
        merge::{Comparator, Sorter, merge_sort},
        radix::{self, Sorting, radix_sort},
    },
    prelude::*,
    seal::Private,
    size_of,
    tuning::LARGEST_CARRIED_VALUE,
    view::{Sink, as_slice, output, write_out},
};

/// What [segments](super::Segments::sorted) can be sorted by: every [`Number`].
///
/// This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a key for sorting",
    note = "keys are integers or floats; sort other data with `keys.chunks(len).sorted_by_key(&data)`"
)]
pub trait SortKey: Number {}

impl<T: Number> SortKey for T {}

/// Stable sorts of any [`ViewMut`].
///
/// A sort needs as much memory again, from the device's pool, and more for a view that is not a
/// slice. If that or an argument is refused, nothing has changed.
///
/// Every writable view has this trait, and nothing else can.
pub trait Sort: ViewMut {
    /// Sorts numbers, or tuples and arrays of them, from small to large. Among floats −0 equals +0, and all NaNs are equal and last.
    /// Each element keeps its bits.
    #[doc = example!(
        "let mut keys = device.upload(&[9, 3, -1, 4])?;",
        "keys.slice_mut(1..).sort()?;",
        "assert_eq!(keys.to_vec()?, [9, -1, 3, 4]);"
    )]
    #[doc = errors!()]
    fn sort(&mut self) -> Result<()>
    where
        Self::Item: Comparable,
    {
        as_slice(self, |keys| sort_keys(keys, false))
    }

    /// Sorts from large to small, so NaNs come first. Equal elements keep their order here too.
    #[doc = example!(
        "let mut keys = device.upload(&[0.5, -1.0, 4.0])?;",
        "keys.sort_descending()?;",
        "assert_eq!(keys.to_vec()?, [4.0, 0.5, -1.0]);"
    )]
    #[doc = errors!()]
    fn sort_descending(&mut self) -> Result<()>
    where
        Self::Item: Comparable,
    {
        as_slice(self, |keys| sort_keys(keys, true))
    }

    /// Sorts these keys from small to large, and moves each value with its key.
    #[doc = example!(
        "let (mut keys, mut values) = (device.upload(&[2, 1, 2])?, device.upload(b\"abc\")?);",
        "keys.sort_by_key(&mut values)?;",
        "assert_eq!(values.to_vec()?, b\"bac\");"
    )]
    #[doc = errors!(LengthMismatch: "if `values` has another length")]
    fn sort_by_key(&mut self, values: impl ViewMut<Backend = Self::Backend>) -> Result<()>
    where
        Self::Item: Comparable,
    {
        sort_views(self, values, Sorting::new(false))
    }

    /// Like [`sort_by_key`](Self::sort_by_key), from large to small.
    #[doc = example!(
        "let (mut keys, mut values) = (device.upload(&[2, 1, 2])?, device.upload(b\"abc\")?);",
        "keys.sort_by_key_descending(&mut values)?;",
        "assert_eq!(values.to_vec()?, b\"acb\");"
    )]
    #[doc = errors!(LengthMismatch: "if `values` has another length")]
    fn sort_by_key_descending(
        &mut self,
        values: impl ViewMut<Backend = Self::Backend>,
    ) -> Result<()>
    where
        Self::Item: Comparable,
    {
        sort_views(self, values, Sorting::new(true))
    }

    /// Sorts from small to large by a `key` of each element, which takes a vector of those keys.
    #[doc = example!(
        "let mut words = device.upload(&[*b\"on\", *b\"to\", *b\"am\"])?;",
        "words.sort_on(op!(|word| word[1]))?;",
        "assert_eq!(words.to_vec()?, [*b\"am\", *b\"on\", *b\"to\"]);"
    )]
    #[doc = errors!()]
    fn sort_on<K: Comparable>(&mut self, key: impl Fn(Val<Self::Item>) -> Val<K>) -> Result<()> {
        as_slice(self, |data| sort_on(data, key, false))
    }

    /// Like [`sort_on`](Self::sort_on), from large to small.
    #[doc = example!(
        "let mut values = device.upload(&[1, -3, 2, 3])?;",
        "values.sort_on_descending(|x| x.abs())?;",
        "assert_eq!(values.to_vec()?, [-3, 3, 2, 1]);"
    )]
    #[doc = errors!()]
    fn sort_on_descending<K: Comparable>(
        &mut self,
        key: impl Fn(Val<Self::Item>) -> Val<K>,
    ) -> Result<()> {
        as_slice(self, |data| sort_on(data, key, true))
    }

    /// Merge sort, where `less` says whether its first argument belongs before the second. If that
    /// is no strict weak order, or faults, the elements end in some order, and none is lost.
    #[doc = example!(
        "let mut points = device.upload(&[(1, 9), (2, 3), (3, 9)])?;",
        "points.sort_by(op!(|a, b| a.1 > b.1))?;",
        "assert_eq!(points.to_vec()?, [(1, 9), (3, 9), (2, 3)]);"
    )]
    #[doc = errors!()]
    fn sort_by(
        &mut self,
        less: impl Fn(Val<Self::Item>, Val<Self::Item>) -> Val<bool>,
    ) -> Result<()> {
        as_slice(self, |data| merge_sort(data, (&less, Comparator::OfUser), true))
    }
}

impl<V: ViewMut> Sort for V {}

fn sort_keys<K: Comparable, B: Backend>(
    keys: DeviceSliceMut<'_, K, B>,
    descending: bool,
) -> Result<()> {
    let mut nothing = keys.home().scratch::<()>(keys.room()?)?;
    sort_pairs(keys, nothing.slice_mut(..), Sorting::new(descending))
}

pub(super) fn sort_views<K: ViewMut<Item: Comparable> + ?Sized>(
    keys: &mut K,
    mut values: impl ViewMut<Backend = K::Backend>,
    sorting: Sorting,
) -> Result<()> {
    as_slice(keys, |keys| as_slice(&mut values, |values| sort_pairs(keys, values, sorting)))
}

/// Writes the indices of a view's elements in their order to an equally long view.
pub(super) fn argsort<V: View<Item: Comparable>>(
    view: &V,
    mut out: impl ViewMut<Item = usize, Backend = V::Backend>,
) -> Result<()> {
    let (device, len) =
        (view.device(), same_len(view.checked_len()?, "out", out.sink(Private).room()?)?);
    // Narrow indices are less to move.
    let numbered = view.zip(device.counting(0u32, len));
    if let Some(sorter) = Sorter::of_pairs::<V::Item, u32, _>(device, len) {
        let sink = out.sink(Private);
        // SAFETY: the kernel puts only indices below the length.
        let put = unsafe { output(&sink, "out", len)? };
        let put = &op!(|i: usize, (_, index): (V::Item, u32)| (put)(i, index as usize));
        return sorter.sort(input!(&numbered), &Val::precedes, put);
    }
    let mut keys = device.scratch(len)?;
    if u32::try_from(len).is_err() {
        keys.zip_mut(&mut out).assign(view.zip(device.counting(0, len)))?;
        return keys.sort_by_key(out);
    }
    let mut order = device.scratch(len)?;
    keys.zip_mut(&mut order).assign(numbered)?;
    keys.sort_by_key(&mut order)?;
    write_out(order.map(|index| index.cast::<usize>()), out)
}

fn sort_on<T: Element, K: Comparable, B: Backend>(
    data: DeviceSliceMut<'_, T, B>,
    key: impl Fn(Val<T>) -> Val<K>,
    descending: bool,
) -> Result<()> {
    let mut keys = data.slice(..).map(key).to_device_vec()?;
    sort_pairs(keys.slice_mut(..), data, Sorting::new(descending))
}

pub(super) fn sort_pairs<K: Comparable, V: Element, B: Backend>(
    mut keys: DeviceSliceMut<'_, K, B>,
    mut values: DeviceSliceMut<'_, V, B>,
    sorting @ Sorting { descending, .. }: Sorting,
) -> Result<()> {
    let len = same_len(keys.room()?, "values", values.room()?)?;
    keys.home().check_owns("values", values.slice(..))?;
    let is_by_radix = radix::takes::<K, B>(keys.home());
    let is_wide = keys.home().capabilities().tile_shape == TileShape::Wide;
    let sorter = Sorter::new::<(K, V), B>(keys.home(), len).filter(|it| !it.is_alone());
    let less = |a: Val<K>, b: Val<K>| if descending { b.precedes(a) } else { a.precedes(b) };
    if const {
        size_of::<K>() > size_of::<u64>()
            && size_of::<K>() <= radix::LARGEST_KEY
            && size_of::<V>() <= LARGEST_CARRIED_VALUE
    } && sorter.is_none()
        && radix::sort_if_spread(keys.slice_mut(..), values.slice_mut(..), sorting)?
    {
        return Ok(());
    }
    // A merge in shared memory moves a value more often than a radix sort does.
    if const { size_of::<V>() > LARGEST_CARRIED_VALUE }
        || (const { size_of::<K>() > size_of::<u64>() && size_of::<V>() > size_of::<usize>() }
            && is_wide
            && sorter.is_none())
    {
        let unsorted = values.slice(..).to_device_vec()?;
        let numbers = keys.home().counting(0usize, len);
        let are_few = Sorter::new::<(K, usize), B>(keys.home(), len).is_some();
        if is_by_radix || are_few {
            let mut order = numbers.to_device_vec()?;
            sort_pairs(keys, order.slice_mut(..), sorting)?;
            return values.assign(unsorted.gather(&order));
        }
        let mut pairs = keys.slice(..).zip(numbers).to_device_vec()?;
        merge_by_keys(pairs.slice_mut(..), &less)?;
        let sorted =
            pairs.map(op!(|(key, _)| key)).zip(unsorted.gather(pairs.map(op!(|(_, i)| i))));
        return keys.zip_mut(&mut values).assign(sorted);
    }
    if const { size_of::<K>() <= size_of::<u64>() } {
        radix_sort(keys, values, sorting).map(drop)
    } else if const { size_of::<K>() <= radix::LARGEST_KEY }
        && is_by_radix
        && radix_sort(keys.slice_mut(..), values.slice_mut(..), sorting)?
    {
        Ok(())
    } else if let Some(sorter) = sorter {
        sorter.sort_in_place(keys, values, &less)
    } else if const { size_of::<V>() == 0 } {
        merge_sort(keys, (&less, Comparator::OfLibrary), K::LAYOUT.has_floats)
    } else {
        as_slice(&mut keys.zip_mut(&mut values), |pairs| merge_by_keys(pairs, &less))
    }
}

/// `less` is the library's own order of the keys, or its reverse.
fn merge_by_keys<K: Element, V: Element, B: Backend>(
    pairs: DeviceSliceMut<'_, (K, V), B>,
    less: Relation<'_, K>,
) -> Result<()> {
    let less = &op!(|a: (K, V), b: (K, V)| (less)(a.0, b.0));
    merge_sort(pairs, (less, Comparator::OfLibrary), true)
}
