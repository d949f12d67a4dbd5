//! Stable selection: a scan of the matches gives each its place.

use warpsafe::{Result, prelude::*};

use crate::{View, view::reader};

const THREADS: usize = 256;

pub(crate) fn filter<V: View>(
    view: &V,
    keep: impl Fn(Val<V::Item>) -> Val<bool>,
) -> Result<DeviceVec<V::Item, V::Backend>> {
    let (device, len) = (view.device(), view.checked_len()?);
    let counts = view.map(op!(|item| (keep)(item) as usize)).inclusive_scan(Sum)?;
    let mut kept = device.scratch(if len == 0 { 0 } else { counts.get(len - 1)? })?;
    // SAFETY: the kernel reads only elements below `len`, the length of `counts`.
    let item = unsafe { reader(view) };
    move_matches(item, &counts, &mut kept).launch(device, Grid::covering(len, THREADS))?;
    Ok(kept)
}

#[kernel]
fn move_matches<T: Element>(
    t: Thread,
    item: impl Fn(usize) -> T,
    counts: &[usize],
    kept: &mut [T],
) {
    let i = t.global_index();
    if i < counts.len() {
        let before = if i == 0 { 0 } else { counts[i - 1] };
        if counts[i] > before {
            kept[before] = item(i);
        }
    }
}
