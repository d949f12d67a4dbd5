//! How each warp of a block learns what comes before its part of the tile.
//!
//! The status of the tiles starts with the ticket. A value is posted as 32-bit words, each in one
//! atomic with its state. Words in the same state are of one posting, whatever the element's size.
//!
//! Floats keep apart what comes before a warp in its tile, before the tile in its *group* of as many
//! tiles as a warp has lanes, and before the group. Each is the last finished result of the level
//! below, so a scan that applies them in turn never falls and stands still at a zero. The groups keep
//! a look-back that has to go from the left short.
//!
//! Where a block must not wait for another, the block that posts last in the first [phase](Phase)
//! replaces the totals by those two prefixes.

use warpsafe::{Result, prelude::*};

use super::look_back::{EMPTY, OWN, RUNNING, look_back, take_ticket};
use crate::{
    size_of,
    tile::{Phase, Tile, Tiling},
    tuning::{GROUP_PAUSE, LONG_PAUSE, MANY_TILES, SHORT_PAUSE},
    warp,
};

/// Room for the status of each tile and each group, for values of so many bytes. A tile that is alone
/// uses none.
pub(super) fn status<B: Backend>(
    device: &Device<B>,
    tiling: Tiling,
    len: usize,
    bytes: usize,
) -> Result<DeviceVec<u64, B>> {
    match tiling.tiles(len) {
        ..=1 => device.scratch(1),
        tiles => device.counters(1 + (tiles + tiles.div_ceil(tiling.lanes(device))) * words(bytes)),
    }
}

/// The atomics of one status.
#[device_fn]
pub(super) fn words(bytes: usize) -> usize {
    bytes.div_ceil(4).max(1)
}

/// The number of this block's tile. The whole block must call it.
#[device_fn]
pub(super) fn take_tile(t: Thread, tiling: Tiling, status: &[Atomic<u64>]) -> usize {
    // A grid has fewer than 2^32 blocks. As a narrow number, it shows that no index overflows.
    take_wide_tile(t, tiling, status) as u32 as usize
}

/// The same, with no bound that a compiler knows.
#[device_fn]
pub(super) fn take_wide_tile(t: Thread, tiling: Tiling, status: &[Atomic<u64>]) -> usize {
    if tiling.phase != Phase::Whole {
        return t.block_index();
    }
    if t.grid_size() == 1 { 0 } else { take_ticket(t, &status[0]) }
}

/// In one warp of each block: whether all others have been here. If so, it sees what they posted.
#[device_fn]
pub(super) fn posts_last(t: Thread, status: &[Atomic<u64>]) -> bool {
    let before = if t.lane() == 0 { status[0].fetch_add(1, Ordering::AcqRel) } else { 0 };
    // Orders what lane 0 has acquired before the other lanes' reads.
    t.sync_warp();
    t.shuffle(before, 0) as usize + 1 == t.grid_size()
}

/// Everything that comes before this warp's part of the tile, given each whole part's total. Where
/// nothing does, or the launch only posts, the value is unspecified. The whole block must call it.
#[device_fn]
pub(super) fn before_warp<T: Element>(
    t: Thread,
    tiling: Tiling,
    tile: Tile,
    total: T,
    init: &[T],
    status: &[Atomic<u64>],
    op: impl Fn(T, T) -> T,
) -> T {
    let levels = prefixes(t, tiling, tile, total, init, status, &op, |_| false, || ());
    let (mut has_any, mut before) = levels[0];
    if tiling.phase == Phase::Posting {
        return before;
    }
    #[unroll]
    for level in 1..levels.len() {
        let (has, prefix) = levels[level];
        if has {
            before = if has_any { op(prefix, before) } else { prefix };
        }
        has_any |= has;
    }
    before
}

