//! Sorts a few keys with one launch, by merging in one block.

use warpsafe::prelude::*;

use super::digits;
use crate::{
    kernels::merge::{read_in, sort_tile, staging, write_out},
    tile::Tiling,
};

/// The keys and the values are equally long, and fit a tile.
#[kernel]
pub(super) fn sort_in_block<K: Number, V: Element>(
    t: Thread,
    keys: &mut [K],
    values: &mut [V],
    Const(descending): Const<bool>,
    Const(tiling): Const<Tiling>,
) {
    let tile = tiling.tile(0, keys.len());
    let mut staged = staging::<(K::Bits, V)>(t, tiling);
    read_in(t, tiling, tile, &mut staged, |i| (digits::encode(keys[i], descending), values[i]));
    sort_tile(t, tiling, tile, &mut staged, |a, b| a.0 < b.0, || ());
    write_out(t, tiling, tile, &staged, |i, (code, value)| {
        (keys[i], values[i]) = (digits::decode(code, descending), value);
    });
}
