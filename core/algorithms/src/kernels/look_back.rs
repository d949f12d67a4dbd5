//! How a tile learns the total of all earlier tiles.
//!
//! A tile posts its own total at once, and later the total of everything up to its end. A value is
//! posted as 32-bit words, each in one atomic with its state. Words in the same state are of one
//! posting, so no fence is needed, whatever the element's size.

use warpsafe::{Result, prelude::*};

use crate::{tile::take_ticket, warp};

const EMPTY: u64 = 0;
/// The total of this tile alone.
const OWN: u64 = 1;
/// The total of this tile and all before it.
const RUNNING: u64 = 2;

/// More tiles than this keep a GPU's memory busy.
const CROWD: usize = 1024;

/// The pause between looks at a tile that has not posted.
const BACK_OFF_NANOSECONDS: u32 = 500;

/// What the tiles of one launch share: the ticket, and then the words of each. A tile that is alone
/// does not use it.
pub(super) fn board<T: Element, B: Backend>(
    device: &Device<B>,
    tiles: usize,
) -> Result<DeviceVec<u64, B>> {
    if tiles > 1 { device.counters(1 + tiles * words::<T>()) } else { device.scratch(1) }
}

/// The number of this block's tile. The whole block must call it.
#[device_fn]
pub(super) fn take_tile(t: Thread, board: &[Atomic<u64>]) -> usize {
    if t.grid_size() == 1 { 0 } else { take_ticket(t, &board[0]) }
}

/// The atomics of one tile.
#[device_fn]
fn words<T: Element>() -> usize {
    size_of::<T>().div_ceil(4).max(1)
}

/// In one warp: gives what comes before this tile, if anything does. If `needed`, it tells the
/// later tiles about `total`.
#[device_fn]
pub(super) fn exchange<T: Element>(
    t: Thread,
    board: &[Atomic<u64>],
    tile: usize,
    needed: bool,
    total: T,
    init: &[T],
    op: impl Fn(T, T) -> T,
) -> (bool, T) {
    let posts = needed && t.grid_size() > 1 && t.lane() == 0;
    let (has_earlier, earlier) = if tile > 0 {
        if posts {
            post(t, board, tile, OWN, total);
        }
        (true, look_back(t, board, tile, &op))
    } else if let [init] = init {
        (true, *init)
    } else {
        (false, total)
    };
    if posts {
        post(t, board, tile, RUNNING, if has_earlier { op(earlier, total) } else { total });
    }
    (has_earlier, earlier)
}

/// Combines earlier tiles, a lane each, back to one that has posted a running total.
#[device_fn]
fn look_back<T: Element>(
    t: Thread,
    board: &[Atomic<u64>],
    tile: usize,
    op: impl Fn(T, T) -> T,
) -> T {
    let (mut end, mut earlier) = (tile, t.local::<T>(1));
    // The tile before this one has seldom posted yet, and each look slows its posting down.
    if warp::lanes(t) > 1 && t.grid_size() > CROWD {
        t.sleep(BACK_OFF_NANOSECONDS);
    }
    loop {
        // Lane 0 has the nearest tile. The first tile posts only a running total.
        let (state, value) = read::<T>(t, board, end - 1 - t.lane().min(end - 1));
        let running = t.ballot(state == RUNNING);
        let wanted = (running.trailing_zeros() as usize + 1).min(warp::lanes(t));
        if t.any(state == EMPTY && t.lane() < wanted) {
            if t.grid_size() > CROWD {
                t.sleep(BACK_OFF_NANOSECONDS)
            } else {
                t.sleep(BACK_OFF_NANOSECONDS / 10)
            }
            continue;
        }
        let window =
            t.shuffle(warp::reduce_first(t, value, |lane| lane < wanted, |a, b| op(b, a)), 0);
        earlier[0] = if end == tile { window } else { op(window, earlier[0]) };
        if running != 0 {
            return earlier[0];
        }
        end -= wanted;
    }
}

#[device_fn]
fn post<T: Element>(t: Thread, board: &[Atomic<u64>], tile: usize, state: u64, value: T) {
    let value = t.to_words(value);
    #[unroll]
    for i in 0..words::<T>() {
        let word = if i < value.len() { value[i] } else { 0 };
        board[tile * words::<T>() + i].store(state << 32 | word as u64, Ordering::Relaxed);
    }
}

/// A tile's state and value. One that is in the middle of a posting is `EMPTY`.
#[device_fn]
fn read<T: Element>(t: Thread, board: &[Atomic<u64>], tile: usize) -> (u64, T) {
    let (mut state, mut value) = (OWN | RUNNING, t.local(words::<T>()));
    #[unroll]
    for i in 0..words::<T>() {
        let word = board[tile * words::<T>() + i].load(Ordering::Relaxed);
        state &= word >> 32;
        value[i] = word as u32;
    }
    (state, t.read_words(&value))
}
