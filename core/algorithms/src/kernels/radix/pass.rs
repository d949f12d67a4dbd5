//! One stable pass of Onesweep, which moves each element to its place by one digit.
//!
//! A block sorts its tile in shared memory, learns by look-back where each digit value's elements
//! start in the output, and writes them there side by side.

use warpsafe::prelude::*;

use super::digits::{self, RADIX};
use crate::{
    tile::{Tiling, take_ticket},
    warp,
};

/// A word of the board is a count, a flag above it, and the pass above that, counted from one. So
/// one clearing serves every pass.
const COUNT_BITS: u32 = 56;
/// The count includes all earlier tiles, and the elements with smaller digits.
const RUNNING: u64 = 1 << COUNT_BITS;
const PASS_SHIFT: u32 = COUNT_BITS + 1;

/// `board` starts the first pass as zeros: a ticket for each pass, and `RADIX` words for each tile.
///
/// # Safety
///
/// The keys and the values, in and out, are all equally long.
#[kernel]
pub(super) unsafe fn sort_pass<K: Number, V: Element>(
    t: Thread,
    keys: &[K],
    values: &[V],
    keys_out: &mut [K],
    values_out: &mut [V],
    totals: &[u64],
    board: &[Atomic<u64>],
    pass: u32,
    Const(descending): Const<bool>,
    Const(tiling): Const<Tiling>,
) {
    let (tickets, board) = board.split_at(digits::passes::<K>());
    // For each warp and digit value: first a count, then the next free place in the sorted tile.
    let mut counters = t.shared_slice::<u32>(warp::count(t) * RADIX);
    let mut sorted_codes = t.shared_slice::<K::Bits>(tiling.size());
    let mut sorted_values = t.shared_slice::<V>(tiling.size());
    // For each digit value: what takes a place in the sorted tile to its place in the output.
    let mut shifts = t.shared::<usize, RADIX>();

    for i in (t.index()..counters.len()).step_by(t.block_size()) {
        counters[i] = 0;
    }
    digits::each(t, |_, digit| shifts[digit] = 0);
    // Its barrier orders the zeros before the counting.
    let number = take_ticket(t, &tickets[pass as usize]);
    let own_board = &board[number * RADIX..][..RADIX];

    let tile = tiling.tile(number, keys.len());

    // Padding has the largest code, so it stays behind the tile's elements.
    let (mut codes, mut held_values) = (t.local(tiling.items()), t.local(tiling.items()));
    tiling.specialized(tile, |_, tile| {
        tiling.each(t, |i, place| {
            let from = tile.start + if tile.has(place) { place } else { 0 };
            // SAFETY: the index is in the tile.
            let (key, value) = unsafe { (*keys.get_unchecked(from), *values.get_unchecked(from)) };
            codes[i] =
                if tile.has(place) { digits::encode(key, descending) } else { <K::Bits>::MAX };
            held_values[i] = value;
        });
    });
    tiling.each(t, |i, _| {
        let counter =
            &t.as_atomic(&mut counters)[t.warp_index() * RADIX + digits::digit(codes[i], pass)];
        counter.scope(Scope::Block).fetch_add(1, Ordering::Relaxed);
    });
    // Orders the counting before the sums over warps.
    t.sync_block();

    let mut counts = t.local(digits::per_thread(t));
    digits::each(t, |i, digit| {
        counts[i] = 0;
        #[unroll]
        for warp in 0..warp::count(t) {
            counts[i] += counters[warp * RADIX + digit];
        }
        if digit == RADIX - 1 {
            counts[i] -= (tiling.size() - tile.len) as u32;
        }
        if number > 0 {
            post(&own_board[digit], pass, counts[i] as u64);
        }
    });
    let starts = digits::starts(t, &counts);
    digits::each(t, |i, digit| {
        let mut next = starts[i];
        #[unroll]
        for warp in 0..warp::count(t) {
            next += std::mem::replace(&mut counters[warp * RADIX + digit], next);
        }
    });
    // Orders the warps' first places before the ranking.
    t.sync_block();

    tiling.each(t, |i, _| {
        let rank = take_rank(t, &mut counters, digits::digit(codes[i], pass)) as usize;
        // SAFETY: the ranks are a permutation of the tile's places.
        unsafe {
            *sorted_codes.get_unchecked_mut(rank) = codes[i];
            *sorted_values.get_unchecked_mut(rank) = held_values[i];
        }
    });

    let mut firsts = t.local(digits::per_thread(t));
    if number == 0 {
        digits::each(t, |i, digit| firsts[i] = totals[pass as usize * RADIX + digit]);
        let of_smaller = digits::starts(t, &firsts);
        digits::each(t, |i, _| firsts[i] = of_smaller[i]);
    } else {
        digits::each(t, |i, digit| firsts[i] = look_back(t, board, number, digit, pass));
    }
    digits::each(t, |i, digit| {
        post(&own_board[digit], pass, RUNNING | (firsts[i] + counts[i] as u64));
        // After a fault upstream, waiting threads give up. Then this bound, or the zero that
        // was written first, keeps the others' writes inside the output.
        let first = (firsts[i] as usize).min(keys.len() - counts[i] as usize);
        shifts[digit] = first.wrapping_sub(starts[i] as usize);
    });
    // Orders the sorted tile and the shifts before their reads.
    t.sync_block();

    tiling.specialized(tile, |tiling, tile| {
        tiling.each(t, |_, place| {
            if tile.has(place) {
                let code = sorted_codes[place];
                let to = place.wrapping_add(shifts[digits::digit(code, pass)]);
                // SAFETY: each shift keeps its digit value's elements inside the output.
                unsafe {
                    *keys_out.get_unchecked_mut(to) = digits::decode(code, descending);
                    *values_out.get_unchecked_mut(to) = sorted_values[place];
                }
            }
        });
    });
}

/// Takes the next place from a counter of this warp. Lanes that share one take theirs in order.
#[device_fn]
fn take_rank(t: Thread, counters: &mut [u32], digit: usize) -> u32 {
    let (peers, counter) =
        (warp::peers(t, digit as u32, digits::BITS), t.warp_index() * RADIX + digit);
    let rank = counters[counter] + warp::count_below(t, peers);
    // Orders the peers' reads before the last one's write.
    t.sync_warp();
    if peers >> t.lane() == 1 {
        counters[counter] = rank + 1;
    }
    // Orders that write before the next reads.
    t.sync_warp();
    rank
}

#[device_fn]
fn post(word: &Atomic<u64>, pass: u32, count: u64) {
    word.store((pass as u64 + 1) << PASS_SHIFT | count, Ordering::Relaxed);
}

/// Where this tile's elements with a digit value start in the output.
#[device_fn]
fn look_back(t: Thread, board: &[Atomic<u64>], mut tile: usize, digit: usize, pass: u32) -> u64 {
    let mut first = 0;
    loop {
        let word = board[(tile - 1) * RADIX + digit].load(Ordering::Relaxed);
        if word >> PASS_SHIFT <= pass as u64 {
            t.sleep(20);
            continue;
        }
        first += word % RUNNING;
        if word & RUNNING != 0 {
            return first;
        }
        tile -= 1;
    }
}
