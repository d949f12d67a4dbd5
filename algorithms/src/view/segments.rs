//! Reduce and scan within each segment of a view.

use warpsafe::{Error, Result, Summable, prelude::*};

use crate::{
    check::{at_least_one, exactly, if_checked},
    kernels::{
        few_segments, offsets::checked_length, restarting::scan_segments,
        segmented::reduce_segments, transfer::transfer,
    },
    prelude::*,
    seal::Private,
    tuning::LONGEST_FOR_WARP,
    view::{
        Counting, VecOf, checked_reader, get, output,
        reduce::{empty_sum, is_better},
        scan::restarting_values,
        write_out,
    },
};

/// A view that is cut into segments, from [`View::chunks`] or [`View::segments`].
///
/// The work is divided by element, so its speed hardly depends on the segments' lengths. A result
/// is a vector, which can be cut again:
#[doc = example!(
    "let tens = device.constant(1, 300).chunks(10).sum()?;",
    "assert_eq!(tens.chunks(10).sum()?.to_vec()?, [100, 100, 100]);"
)]
///
/// # Errors
///
/// Each method gives [`Error::InvalidOffset`] unless the offsets rise from 0 to the view's length,
/// and [`Error::InvalidOption`] if there are too few of them or a chunk's length is 0.
#[derive(Clone, Debug)]
#[must_use = "a view does nothing until an algorithm reads it"]
pub struct Segments<V, O> {
    pub(super) view: V,
    pub(super) offsets: O,
    /// What is already known about the offsets.
    validity: Option<Result<()>>,
}

pub(crate) fn chunks<V: View>(
    view: V,
    chunk: usize,
) -> Segments<V, impl View<Item = usize, Backend = V::Backend>> {
    let (len, validity) =
        (view.checked_len().unwrap_or(0), at_least_one("a chunk's length", chunk).map(drop));
    let count = len.div_ceil(chunk.max(1)).saturating_add(1);
    let offsets = view.device().generate(
        count,
        op!(move |i: usize| if i + 1 < count { i.wrapping_mul(chunk) } else { len }),
    );
    Segments { view, offsets, validity: Some(validity) }
}

impl<V: View, O: View<Item: Integer, Backend = V::Backend>> Segments<V, O> {
    pub(crate) fn new(view: V, offsets: O) -> Self {
        Self { view, offsets, validity: None }
    }

    /// With offsets that need no check.
    pub(crate) fn valid(view: V, offsets: O) -> Self {
        Self { view, offsets, validity: Some(Ok(())) }
    }

    /// For each segment, `init` and its elements combined in order.
    #[doc = example!("assert_eq!(device.counting(1, 5).chunks(2).reduce(3, Max)?.to_vec()?, [3, 4, 5]);")]
    #[doc = errors!(segments)]
    pub fn reduce(
        &self,
        init: V::Item,
        op: impl Fn(Val<V::Item>, Val<V::Item>) -> Val<V::Item>,
    ) -> Result<VecOf<V>> {
        let mut out = self.view.device().scratch(self.count()?)?;
        self.reduce_and_check(&mut out, (init, true), op, |total| total)?;
        Ok(out)
    }

