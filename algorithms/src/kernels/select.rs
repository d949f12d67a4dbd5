//! Stable selection in one pass: each warp packs its elements in shared memory, a ballot a row,
//! learns by look-back how many were kept before it, and writes them side by side.

use warpsafe::{Result, prelude::*};

use super::{
    input::{Input, Put, Relation, Test},
    prefix,
    transfer::transfer,
};
use crate::{
    size_of,
    tile::{Phase, Tile, Tiling, copy_alone},
    tuning, warp,
};

/// Where the elements go. Each closure gets an element's rank among its kind, which is at most its index.
pub(crate) struct Selection<'a, T> {
    /// For those whose flag is true.
    pub(crate) keep: Put<'a, T>,
    /// If there is one, an element is kept only if it is not the same as the one before it.
    pub(crate) same: Option<Relation<'a, T>>,
    /// For those of the others that pass a second test.
    pub(crate) second: Option<(Test<'a, T>, Put<'a, T>)>,
    /// For the rest.
    pub(crate) reject: Option<Put<'a, T>>,
    /// Whether `keep` writes to the input.
    pub(crate) in_place: bool,
}

impl<'a, T> Selection<'a, T> {
    pub(crate) fn keeping(keep: Put<'a, T>) -> Self {
        Self { keep, same: None, second: None, reject: None, in_place: false }
    }
}

/// Gives how many were kept, and how many passed the second test.
pub(crate) fn select<T: Element, B: Backend>(
    input: Input<'_, (bool, T), B>,
    selection: Selection<'_, T>,
) -> Result<[usize; 2]> {
    let mut counts = input.device.mailbox(1)?;
    select_counting(input, selection, &mut counts)?;
    counts.get(0)
}

/// Gives how many were kept, where `keep` writes to the input. It need not get those that stay.
pub(crate) fn select_in_place<T: Element, B: Backend>(
    input: Input<'_, (bool, T), B>,
    same: Option<Relation<'_, T>>,
    keep: Put<'_, T>,
) -> Result<usize> {
    let device = input.device;
    if !device.capabilities().starves_blocks {
        return Ok(
            select(input, Selection { same, in_place: true, ..Selection::keeping(keep) })?[0]
        );
    }
    // No tile can wait until the earlier ones have read what it would overwrite.
    let mut spare = device.scratch::<T>(input.len)?;
    let to = spare.slice_mut(..);
    // SAFETY: a rank is below the input's length, and so is the count.
    let put = |rank, item| unsafe { to.traced_store(rank, item) };
    let [kept, _] = select(input, Selection { same, ..Selection::keeping(&put) })?;
    transfer(Input::stored(device, kept, &op!(|i| spare[i])), keep, None).map(|()| kept)
}

/// The same as [`select`] with no wait, which leaves the numbers in the one element of `counts`.
pub(crate) fn select_counting<T: Element, B: Backend>(
    Input { device, len, item, .. }: Input<'_, (bool, T), B>,
    Selection { keep, same, second, reject, in_place }: Selection<'_, T>,
    counts: &mut DeviceVec<[usize; 2], B>,
) -> Result<()> {
    if len == 0 {
        return counts.fill([0; 2]);
    }
    let kinds = 1 + usize::from(second.is_some());
    let bytes = kinds * size_of::<T>().max(4);
    let tuning = if bytes >= size_of::<u64>() { tuning::WIDE_SELECT } else { tuning::SELECT };
    let tiling = tuning.tiling_for(device.capabilities(), bytes, len);
    let mut status = prefix::status(device, tiling, len, kinds * size_of::<usize>())?;

    let (drops_repeats, rejects) = (same.is_some(), reject.is_some());
    let (differ, fail, ignore) = (op!(|_, _| false), op!(|_| false), op!(|_, _| ()));
    let (same, reject) = (same.unwrap_or(&differ), reject.unwrap_or(&ignore));
    for tiling in tiling.phases(device.capabilities(), len) {
        let shape = Const((drops_repeats, rejects, Tiling { in_place, ..tiling }));
        let (status, out) = (&mut status, &mut *counts);
        let launch = match second {
            Some((test, put)) => {
                select_tiles::<_, 2>(item, len, same, test, keep, put, reject, out, status, shape)
            }
            None => select_tiles::<_, 1>(
                item, len, same, &fail, keep, &ignore, reject, out, status, shape,
            ),
        };
        tiling.launch(launch, device, len)?;
    }
    Ok(())
}

