//! Sorts a few keys with one launch, by merging in one block.

use warpsafe::prelude::*;

use crate::{
    kernels::merge::{read_in, sort_tile, staging, write_out},
    tile::Tiling,
};

/// The keys and the values are equally long, and fit a tile.
#[kernel(precompiled)]
pub(super) fn sort_in_block<K: Element, V: Element>(
    t: Thread,
    keys: &mut [K],
    values: &mut [V],
    less: impl Fn(K, K) -> bool,
    Const(tiling): Const<Tiling>,
) {
    let tile = tiling.tile(0, keys.len());
    let mut staged = staging::<(K, V)>(t, tiling);
    read_in(t, tiling, tile, &mut staged, |i| (keys[i], values[i]));
    sort_tile(t, tiling, tile, &mut staged, |a, b| less(a.0, b.0), || ());
    write_out(t, tiling, tile, &staged, |i, pair| (keys[i], values[i]) = pair);
}
