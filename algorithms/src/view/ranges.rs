//! Ranges of a view, one after the other, as a view.

use std::sync::Arc;

use warpsafe::{Error, Result, prelude::*};

use super::{Segments, checked_reader, get, output, reader, write_out};
use crate::{
    check::same_len,
    kernels::{
        bisect::partition_point,
        input::Reads,
        scan::{Source, scan},
    },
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
    /// The range that has every [`RANGE_HINTS`]th element, which leaves little to search. There may be none.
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
        let (mut offsets, mut shifts) =
            (device.scratch(count.saturating_add(1))?, device.scratch(count)?);
        let (mut total, range) = (device.mailbox(1)?, checked_reader(&ranges)?);
        let [to_offsets, to_shifts, to_total] =
            [&mut offsets, &mut shifts, &mut total].map(|it| it.slice_mut(..));
        // SAFETY: the scan puts only indices below the count, and the vectors are this call's own.
        let (offset, shift, finish) = unsafe {
            (
                output(&to_offsets, "out", count + 1)?,
                output(&to_shifts, "out", count)?,
                output(&to_total, "out", 1)?,
            )
        };
        let put = op!(|i: usize, through: usize| {
            (offset)(i + 1, through);
            (shift)(i, (range)(i).1.wrapping_sub(through));
            if i == 0 {
                (offset)(0usize, 0usize);
            }
            if i + 1 == count {
                (finish)(0usize, through);
            }
        });
        // A total that saturates has a wrong range, or is too large to allocate.
        scan(input!(&lengths), Source::Computed, None, &|a, b| a.saturating_add(b), &put)?;
        drop((offset, shift, finish));
        let len = if count > 0 { total.get(0)? } else { offsets.fill(0).map(|()| 0)? };
        if len == usize::MAX
            && let Some(wrong) = (&ranges).position(is_wrong)?
        {
            let (start, end) = get(&ranges, wrong)?;
            return Err(Error::RangeOutOfBounds { start, end, len: room });
        }
        let hints = device.scratch(0)?;
        Ok(Self { view, offsets: Offsets(Arc::new(offsets)), shifts, hints, len })
    }

    /// With the hints, if the ranges are many.
    fn hinted(mut self) -> Result<Self> {
        if self.shifts.len() > RANGE_HINTS {
            let hinted =
                self.device().generate(self.len.div_ceil(RANGE_HINTS) + 1, |i| i * RANGE_HINTS);
            self.hints = self.offsets.0.slice(1..).upper_bound(hinted)?;
        }
        Ok(self)
    }

    /// Writes the elements to a view of their length.
    pub(super) fn write(
        self,
        mut out: impl ViewMut<Item = V::Item, Backend = V::Backend>,
    ) -> Result<()> {
        let (device, len) = (self.device(), self.len);
        let tiling = NARROW_TRANSFER.tiling(device.capabilities(), size_of::<V::Item>());
        if tiling.threads > 1 {
            return write_out(self.hinted()?, out);
        }
        let (sink, room) = (out.sink(Private), self.view.checked_len()?);
        // SAFETY: the kernel puts only indices below the length, and checks those that it reads.
        let (item, put) = unsafe { (reader(&self.view), output(&sink, "out", len)?) };
        let launch =
            copy_in_turn(item, (room, len), &*self.offsets.0, &self.shifts, put, Const(tiling));
        tiling.launch(launch, device, len)
    }

    pub(super) fn segments(self) -> Result<Segments<Self, Offsets<V::Backend>>> {
        let offsets = Offsets(self.offsets.0.clone());
        Ok(Segments::valid(self.hinted()?, offsets))
    }
}

/// A thread that is alone copies each range of its tile as a whole, from a view with this `room`.
#[kernel(precompiled)]
fn copy_in_turn<T: Element>(
    t: Thread,
    item: impl Fn(usize) -> T,
    (room, len): (usize, usize),
    offsets: &[usize],
    shifts: &[usize],
    put: impl Fn(usize, T),
    Const(tiling): Const<Tiling>,
) {
    let tile = tiling.tile(t.block_index(), len);
    let (mut at, end) = (tile.start, tile.start + tile.len);
    for range in partition_point(0, shifts.len(), |range| offsets[range + 1] <= at)..shifts.len() {
        let (stop, from) = (offsets[range + 1].clamp(at, end), at + shifts[range]);
        assert!(from <= room && stop - at <= room - from, "a range has changed");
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
        let near = |index| match hints.is_empty() {
            true => op!(|| [0, shifts.len() - 1])(),
            false => {
                op!(|index: usize| [hints[index / RANGE_HINTS], hints[index / RANGE_HINTS + 1]])(
                    index,
                )
            }
        };
        let inner = op!(|index: usize| {
            let near: [usize; 2] = (near)(index);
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