/// The same as one or more levels, from the nearest outwards, each with whether it has anything. The
/// warps call `meanwhile` as the first starts to look back, which ends at a total that `restarts`: one that `op` gives
/// whatever comes before it.
#[device_fn]
#[allow(clippy::too_many_arguments, reason = "three of them are the caller's closures")]
pub(super) fn prefixes<T: Element>(
    t: Thread,
    tiling: Tiling,
    tile: Tile,
    total: T,
    init: &[T],
    status: &[Atomic<u64>],
    op: impl Fn(T, T) -> T,
    restarts: impl Fn(T) -> bool,
    meanwhile: impl Fn(),
) -> Local<(bool, T)> {
    let (warps, group) = (warp::count(t), warp::lanes(t));
    let is_nested = t.has_floats::<T>() && group > 1;
    let mut of_warps = t.shared_slice::<T>(if is_nested { warps + 2 } else { warps });
    if t.lane() == 0 {
        of_warps[t.warp_index()] = total;
    }
    // Orders each warp's total before the first warp's reads.
    t.sync_block();
    meanwhile();
    if t.warp_index() == 0 {
        let whole = |warp| tile.has(tiling.warp_start(t, warp + 1) - 1);
        match is_nested {
            true => nested_prefixes(
                t,
                &mut of_warps,
                tile.len / tiling.warp_start(t, 1),
                (tile.number, tiling.phase),
                init,
                status,
                &op,
                &restarts,
            ),
            false => joined_prefixes(
                t,
                &mut of_warps,
                whole,
                (tile.number, tiling),
                init,
                status,
                &op,
                &restarts,
            ),
        }
    }
    // Orders the first warp's prefixes before each warp's read.
    t.sync_block();
    let mut levels = t.local(if is_nested { 3 } else { 1 });
    let has_own = t.warp_index() > 0;
    if is_nested {
        levels[0] = (has_own, of_warps[t.warp_index()]);
        levels[1] = (!tile.number.is_multiple_of(group), of_warps[warps]);
        levels[2] = (!init.is_empty() | (tile.number >= group), of_warps[warps + 1]);
    } else {
        levels[0] = (!init.is_empty() | (tile.number > 0) | has_own, of_warps[t.warp_index()]);
    }
    levels
}

/// In one warp: replaces the total of each warp that is `whole` by everything that comes before it.
#[device_fn]
#[allow(clippy::too_many_arguments, reason = "three of them are the caller's closures")]
fn joined_prefixes<T: Element>(
    t: Thread,
    of_warps: &mut [T],
    whole: impl Fn(usize) -> bool,
    (tile, tiling): (usize, Tiling),
    init: &[T],
    all: &[Atomic<u64>],
    op: impl Fn(T, T) -> T,
    restarts: impl Fn(T) -> bool,
) {
    let status = &all[1..];
    let (warps, lane) = (of_warps.len(), t.lane());
    let through = warp::scan_first(t, of_warps[lane % warps], lane < warps && whole(lane), &op);
    let (below, total) = (t.shuffle_up(through, 1), t.shuffle(through, warps - 1));
    // The tile before this one has seldom posted yet, and each look slows its posting down.
    let wait = || {
        if warp::lanes(t) > 1 && t.grid_size() > MANY_TILES {
            t.sleep(LONG_PAUSE);
        }
    };
    // A tile that is not whole is the last, and nothing waits for it.
    let own = (whole(warps - 1), total);
    let (has_earlier, earlier) = match tiling.phase {
        Phase::Whole => {
            exchange(t, status, (tile, tiling.in_place), own, init, &op, restarts, wait)
        }
        Phase::Posting => return post_total(t, all, tile, own, init, &op),
        Phase::Reading => {
            let (near, far) = posted_prefixes(t, status, tile);
            let has_far = !init.is_empty() | (tile >= warp::lanes(t));
            match tile.is_multiple_of(warp::lanes(t)) {
                true => (has_far, far),
                false => (true, if has_far { op(far, near) } else { near }),
            }
        }
    };

    if lane == 0 {
        of_warps[0] = earlier;
    } else if lane < warps && whole(lane - 1) {
        of_warps[lane] = if has_earlier { op(earlier, below) } else { below };
    }
}

