//! The reductions whose answer stays on the device.

use warpsafe::{Comparable, DeviceSliceMut, Result, Summable, prelude::*};

use crate::{
    check::same_len,
    kernels::{
        find::first_match_to,
        reduce::{Operands, reduce_to},
    },
    prelude::*,
    seal::Private,
    view::{
        Reproducible, Sink, checked_reader,
        reduce::{empty_sum, falls, locate, wide_product, wider},
        write_out,
    },
};

/// The reductions of [`Reduce`], each into a view of one element. None waits for the device, and a
/// later closure or kernel reads the answer as `out[0]`.
///
/// Every view has this trait, and nothing else can.
pub trait ReduceInto: View {
    /// [`reduce`](Reduce::reduce).
    #[doc = answer!("device.upload(&[3, 9, 4])?.reduce_into(&mut out, 1, |a, b| a ^ b)?", "15")]
    fn reduce_into(
        self,
        out: impl ViewMut<Item = Self::Item, Backend = Self::Backend>,
        init: Self::Item,
        op: impl Fn(Val<Self::Item>, Val<Self::Item>) -> Val<Self::Item>,
    ) -> Result<()> {
        answer(self.device(), out, |total| {
            reduce_to(input!(&self), init, &op, Operands::InOrder, total)
        })
    }

    /// [`sum`](Reduce::sum).
    #[doc = answer!("device.counting(1, 4).sum_into(&mut out)?", "10")]
    fn sum_into(
        self,
        out: impl ViewMut<Item = <Self::Item as Summable>::Total, Backend = Self::Backend>,
    ) -> Result<()>
    where
        Self::Item: Summable,
    {
        fold(self.map(Summable::widen), out, empty_sum(), Sum)
    }

    /// [`sum_as`](Reduce::sum_as), in the type of `out`.
    #[doc = answer!("device.upload(&[200u8, 100])?.sum_as_into::<u64>(&mut out)?", "300")]
    fn sum_as_into<U: Number>(
        self,
        out: impl ViewMut<Item = U, Backend = Self::Backend>,
    ) -> Result<()>
    where
        Self::Item: Summable,
    {
        fold(self.map(|item| Summable::widen(item).cast::<U>()), out, empty_sum(), Sum)
    }

    /// [`product`](Reduce::product).
    #[doc = answer!("device.counting(1, 5).product_into(&mut out)?", "120")]
    fn product_into(
        self,
        out: impl ViewMut<Item = Self::Item, Backend = Self::Backend>,
    ) -> Result<()>
    where
        Self::Item: Number,
    {
        fold(self, out, 1.cast(), Product)
    }

    /// [`dot`](Reduce::dot).
    #[doc = answer!("device.counting(1, 3).dot_into(device.constant(2, 3), &mut out)?", "12")]
    fn dot_into(
        self,
        other: impl View<Item = Self::Item, Backend = Self::Backend>,
        out: impl ViewMut<Item = Self::Item, Backend = Self::Backend>,
    ) -> Result<()>
    where
        Self::Item: Number,
    {
        let terms = self.zip(other).map(op!(|pair: (Self::Item, Self::Item)| wide_product(pair)));
        if const { Self::Item::BITS == <Self::Item as Summable>::Total::BITS } {
            return fold(terms.map(Val::cast), out, empty_sum(), Sum);
        }
        let mut total = terms.device().scratch(1)?;
        fold(terms, &mut total, empty_sum(), Sum)?;
        { out }.assign(total.map(Val::cast))
    }

    /// [`min`](Reduce::min). With no element it is NaN, or the largest integer.
    #[doc = answer!("device.upload(&[2.0, f32::NAN, -1.0])?.min_into(&mut out)?", "-1.0")]
    fn min_into(self, out: impl ViewMut<Item = Self::Item, Backend = Self::Backend>) -> Result<()>
    where
        Self::Item: Number,
    {
        fold(self, out, last(), Min)
    }

    /// [`max`](Reduce::max). With no element it is NaN, or the smallest integer.
    #[doc = answer!("device.upload(&[-5, -2])?.max_into(&mut out)?", "-2")]
    fn max_into(self, out: impl ViewMut<Item = Self::Item, Backend = Self::Backend>) -> Result<()>
    where
        Self::Item: Number,
    {
        fold(self, out, below_any_maximum(), Max)
    }

