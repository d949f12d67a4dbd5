//! Hands each element of a view to a closure.

use warpsafe::{Result, prelude::*};

use crate::{
    tile::Tiling,
    tuning,
    view::{View, reader},
};

/// Calls `put` once with each index below the view's length and the element there, which the same
/// thread has read.
pub(crate) fn transfer<V: View>(
    view: &V,
    put: impl Fn(Val<usize>, Val<V::Item>) -> Val<()>,
) -> Result<()> {
    let (device, len) = (view.device(), view.checked_len()?);
    let tiling = tuning::TRANSFER.tiling(device, size_of::<V::Item>());
    // SAFETY: the kernel reads only elements below `len`.
    let item = unsafe { reader(view) };
    tiling.launch(transfer_tiles(item, len, put, Const(tiling)), device, len)
}

#[kernel]
fn transfer_tiles<T: Element>(
    t: Thread,
    item: impl Fn(usize) -> T,
    len: usize,
    put: impl Fn(usize, T),
    Const(tiling): Const<Tiling>,
) {
    tiling.specialized(tiling.tile(t.block_index(), len), |tiling, tile| {
        tiling.each_round(t, tile, |round| {
            tiling.store(t, tile, round, &tiling.load(t, tile, round, &item), &put);
        });
    });
}
