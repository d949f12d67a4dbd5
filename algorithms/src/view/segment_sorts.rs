//! Sorts within each segment of a view.

use warpsafe::{Result, prelude::*};

use super::{Segments, VecOf, checked_reader, output, scan::Columns, sort::sort_views, write_out};
use crate::{
    check::same_len,
    kernels::{
        merge::{Few, Order, sort_few_segments, sort_short_segments},
        radix::Sorting,
    },
    prelude::*,
    seal::Private,
    size_of,
};

impl<V: View<Item: SortKey>, O: View<Item: Integer, Backend = V::Backend>> Segments<V, O> {
    /// A new vector in which each segment is sorted as [`Sort::sort`] would.
    #[doc = example!("assert_eq!(device.upload(&[4, 3, 2, 1])?.chunks(2).sorted()?.to_vec()?, [3, 4, 1, 2]);")]
    #[doc = errors!(segments)]
    pub fn sorted(&self) -> Result<VecOf<V>> {
        self.sorted_keys(false)
    }

    /// [`sorted`](Self::sorted) into an equally long view.
    #[doc = example!(
        "let mut out = device.zeros::<u32>(4)?;",
        "device.upload(&[4, 3, 2, 1])?.chunks(2).sorted_into(out.rev_mut())?;",
        "assert_eq!(out.to_vec()?, [2, 1, 4, 3]);"
    )]
    #[doc = errors!(segments out)]
    pub fn sorted_into(
        &self,
        out: impl ViewMut<Item = V::Item, Backend = V::Backend>,
    ) -> Result<()> {
        write_out(&self.sorted()?, out)
    }

    /// Like [`sorted`](Self::sorted), from large to small.
    #[doc = example!("assert_eq!(device.counting(1, 4).chunks(2).sorted_descending()?.to_vec()?, [2, 1, 4, 3]);")]
    #[doc = errors!(segments)]
    pub fn sorted_descending(&self) -> Result<VecOf<V>> {
        self.sorted_keys(true)
    }

    /// [`sorted`](Self::sorted) keys, and the `values` that they took along.
    #[doc = example!(
        "let (keys, values) = device.upload(&[4, 3, 1, 1])?.chunks(2).sorted_by_key(device.counting(0, 4))?;",
        "assert_eq!((keys.to_vec()?, values.to_vec()?), (vec![3, 4, 1, 1], vec![1, 0, 2, 3]));"
    )]
    #[doc = errors!(segments values)]
    pub fn sorted_by_key<W: View<Backend = V::Backend>>(
        &self,
        values: W,
    ) -> Result<Columns<V::Item, W::Item, V::Backend>> {
        self.sorted_pairs(values, false)
    }

    /// Like [`sorted_by_key`](Self::sorted_by_key), from large to small.
    #[doc = example!(
        "let (_, values) = device.upload(&[3, 4, 1, 1])?.chunks(2).sorted_by_key_descending(device.counting(0, 4))?;",
        "assert_eq!(values.to_vec()?, [1, 0, 2, 3]);"
    )]
    #[doc = errors!(segments values)]
    pub fn sorted_by_key_descending<W: View<Backend = V::Backend>>(
        &self,
        values: W,
    ) -> Result<Columns<V::Item, W::Item, V::Backend>> {
        self.sorted_pairs(values, true)
    }

    fn sorted_keys(&self, descending: bool) -> Result<VecOf<V>> {
        let (last, order) = plain_order(descending);
        let less = &|a, b| precedes(a, b, descending);
        // Floats that are equal may differ in their bits.
        let plain = (!<V::Item>::IS_FLOAT).then_some((&last as _, &order as _));
        let mut keys = self.view.device().scratch(self.view.checked_len()?)?;
        if !self.sort_if_short(&self.view, Order { less, plain }, &mut keys)? {
            keys.assign(&self.view)?;
            let mut nothing = self.view.device().scratch::<()>(keys.len())?;
            self.sort_by_radix(&mut keys, &mut nothing, descending)?;
        }
        Ok(keys)
    }

    fn sorted_pairs<W: View<Backend = V::Backend>>(
        &self,
        values: W,
        descending: bool,
    ) -> Result<Columns<V::Item, W::Item, V::Backend>> {
        let (device, len) = (
            self.view.device(),
            same_len(self.view.checked_len()?, "values", values.checked_len()?)?,
        );
        let (pairs, by_key) = ((&self.view).zip(values), |a, b| precedes(a, b, descending));
        let less = &op!(|a: (V::Item, W::Item), b: (V::Item, W::Item)| (by_key)(a.0, b.0));
        let (mut keys, mut values) = (device.scratch(len)?, device.scratch(len)?);
        if !self.sort_if_short(&pairs, Order { less, plain: None }, keys.zip_mut(&mut values))? {
            keys.zip_mut(&mut values).assign(pairs)?;
            self.sort_by_radix(&mut keys, &mut values, descending)?;
        }
        Ok((keys, values))
    }

    /// Checks the offsets. If no segment is too long for a block, it sorts those of a view that is as
    /// long as this one, and says so.
    fn sort_if_short<W: View<Backend = V::Backend>>(
        &self,
        view: &W,
        order: Order<'_, W::Item>,
        mut out: impl ViewMut<Item = W::Item, Backend = V::Backend>,
    ) -> Result<bool> {
        let offsets = (&self.offsets).map(|offset| offset.cast::<usize>());
        let (segments, sink) =
            ((&checked_reader(&offsets)? as _, self.count()?), out.sink(Private));
        // SAFETY: the kernel puts only indices below the length.
        let put = unsafe { output(&sink, "out", view.checked_len()?)? };
        let longest = match sort_few_segments(input!(view), segments, order.less, &put)? {
            Few::Sorted => return Ok(true),
            Few::TooLong(longest) => longest,
            Few::Unknown => self.longest()?,
        };
        sort_short_segments(input!(view), segments, longest, order, &put)
    }

    /// Values of no size are left out.
    fn sort_by_radix<T: Element>(
        &self,
        keys: &mut VecOf<V>,
        values: &mut DeviceVec<T, V::Backend>,
        descending: bool,
    ) -> Result<()> {
        // The narrowest numbers for the segments take the fewest passes.
        match self.offsets.checked_len()? {
            ..=0xffff => self.sort_twice::<u16, T>(keys, values, descending),
            0x1_0000..=0xffff_ffff => self.sort_twice::<u32, T>(keys, values, descending),
            _ => self.sort_twice::<u64, T>(keys, values, descending),
        }
    }

    /// Sorts by key, and then stably by the segment's number.
    fn sort_twice<N: Integer, T: Element>(
        &self,
        keys: &mut VecOf<V>,
        values: &mut DeviceVec<T, V::Backend>,
        descending: bool,
    ) -> Result<()> {
        let mut numbers =
            self.edges()?.slice(..keys.len()).map(|edge| edge.cast::<N>()).inclusive_scan(Sum)?;
        // The call has waited for the longest segment.
        let by_key = Sorting::new(descending).without_a_wait();
        let by_number = Sorting::below(self.offsets.checked_len()?);
        if const { size_of::<T>() == 0 } {
            sort_views(keys, &mut numbers, by_key)?;
            return sort_views(&mut numbers, keys, by_number);
        }
        sort_views(keys, numbers.zip_mut(&mut *values), by_key)?;
        sort_views(&mut numbers, keys.zip_mut(values), by_number)
    }
}

fn precedes<K: SortKey>(a: Val<K>, b: Val<K>, descending: bool) -> Val<bool> {
    if descending { b.precedes(a) } else { a.precedes(b) }
}

/// [`Order::plain`] for integers.
fn plain_order<K: SortKey>(
    descending: bool,
) -> (impl Fn() -> Val<K>, impl Fn(Val<K>, Val<K>) -> Val<(K, K)>) {
    let (last, pair) = (if descending { K::MIN } else { K::MAX }, op!(|a: K, b: K| (a, b)));
    let order = move |a, b| {
        if descending { pair(Max(a, b), Min(a, b)) } else { pair(Min(a, b), Max(a, b)) }
    };
    (op!(move || last), order)
}
