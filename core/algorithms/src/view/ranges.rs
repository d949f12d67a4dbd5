//! The batched copy of ranges.

use warpsafe::{Error, Result, prelude::*};

use super::{VecOf, get, same_len};
use crate::{prelude::*, search::partition_point};

pub(super) fn gather_ranges<V: View>(
    view: V,
    starts: impl View<Item: Integer, Backend = V::Backend>,
    lengths: impl View<Item: Integer, Backend = V::Backend>,
) -> Result<VecOf<V>> {
    let (len, count) =
        (view.checked_len()?, same_len(starts.checked_len()?, "lengths", lengths.checked_len()?)?);
    let starts = starts.map(|start| start.cast::<usize>()).to_device_vec()?;
    let lengths = lengths.map(|length| length.cast::<usize>());
    let ranges = starts.zip(&lengths);
    if let Some(bad) =
        (&ranges).position(op!(|(start, length)| start > len || length > len - start))?
    {
        let (start, length) = get(&ranges, bad)?;
        return Err(Error::RangeOutOfBounds { start, end: start.saturating_add(length), len });
    }
    // A total that saturates is too large to allocate.
    let ends = lengths.inclusive_scan(|a, b| a.saturating_add(b))?;
    let total = if count == 0 { 0 } else { ends.get(count - 1)? };
    let source = op!(|place| {
        let range = partition_point(0, count, |range| ends[range] <= place);
        starts[range] + (place - if range == 0 { 0 } else { ends[range - 1] })
    });
    (&view).gather(view.device().generate(total, source)).to_device_vec()
}
