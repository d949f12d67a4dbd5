//! Sorts a few elements with one launch, by merging in one block. The comparator must be an order.

use warpsafe::{DeviceSliceMut, Result, prelude::*};

use super::{
    block::sort_tile,
    path::{read_in, staging, write_out},
    sorting_tiling,
};
use crate::{
    kernels::input::{Input, Put, Relation},
    size_of,
    tile::Tiling,
};

/// One block that sorts.
#[derive(Clone, Copy)]
pub(crate) struct Sorter(Tiling);

impl Sorter {
    /// The one for so many `T`s, if they are few enough.
    pub(crate) fn new<T: Element, B: Backend>(device: &Device<B>, len: usize) -> Option<Self> {
        let tiling = sorting_tiling(device, size_of::<T>(), len);
        (1..=tiling.size()).contains(&len).then_some(Self(tiling))
    }

    /// Whether it is a thread that is alone.
    pub(crate) fn is_alone(self) -> bool {
        self.0.threads == 1
    }

    /// Sorts keys, and as many values.
    pub(crate) fn sort_in_place<K: Element, V: Element, B: Backend>(
        self,
        keys: DeviceSliceMut<'_, K, B>,
        values: DeviceSliceMut<'_, V, B>,
        less: Relation<'_, K>,
    ) -> Result<()> {
        let device = keys.device();
        self.0.launch(sort_in_place(keys, values, less, Const(self.0)), device, 1)
    }

    /// Calls `put` with each index below the length, and the key and the value that belong there.
    pub(crate) fn sort<K: Element, V: Element, B: Backend>(
        self,
        input: Input<'_, (K, V), B>,
        less: Relation<'_, K>,
        put: Put<'_, (K, V)>,
    ) -> Result<()> {
        self.sort_front(input, &op!(|| usize::MAX), less, put)
    }

    /// The same for no more of the first elements than the device finds as their `count`.
    pub(crate) fn sort_front<K: Element, V: Element, B: Backend>(
        self,
        Input { device, len, item, .. }: Input<'_, (K, V), B>,
        count: &dyn Fn() -> Val<usize>,
        less: Relation<'_, K>,
        put: Put<'_, (K, V)>,
    ) -> Result<()> {
        self.0.launch(sort_front(item, len, count, less, put, Const(self.0)), device, 1)
    }
}

#[kernel(precompiled)]
fn sort_in_place<K: Element, V: Element>(
    t: Thread,
    keys: &mut [K],
    values: &mut [V],
    less: impl Fn(K, K) -> bool,
    Const(tiling): Const<Tiling>,
) {
    let (tile, mut staged) = (tiling.tile(0, keys.len()), staging::<(K, V)>(t, tiling));
    read_in(t, tiling, tile, &mut staged, |i| (keys[i], values[i]));
    sort_tile(t, tiling, tile, &mut staged, |a, b| less(a.0, b.0), || ());
    write_out(t, tiling, tile, &staged, |i, pair| (keys[i], values[i]) = pair);
}

#[kernel(precompiled)]
fn sort_front<K: Element, V: Element>(
    t: Thread,
    item: impl Fn(usize) -> (K, V),
    len: usize,
    count: impl Fn() -> usize,
    less: impl Fn(K, K) -> bool,
    put: impl Fn(usize, (K, V)),
    Const(tiling): Const<Tiling>,
) {
    let (tile, mut staged) = (tiling.tile(0, len.min(count())), staging::<(K, V)>(t, tiling));
    read_in(t, tiling, tile, &mut staged, item);
    sort_tile(t, tiling, tile, &mut staged, |a, b| less(a.0, b.0), || ());
    write_out(t, tiling, tile, &staged, put);
}