/// `KINDS` counts the kinds of element whose number it must learn: the kept, and perhaps the second.
#[kernel(precompiled(KINDS = [1, 2]))]
fn select_tiles<T: Element, const KINDS: usize>(
    t: Thread,
    item: impl Fn(usize) -> (bool, T),
    len: usize,
    same: impl Fn(T, T) -> bool,
    is_second: impl Fn(T) -> bool,
    keep: impl Fn(usize, T),
    put_second: impl Fn(usize, T),
    reject: impl Fn(usize, T),
    counts: &mut [[usize; 2]],
    status: &[Atomic<u64>],
    Const((drops_repeats, rejects, tiling)): Const<(bool, bool, Tiling)>,
) {
    let tile = tiling.tile(prefix::take_tile(t, tiling, status), len);
    let mut staged = t.shared_slice::<T>(KINDS * tiling.size());
    let (first, room) = (tiling.warp_start(t, t.warp_index()), warp::lanes(t) * tiling.items());

    tiling.prefetch(t, tile, len, &item);
    let wanted = (drops_repeats, KINDS > 1, rejects);
    let packed = pack(t, tiling, tile, item, wanted, same, is_second, &mut staged);

    let own: [usize; KINDS] = std::array::from_fn(|kind| packed[kind] as usize);
    let add = |a: [usize; KINDS], b: [usize; KINDS]| -> [usize; KINDS] {
        std::array::from_fn(|kind| a[kind] + b[kind])
    };
    // Its barriers order the staging before the reads.
    let before = prefix::before_warp(t, tiling, tile, own, &[[0; KINDS]], status, add);
    if tiling.phase == Phase::Posting || !tile.has(first) {
        return;
    }
    // After a fault elsewhere the counts may be anything. These bounds keep the ranks' promise.
    let (start, own_len) = (tile.start + first, (tile.len - first).min(room));
    let (kept_before, kept) = (before[0].min(start), own[0].min(own_len));
    let (seconds_before, seconds) = match KINDS {
        1 => (0, 0),
        _ => (before[KINDS - 1].min(start - kept_before), own[KINDS - 1].min(own_len - kept)),
    };
    if t.lane() == 0 && start + own_len == len {
        counts[0] = [kept_before + kept, seconds_before + seconds];
    }
    // A later tile may be reading the last of these.
    if tiling.in_place && kept_before + kept == start + own_len {
        return;
    }
    // SAFETY: no kind has more elements than the warp's part has places.
    let at = |place: usize| unsafe { *staged.get_unchecked(place) };
    let at = |place: usize| if t.block_size() == 1 { at(place) } else { staged[place] };
    write(t, kept, |i| at(first + i), |i, item| keep(kept_before + i, item));
    if KINDS > 1 {
        let put = |i: usize, item| put_second(seconds_before + i, item);
        write(t, seconds, |i| at(tiling.size() + first + i), put);
    }
    if rejects {
        let before = start - kept_before - seconds_before;
        let put = |i: usize, item| reject(before + i, item);
        write(t, own_len - kept - seconds, |i| at(first + (room - 1 - i)), put);
    }
}

/// Shares out so many writes among the lanes.
#[device_fn]
fn write<T: Element>(t: Thread, count: usize, item: impl Fn(usize) -> T, put: impl Fn(usize, T)) {
    if t.block_size() == 1 {
        return copy_alone(t, count, &item, &put);
    }
    share_out(t, count, |i| put(i, item(i)));
}

/// Calls `write_one` with each index below the count, in some lane.
#[device_fn]
pub(super) fn share_out(t: Thread, count: usize, write_one: impl Fn(usize)) {
    #[unroll(tuning::SELECT_WRITES)]
    for i in (t.lane()..count).step_by(warp::lanes(t)) {
        write_one(i);
    }
}

/// In each warp's part of `staged`, what is kept grows from the front and the rest from the back. The
/// second kind has a second tile. It gives how many of the first two kinds this warp has.
#[device_fn]
#[allow(clippy::too_many_arguments, reason = "three of them are the caller's closures")]
fn pack<T: Element>(
    t: Thread,
    tiling: Tiling,
    tile: Tile,
    item: impl Fn(usize) -> (bool, T),
    (drops_repeats, has_seconds, rejects): (bool, bool, bool),
    same: impl Fn(T, T) -> bool,
    is_second: impl Fn(T) -> bool,
    staged: &mut [T],
) -> [u32; 2] {
    let (first, lanes) = (tiling.warp_start(t, t.warp_index()), warp::lanes(t));
    let (last, mut kept, mut seconds) = ((lanes * tiling.items() - 1) as u32, 0, 0);
    // What the last lane had in the row before.
    let mut above = t.local::<T>(1)[0];
    if drops_repeats && tile.has(first) {
        above = item((tile.start + first).max(1) - 1).1;
    }
    tiling.specialized(tile, |tiling, tile| {
        tiling.each_round_seen(t, tile, |round, tile| {
            let loaded = tiling.load(t, tile, round, &item);
            tiling.each_of_round(t, round, |row, place| {
                let (mut is_kept, own) = (tile.has(place) && loaded[row].0, loaded[row].1);
                if drops_repeats {
                    let offered = if t.lane() == lanes - 1 { above } else { own };
                    let before = t.shuffle(offered, (t.lane() + lanes - 1) % lanes);
                    is_kept =
                        is_kept && ((row == 0 && tile.start + place == 0) | !same(before, own));
                    above = own;
                }
                let take = |count: &mut u32, takes: bool| {
                    let (takers, before) = (t.ballot(takes), *count);
                    *count += takers.count_ones();
                    before + warp::count_below(t, takers)
                };
                let rank = take(&mut kept, is_kept);
                let back = last - (((round * tiling.rows + row) * lanes + t.lane()) as u32 - rank);
                // Arithmetic, because a CPU would mispredict a branch.
                let mut to = back + is_kept as u32 * (rank - back);
                // A thread that is alone overwrites what nothing will read.
                if t.block_size() == 1 && !rejects && !has_seconds {
                    to = rank;
                } else if has_seconds {
                    let passes = tile.has(place) && !is_kept && is_second(own);
                    let rank = take(&mut seconds, passes);
                    to += !is_kept as u32 * rank;
                    to += passes as u32 * (tiling.size() as u32 + rank - to);
                }
                // SAFETY: no count exceeds the number of earlier places in the warp's part.
                unsafe { *staged.get_unchecked_mut(first + to as usize) = own };
            });
        });
    });
    [kept, seconds]
}