/// In one warp: replaces the totals of the warps, of which so many are `whole`, by what comes before
/// each in the tile. After them it puts what comes before the tile in its group, and before the group.
#[device_fn]
#[allow(clippy::too_many_arguments, reason = "two of them are the caller's closures")]
fn nested_prefixes<T: Element>(
    t: Thread,
    of_warps: &mut [T],
    whole: usize,
    (tile, phase): (usize, Phase),
    init: &[T],
    all: &[Atomic<u64>],
    op: impl Fn(T, T) -> T,
    restarts: impl Fn(T) -> bool,
) {
    let status = &all[1..];
    let (warps, lane) = (of_warps.len() - 2, t.lane());
    let through = warp::scan_from_left(t, of_warps[lane % warps], whole.min(warps), &op);
    let (below, total) = (t.shuffle_up(through, 1), t.shuffle(through, warps - 1));
    let (near, far) = match phase {
        Phase::Whole => {
            await_prefixes(t, status, (tile, lane), (whole, warps, total), init, &op, restarts)
        }
        Phase::Posting => return post_total(t, all, tile, (whole == warps, total), init, &op),
        Phase::Reading => posted_prefixes(t, status, tile),
    };

    if lane == 0 {
        (of_warps[warps], of_warps[warps + 1]) = (near, far);
    } else if lane < warps {
        of_warps[lane] = below;
    }
}

/// The statuses of the groups, which follow those of the tiles.
#[device_fn]
fn groups<T: Element>(t: Thread, status: &[Atomic<u64>]) -> &[Atomic<u64>] {
    &status[(t.grid_size() * words(size_of::<T>())).min(status.len())..]
}

/// In one warp, after [`post_total`]: what comes before the tile in its group, and before the group.
#[device_fn]
fn posted_prefixes<T: Element>(t: Thread, status: &[Atomic<u64>], tile: usize) -> (T, T) {
    // Orders the lanes' reads of shared memory before lane 0 goes on.
    t.sync_warp();
    (
        read(t, status, tile, false).1,
        read(t, groups::<T>(t, status), tile / warp::lanes(t), false).1,
    )
}

/// In one warp: posts the tile's total if it is `needed`. The last to come gives each tile what comes
/// before it in its group, and each group what comes before it.
#[device_fn]
fn post_total<T: Element>(
    t: Thread,
    all: &[Atomic<u64>],
    tile: usize,
    (needed, total): (bool, T),
    init: &[T],
    op: impl Fn(T, T) -> T,
) {
    let status = &all[1..];
    if needed && t.lane() == 0 {
        post(t, status, tile, (OWN, total), false);
    }
    if !posts_last(t, all) {
        return;
    }
    let (lane, group, last) = (t.lane(), warp::lanes(t), t.grid_size() - 1);
    let mut far = if let [init] = init { *init } else { t.local::<T>(1)[0] };
    for first in (0..=last).step_by(group) {
        let (count, has_far) = ((last - first).min(group), !init.is_empty() | (first > 0));
        let own = read::<T>(t, status, (first + lane).min(last), false).1;
        let through = warp::scan_from_left(t, own, count, &op);
        // Orders the reads of the totals before they are replaced.
        t.sync_warp();
        if lane < count.min(group - 1) {
            post(t, status, first + lane + 1, (RUNNING, through), false);
        }
        if has_far && lane == 0 {
            post(t, groups::<T>(t, status), first / group, (RUNNING, far), false);
        }
        let total = t.shuffle(through, group - 1);
        if count == group {
            far = if has_far { op(far, total) } else { total };
        }
    }
}

