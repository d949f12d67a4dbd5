//! Writes a view's elements to memory.

use warpsafe::{DeviceSliceMut, Result, prelude::*};

use crate::{View, tile::Tiling, tuning, view::reader};

/// Overwrites `out`, which must be as long as the view.
pub(crate) fn collect_into<V: View>(
    view: &V,
    out: DeviceSliceMut<'_, V::Item, V::Backend>,
) -> Result<()> {
    let (device, len) = (view.device(), view.checked_len()?);
    let tiling = tuning::COLLECT.tiling(device, size_of::<V::Item>());
    // SAFETY: the kernel reads only elements below `len`.
    let item = unsafe { reader(view) };
    tiling.launch(collect_tiles(item, len, out, Const(tiling)), device, len)
}

#[kernel]
fn collect_tiles<T: Element>(
    t: Thread,
    item: impl Fn(usize) -> T,
    len: usize,
    out: &mut [T],
    Const(tiling): Const<Tiling>,
) {
    tiling.specialized(tiling.tile(t.block_index(), len), |tiling, tile| {
        tiling.each_round(t, tile, |round| {
            tiling.store(t, tile, round, &tiling.load(t, tile, round, &item), out);
        });
    });
}
