//! Checks all indices and then writes, with one launch.
//!
//! The blocks with the first tickets check. The others wait for those, and then transfer a tile each, unless an index
//! was wrong. One word has all that, so a block that starts late learns it with its ticket. Where blocks must not
//! wait, the two kinds are two phases.

use warpsafe::{Ordering::Relaxed, Result, prelude::*};

use super::{
    input::{Input, Put},
    transfer::{tiling, transfer_tile},
};
use crate::{
    tile::{Phase, Tiling},
    tuning::{CHECKED_BY_THREAD, CHECKED_IN_BLOCK, SHORT_PAUSE},
    warp,
};

/// Above the tickets, the word counts the blocks that found nothing wrong. Its top bit says that one did.
const PASSED: u64 = 1 << u32::BITS;
const WRONG: u64 = 1 << (u64::BITS - 1);

/// [Transfers](super::transfer::transfer) some elements unless an index `is_wrong`, and says whether it did.
pub(crate) fn transfer_unless<T: Element, B: Backend>(
    is_wrong: Input<'_, bool, B>,
    input @ Input { device, len, item, .. }: Input<'_, T, B>,
    put: Put<'_, T>,
    collides_among: Option<usize>,
) -> Result<bool> {
    let (tiling, mut told) = (tiling(&input, collides_among)?, device.mailbox(1)?);
    let alone = CHECKED_IN_BLOCK.tiling(device.capabilities(), size_of::<u32>());
    if len <= alone.threads {
        alone.launch(in_one_block(is_wrong.item, &mut told, item, len, put), device, len)?;
        return told.get(0);
    }
    let (checkers, mut word) =
        (len.div_ceil(tiling.threads * CHECKED_BY_THREAD), device.counters(1)?);
    let all = checkers * tiling.size() + len;
    for tiling in tiling.phases(device.capabilities(), all) {
        let launch = by_tickets(
            is_wrong.item,
            checkers,
            &mut word,
            &mut told,
            item,
            len,
            put,
            Const(tiling),
        );
        let covered = match tiling.phase {
            Phase::Whole => all,
            Phase::Posting => all - len,
            Phase::Reading => len,
        };
        tiling.launch(launch, device, covered)?;
    }
    told.get(0)
}

/// It has a thread for each element.
#[kernel(precompiled)]
fn in_one_block<T: Element>(
    t: Thread,
    is_wrong: impl Fn(usize) -> bool,
    told: &mut [bool],
    item: impl Fn(usize) -> T,
    len: usize,
    put: impl Fn(usize, T),
) {
    let has_passed = passes(t, (0, len), 1, is_wrong);
    if t.index() == 0 {
        told[0] = has_passed;
    }
    if has_passed && t.index() < len {
        put(t.index(), item(t.index()));
    }
}

#[kernel(precompiled)]
fn by_tickets<T: Element>(
    t: Thread,
    is_wrong: impl Fn(usize) -> bool,
    checkers: usize,
    word: &[Atomic<u64>],
    told: &mut [bool],
    item: impl Fn(usize) -> T,
    len: usize,
    put: impl Fn(usize, T),
    Const(tiling): Const<Tiling>,
) {
    let seen = take_turn(t, tiling.phase, checkers, &word[0]);
    let ticket = seen as u32 as usize;
    if ticket < checkers {
        let has_passed = passes(t, (ticket, len), CHECKED_BY_THREAD, is_wrong);
        if t.index() == 0 && has_passed {
            word[0].fetch_add(PASSED, Relaxed);
        } else if t.index() == 0 {
            word[0].fetch_or(WRONG, Relaxed);
        }
        return;
    }
    if ticket == checkers && t.index() == 0 {
        told[0] = seen & WRONG == 0;
    }
    if seen & WRONG == 0 {
        transfer_tile(t, tiling, (ticket - checkers, len), item, put);
    }
}

/// The word with this block's ticket, and unless that is one to check, with the verdict. The whole block must call it.
#[device_fn]
fn take_turn(t: Thread, phase: Phase, checkers: usize, word: &Atomic<u64>) -> u64 {
    let mut seen = t.shared::<u64, 1>();
    if t.index() == 0 {
        let mut latest = word.fetch_add(1, Relaxed);
        let ticket = latest % PASSED;
        // Another thread's fault ends this one in the loop, and the others must then write nothing.
        seen[0] = ticket | WRONG;
        // With the top bit set, it is more than any count.
        while phase == Phase::Whole
            && ticket >= checkers as u64
            && latest / PASSED < checkers as u64
        {
            t.sleep(SHORT_PAUSE);
            latest = word.load(Relaxed);
        }
        seen[0] = ticket | latest & WRONG;
    }
    // Orders that write before the reads.
    t.sync_block();
    seen[0]
}

/// Whether no index is wrong in the part of this number, of which each thread has so many. The whole block must call it.
#[device_fn]
fn passes(
    t: Thread,
    (part, len): (usize, usize),
    each: usize,
    is_wrong: impl Fn(usize) -> bool,
) -> bool {
    let t = t.any_warp_size();
    let (mut has_wrong, mut of_warps) = (false, t.shared_slice::<bool>(warp::count(t)));
    #[unroll]
    for k in 0..each {
        has_wrong |= is_wrong(((part * each + k) * t.block_size() + t.index()).min(len - 1));
    }
    let has_wrong = t.any(has_wrong);
    if t.lane() == 0 {
        of_warps[t.warp_index()] = has_wrong;
    }
    // Orders the warps' verdicts before their reads.
    t.sync_block();
    !t.any((t.lane()..of_warps.len()).step_by(warp::lanes(t)).any(|warp| of_warps[warp]))
}