/// In one warp: looks back for what comes before the tile in its group, and before the group.
#[device_fn]
fn await_prefixes<T: Element>(
    t: Thread,
    status: &[Atomic<u64>],
    (tile, lane): (usize, usize),
    (whole, warps, total): (usize, usize, T),
    init: &[T],
    op: impl Fn(T, T) -> T,
    restarts: impl Fn(T) -> bool,
) -> (T, T) {
    let group = warp::lanes(t);
    if whole == warps && t.grid_size() > 1 && lane == 0 {
        post(t, status, tile, (OWN, total), false);
    }
    let (first, ends_group) = (tile - tile % group, whole == warps && tile % group == group - 1);
    let read_in_group =
        |other: usize| (other <= first, read::<T>(t, status, other.max(first), false));
    // Within the group, its first tile's own total is a running one.
    let decode = |(is_first, (state, value)): (bool, (u64, T))| {
        (if state == OWN && (is_first || restarts(value)) { RUNNING } else { state }, value)
    };
    if t.grid_size() > MANY_TILES {
        t.sleep(GROUP_PAUSE);
    }
    let near = match tile > first {
        true => look_back(t, tile, [group, 1], read_in_group, decode, &op, || pause(t)),
        false => total,
    };
    let of_group = (ends_group, if ends_group { op(near, total) } else { total });
    let groups = groups::<T>(t, status);
    (near, exchange(t, groups, (tile / group, false), of_group, init, op, restarts, || ()).1)
}

/// In one warp: gives what comes before this tile, if anything does. If it is `needed`, it tells the
/// later tiles about the total. If it `orders`, what the earlier blocks did before comes before this.
#[device_fn]
#[allow(clippy::too_many_arguments, reason = "three of them are the caller's closures")]
fn exchange<T: Element>(
    t: Thread,
    status: &[Atomic<u64>],
    (tile, orders): (usize, bool),
    (needed, total): (bool, T),
    init: &[T],
    op: impl Fn(T, T) -> T,
    restarts: impl Fn(T) -> bool,
    wait: impl Fn(),
) -> (bool, T) {
    let posts = needed && t.grid_size() > 1 && t.lane() == 0;
    let (has_earlier, earlier) = if tile > 0 {
        if posts {
            post(t, status, tile, (OWN, total), orders);
        }
        wait();
        let read_tile = |other: usize| read::<T>(t, status, other, orders);
        let decode = |(state, value): (u64, T)| {
            (if !orders && state == OWN && restarts(value) { RUNNING } else { state }, value)
        };
        (true, look_back(t, tile, [warp::lanes(t), 1], read_tile, decode, &op, || pause(t)))
    } else if let [init] = init {
        (true, *init)
    } else {
        (false, total)
    };
    // Orders what the other lanes have read, in shared memory and of earlier tiles, before lane 0 goes on.
    t.sync_warp();
    if posts {
        post(
            t,
            status,
            tile,
            (RUNNING, if has_earlier { op(earlier, total) } else { total }),
            orders,
        );
    }
    (has_earlier, earlier)
}

#[device_fn]
pub(super) fn pause(t: Thread) {
    if t.grid_size() > MANY_TILES { t.sleep(LONG_PAUSE) } else { t.sleep(SHORT_PAUSE) }
}

#[device_fn]
pub(super) fn post<T: Element>(
    t: Thread,
    status: &[Atomic<u64>],
    tile: usize,
    (state, value): (u64, T),
    releases: bool,
) {
    let (value, words) = (t.to_words(value), words(size_of::<T>()));
    #[unroll]
    for i in 0..words {
        let word = if i < value.len() { value[i] } else { 0 };
        status[tile * words + i].store(
            state << 32 | word as u64,
            if releases && i == 0 { Ordering::Release } else { Ordering::Relaxed },
        );
    }
}

/// A tile's state and value. One that is in the middle of a posting is [`EMPTY`].
#[device_fn]
pub(super) fn read<T: Element>(
    t: Thread,
    status: &[Atomic<u64>],
    tile: usize,
    acquires: bool,
) -> (u64, T) {
    let count = words(size_of::<T>());
    let (own, mut value) = (&status[tile * count..][..count], t.local(count));
    let mut state = EMPTY | OWN | RUNNING;
    #[unroll]
    for i in 0..count {
        let word =
            own[i].load(if acquires && i == 0 { Ordering::Acquire } else { Ordering::Relaxed });
        state &= word >> 32;
        value[i] = word as u32;
    }
    (state, t.read_words(&value))
}
