//! The algorithms that keep some elements, in their order.

use warpsafe::{Comparable, Result, prelude::*};

use crate::{
    check::same_len,
    kernels::{
        input::Relation,
        select::{Selection, select, select_in_place},
    },
    prelude::*,
    seal::Private,
    view::{Sink, VecOf, front_of, output},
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
        front_of(self.device(), self.checked_len()?, |out| (&self).unique_into(out))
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
        mut out: impl ViewMut<Item = Self::Item, Backend = Self::Backend>,
    ) -> Result<usize>
    where
        Self::Item: Comparable,
    {
        select_to(self.map(op!(|item| (true, item))), &out.sink(Private), Some(&Val::ties_with))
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
        Ok(select(
            input!(&flagged),
            Selection { reject: Some(&reject), ..Selection::keeping(&keep) },
        )?[0])
    }

    /// The elements that `first` accepts, those of the others that `second` accepts, and the rest.
    #[doc = example!(
        "let [low, high, middle] = device.upload(&[9, 1, 5, 8])?.partition3(op!(|x| x < 3), op!(|x| x > 6))?;",
        "assert_eq!([low.to_vec()?, high.to_vec()?, middle.to_vec()?], [vec![1], vec![9, 8], vec![5]]);"
    )]
    #[doc = errors!()]
    fn partition3(
        self,
        first: impl Fn(Val<Self::Item>) -> Val<bool>,
        second: impl Fn(Val<Self::Item>) -> Val<bool>,
    ) -> Result<[VecOf<Self>; 3]> {
        let (len, device) = (self.checked_len()?, self.device());
        let (mut firsts, mut seconds, mut rest) =
            (device.scratch(len)?, device.scratch(len)?, device.scratch(len)?);
        let counts = self.partition3_into(&mut firsts, &mut seconds, &mut rest, first, second)?;
        firsts.truncate(counts[0]);
        seconds.truncate(counts[1]);
        rest.truncate(len - counts[0] - counts[1]);
        Ok([firsts, seconds, rest])
    }

    /// [`partition3`](Self::partition3) into the fronts of three views, each as long as this one. Gives
    /// the numbers in the first two.
    #[doc = example!(
        "let [mut a, mut b, mut c] = [device.zeros::<u32>(3)?, device.zeros(3)?, device.zeros(3)?];",
        "let counts = device.counting(1, 3).partition3_into(&mut a, &mut b, &mut c, op!(|x| x == 2), op!(|x| x > 1))?;",
        "assert_eq!((counts, a.get(0)?, b.get(0)?, c.get(0)?), ([1, 1], 2, 3, 1));"
    )]
    #[doc = errors!(out)]
    fn partition3_into(
        self,
        mut firsts: impl ViewMut<Item = Self::Item, Backend = Self::Backend>,
        mut seconds: impl ViewMut<Item = Self::Item, Backend = Self::Backend>,
        mut rest: impl ViewMut<Item = Self::Item, Backend = Self::Backend>,
        first: impl Fn(Val<Self::Item>) -> Val<bool>,
        second: impl Fn(Val<Self::Item>) -> Val<bool>,
    ) -> Result<[usize; 2]> {
        let (firsts, seconds, rest) =
            (firsts.sink(Private), seconds.sink(Private), rest.sink(Private));
        let len = self.checked_len()?;
        // SAFETY: a rank is below the view's length.
        let (keep, put, reject) = unsafe {
            (
                output(&firsts, "firsts", len)?,
                output(&seconds, "seconds", len)?,
                output(&rest, "rest", len)?,
            )
        };
        let flagged = self.map(op!(|item| ((first)(item), item)));
        select(
            input!(&flagged),
            Selection {
                second: Some((&second, &put)),
                reject: Some(&reject),
                ..Selection::keeping(&keep)
            },
        )
    }
}

impl<V: View> Select for V {}

fn flagged_into<T: Element, V: View<Item = (bool, T)>>(
    view: V,
    mut out: impl ViewMut<Item = T, Backend = V::Backend>,
) -> Result<usize> {
    select_to(view, &out.sink(Private), None)
}

/// Writes the elements whose flag is true, but for those that are the `same` as the one before, to the
/// front of an equally long sink, which is the caller's own.
pub(super) fn select_to<S: Sink>(
    view: impl View<Item = (bool, S::Item), Backend = S::Backend>,
    sink: &S,
    same: Option<Relation<'_, S::Item>>,
) -> Result<usize> {
    // SAFETY: a rank is below the view's length.
    let keep = unsafe { output(sink, "out", view.checked_len()?)? };
    Ok(select(input!(&view), Selection { same, ..Selection::keeping(&keep) })?[0])
}

/// The same where the view reads that sink.
pub(super) fn select_within<S: Sink>(
    view: impl View<Item = (bool, S::Item), Backend = S::Backend>,
    sink: &S,
    same: Option<Relation<'_, S::Item>>,
) -> Result<usize> {
    // SAFETY: a rank is below the view's length.
    let keep = unsafe { output(sink, "out", view.checked_len()?)? };
    select_in_place(input!(&view), same, &keep)
}
