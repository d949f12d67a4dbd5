//! The algorithms about order that leave their input as it is.

use warpsafe::{Comparable, Result, prelude::*};

use crate::{
    kernels::merge::merge_pairs,
    prelude::*,
    view::{VecOf, checked_reader},
};

/// Searching, merging and set operations on any [`View`].
///
/// All but [`argsort`](Self::argsort) need views that are sorted by `<`; with others the result is
/// unspecified, but there is no fault. As in Thrust, a set may hold an element several times.
pub trait Search: View {
    /// The indices of the elements in ascending order, equal ones in their own order.
    #[doc = example!("assert_eq!(device.upload(&[30, 10, 20])?.argsort()?.to_vec()?, [1, 2, 0]);")]
    fn argsort(self) -> Result<DeviceVec<usize, Self::Backend>>
    where
        Self::Item: SortKey,
    {
        let mut order = self.device().counting(0, self.checked_len()?).to_device_vec()?;
        self.to_device_vec()?.sort_by_key(&mut order)?;
        Ok(order)
    }

    /// For each of `needles`, how many elements are less than it.
    #[doc = example!(
        "let sorted = device.upload(&[1, 2, 2, 5])?;",
        "assert_eq!(sorted.lower_bound(device.counting(1, 3))?.to_vec()?, [0, 1, 3]);"
    )]
    fn lower_bound(
        self,
        needles: impl View<Item = Self::Item, Backend = Self::Backend>,
    ) -> Result<DeviceVec<usize, Self::Backend>>
    where
        Self::Item: Comparable,
    {
        needles.map(bound(&self, false)?).to_device_vec()
    }

    /// For each of `needles`, how many elements are not greater than it.
    #[doc = example!(
        "let sorted = device.upload(&[1, 2, 2, 5])?;",
        "assert_eq!(sorted.upper_bound(device.counting(1, 3))?.to_vec()?, [1, 3, 3]);"
    )]
    fn upper_bound(
        self,
        needles: impl View<Item = Self::Item, Backend = Self::Backend>,
    ) -> Result<DeviceVec<usize, Self::Backend>>
    where
        Self::Item: Comparable,
    {
        needles.map(bound(&self, true)?).to_device_vec()
    }

    /// The elements of both views in order. Of equal ones, this view's come first.
    #[doc = example!("assert_eq!(device.upload(&[1, 4])?.merge(device.counting(2, 2))?.to_vec()?, [1, 2, 3, 4]);")]
    fn merge(
        self,
        other: impl View<Item = Self::Item, Backend = Self::Backend>,
    ) -> Result<DeviceVec<Self::Item, Self::Backend>>
    where
        Self::Item: Comparable,
    {
        self.merge_by(other, op!(|a, b| a < b))
    }

    /// [`merge`](Self::merge) for views that are sorted by `less`.
    #[doc = example!(
        "let (a, b) = (device.upload(&[4, 1])?, device.upload(&[3])?);",
        "assert_eq!(a.merge_by(&b, op!(|a, b| a > b))?.to_vec()?, [4, 3, 1]);"
    )]
    fn merge_by(
        self,
        other: impl View<Item = Self::Item, Backend = Self::Backend>,
        less: impl Fn(Val<Self::Item>, Val<Self::Item>) -> Val<bool>,
    ) -> Result<DeviceVec<Self::Item, Self::Backend>> {
        let first = self.checked_len()?;
        let both = first.saturating_add(other.checked_len()?);
        let (mut runs, mut merged) = (self.device().scratch(both)?, self.device().scratch(both)?);
        runs.slice_mut(..first).assign(self)?;
        runs.slice_mut(first..).assign(other)?;
        merge_pairs(&runs, &mut merged, [first, both], &less)?;
        Ok(merged)
    }

    /// This view's elements that have a partner in the other.
    #[doc = example!(
        "let (a, b) = (device.upload(&[1, 2, 2])?, device.upload(&[2, 3])?);",
        "assert_eq!(a.intersection(&b)?.to_vec()?, [2]);"
    )]
    fn intersection(
        self,
        other: impl View<Item = Self::Item, Backend = Self::Backend>,
    ) -> Result<DeviceVec<Self::Item, Self::Backend>>
    where
        Self::Item: Comparable,
    {
        by_partner(&self, &other, true)
    }

    /// This view's elements that have no partner in the other.
    #[doc = example!(
        "let (a, b) = (device.upload(&[1, 2, 2])?, device.upload(&[2, 3])?);",
        "assert_eq!(a.difference(&b)?.to_vec()?, [1, 2]);"
    )]
    fn difference(
        self,
        other: impl View<Item = Self::Item, Backend = Self::Backend>,
    ) -> Result<DeviceVec<Self::Item, Self::Backend>>
    where
        Self::Item: Comparable,
    {
        by_partner(&self, &other, false)
    }

    /// This view's elements, and those of the other that have no partner here.
    #[doc = example!(
        "let (a, b) = (device.upload(&[1, 2, 2])?, device.upload(&[2, 3])?);",
        "assert_eq!(a.union(&b)?.to_vec()?, [1, 2, 2, 3]);"
    )]
    fn union(
        self,
        other: impl View<Item = Self::Item, Backend = Self::Backend>,
    ) -> Result<DeviceVec<Self::Item, Self::Backend>>
    where
        Self::Item: Comparable,
    {
        (&self).merge(&by_partner(&other, &self, false)?)
    }

    /// The elements of either view that have no partner in the other.
    #[doc = example!(
        "let (a, b) = (device.upload(&[1, 2, 2])?, device.upload(&[2, 3])?);",
        "assert_eq!(a.symmetric_difference(&b)?.to_vec()?, [1, 2, 3]);"
    )]
    fn symmetric_difference(
        self,
        other: impl View<Item = Self::Item, Backend = Self::Backend>,
    ) -> Result<DeviceVec<Self::Item, Self::Backend>>
    where
        Self::Item: Comparable,
    {
        by_partner(&self, &other, false)?.merge(&by_partner(&other, &self, false)?)
    }
}

