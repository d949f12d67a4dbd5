//! Reductions and scans whose grouping depends on nothing but the length.

use warpsafe::{Result, prelude::*};

use crate::{
    prelude::*,
    reduce::empty_sum,
    view::{VecOf, checked_reader},
};

/// The children of each node of the tree. Results depend on it, so it must never change.
const GROUP: usize = 16;

/// A view whose reductions and scans give the same bits on every run and every backend, from
/// [`View::reproducible`].
///
/// Each 16 neighbours are combined from left to right, and so in turn are those totals. A scan goes
/// through each group from left to right, starting from the scan of the totals before it. That
/// takes more passes than the ordinary algorithms do.
#[derive(Clone, Copy, Debug)]
#[must_use = "a view does nothing until an algorithm reads it"]
pub struct Reproducible<V>(pub(crate) V);

impl<V: View> Reproducible<V> {
    /// Like [`Reduce::reduce`]. `init` joins the total of the elements last.
    #[doc = example!("assert_eq!(device.counting(1.0, 4).reproducible().reduce(0.5, Product)?, 12.0);")]
    pub fn reduce(
        &self,
        init: V::Item,
        op: impl Fn(Val<V::Item>, Val<V::Item>) -> Val<V::Item>,
    ) -> Result<V::Item> {
        let mut totals = group_totals(&self.0, &op)?;
        while totals.len() > 1 {
            totals = group_totals(&totals.slice(..), &op)?;
        }
        totals.reduce(init, op)
    }

    /// Like [`Reduce::sum`].
    #[doc = example!("assert_eq!(device.counting(1.0, 4).reproducible().sum()?, 10.0);")]
    pub fn sum(&self) -> Result<V::Item>
    where
        V::Item: Number,
    {
        self.reduce(empty_sum(), Sum)
    }

    /// Like [`Scan::inclusive_scan`].
    #[doc = example!("assert_eq!(device.counting(1.0, 3).reproducible().inclusive_scan(Sum)?.to_vec()?, [1.0, 3.0, 6.0]);")]
    pub fn inclusive_scan(
        &self,
        op: impl Fn(Val<V::Item>, Val<V::Item>) -> Val<V::Item>,
    ) -> Result<VecOf<V>> {
        scan(&self.0, &op)
    }

    /// Like [`Scan::exclusive_scan`]: the inclusive scan of `init` and all elements but the last.
    #[doc = example!("assert_eq!(device.counting(1.0, 3).reproducible().exclusive_scan(0.0, Sum)?.to_vec()?, [0.0, 1.0, 3.0]);")]
    pub fn exclusive_scan(
        &self,
        init: V::Item,
        op: impl Fn(Val<V::Item>, Val<V::Item>) -> Val<V::Item>,
    ) -> Result<VecOf<V>> {
        let item = checked_reader(&self.0)?;
        scan(
            &self.0.device().generate(
                self.0.checked_len()?,
                op!(|i| if i == 0 { init } else { (item)(i - 1) }),
            ),
            &op,
        )
    }
}

fn group_totals<V: View>(
    view: &V,
    op: &impl Fn(Val<V::Item>, Val<V::Item>) -> Val<V::Item>,
) -> Result<VecOf<V>> {
    let (item, len) = (checked_reader(view)?, view.checked_len()?);
    let total = op!(|group: usize| {
        let mut total = (item)(group * GROUP);
        for i in group * GROUP + 1..len.min((group + 1) * GROUP) {
            total = (op)(total, (item)(i));
        }
        total
    });
    view.device().generate(len.div_ceil(GROUP), total).to_device_vec()
}

fn scan<V: View>(
    view: &V,
    op: &impl Fn(Val<V::Item>, Val<V::Item>) -> Val<V::Item>,
) -> Result<VecOf<V>> {
    let (item, len) = (checked_reader(view)?, view.checked_len()?);
    let before = match len > GROUP {
        true => scan_vector(&group_totals(view, op)?, op)?,
        false => view.device().scratch(0)?,
    };
    let mut out = view.device().scratch(len)?;
    let sink = out.slice_mut(..);
    // SAFETY: the index is checked, and the vector is this call's own.
    let store = |i: Val<usize>, value| unsafe { sink.traced_store(i.checked_index(len), value) };
    view.device().counting(0, len.div_ceil(GROUP)).for_each(op!(|group: usize| {
        let first = (item)(group * GROUP);
        let mut total = if group == 0 { first } else { (op)(before[group - 1], first) };
        (store)(group * GROUP, total);
        for i in group * GROUP + 1..len.min((group + 1) * GROUP) {
            total = (op)(total, (item)(i));
            (store)(i, total);
        }
    }))?;
    Ok(out)
}

/// Ends the recursion of types: every level above the first is a vector.
fn scan_vector<T: Element, B: Backend>(
    totals: &DeviceVec<T, B>,
    op: &impl Fn(Val<T>, Val<T>) -> Val<T>,
) -> Result<DeviceVec<T, B>> {
    scan(&totals, op)
}