    /// [`reduce`](Self::reduce) into a view with an element for each segment.
    #[doc = example!(
        "let mut peaks = device.zeros::<u32>(3)?;",
        "device.counting(1, 4).chunks(2).reduce_into(peaks.slice_mut(1..), 0, Max)?;",
        "assert_eq!(peaks.to_vec()?, [0, 2, 4]);"
    )]
    #[doc = errors!(segments out)]
    pub fn reduce_into(
        &self,
        out: impl ViewMut<Item = V::Item, Backend = V::Backend>,
        init: V::Item,
        op: impl Fn(Val<V::Item>, Val<V::Item>) -> Val<V::Item>,
    ) -> Result<()> {
        self.validate()?;
        Segments::valid(&self.view, &self.offsets).reduce_and_check(
            out,
            (init, true),
            op,
            |total| total,
        )
    }

    /// The sum of each segment. That of an empty one is zero, and for floats −0, as in `std`. The
    /// sums of `f16` or `bf16` are `f32`.
    #[doc = example!("assert_eq!(device.counting(1, 5).chunks(2).sum()?.to_vec()?, [3, 7, 5]);")]
    #[doc = errors!(segments)]
    pub fn sum(&self) -> Result<DeviceVec<<V::Item as Summable>::Total, V::Backend>>
    where
        V::Item: Summable,
    {
        self.of((&self.view).map(Summable::widen)).reduce(empty_sum(), Sum)
    }

    /// [`sum`](Self::sum) into a view with an element for each segment.
    #[doc = example!(
        "let mut sums = device.zeros::<u32>(2)?;",
        "device.counting(1u32, 4).chunks(2).sum_into(sums.rev_mut())?;",
        "assert_eq!(sums.to_vec()?, [7, 3]);"
    )]
    #[doc = errors!(segments out)]
    pub fn sum_into(
        &self,
        out: impl ViewMut<Item = <V::Item as Summable>::Total, Backend = V::Backend>,
    ) -> Result<()>
    where
        V::Item: Summable,
    {
        self.of((&self.view).map(Summable::widen)).reduce_into(out, empty_sum(), Sum)
    }

    /// For each segment, the index in the whole view that [`Reduce::argmin`] finds there. That of an
    /// empty one is `usize::MAX`.
    #[doc = example!("assert_eq!(device.upload(&[4, 1, 2, 3])?.chunks(2).argmin()?.to_vec()?, [1, 2]);")]
    #[doc = errors!(segments)]
    pub fn argmin(&self) -> Result<DeviceVec<usize, V::Backend>>
    where
        V::Item: Number,
    {
        self.positions_of_extremes(Min)
    }

    /// The same for [`Reduce::argmax`].
    #[doc = example!("assert_eq!(device.upload(&[4, 1, 2, 3])?.chunks(2).argmax()?.to_vec()?, [0, 3]);")]
    #[doc = errors!(segments)]
    pub fn argmax(&self) -> Result<DeviceVec<usize, V::Backend>>
    where
        V::Item: Number,
    {
        self.positions_of_extremes(Max)
    }

    fn positions_of_extremes(
        &self,
        extreme: impl Fn(Val<V::Item>, Val<V::Item>) -> Val<V::Item>,
    ) -> Result<DeviceVec<usize, V::Backend>>
    where
        V::Item: Number,
    {
        match u32::try_from(self.view.checked_len()?) {
            Ok(_) => self.numbered_extremes::<u32, _>(&self.view, extreme),
            Err(_) => self.numbered_extremes::<usize, _>(&self.view, extreme),
        }
    }

    /// No element has the greatest number.
    fn numbered_extremes<I: Integer, T: Number>(
        &self,
        view: impl View<Item = T, Backend = V::Backend>,
        extreme: impl Fn(Val<T>, Val<T>) -> Val<T>,
    ) -> Result<DeviceVec<usize, V::Backend>> {
        let mut out = view.device().scratch(self.count()?)?;
        let numbered =
            self.of(Counting::<I, _>::indices(view.device(), view.checked_len()?).zip(view));
        let first = op!(|a: (I, T), b: (I, T)| {
            if is_better(b.1, a.1, |a, b| (extreme)(a, b)) { b } else { a }
        });
        let index =
            op!(|(index, _): (I, T)| if index == I::MAX { usize::MAX } else { index.cast() });
        numbered.reduce_and_check(&mut out, ((I::MAX, T::ZERO), false), first, index).map(|()| out)
    }

    /// The same segments of an equally long view.
    pub(super) fn of<W: View>(&self, view: W) -> Segments<W, &O> {
        Segments { view, offsets: &self.offsets, validity: self.validity.clone() }
    }

    /// Finds wrong offsets only as it goes, so `out` may have changed by then.
    fn reduce_and_check<R: Element>(
        &self,
        mut out: impl ViewMut<Item = R, Backend = V::Backend>,
        (init, starts_all): (V::Item, bool),
        op: impl Fn(Val<V::Item>, Val<V::Item>) -> Val<V::Item>,
        finish: impl Fn(Val<V::Item>) -> Val<R>,
    ) -> Result<()> {
        let count = self.count()?;
        if self.view.checked_len()? == 0 {
            self.validate()?;
            return write_out(self.view.device().constant(init, count).map(finish), out);
        }
        let (sink, offsets) =
            (out.sink(Private), (&self.offsets).map(|offset| offset.cast::<usize>()));
        // SAFETY: the kernels put only numbers of segments.
        let put = unsafe { output(&sink, "out", count)? };
        let (input, segments) = (&input!(&self.view), (&checked_reader(&offsets)? as _, count));
        let first = op!(|total: V::Item| (op)(init, total));
        let begin = (init, &(|total| if starts_all { first(total) } else { total }) as _);
        let put = &|segment, total| put(segment, finish(total));
        self.run(count, &|| few_segments::reduce_each(input, segments, begin, &op, put), &|| {
            reduce_segments(input, segments, begin, &op, put)
        })
    }

    /// An inclusive scan that starts again in each segment.
    #[doc = example!("assert_eq!(device.counting(1, 4).chunks(2).inclusive_scan(Sum)?.to_vec()?, [1, 3, 3, 7]);")]
    #[doc = errors!(segments)]
    pub fn inclusive_scan(
        &self,
        op: impl Fn(Val<V::Item>, Val<V::Item>) -> Val<V::Item>,
    ) -> Result<VecOf<V>> {
        self.scanned(None, op)
    }

    /// [`inclusive_scan`](Self::inclusive_scan) into an equally long view.
    #[doc = example!(
        "let mut out = device.zeros::<u32>(4)?;",
        "device.counting(1, 4).chunks(2).inclusive_scan_into(out.rev_mut(), Sum)?;",
        "assert_eq!(out.to_vec()?, [7, 3, 3, 1]);"
    )]
    #[doc = errors!(segments out)]
    pub fn inclusive_scan_into(
        &self,
        out: impl ViewMut<Item = V::Item, Backend = V::Backend>,
        op: impl Fn(Val<V::Item>, Val<V::Item>) -> Val<V::Item>,
    ) -> Result<()> {
        self.scan(out, None, op)
    }

    /// An exclusive scan that starts again from `init` in each segment.
    #[doc = example!("assert_eq!(device.counting(1, 4).chunks(2).exclusive_scan(0, Sum)?.to_vec()?, [0, 1, 0, 3]);")]
    #[doc = errors!(segments)]
    pub fn exclusive_scan(
        &self,
        init: V::Item,
        op: impl Fn(Val<V::Item>, Val<V::Item>) -> Val<V::Item>,
    ) -> Result<VecOf<V>> {
        self.scanned(Some(init), op)
    }

    /// [`exclusive_scan`](Self::exclusive_scan) into an equally long view.
    #[doc = example!(
        "let mut out = device.zeros::<u32>(5)?;",
        "device.counting(1, 4).chunks(2).exclusive_scan_into(out.slice_mut(1..), 5, Sum)?;",
        "assert_eq!(out.to_vec()?, [0, 5, 6, 5, 8]);"
    )]
    #[doc = errors!(segments out)]
    pub fn exclusive_scan_into(
        &self,
        out: impl ViewMut<Item = V::Item, Backend = V::Backend>,
        init: V::Item,
        op: impl Fn(Val<V::Item>, Val<V::Item>) -> Val<V::Item>,
    ) -> Result<()> {
        self.scan(out, Some(init), op)
    }

    fn scanned(
        &self,
        init: Option<V::Item>,
        op: impl Fn(Val<V::Item>, Val<V::Item>) -> Val<V::Item>,
    ) -> Result<VecOf<V>> {
        let mut out = self.view.device().scratch(self.view.checked_len()?)?;
        if_checked(self.scan_and_check(&mut out, init, op), out)
    }

    fn scan(
        &self,
        out: impl ViewMut<Item = V::Item, Backend = V::Backend>,
        init: Option<V::Item>,
        op: impl Fn(Val<V::Item>, Val<V::Item>) -> Val<V::Item>,
    ) -> Result<()> {
        self.validate()?;
        Segments::valid(&self.view, &self.offsets).scan_and_check(out, init, op)
    }

    /// Finds wrong offsets only as it goes, so `out` may have changed by then.
    fn scan_and_check(
        &self,
        mut out: impl ViewMut<Item = V::Item, Backend = V::Backend>,
        init: Option<V::Item>,
        op: impl Fn(Val<V::Item>, Val<V::Item>) -> Val<V::Item>,
    ) -> Result<()> {
        let (count, len, sink) = (self.count()?, self.view.checked_len()?, out.sink(Private));
        // SAFETY: the kernel reads and puts only indices below the length.
        let (value, put) =
            unsafe { (restarting_values(&self.view, init), output(&sink, "out", len)?) };
        if len == 0 {
            return self.validate();
        }
        let offsets = (&self.offsets).map(|offset| offset.cast::<usize>());
        let segments = (&checked_reader(&offsets)? as _, count);
        let (device, values) = (self.view.device(), (&value as _, len));
        self.run(count, &|| few_segments::scan_each(device, values, segments, &op, &put), &|| {
            scan_segments(device, values, segments, &op, &put)
        })
    }

    /// Launches the kernel for `few` segments or that for `any`. It waits for a verdict on the offsets, unless they
    /// are known to be valid.
    fn run(
        &self,
        count: usize,
        few: &dyn Fn() -> Result<DeviceVec<usize, V::Backend>>,
        any: &dyn Fn() -> Result<DeviceVec<u32, V::Backend>>,
    ) -> Result<()> {
        let (device, len) = (self.view.device(), self.view.checked_len()?);
        if self.validity.is_some() {
            return any().map(drop);
        } else if !few_segments::suit(device.capabilities(), (len, count), size_of::<V::Item>()) {
            return self.judge(any().and_then(|wrong| Ok(wrong.get(0)? == 0)));
        }
        match few().and_then(|longest| longest.get(0)) {
            Ok(longest) if longest <= len && longest > LONGEST_FOR_WARP => any().map(drop),
            longest => self.judge(longest.map(|longest| longest <= len)),
        }
    }

    /// The error, unless a kernel found that the offsets `are_valid`.
    fn judge(&self, are_valid: Result<bool>) -> Result<()> {
        match are_valid {
            Ok(true) => Ok(()),
            // Wrong offsets may cause a fault, but never a race.
            Err(Error::Kernel(report)) if report.is_complete() => Err(Error::Kernel(report)),
            other => match self.validate() {
                Ok(()) => other.map(drop),
                // To look at the fault keeps it from being printed as well.
                wrong => wrong.inspect_err(|_| _ = other.as_ref().map_err(Error::findings)),
            },
        }
    }

    /// For each element and for the end, 1 if an offset is there, and otherwise 0.
    pub(super) fn edges(&self) -> Result<DeviceVec<u8, V::Backend>> {
        let len = self.view.checked_len()?;
        let mut edges = self.view.device().counters::<u8>(len.saturating_add(1))?;
        let (out, offset) = (edges.slice_mut(..), checked_reader(&self.offsets)?);
        // SAFETY: the index is cut to the vector, which is this call's own.
        let mark = |at: Val<usize>, one| unsafe { out.traced_store(at.min(len), one) };
        // Of equal offsets only the first writes.
        let put = op!(|i: usize, own: O::Item| {
            if i == 0 || own != (offset)(i - 1) {
                (mark)(own.cast::<usize>(), 1u8);
            }
        });
        transfer(input!(&self.offsets), &put, None)?;
        Ok(edges)
    }

    /// The number of segments, or what the host can see to be wrong with them.
    pub(super) fn count(&self) -> Result<usize> {
        let len = self.view.checked_len()?;
        self.validity.clone().transpose()?;
        let count = self.offsets.checked_len()?;
        if count < 1 + usize::from(len > 0) {
            let (value, expected) = (count.to_string(), "one more than there are segments");
            return Err(Error::InvalidOption { name: "the number of offsets", value, expected });
        }
        Ok(count - 1)
    }

    /// The length of the longest segment. It checks the offsets on the way.
    pub(super) fn longest(&self) -> Result<usize> {
        let (count, len) = (self.count()?, self.view.checked_len()?);
        let offsets = (&self.offsets).map(|offset| offset.cast::<usize>());
        let ends = View::slice(&offsets, ..count).zip(View::slice(&offsets, 1..));
        let lengths = ends.enumerate().map(op!(|(i, ends)| checked_length(i, ends, (len, count))));
        match lengths.max()? {
            Some(longest) if longest <= len => Ok(longest),
            _ => self.validate().map(|()| len),
        }
    }

    fn validate(&self) -> Result<()> {
        let (count, len) = (self.count()? + 1, self.view.checked_len()?);
        if self.validity.is_some() {
            return Ok(());
        }
        let offsets = (&self.offsets).map(|offset| offset.cast::<usize>());
        let offset = checked_reader(&offsets)?;
        let is_wrong = op!(|(i, own): (usize, usize)| {
            let [least, most] = allowed(i, count, (offset)(i.saturating_sub(1)), len);
            own < least || own > most
        });
        let Some(position) = (&offsets).enumerate().position(is_wrong)? else { return Ok(()) };
        let [least, most] =
            allowed(position, count, get(&offsets, position.saturating_sub(1))?, len);
        let offset = exactly(get(&self.offsets, position)?);
        Err(Error::InvalidOffset { position, offset, least, most })
    }
}

/// The least and the most that an offset may be, given the one before it.
#[device_fn]
fn allowed(position: usize, count: usize, before: usize, len: usize) -> [usize; 2] {
    match position {
        0 => [0, 0],
        _ if position + 1 == count => [len, len],
        _ => [before, len],
    }
}
