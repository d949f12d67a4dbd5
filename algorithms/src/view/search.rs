//! The algorithms about order that leave their input as it is.

use warpsafe::{Comparable, Result, prelude::*};

use crate::{
    kernels::{bisect::search, merge},
    prelude::*,
    seal::Private,
    view::{
        VecOf, front_of, output, reader,
        scan::Columns,
        sets::{self, DIFFERENCE, INTERSECTION, SYMMETRIC_DIFFERENCE, UNION},
        sort::argsort,
        top::leading,
        write_out,
    },
};

/// Searching, merging and set operations on any [`View`].
///
/// All but [`argsort`](Self::argsort) and the `_k` forms need views in the [order of a sort](Sort::sort); with others the
/// result is unspecified, but there is no fault. As in Thrust, a set may hold an element several times.
/// The new vector of a set operation keeps the room that its `_into` form asks for.
///
/// Every view has this trait, and nothing else can.
pub trait Search: View {
    /// The indices of the elements in ascending order, equal ones in their own order.
    #[doc = example!("assert_eq!(device.upload(&[30, 10, 20])?.argsort()?.to_vec()?, [1, 2, 0]);")]
    #[doc = errors!()]
    fn argsort(self) -> Result<DeviceVec<usize, Self::Backend>>
    where
        Self::Item: Comparable,
    {
        let mut out = self.device().scratch(self.checked_len()?)?;
        self.argsort_into(&mut out)?;
        Ok(out)
    }