    /// [`minmax`](Reduce::minmax). With no element it has what `min_into` and `max_into` give.
    #[doc = answer!("device.upload(&[4, -1, 9])?.minmax_into(&mut out)?", "(-1, 9)")]
    fn minmax_into(
        self,
        out: impl ViewMut<Item = (Self::Item, Self::Item), Backend = Self::Backend>,
    ) -> Result<()>
    where
        Self::Item: Number,
    {
        fold(
            self.map(op!(|item| (item, item))),
            out,
            (last(), below_any_maximum()),
            op!(|a, b| wider(a, b)),
        )
    }

    /// [`argmin`](Reduce::argmin). With no element it is 0.
    #[doc = answer!("device.upload(&[4, 1, 1])?.argmin_into(&mut out)?", "1")]
    fn argmin_into(self, out: impl ViewMut<Item = usize, Backend = Self::Backend>) -> Result<()>
    where
        Self::Item: Number,
    {
        answer(self.device(), out, |index| locate(&self, Min, index))
    }

    /// [`argmax`](Reduce::argmax). With no element it is 0.
    #[doc = answer!("device.upload(&[4, 9, 9])?.argmax_into(&mut out)?", "1")]
    fn argmax_into(self, out: impl ViewMut<Item = usize, Backend = Self::Backend>) -> Result<()>
    where
        Self::Item: Number,
    {
        answer(self.device(), out, |index| locate(&self, Max, index))
    }

    /// [`count`](Reduce::count).
    #[doc = answer!("device.counting(0, 10).count_into(&mut out, op!(|x| x % 3 == 0))?", "4")]
    fn count_into(
        self,
        out: impl ViewMut<Item = usize, Backend = Self::Backend>,
        test: impl Fn(Val<Self::Item>) -> Val<bool>,
    ) -> Result<()> {
        self.map(op!(|item| (test)(item) as usize)).sum_into(out)
    }

    /// [`any`](Reduce::any).
    #[doc = answer!("device.counting(0, 10).any_into(&mut out, op!(|x| x == 9))?", "true")]
    fn any_into(
        self,
        out: impl ViewMut<Item = bool, Backend = Self::Backend>,
        test: impl Fn(Val<Self::Item>) -> Val<bool>,
    ) -> Result<()> {
        has_match(self.map(test), out, true)
    }

    /// [`all`](Reduce::all).
    #[doc = answer!("device.counting(0, 10).all_into(&mut out, op!(|x| x < 10))?", "true")]
    fn all_into(
        self,
        out: impl ViewMut<Item = bool, Backend = Self::Backend>,
        test: impl Fn(Val<Self::Item>) -> Val<bool>,
    ) -> Result<()> {
        has_match(self.map(|item| !test(item)), out, false)
    }

    /// [`position`](Reduce::position). With no match it is this view's length.
    #[doc = answer!("device.counting(5, 10).position_into(&mut out, op!(|x| x % 4 == 0))?", "3")]
    fn position_into(
        self,
        out: impl ViewMut<Item = usize, Backend = Self::Backend>,
        test: impl Fn(Val<Self::Item>) -> Val<bool>,
    ) -> Result<()> {
        let matches = self.map(test);
        answer(matches.device(), out, |index| first_match_to(input!(&matches), index))
    }

    /// [`find`](Reduce::find). With no match it is `otherwise`.
    #[doc = answer!("device.counting(5, 10).find_into(&mut out, 0, op!(|x| x % 4 == 0))?", "8")]
    fn find_into(
        self,
        out: impl ViewMut<Item = Self::Item, Backend = Self::Backend>,
        otherwise: Self::Item,
        test: impl Fn(Val<Self::Item>) -> Val<bool>,
    ) -> Result<()> {
        let (len, item, mut at) =
            (self.checked_len()?, checked_reader(&self)?, self.device().scratch(1)?);
        (&self).position_into(&mut at, test)?;
        write_out(at.map(op!(|at| if at < len { (item)(at) } else { otherwise })), out)
    }

