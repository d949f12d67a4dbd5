//! Reductions and scans whose grouping depends on nothing but the length.

use warpsafe::{DeviceSliceMut, Result, Summable, prelude::*};

use crate::{
    kernels::{
        fixed_tree,
        reduce::{Operands, reduce_to},
        weight::is_exact,
    },
    prelude::*,
    seal::Private,
    view::{VecOf, output, reader, reduce::empty_sum},
};

/// A view whose reductions and scans give the same bits on every run and every backend, from
/// [`View::reproducible`].
///
/// Each 16 neighbours are combined from left to right, and so in turn are those totals. A result of a
/// scan is that within its group, with what comes before it on each level put in front in turn.
#[derive(Clone, Copy, Debug)]
#[must_use = "a view does nothing until an algorithm reads it"]
pub struct Reproducible<V>(pub(crate) V);

impl<V: View> Reproducible<V> {
    /// Like [`Reduce::reduce`]. `init` joins the total of the elements last.
    #[doc = example!("assert_eq!(device.counting(1.0, 4).reproducible().reduce(0.5, Product)?, 12.0);")]
    #[doc = errors!()]
    pub fn reduce(
        &self,
        init: V::Item,
        op: impl Fn(Val<V::Item>, Val<V::Item>) -> Val<V::Item>,
    ) -> Result<V::Item> {
        let mut total = self.0.device().mailbox(1)?;
        self.reduce_to(init, op, total.slice_mut(..))?;
        total.get(0)
    }

    /// Writes the one element of `total`.
    pub(super) fn reduce_to(
        &self,
        init: V::Item,
        op: impl Fn(Val<V::Item>, Val<V::Item>) -> Val<V::Item>,
        mut total: DeviceSliceMut<'_, V::Item, V::Backend>,
    ) -> Result<()> {
        if self.0.checked_len()? == 0 {
            return total.fill(init);
        } else if is_exact(self.0.device(), &op)? {
            return reduce_to(input!(&self.0), init, &op, Operands::Commute, total);
        }
        // SAFETY: it puts only index 0, and the slice is borrowed exclusively.
        let store = unsafe { output(&total, "out", 1)? };
        fixed_tree::scan(
            input!(&self.0),
            &op,
            &op!(|_, all| (store)(0usize, (op)(init, all))),
            true,
        )
    }

    /// The total of a node of the tree, with no `init`, into one element. An empty view writes none.
    #[doc(hidden)]
    pub fn total_into(
        &self,
        total: DeviceSliceMut<'_, V::Item, V::Backend>,
        op: impl Fn(Val<V::Item>, Val<V::Item>) -> Val<V::Item>,
    ) -> Result<()> {
        // SAFETY: it puts only index 0, and the slice is borrowed exclusively.
        let store = unsafe { output(&total, "out", 1)? };
        fixed_tree::scan(input!(&self.0), &op, &op!(|_, all| (store)(0usize, all)), true)
    }

    /// Like [`Reduce::sum`].
    #[doc = example!(
        "assert_eq!(device.counting(1.0, 4).reproducible().sum()?, 10.0);",
        "assert_eq!(device.constant(warpsafe::f16::ONE, 3000).reproducible().sum()?, 3000.0f32);"
    )]
    #[doc = errors!()]
    pub fn sum(&self) -> Result<<V::Item as Summable>::Total>
    where
        V::Item: Summable,
    {
        (&self.0).map(Summable::widen).reproducible().reduce(empty_sum(), Sum)
    }

    /// Like [`Scan::inclusive_scan`].
    #[doc = example!("assert_eq!(device.counting(1.0, 3).reproducible().inclusive_scan(Sum)?.to_vec()?, [1.0, 3.0, 6.0]);")]
    #[doc = errors!()]
    pub fn inclusive_scan(
        &self,
        op: impl Fn(Val<V::Item>, Val<V::Item>) -> Val<V::Item>,
    ) -> Result<VecOf<V>> {
        let mut out = self.0.device().scratch(self.0.checked_len()?)?;
        self.inclusive_scan_into(&mut out, op)?;
        Ok(out)
    }

    /// [`inclusive_scan`](Self::inclusive_scan) into an equally long view.
    #[doc = example!(
        "let mut out = device.zeros::<f32>(3)?;",
        "device.counting(1.0, 2).reproducible().inclusive_scan_into(out.slice_mut(1..), Sum)?;",
        "assert_eq!(out.to_vec()?, [0.0, 1.0, 3.0]);"
    )]
    #[doc = errors!(out)]
    pub fn inclusive_scan_into(
        &self,
        out: impl ViewMut<Item = V::Item, Backend = V::Backend>,
        op: impl Fn(Val<V::Item>, Val<V::Item>) -> Val<V::Item>,
    ) -> Result<()> {
        scan(&self.0, out, &op)
    }

    /// Like [`Scan::exclusive_scan`]: the inclusive scan of `init` and all elements but the last.
    #[doc = example!("assert_eq!(device.counting(1.0, 3).reproducible().exclusive_scan(0.0, Sum)?.to_vec()?, [0.0, 1.0, 3.0]);")]
    #[doc = errors!()]
    pub fn exclusive_scan(
        &self,
        init: V::Item,
        op: impl Fn(Val<V::Item>, Val<V::Item>) -> Val<V::Item>,
    ) -> Result<VecOf<V>> {
        let mut out = self.0.device().scratch(self.0.checked_len()?)?;
        self.exclusive_scan_into(&mut out, init, op)?;
        Ok(out)
    }

    /// [`exclusive_scan`](Self::exclusive_scan) into an equally long view.
    #[doc = example!(
        "let mut out = device.zeros::<f32>(3)?;",
        "device.counting(1.0, 3).reproducible().exclusive_scan_into(&mut out, 0.5, Sum)?;",
        "assert_eq!(out.to_vec()?, [0.5, 1.5, 3.5]);"
    )]
    #[doc = errors!(out)]
    pub fn exclusive_scan_into(
        &self,
        out: impl ViewMut<Item = V::Item, Backend = V::Backend>,
        init: V::Item,
        op: impl Fn(Val<V::Item>, Val<V::Item>) -> Val<V::Item>,
    ) -> Result<()> {
        // SAFETY: it reads only the index before one of the view's, or that index itself.
        let item = unsafe { reader(&self.0) };
        scan(
            &self.0.device().generate(
                self.0.checked_len()?,
                op!(|i: usize| {
                    let before = (item)(i.saturating_sub(1));
                    if i == 0 { init } else { before }
                }),
            ),
            out,
            &op,
        )
    }
}

fn scan<V: View>(
    view: &V,
    mut out: impl ViewMut<Item = V::Item, Backend = V::Backend>,
    op: &impl Fn(Val<V::Item>, Val<V::Item>) -> Val<V::Item>,
) -> Result<()> {
    if is_exact(view.device(), op)? {
        return view.inclusive_scan_into(out, op);
    }
    let sink = out.sink(Private);
    // SAFETY: the kernel puts only indices below the view's length.
    let put = unsafe { output(&sink, "out", view.checked_len()?)? };
    fixed_tree::scan(input!(view), op, &put, false)
}
