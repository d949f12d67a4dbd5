//! Decoupled look-back (Merrill and Garland, 2016): how a tile learns the total of all earlier tiles.
//!
//! A tile posts its own total at once, and later the total of everything up to its end. Each posting
//! is a *status*: a state and a value, in the same atomics, so that no fence is needed.

use warpsafe::prelude::*;

use crate::warp;

pub(super) const EMPTY: u64 = 0;
/// The value is the total of this tile alone.
pub(super) const OWN: u64 = 1;
/// It is the total of this tile and all before it.
pub(super) const RUNNING: u64 = 2;

/// The next tile's number, for the whole block. Blocks start in any order, so one that waits for
/// earlier tiles needs this to know that their blocks have started. It includes a barrier.
#[device_fn]
pub(super) fn take_ticket(t: Thread, tickets: &Atomic<u64>) -> usize {
    let mut ticket = t.shared::<u64, 1>();
    if t.index() == 0 {
        ticket[0] = tickets.fetch_add(1, Ordering::Relaxed);
    }
    // Orders that write before the reads.
    t.sync_block();
    ticket[0] as usize
}

/// Combines the tiles before `tile`, back to one that has posted a running total.
///
/// So many `lanes` of a warp, which is one or all, look together, each at `rows` tiles at once. `read`
/// loads a tile's words, and `decode` makes its status of them once all loads are under way. Floats
/// are combined from the left, and only from a running total in the first row, so that the result is
/// the same whichever tiles have posted one.
#[device_fn]
pub(super) fn look_back<T: Element, W: Element>(
    t: Thread,
    tile: usize,
    [lanes, rows]: [usize; 2],
    read: impl Fn(usize) -> W,
    decode: impl Fn(W) -> (u64, T),
    op: impl Fn(T, T) -> T,
    pause: impl Fn(),
) -> T {
    // Lane 0 has the nearest tile. The first tile posts only a running total.
    let (lane, mut end, mut earlier) = (t.lane() % lanes, tile, t.local::<T>(1)[0]);
    let vote = |holds: bool| if lanes > 1 { t.ballot(holds) } else { holds as u32 };
    loop {
        let mut words = t.local(rows);
        #[unroll]
        for row in 0..rows {
            words[row] = read(end.saturating_sub(1 + row * lanes + lane));
        }
        #[unroll]
        for row in 0..rows {
            let (state, value) = decode(words[row]);
            let running = vote(state == RUNNING);
            let wanted =
                if lanes > 1 { (running.trailing_zeros() as usize + 1).min(lanes) } else { 1 };
            if vote(state == EMPTY && lane < wanted) != 0 || (t.has_floats::<T>() && running == 0) {
                pause();
                break;
            }
            let total = if lanes > 1 { row_total(t, value, wanted, &op) } else { value };
            earlier = if t.has_floats::<T>() || end == tile { total } else { op(total, earlier) };
            if t.has_floats::<T>() || running != 0 {
                return earlier;
            }
            end -= lanes;
        }
    }
}

/// The values of the first `count` lanes, combined from the last of them to lane 0.
#[device_fn]
fn row_total<T: Element>(t: Thread, value: T, count: usize, op: impl Fn(T, T) -> T) -> T {
    if t.has_floats::<T>() {
        let in_order = t.shuffle(value, (count - 1).saturating_sub(t.lane()));
        return t.shuffle(warp::scan_from_left(t, in_order, count, &op), count - 1);
    }
    t.shuffle(warp::reduce_first(t, value, |lane| lane < count, |a, b| op(b, a)), 0)
}