    /// [`argsort`](Self::argsort) into an equally long view.
    #[doc = example!(
        "let mut order = device.zeros::<usize>(3)?;",
        "device.upload(&[30, 10, 20])?.argsort_into(order.rev_mut())?;",
        "assert_eq!(order.to_vec()?, [0, 2, 1]);"
    )]
    #[doc = errors!(out)]
    fn argsort_into(self, out: impl ViewMut<Item = usize, Backend = Self::Backend>) -> Result<()>
    where
        Self::Item: Comparable,
    {
        argsort(&self, out)
    }

    /// The `k` largest elements, or all if there are fewer, as [`Sort::sort_descending`] orders them.
    #[doc = example!("assert_eq!(device.upload(&[4, 9, 1, 9])?.top_k(3)?.to_vec()?, [9, 9, 4]);")]
    #[doc = errors!()]
    fn top_k(self, k: usize) -> Result<VecOf<Self>>
    where
        Self::Item: Comparable,
    {
        Ok(leading(&self, k, true, op!(|_| ()))?.0)
    }

    /// The `k` smallest elements, or all if there are fewer, as [`Sort::sort`] orders them.
    #[doc = example!("assert_eq!(device.upload(&[4, 9, 1, 9])?.bottom_k(3)?.to_vec()?, [1, 4, 9]);")]
    #[doc = errors!()]
    fn bottom_k(self, k: usize) -> Result<VecOf<Self>>
    where
        Self::Item: Comparable,
    {
        Ok(leading(&self, k, false, op!(|_| ()))?.0)
    }

    /// The indices of [`top_k`](Self::top_k), equal elements in their own order.
    #[doc = example!("assert_eq!(device.upload(&[4, 9, 1, 9])?.arg_top_k(3)?.to_vec()?, [1, 3, 0]);")]
    #[doc = errors!()]
    fn arg_top_k(self, k: usize) -> Result<DeviceVec<usize, Self::Backend>>
    where
        Self::Item: Comparable,
    {
        Ok(leading(&self, k, true, |index| index)?.1)
    }

    /// The indices of [`bottom_k`](Self::bottom_k), equal elements in their own order.
    #[doc = example!("assert_eq!(device.upload(&[4, 9, 1, 9])?.arg_bottom_k(3)?.to_vec()?, [2, 0, 1]);")]
    #[doc = errors!()]
    fn arg_bottom_k(self, k: usize) -> Result<DeviceVec<usize, Self::Backend>>
    where
        Self::Item: Comparable,
    {
        Ok(leading(&self, k, false, |index| index)?.1)
    }

    /// For each of `needles`, how many elements are less than it.
    #[doc = example!(
        "let sorted = device.upload(&[1, 2, 2, 5])?;",
        "assert_eq!(sorted.lower_bound(device.counting(1, 3))?.to_vec()?, [0, 1, 3]);"
    )]
    #[doc = errors!()]
    fn lower_bound(
        self,
        needles: impl View<Item = Self::Item, Backend = Self::Backend>,
    ) -> Result<DeviceVec<usize, Self::Backend>>
    where
        Self::Item: Comparable,
    {
        needles.map(bound(&self, false)?).to_device_vec()
    }

    /// [`lower_bound`](Self::lower_bound) into a view that is as long as `needles`.
    #[doc = example!(
        "let (sorted, mut out) = (device.upload(&[1, 2, 2, 5])?, device.zeros::<usize>(3)?);",
        "sorted.lower_bound_into(device.counting(1, 3), &mut out)?;",
        "assert_eq!(out.to_vec()?, [0, 1, 3]);"
    )]
    #[doc = errors!(out)]
    fn lower_bound_into(
        self,
        needles: impl View<Item = Self::Item, Backend = Self::Backend>,
        out: impl ViewMut<Item = usize, Backend = Self::Backend>,
    ) -> Result<()>
    where
        Self::Item: Comparable,
    {
        write_out(needles.map(bound(&self, false)?), out)
    }

    /// For each of `needles`, how many elements are not greater than it.
    #[doc = example!(
        "let sorted = device.upload(&[1, 2, 2, 5])?;",
        "assert_eq!(sorted.upper_bound(device.counting(1, 3))?.to_vec()?, [1, 3, 3]);"
    )]
    #[doc = errors!()]
    fn upper_bound(
        self,
        needles: impl View<Item = Self::Item, Backend = Self::Backend>,
    ) -> Result<DeviceVec<usize, Self::Backend>>
    where
        Self::Item: Comparable,
    {
        needles.map(bound(&self, true)?).to_device_vec()
    }

    /// [`upper_bound`](Self::upper_bound) into a view that is as long as `needles`.
    #[doc = example!(
        "let (sorted, mut out) = (device.upload(&[1, 2, 2, 5])?, device.zeros::<usize>(3)?);",
        "sorted.upper_bound_into(device.counting(1, 3), &mut out)?;",
        "assert_eq!(out.to_vec()?, [1, 3, 3]);"
    )]
    #[doc = errors!(out)]
    fn upper_bound_into(
        self,
        needles: impl View<Item = Self::Item, Backend = Self::Backend>,
        out: impl ViewMut<Item = usize, Backend = Self::Backend>,
    ) -> Result<()>
    where
        Self::Item: Comparable,
    {
        write_out(needles.map(bound(&self, true)?), out)
    }

    /// For each of `needles`, where its equals start and end: both of its bounds.
    #[doc = example!(
        "let sorted = device.upload(&[1, 2, 2, 5])?;",
        "assert_eq!(sorted.equal_range(device.counting(2, 2))?.to_vec()?, [(1, 3), (3, 3)]);"
    )]
    #[doc = errors!()]
    fn equal_range(
        self,
        needles: impl View<Item = Self::Item, Backend = Self::Backend>,
    ) -> Result<DeviceVec<(usize, usize), Self::Backend>>
    where
        Self::Item: Comparable,
    {
        needles.map(both_bounds(&self)?).to_device_vec()
    }

    /// [`equal_range`](Self::equal_range) into a view that is as long as `needles`.
    #[doc = example!(
        "let (mut starts, mut ends) = (device.zeros::<usize>(1)?, device.zeros::<usize>(1)?);",
        "device.upload(&[1, 2, 2])?.equal_range_into(device.constant(2, 1), starts.zip_mut(&mut ends))?;",
        "assert_eq!((starts.get(0)?, ends.get(0)?), (1, 3));"
    )]
    #[doc = errors!(out)]
    fn equal_range_into(
        self,
        needles: impl View<Item = Self::Item, Backend = Self::Backend>,
        out: impl ViewMut<Item = (usize, usize), Backend = Self::Backend>,
    ) -> Result<()>
    where
        Self::Item: Comparable,
    {
        write_out(needles.map(both_bounds(&self)?), out)
    }

    /// The elements of both views in order. Of equal ones, this view's come first.
    #[doc = example!("assert_eq!(device.upload(&[1, 4])?.merge(device.counting(2, 2))?.to_vec()?, [1, 2, 3, 4]);")]
    #[doc = errors!()]
    fn merge(
        self,
        other: impl View<Item = Self::Item, Backend = Self::Backend>,
    ) -> Result<DeviceVec<Self::Item, Self::Backend>>
    where
        Self::Item: Comparable,
    {
        self.merge_by(other, Val::precedes)
    }

    /// [`merge`](Self::merge) into a view that is as long as both together.
    #[doc = example!(
        "let mut out = device.zeros::<u32>(4)?;",
        "device.upload(&[1, 4])?.merge_into(device.counting(2, 2), &mut out)?;",
        "assert_eq!(out.to_vec()?, [1, 2, 3, 4]);"
    )]
    #[doc = errors!(out)]
    fn merge_into(
        self,
        other: impl View<Item = Self::Item, Backend = Self::Backend>,
        out: impl ViewMut<Item = Self::Item, Backend = Self::Backend>,
    ) -> Result<()>
    where
        Self::Item: Comparable,
    {
        self.merge_by_into(other, out, Val::precedes)
    }

    /// [`merge`](Self::merge) for views that are sorted by `less`.
    #[doc = example!(
        "let (a, b) = (device.upload(&[4, 1])?, device.upload(&[3])?);",
        "assert_eq!(a.merge_by(&b, op!(|a, b| a > b))?.to_vec()?, [4, 3, 1]);"
    )]
    #[doc = errors!()]
    fn merge_by(
        self,
        other: impl View<Item = Self::Item, Backend = Self::Backend>,
        less: impl Fn(Val<Self::Item>, Val<Self::Item>) -> Val<bool>,
    ) -> Result<DeviceVec<Self::Item, Self::Backend>> {
        let mut out = self.device().scratch(joint_len(&self, &other)?)?;
        self.merge_by_into(other, &mut out, less)?;
        Ok(out)
    }

    /// [`merge_by`](Self::merge_by) into a view that is as long as both together.
    #[doc = example!(
        "let (a, b, mut out) = (device.upload(&[4, 1])?, device.upload(&[3])?, device.zeros::<u32>(3)?);",
        "a.merge_by_into(&b, &mut out, op!(|a, b| a > b))?;",
        "assert_eq!(out.to_vec()?, [4, 3, 1]);"
    )]
    #[doc = errors!(out)]
    fn merge_by_into(
        self,
        other: impl View<Item = Self::Item, Backend = Self::Backend>,
        mut out: impl ViewMut<Item = Self::Item, Backend = Self::Backend>,
        less: impl Fn(Val<Self::Item>, Val<Self::Item>) -> Val<bool>,
    ) -> Result<()> {
        let sink = out.sink(Private);
        // SAFETY: the merge puts only indices below the joint length.
        let put = unsafe { output(&sink, "out", joint_len(&self, &other)?)? };
        merge::merge([input!(&self), input!(&other)], &less, &put)
    }

    /// This view's elements that have a partner in the other.
    #[doc = example!(
        "let (a, b) = (device.upload(&[1, 2, 2])?, device.upload(&[2, 3])?);",
        "assert_eq!(a.intersection(&b)?.to_vec()?, [2]);"
    )]
    #[doc = errors!()]
    fn intersection(
        self,
        other: impl View<Item = Self::Item, Backend = Self::Backend>,
    ) -> Result<DeviceVec<Self::Item, Self::Backend>>
    where
        Self::Item: Comparable,
    {
        front_of(self.device(), self.checked_len()?, |out| (&self).intersection_into(other, out))
    }

    /// [`intersection`](Self::intersection) into the front of a view that is as long as
    /// this one. Gives the number of elements.
    #[doc = example!(
        "let (a, b, mut out) = (device.upload(&[1, 2, 2])?, device.upload(&[2, 3])?, device.zeros::<u32>(3)?);",
        "assert_eq!(a.intersection_into(&b, &mut out)?, 1);",
        "assert_eq!(out.to_vec()?, [2, 0, 0]);"
    )]
    #[doc = errors!(out)]
    fn intersection_into(
        self,
        other: impl View<Item = Self::Item, Backend = Self::Backend>,
        out: impl ViewMut<Item = Self::Item, Backend = Self::Backend>,
    ) -> Result<usize>
    where
        Self::Item: Comparable,
    {
        sets::combine(&self, &other, INTERSECTION, out)
    }

    /// This view's elements that have no partner in the other.
    #[doc = example!(
        "let (a, b) = (device.upload(&[1, 2, 2])?, device.upload(&[2, 3])?);",
        "assert_eq!(a.difference(&b)?.to_vec()?, [1, 2]);"
    )]
    #[doc = errors!()]
    fn difference(
        self,
        other: impl View<Item = Self::Item, Backend = Self::Backend>,
    ) -> Result<DeviceVec<Self::Item, Self::Backend>>
    where
        Self::Item: Comparable,
    {
        front_of(self.device(), self.checked_len()?, |out| (&self).difference_into(other, out))
    }

    /// [`difference`](Self::difference) into the front of a view that is as long as
    /// this one. Gives the number of elements.
    #[doc = example!(
        "let (a, b, mut out) = (device.upload(&[1, 2, 2])?, device.upload(&[2, 3])?, device.zeros::<u32>(3)?);",
        "assert_eq!(a.difference_into(&b, &mut out)?, 2);",
        "assert_eq!(out.to_vec()?, [1, 2, 0]);"
    )]
    #[doc = errors!(out)]
    fn difference_into(
        self,
        other: impl View<Item = Self::Item, Backend = Self::Backend>,
        out: impl ViewMut<Item = Self::Item, Backend = Self::Backend>,
    ) -> Result<usize>
    where
        Self::Item: Comparable,
    {
        sets::combine(&self, &other, DIFFERENCE, out)
    }

    /// This view's elements, and those of the other that have no partner here.
    #[doc = example!(
        "let (a, b) = (device.upload(&[1, 2, 2])?, device.upload(&[2, 3])?);",
        "assert_eq!(a.union(&b)?.to_vec()?, [1, 2, 2, 3]);"
    )]
    #[doc = errors!()]
    fn union(
        self,
        other: impl View<Item = Self::Item, Backend = Self::Backend>,
    ) -> Result<DeviceVec<Self::Item, Self::Backend>>
    where
        Self::Item: Comparable,
    {
        front_of(self.device(), joint_len(&self, &other)?, |out| (&self).union_into(other, out))
    }

    /// [`union`](Self::union) into the front of a view that is as long as
    /// both together. Gives the number of elements.
    #[doc = example!(
        "let (a, b, mut out) = (device.upload(&[1, 2, 2])?, device.upload(&[2, 3])?, device.zeros::<u32>(5)?);",
        "assert_eq!(a.union_into(&b, &mut out)?, 4);",
        "assert_eq!(out.to_vec()?, [1, 2, 2, 3, 0]);"
    )]
    #[doc = errors!(out)]
    fn union_into(
        self,
        other: impl View<Item = Self::Item, Backend = Self::Backend>,
        out: impl ViewMut<Item = Self::Item, Backend = Self::Backend>,
    ) -> Result<usize>
    where
        Self::Item: Comparable,
    {
        sets::combine(&self, &other, UNION, out)
    }

    /// The elements of either view that have no partner in the other.
    #[doc = example!(
        "let (a, b) = (device.upload(&[1, 2, 2])?, device.upload(&[2, 3])?);",
        "assert_eq!(a.symmetric_difference(&b)?.to_vec()?, [1, 2, 3]);"
    )]
    #[doc = errors!()]
    fn symmetric_difference(
        self,
        other: impl View<Item = Self::Item, Backend = Self::Backend>,
    ) -> Result<DeviceVec<Self::Item, Self::Backend>>
    where
        Self::Item: Comparable,
    {
        front_of(self.device(), joint_len(&self, &other)?, |out| {
            (&self).symmetric_difference_into(other, out)
        })
    }

    /// [`symmetric_difference`](Self::symmetric_difference) into the front of a view that is as long as
    /// both together. Gives the number of elements.
    #[doc = example!(
        "let (a, b, mut out) = (device.upload(&[1, 2, 2])?, device.upload(&[2, 3])?, device.zeros::<u32>(5)?);",
        "assert_eq!(a.symmetric_difference_into(&b, &mut out)?, 3);",
        "assert_eq!(out.to_vec()?, [1, 2, 3, 0, 0]);"
    )]
    #[doc = errors!(out)]
    fn symmetric_difference_into(
        self,
        other: impl View<Item = Self::Item, Backend = Self::Backend>,
        out: impl ViewMut<Item = Self::Item, Backend = Self::Backend>,
    ) -> Result<usize>
    where
        Self::Item: Comparable,
    {
        sets::combine(&self, &other, SYMMETRIC_DIFFERENCE, out)
    }

    /// [`intersection`](Self::intersection) of keys, each of which takes its value along.
    #[doc = example!(
        "let (a, b) = (device.upload(&[1, 2, 2])?, device.upload(&[2, 3])?);",
        "let (keys, values) = a.intersection_by_key(device.counting(b'a', 3), &b)?;",
        "assert_eq!((keys.to_vec()?, values.to_vec()?), (vec![2], b\"b\".to_vec()));"
    )]
    #[doc = errors!(LengthMismatch: "unless each key has a value")]
    fn intersection_by_key<W: View<Backend = Self::Backend>>(
        self,
        values: W,
        other: impl View<Item = Self::Item, Backend = Self::Backend>,
    ) -> Result<Columns<Self::Item, W::Item, Self::Backend>>
    where
        Self::Item: Comparable,
    {
        sets::combine_by_key((&self, &values), (&other, None::<&W>), INTERSECTION)
    }

    /// [`difference`](Self::difference) of keys, each of which takes its value along.
    #[doc = example!(
        "let (a, b) = (device.upload(&[1, 2, 2])?, device.upload(&[2, 3])?);",
        "let (keys, values) = a.difference_by_key(device.counting(b'a', 3), &b)?;",
        "assert_eq!((keys.to_vec()?, values.to_vec()?), (vec![1, 2], b\"ac\".to_vec()));"
    )]
    #[doc = errors!(LengthMismatch: "unless each key has a value")]
    fn difference_by_key<W: View<Backend = Self::Backend>>(
        self,
        values: W,
        other: impl View<Item = Self::Item, Backend = Self::Backend>,
    ) -> Result<Columns<Self::Item, W::Item, Self::Backend>>
    where
        Self::Item: Comparable,
    {
        sets::combine_by_key((&self, &values), (&other, None::<&W>), DIFFERENCE)
    }

    /// [`union`](Self::union) of keys, each of which takes its value along.
    #[doc = example!(
        "let (a, b) = (device.upload(&[1, 2, 2])?, device.upload(&[2, 3])?);",
        "let (keys, values) = a.union_by_key(device.counting(b'a', 3), &b, device.counting(b'x', 2))?;",
        "assert_eq!((keys.to_vec()?, values.to_vec()?), (vec![1, 2, 2, 3], b\"abcy\".to_vec()));"
    )]
    #[doc = errors!(LengthMismatch: "unless each key has a value")]
    fn union_by_key<W: View<Backend = Self::Backend>>(
        self,
        values: W,
        other: impl View<Item = Self::Item, Backend = Self::Backend>,
        other_values: impl View<Item = W::Item, Backend = Self::Backend>,
    ) -> Result<Columns<Self::Item, W::Item, Self::Backend>>
    where
        Self::Item: Comparable,
    {
        sets::combine_by_key((&self, &values), (&other, Some(&other_values)), UNION)
    }

    /// [`symmetric_difference`](Self::symmetric_difference) of keys, each of which takes its value along.
    #[doc = example!(
        "let (a, b) = (device.upload(&[1, 2, 2])?, device.upload(&[2, 3])?);",
        "let (keys, values) = a.symmetric_difference_by_key(device.counting(b'a', 3), &b, device.counting(b'x', 2))?;",
        "assert_eq!((keys.to_vec()?, values.to_vec()?), (vec![1, 2, 3], b\"acy\".to_vec()));"
    )]
    #[doc = errors!(LengthMismatch: "unless each key has a value")]
    fn symmetric_difference_by_key<W: View<Backend = Self::Backend>>(
        self,
        values: W,
        other: impl View<Item = Self::Item, Backend = Self::Backend>,
        other_values: impl View<Item = W::Item, Backend = Self::Backend>,
    ) -> Result<Columns<Self::Item, W::Item, Self::Backend>>
    where
        Self::Item: Comparable,
    {
        sets::combine_by_key((&self, &values), (&other, Some(&other_values)), SYMMETRIC_DIFFERENCE)
    }
}

impl<V: View> Search for V {}

/// A sum that saturates is too large to allocate.
pub(super) fn joint_len(first: &impl View, second: &impl View) -> Result<usize> {
    Ok(first.checked_len()?.saturating_add(second.checked_len()?))
}

/// A closure that searches a sorted view for the place before its argument's equals, or `after`.
fn bound<V: View<Item: Comparable>>(
    view: &V,
    after: bool,
) -> Result<impl Fn(Val<V::Item>) -> Val<usize>> {
    // SAFETY: a search stays in its range.
    let item = unsafe { reader(view) };
    let (len, less) = (view.checked_len()?, Val::<V::Item>::precedes);
    let is_before = move |it, needle| if after { !less(needle, it) } else { less(it, needle) };
    Ok(move |needle| search(len, &|i| is_before(item(i), needle)))
}

fn both_bounds<V: View<Item: Comparable>>(
    view: &V,
) -> Result<impl Fn(Val<V::Item>) -> Val<(usize, usize)>> {
    let (lower, upper) = (bound(view, false)?, bound(view, true)?);
    Ok(op!(move |needle: V::Item| ((lower)(needle), (upper)(needle))))
}
