//! Finds the first match, and reads little beyond it.
//!
//! Blocks take the tiles in turn. Each warp works by itself, and stops at a match of its own or once it
//! hears of one before its tile. The warp that ends last writes the answer.

use warpsafe::{DeviceSlice, DeviceSliceMut, Result, prelude::*};

use super::input::{Input, Reads, Relation};
use crate::{
    tile::{Tile, Tiling},
    tuning, warp,
};

/// The index of the first element that is true. It waits for the device.
pub(crate) fn first_match<B: Backend>(input: Input<'_, bool, B>) -> Result<Option<usize>> {
    if input.len == 0 {
        return Ok(None);
    }
    let (mut index, len) = (input.device.mailbox(1)?, input.len);
    first_match_to(input, index.slice_mut(..))?;
    Ok(Some(index.get(0)?).filter(|&index| index < len))
}

/// The same into the one element of `index`, with no wait. That is the length if nothing matches.
pub(crate) fn first_match_to<B: Backend>(
    input @ Input { device, len, item, .. }: Input<'_, bool, B>,
    mut index: DeviceSliceMut<'_, usize, B>,
) -> Result<()> {
    if len == 0 {
        return index.fill(0);
    }
    let tiling = tuning::FIND.tiling_for(device.capabilities(), input.loaded_bytes(), len);
    // A core is handed blocks as it needs them, and a GPU holds all those of a short input.
    let resident = match tiling.occupancy {
        0 => usize::MAX,
        _ => tuning::FINDING_BLOCKS * device.capabilities().processors.max(2) as usize,
    };
    let mut state = device.counters(2)?;
    let launch = find_in_tiles(item, len, &mut state, &mut index, Const(tiling));
    tiling.launch(launch, device, len.min(resident.saturating_mul(tiling.size())))
}

/// The order that a sort's input is found in.
pub(super) enum Found {
    Sorted,
    /// Turning it round sorts it.
    Reversed,
    Unknown,
}

/// Looks at a sort's input, unless waiting for a queue would cost too much. If it `shows_ties`, equal
/// keys must not change places.
pub(super) fn look_at<K: Element, B: Backend>(
    keys: DeviceSlice<'_, K, B>,
    less: Relation<'_, K>,
    shows_ties: bool,
) -> Result<Found> {
    let (device, len) = (keys.device(), keys.checked_len()?);
    if device.capabilities().queues || device.is_recording() {
        return Ok(Found::Unknown);
    }
    if len < tuning::WORTH_A_LOOK {
        // Keys with a fault end the sort here too, before it passes that on to their values.
        return keys.check().map(|()| Found::Unknown);
    }
    if !has_neighbours(keys, &|a, b| less(b, a))? {
        return Ok(Found::Sorted);
    }
    let rises = has_neighbours(keys, &|a, b| if shows_ties { !less(b, a) } else { less(a, b) })?;
    Ok(if rises { Found::Unknown } else { Found::Reversed })
}

/// Whether an element and the next are ever in a relation. It waits for the device.
fn has_neighbours<K: Element, B: Backend>(
    keys: DeviceSlice<'_, K, B>,
    relation: Relation<'_, K>,
) -> Result<bool> {
    // SAFETY: the kernel reads only elements below the length, which is one less than theirs.
    let item = &op!(|i| unsafe { (relation)(*keys.get_unchecked(i), *keys.get_unchecked(i + 1)) });
    let (device, len) = (keys.device(), keys.checked_len()? - 1);
    Ok(first_match(Input { device, len, item, reads: Reads::of::<K>() })?.is_some())
}

/// The state starts as zeros.
#[kernel]
fn find_in_tiles(
    t: Thread,
    matches: impl Fn(usize) -> bool,
    len: usize,
    state: &[Atomic<usize>],
    index: &mut [usize],
    Const(tiling): Const<Tiling>,
) {
    let t = t.any_warp_size();
    // How far the first known match is from the end, and the warps that have ended.
    let (from_end, ended) = (&state[0], &state[1]);
    let mut known = if t.block_size() == 1 { from_end.load(Ordering::Relaxed) } else { 0 };
    let mut own = len;
    for number in (t.block_index()..len.div_ceil(tiling.size())).step_by(t.grid_size()) {
        let tile = tiling.tile(number, len);
        if t.any((own < len) | (known >= len - tile.start)) {
            break;
        }
        // It is used only after this tile, so that the tile's loads need not wait for it.
        known = from_end.load(Ordering::Relaxed);
        tiling.specialized(tile, |tiling, tile| {
            own = first_of_thread(t, tiling, tile, &matches).min(len)
        });
    }
    let first = warp::reduce_first(t, own, |lane| lane < warp::lanes(t), Min);
    if t.lane() == 0 {
        if first < len {
            from_end.fetch_max(len - first, Ordering::Relaxed);
        }
        if ended.fetch_add(1, Ordering::AcqRel) + 1 == t.grid_size() * warp::count(t) {
            index[0] = len - from_end.load(Ordering::Relaxed);
        }
    }
}

/// The index of this thread's first match in a tile, or `usize::MAX`.
#[device_fn]
fn first_of_thread(
    t: Thread,
    tiling: Tiling,
    tile: Tile,
    matches: impl Fn(usize) -> bool,
) -> usize {
    for round in 0..tiling.rounds {
        let mut has_match = false;
        let mut look = |tile: Tile| {
            let flags = tiling.load(t, tile, round, &matches);
            tiling.present_of_round(t, tile, round, |i, _| has_match |= flags[i]);
        };
        if t.block_size() == 1 && tile.has((round + 1) * tiling.rows * tiling.run - 1) {
            look(Tile { len: tiling.size(), ..tile });
        } else if tile.has(tiling.place(t, round, 0)) {
            look(tile);
        } else {
            break;
        }
        if has_match {
            #[unroll(1)]
            for number in 0..tiling.rows * tiling.run {
                let place = tiling.place(t, round, number);
                if tile.has(place) && matches(tile.start + place) {
                    return tile.start + place;
                }
            }
        }
    }
    usize::MAX
}