    /// [`equal`](Reduce::equal).
    #[doc = answer!("device.upload(&[1, 2])?.equal_into(device.counting(1, 2), &mut out)?", "true")]
    fn equal_into(
        self,
        other: impl View<Item = Self::Item, Backend = Self::Backend>,
        out: impl ViewMut<Item = bool, Backend = Self::Backend>,
    ) -> Result<()>
    where
        Self::Item: Comparable,
    {
        match self.checked_len()? == other.checked_len()? {
            true => self.zip(other).all_into(out, op!(|(a, b)| a == b)),
            false => write_out(self.device().constant(false, 1), out),
        }
    }

    /// [`is_sorted`](Reduce::is_sorted).
    #[doc = answer!("device.upload(&[1, 1, 2])?.is_sorted_into(&mut out)?", "true")]
    #[allow(clippy::wrong_self_convention, reason = "as `is_sorted`")]
    fn is_sorted_into(self, out: impl ViewMut<Item = bool, Backend = Self::Backend>) -> Result<()>
    where
        Self::Item: Comparable,
    {
        has_match(falls(&self)?, out, false)
    }
}

impl<V: View> ReduceInto for V {}

impl<V: View> Reproducible<V> {
    /// Like [`ReduceInto::reduce_into`], with the bits of [`reduce`](Self::reduce).
    #[doc = answer!("device.counting(1.0, 4).reproducible().reduce_into(&mut out, 0.5, Product)?", "12.0")]
    pub fn reduce_into(
        &self,
        out: impl ViewMut<Item = V::Item, Backend = V::Backend>,
        init: V::Item,
        op: impl Fn(Val<V::Item>, Val<V::Item>) -> Val<V::Item>,
    ) -> Result<()> {
        answer(self.0.device(), out, |total| self.reduce_to(init, op, total))
    }

    /// Like [`ReduceInto::sum_into`], with the bits of [`sum`](Self::sum).
    #[doc = answer!("device.counting(1.0, 4).reproducible().sum_into(&mut out)?", "10.0")]
    pub fn sum_into(
        &self,
        out: impl ViewMut<Item = <V::Item as Summable>::Total, Backend = V::Backend>,
    ) -> Result<()>
    where
        V::Item: Summable,
    {
        (&self.0).map(Summable::widen).reproducible().reduce_into(out, empty_sum(), Sum)
    }
}

/// The number that a sort puts last, and that changes no minimum.
pub(super) fn last<T: Number>() -> T {
    if T::IS_FLOAT { f32::NAN } else { f32::INFINITY }.cast()
}

pub(super) fn below_any_maximum<T: Number>() -> T {
    if T::IS_FLOAT { f32::NAN } else { f32::NEG_INFINITY }.cast()
}

/// A reduction by an operator that commutes.
fn fold<V: View>(
    view: V,
    out: impl ViewMut<Item = V::Item, Backend = V::Backend>,
    init: V::Item,
    op: impl Fn(Val<V::Item>, Val<V::Item>) -> Val<V::Item>,
) -> Result<()> {
    answer(view.device(), out, |total| {
        reduce_to(input!(&view), init, &op, Operands::Commute, total)
    })
}

/// Writes `if_so` if an element is true, and else its opposite.
fn has_match<B: Backend>(
    matches: impl View<Item = bool, Backend = B>,
    mut out: impl ViewMut<Item = bool, Backend = B>,
    if_so: bool,
) -> Result<()> {
    same_len(1, "out", out.sink(Private).room()?)?;
    let (len, mut index) = (matches.checked_len()?, matches.device().scratch(1)?);
    first_match_to(input!(&matches), index.slice_mut(..))?;
    write_out(index.map(op!(|index| (index < len) == if_so)), out)
}

/// Lets a kernel `write` the one element of a view, through a copy if that is not a slice.
fn answer<T: Element, B: Backend>(
    device: &Device<B>,
    mut out: impl ViewMut<Item = T, Backend = B>,
    write: impl FnOnce(DeviceSliceMut<'_, T, B>) -> Result<()>,
) -> Result<()> {
    {
        let mut sink = out.sink(Private);
        same_len(1, "out", sink.room()?)?;
        if let Some(slice) = sink.contiguous() {
            device.check_owns("out", slice.slice(..))?;
            return write(slice);
        }
    }
    let mut copy = device.scratch(1)?;
    write(copy.slice_mut(..))?;
    write_out(&copy, out)
}
