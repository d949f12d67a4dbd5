//! The algorithms that keep some elements, in their order.

use warpsafe::{Comparable, Result, prelude::*};

use crate::{
    check::same_len,
    kernels::select::select,
    prelude::*,
    seal::Private,
    view::{VecOf, front_of, output, scan::run_starts},
};

/// Stable selections from any [`View`], each in one pass. They wait for the device to learn the
/// length, and a new vector keeps room for the whole view.
///
/// Every view has this trait, and nothing else can.
pub trait Select: View {
    /// A new vector of the elements that `keep` accepts.
    #[doc = example!("assert_eq!(device.upload(&[3, 1, 4])?.filter(op!(|x| x > 2))?.to_vec()?, [3, 4]);")]
    #[doc = errors!()]
    fn filter(
        self,
        keep: impl Fn(Val<Self::Item>) -> Val<bool>,
    ) -> Result<DeviceVec<Self::Item, Self::Backend>> {
        front_of(self.device(), self.checked_len()?, |out| (&self).filter_into(out, keep))
    }

    /// [`filter`](Self::filter) into the front of an equally long view. Gives the number kept.
    #[doc = example!(
        "let mut out = device.zeros::<u32>(3)?;",
        "assert_eq!(device.upload(&[3, 1, 4])?.filter_into(&mut out, op!(|x| x > 2))?, 2);",
        "assert_eq!(out.to_vec()?, [3, 4, 0]);"
    )]
    #[doc = errors!(out)]
    fn filter_into(
        self,
        out: impl ViewMut<Item = Self::Item, Backend = Self::Backend>,
        keep: impl Fn(Val<Self::Item>) -> Val<bool>,
    ) -> Result<usize> {
        flagged_into(self.map(op!(|item| ((keep)(item), item))), out)
    }

    /// A new vector without the elements that `unwanted` accepts.
    #[doc = example!("assert_eq!(device.upload(&[3, 1, 4])?.remove_if(op!(|x| x > 2))?.to_vec()?, [1]);")]
    #[doc = errors!()]
    fn remove_if(
        self,
        unwanted: impl Fn(Val<Self::Item>) -> Val<bool>,
    ) -> Result<DeviceVec<Self::Item, Self::Backend>> {
        self.filter(|item| !unwanted(item))
    }

    /// [`remove_if`](Self::remove_if) into the front of an equally long view. Gives the number kept.
    #[doc = example!(
        "let mut out = device.zeros::<u32>(3)?;",
        "assert_eq!(device.upload(&[3, 1, 4])?.remove_if_into(&mut out, op!(|x| x > 2))?, 1);",
        "assert_eq!(out.to_vec()?, [1, 0, 0]);"
    )]
    #[doc = errors!(out)]
    fn remove_if_into(
        self,
        out: impl ViewMut<Item = Self::Item, Backend = Self::Backend>,
        unwanted: impl Fn(Val<Self::Item>) -> Val<bool>,
    ) -> Result<usize> {
        self.filter_into(out, |item| !unwanted(item))
    }

    /// A new vector of the elements whose flag is true.
    #[doc = example!(
        "let flags = device.upload(&[true, false, true])?;",
        "assert_eq!(device.counting(1, 3).select(&flags)?.to_vec()?, [1, 3]);"
    )]
    #[doc = errors!(LengthMismatch: "if `flags` has another length")]
    fn select(
        self,
        flags: impl View<Item = bool, Backend = Self::Backend>,
    ) -> Result<DeviceVec<Self::Item, Self::Backend>> {
        front_of(self.device(), self.checked_len()?, |out| (&self).select_into(flags, out))
    }

    /// [`select`](Self::select) into the front of an equally long view. Gives the number kept.
    #[doc = example!(
        "let (flags, mut out) = (device.upload(&[true, false, true])?, device.zeros::<u32>(3)?);",
        "assert_eq!(device.counting(1, 3).select_into(&flags, &mut out)?, 2);",
        "assert_eq!(out.to_vec()?, [1, 3, 0]);"
    )]
    #[doc = errors!(LengthMismatch: "if `flags` or `out` has another length")]
    fn select_into(
        self,
        flags: impl View<Item = bool, Backend = Self::Backend>,
        out: impl ViewMut<Item = Self::Item, Backend = Self::Backend>,
    ) -> Result<usize> {
        same_len(self.checked_len()?, "flags", flags.checked_len()?)?;
        flagged_into(flags.zip(self), out)
    }

    /// A new vector of the first of each run of equal elements. All NaNs count as equal.
    #[doc = example!("assert_eq!(device.upload(&[1, 1, 2, 1])?.unique()?.to_vec()?, [1, 2, 1]);")]
    #[doc = errors!()]
    fn unique(self) -> Result<DeviceVec<Self::Item, Self::Backend>>
    where
        Self::Item: Comparable,
    {
        (&self).select(run_starts(&self)?)
    }

    /// [`unique`](Self::unique) into the front of an equally long view. Gives the number kept.
    #[doc = example!(
        "let mut out = device.zeros::<u32>(4)?;",
        "assert_eq!(device.upload(&[1, 1, 2, 1])?.unique_into(&mut out)?, 3);",
        "assert_eq!(out.to_vec()?, [1, 2, 1, 0]);"
    )]
    #[doc = errors!(out)]
    fn unique_into(
        self,
        out: impl ViewMut<Item = Self::Item, Backend = Self::Backend>,
    ) -> Result<usize>
    where
        Self::Item: Comparable,
    {
        (&self).select_into(run_starts(&self)?, out)
    }

    /// The elements that `test` accepts, and the others.
    #[doc = example!(
        "let (even, odd) = device.counting(0, 5).partition(op!(|x| x % 2 == 0))?;",
        "assert_eq!((even.to_vec()?, odd.to_vec()?), (vec![0, 2, 4], vec![1, 3]));"
    )]
    #[doc = errors!()]
    fn partition(
        self,
        test: impl Fn(Val<Self::Item>) -> Val<bool>,
    ) -> Result<(VecOf<Self>, VecOf<Self>)> {
        let len = self.checked_len()?;
        let (mut accepted, mut others) = (self.device().scratch(len)?, self.device().scratch(len)?);
        let count = self.partition_into(&mut accepted, &mut others, test)?;
        accepted.truncate(count);
        others.truncate(len - count);
        Ok((accepted, others))
    }

    /// [`partition`](Self::partition) into the fronts of two views, each as long as this one. Gives
    /// the number accepted.
    #[doc = example!(
        "let (mut even, mut odd) = (device.zeros::<u32>(3)?, device.zeros::<u32>(3)?);",
        "assert_eq!(device.counting(1, 3).partition_into(&mut even, &mut odd, op!(|x| x % 2 == 0))?, 1);",
        "assert_eq!((even.to_vec()?, odd.to_vec()?), (vec![2, 0, 0], vec![1, 3, 0]));"
    )]
    #[doc = errors!(out)]
    fn partition_into(
        self,
        mut accepted: impl ViewMut<Item = Self::Item, Backend = Self::Backend>,
        mut others: impl ViewMut<Item = Self::Item, Backend = Self::Backend>,
        test: impl Fn(Val<Self::Item>) -> Val<bool>,
    ) -> Result<usize> {
        let (len, accepted, others) =
            (self.checked_len()?, accepted.sink(Private), others.sink(Private));
        // SAFETY: a rank is below the view's length.
        let (keep, reject) =
            unsafe { (output(&accepted, "accepted", len)?, output(&others, "others", len)?) };
        let flagged = self.map(op!(|item| ((test)(item), item)));
        select(input!(&flagged), &keep, Some(&reject))
    }
}

impl<V: View> Select for V {}

fn flagged_into<T: Element, V: View<Item = (bool, T)>>(
    view: V,
    mut out: impl ViewMut<Item = T, Backend = V::Backend>,
) -> Result<usize> {
    let sink = out.sink(Private);
    // SAFETY: a rank is below the view's length.
    let keep = unsafe { output(&sink, "out", view.checked_len()?)? };
    select(input!(&view), &keep, None)
}
