//! The batched copy of ranges.

use warpsafe::{Error, Result, prelude::*};

use super::{get, write_out};
use crate::{check::same_len, kernels::bisect::partition_point, prelude::*};

/// Copies into the view that `open` gives for the total length, and hands that back.
pub(super) fn gather_ranges<V: View, O: ViewMut<Item = V::Item, Backend = V::Backend>>(
    view: &V,
    starts: impl View<Item: Integer, Backend = V::Backend>,
    lengths: impl View<Item: Integer, Backend = V::Backend>,
    open: impl FnOnce(usize) -> Result<O>,
) -> Result<O> {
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
    let mut out = open(total)?;
    write_out(view.gather(view.device().generate(total, source)), &mut out)?;
    Ok(out)
}
