//! What the blocks of a sort tell each other.
//!
//! It starts as zeros. It has the count of each digit value for each pass, a ticket for each pass, a sample's
//! repeats, and a status word for each digit value of each tile. Such a word is a count, a flag above it that says
//! whether the count is a running one, and the pass above that, counted from one. So one clearing
//! serves every pass.
//!
//! Where a block must not wait for another, a first [phase](Phase) posts every tile's own counts. A look
//! back then always finds something, and the tickets only keep it short.

use std::ops::Range;

use warpsafe::prelude::*;

use super::{
    digits::{self, RADIX},
    local::repeats,
};
use crate::{
    kernels::look_back::{EMPTY, OWN, RUNNING, look_back, take_ticket},
    tile::Phase,
    tuning::{DIGIT_PAUSE, DIGIT_WINDOW},
    warp,
};

/// The count includes all earlier tiles, and the elements with smaller digits.
const RUNNING_FLAG: u64 = 1 << 56;
const PASS_SHIFT: u32 = 57;

/// The words that hold the counts of all keys.
#[device_fn]
pub(super) fn totals<K: Element>() -> usize {
    digits::passes::<K>() * RADIX
}

/// The words after the tickets, which hold a sample's [`Repeats`](super::local::repeats::Repeats).
pub(super) fn repeats<K: Element>() -> Range<usize> {
    let start = totals::<K>() + digits::passes::<K>();
    start..start + repeats::COUNTS
}

/// The words for so many tiles. The tickets and the repeats take as much room as a tile.
pub(super) fn words<K: Element>(tiles: usize) -> usize {
    totals::<K>() + (1 + tiles) * RADIX
}

/// One tile's turn in one pass.
#[derive(Clone, Copy, Element)]
pub(super) struct Turn {
    pass: u32,
    pub(super) tile: usize,
    tickets: usize,
}

#[device_fn]
impl Turn {
    /// Takes the next tile of a pass. The whole block must call it, and it includes a barrier.
    pub(super) fn take<K: Element>(
        t: Thread,
        status: &[Atomic<u64>],
        pass: u32,
        phase: Phase,
    ) -> Self {
        let tickets = totals::<K>();
        if phase == Phase::Posting {
            t.sync_block();
            return Self { pass, tile: t.block_index(), tickets };
        }
        Self { pass, tile: take_ticket(t, &status[tickets + pass as usize]), tickets }
    }

    fn word(self, tile: usize, digit: usize) -> usize {
        self.tickets + (1 + tile) * RADIX + digit
    }

    /// Tells how many of the tile's elements have a digit value.
    pub(super) fn post(self, status: &[Atomic<u64>], digit: usize, count: u64) {
        let stamp = (self.pass as u64 + 1) << PASS_SHIFT;
        status[self.word(self.tile, digit)].store(stamp | count, Ordering::Relaxed);
    }

    fn decode(self, word: u64) -> (u64, u64) {
        let posted = if word & RUNNING_FLAG != 0 { RUNNING } else { OWN };
        (if word >> PASS_SHIFT > self.pass as u64 { posted } else { EMPTY }, word % RUNNING_FLAG)
    }

    /// Where the tile's elements start in the output, for each of this thread's digit values, of which
    /// it has these `counts`. It tells the later tiles where they end. The whole block must call it.
    pub(super) fn firsts(self, t: Thread, status: &[Atomic<u64>], counts: &[u32]) -> Local<u64> {
        let mut firsts = t.local(digits::per_thread(t));
        if self.tile == 0 {
            let total =
                |digit: usize| status[self.pass as usize * RADIX + digit].load(Ordering::Relaxed);
            digits::each(t, |i, digit| firsts[i] = total(digit));
            let of_smaller = digits::starts(t, &firsts);
            digits::each(t, |i, _| firsts[i] = of_smaller[i]);
        } else {
            let window = [1, DIGIT_WINDOW.min(warp::lanes(t))];
            digits::each(t, |i, digit| {
                let read = |tile| status[self.word(tile, digit)].load(Ordering::Relaxed);
                let decode = |word| self.decode(word);
                firsts[i] =
                    look_back(t, self.tile, window, read, decode, Sum, || t.sleep(DIGIT_PAUSE));
            });
        }
        digits::each(t, |i, digit| {
            self.post(status, digit, RUNNING_FLAG | (firsts[i] + counts[i] as u64))
        });
        firsts
    }
}
