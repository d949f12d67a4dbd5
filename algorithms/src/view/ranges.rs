//! Ranges of a view, one after the other, as a view.

use std::sync::Arc;

use warpsafe::{Error, Result, prelude::*};

use super::{Segments, checked_reader, get, output, write_out};
use crate::{
    check::same_len,
    kernels::{bisect::partition_point, input::Reads},
    prelude::*,
    seal::Private,
    tile::{Tiling, copy_alone},
    tuning::{NARROW_TRANSFER, RANGE_HINTS},
};

pub(super) struct Ranges<V: View> {
    view: V,
    offsets: Offsets<V::Backend>,
    /// For each range, what takes an index here to one of the view.
    shifts: DeviceVec<usize, V::Backend>,
    /// The range that has every [`RANGE_HINTS`]th element, which leaves little to search.
    hints: DeviceVec<usize, V::Backend>,
    len: usize,
}

/// Where each range starts, and where the last ends.
pub(super) struct Offsets<B>(Arc<DeviceVec<usize, B>>);

impl<V: View> Ranges<V> {
    /// It checks them, and waits for the device.
    pub(super) fn new(
        view: V,
        starts: impl View<Item: Integer, Backend = V::Backend>,
        lengths: impl View<Item: Integer, Backend = V::Backend>,
    ) -> Result<Self> {
        same_len(starts.checked_len()?, "lengths", lengths.checked_len()?)?;
        let ranges = starts.zip(lengths).map(op!(|(start, length)| {
            (start.cast::<usize>(), start.cast::<usize>().saturating_add(length.cast()))
        }));
        Self::of(view, ranges)
    }

    pub(super) fn between(
        view: V,
        begins: impl View<Item: Integer, Backend = V::Backend>,
        ends: impl View<Item: Integer, Backend = V::Backend>,
    ) -> Result<Self> {
        same_len(begins.checked_len()?, "ends", ends.checked_len()?)?;
        Self::of(
            view,
            begins.map(|begin| begin.cast::<usize>()).zip(ends.map(|end| end.cast::<usize>())),
        )
    }

    fn of(view: V, ranges: impl View<Item = (usize, usize), Backend = V::Backend>) -> Result<Self> {
        let (device, room, count) = (view.device(), view.checked_len()?, ranges.checked_len()?);
        let is_wrong = op!(|(start, end): (usize, usize)| start > end || end > room);
        let lengths = (&ranges).map(op!(|(start, end)| if (is_wrong)((start, end)) {
            usize::MAX
        } else {
            end - start
        }));
        let mut offsets = device.zeros(count.saturating_add(1))?;
        // A total that saturates has a wrong range, or is too large to allocate.
        lengths.inclusive_scan_into(offsets.slice_mut(1..), |a, b| a.saturating_add(b))?;
        let len = offsets.get(count)?;
        if len == usize::MAX
            && let Some(wrong) = (&ranges).position(is_wrong)?
        {
            let (start, end) = get(&ranges, wrong)?;
            return Err(Error::RangeOutOfBounds { start, end, len: room });
        }
        let shifts = ranges
            .zip(offsets.slice(..count))
            .map(op!(|((start, _), offset)| start - offset))
            .to_device_vec()?;
        let hinted = device.generate(len.div_ceil(RANGE_HINTS) + 1, |i| i * RANGE_HINTS);
        let hints = offsets.slice(1..).upper_bound(hinted)?;
        Ok(Self { view, offsets: Offsets(Arc::new(offsets)), shifts, hints, len })
    }

    /// Writes the elements to a view of their length.
    pub(super) fn write(
        self,
        mut out: impl ViewMut<Item = V::Item, Backend = V::Backend>,
    ) -> Result<()> {
        let (device, len) = (self.device(), self.len);
        let tiling = NARROW_TRANSFER.tiling(device.capabilities(), size_of::<V::Item>());
        if tiling.threads > 1 {
            return write_out(self, out);
        }
        let (sink, item) = (out.sink(Private), checked_reader(&self.view)?);
        // SAFETY: the kernel puts only indices below the length.
        let put = unsafe { output(&sink, "out", len)? };
        let Self { offsets, shifts, hints, .. } = &self;
        tiling.launch(
            copy_in_turn(item, len, &*offsets.0, shifts, hints, put, Const(tiling)),
            device,
            len,
        )
    }

    pub(super) fn segments(self) -> Segments<Self, Offsets<V::Backend>> {
        let offsets = Offsets(self.offsets.0.clone());
        Segments::valid(self, offsets)
    }
}

/// A thread that is alone copies each range of its tile as a whole.
#[kernel(precompiled)]
fn copy_in_turn<T: Element>(
    t: Thread,
    item: impl Fn(usize) -> T,
    len: usize,
    offsets: &[usize],
    shifts: &[usize],
    hints: &[usize],
    put: impl Fn(usize, T),
    Const(tiling): Const<Tiling>,
) {
    let tile = tiling.tile(t.block_index(), len);
    let (mut at, end) = (tile.start, tile.start + tile.len);
    for range in hints[tile.start / RANGE_HINTS]..shifts.len() {
        let (stop, from) = (offsets[range + 1].clamp(at, end), at + shifts[range]);
        copy_alone(t, stop - at, |i| item(from + i), |i, it| put(at + i, it));
        at = stop;
        if at == end {
            break;
        }
    }
}

impl<V: View> View for Ranges<V> {
    type Item = V::Item;
    type Backend = V::Backend;

    fn reads(&self, _: Private) -> Reads {
        Reads::of::<V::Item>().apart_if(true)
    }

    fn device(&self) -> &Device<V::Backend> {
        self.view.device()
    }

    fn checked_len(&self) -> Result<usize> {
        Ok(self.len)
    }

    unsafe fn item(&self, index: Val<usize>, private: Private) -> Val<V::Item> {
        let (offsets, shifts, hints) = (&*self.offsets.0, &self.shifts, &self.hints);
        let inner = op!(|index: usize| {
            let near = &hints[index / RANGE_HINTS..][..2];
            index + shifts[partition_point(near[0], near[1], |range| offsets[range + 1] <= index)]
        });
        // SAFETY: the inner index is checked.
        unsafe {
            self.view
                .item(inner(index).checked_index(self.view.checked_len().unwrap_or(0)), private)
        }
    }
}

impl<B: Backend> View for Offsets<B> {
    type Item = usize;
    type Backend = B;

    fn device(&self) -> &Device<B> {
        self.0.device()
    }

    fn checked_len(&self) -> Result<usize> {
        Ok(self.0.len())
    }

    unsafe fn item(&self, index: Val<usize>, private: Private) -> Val<usize> {
        // SAFETY: the length is the same.
        unsafe { View::item(&&*self.0, index, private) }
    }
}
