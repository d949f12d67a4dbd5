//! What the blocks of a sort tell each other.
//!
//! The board starts as zeros. It has the count of each digit value for each pass, a ticket for each
//! pass, and a word for each digit value of each tile. Such a word is a count, a flag above it, and
//! the pass above that, counted from one. So one clearing serves every pass.

use warpsafe::prelude::*;

use super::digits::{self, RADIX};
use crate::warp;

const COUNT_BITS: u32 = 56;
/// The count includes all earlier tiles, and the elements with smaller digits.
const RUNNING: u64 = 1 << COUNT_BITS;
const PASS_SHIFT: u32 = COUNT_BITS + 1;

/// The tiles that a thread of a GPU reads at once, since each read takes long.
const WINDOW: usize = 4;

/// The pause between looks at a tile that has not posted.
const BACK_OFF_NANOSECONDS: u32 = 20;

/// The words that hold the counts of all keys.
#[device_fn]
pub(super) fn totals<K: Number>() -> usize {
    digits::passes::<K>() * RADIX
}

/// The words of a board for so many tiles. The tickets take as much room as a tile.
pub(super) fn words<K: Number>(tiles: usize) -> usize {
    totals::<K>() + (1 + tiles) * RADIX
}

/// One pass's use of the board.
#[derive(Clone, Copy, Element)]
pub(super) struct Pass {
    /// Its digit.
    pub(super) number: u32,
    tickets: usize,
}

#[device_fn]
impl Pass {
    pub(super) fn new<K: Number>(number: u32) -> Self {
        Self { number, tickets: totals::<K>() }
    }

    pub(super) fn ticket(self) -> usize {
        self.tickets + self.number as usize
    }

    fn word(self, tile: usize, digit: usize) -> usize {
        self.tickets + (1 + tile) * RADIX + digit
    }

    /// Tells how many of a tile's elements have a digit value.
    pub(super) fn post_own(self, board: &[Atomic<u64>], tile: usize, digit: usize, count: u64) {
        let stamp = (self.number as u64 + 1) << PASS_SHIFT;
        board[self.word(tile, digit)].store(stamp | count, Ordering::Relaxed);
    }

    /// Tells where they end in the output.
    pub(super) fn post_running(self, board: &[Atomic<u64>], tile: usize, digit: usize, end: u64) {
        self.post_own(board, tile, digit, RUNNING | end);
    }
}

/// Where a tile's elements start in the output, for each of this thread's digit values. The whole
/// block must call it.
#[device_fn]
pub(super) fn firsts(t: Thread, board: &[Atomic<u64>], pass: Pass, tile: usize) -> Local<u64> {
    let mut firsts = t.local(digits::per_thread(t));
    if tile == 0 {
        let total =
            |digit: usize| board[pass.number as usize * RADIX + digit].load(Ordering::Relaxed);
        digits::each(t, |i, digit| firsts[i] = total(digit));
        let of_smaller = digits::starts(t, &firsts);
        digits::each(t, |i, _| firsts[i] = of_smaller[i]);
    } else {
        digits::each(t, |i, digit| firsts[i] = look_back(t, board, pass, tile, digit));
    }
    firsts
}

#[device_fn]
fn look_back(t: Thread, board: &[Atomic<u64>], pass: Pass, mut tile: usize, digit: usize) -> u64 {
    let (mut first, mut words) = (0, t.local(WINDOW.min(warp::lanes(t))));
    loop {
        #[unroll]
        for k in 0..words.len() {
            words[k] = board[pass.word(tile.saturating_sub(1 + k), digit)].load(Ordering::Relaxed);
        }
        #[unroll]
        for k in 0..words.len() {
            if words[k] >> PASS_SHIFT <= pass.number as u64 {
                t.sleep(BACK_OFF_NANOSECONDS);
                break;
            }
            first += words[k] % RUNNING;
            if words[k] & RUNNING != 0 {
                return first;
            }
            tile -= 1;
        }
    }
}
