//! The algorithms that keep some elements, in their order.

use warpsafe::{Comparable, Result, prelude::*};

use crate::{
    kernels::select::select,
    prelude::*,
    scan::run_starts,
    view::{same_len, writer},
};

/// Stable selections from any [`View`], each in one pass. They wait for the device to learn the
/// length, and a new vector keeps room for the whole view.
pub trait Select: View {
    /// A new vector of the elements that `keep` accepts.
    #[doc = example!("assert_eq!(device.upload(&[3, 1, 4])?.filter(op!(|x| x > 2))?.to_vec()?, [3, 4]);")]
    fn filter(
        self,
        keep: impl Fn(Val<Self::Item>) -> Val<bool>,
    ) -> Result<DeviceVec<Self::Item, Self::Backend>> {
        flagged(self.map(op!(|item| ((keep)(item), item))))
    }

    /// [`filter`](Self::filter) into the front of an equally long view. Gives the number kept.
    #[doc = example!(
        "let mut out = device.zeros::<u32>(3)?;",
        "assert_eq!(device.upload(&[3, 1, 4])?.filter_into(&mut out, op!(|x| x > 2))?, 2);",
        "assert_eq!(out.to_vec()?, [3, 4, 0]);"
    )]
    fn filter_into(
        self,
        out: impl ViewMut<Item = Self::Item, Backend = Self::Backend>,
        keep: impl Fn(Val<Self::Item>) -> Val<bool>,
    ) -> Result<usize> {
        flagged_into(self.map(op!(|item| ((keep)(item), item))), out)
    }

    /// A new vector without the elements that `unwanted` accepts.
    #[doc = example!("assert_eq!(device.upload(&[3, 1, 4])?.remove_if(op!(|x| x > 2))?.to_vec()?, [1]);")]
    fn remove_if(
        self,
        unwanted: impl Fn(Val<Self::Item>) -> Val<bool>,
    ) -> Result<DeviceVec<Self::Item, Self::Backend>> {
        self.filter(|item| !unwanted(item))
    }

    /// A new vector of the elements whose flag is true.
    #[doc = example!(
        "let flags = device.upload(&[true, false, true])?;",
        "assert_eq!(device.counting(1, 3).select(&flags)?.to_vec()?, [1, 3]);"
    )]
    fn select(
        self,
        flags: impl View<Item = bool, Backend = Self::Backend>,
    ) -> Result<DeviceVec<Self::Item, Self::Backend>> {
        same_len(self.checked_len()?, "flags", flags.checked_len()?)?;
        flagged(flags.zip(self))
    }

    /// A new vector of the first of each run of equal elements, as after `Vec::dedup`.
    #[doc = example!("assert_eq!(device.upload(&[1, 1, 2, 1])?.unique()?.to_vec()?, [1, 2, 1]);")]
    fn unique(self) -> Result<DeviceVec<Self::Item, Self::Backend>>
    where
        Self::Item: Comparable,
    {
        (&self).select(run_starts(&self)?)
    }

    /// The elements that `test` accepts, and the others.
    #[doc = example!(
        "let [even, odd] = device.counting(0, 5).partition(op!(|x| x % 2 == 0))?;",
        "assert_eq!((even.to_vec()?, odd.to_vec()?), (vec![0, 2, 4], vec![1, 3]));"
    )]
    fn partition(
        self,
        test: impl Fn(Val<Self::Item>) -> Val<bool>,
    ) -> Result<[DeviceVec<Self::Item, Self::Backend>; 2]> {
        let len = self.checked_len()?;
        let (mut accepted, mut others) = (self.device().scratch(len)?, self.device().scratch(len)?);
        let count = {
            let (accepted, others) = (accepted.slice_mut(..), others.slice_mut(..));
            // SAFETY: a rank is below the view's length, and the vectors are this call's own.
            let (keep, reject) =
                unsafe { (writer(&accepted, "input", &self)?, writer(&others, "input", &self)?) };
            select(&self.map(op!(|item| ((test)(item), item))), keep, Some(reject))?
        };
        accepted.truncate(count);
        others.truncate(len - count);
        Ok([accepted, others])
    }
}

impl<V: View> Select for V {}

fn flagged<T: Element, V: View<Item = (bool, T)>>(view: V) -> Result<DeviceVec<T, V::Backend>> {
    let mut kept = view.device().scratch(view.checked_len()?)?;
    let count = flagged_into(view, &mut kept)?;
    kept.truncate(count);
    Ok(kept)
}

fn flagged_into<T: Element, V: View<Item = (bool, T)>>(
    view: V,
    mut out: impl ViewMut<Item = T, Backend = V::Backend>,
) -> Result<usize> {
    let sink = out.sink();
    // SAFETY: a rank is below the view's length.
    select(
        &view,
        unsafe { writer(&sink, "input", &view)? },
        None::<fn(Val<usize>, Val<T>) -> Val<()>>,
    )
}