impl<V: View> Search for V {}

/// The first index in `start..end` that is not `before` the point, or `end`.
#[device_fn]
pub(crate) fn partition_point(
    mut start: usize,
    mut end: usize,
    before: impl Fn(usize) -> bool,
) -> usize {
    while start < end {
        let middle = start + (end - start) / 2;
        if before(middle) {
            start = middle + 1;
        } else {
            end = middle;
        }
    }
    start
}

/// A closure that searches a sorted view for the place before its argument's equals, or `after`.
fn bound<V: View<Item: Comparable>>(
    view: &V,
    after: bool,
) -> Result<impl Fn(Val<V::Item>) -> Val<usize>> {
    let (item, len) = (checked_reader(view)?, view.checked_len()?);
    Ok(op!(move |needle: V::Item| {
        partition_point(0, len, |i| match (item)(i) {
            item if after => item <= needle,
            item => item < needle,
        })
    }))
}

/// The elements of `view` that have a partner in `other`, or those that have none. The n-th of
/// equal elements has one if `other` has n of them.
fn by_partner<V: View<Item: Comparable>>(
    view: &V,
    other: &impl View<Item = V::Item, Backend = V::Backend>,
    wanted: bool,
) -> Result<VecOf<V>> {
    let (own, lower, upper) = (bound(view, false)?, bound(other, false)?, bound(other, true)?);
    let flag = op!(|(i, item): (usize, V::Item)| {
        (i.saturating_sub((own)(item)) < (upper)(item).saturating_sub((lower)(item))) == wanted
    });
    // The searches get a pass of their own, where a thread has few elements and many run at once.
    view.select(&view.enumerate().map(flag).to_device_vec()?)
}
