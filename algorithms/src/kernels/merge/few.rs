//! Sorts a few elements with one launch, by merging in one block, or in one for each segment.
//! The comparator must be an order.

use warpsafe::{DeviceSliceMut, Result, prelude::*};

use super::{
    block::sort_tile,
    path::{read_in, staging, write_out},
    sorting_tiling,
};
use crate::{
    kernels::{
        input::{Get, Input, Put, Relation},
        offsets::longest_of_few,
    },
    size_of,
    tile::{Tile, Tiling},
    tuning,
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

    /// The one for so many keys and values, if it is also sooner than a radix sort.
    pub(crate) fn of_pairs<K: Element, V: Element, B: Backend>(
        device: &Device<B>,
        len: usize,
    ) -> Option<Self> {
        let most = K::LAYOUT.used_bytes().min(tuning::MOST_LIKELY_PASSES) * tuning::MERGED_PER_PASS;
        Self::new::<(K, V), B>(device, len).filter(|it| !it.is_alone() || len <= most)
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

/// What came of a try to sort few segments.
pub(crate) enum Few {
    Sorted,
    /// The offsets are valid, and the longest segment has so many elements.
    TooLong(usize),
    /// It did not try, or an offset is wrong.
    Unknown,
}

/// Sorts each of `count` segments in a block of its own, if they are few and short and their offsets
/// are valid. `put` gets only indices below the length.
pub(crate) fn sort_few_segments<T: Element, B: Backend>(
    Input { device, len, item, .. }: Input<'_, T, B>,
    (offset, count): (Get<'_, usize>, usize),
    less: Relation<'_, T>,
    put: Put<'_, T>,
) -> Result<Few> {
    let short = tuning::FEW_SHORT_SEGMENTS.tiling(device.capabilities(), size_of::<T>());
    let most = tuning::SEGMENT_SORTING_BLOCKS * device.capabilities().processors as usize;
    // Where the mean is long, one of them is likely to be too long.
    let suits = |it: &Tiling| {
        it.threads > 1 && count <= most && (1..=count.div_ceil(4) * it.size()).contains(&len)
    };
    let Some(tiling) = [short, sorting_tiling(device, size_of::<T>(), 1)].into_iter().find(suits)
    else {
        return Ok(Few::Unknown);
    };
    let mut longest = device.mailbox(1)?;
    let launch = sort_each(item, len, offset, less, put, &mut longest, Const(tiling));
    tiling.launch(launch, device, count * tiling.size())?;
    Ok(match longest.get(0)? {
        longest if longest > len => Few::Unknown,
        longest if longest > tiling.size() => Few::TooLong(longest),
        _ => Few::Sorted,
    })
}

/// Every block checks all offsets, since segments that overlap would have blocks race.
#[kernel(precompiled)]
fn sort_each<T: Element>(
    t: Thread,
    item: impl Fn(usize) -> T,
    len: usize,
    offset: impl Fn(usize) -> usize,
    less: impl Fn(T, T) -> bool,
    put: impl Fn(usize, T),
    told: &mut [usize],
    Const(tiling): Const<Tiling>,
) {
    let (start, end) = (offset(t.block_index()), offset(t.block_index() + 1));
    let longest = longest_of_few(t, (len, t.grid_size()), &offset, told);
    let own = end.min(len).saturating_sub(start).min(tiling.size());
    if longest <= len.min(tiling.size()) && own > 0 {
        let (tile, mut staged) = (Tile { number: 0, start, len: own }, staging::<T>(t, tiling));
        read_in(t, tiling, tile, &mut staged, item);
        sort_tile(t, tiling, tile, &mut staged, less, || ());
        write_out(t, tiling, tile, &staged, put);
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
