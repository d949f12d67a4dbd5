//! Counts elements between given edges. A block searches its own copy of them, which is padded to a power
//! of two, so that each step is a load at a constant offset and a comparison.

use warpsafe::{DeviceSliceMut, Result, prelude::*};

use super::{
    bisect::search,
    find::first_match_to,
    histogram::{Shape, count_tile, histogram, launch},
    input::{Get, Input, Relation},
};
use crate::{
    size_of,
    tuning::{EDGE_STEPS, MOST_SEARCHED_BYTES},
    warp,
};

/// Overwrites `counts`. There is one more `edge` than there are counts, and they mean nothing if one
/// `falls` to the next. The first that does goes to the one element of `fall`, or else the number of counts.
pub(crate) fn between_edges<T: Element, B: Backend>(
    input @ Input { device, len, item, .. }: Input<'_, T, B>,
    edge: Get<'_, T>,
    less: Relation<'_, T>,
    counts: DeviceSliceMut<'_, usize, B>,
    (falls, fall): (Input<'_, bool, B>, DeviceSliceMut<'_, usize, B>),
) -> Result<()> {
    let (edges, room) =
        (counts.slice(..).checked_len()? + 1, device.capabilities().limits.shared_bytes);
    // Then the counters fit beside the edges, so the bins are few.
    let bytes = size_of::<T>().max(size_of::<u32>());
    let fits = |&steps: &u32| edges < 1 << steps && bytes << steps <= room as usize / 4;
    let searches_each = len > 0
        && (size_of::<T>() > 1 || (device.capabilities().queues && len <= MOST_SEARCHED_BYTES));
    let Some(steps) = EDGE_STEPS.into_iter().find(fits).filter(|_| searches_each) else {
        first_match_to(Input { device, ..falls }, fall)?;
        let bin = |item| search(edges, &|i| !less(item, edge(i))) - 1;
        // SAFETY: the bins are not said to be checked.
        return unsafe { histogram(input, (&bin, false), counts) };
    };
    launch(device, len, [size_of::<T>(), size_of::<T>() << steps], counts, |counts, shape| {
        debug_assert!(shape.0, "only few bins have a barrier before the counting");
        count_between(item, len, edge, less, counts, falls.item, fall, Const((shape, steps)))
    })
}

#[kernel(precompiled)]
fn count_between<T: Element>(
    t: Thread,
    item: impl Fn(usize) -> T,
    len: usize,
    edge: impl Fn(usize) -> T,
    less: impl Fn(T, T) -> bool,
    counts: &[Atomic<usize>],
    falls: impl Fn(usize) -> bool,
    fall: &mut [usize],
    Const((shape, steps)): Const<(Shape, u32)>,
) {
    // The barrier of `count_tile` orders this copy before the searches.
    let mut edges = t.shared_slice::<T>(1 << steps);
    for i in (t.index()..edges.len()).step_by(t.block_size()) {
        edges[i] = edge(i.min(counts.len()));
    }
    // One warp checks them, which spares a launch.
    if t.block_index() == 0 && t.warp_index() == 0 {
        let own = (t.lane()..counts.len()).step_by(warp::lanes(t)).find(|&i| falls(i));
        let first =
            warp::reduce_first(t, own.unwrap_or(counts.len()), |lane| lane < warp::lanes(t), Min);
        if t.lane() == 0 {
            fall[0] = first;
        }
    }
    // A round's searches come before its atomics, which no load could pass, so they run side by side.
    let bin = |i: usize| {
        let (item, mut reached) = (item(i), 0u32);
        #[unroll]
        for step in (0..steps).rev() {
            // SAFETY: all steps together are one less than the length.
            let edge = unsafe { *edges.get_unchecked(reached as usize + ((1 << step) - 1)) };
            reached += if less(item, edge) { 0 } else { 1 << step };
        }
        reached.wrapping_sub(1)
    };
    // SAFETY: the bins are not said to be checked.
    unsafe { count_tile(t, (shape, false), len, bin, |bin| (bin as usize, true), |_| 0, counts) }
}
